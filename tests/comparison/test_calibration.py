"""The calibration study, on few tables. Each bound fails by chance less than once in fifty."""

import numpy as np
import pytest

import functional_nn as fnn
from experiments.studies import calibration

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("kind", calibration.TABLES)
def test_equal_methods_seldom_get_a_winner_and_the_interval_holds(kind):
    winners, covered = np.sum(
        [calibration.equal_methods(kind, seed, repeats=1) for seed in range(12)], axis=0
    )
    assert winners <= 2
    assert covered >= 10


def test_the_same_on_one_test_set():
    judged = [calibration.equal_on_one_test_set("logistic", seed) for seed in range(12)]
    assert np.sum(judged, axis=0)[0] <= 2
    assert np.sum(judged, axis=0)[1] >= 10


def test_the_kept_run_of_an_erratic_method_scores_about_what_is_reported():
    for seed in range(6):
        random = np.random.default_rng(seed)
        rows, test = (calibration.independent(random, 500).iloc[:, 5:] for _ in range(2))
        found = fnn.compare(rows, test=test, rules="perceptron", repeats=9, seed=seed)
        kept = np.mean(found.model.predict(test) == test["y"])
        assert kept == pytest.approx(found.results[0].accuracy, abs=2 * np.sqrt(0.25 / 500))


@pytest.mark.parametrize("kind", calibration.AMOUNTS)
def test_a_regressions_intervals_hold_on_fresh_rows(kind):
    held = [calibration.regression(kind, seed, rules="exact") for seed in range(40)]
    assert min(np.sum(held, axis=0)) >= 35


def test_an_erratic_method_ten_points_behind_is_found():
    judged = [calibration.erratic_gap(seed, rules="logistic,perceptron") for seed in range(5)]
    gap, found = np.mean(judged, axis=0)
    assert 0.07 < gap < 0.13
    assert found >= 0.8
