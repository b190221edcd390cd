"""Forward-forward, PEPITA, equilibrium propagation, local losses and the weight mirror."""

import jax
import numpy as np
import optax
import pytest

import functional_nn as fnn
from functional_nn import rules
from functional_nn.models import Conv, Dense, Flatten, MaxPool
from functional_nn.rules.feedback import mirrored
from tests.rules.support import (
    assert_close,
    blobs,
    flat,
    from_signals,
    gradient,
    problem,
    random_like,
    relative_error,
    softmax,
    state_shapes,
    tanh_network,
    update,
)

pytestmark = pytest.mark.usefixtures("float64")

NETWORK = fnn.mlp(5, 4, 3)


def forward_forward_layers(params, from_label, x, labels):
    """In NumPy: each hidden layer's normalised input and its activities."""
    rows, found = np.hstack([x, np.eye(from_label.shape[1])[labels]]), []
    for index, layer in enumerate(params[:-1:2]):
        w = layer["w"] if index else np.hstack([layer["w"], from_label])
        u = rows / np.sqrt(np.mean(rows**2, axis=1, keepdims=True))
        rows = np.maximum(u @ w.T + layer["b"], 0)
        found.append((u, rows))
    return found


def forward_forward_case(classes, outputs):
    case = problem(fnn.mlp(9, 6, outputs, activation=jax.nn.relu), blobs(classes=classes))
    rule = rules.ForwardForward(threshold=0.7)
    return rule, case, random_like(state_shapes(rule, *case), seed=2)


@pytest.mark.slow
def test_forward_forward_descends_each_layers_own_logistic_loss():
    # With two classes the wrong label is not random.
    rule, (objective, params, batch), state = forward_forward_case(2, 1)
    halves = []
    for labels, p in ((batch.y, 1), (1 - batch.y, 0)):
        inputs, hidden = zip(
            *forward_forward_layers(params, state.weights, batch.x, labels), strict=True
        )
        odds = [np.exp(np.sum(h**2, axis=1) - 0.7 * h.shape[1]) for h in hidden]
        signals = [(o / (1 + o) - p)[:, None] * h for o, h in zip(odds, hidden, strict=True)]
        halves.append(from_signals(signals, inputs, batch))
    grads, after, _ = rule.grad(jax.random.key(0), objective, params, state, batch)
    first = grads[0] | {"w": np.hstack([grads[0]["w"], after.grads])}
    assert_close((first, grads[2]), optax.tree.add(*halves), 1e-10)
    assert not flat(grads[4]).any()


def test_forward_forward_hides_a_layers_goodness_from_the_next():
    rule, (objective, params, batch), state = forward_forward_case(3, 3)
    tripled = (optax.tree.scale(3, params[0]), *params[1:])
    assert_close(
        update(rule, objective, tripled, batch, optax.tree.scale(3, state))[2],
        update(rule, objective, params, batch, state)[2],
        1e-10,
    )


@pytest.mark.parametrize(("classes", "outputs"), [(3, 3), (2, 1)])
def test_forward_forward_scores_a_label_by_the_goodness_of_all_layers(classes, outputs):
    rule, (objective, params, batch), state = forward_forward_case(classes, outputs)
    goodness = np.zeros((12, classes))
    for label in range(classes):
        for _, h in forward_forward_layers(params, state.weights, batch.x, np.full(12, label)):
            goodness[:, label] += np.sum(h**2, axis=1)
    wanted = goodness if outputs > 1 else goodness[:, 1:] - goodness[:, :1]
    assert_close(rule.predict_scores(objective, params, state, batch.x), wanted, 1e-10)


def test_pepita_learns_from_the_difference_between_two_passes():
    objective, params, batch = problem(NETWORK)
    f = np.random.default_rng(2).normal(size=(3, 4))
    _, first, error = tanh_network(params, batch)
    _, second, last = tanh_network(params, batch._replace(x=batch.x + 0.3 * error @ f))
    wanted = from_signals([first[1] - second[1], first[2] - second[2], last], second, batch)
    assert_close(update(rules.PEPITA(0.3), objective, params, batch, f)[::2], wanted)


@pytest.mark.parametrize("scale", [1e-3, 1e-4])
def test_pepita_tends_to_feedback_through_its_first_layer(scale):
    objective, params, batch = problem(NETWORK)
    f = np.random.default_rng(2).normal(size=(3, 4))
    dense, inputs, error = tanh_network(params, batch)
    signal = -(1 - inputs[1] ** 2) * (error @ f @ dense[0]["w"].T)
    wanted = optax.tree.scale(scale, from_signals([signal], inputs[:1], batch)[0])
    found = update(rules.PEPITA(scale), objective, params, batch, f)[0]
    assert relative_error(found, wanted) < 5 * scale


def settled_output(params, x, gain):
    """In NumPy, with all layers updated at once: another road to the same fixed point."""
    (w1, w2, w3), (b1, b2, b3) = ([layer[name] for layer in params[::2]] for name in "wb")
    s1, s2, s3 = (np.zeros((len(x), len(b))) for b in (b1, b2, b3))
    for _ in range(150):
        s1, s2, s3 = (
            np.tanh(gain * (x @ w1.T + s2 @ w2) + b1),
            np.tanh(gain * (s1 @ w2.T + s3 @ w3) + b2),
            gain * s2 @ w3.T + b3,
        )
    return s3


