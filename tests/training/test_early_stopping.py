import jax
import numpy as np
import optax
import pytest

import functional_nn as fnn
from tests.training.problems import assert_trees_close

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(140, 10))
Y = (X[:, 0] + RANDOM.normal(size=140) > 0).astype(int)
DATA, NETWORK = (X[:40], Y[:40]), fnn.Objective(fnn.mlp(16, 1))
HOW = {"validation": (X[40:], Y[40:]), "optimizer": optax.adam, "batch_size": 8}


@pytest.mark.slow
@pytest.mark.parametrize("patience", [1, 5])
def test_it_stops_where_a_full_history_says_and_keeps_the_best_epoch(patience, float64):
    losses = fnn.fit(NETWORK, DATA, epochs=100, **HOW).history["validation_loss"]
    last = next(k for k in range(100) if k - losses[: k + 1].argmin() == patience)
    run = fnn.fit(NETWORK, DATA, epochs=1000, patience=patience, **HOW)
    best = fnn.fit(NETWORK, DATA, epochs=last + 1 - patience, **HOW)
    np.testing.assert_allclose(run.history["validation_loss"], losses[: last + 1])
    assert_trees_close(
        (run.params, run.state, run.scores(X)), (best.params, best.state, best.scores(X))
    )
    assert run.to_frame()["validation_loss"].idxmin() == run.state.epoch
    assert f"the best of {last + 1}" in repr(run)
    assert run._replay(DATA).steps[-1] == run.state.step


def test_a_run_that_ends_first_also_keeps_its_best_epoch():
    run = fnn.fit(NETWORK, DATA, epochs=60, patience=1000, **HOW)
    assert run.state.epoch == run.history["validation_loss"].argmin() + 1 < 60


def test_a_blow_up_after_the_best_epoch_is_no_divergence():
    objective = fnn.Objective(fnn.linear(), fnn.losses.squared_error)
    how = {
        "learning_rate": lambda step: 0.01 + 1e30 * (step > 5),
        "validation": (X, Y),
        "patience": 4,
    }
    run = fnn.fit(objective, DATA, **how)
    assert (run.diverged, np.isfinite(run.history["loss"][-1])) == (False, False)


def test_it_ends_an_endless_stream():
    def endless():
        while True:
            yield DATA

    run = fnn.fit(NETWORK, endless(), steps_per_epoch=5, patience=3, **HOW)
    assert len(run.history["loss"]) == run.state.epoch + 3


def test_it_needs_validation_rows_and_cannot_be_traced():
    with pytest.raises(fnn.InputError, match="pass validation"):
        fnn.fit(NETWORK, DATA, patience=2)
    with pytest.raises(fnn.InputError, match="Under jit"):
        jax.jit(lambda: fnn.fit(NETWORK, DATA, patience=2, **HOW).params)()
