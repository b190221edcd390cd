"""Which column says who was measured."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from functional_nn.data import load
from functional_nn.errors import InputError

WHO = np.random.default_rng(0).permutation(np.repeat(np.arange(30), 8))


def measured(name, ids, *, effect=0.0, one_label=False, who=WHO):
    """Rows in no order, with an `effect` of each subject on the features, or a label for each."""
    random = np.random.default_rng(1)
    x = random.normal(size=(len(who), 5)) + effect * random.normal(size=(who.max() + 1, 5))[who]
    y = random.integers(2, size=who.max() + 1)[who] if one_label else random.random(len(who)) < 0.5
    return pd.DataFrame({name: ids, **{f"m{k}": x[:, k] for k in range(5)}, "y": y})


def assert_grouped(data, who=WHO):
    assert_array_equal(data.groups, pd.factorize(who)[0])


@pytest.mark.parametrize("ids", [100 + 7 * WHO, [f"P{k}" for k in WHO]], ids=["numbers", "text"])
@pytest.mark.parametrize(
    ("name", "evidence"),
    [("subject_id", {}), ("Patient", {}), ("v", {"effect": 1.5}), ("v", {"one_label": True})],
)
def test_an_identifier_is_found_by_name_or_by_its_rows(name, ids, evidence):
    table = measured(name, ids, **evidence)
    data = load(table)
    assert_grouped(data)
    assert (data.group_column, data.x.shape[1]) == (name, 5)
    assert "30 groups" in data.dropped[name]
    for overruled in (load(table, keep=name), load(table, categorical=name)):
        assert (overruled.groups, overruled.dropped) == (None, {})


def test_without_a_header(write):
    text = measured("v", WHO, effect=2).to_csv(index=False, header=False)
    assert load(write(text)).group_column == "column 1"


@pytest.mark.parametrize("form", ["{}_{}", "phon_R01_S{:02}_{}", "s{}-take{}.wav"])
@pytest.mark.parametrize("options", [{}, {"groups": "name"}, {"drop": "name"}])
def test_a_stem_that_recurs_names_the_group(form, options):
    takes = pd.Series(WHO).groupby(WHO).cumcount() + 1
    ids = [form.format(300 + who, take) for who, take in zip(WHO, takes, strict=True)]
    assert_grouped(load(measured("name", ids, effect=0.7), **options))


def test_categories_and_counts_are_not_groups():
    random = np.random.default_rng(2)
    job = random.integers(26, size=1500)
    smooth = measured("v", job, who=job)
    smooth.iloc[:, 1:6] += job[:, None] / 3
    tables = [
        measured("v", [chr(65 + k) * 3 for k in job], effect=1, who=job),
        measured("zip", 10_000 + 37 * job, effect=1, who=job),
        measured("v", job, who=job).assign(y=random.random(1500) < random.random(26)[job]),
        smooth.assign(y=job > 12),
        measured("subject", np.array(["maths", "art", "music"])[job % 3], effect=1, who=job % 3),
        pd.concat([measured("v", random.integers(300, size=240))] * 4),
        measured("v", [f"C-{row}" for row in range(240)]),
        measured("v", WHO, one_label=True)[["v", "y"]],
    ]
    assert [load(table).group_column for table in tables] == [None] * len(tables)


def test_groups_can_be_named_and_a_blank_is_a_group_by_itself():
    table = pd.DataFrame({"site": ["b", None, "a", "b", None], "m": [1.5, 2, 4, 3, 9]})
    for groups in ("site", 1):
        data = load((table, [0, 1, 0, 1, 0]), groups=groups)
        assert (data.groups.tolist(), data.encoding.features) == ([0, 1, 2, 0, 3], ("m",))
    with pytest.raises(InputError, match="both the target and the groups"):
        load(table, target="site", groups="site")


def test_an_array_of_groups_follows_the_rows_that_remain():
    table = np.arange(5.0)[:, None], ["a", "", "b", "a", "b"]
    data = load(table, groups=["p", "q", "r", "p", "r"])
    assert (data.groups.tolist(), data.group_column) == ([0, 1, 0, 1], None)
    assert len({data.digest(), load(table).digest(), load(table, groups=range(5)).digest()}) == 3
    with pytest.raises(InputError, match="one value for each row"):
        load(table, groups=[1, 2])
