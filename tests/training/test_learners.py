"""Learners that predict in their own way, own trained parts, or need no labels."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import functional_nn as fnn
from functional_nn.rules import Rule, Trained
from tests.training.problems import NEURON, assert_trees_close, blobs

X, Y = blobs()


def oja(key, objective, params, batch):
    y = objective.scores(params, batch.x)[:, 0]
    return ({"w": batch.mean(y**2) * params[0]["w"] - ((batch.share * y) @ batch.x)[None]},)


def test_without_labels_ojas_rule_finds_the_first_principal_component():
    x, objective = (X - X.mean(axis=0)) * [2, 1, 0.5], fnn.Objective(fnn.linear(bias=False))
    run = fnn.fit(objective, (x, None), rule=oja, learning_rate=0.05, epochs=200)
    first = np.linalg.eigh(x.T @ x)[1][:, -1]
    np.testing.assert_allclose(abs(run.predict(x)), abs(x @ first), atol=1e-3)
    assert (run.history, repr(run), run.to_frame().shape) == ({}, "Run(200 epochs)", (200, 0))
    runs = fnn.sweep(objective, (x, None), rule=oja, learning_rates=[0.05, 1e3], epochs=200)
    assert runs.diverged[:, 0].tolist() == [False, True]


def test_a_loss_may_do_without_labels():
    objective = fnn.Objective(fnn.linear(), lambda scores, _: (scores - 3) ** 2)
    run = fnn.fit(objective, (X, None), learning_rate=0.1, epochs=300)
    np.testing.assert_allclose(run.predict(X), 3, atol=1e-3)
    assert run.history["loss"][-1] < 1e-6


@pytest.mark.parametrize("rule", [None, fnn.rules.Perceptron(), fnn.rules.DRTP()], ids=repr)
def test_a_rule_that_needs_labels_says_so(rule):
    with pytest.raises(fnn.InputError, match=r"needs (targets|integer)"):
        fnn.fit(NEURON, (X, None), rule=rule)


class WithHead(Rule):
    """Keeps the last layer to itself, so the model alone gives no answers."""

    def __init__(self, head):
        self.head = head

    def init(self, key, objective, params, batch):
        return {"head": Trained(self.head), "steps": jnp.zeros((), int)}

    def predict_scores(self, objective, params, state, x):
        head = state["head"].weights
        return jnp.tanh(objective.scores(params, x)) @ head["w"].T + head["b"][None]

    def grad(self, key, objective, params, state, batch):
        def loss(params, head):
            return self.recorded_loss(objective, params, {"head": Trained(head)}, batch)

        grads, of_head = jax.grad(loss, (0, 1))(params, state["head"].weights)
        return grads, {"head": state["head"].with_grads(of_head), "steps": state["steps"] + 1}, {}


@pytest.mark.slow
@pytest.mark.parametrize("optimizer", [optax.adam, optax.contrib.schedule_free_adamw])
def test_a_rule_with_a_trained_head_is_backprop_on_the_whole_network(optimizer, float64):
    body, _, head = start = fnn.mlp(4, 1).init(jax.random.key(0), X[0])
    how = {"optimizer": optimizer, "learning_rate": 0.05, "weight_decay": 0.1, "epochs": 5}
    how |= {"batch_size": 8, "validation": (X, Y)}
    whole = fnn.fit(fnn.Objective(fnn.mlp(4, 1)), (X, Y), params=start, **how)
    parted = fnn.fit(
        fnn.Objective(fnn.linear(4)), (X, Y), rule=WithHead(head), params=(body,), **how
    )
    assert_trees_close(parted.state.rule_state["head"].weights, whole.state.params[2])
    assert_trees_close((parted.history, parted.scores(X)), (whole.history, whole.scores(X)))


@pytest.mark.parametrize("name", ["loss", "validation_loss"])
def test_a_count_cannot_take_a_name_that_the_history_has(name):
    class Counting(Rule):
        def grad(self, key, objective, params, state, batch):
            return params, state, {name: 1}

    with pytest.raises(fnn.InputError, match=f"has '{name}' already"):
        fnn.fit(NEURON, (X, Y), rule=Counting(), validation=(X, Y), epochs=1)


@pytest.mark.parametrize(
    "loss", [fnn.losses.squared_error, lambda s, y: fnn.losses.squared_error(s, y)]
)
def test_a_run_answers_as_its_targets_were_and_an_objective_never_changes(loss):
    objective, values = fnn.Objective(fnn.linear(), loss), X @ [1.0, -2.0, 0.5] + 3
    params = objective.model.init(jax.random.key(0), X[0])
    before = objective.predict(params, X)
    for y in (values, Y):
        run = fnn.fit(objective, (X, y), learning_rate=0.3, epochs=300)
        np.testing.assert_array_equal(objective.predict(params, X), before)
        scores = X @ run.params[0]["w"][0] + run.params[0]["b"]
        task, wanted = ("classification", scores >= 0) if y is Y else ("regression", values)
        declared = fnn.Objective(fnn.linear(), loss, task=task)
        for found in (
            run.predict(X),
            declared.predict(run.params, X),
            fnn.predict(objective, run.state, X),
        ):
            np.testing.assert_allclose(found, wanted, atol=1e-3)


@pytest.mark.parametrize("model", [fnn.linear(), fnn.mlp(2, 3, activation=lambda a: 1.0 * (a > 0))])
def test_a_row_with_a_nan_gets_no_class(model):
    objective, rows = fnn.Objective(model), np.array([[1, 2, 3], [1, np.nan, 3]])
    run = fnn.fit(objective, (X, Y), epochs=1)
    for found in (run.predict(rows), objective.predict(run.params, rows)):
        assert (found[0] >= 0, found[1]) == (True, -1)


@pytest.mark.slow
def test_a_loop_of_steps_predicts_as_its_rule_does():
    objective, batch = fnn.Objective(fnn.mlp(6, 6, 2)), fnn.Batch(X, Y, np.ones(23))
    how = {"rule": fnn.rules.ForwardForward(), "optimizer": optax.adam}
    state = fnn.start(objective, batch, **how)
    for _ in range(30):
        state, _ = fnn.step(objective, state, batch, **how)
    run = fnn.fit(objective, (X, Y), batch_size=None, epochs=30, **how)
    found = fnn.predict(objective, state, X, rule=how["rule"])
    np.testing.assert_array_equal(found, run.predict(X))
    assert (found != objective.predict(state.params, X)).any()
    with pytest.raises(fnn.InputError, match="made with rule="):
        fnn.predict(objective, state, X)


class RoundsAtRandom(fnn.rules.Backprop):
    def after_update(self, before, after, state, key):
        def rounded(w):
            return jnp.floor(w + jax.random.uniform(key, w.shape))

        return jax.tree.map(rounded, after), state


@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16])
def test_rounding_at_random_gets_a_key_for_each_step_and_the_unrounded_weights(dtype):
    """The gradient is 1, so a step of 0.01 moves one weight in a hundred by a whole unit."""
    objective = fnn.Objective(fnn.linear(bias=False), lambda scores, _: scores)
    start = ({"w": np.full((1, 2000), 100, dtype)},)
    how = {"rule": RoundsAtRandom(), "params": start, "learning_rate": 0.01, "epochs": 200}
    w = fnn.fit(objective, (np.ones((1, 2000)), None), **how).params[0]["w"]
    assert w.dtype == dtype
    assert (w.astype(float).mean(), w.astype(float).var()) == pytest.approx((98, 1.98), abs=0.2)


def test_16_bit_weights_stay_so_through_a_file_and_a_sweep(tmp_path):
    start = optax.tree.cast(NEURON.model.init(jax.random.key(0), X[0]), jnp.bfloat16)
    how = {"optimizer": optax.adam, "epochs": 3}
    first = fnn.fit(NEURON, (X, Y), params=start, learning_rate=0.1, **how)
    first.state.save(tmp_path / "state")
    resumed = fnn.fit(NEURON, (X, Y), state=tmp_path / "state", learning_rate=0.1, **how)
    swept = fnn.sweep(NEURON, (X, Y), params=start, learning_rates=[0.1], **how)
    weights = jax.tree.leaves([run.params for run in (first, resumed, swept)])
    assert {leaf.dtype for leaf in weights} == {np.dtype(jnp.bfloat16)}
    assert resumed.history["loss"][-1] < first.history["loss"][-1] < first.history["loss"][0]


def test_a_state_may_start_as_a_whole_number_and_become_a_float():
    class Summing(Rule):
        def init(self, key, objective, params, batch):
            return 0

        def grad(self, key, objective, params, state, batch):
            return params, state + 0.5 * batch.weight[0], {}

    how = {"rule": Summing(), "epochs": 1500}
    assert fnn.fit(NEURON, (X, Y), **how).state.rule_state == 750
    assert fnn.sweep(NEURON, (X, Y), learning_rates=[0.1], **how).state.rule_state == 750
