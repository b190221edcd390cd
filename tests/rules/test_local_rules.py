"""Predictive coding and target propagation, whose updates are local to a layer."""

import jax
import numpy as np
import pytest

import functional_nn as fnn
from functional_nn import rules
from functional_nn.rules.target_propagation import propagate_targets
from tests.rules.support import (
    assert_close,
    flat,
    from_signals,
    gradient,
    problem,
    relative_error,
    softmax,
    tanh_network,
    update,
)

pytestmark = pytest.mark.usefixtures("float64")

NETWORK = fnn.mlp(5, 4, 3)


def affine(layer, rows):
    return rows @ layer["w"].T + layer["b"]


def test_predictive_coding_with_a_weak_nudge_approaches_backprop():
    case = problem(NETWORK)
    errors = [
        relative_error(update(rules.PredictiveCoding(1000, nudge=nudge), *case), gradient(*case))
        for nudge in (1e-2, 1e-4, 1e-6)
    ]
    assert errors[2] < 1e-5
    assert errors[:2] == pytest.approx([1e4 * errors[2], 1e2 * errors[2]], rel=0.1)


def test_predictive_coding_matches_a_relaxation_in_numpy():
    _, params, batch = case = problem(NETWORK)
    dense, inputs, _ = tanh_network(params, batch)
    activities = [affine(layer, rows) for layer, rows in zip(dense[:2], inputs, strict=False)]

    def signals_and_inputs():
        inputs = [batch.x, *map(np.tanh, activities)]
        *predicted, scores = map(affine, dense, inputs)
        errors = [mean - own for mean, own in zip(predicted, activities, strict=True)]
        return [*errors, 0.1 * (softmax(scores) - np.eye(3)[batch.y])], inputs

    for _ in range(10):
        signals, inputs = signals_and_inputs()
        for i in range(2):
            from_above = (1 - inputs[i + 1] ** 2) * (signals[i + 1] @ dense[i + 1]["w"])
            activities[i] = activities[i] - 0.2 * (from_above - signals[i])
    signals, inputs = signals_and_inputs()
    wanted = from_signals([signal / 0.1 for signal in signals], inputs, batch)
    assert_close(update(rules.PredictiveCoding(), *case)[::2], wanted)


def test_predictive_coding_settles_although_its_step_is_too_large():
    case = problem(NETWORK)
    small, large = (update(rules.PredictiveCoding(300, size), *case) for size in (0.1, 50.0))
    assert relative_error(large, small) < 0.05


def test_target_propagation_by_the_transposed_jacobian_is_backprop():
    objective, params, batch = case = problem(NETWORK)
    dense, inputs, _ = tanh_network(params, batch)
    slopes = {2: 1 - inputs[2] ** 2, 4: 1}

    def transposed(block, rows):
        return (slopes[block.position] * rows) @ dense[block.position // 2]["w"]

    chain = rules.blocks(objective, params, batch.x)
    found = jax.jit(lambda: propagate_targets(chain, *case, 0.3, transposed, chain[1:]))
    assert_close(found(), gradient(*case))


@pytest.mark.parametrize("rule", [rules.TargetPropagation(), rules.SimplifiedTargetPropagation()])
def test_target_propagation_matches_numpy(rule):
    _, params, batch = case = problem(NETWORK)
    state = jax.device_get(jax.jit(rule.init)(jax.random.key(0), *case))
    _, inputs, error = tanh_network(params, batch)
    # With an affine inverse, the difference correction cancels the bias.
    is_simplified = type(rule) is rules.SimplifiedTargetPropagation
    second = error @ (state["inverses"][4]["w"].T if is_simplified else params[4]["w"])
    first = second @ state["inverses"][2]["w"].T
    signals = [(1 - inputs[1] ** 2) * first, (1 - inputs[2] ** 2) * second, error]
    assert_close(update(rule, *case, state)[::2], from_signals(signals, inputs, batch))


def test_target_propagation_learns_to_invert_its_layers():
    objective, params, batch = problem(fnn.mlp(3, 8, activation=lambda a: a))
    settings = {"rule": rules.SimplifiedTargetPropagation(), "learning_rate": 0.0, "epochs": 1000}
    run = fnn.fit(objective, batch[:2], params=params, **settings)
    inverse = run.state.rule_state["inverses"][2]
    np.testing.assert_allclose(inverse["w"] @ params[2]["w"], np.eye(3), atol=0.02)
    np.testing.assert_array_equal(flat(run.params), flat(params))
