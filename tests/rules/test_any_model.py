"""The rules' identities on Flax, Equinox, plain functions and a user's own layer."""

from functools import partial

import chex
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import linen

import functional_nn as fnn
from functional_nn import rules
from functional_nn.models import Conv, Dense, Flatten, MaxPool, Residual
from functional_nn.tracing.graph import paths_in
from tests.rules.support import (
    ONE_LAYER,
    RULES,
    THROUGH_TIME,
    assert_close,
    blobs,
    flat,
    from_signals,
    gradient,
    problem,
    random_like,
    relative_error,
    state_shapes,
    summed_over_a_basis,
    update,
)
from tests.rules.zoo import MODELS, LinenDense, case

pytestmark = [pytest.mark.usefixtures("float64"), pytest.mark.slow]

every_model = pytest.mark.parametrize("name", MODELS)


def by_path(tree):
    return dict(zip(paths_in(tree), jax.tree.leaves(tree), strict=True))


@every_model
def test_feedback_by_the_weights_themselves_is_the_gradient_and_by_others_is_not(name):
    objective, params, batch = whole = case(name)
    found = [p for p in rules.products(objective, params, batch.x) if p.sends_back]
    same, true = {p.name: p.weights(params) for p in found}, gradient(*whole)
    assert_close(update(rules.FeedbackAlignment(), *whole, same), true)
    assert relative_error(update(rules.FeedbackAlignment(), *whole, random_like(same)), true) > 0.01


@every_model
@pytest.mark.parametrize("rule", [rules.DirectFeedback(), rules.LocalLoss(False)], ids=repr)
def test_with_the_error_fixed_no_weight_above_a_cut_changes_an_update_below_it(name, rule):
    objective, params, batch = case(name)
    linear = fnn.Objective(objective.model, lambda s, y: s[y], mode=objective.mode)
    state, chain = (
        random_like(state_shapes(rule, linear, params, batch)),
        rules.blocks(linear, params, batch.x),
    )
    before = by_path(update(rule, linear, params, batch, state))
    assert len(chain) > 1
    for cut in range(1, len(chain)):
        below = {path for block in chain[:cut] for path in block.paths}
        above = {path for block in chain[cut:] for path in block.paths}
        scales = [3 if path in above - below else 1 for path in paths_in(params)]
        changed = jax.tree.map(np.multiply, params, jax.tree.structure(params).unflatten(scales))
        after = by_path(update(rule, linear, changed, batch, state))
        assert_close(
            *([found[path] for path in sorted(below - above)] for found in (before, after))
        )
    assert all(before[block.products[0].path].any() for block in chain)


@every_model
@pytest.mark.parametrize("rows", [1, 4])
def test_the_blocks_in_turn_are_the_model(name, rows):
    objective, params, batch = case(name, rows)

    @jax.jit
    def both(params):
        h = batch.x
        for block in rules.blocks(objective, params, batch.x):
            assert h.shape == (rows, *block.shape("input"))
            h = block(params, block(params, h, stop="preactivation"), start="preactivation")
        return h, objective.scores(params, batch.x)

    assert_close(*both(params))


@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        ("our transformer", [(3, 2), (3, 4), (3, 4), (4,)]),
        ("linen transformer", [(3, 2), (3, 4), (3, 4), (4,)]),
        ("linen resnet", [(2, 3, 1), (2, 3, 2), (2,)]),
        ("linen scan", [(4,)] * 4),
        ("linen gru", [(3, 2), (2,)]),
        ("linen merged", [(3, 2), (3, 5), (4,)]),
        ("equinox", [(2, 4, 4), (2, 3, 3), (8,)]),
        ("own layer", [(4,), (4,), (5,)]),
    ],
)
def test_cuts_fall_before_each_sublayer_residual_block_or_layer(name, inputs):
    objective, params, batch = case(name)
    assert [block.shape("input") for block in rules.blocks(objective, params, batch.x)] == inputs


@every_model
def test_node_perturbation_summed_over_a_basis_is_the_gradient(name):
    whole = case(name, rows=2)
    found = summed_over_a_basis(rules.NodePerturbation(sigma=1e-6), *whole)
    assert relative_error(found, gradient(*whole)) < 1e-6


@every_model
def test_frozen_trains_the_last_layer_alone(name):
    objective, params, batch = whole = case(name)
    found, true = by_path(update(rules.Frozen(), *whole)), by_path(gradient(*whole))
    last = rules.blocks(objective, params, batch.x)[-1].paths
    assert_close(found, {path: true[path] * (path in last) for path in true})


