"""Backprop, the frozen control, and what every multilayer rule does at any depth."""

import chex
import jax
import numpy as np
import optax
import pytest
from jax.flatten_util import ravel_pytree
from jax.test_util import check_grads

import functional_nn as fnn
from functional_nn import rules
from tests.rules.support import (
    ANY_MODEL,
    LAYERWISE,
    RULES,
    THROUGH_TIME,
    assert_close,
    flat,
    gradient,
    problem,
    random_like,
    state_shapes,
    update,
)


def test_backprop_matches_finite_differences_of_the_mean_loss(float64):
    objective, params, batch = case = problem(fnn.mlp(5, 4, 3))
    point, unravel = ravel_pytree(params)

    @jax.jit
    def losses(vector):
        return objective.losses(objective.scores(unravel(vector), batch.x), batch.y)

    def mean_loss(vector):
        return np.mean(batch.weight * np.asarray(losses(vector)))

    point, nudges = np.asarray(point), 1e-6 * np.eye(len(point))
    slopes = [(mean_loss(point + nudge) - mean_loss(point - nudge)) / 2e-6 for nudge in nudges]
    np.testing.assert_allclose(flat(update(rules.Backprop(), *case)), slopes, atol=1e-8)


def test_frozen_moves_only_the_last_layer_even_under_weight_decay(float64):
    objective, params, batch = case = problem(fnn.mlp(5, 4, 3))
    assert_close(update(rules.Frozen(), *case)[-1], gradient(*case)[-1])
    settings = {"rule": rules.Frozen(), "optimizer": optax.adamw, "weight_decay": 0.1}
    run = fnn.fit(objective, batch[:2], params=params, epochs=5, **settings)
    chex.assert_trees_all_equal(run.params[:-1], params[:-1])
    assert np.all(flat(run.params[-1]) != flat(params[-1]))


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted((ANY_MODEL | LAYERWISE).keys() - {"backprop", "frozen"}))
def test_every_hidden_layer_moves_at_depth(name):
    rule, case = (ANY_MODEL | LAYERWISE)[name], problem(fnn.mlp(*[4] * 6, 3))
    found = update(rule, *case, random_like(state_shapes(rule, *case)))
    for own, true in zip(found[::2], gradient(*case)[::2], strict=True):
        # In float32, and far above its rounding.
        assert np.linalg.norm(own["w"]) > 1e-3 * np.linalg.norm(true["w"])


@pytest.mark.parametrize("name", [name for name in LAYERWISE if name != "node-perturbation"])
def test_with_no_hidden_layer_it_is_backprop(name, float64):
    rule, case = LAYERWISE[name], problem(fnn.linear(3))
    state = random_like(state_shapes(rule, *case))
    assert_close(rule.grad(jax.random.key(0), *case[:2], state, case[2])[0], gradient(*case))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        *("feedback-alignment", "direct-feedback", "local-loss", "node-perturbation", "pepita"),
        *("target-propagation", "truncated-bptt", "rflo"),
    ],
)
def test_the_derivative_of_an_update_matches_finite_differences(name, float64):
    """`jax.grad` through `fit` rests on this, which `stop_gradient` inside a rule would break."""
    recurrent = [lambda x: x.reshape(2, 2), fnn.models.Recurrent(3), fnn.models.LastStep()]
    below = recurrent if name in THROUGH_TIME else [fnn.mlp(3, 3), jax.numpy.tanh]
    rule, (objective, params, batch) = RULES[name], problem(fnn.Sequential([*below, fnn.mlp(3, 3)]))
    state = random_like(state_shapes(rule, objective, params, batch))
    check_grads(lambda at: update(rule, objective, at, batch, state), (params,), 1, ["rev"])
