"""Default epochs extend while a validation score still rises."""

import numpy as np
import pytest

import functional_nn as fnn

X = np.random.default_rng(0).normal(size=(400, 3))
DATA = X, X @ [1.0, -2.0, 0.5] + 0.1 * np.sin(np.arange(400))
USUAL = 100  # Which give 1,000 steps on 320 rows.


def compared(rate, **options):
    how = {"rules": "delta,huber", "repeats": 1, "seeds": 1, "learning_rates": [rate]}
    return fnn.compare(DATA, **how | options)


@pytest.mark.parametrize(("rate", "factor"), [(0.1, 1), (0.003, 3), (0.0001, 9)])
def test_all_methods_get_the_epochs_that_the_slowest_needs_up_to_the_cap(rate, factor):
    """The delta rule's R² after t steps is about 1 - exp(-2 rate t)."""
    found = compared(rate)
    assert {len(result.error_by_epoch) for result in found.results} == {found.settings.epochs}
    assert found.settings.epochs == factor * USUAL
    assert (f"{factor} times the usual" in found.protocol) == (factor > 1)
    assert ("still improved" in " ".join(found.notices)) == (factor == 9)
    wanted = compared(rate, epochs=factor * USUAL)
    assert [r.score for r in found.results] == pytest.approx([r.score for r in wanted.results])


def test_epochs_that_are_given_stay():
    assert len(compared(0.0001, epochs=USUAL).results[0].error_by_epoch) == USUAL


def test_a_slow_rate_does_not_extend_a_method_that_has_a_quick_one():
    assert compared(0, learning_rates=[0.0001, 0.1]).settings.epochs == USUAL


def test_a_folder_says_when_its_methods_had_unequal_epochs(tmp_path):
    how = {"learning_rates": None, "out": tmp_path}
    compared(0, rules=[fnn.Method("quick", tune={"learning_rate": [0.1]})], **how)
    found = compared(0, rules=[fnn.Method("slow", tune={"learning_rate": [0.003]})], **how)
    assert "a factor of 1 for quick, but epochs extended by a factor of 3 for slow" in found.verdict
