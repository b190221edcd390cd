"""A researcher's own rule: a function, a subclass, or any object with `grad`."""

import jax
import numpy as np
import pytest

import functional_nn as fnn
from tests.rules.support import assert_close, flat, gradient, problem

pytestmark = pytest.mark.usefixtures("float64")


def doubled(key, objective, params, batch):
    return jax.tree.map(lambda leaf: 2 * leaf, jax.grad(objective.value)(params, batch))


class OnlyGrad:
    def grad(self, key, objective, params, state, batch):
        return doubled(key, objective, params, batch), state, {}


class Hooked(fnn.rules.Rule):
    """Counts its rows, clips its weights, and predicts with the weights of one step ago."""

    def init(self, key, objective, params, batch):
        return params

    def grad(self, key, objective, params, state, batch):
        return doubled(key, objective, params, batch), state, {"rows": batch.rows}

    def after_update(self, before, after, state):
        return jax.tree.map(lambda leaf: leaf.clip(-0.1, 0.1), after), before

    def readout(self, params, state):
        return state


@pytest.mark.parametrize("rule", [doubled, OnlyGrad()])
def test_the_optimizer_descends_what_the_rule_returns(rule):
    objective, params, batch = case = problem(fnn.linear(3))
    state = fnn.start(objective, batch, rule=rule, params=params)
    state, _ = fnn.step(objective, state, batch, rule=rule, learning_rate=0.1)
    assert_close(flat(state.params), flat(params) - 0.2 * flat(gradient(*case)))


def test_counts_hooks_and_readout_reach_the_run():
    objective, params, batch = problem(fnn.linear(3))
    run = fnn.fit(objective, batch[:2], rule=Hooked(), params=params, epochs=1)
    assert run.history["rows"].tolist() == [12]
    assert np.abs(flat(run.state.params)).max() == 0.1
    assert_close(run.params, params)


def gradient_of(objective, params, batch):
    return jax.grad(objective.value)(params, batch)


def ascending(key, objective, params, batch):
    return jax.tree.map(jax.numpy.negative, gradient_of(objective, params, batch))


def by_signs(key, objective, params, batch):
    return jax.tree.map(jax.numpy.sign, gradient_of(objective, params, batch))


def unweighted(key, objective, params, batch):
    return gradient_of(objective, params, batch._replace(weight=1 + 0 * batch.weight))


NOISE = np.random.default_rng(0)


def with_numpys_noise(key, objective, params, batch):
    return jax.tree.map(lambda g: g * NOISE.uniform(0.5, 1), gradient_of(objective, params, batch))


def by_labels(key, objective, params, batch):
    def loss(weights):
        chances = jax.nn.log_softmax(objective.scores(weights, batch.x))
        return -batch.mean(chances[np.arange(len(batch.y)), batch.y])

    return jax.grad(loss)(params)


class Growing(fnn.rules.Backprop):
    def init(self, key, objective, params, batch):
        return jax.numpy.int32(0)

    def after_update(self, before, after, state):
        return after, state + 0.5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "check"),
    [
        (ascending, "learns"),
        (by_signs, "weights"),
        (unweighted, "padding"),
        (with_numpys_noise, "compiles"),
        (by_labels, "declares"),
        (Growing(), "shapes"),
    ],
)
def test_the_public_check_names_the_one_promise_that_a_rule_breaks(rule, check):
    with pytest.raises(AssertionError, match=f'^The rule fails "{check}": [^"]*$'):
        fnn.check_rule(rule, fnn.linear(3))
    fnn.check_rule(rule, fnn.linear(3), skip=[check])