@pytest.mark.parametrize(("centred", "shrinks_by"), [(True, 4), (False, 2)])
def test_equilibrium_propagation_nears_the_gradient_at_the_fixed_point(centred, shrinks_by):
    objective, params, batch = problem(NETWORK)
    vector, unravel = flat(params), jax.tree.structure(params).unflatten
    leaves = jax.tree.leaves(params)

    def loss(vector):
        parts = np.split(vector, np.cumsum([leaf.size for leaf in leaves])[:-1])
        moved = unravel([part.reshape(a.shape) for part, a in zip(parts, leaves, strict=True)])
        gaps = settled_output(moved, batch.x, 0.4) - np.eye(3)[batch.y]
        return np.mean(batch.weight * np.sum(gaps**2, axis=1)) / 2

    wanted = np.array([loss(vector + h) - loss(vector - h) for h in 1e-5 * np.eye(len(vector))])
    errors = []
    for nudge in (0.04, 0.02, 0.01):
        rule = rules.EquilibriumPropagation(nudge, centred, 0.4, 200, 200)
        errors.append(relative_error(update(rule, objective, params, batch), wanted / 2e-5))
    np.testing.assert_allclose(np.divide(errors[:-1], errors[1:]), shrinks_by, rtol=0.05)
    scores = rule.predict_scores(objective, params, (), batch.x)
    assert_close(scores, settled_output(params, batch.x, 0.4), 1e-9)


def test_by_default_a_nudge_reaches_the_first_layer_of_a_deep_network():
    rule, case = rules.EquilibriumPropagation(centred=False), problem(fnn.mlp(*[4] * 6, 3))
    state = rule.init(None, *case)
    assert np.linalg.norm(update(rule, *case, state)[0]["w"]) > 1e-5


def test_alignment_is_with_the_gradient_of_the_settled_network():
    objective = fnn.Objective(fnn.mlp(5, 3), fnn.losses.squared_error)
    rule = rules.EquilibriumPropagation(nudge=0.01, nudged_steps=20)
    run = fnn.fit(objective, blobs()[:2], rule=rule, epochs=1, observe=fnn.diagnostics.alignment)
    assert run.history["angle"].max() < 0.5


def test_with_one_hidden_layer_local_losses_are_backprop():
    rule, case = rules.LocalLoss(), problem(fnn.mlp(5, 3))
    assert_close(update(rule, *case, state_shapes(rule, *case)), gradient(*case))


@pytest.mark.parametrize("trained", [True, False])
def test_each_hidden_layer_learns_from_its_own_head(trained):
    rule, (objective, params, batch) = rules.LocalLoss(trained), problem(NETWORK)
    state = random_like(state_shapes(rule, objective, params, batch), seed=2)
    dense, inputs, error = tanh_network(params, batch)
    heads = [state.weights[2], dense[2]] if trained else [state[2], state[4]]
    errors, signals = [], []
    for head, h in zip(heads, inputs[1:], strict=True):
        errors.append(softmax(h @ head["w"].T + head["b"]) - np.eye(3)[batch.y])
        signals.append((1 - h**2) * (errors[-1] @ head["w"]))
    grads, after, _ = rule.grad(None, objective, params, state, batch)
    assert_close(grads[::2], from_signals([*signals, error], inputs, batch))
    if trained:
        assert_close(after.grads[2], from_signals(errors[:1], inputs[1:2], batch)[0])
    else:
        assert after is state


def test_a_convolution_under_a_head_gets_the_gradient_of_that_short_network():
    below = [Conv(2), jax.nn.tanh, MaxPool()]
    model = fnn.Sequential([*below, Conv(2), Flatten(), Dense(3)])
    rule, (objective, params, batch) = rules.LocalLoss(), problem(model, blobs(shape=(4, 4, 1)))
    state = random_like(state_shapes(rule, objective, params, batch))
    short = fnn.Objective(fnn.Sequential([*below, Flatten(), Dense(3)]))
    wanted = gradient(short, (*params[:3], (), state.weights[3]), batch)
    assert_close(update(rule, objective, params, batch, state)[0], wanted[0])


@pytest.mark.parametrize("shape", [(3, 4), (3, 2, 2, 1)])
def test_under_white_noise_the_mirror_closes_its_gap_by_its_memory(shape):
    w, b = np.random.default_rng(0).normal(size=(2, *shape))
    assert_close(mirrored(w, b, 2 * np.eye(4), 0.9) - w, 0.9 * (b - w))


def test_the_mirror_brings_feedback_close_to_the_weights():
    how = {"rule": rules.WeightMirror(), "epochs": 60, "observe": fnn.diagnostics.feedback_angle}
    angles = fnn.fit(fnn.Objective(NETWORK), blobs()[:2], **how).history["feedback_angle"]
    assert angles[0, 1:].min() > 45
    assert angles[-1, 1:].max() < 10
