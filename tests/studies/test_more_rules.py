"""One seed of the studies of Hebbian, recurrent and learned rules."""

import numpy as np
import pytest

from experiments.studies import hebbian, learned_oja, recurrent

pytestmark = pytest.mark.slow


def test_differentiating_through_fit_finds_ojas_rule():
    assert all(finding.met for finding in learned_oja.measure(seeds=1))


def test_sanger_without_labels_reaches_its_floor():
    case = hebbian.CASES["sanger"]
    assert hebbian.accuracy(case, seed=0) > case.floor


def test_the_add_task_has_the_entropy_that_the_study_states():
    _, y = recurrent.add_task(np.random.default_rng(0), 2000)
    y = y[:, recurrent.UNSCORED :]
    assert abs(-np.mean(np.sum(y * np.log(y.clip(1e-12)), axis=-1)) - 0.454) < 0.005
