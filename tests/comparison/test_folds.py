import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.impute import SimpleImputer
from sklearn.model_selection import (
    GroupKFold,
    LeaveOneOut,
    PredefinedSplit,
    StratifiedKFold,
    TimeSeriesSplit,
)
from sklearn.preprocessing import StandardScaler

import functional_nn as fnn
from functional_nn.comparison.metrics import ACCURACY, BALANCED
from functional_nn.comparison.options import Options
from functional_nn.comparison.splits import splits_for
from functional_nn.comparison.splitters import Blocks, Shuffled
from functional_nn.comparison.strategies import choose_strategy
from functional_nn.comparison.task import InputSpec, Task

RANDOM = np.random.default_rng(0)


def design(data, split=None, settings=None, **reading):
    table = fnn.data.load(data, **reading)
    return splits_for(table, choose_strategy(table, split), Options.checked(**settings or {}))


def noise(y):
    return np.random.default_rng(1).normal(size=(len(y), 3)), np.asarray(y)


def every_cut(found):
    return [cut for fold in found.folds for cut in (fold[:2], *fold.validation)]


@given(st.lists(st.integers(2, 40), min_size=2, max_size=5), st.integers(0, 99))
def test_folds_of_sorted_rows_are_stratified_and_never_tune_on_test_rows(counts, seed):
    y, random = np.repeat(np.arange(len(counts)), counts), np.random.default_rng(seed)
    rows = np.arange(len(y))
    splitter = Shuffled(y, rows)
    folds = [splitter.fold(*cut, random) for cut in splitter.split(rows, 5, random)]
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(rows)
    for fold in folds:
        held, ((tuning, validation),) = (
            np.bincount(y[fold.test], None, len(counts)),
            fold.validation,
        )
        assert np.all(np.abs(held - np.array(counts) / len(folds)) < 1)
        assert set(fold.training) == set(rows) - set(fold.test)
        assert set(tuning) | set(validation) == set(fold.training)
        assert fold.validates_on_training or not set(tuning) & set(validation)


@given(st.integers(0, 99), st.integers(8, 30), st.booleans())
def test_no_group_is_on_both_sides_of_any_cut(seed, count, has_one_class):
    random = np.random.default_rng(seed)
    groups = random.permutation(np.repeat(np.arange(count), random.integers(2, 9, count)))
    y = groups % 2 if has_one_class else np.arange(len(groups)) % 2
    found = design(noise(y), groups=groups)
    assert found.kind == "groups"
    assert found.units == pytest.approx(len(y) ** 2 / np.sum(np.bincount(groups) ** 2))
    for training, held_out in every_cut(found):
        assert not set(groups[training]) & set(groups[held_out])
        assert set(y[training]) == {0, 1}


def test_blocks_are_scikit_learns_unshuffled_folds_and_repeats_move_the_cuts():
    y = RANDOM.permutation(np.repeat([0, 1], [60, 40]))
    splitter, rows = Blocks(y, np.arange(100), np.arange(100)), np.arange(100)
    wanted = [test.tolist() for _, test in StratifiedKFold(5).split(y, y)]
    assert [test.tolist() for _, test in splitter.split(rows, 5, RANDOM)] == wanted
    assert len({tuple(fold.test) for fold in design(noise(y), "blocks").folds}) == 25


@pytest.mark.parametrize("split", [None, "blocks", "forward"])
def test_copies_stay_together(split):
    x, y = noise(np.arange(60) % 2)
    which = RANDOM.permutation(np.tile(np.arange(60), 2))
    found = design((x[which], y[which]), split)
    assert "60 rows are copies" in found.words
    assert all(not set(which[a]) & set(which[b]) for a, b in every_cut(found))


def test_groups_that_share_a_copied_row_stay_together():
    x, y = noise(np.arange(200) % 2)
    groups = np.arange(200) // 10
    x[190:], y[190:] = x[:10], y[:10]
    for training, _ in every_cut(design((x, y), groups=groups)):
        assert (0 in training) == (195 in training)


def test_forward_trains_and_tunes_on_the_past_only():
    x, y = noise(np.arange(120) % 2)
    time = RANDOM.permutation(120)
    days = np.datetime64("2024-01-01") + time.astype("timedelta64[D]")
    found = design(pd.DataFrame({"day": days, "m": x[:, 0], "y": y}), "forward")
    assert all(time[a].max() < time[b].min() for a, b in every_cut(found))
    wanted = [test.tolist() for _, test in TimeSeriesSplit(5).split(x)]
    assert [sorted(time[fold.test]) for fold in found.folds] == wanted


