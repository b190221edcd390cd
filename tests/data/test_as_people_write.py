"""Codes, spellings, clock times, text, many levels and ARFF that must not lose the signal."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import functional_nn as fnn
from functional_nn.data import load, load_rows
from functional_nn.errors import InputError
from functional_nn.sklearn import RuleClassifier

ROWS = 300


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def table(random):
    return pd.DataFrame({"m": random.normal(size=ROWS), "y": random.integers(2, size=ROWS)})


def score(data, **options):
    return fnn.compare(data, rules="exact", repeats=1, **options).results[0].score


@pytest.mark.parametrize(("code", "mean"), [(-200, 1000), (-200, 20), (-9, 50), (255, 7), (88, 5)])
def test_a_value_that_recurs_and_stands_apart_is_a_gap(random, table, code, mean):
    values = random.normal(mean, mean / 5, ROWS).round(1)
    coded = np.where(np.arange(ROWS) % 10, values, code)
    assert_array_equal(np.isnan(load(table.assign(m=coded)).x[:, 0]), coded == code)
    assert_array_equal(load(table.assign(y=coded), task="regression").y, coded[coded != code])


@pytest.mark.parametrize(
    "values",
    [
        [0, 0, 0, *range(1950, 2015)],
        [0.1, 1, 10, 100, 1000],
        [0, 1, 2, 5, 100],
        [-1, -1, *range(1, 400)],
        [-1, 0, 1, 2, 3],
        range(-3, 30),
    ],
    ids=str,
)
def test_zeros_doses_and_negative_amounts_are_values(table, values):
    assert load(table.assign(m=np.resize(values, ROWS))).gaps == {}


def test_declared_levels_never_merge(write):
    head = "@relation r\n@attribute u real\n@attribute m {a,A}\n@attribute y {Co,CO,Ni,NI}\n@data\n"
    rows = (f"{k}.5,{'aA'[k % 3 > 0]},{['Co', 'CO', 'Ni', 'NI'][k % 4]}\n" for k in range(24))
    data = load(path := write(head + "".join(rows)))
    assert (data.classes, data.encoding.features) == (("CO", "Co", "NI", "Ni"), ("u", "m=A", "m=a"))
    again = load_rows(path, data.encoding)
    assert_array_equal(np.c_[again.x, again.y], np.c_[data.x, data.y])
    assert data.against_rest("Co").y.tolist() == [1, 0, 0, 0] * 6


@pytest.mark.parametrize(
    ("labels", "classes", "as_written"),
    [
        (["1.1", "1.10", "1.2"], 3, 3),
        (["hid", "hId", "hed", "hEd"], 4, 4),
        (["Co", "CO", "Ni", "NI"], 2, 4),
        (["yes", "Yes", "YES", "no"], 2, 4),
        (["1", "1.0", "0"], 2, 3),
    ],
)
def test_spellings_merge_only_as_slips_and_keep_stops_that(write, labels, classes, as_written):
    path = write("u,y\n" + "".join(f"{k % 7}.5,{labels[k % len(labels)]}\n" for k in range(48)))
    for data, count in ((load(path), classes), (load(path, keep="y"), as_written)):
        assert len(data.classes) == count
        assert_array_equal(load_rows(path, data.encoding).y, data.y)


@pytest.mark.parametrize("form", ["%H:%M", "%H:%M:%S", "%I:%M %p"])
def test_clock_times_are_hours(random, table, write, form):
    minutes = random.integers(24 * 60, size=ROWS)
    times = pd.to_datetime(minutes, unit="m").strftime(form)
    data = load(path := write(table.assign(m=times).to_csv(index=False)))
    assert_allclose(data.x[:, 0], minutes / 60)
    assert_array_equal(load_rows(path, data.encoding).x, data.x)
    assert data.groups is None


def test_a_few_slots_or_ratios_stay_categories(table):
    assert load(table.assign(m=np.resize(["1:10", "1:20", "1:100"], ROWS))).x.shape[1] == 3


@pytest.mark.parametrize(("form", "step"), [("%Y%m%dT%H%M%S", "D"), ("%Y Q%q", "Q")])
def test_compact_dates_and_quarters_are_dates(table, form, step):
    periods = pd.period_range("1901-01-01", periods=ROWS, freq=step)
    days = (periods.start_time - pd.Timestamp("1970-01-01")).days
    assert_array_equal(load(table.assign(m=periods.strftime(form))).x[:, 0], days)


def test_very_many_levels_are_used_if_they_tell(random):
    level, age = random.integers(1200, size=4000), random.normal(size=4000)
    names = ["".join(chr(97 + int(digit)) for digit in str(k)) for k in level]
    table = pd.DataFrame({"model": names, "age": age, "y": age + 0.3 * random.normal(size=4000)})
    assert "too many categories" in load(table).dropped["model"]
    table["y"] += 1.5 * random.normal(size=1200)[level]
    data = load(table[:3900], test=load(table[3900:], keep="model"))
    assert (data.dropped, data.groups, sparse.issparse(data.x)) == ({}, None, True)
    assert score(table) > 0.8


def test_sentences_beside_a_number_are_used_if_they_tell(random, table):
    words = random.choice(
        [f"w{chr(97 + k // 26)}{chr(97 + k % 26)}" for k in range(200)], (ROWS, 8)
    )
    plain = table.assign(text=list(map(" ".join, words)))[["m", "text", "y"]]
    assert "--text text" in load(plain).notices[-1]
    telling = plain.assign(text=plain.text + np.where(plain.y, " good", " poor"))
    assert score(telling) > 0.95


@pytest.mark.parametrize("is_wild", [False, True])
def test_a_filled_column_among_sparse_ones_is_an_ordinary_number(random, tmp_path, is_wild):
    x = random.random((600, 30)) * (random.random((600, 30)) < 0.05)
    x[:, 0] = random.integers(2000, 2020, 600)
    y = x[:, 0] + random.normal(size=600) > 2010
    x[5, 0] *= 500**is_wild
    dump_svmlight_file(x, y, str(tmp_path / "t.svm"))
    assert fnn.compare(tmp_path / "t.svm", rules="logistic", repeats=1).results[0].score > 0.9
    assert RuleClassifier().fit(sparse.csr_array(x), y).score(x, y) > 0.9


def test_a_family_with_a_letter_among_numbered_ones_is_a_group(random, write):
    family = np.arange(240) // 4
    names = np.where(family == 17, "17A", family.astype(str))
    parent = random.normal(size=60)[family]
    table = pd.DataFrame({"Family": names, "parent": parent, "y": parent + random.normal(size=240)})
    assert load(write(table.to_csv(index=False))).group_column == "Family"
    slip = table.assign(Family=["17A", *random.permutation(239)])
    with pytest.raises(InputError, match="expected a number and found '17A'"):
        load(write(slip.to_csv(index=False)))


HEAD = "@relation r\n@attribute n numeric\n@attribute tag {p,'p,q',5%}\n@attribute y {x,z}\n@data\n"
PLAIN = "0,p,x\n4,'p,q',z\n2,5%,x\n6,p,z\n"


@pytest.mark.parametrize(
    "text",
    [
        HEAD + PLAIN.replace("x\n", "x%checked\n"),
        HEAD + "0\tp\tx\n4\t'p,q'\tz\n2,5%,x\n6 p z\n",
        HEAD.replace("{x,z}", "{x z}") + PLAIN.replace(",x", " , x"),
    ],
    ids=["comments", "white space", "loose commas"],
)
def test_arff_as_weka_reads_it(write, text):
    wanted, found = load(write(HEAD + PLAIN)), load(write(text))
    assert found.encoding == wanted.encoding
    assert_array_equal(np.c_[found.x, found.y], np.c_[wanted.x, wanted.y])


@pytest.mark.parametrize(
    ("form", "time", "hours"), [("hh:mm", "09:30", 9.5), ("h:mm a", "9:30 PM", 21.5)]
)
def test_arff_dates_on_a_twelve_hour_clock(write, form, time, hours):
    head = f"@relation r\n@attribute t date 'dd/MM/yyyy {form}'\n@attribute y {{x,z}}\n@data\n"
    data = load(write(f"{head}'01/01/1970 {time}',x\n'02/01/1970 {time}',z\n"))
    assert_allclose(data.x[:, 0], [hours / 24, 1 + hours / 24])


@pytest.mark.parametrize("word", ["café", "Zürich", "señor", "naïve", "España", "°C"])
def test_one_accented_word_among_numbers_is_windows_1252(write, word):
    text = f"x,{word},y\n" + "".join(f"{k % 7}.25,{k % 5}.5,{k % 2}\n" for k in range(20))
    assert word in load(write(text.encode("cp1252"))).encoding.names


def test_columns_between_commas_are_a_list_unless_one_has_that_name(table):
    wide = table.assign(**{"a": table.m * 2, "b": table.m * 3, "c, d": table.m * 4})
    assert list(load(wide, target="y", drop="a,b").dropped) == ["a", "b"]
    assert list(load(wide, target="y", drop="c, d").dropped) == ["c, d"]
