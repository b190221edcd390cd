"""Copies of rows, and neighbours that are alike."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.signal import lfilter

from functional_nn.data import load
from functional_nn.data.dependence import copies, is_serial, time_order


@pytest.fixture
def random():
    return np.random.default_rng(0)


def series(random, rows, columns, autocorrelation=0.8):
    """AR(1) features, and labels that persist but have nothing to do with them."""
    walk = lfilter([1], [1, -autocorrelation], random.normal(size=(rows, columns + 1)), axis=0)
    return walk[:, 1:], walk[:, 0] > 0


@pytest.mark.parametrize("columns", [2, 30])
def test_copies_of_measured_rows_share_a_unit(random, columns):
    x, y = random.normal(size=(60, columns)).round(3), random.integers(2, size=60)
    x[0, 0] = np.nan
    original = random.permutation(np.repeat(np.arange(60), 4))
    assert_array_equal(copies(x[original], y[original]), pd.factorize(original)[0])
    assert copies(x, y) is None


@pytest.mark.parametrize(("columns", "levels"), [(1, 30), (2, 30), (4, 3), (8, 4), (14, 2)])
@pytest.mark.parametrize("rows", [100, 2000])
def test_rows_that_are_equal_by_chance_are_no_copies(random, columns, levels, rows):
    related = random.normal(size=(rows, 1)) + random.normal(size=(rows, columns))
    codes = np.clip(levels * (related / 5 + 0.5), 0, levels - 1).astype(int)
    y = related.sum(axis=1) > 0
    assert copies(codes, y) is None
    assert copies(np.eye(levels)[codes].reshape(rows, -1), y) is None


def test_empty_rows_are_no_copies(random):
    x = random.normal(size=(200, 5)) * (random.random((200, 1)) < 0.5)
    assert copies(x, np.arange(200) % 2) is None


@pytest.mark.parametrize("columns", [1, 3, 30])
@pytest.mark.parametrize("rows", [300, 20_000])
def test_a_series_is_serial_until_it_is_shuffled(random, rows, columns):
    x, y = series(random, rows, columns)
    found = is_serial(load((x, y)))
    assert_array_equal(found.order, np.arange(rows))
    assert found.column is None
    order = random.permutation(rows)
    assert is_serial(load((x[order], y[order]))) is None


@pytest.mark.parametrize(
    ("name", "times"),
    [("taken", pd.date_range("2024-01-01", periods=300, freq="min")), ("Time (s)", range(300))],
)
@pytest.mark.parametrize("dropped", [False, True])
def test_a_time_column_restores_the_order(random, name, times, dropped):
    x, y = series(random, 300, 10, 0.95)
    shuffle = random.permutation(300)
    table = pd.DataFrame(x).add_prefix("m").assign(**{name: times}, y=y).iloc[shuffle]
    data = load(table, drop=[name] * dropped)
    found = is_serial(data)
    assert (found.column, time_order(data)[1]) == (name, name)
    assert_array_equal(shuffle[found.order], np.arange(300))
    assert found.autocorrelation > 0.7


@pytest.mark.parametrize("rows", [10, 30, 300, 4000])
@pytest.mark.parametrize("related", [0, 1, 7])
def test_independent_rows_are_not_serial_however_they_are_sorted(random, rows, related):
    x = related * random.normal(size=(rows, 1)) + random.normal(size=(rows, 4))
    y = x[:, 0] + random.normal(size=rows) > 0
    site = random.integers(6, size=rows)
    x = np.column_stack([x + 3 * random.normal(size=(6, 4))[site], np.eye(6)[site]])
    for keys in ([y], [x[:, 0]], [x[:, 0], y], [site], [x[:, 1], site]):
        order = np.lexsort(keys)
        assert is_serial(load((x[order], y[order]))) is None


@pytest.mark.parametrize(("levels", "settings"), [(4, 4), (12, 3), (30, 2)])
def test_every_combination_of_settings_is_not_serial(levels, settings):
    x = np.array(list(itertools.product(range(levels), repeat=settings)))
    assert is_serial(load((x, x.sum(axis=1) > x.sum(axis=1).mean()))) is None


@pytest.mark.parametrize("name", ["iris", "wine", "breast-cancer"])
def test_ordinary_real_tables_are_not_serial(name):
    assert is_serial(load(name)) is None