@pytest.mark.parametrize("name", [name for name in MODELS if name != "linen resnet"])
def test_predictive_coding_with_a_weak_nudge_approaches_the_gradient(name):
    rule, whole = rules.PredictiveCoding(steps=30_000, nudge=1e-6), case(name)
    assert relative_error(update(rule, *whole), gradient(*whole)) < 1e-3


@every_model
def test_each_rule_gives_an_update_or_refuses_by_name(name):
    objective, params, batch = case(name)
    refused, seen = set(), {rules.Backprop, rules.ForwardGradient, rules.WeightPerturbation}
    for label, rule in RULES.items():
        if label in ONE_LAYER or label in THROUGH_TIME or type(rule) in seen:
            continue
        seen.add(type(rule))

        def both(params, rule=rule):
            key, predicting = jax.random.key(0), fnn.Objective(objective.model)
            state = rule.init(key, predicting, params, batch)
            return rule.grad(key, objective, params, state, batch)[0]

        try:
            chex.assert_trees_all_equal_shapes_and_dtypes(jax.eval_shape(both, params), params)
        except fnn.InputError as error:
            refused.add(label if type(rule).__name__ in str(error) else str(error))
    for_single_layers = {"pepita", "equilibrium-propagation", "oja", "sanger", "krotov-hopfield"}
    allowed = {*for_single_layers, "polynomial-plasticity"}
    assert refused - allowed == ({"predictive-coding"} if name == "linen resnet" else set())


def three_mlps(params):
    """Each model with these weights, and a function from its tree to Dense layers'."""
    dense, names = params[::2], ["layers_0", "layers_2", "layers_4"]
    flax = linen.Sequential([LinenDense(4), jnp.tanh, LinenDense(4), jnp.tanh, LinenDense(3)])
    kernels = {n: {"kernel": d["w"].T, "bias": d["b"]} for n, d in zip(names, dense, strict=True)}
    equinox = fnn.models.from_equinox(lambda key: eqx.nn.MLP(4, 3, 4, 2, jnp.tanh, key=key))
    structure = jax.tree.structure(jax.eval_shape(equinox.init, jax.random.key(0), np.ones(4)))

    def from_flax(tree):
        return [{"w": own["kernel"].T, "b": own["bias"]} for own in map(tree["params"].get, names)]

    def from_equinox(tree):
        return [{"w": layer.weight, "b": layer.bias} for layer in tree["params"].layers]

    return [
        (fnn.mlp(4, 4, 3), params, lambda tree: list(tree[::2])),
        (fnn.models.from_linen(flax), {"params": kernels}, from_flax),
        (equinox, structure.unflatten([d[part] for d in dense for part in "wb"]), from_equinox),
    ]


# The two rules that perturb weights draw their noise in the order of the parameters.
SAME_IN_ALL = RULES.keys() - {*ONE_LAYER, *THROUGH_TIME, "weight-perturbation", "forward-gradient"}


@pytest.mark.parametrize("rule", sorted(SAME_IN_ALL))
def test_the_same_mlp_in_our_layers_flax_and_equinox_gets_the_same_update(rule):
    _, params, batch = problem(fnn.mlp(4, 4, 3))
    mlps = three_mlps(params)

    @partial(jax.jit, static_argnums=0)
    def first_update(number, params):
        key, objective = jax.random.key(0), fnn.Objective(mlps[number][0])
        state = RULES[rule].init(key, objective, params, batch)
        training = objective.in_training(key, batch.weight)
        return RULES[rule].grad(key, training, params, state, batch)[0]

    found = [as_dense(first_update(n, own)) for n, (_, own, as_dense) in enumerate(mlps)]
    assert flat(found[0]).any()
    assert_close(found[0], found[1], 1e-9)
    assert_close(found[0], found[2], 1e-9)


def test_direct_feedback_on_residual_blocks_sends_nothing_down_the_shortcuts():
    block = Residual([Dense(4), jnp.tanh, Dense(4)])
    objective, params, batch = whole = problem(fnn.Sequential([Dense(4), block, block, Dense(3)]))
    state = random_like(state_shapes(rule := rules.DirectFeedback(), *whole))
    error = jax.nn.softmax(objective.scores(params, batch.x)) - np.eye(3)[batch.y]
    assert_close(
        update(rule, *whole, state)[0], from_signals([error @ state[1]], [batch.x], batch)[0]
    )


