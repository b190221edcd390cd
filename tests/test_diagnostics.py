from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import functional_nn as fnn
from functional_nn import diagnostics, rules
from functional_nn.rules.rule import as_rule
from functional_nn.training.evaluation import Snapshot
from tests.rules import zoo
from tests.rules.support import blobs, flat, gradient, problem, quick_compiles, random_like, update  # noqa: F401

NETWORK = fnn.mlp(6, 5, 3)


def observer(observe, rule, case):
    """The rule's state, and what `observe` makes of it as a function of the observer's seed."""
    objective, params, batch = case
    state = jax.eval_shape(lambda: fnn.start(objective, batch, rule=rule, params=params))
    own = random_like(state.rule_state, seed=2)
    state = type(state)(params, (), own, 0, 0, 0)

    @jax.jit
    def observed(seed):
        now = Snapshot(params, state, objective, as_rule(rule), batch, jax.random.key(seed))
        return observe(now)

    return own, lambda seed=0: jax.device_get(observed(seed))


def degrees(a, b):
    return np.degrees(np.arccos(flat(a) @ flat(b) / np.linalg.norm(a) / np.linalg.norm(b)))


def test_backprop_is_the_gradient_and_has_no_noise_or_feedback():
    found = observer(diagnostics.everything, rules.Backprop(), problem(NETWORK))[1]()
    np.testing.assert_allclose(found["angle"], [0] * 3, atol=1e-4)
    np.testing.assert_allclose(found["norm_ratio"], [1] * 3, rtol=1e-6)
    np.testing.assert_array_equal(found["signal_to_noise"], [np.inf] * 3)
    np.testing.assert_array_equal(found["feedback_angle"], [np.nan] * 3)


def test_angles_and_norms_match_numpy(float64):
    _, params, _ = case = problem(NETWORK)
    state, observed = observer(diagnostics.everything, rule := rules.FeedbackAlignment(), case)
    found = observed()
    own, true = update(rule, *case, state), gradient(*case)
    for layer, index in enumerate([0, 2]):
        a, b = own[index]["w"], true[index]["w"]
        assert found["angle"][layer] == pytest.approx(degrees(a, b))
        assert found["norm_ratio"][layer] == pytest.approx(np.linalg.norm(a) / np.linalg.norm(b))
    assert found["angle"][2] == pytest.approx(0, abs=1e-10)
    wanted = [np.nan, *(degrees(params[index]["w"], state[index]) for index in (2, 4))]
    np.testing.assert_allclose(found["feedback_angle"], wanted)


def test_a_layer_that_does_not_move_has_no_angle():
    found = observer(diagnostics.alignment, rules.Frozen(), problem(NETWORK))[1]()
    np.testing.assert_allclose(found["angle"], [np.nan, np.nan, 0], atol=1e-4)
    np.testing.assert_allclose(found["norm_ratio"], [0, 0, 1], rtol=1e-6)


def test_a_function_rule_is_measured_too():
    def noisy_ascent(key, objective, params, batch):
        grads = jax.grad(objective.value)(params, batch)
        return jax.tree.map(lambda g: -3 * g + 0.01 * jax.random.normal(key, g.shape), grads)

    case = problem(fnn.linear(3))
    found = observer(diagnostics.everything, noisy_ascent, case)[1]()
    true = flat(gradient(*case)[0]["w"])
    assert found["angle"] == pytest.approx([180], abs=2)
    assert found["norm_ratio"] == pytest.approx([3], rel=0.02)
    assert found["signal_to_noise"] == pytest.approx([9 * np.mean(true**2) / 0.01**2], rel=0.1)


def test_forward_gradients_signal_to_noise_is_one_over_the_parameters():
    objective, params, batch = problem(NETWORK)
    # Small inputs leave the first layer a sliver of the gradient, where a bias would dominate.
    case = objective, params, batch._replace(x=0.12 * batch.x)
    _, observed = observer(diagnostics.signal_to_noise, rules.ForwardGradient(), case)
    found = np.array([observed(seed)["signal_to_noise"] for seed in range(200)])

    true = gradient(*case)
    shares = np.array([np.sum(flat(own["w"]) ** 2) for own in true[::2]]) / np.sum(flat(true) ** 2)
    sizes = np.array([own["w"].size for own in true[::2]])
    wanted = shares / (sizes + shares)  # about 1 / parameters for a layer with its fair share
    assert shares[0] < 0.03
    errors = found.std(axis=0) / np.sqrt(len(found))
    assert np.all(np.abs(found.mean(axis=0) - wanted) < 3 * errors + 0.02 * wanted)
    assert found[:, -1].std() < 0.35 * wanted[-1]


def test_only_layers_below_redrawn_feedback_are_noisy():
    observe = partial(diagnostics.signal_to_noise, draws=16)
    found = observer(observe, rules.SignSymmetry("redrawn"), problem(fnn.mlp(5, 3)))[1]()
    assert 0 < found["signal_to_noise"][0] < found["signal_to_noise"][1] == np.inf


