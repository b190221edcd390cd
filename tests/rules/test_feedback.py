"""The feedback family, exactly: against backprop where B is W, and against NumPy where not."""

from functools import partial

import jax
import numpy as np
import optax
import pytest

import functional_nn as fnn
from functional_nn import rules
from tests.rules.support import (
    assert_close,
    blobs,
    flat,
    from_signals,
    gradient,
    problem,
    random_like,
    relative_error,
    state_shapes,
    tanh_network,
    update,
)

pytestmark = pytest.mark.usefixtures("float64")

DEEP = fnn.mlp(6, 5, 4, 3)


def weights_of(params):
    return {index: own["w"] for index, own in enumerate(params) if index and own}


def chained_by_hand(params, batch, feedback):
    _, inputs, error = tanh_network(params, batch)
    signals = [error]
    for index in reversed(range(1, len(inputs))):
        signals.insert(0, (1 - inputs[index] ** 2) * (signals[0] @ feedback[2 * index]))
    return from_signals(signals, inputs, batch)


def direct_by_hand(params, batch, feedback, sent=None):
    _, inputs, error = tanh_network(params, batch)
    sent = error if sent is None else sent
    signals = [(1 - inputs[i] ** 2) * (sent @ feedback[2 * i]) for i in range(1, len(inputs))]
    return from_signals([*signals, error], inputs, batch)


def random_state(rule, case):
    return random_like(state_shapes(rule, *case), seed=2)


def test_a_linear_chain_by_hand():
    objective = fnn.Objective(
        fnn.Sequential([fnn.linear(bias=False)] * 2), fnn.losses.squared_error
    )
    one = np.ones((1, 1))
    case = objective, ({"w": one}, {"w": 2 * one}), fnn.Batch(one, 0 * one, one[0])
    assert flat(update(rules.Backprop(), *case)).tolist() == [4, 2]
    assert flat(update(rules.FeedbackAlignment(), *case, {1: -3 * one})).tolist() == [-6, 2]


@pytest.mark.parametrize("rule", [rules.FeedbackAlignment(), rules.SignSymmetry("fixed")])
def test_feedback_by_the_weights_themselves_is_backprop(rule):
    _, params, _ = case = problem(DEEP)
    assert_close(update(rule, *case, weights_of(params)), gradient(*case))


@pytest.mark.parametrize(
    ("rule", "feedback_of"),
    [
        (rules.FeedbackAlignment(), lambda w, drawn: drawn),
        (rules.SignSymmetry(), lambda w, drawn: np.sign(w) * np.abs(drawn).mean()),
        (rules.SignSymmetry("fixed"), lambda w, drawn: np.sign(w) * np.abs(drawn)),
    ],
)
def test_other_feedback_matches_numpy(rule, feedback_of):
    _, params, batch = case = problem(DEEP)
    state = random_state(rule, case)
    found = update(rule, *case, state)
    feedback = jax.tree.map(feedback_of, weights_of(params), state)
    assert_close(found[::2], chained_by_hand(params, batch, feedback))
    assert relative_error(found[0], gradient(*case)[0]) > 0.1


def test_redrawn_magnitudes_change_with_the_key_and_keep_the_signs():
    _, params, batch = case = problem(DEEP)
    rule = rules.SignSymmetry("redrawn")
    state, draw = random_state(rule, case), jax.jit(rule.feedback)
    first, second = (jax.device_get(draw(jax.random.key(seed), params, state)) for seed in (0, 1))
    assert np.all(flat(first) != flat(second))
    np.testing.assert_array_equal(np.sign(flat(first)), np.sign(flat(weights_of(params))))
    assert_close(update(rule, *case, state, seed=0)[::2], chained_by_hand(params, batch, first))


@pytest.fixture
def wide():
    return fnn.Objective(fnn.mlp(64, 64, 64)), blobs(classes=3, shape=(64,))