@pytest.mark.parametrize("every_step", [True, False])
def test_the_steps_of_a_sequence_share_their_direct_feedback(every_step):
    batch, top = blobs(shape=(4, 2)), [] if every_step else [Dense(2), fnn.models.MeanOverSteps()]
    batch = batch._replace(y=np.tile(batch.y, (4, 1)).T) if every_step else batch
    objective, params, batch = whole = problem(fnn.Sequential([Dense(5), *top, Dense(3)]), batch)
    state = random_like(state_shapes(rule := rules.DirectFeedback(), *whole))
    error = jax.nn.softmax(objective.scores(params, batch.x)) - np.eye(3)[batch.y]
    signal = error @ state[1] if every_step else np.repeat(error[:, None], 4, 1) @ state[1] / 4**0.5
    wanted = np.einsum("r,rto,rti->oi", batch.weight / 12, signal, batch.x)
    assert_close(update(rule, *whole, state)[0]["w"], wanted)


def test_pepita_compares_a_convolutions_activities_before_they_are_pooled():
    model = fnn.Sequential([Conv(2), jnp.tanh, MaxPool(), Flatten(), Dense(3)])
    objective, params, batch = problem(model, blobs(shape=(4, 4, 1)))
    f = np.random.default_rng(2).normal(size=(3, 4, 4, 1))
    error = jax.nn.softmax(objective.scores(params, batch.x)) - np.eye(3)[batch.y]
    moved, conv = batch.x + 0.3 * np.tensordot(error, f, 1), jax.vmap(Conv(2).apply, (None, 0))
    gaps = np.tanh(conv(params[0], batch.x)) - np.tanh(conv(params[0], moved))
    wanted = jax.grad(lambda own: batch.mean((gaps * conv(own, moved)).sum((1, 2, 3))))(params[0])
    assert_close(update(rules.PEPITA(0.3), objective, params, batch, f)[0], wanted)


@pytest.mark.parametrize(
    "rule", ["forward-forward", "pepita", "target-propagation", "kolen-pollack", "weight-mirror"]
)
def test_a_rule_learns_an_equinox_convolutional_network(rule):
    model, shape = MODELS["equinox"]
    batch, how = blobs(24, shape=shape, spread=0.3), {"optimizer": optax.adam, "epochs": 300}
    run = fnn.fit(fnn.Objective(model), batch[:2], rule=RULES[rule], learning_rate=0.03, **how)
    assert np.mean(run.predict(batch.x) == batch.y) > 0.6


@pytest.mark.parametrize(
    "rule", ["direct-feedback", "local-loss", "predictive-coding", "target-propagation", "pepita"]
)
def test_a_rule_for_blocks_takes_activities_of_16_bits_and_a_label_at_each_pixel(rule):
    conv = partial(linen.Conv, kernel_size=(2, 2), dtype=jnp.bfloat16)
    layers = [conv(2, strides=2), jnp.tanh, linen.ConvTranspose(2, (2, 2), (2, 2)), conv(3)]
    objective = fnn.Objective(fnn.models.from_linen(linen.Sequential(layers)))
    with jax.enable_x64(False):
        batch = blobs(shape=(4, 4, 1))._replace(y=np.zeros((12, 4, 4), np.int32))
        state = fnn.start(objective, batch, rule=RULES[rule])
        after, _ = fnn.step(objective, state, batch, rule=RULES[rule])
    moved = jax.tree.map(lambda a, b: bool((a != b).any()), state.params, after.params)
    assert all(layer["kernel"] for layer in moved["params"].values())


def test_tied_weights_have_one_feedback_matrix():
    def apply(params, tokens):
        return (
            jnp.tanh(jnp.tanh(params["table"][tokens].sum(0) @ params["w"]) @ params["w"])
            @ params["table"].T
        )

    model = fnn.models.Functions(lambda *_: {"table": jnp.ones((3, 4)), "w": jnp.eye(4)}, apply)
    batch = blobs()._replace(x=np.arange(24).reshape(12, 2) % 3)
    objective, params = fnn.Objective(model), random_like(model.init())
    assert state_shapes(rules.FeedbackAlignment(), objective, params, batch).keys() == params.keys()
    found = update(rules.FeedbackAlignment(), objective, params, batch, params)
    assert_close(found, gradient(objective, params, batch))
    assert flat(found).all()
