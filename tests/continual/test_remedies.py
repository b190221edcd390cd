"""Each remedy against its identity, in NumPy."""

import jax
import numpy as np
import optax
import pytest
from flax import linen

import functional_nn as fnn
from functional_nn import rules
from tests.training.problems import assert_trees_close, blobs

X, Y = blobs(rows=24, classes=3)
NETWORK = fnn.Objective(fnn.mlp(5, 3))
REMEDIES = [rules.Replay, rules.EWC, rules.SynapticIntelligence, rules.ContinualBackprop]
STEPS = {"learning_rate": 0.1, "batch_size": 4, "shuffle": False}

pytestmark = pytest.mark.usefixtures("float64")


@pytest.mark.slow
@pytest.mark.parametrize("remedy", REMEDIES)
@pytest.mark.parametrize("inner", [rules.KolenPollack(), rules.NodePerturbation()], ids=repr)
def test_a_remedy_keeps_the_contract(remedy, inner):
    fnn.check_rule(remedy(inner))


@pytest.mark.slow
def test_until_it_acts_a_remedy_is_its_inner_rule_with_the_same_noise():
    inner, how = rules.NodePerturbation(), {"optimizer": optax.adam, "epochs": 3, **STEPS}
    alone = fnn.fit(NETWORK, (X, Y), rule=inner, **how)
    nested = rules.EWC(rules.SynapticIntelligence(rules.ContinualBackprop(inner)))
    assert_trees_close(fnn.fit(NETWORK, (X, Y), rule=nested, **how).params, alone.params, 1e-9)


@pytest.mark.slow
def test_replay_is_the_rule_on_new_and_kept_rows_together():
    rule, inner = (
        rules.Replay(rules.FeedbackAlignment(), size=3, weight=2.0),
        rules.FeedbackAlignment(),
    )
    old, new = fnn.Batch(X[[0, 0]], Y[[0, 0]], np.ones(2)), fnn.Batch(X[1:3], Y[1:3], np.ones(2))
    state = fnn.step(NETWORK, fnn.start(NETWORK, old, rule=rule), old, rule=rule)[0]
    alone = fnn.step(NETWORK, fnn.start(NETWORK, old, rule=inner), old, rule=inner)[0]
    assert_trees_close(state.params, alone.params)
    both = fnn.Batch(X[[1, 2, 0, 0]], Y[[1, 2, 0, 0]], np.array([1.0, 1, 2, 2]))
    found, wanted = (
        fnn.step(NETWORK, state, new, rule=rule),
        fnn.step(NETWORK, alone, both, rule=inner),
    )
    assert_trees_close(found[0].params, wanted[0].params)


def test_replay_keeps_every_row_with_the_same_chance_and_with_its_own_label():
    x, y = np.arange(50.0)[:, None], np.arange(50) % 3
    how = {"rule": rules.Replay(size=10), "epochs": 1, "batch_size": 8, "shuffle": False}
    runs = jax.vmap(lambda seed: fnn.fit(fnn.Objective(fnn.linear(3)), (x, y), seed=seed, **how))
    kept = runs(np.arange(2000)).state.rule_state.memory.rows
    rows = np.asarray(kept.x[..., 0], int)
    assert np.array_equal(kept.y, rows % 3)
    assert all(len(set(own)) == 10 for own in rows)
    np.testing.assert_allclose(np.bincount(rows.ravel()) / 2000, 0.2, atol=0.035)


def test_ewc_takes_the_fisher_information_and_not_the_gradient_at_the_labels():
    layer, rule = fnn.Objective(fnn.linear(3)), rules.EWC()
    x, y = np.tile(X[:4], (256, 1)), np.tile(Y[:4], 256)
    run = fnn.fit(layer, (x, y), rule=rule, epochs=1)
    p = jax.nn.softmax(run.scores(x))
    state = fnn.continual.end_task(layer, run.state, (x, y), rule=rule)
    found = state.rule_state.memory.importance[0]["w"]
    np.testing.assert_allclose(found, (p * (1 - p)).T @ x**2 / len(x), rtol=0.15)


def test_ewc_on_independent_columns_ends_where_all_tasks_at_once_would():
    """The loss is then quadratic with a diagonal Hessian, so the penalties stand for it exactly."""
    line = fnn.Objective(fnn.linear(bias=False), fnn.losses.squared_error)
    random, rule, state = np.random.default_rng(0), rules.EWC(strength=1.0), None
    tasks = [(np.diag(random.uniform(1, 2, 2)), random.normal(size=2)) for _ in range(2)]
    for task in tasks:
        run = fnn.fit(line, task, rule=rule, state=state, learning_rate=0.2, epochs=300)
        state = fnn.continual.end_task(line, run.state, task, rule=rule)
    wanted = np.linalg.lstsq(*map(np.concatenate, zip(*tasks, strict=True)))[0]
    np.testing.assert_allclose(run.params[0]["w"][0], wanted, rtol=1e-6)


