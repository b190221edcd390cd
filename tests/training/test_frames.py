import jax
import numpy as np
import optax
import pytest

import functional_nn as fnn
from functional_nn.training import frames
from functional_nn.training.run import Run
from tests.training.problems import NEURON, assert_trees_close, blobs, zeros

replay = Run._replay


def frame(found, number):
    return jax.tree.map(lambda leaf: leaf[number], found.params)


def test_each_frame_of_a_perceptron_is_the_one_before_plus_the_row_that_is_named(float64):
    x, y = blobs(rows=13, seed=3)
    how = {"rule": fnn.rules.Perceptron(), "learning_rate": 1, "batch_size": 1, "epochs": 3}
    found = replay(fnn.fit(NEURON, (x, y), params=zeros(), seed=5, **how), (x, y))
    assert found.steps.tolist() == list(range(40))
    w = found.params[0]["w"][:, 0]
    assert not w[0].any()
    assert 1 < np.count_nonzero(found.causes >= 0) < 39
    for step, row in enumerate(found.causes[1:], 1):
        np.testing.assert_allclose(w[step] - w[step - 1], (row >= 0) * (2 * y[row] - 1) * x[row])


@pytest.mark.slow
def test_pausing_changes_nothing_in_a_run_with_noise_weights_and_a_schedule(float64):
    x, y = blobs(rows=23, classes=3)
    data = x, y, np.arange(23) % 4.0
    model = fnn.Sequential([fnn.models.Dense(5), fnn.models.Dropout(0.3), fnn.models.Dense(3)])
    how = {"optimizer": optax.adam, "learning_rate": optax.linear_schedule(0.1, 0, 20)}
    how |= {"batch_size": 4, "rule": fnn.rules.WeightPerturbation()}
    first = fnn.fit(fnn.Objective(model), data, epochs=2, **how)
    resumed, longer = (
        fnn.fit(fnn.Objective(model), data, epochs=epochs, state=first.state, **how)
        for epochs in (1, 2)
    )
    found = replay(longer, data)
    assert (found.steps_per_epoch, found.steps[-1]) == (5, 10)
    assert_trees_close(frame(found, 0), first.params)
    assert_trees_close(frame(found, 5), resumed.params, 1e-9)


def test_frames_are_fewer_for_a_larger_model_and_other_data_are_refused(monkeypatch):
    monkeypatch.setattr(frames, "_MOST_NUMBERS", 20)
    x, y = blobs()
    run = fnn.sweep(NEURON, (x, y), learning_rates=[0.1, 1], epochs=1000)[1, 0]
    found = replay(run, (x, y))
    assert (len(found.steps), found.steps[0], found.steps[-1]) == (5, 0, 1000)
    assert (np.diff(found.steps, 2) > 0).all()
    with pytest.raises(fnn.InputError, match="not the data"):
        replay(run, (2 * x, y))