@pytest.mark.parametrize("rule", [rules.FeedbackAlignment(), rules.KolenPollack()])
def test_feedback_starts_as_large_as_the_weights_and_unrelated_to_them(rule, wide):
    state = fnn.start(*wide, rule=rule)
    feedback = rule.feedback(None, state.params, state.rule_state)
    drawn = [flat(matrix) for matrix in (*feedback.values(), *state.params[::2])]
    drawn = np.array([values[-64 * 64 :] for values in drawn])
    np.testing.assert_allclose(drawn.std(axis=1), 64**-0.5, rtol=0.05)
    np.testing.assert_allclose(np.corrcoef(drawn), np.eye(5), atol=0.06)


def test_direct_feedback_is_scaled_by_the_width(wide):
    feedback = fnn.start(*wide, rule=rules.DirectFeedback()).rule_state
    assert [np.std(flat(b)) for b in feedback.values()] == pytest.approx([64**-0.5] * 2, rel=0.05)


def test_direct_feedback_matches_numpy():
    _, params, batch = case = problem(DEEP)
    state = random_state(rule := rules.DirectFeedback(), case)
    assert_close(update(rule, *case, state)[::2], direct_by_hand(params, batch, state))


def test_direct_feedback_is_feedback_alignment_with_one_hidden_layer():
    case = problem(fnn.mlp(5, 3))
    state = random_state(rules.DirectFeedback(), case)
    direct = update(rules.DirectFeedback(), *case, state)
    assert_close(direct, update(rules.FeedbackAlignment(), *case, state))


def test_drtp_matches_numpy_and_ignores_higher_weights():
    objective, params, batch = case = problem(DEEP)
    state = random_state(rule := rules.DRTP(), case)
    found = update(rule, *case, state)
    assert_close(found[::2], direct_by_hand(params, batch, state, -np.eye(3)[batch.y]))
    for cut in (1, 3, 5):
        changed = params[:cut] + random_like(params, seed=3)[cut:]
        assert_close(update(rule, objective, changed, batch, state)[:cut], found[:cut])


def test_drtp_with_one_output_teaches_both_classes():
    objective, params, batch = case = problem(fnn.mlp(5, 1), blobs(classes=2))
    state = random_state(rule := rules.DRTP(), case)
    zeros, ones = (
        flat(update(rule, objective, params, batch._replace(y=0 * batch.y + label), state)[0])
        for label in (0, 1)
    )
    assert zeros.all()
    np.testing.assert_allclose(zeros, -ones)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("optimizer", "penalty"),
    [
        (optax.adam, 0),
        (optax.sgd, 0.3),
        (optax.adam, 0.3),
        (partial(optax.adamw, weight_decay=2), 0),
    ],
)
def test_kolen_pollack_equals_training_two_matrices(optimizer, penalty):
    objective, params, batch = problem(DEEP)
    rate, decay = 0.02, 0.01
    settings = {"rule": rules.KolenPollack(decay), "optimizer": optimizer, "learning_rate": rate}
    state = fnn.start(objective, batch, params=params, **settings)

    both = params, jax.device_get(settings["rule"].feedback(None, params, state.rule_state))
    first_gap = flat(both[1]) - flat(weights_of(both[0]))
    matrices = jax.tree.map(lambda leaf: leaf.ndim > 1, both)
    whole = optax.chain(
        optax.add_decayed_weights(penalty, matrices),
        optimizer(rate),
        optax.add_decayed_weights(-decay, matrices),
    )
    moments, descend = jax.jit(whole.init)(both), jax.jit(whole.update)
    for _ in range(20):
        state, _ = fnn.step(objective, state, batch, weight_decay=penalty, **settings)
        grads = list(params)
        grads[::2] = chained_by_hand(both[0], batch, both[1])
        changes, moments = descend((tuple(grads), weights_of(grads)), moments, both)
        both = jax.tree.map(np.add, both, jax.device_get(changes))

    assert_close(state.params, both[0], 1e-10)
    assert_close(settings["rule"].feedback(None, state.params, state.rule_state), both[1], 1e-10)
    if optimizer is optax.sgd or (optimizer, penalty) == (optax.adam, 0):
        gap = flat(both[1]) - flat(weights_of(both[0]))
        np.testing.assert_allclose(gap, (1 - decay - rate * penalty) ** 20 * first_gap, atol=1e-10)