@pytest.mark.slow
def test_synaptic_intelligence_shares_out_the_fall_of_the_loss_and_then_pulls_back():
    rule, batch = rules.SynapticIntelligence(strength=0.3), fnn.Batch(X, Y, np.ones(24))
    start = fnn.start(NETWORK, batch).params
    run = fnn.fit(NETWORK, (X, Y), rule=rule, learning_rate=0.002, epochs=400)
    gains = run.state.rule_state.memory.gains
    fall = NETWORK.value(start, batch) - NETWORK.value(run.params, batch)
    assert float(optax.tree.sum(gains)) == pytest.approx(float(fall), rel=0.01)

    state = fnn.continual.end_task(NETWORK, run.state, (X, Y), rule=rule)
    one, two = (
        fnn.fit(NETWORK, (X, Y), rule=rule, state=state, learning_rate=0.1, epochs=n).params
        for n in (1, 2)
    )

    def by_hand(w, grad, gain, before, anchor):
        importance = np.maximum(gain, 0) / ((anchor - before) ** 2 + 1e-3)
        return w - 0.1 * (grad + 2 * 0.3 * importance * (w - anchor))

    grads = jax.grad(NETWORK.value)(one, batch)
    assert_trees_close(two, jax.tree.map(by_hand, one, grads, gains, start, run.params), 1e-9)


def test_continual_backprop_replaces_the_least_useful_unit_and_keeps_the_mean_output():
    rule, batch = (
        rules.ContinualBackprop(replacement_rate=0.2, maturity=3),
        fnn.Batch(X, Y, np.ones(24)),
    )
    how = {"rule": rule, "optimizer": optax.adam, "learning_rate": 0.0}
    before, after = (fnn.fit(NETWORK, (X, Y), epochs=n, **how) for n in (3, 4))
    first, _, last = before.params
    h = np.tanh(X @ first["w"].T + first["b"])
    utility = abs(h - h.mean(0)).mean(0) * abs(last["w"]).mean(0) / abs(first["w"]).mean(1)
    is_new = np.arange(5) == utility.argmin()
    assert after.history["replaced"].tolist() == [0, 0, 0, 1]
    assert np.array_equal((after.params[0]["w"] != first["w"]).all(axis=1), is_new)
    assert np.array_equal((after.params[2]["w"] == 0).all(axis=0), is_new)
    np.testing.assert_allclose(after.scores(batch.x).mean(0), before.scores(batch.x).mean(0))
    moments = after.state.optimizer_state[0].nu
    assert np.array_equal((moments[0]["w"] == 0).all(axis=1), is_new)
    assert np.array_equal((moments[2]["w"] == 0).all(axis=0), is_new)


@pytest.mark.slow
def test_continual_backprop_finds_the_dense_layers_of_a_flax_model_and_refuses_a_model_without():
    layers = [
        linen.Conv(2, 2),
        linen.relu,
        lambda x: x.reshape(len(x), -1),
        linen.Dense(4),
        linen.relu,
        linen.Dense(3),
    ]
    model, rule = (
        fnn.models.from_linen(linen.Sequential(layers)),
        rules.ContinualBackprop(replacement_rate=0.5, maturity=0),
    )
    run = fnn.fit(fnn.Objective(model), (X[..., None], Y), rule=rule, epochs=1)
    assert run.history["replaced"].item() == 2
    assert (run.params["params"]["layers_5"]["kernel"] == 0).all(axis=1).sum() == 2
    with pytest.raises(fnn.InputError, match="between two dense layers"):
        fnn.fit(fnn.Objective(fnn.linear(3)), (X, Y), rule=rule)


@pytest.mark.slow
@pytest.mark.parametrize("inner", ["backprop", "forward-forward"])
def test_a_kept_model_holds_no_replayed_row(inner, tmp_path):
    how = {
        "hidden": (4, 4),
        "learning_rates": 0.01,
        "epochs": 2,
        "folds": 2,
        "repeats": 1,
        "seeds": 1,
    }
    model = fnn.compare("iris", rules=f"{inner}+replay", diagnostics=False, **how).model
    model.save(tmp_path / "model")
    assert all(len(leaf) < 500 for leaf in jax.tree.leaves(model.rule_state) if leaf.ndim)
    assert np.array_equal(fnn.load(tmp_path / "model").predict("iris"), model.predict("iris"))
