"""The rules for a recurrent layer, against backpropagation through time written in NumPy."""

import itertools
from dataclasses import dataclass

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import functional_nn as fnn
from functional_nn import rules
from functional_nn.models import Dense, Dropout, Embedding, LastStep, Recurrent, pad_sequences
from tests.rules.support import assert_close, blobs, gradient, problem, softmax, update

pytestmark = pytest.mark.usefixtures("float64")

LEAK = 0.3


def case(every_step, width=4, steps=5, rows=6):
    batch, top = blobs(rows, shape=(steps, 2)), [] if every_step else [LastStep()]
    if every_step:
        batch = batch._replace(y=np.random.default_rng(0).integers(3, size=(rows, steps)))
    return problem(fnn.Sequential([Recurrent(width, LEAK), *top, Dense(3)]), batch)


def by_hand(params, batch, cut=None, through_neurons=True, feedback=None):
    """The recurrent layer's gradient, with some of its paths left out."""
    w, readout = np.column_stack([params[0]["w"], params[0]["b"]]), params[-1]
    total, width = np.zeros_like(w), len(w)
    for x, y, weight in zip(*batch, strict=True):
        h, steps = np.zeros(width), []
        for t, now in enumerate(x):
            u = np.concatenate([h, now, [1]])
            h = (1 - LEAK) * h + LEAK * np.tanh(w @ u)
            error = softmax(readout["w"] @ h + readout["b"]) - np.eye(3)[y[t] if y.ndim else y]
            q = error @ (readout["w"] if feedback is None else feedback)
            steps.append((u, q * (y.ndim or t == len(x) - 1)))
        z = np.zeros(width)
        for t, (u, q) in reversed(list(enumerate(steps))):
            z = z + q
            d = z * LEAK * (1 - np.tanh(w @ u) ** 2)
            total += weight / len(batch.x) * np.outer(d, u)
            z = (1 - LEAK) * z + through_neurons * d @ w[:, :width]
            z *= not (cut and t % cut == 0)
    return {"w": total[:, :-1], "b": total[:, -1]}


@pytest.mark.slow
@pytest.mark.parametrize("every_step", [True, False])
@pytest.mark.parametrize(
    ("rule", "left_out"),
    [
        (rules.Backprop(), {}),
        (rules.RTRL(), {}),
        (rules.TruncatedBPTT(5), {}),
        (rules.TruncatedBPTT(3), {"cut": 3}),
        (rules.RFLO(symmetric=True), {"through_neurons": False}),
        (
            rules.RFLO(),
            {"through_neurons": False, "feedback": np.sin(np.arange(12.0)).reshape(3, 4)},
        ),
    ],
)
def test_a_rule_is_the_gradient_less_the_paths_that_it_leaves_out(rule, left_out, every_step):
    objective, params, batch = case(every_step)
    state = {len(params) - 1: left_out["feedback"]} if "feedback" in left_out else {}
    found = update(rule, objective, params, batch, state)
    assert_close(found[0], by_hand(params, batch, **left_out))
    assert_close(found[-1], gradient(objective, params, batch)[-1])


def test_with_no_recurrent_weights_symmetric_rflo_is_the_gradient():
    objective, params, batch = case(every_step=True)
    params[0]["w"][:, :4] = 0
    found = update(rules.RFLO(symmetric=True), objective, params, batch, {})
    assert_close(found, gradient(objective, params, batch))


@dataclass(frozen=True)
class GivenSigns(rules.UORO):
    def draw(self, key, shape):
        return jnp.broadcast_to(key, shape)


def test_the_mean_of_uoro_over_all_signs_is_the_gradient():
    objective, params, batch = case(every_step=True, width=2, steps=3)
    signs = np.reshape(list(itertools.product([-1.0, 1.0], repeat=6)), (64, 3, 2))
    each = jax.jit(jax.vmap(lambda s: GivenSigns().grad(s, objective, params, {}, batch)[0][0]))
    found = each(signs)
    assert found["w"].std(axis=0).min() > 1e-4
    assert_close(jax.tree.map(lambda g: g.mean(axis=0), found), by_hand(params, batch))


def test_rtrl_is_the_gradient_under_any_layers_on_top_and_one_draw_of_dropout():
    model = fnn.Sequential([Dropout(0.3), Recurrent(3), Dropout(0.3), LastStep(), fnn.mlp(4, 3)])
    objective, params, batch = problem(model, blobs(shape=(4, 2)))
    objective = objective.in_training(jax.random.key(1), batch.weight)
    found = update(rules.RTRL(), objective, params, batch, {})
    assert_close(found, gradient(objective, params, batch))


def test_truncation_trains_a_stack_on_embeddings():
    model = fnn.Sequential([Embedding(5, 2), Recurrent(3), Recurrent(3), LastStep(), Dense(3)])
    tokens = np.random.default_rng(0).integers(4, size=(12, 4))
    tokens[:, :2] = 4  # which occurs only before the cut
    objective, params, batch = problem(model, blobs()._replace(x=tokens))
    found = update(rules.TruncatedBPTT(2), objective, params, batch._replace(weight=np.ones(12)))
    assert np.any(found[0]["w"], axis=1).tolist() == [True] * 4 + [False]


def test_frozen_is_a_reservoir():
    objective, params, batch = case(every_step=False)
    run = fnn.fit(objective, batch[:2], rule=rules.Frozen(), params=params, weight_decay=0.1)
    chex.assert_trees_all_equal(run.params[0], params[0])
    assert run.history["loss"][-1] < run.history["loss"][0]


@pytest.mark.slow
@pytest.mark.parametrize("every_step", [True, False])
@pytest.mark.parametrize("rule", [rules.RTRL(), rules.TruncatedBPTT(2), rules.RFLO(True)], ids=repr)
def test_padded_sequences_give_the_mean_of_their_own_updates(rule, every_step):
    alone, params, batch = case(every_step, rows=2)
    xs = [batch.x[0], batch.x[1, :3]]
    ys = [batch.y[0], batch.y[1, :3]] if every_step else batch.y
    each = [
        update(rule, alone, params, fnn.Batch(x[None], y[None], np.ones(1)), {})
        for x, y in zip(xs, ys, strict=True)
    ]
    wanted = jax.tree.map(lambda a, b: (a + b) / 2, *each)
    padded = fnn.Batch(*pad_sequences(xs, ys, every_step=every_step), np.ones(2))
    objective = fnn.Objective(fnn.Sequential([Recurrent(4, LEAK), Dense(3)]), ignore=-1)
    found = update(rule, objective, (params[0], params[-1]), padded, {})
    assert_close(found, (wanted[0], wanted[-1]))


@pytest.mark.slow
@pytest.mark.parametrize("rule", [rules.RTRL(), rules.UORO(), rules.RFLO()], ids=repr)
def test_diagnostics_tell_exact_noisy_and_biased_rules_apart(rule):
    objective, _, batch = case(every_step=True)
    run = fnn.fit(objective, batch[:2], rule=rule, epochs=1, observe=fnn.diagnostics.everything)
    found = {name: values[0] for name, values in run.history.items()}
    assert (found["angle"] < 1e-6).tolist() == [rule == rules.RTRL(), True]
    assert np.isfinite(found["signal_to_noise"][0]) == (rule == rules.UORO())
    assert np.isfinite(found["feedback_angle"]).tolist() == [False, rule == rules.RFLO()]
