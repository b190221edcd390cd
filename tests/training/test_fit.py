import jax
import numpy as np
import optax
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, log_loss

import functional_nn as fnn
from tests.training.problems import NEURON, REGRESSION, assert_trees_close, blobs, zeros

pytestmark = pytest.mark.usefixtures("float64")


def test_mini_batches_with_decay_and_a_schedule_match_numpy():
    x, _ = blobs()
    y = x @ [1.0, -2.0, 0.5] + 3
    run = fnn.fit(
        REGRESSION, (x, y), learning_rate=lambda step: 0.1 / (1.0 + step.astype(float)),
        weight_decay=0.3, epochs=2, batch_size=5, shuffle=False, params=zeros(),
    )  # fmt: skip
    w, b, losses = np.zeros(3), 0.0, np.zeros(2)
    for step in range(10):
        rows = slice(step % 5 * 5, step % 5 * 5 + 5)  # the last batch has 3
        error, rate = x[rows] @ w + b - y[rows], 0.1 / (1 + step)
        losses[step // 5] += error @ error / 2 / len(x)
        w, b = w - rate * (error @ x[rows] / len(error) + 0.3 * w), b - rate * error.mean()
    assert_trees_close(run.params, ({"w": w[None], "b": np.array([b])},))
    np.testing.assert_allclose(run.history["loss"], losses)
    assert run.to_frame().loc[2, "loss"] == run.history["loss"][1]


@pytest.mark.parametrize("batch_size", [1, 4, None])
def test_every_row_is_used_once_an_epoch(batch_size):
    def count_rows(key, objective, params, batch):
        return ({"w": -(batch.weight @ batch.x)[None], "b": np.zeros(1)},)

    run = fnn.fit(
        NEURON, (np.eye(11), np.arange(11) % 2), rule=count_rows, learning_rate=1.0, epochs=3,
        batch_size=batch_size, params=zeros(11), observe=lambda now: now.params[0]["w"][0],
    )  # fmt: skip
    np.testing.assert_array_equal(run.history["observed"], np.outer([1, 2, 3], np.ones(11)))


def test_lbfgs_finds_scikit_learns_weighted_optimum():
    x, y = blobs(60)
    weight = 1 + np.arange(60) % 4
    run = fnn.fit(
        NEURON, (x, y, weight), optimizer=optax.lbfgs, batch_size=None, epochs=40, weight_decay=0.1
    )
    oracle = LogisticRegression(C=1 / (0.1 * weight.sum()), tol=1e-12).fit(x, y, weight)
    assert_trees_close(run.params, ({"w": oracle.coef_, "b": oracle.intercept_},), 1e-6)


def test_validation_metrics_match_scikit_learn():
    x, y = blobs(40, classes=3)
    held_x, held_y = (part[np.arange(3100) % 9 > 1] for part in blobs(3100, classes=3))
    objective = fnn.Objective(fnn.linear(3))
    run = fnn.fit(objective, (x, y), epochs=2, validation=(held_x, held_y))
    scores = held_x @ run.params[0]["w"].T + run.params[0]["b"]
    last = {name: values[-1] for name, values in run.history.items()}
    assert last["validation_loss"] == pytest.approx(log_loss(held_y, jax.nn.softmax(scores)))
    assert last["validation_accuracy"] == np.mean(scores.argmax(1) == held_y)
    assert last["validation_balanced_accuracy"] == pytest.approx(
        balanced_accuracy_score(held_y, scores.argmax(1))
    )


def test_a_loop_of_steps_is_fit_and_padding_changes_nothing():
    x, y = blobs()
    batch, how = fnn.Batch(x, y, np.ones(len(y))), {"optimizer": optax.adam(0.1)}
    state = fnn.start(NEURON, batch, seed=4, **how)
    for _ in range(3):
        state, _ = fnn.step(NEURON, state, batch, **how)
    run = fnn.fit(NEURON, (x, y), batch_size=None, epochs=3, seed=4, **how)
    assert_trees_close(state.params, run.params)
    after, _ = fnn.step(NEURON, state, batch._replace(weight=np.zeros(len(y))), **how)
    assert_trees_close(after, state, tolerance=0)


def test_a_rows_weight_counts_in_a_batch_of_one():
    batch = fnn.Batch(np.ones((1, 3)), np.array([2.0]), np.array([3.0]))
    assert REGRESSION.value(zeros(), batch) == 3 * 2**2 / 2


def test_a_mean_of_weights_that_is_still_wrong_has_not_converged():
    x, y = np.array([[10.0], [11], [12], [13]]), np.array([0, 0, 1, 1])
    run = fnn.fit(
        NEURON, (x, y), rule=fnn.rules.AveragedPerceptron(), learning_rate=1.0, epochs=1000,
        batch_size=1, params=zeros(1),
    )  # fmt: skip
    assert run.history["updates"][-1] == 0
    assert run.converged == np.array_equal(NEURON.predict(run.params, x), y)
    assert "not converged" in repr(run)


def test_rows_of_no_weight_take_no_step():
    x, y = blobs()
    how = {"optimizer": optax.adam, "batch_size": 1, "shuffle": False, "epochs": 2}
    weighted = fnn.fit(NEURON, (x, y, np.arange(23) % 2), **how)
    assert_trees_close(weighted.state, fnn.fit(NEURON, (x[1::2], y[1::2]), **how).state)


@pytest.mark.parametrize(
    "optimizer",
    [optax.inject_hyperparams(optax.sgd), lambda rate: optax.MultiSteps(optax.sgd(rate), 1)],
)
def test_a_wrapped_optimizer_steps_at_the_rate_that_it_is_given(optimizer):
    batch = fnn.Batch(*blobs(), np.ones(23))
    state = fnn.start(NEURON, batch, optimizer=optimizer, params=zeros())
    after, _ = fnn.step(NEURON, state, batch, optimizer=optimizer, learning_rate=2)
    assert_trees_close(after.params, optax.tree.scale(-2, jax.grad(NEURON.value)(zeros(), batch)))


def test_accumulated_steps_refuse_a_schedule_that_they_would_not_finish():
    x, y = blobs(24)

    def accumulating(rate):
        return optax.MultiSteps(optax.sgd(rate), 3)

    how = {"epochs": 5, "shuffle": False}
    with pytest.raises(fnn.InputError, match="MultiSteps counts"):
        fnn.fit(NEURON, (x, y), optimizer=accumulating, schedule="cosine", **how)
    by_hand = {"optimizer": accumulating, "learning_rate": fnn.cosine(0.5, 10), "batch_size": 4}
    large = fnn.fit(NEURON, (x, y), learning_rate=0.5, schedule="cosine", batch_size=12, **how)
    assert_trees_close(fnn.fit(NEURON, (x, y), **by_hand, **how).params, large.params, 1e-6)


def test_every_product_of_training_and_validation_asks_for_full_precision():
    def history(x, y):
        return fnn.fit(NEURON, (x, y), validation=(x, y), epochs=1).history

    lines = jax.jit(history).lower(*blobs()).as_text().splitlines()
    products = [line for line in lines if "dot_general" in line]
    assert len(products) > 4
    assert all("HIGHEST" in line for line in products)


def test_validation_rows_count_by_their_weights():
    x, y = blobs(60)
    weight = np.arange(60) % 4
    run = fnn.fit(NEURON, (x, 1 - y), validation=(x, y, weight), epochs=1)
    wanted = np.average(run.predict(x) == y, weights=weight)
    assert run.history["validation_accuracy"][-1] == pytest.approx(wanted)
