"""A table with a test part."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from functional_nn.data import load, load_rows
from functional_nn.errors import InputError


def visits(rows, seed, people=range(10)):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "patient": [f"P{k}" for k in np.resize(people, rows)],
            "date": pd.Timestamp(f"202{seed}-01-01") + pd.to_timedelta(np.arange(rows), "D"),
            "dose": random.normal(size=rows).round(4),
            "ward": random.choice(["east", "west"], rows),
            "site": "north",
            "y": np.resize(["ill", "well", "well"], rows),
        }
    )


TRAINING, TEST = visits(60, 0), visits(12, 1, range(8, 12))


def test_nothing_is_learned_from_the_test_rows():
    odd = TEST.assign(ward="south", site=list("ab") * 6, dose=[-9999, 1e6, *range(10)])
    data, alone = load(TRAINING, test=odd[odd.columns[::-1]]), load(TRAINING)
    assert (data.encoding, data.dropped, data.test_rows) == (alone.encoding, alone.dropped, 12)
    assert data.training_part().digest() == alone.digest()
    assert_array_equal(data.x[60:], load_rows(odd, alone.encoding).x)
    assert [data.classes[k] for k in data.y[60:]] == TEST["y"].tolist()
    assert len({data.digest(), data.pooled().digest(), load(TRAINING, test=TEST).digest()}) == 3
    summary = data.summary()
    assert (summary["rows"], summary["test_rows"], summary["class_counts"]) == (60, 12, [20, 40])
    assert data.pooled().summary()["rows"] == 72


def test_every_kind_of_source_gives_the_same_rows(tmp_path):
    TEST.to_csv(tmp_path / "test.csv", index=False, sep=";", decimal=",")
    TEST.to_csv(tmp_path / "bare.csv", index=False, header=False)
    wanted = load(TRAINING, test=TEST)
    pair = TEST.drop(columns="y"), TEST["y"].to_numpy()
    for test in (tmp_path / "test.csv", tmp_path / "bare.csv", pair, load(TEST), wanted):
        for training in (TRAINING, load(TRAINING), load(TRAINING, test=TRAINING)):
            assert load(training, test=test).digest() == wanted.digest()


def test_groups_and_times_cover_all_rows():
    data, both = load(TRAINING, test=TEST, drop="date"), pd.concat([TRAINING, TEST])
    assert_array_equal(data.groups, pd.factorize(both["patient"])[0])
    assert_allclose(data.times, (both["date"] - pd.Timestamp(0)).dt.days)
    assert "share 2 groups of 'patient', with 6 of the 12 test rows" in data.notices[-1]
    without = load(TRAINING, test=TEST.drop(columns=["patient", "date"]), drop="date")
    assert without.groups[60:].tolist() == list(range(10, 22))
    assert np.isnan(without.times[60:]).all()


def test_groups_by_stem_and_in_an_array():
    takes = [
        table.assign(
            patient=table["patient"] + "_" + (table.index // people).astype(str),
            y=np.where(table.index % people < 5, "ill", "well"),
        )
        for table, people in ((TRAINING, 10), (TEST, 4))
    ]
    wanted = load(TRAINING, test=TEST).groups
    assert_array_equal(load(takes[0], test=takes[1]).groups, wanted)
    assert_array_equal(load(TRAINING, test=TEST, groups=wanted * 7).groups, wanted)
    assert load(TRAINING, test=TEST, groups=wanted[:60]).groups.max() == 21


@pytest.mark.parametrize("target", ["y", "dose"])
def test_unlabelled_rows_leave_and_copies_are_counted(target):
    test = pd.concat([TEST, TRAINING[:3]], ignore_index=True)
    test.loc[[1, 4], target] = None
    data = load(TRAINING, test=test, target=target)
    assert data.test_rows == 13
    assert len(data.x) == len(data.y) == len(data.groups) == len(data.times) == 73
    notices = " ".join(data.notices)
    assert "the test set: Left out 2 rows" in notices
    assert "3 of the 13 test rows are copies" in notices


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (TEST.drop(columns="y"), "lacks the target, 'y'"),
        (TEST.drop(columns="dose"), "lacks the column 'dose'"),
        (TEST.assign(y=None), "no label"),
        (TEST.assign(y="dead"), "row 1.*never saw the label 'dead'"),
        (TEST[:0], "no rows"),
        (TEST.assign(ward=["east"] * 11 + ["Total"]), "row of totals.*cannot reach"),
        (TEST.assign(dose=[1.5] * 11 + [16.5], date=[*TEST["date"][:11], None]), "row of totals"),
        ("absent.csv", "no file"),
    ],
)
def test_test_rows_that_cannot_be_used(test, message):
    with pytest.raises(InputError, match=message):
        load(TRAINING, test=test)


def test_a_file_brings_its_test_part_unless_another_is_given(tmp_path):
    x, y = np.random.default_rng(0).normal(size=(10, 3)), np.array(list("ab" * 5))
    x[:7, 2] = 1
    np.savez(path := tmp_path / "set.npz", x_train=x[:7], y_train=y[:7], x_test=x[7:], y_test=y[7:])
    data = load(path)
    assert (data.test_rows, list(data.dropped)) == (3, ["x3"])
    assert_array_equal(data.x, x[:, :2])
    assert_array_equal(load(path, test=(-x[:2], y[:2])).x, np.vstack([x[:7], -x[:2]])[:, :2])
    assert load((x, y), test=path).test_rows == 3
    skipped = load(path, skip_rows=[1, 9], groups=np.arange(10) // 2)
    assert (skipped.test_rows, skipped.groups.tolist()) == (2, [0, 1, 1, 2, 2, 3, 3, 4])
