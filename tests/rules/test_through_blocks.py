"""Layerwise rules through embeddings, normalisation, dropout and residual blocks."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import functional_nn as fnn
from functional_nn import rules
from functional_nn.models import BatchNorm, Dense, Dropout, Embedding, Flatten, LayerNorm, Residual
from tests.rules.support import (
    LAYERWISE,
    assert_close,
    gradient,
    problem,
    random_like,
    relative_error,
    state_shapes,
    summed_over_a_basis,
    update,
)
from tests.rules.test_convolutions import with_feedback

pytestmark = [pytest.mark.usefixtures("float64"), pytest.mark.slow]

WORDS = np.random.default_rng(0).integers(6, size=(12, 2))


def network(norm=BatchNorm, dense=lambda position, width: Dense(width)):
    """`dense` is told the position of each of its layers."""
    inner = Residual([dense(6, 4), Dropout(0.3)])
    block = Residual([dense(3, 4), norm(), jnp.tanh, inner], shortcut=[dense(9, 4)])
    return fnn.Sequential([Embedding(6, 3), LayerNorm(), Flatten(), block, jnp.tanh, dense(11, 3)])


def in_training(model):
    batch = fnn.Batch(WORDS, WORDS[:, 0] % 3, np.linspace(0, 2, 12))
    params = random_like(jax.eval_shape(model.init, jax.random.key(0), WORDS[0]))
    return fnn.Objective(model).in_training(jax.random.key(1), batch.weight), params, batch


def test_feedback_by_the_weights_themselves_is_backprop():
    case = in_training(network())
    state = rules.feedback_matrices(case[1])
    assert list(state) == [3, 6, 9, 11]
    assert_close(update(rules.FeedbackAlignment(), *case, state), gradient(*case))


@pytest.mark.parametrize(
    "rule", [rules.FeedbackAlignment(), rules.SignSymmetry(), rules.KolenPollack()]
)
def test_other_feedback_replaces_each_matrix_on_the_way_back_and_nothing_else(rule):
    _, params, batch = case = in_training(network())
    state = random_like(state_shapes(rule, *case), seed=2)
    feedback = rule.feedback(None, params, state)
    swapped = network(dense=lambda position, width: with_feedback(Dense(width), feedback[position]))
    found = update(rule, *case, state)
    assert_close(found, jax.jit(jax.grad(in_training(swapped)[0].value))(params, batch))
    assert relative_error(found[0], gradient(*case)[0]) > 0.1


def test_walking_back_by_other_matrices_is_feedback_alignment():
    case = in_training(network())
    feedback = random_like(rules.feedback_matrices(case[1]), seed=2)
    found = rules.walk_back(*case, lambda at, signal, error, through: through(feedback[at]))
    assert_close(found, update(rules.FeedbackAlignment(), *case, feedback))


def test_the_last_activity_is_the_scores_under_the_same_dropout():
    objective, params, batch = in_training(network())
    assert_close(
        rules.activities(objective, params, batch.x)[-1], objective.scores(params, batch.x)
    )


@pytest.mark.parametrize("norm", [LayerNorm, BatchNorm])
def test_node_perturbation_summed_over_a_basis_is_the_gradient(norm):
    case = in_training(network(norm))
    assert_close(
        summed_over_a_basis(rules.NodePerturbation(sigma=1e-6), *case), gradient(*case), 1e-6
    )


def test_the_local_rules_pass_through_layer_normalisation_and_dropout():
    layers = [LayerNorm(), Dense(5), LayerNorm(), jnp.tanh, Dropout(0.3), Dense(3)]
    objective, params, batch = problem(fnn.Sequential(layers))
    case = objective.in_training(jax.random.key(1), batch.weight), params, batch
    weak = rules.PredictiveCoding(steps=1000, nudge=1e-6)
    assert relative_error(update(weak, *case), gradient(*case)) < 1e-4
    # With one hidden layer, Lee's rule has no use for an inverse.
    rule = rules.TargetPropagation()
    assert_close(update(rule, *case, jax.jit(rule.init)(jax.random.key(0), *case)), gradient(*case))


@pytest.mark.parametrize("name", [name for name in LAYERWISE if "fixed" not in name])
def test_each_rule_learns_or_refuses_by_name(name):
    rule, (objective, _, batch) = LAYERWISE[name], in_training(network())
    rule = rules.NodePerturbation(probes=16) if name == "node-perturbation" else rule
    how = {"rule": rule, "optimizer": optax.adam, "learning_rate": 0.03, "epochs": 100}
    objective = fnn.Objective(objective.model)
    if name == "predictive-coding":
        with pytest.raises(fnn.InputError, match=f"{type(rule).__name__} cannot .*BatchNorm"):
            fnn.fit(objective, batch[:2], **how)
        return
    run = fnn.fit(objective, batch[:2], **how)
    assert np.mean(run.predict(batch.x) == batch.y) > 0.8
    assert run.params[3][0][1]["statistics"]["mean"].all()
