"""Targets that are amounts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes

from functional_nn.data import Encoding, load, load_rows
from functional_nn.data.dependence import copies, is_serial
from functional_nn.errors import InputError
from functional_nn.trained.table_plane import two_classes

ROWS = 300


def draw(seed=0):
    return np.random.default_rng(seed)


def houses():
    x = draw().normal(size=(ROWS, 4))
    price = (250_000 + 30_000 * (x.sum(axis=1) + draw(1).normal(size=ROWS))).round()
    return pd.DataFrame(x, columns=list("abcd")).assign(price=price)


def with_target(y, name="y", **options):
    return load(pd.DataFrame({"x": draw(9).normal(size=len(y)), name: y}), **options)


def test_a_real_regression_is_read_as_scikit_learn_has_it():
    x, y = load_diabetes(return_X_y=True)
    data = load((x, y))
    assert_array_equal(data.y, y)
    assert (data.task, data.classes, data.y.dtype) == ("regression", (), np.float64)
    summary = data.summary()
    assert (summary["task"], summary["classes"], summary["class_counts"]) == ("regression", [], [])
    assert (data.dropped, data.giveaway, data.groups, is_serial(data)) == ({}, None, None, None)
    assert Encoding.from_json(data.encoding.to_json()) == data.encoding


@pytest.mark.parametrize(
    ("y", "task", "is_doubtful"),
    [
        (draw().normal(size=50), "regression", False),
        (draw().choice(10**5, 40), "regression", False),
        (draw().negative_binomial(20, 2 / 3, 4000), "regression", True),
        (np.tile(draw().binomial(24, 0.5, 4000), 3) - 3, "classification", True),
        (np.repeat(np.arange(30), 3 + 4 * np.arange(30) * np.arange(30)[::-1]), "regression", True),
        ([52, 55, 61, 54, 58, 60, 63, 57, 66], "regression", True),
        (3 + draw().binomial(5, 0.5, 1000), "classification", True),
        (draw().integers(1, 11, 200) / 2, "classification", True),
        (np.arange(260) % 26 + 1, "classification", False),
        (np.repeat(np.arange(40), 400 // np.arange(1, 41)), "classification", True),
        ([0, 1, 2, "unknown"] * 5, "classification", False),
        ([-1.0, 1.0] * 5, "classification", False),
    ],
)
def test_the_task_is_guessed_and_a_doubt_is_told(y, task, is_doubtful):
    data = with_target(y)
    assert (data.task, any("--task" in notice for notice in data.notices)) == (task, is_doubtful)


def test_a_name_or_an_option_settles_the_task():
    y = [*range(30)] * 5 + [30]
    assert with_target(y).task == "regression"
    for options in ({"name": "class"}, {"task": "classification"}, {"categorical": "y"}):
        assert with_target(y, **options).classes == tuple(range(31))
    assert with_target([1, 2] * 3, task="regression").y.tolist() == [1.0, 2.0] * 3
    with pytest.raises(InputError, match="identifier"):
        with_target(range(50), name="customer_id")


@pytest.mark.parametrize(
    "spell",
    [
        "${:,.2f}".format,
        "{:.1f}%".format,
        lambda value: f"{value:,.2f} €".translate(str.maketrans(".,", ",.")),
        lambda value: f"{value:,.0f}".replace(",", "."),  # only the other column shows the mark
    ],
)
def test_targets_as_people_write_them(write, spell):
    y = draw().integers(1000, 9000, 30).astype(float)
    cells = [spell(value) for value in y] + ["", "n/a", "-", spell(-9999)]
    path = write("x;y\n" + "".join(f"{i % 7},5;{cell}\n" for i, cell in enumerate(cells)))
    data = load(path)
    assert_array_equal(data.y, y)
    assert any("Left out 4 rows" in notice for notice in data.notices)
    assert_array_equal(load_rows(path, data.encoding).y, [*y, *[np.nan] * 4])
    assert load(path, keep="y").y[-1] == load(path, exact=True).y[-1] == -9999


def test_a_wild_target_is_named_and_kept():
    data = with_target([*draw().normal(20, 1, 60), 21000.0])
    assert data.y[-1] == 21000
    assert any("21000 at row 61" in notice for notice in data.notices)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([2.5] * 9, {}, "is constant"),
        ([np.nan] * 9, {}, "is empty"),
        (["low", "high"] * 4, {}, "holds text.*--task classification"),
        (["1.5", "2.5", "tall", "4.5"], {}, "row 3.*'tall'"),
        ([1.5, np.inf, 3], {}, "row 2"),
        (["1.5", "2.5", "3.5", "Total"], {}, "row of totals"),
        ([1, 2, 3], {"categorical": "y"}, "both categories and a regression"),
    ],
)
def test_targets_that_cannot_be_amounts(y, options, message):
    with pytest.raises(InputError, match=message):
        with_target(y, task="regression", **options)


@pytest.mark.parametrize("positive", [None, "1"])
def test_no_plane_separates_amounts(positive):
    with pytest.raises(InputError, match=r"continuous.*--task classification"):
        two_classes(load(houses()), positive)


@pytest.mark.parametrize(
    "copy",
    [
        lambda y: y,
        lambda y: (y / 1000).round(),
        lambda y: (32 - y * 0.9173).round(2),
        lambda y: (y / 7).astype(np.float32),
        lambda y: y.where(y.index % 5 > 0),
    ],
)
def test_a_copy_of_the_target_is_left_out_in_any_units(copy):
    table = houses().assign(other=copy(houses()["price"]))
    assert "copy of the target" in load(table, target="price").dropped["other"]
    assert load(table, target="price", keep="other").dropped == {}


def test_a_column_that_nearly_gives_the_target_is_named_and_kept():
    price = houses()["price"]
    bands = pd.qcut(price, 12, labels=list("abcdefghijkl")).astype(str)
    for other in (np.log(price), price + draw(2).normal(0, 1000, ROWS), bands):
        data = load(houses().assign(other=other), target="price", keep=["other"] * (other is bands))
        assert (data.dropped, data.giveaway) == ({}, "other")
    assert load(houses()).giveaway is None


def test_groups_are_found_and_a_strong_category_is_none():
    who = np.arange(ROWS) % 30
    level = draw(3).normal(size=30)[who]
    table = houses().assign(v=[f"c{k}" for k in who])
    assert load(table.assign(price=level), target="price").group_column == "v"
    noisy = table.assign(price=level + draw(4).normal(0, 0.2, ROWS))
    assert load(noisy, target="price").group_column is None


def test_copies_and_series_are_found_and_sorting_is_neither():
    table = houses()
    twice = load(pd.concat([table, table]))
    assert_array_equal(copies(twice.x, twice.y), np.tile(np.arange(ROWS), 2))
    assert is_serial(load(table.sort_values("price"))) is None
    smooth = table.assign(**table[list("abcd")].rolling(20, min_periods=1).mean())
    assert is_serial(load(smooth)) is not None


def test_a_table_that_is_sorted_in_most_of_its_batches_is_no_series():
    size = draw().uniform(10, 40, (30, 100)).round()
    size[10:].sort()
    measured = size.reshape(-1, 1) + draw(1).normal(size=(3000, 5))
    y = size.ravel() + draw(2).normal(0, 10, 3000)
    assert is_serial(load((np.column_stack([size.ravel(), measured]), y))) is None


def test_new_rows_without_a_header_keep_a_row_of_gaps(write):
    data = load(write("".join(f"{k % 4}.5,{k % 3}.25,{k}.75\n" for k in range(9))))
    rows = load_rows(write("1.5,2,3.5\n,,\n2.5,1,\n"), data.encoding)
    assert_allclose(rows.y, [3.5, np.nan, np.nan])


@pytest.mark.parametrize("offset", [0, 1e5, 1e6])
def test_a_close_predictor_is_no_copy_however_far_the_target_is_from_zero(offset):
    x, noise = np.random.default_rng(0).normal(size=(2, 400, 2))
    assert not load((x, 50 * x[:, 0] + noise[:, 0] + offset)).dropped