def test_a_splitter_makes_the_folds_and_where_it_can_the_cuts_for_tuning():
    groups, (x, y) = np.arange(90) // 6, noise(np.arange(90) % 2)
    found = design((x, y), GroupKFold(3), groups=groups)
    wanted = [test.tolist() for _, test in GroupKFold(3).split(x, y, groups)]
    assert (found.kind, [fold.test.tolist() for fold in found.folds]) == ("custom", wanted)
    assert all(not set(groups[a]) & set(groups[b]) for a, b in every_cut(found))
    for splitter in (LeaveOneOut(), PredefinedSplit([-1] * 70 + [0] * 20)):
        fold = design((x, y), splitter).folds[0]
        assert set(fold.validation[0][1]) < set(fold.training)
        assert len(fold.validation[0][1]) > 10


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([0, 0, 0, 1], {}, "Too few rows"),
        ([0] * 9 + [1] * 9, {"groups": [0] * 9 + [1] * 9}, "new groups cannot.*--split shuffled"),
        ([0, 1] * 9, {"split": "groups"}, "Name one with --groups"),
        ([0] * 17 + [1] * 2, {"split": "forward"}, "sorted by class"),
        ([0, 1] * 9, {"split": GroupKFold(3)}, "splitter cannot cut"),
        ([0, 1] * 9, {"split": "block"}, "Did you mean 'blocks'"),
        ([0, 1] * 9, {"split": 5}, "scikit-learn splitter"),
    ],
)
def test_what_cannot_be_split_is_named(y, options, message):
    with pytest.raises(fnn.InputError, match=message):
        design(noise(y), **options)


def test_few_groups_and_a_class_of_one_group_say_what_cannot_be_estimated():
    groups = np.arange(70) // 10
    found = design(noise(np.array([0, 0, 0, 1, 1, 1, 2])[groups]), groups=groups)
    assert found.folds_per_repeat == 3
    assert "With 7 tested groups" in " ".join(found.notices)
    assert "Only one group has '2'" in " ".join(found.notices)


def task_of(x, y, metric, shape):
    rows = np.arange(len(y))
    splitter = Shuffled(y, rows)
    folds = [splitter.fold(*splitter.split(rows, 5, np.random.default_rng(0))[0], RANDOM)]
    how = {"numeric": np.ones(x.shape[1], bool), "shape": shape, "seed": 0}
    return Task(x, y, y.max() + 1, metric, folds, known=rows, **how)


def test_a_split_fills_and_scales_from_its_own_rows_alone():
    random, y = np.random.default_rng(0), np.arange(60) % 3 // 2
    x = random.normal([1760000000, 0, 5], [10, 1e-9, 1], (60, 3))
    x[::7, 2] = np.nan
    wild = task_of(x, y, BALANCED, (3,)).folds[0].test[:1]
    x[wild, 0] = 1e300  # must cost the other rows no digits
    task, inputs = task_of(x, y, BALANCED, (3,)), InputSpec((3,))
    for tuning in (None, 0):
        split, rows = task.split(inputs, 0, tuning, 0), task.rows(0, tuning)[0]
        batch = split.batch(task.examples(inputs), rows, np.ones(len(rows), bool))
        wanted = StandardScaler().fit_transform(x[rows] - [1760000000, 0, 0])
        np.testing.assert_allclose(batch.x, SimpleImputer().fit_transform(wanted), atol=1e-5)
        totals = np.bincount(y[rows], weights=batch.weight)
        np.testing.assert_allclose(totals, len(rows) / 2, rtol=1e-6)
        assert 3 < split.batch(task.examples(inputs), wild, np.ones(1, bool)).x[0, 0] < 20


def test_pixels_share_one_scale():
    digits = fnn.data.load("digits")
    task = task_of(digits.x, digits.y, ACCURACY, digits.shape)
    np.testing.assert_allclose(task.inputs.whole.scale, 2 * digits.x.std(axis=0).max())


def test_a_split_beside_a_test_set_does_not_make_its_groups_independent():
    groups = np.arange(144) // 6
    x, y = noise(groups % 2)
    found = design(
        (x[:72], y[:72]), "shuffled", {"split": "shuffled"}, test=(x[72:], y[72:]), groups=groups
    )
    assert (found.units, found.parts.max(), found.notices) == (12, 11, ())