def test_observing_adds_to_the_history_and_changes_nothing_else(float64):
    objective, params, batch = problem(fnn.mlp(5, 3))
    settings = {"rule": rules.SignSymmetry("redrawn"), "params": params, "batch_size": 4}
    plain = fnn.fit(objective, batch[:2], epochs=3, **settings)
    watched = fnn.fit(objective, batch[:2], epochs=3, observe=diagnostics.everything, **settings)
    chex.assert_trees_all_close(watched.state, plain.state, rtol=1e-13)
    names = {"angle", "norm_ratio", "signal_to_noise", "feedback_angle"}
    assert watched.history.keys() - plain.history.keys() == names
    assert {watched.history[name].shape for name in names} == {(3, 2)}


def test_a_model_of_vectors_alone_is_measured_by_them():
    model = fnn.models.Functions(lambda key, x: jnp.ones_like(x), lambda w, x: w * x)
    found = observer(diagnostics.alignment, rules.Backprop(), problem(model))[1]()
    assert found["norm_ratio"] == pytest.approx([1])


@pytest.mark.parametrize(("rows", "size"), [(60, 32), (100, 7), (5, 5)])
def test_the_observed_batch_is_spread_over_rows_that_are_sorted_by_class(rows, size):
    data = np.arange(rows, dtype=float), np.arange(rows) >= rows / 2
    how = {"batch_size": size, "epochs": 1, "observe": lambda now: now.batch.x[:, 0]}
    (seen,) = fnn.fit(fnn.Objective(fnn.linear()), data, **how).history["observed"]
    assert len(set(seen)) == size
    np.testing.assert_allclose(seen, (np.arange(size) + 0.5) * rows / size - 0.5, atol=0.51)


def test_under_dropout_backprop_is_still_the_gradient():
    layers = [
        fnn.models.Dense(8),
        fnn.models.BatchNorm(),
        fnn.models.Dropout(),
        fnn.models.Dense(3),
    ]
    objective, _, batch = problem(fnn.Sequential(layers))
    history = fnn.fit(objective, batch[:2], epochs=1, observe=diagnostics.everything).history
    np.testing.assert_allclose(history["angle"], [[0, 0]], atol=1e-3)


def test_a_run_can_be_drawn_as_it_is():
    network, data = fnn.Objective(fnn.mlp(4, 1)), ([[-1.0], [1.0]], [0, 1])
    how = {"rule": fnn.rules.FeedbackAlignment(), "observe": fnn.diagnostics.alignment}
    run = fnn.fit(network, data, epochs=3, **how)
    for source in (run, {"aligned": run}):
        ax = fnn.plots.layer_diagnostics(source, figure=fnn.plots.style.figure())
        np.testing.assert_allclose(ax.lines[0].get_ydata(), run.history["angle"][:, 0])


def test_the_columns_are_known_by_their_paths_and_leave_out_biases_of_several_axes():
    model, shape = zoo.MODELS["equinox"]
    how = {"rule": rules.FeedbackAlignment(), "observe": diagnostics.everything, "epochs": 2}
    run = fnn.fit(fnn.Objective(model), blobs(shape=shape)[:2], **how)
    assert run.weight_paths == [f"params/layers/{place}/weight" for place in (0, 2, 5)]
    assert np.isnan(run.history["feedback_angle"][0]).tolist() == [True, False, False]
    panels = fnn.plots.layer_diagnostics(run, figure=fnn.plots.style.figure()).figure.axes
    assert "layers/2/weight" in panels[1].get_title(loc="left")


def test_the_measures_of_plasticity_are_those_by_hand(float64):
    random = np.random.default_rng(0)
    x, y = abs(random.normal(size=(6, 2))), random.normal(size=(6, 3))
    objective = fnn.Objective(fnn.mlp(9, 3, activation=jax.nn.relu), fnn.losses.squared_error)
    how = {"rule": fnn.rules.FeedbackAlignment(), "learning_rate": 0.1}
    run = fnn.fit(objective, (x, y), epochs=1, observe=fnn.diagnostics.plasticity, **how)
    moved = fnn.fit(objective, (x, y), epochs=2, **how).scores(x) - run.scores(x)
    wanted, (first, _, last) = y - run.scores(x), run.params
    cosines = (
        np.sum(wanted * moved, 1) / np.linalg.norm(wanted, axis=1) / np.linalg.norm(moved, axis=1)
    )
    dead = (x @ first["w"].T + first["b"] <= 0).all(axis=0).mean()
    assert run.history["target_alignment"] == pytest.approx([cosines.mean()])
    assert 0 < dead == pytest.approx(run.history["dead_units"].item())
    assert run.history["weight_size"][0] == pytest.approx(
        [abs(p["w"]).mean() for p in (first, last)]
    )
