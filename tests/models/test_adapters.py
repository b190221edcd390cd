"""Flax and Equinox models, each with dropout and batch statistics."""

import subprocess
import sys

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import linen

import functional_nn as fnn
from functional_nn.models import from_equinox, from_linen, from_nnx
from functional_nn.models.model import Statistics
from functional_nn.tracing.graph import paths_in
from tests.models import masked
from tests.rules import zoo

pytestmark = pytest.mark.slow

X = np.random.default_rng(0).normal([5, -3], [2, 1], size=(64, 2)).astype(np.float32)
Y = ((X[:, 0] - 5) * (X[:, 1] + 3) > 0).astype(np.int32)


class WithFlag(linen.Module):
    rate: float

    @linen.compact
    def __call__(self, x, train=False):
        x = linen.BatchNorm(use_running_average=not train, momentum=0.9)(x.reshape(len(x), -1))
        x = linen.Dropout(self.rate, deterministic=not train)(jnp.tanh(linen.Dense(16)(x)))
        return linen.Dense(2)(x)


def bare_linen(rate):
    norm = linen.BatchNorm(use_running_average=False, momentum=0.9)
    return linen.Sequential([norm, linen.Dense(16), jnp.tanh, linen.Dropout(rate), linen.Dense(2)])


def nnx_model(rate):
    # NNX uses private parts of JAX, and fails to import when it lags behind them.
    nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)

    def build(key):
        rngs = nnx.Rngs(key)
        return nnx.Sequential(
            nnx.BatchNorm(2, momentum=0.9, rngs=rngs), nnx.Linear(2, 16, rngs=rngs), jnp.tanh,
            nnx.Dropout(rate, rngs=rngs), nnx.Linear(16, 2, rngs=rngs),
        )  # fmt: skip

    return from_nnx(build)


def equinox_model(rate):
    def build(key):
        first, last = jax.random.split(key)
        return eqx.nn.Sequential([
            eqx.nn.BatchNorm(2, "batch", momentum=0.9, mode="ema"), eqx.nn.Linear(2, 16, key=first),
            eqx.nn.Lambda(jnp.tanh), eqx.nn.Dropout(rate), eqx.nn.Linear(16, 2, key=last),
        ])  # fmt: skip

    return from_equinox(build)


@pytest.fixture(
    params=[lambda rate: from_linen(WithFlag(rate)), bare_linen, nnx_model, equinox_model],
    ids=["linen", "bare linen", "nnx", "equinox"],
)
def make(request):
    return lambda rate=0.1: fnn.Objective(request.param(rate))


def statistics(params):
    nodes = jax.tree.leaves(params, is_leaf=lambda node: isinstance(node, Statistics))
    kept = jax.tree.leaves([node for node in nodes if isinstance(node, Statistics)])
    return [leaf for leaf in kept if leaf.shape == (2,)]


def test_it_learns_and_its_statistics_are_the_datas(make):
    objective = make()
    how = {"optimizer": optax.adamw, "weight_decay": 1e-3, "learning_rate": 0.03}
    run = fnn.fit(objective, (X, Y), epochs=300, batch_size=None, **how)
    assert np.mean(run.predict(X) == Y) > 0.9
    np.testing.assert_allclose(statistics(run.params), [X.mean(axis=0), X.var(axis=0)], rtol=1e-4)
    assert statistics(run.state.optimizer_state) == []
    np.testing.assert_allclose(objective.scores(run.params, X[:3]), run.scores(X)[:3], atol=1e-5)


def test_dropout_acts_in_training_alone_and_padding_counts_for_nothing(make):
    objective, real = make(0.5), np.arange(64) < 32
    params = jax.jit(objective.model.init)(jax.random.key(0), X[0])

    @jax.jit
    def trained(seed, x):
        return objective.in_training(jax.random.key(seed), 1.0 * real).forward(params, x)

    scores, after = trained(0, np.where(real[:, None], X, 1e3))
    np.testing.assert_allclose(scores[:32], trained(0, X)[0][:32])
    assert not np.allclose(scores[:32], trained(1, X)[0][:32])
    np.testing.assert_allclose(
        *(statistics(p) for p in (after, trained(1, np.tile(X[:32], (2, 1)))[1])), rtol=1e-5
    )
    twice = objective.scores(params, X[[0, 0]])
    np.testing.assert_array_equal(twice[0], twice[1])


def test_it_sweeps_with_a_probing_rule_and_resumes(make, tmp_path):
    how = {"rule": fnn.rules.ForwardGradient(), "batch_size": 24}
    runs = fnn.sweep(make(), (X, Y), learning_rates=[0.01, 0.02], epochs=1, **how)
    runs[1, 0].state.save(tmp_path / "state")
    how |= {"learning_rate": 0.02, "epochs": 1}
    first = fnn.fit(make(), (X, Y), **how)
    np.testing.assert_allclose(runs[1, 0].scores(X), first.scores(X), atol=1e-4)
    resumed = fnn.fit(make(), (X, Y), state=tmp_path / "state", **how)
    assert resumed.state.step == 6


def test_a_rule_for_one_layer_refuses_it(make):
    with pytest.raises(fnn.InputError, match="trains one layer"):
        fnn.fit(make(), (X, Y), rule=fnn.rules.Perceptron())


def test_a_bare_linen_module_takes_one_example_and_frozen_statistics_stay():
    class Product(linen.Module):
        @linen.compact
        def __call__(self, x):
            return linen.Dense(1)(((x[0] - 5) * (x[1] + 3))[None])

    assert np.mean(fnn.fit(fnn.Objective(Product()), (X, Y), learning_rate=1).predict(X) == Y) > 0.9
    frozen = linen.Sequential([linen.BatchNorm(use_running_average=True), linen.Dense(2)])
    run = fnn.fit(fnn.Objective(frozen), (X, Y), epochs=3)
    np.testing.assert_array_equal(statistics(run.params), [[0, 0], [1, 1]])


def test_a_module_is_not_taken_for_an_activation_or_a_model():
    module = eqx.nn.Linear(2, 2, key=jax.random.key(0))
    with pytest.raises(fnn.InputError, match="Linear holds arrays"):
        fnn.Sequential([module, fnn.models.Dense(2)])
    with pytest.raises(fnn.InputError, match="from_equinox"):
        fnn.fit(fnn.Objective(module), (X, Y))


def test_training_needs_neither_library():
    code = (
        "import sys; sys.modules.update(flax=None, equinox=None); import functional_nn as fnn; "
        "print(fnn.fit(fnn.Objective(fnn.linear()), ([1.0], [1]), learning_rate=1).predict([1.0]))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[1]"


@pytest.mark.parametrize("name", ["equinox", "linen transformer", "linen scan"])
def test_weight_decay_spares_biases_of_several_axes(name, float64):
    objective, params, batch = zoo.case(name)
    flat = fnn.Objective(objective.model, lambda scores, y: 0 * scores)
    state = fnn.start(flat, batch, params=params, learning_rate=1.0)
    after = fnn.step(flat, state, batch, learning_rate=1.0, weight_decay=0.5)[0].params
    for path, old, new in zip(
        paths_in(params), *map(jax.tree.leaves, (params, after)), strict=True
    ):
        np.testing.assert_allclose(new, old * (0.5 if path.endswith(("kernel", "weight")) else 1))


@pytest.mark.parametrize("seed", [1, 2**31 + 5])
def test_an_equinox_modules_mask_comes_from_the_seed_as_its_weights_do(seed):
    key = jax.random.key(seed)
    found = fnn.Objective(masked.MASKED).scores(masked.MASKED.init(key, masked.X[0]), masked.X)
    np.testing.assert_allclose(found, jax.vmap(masked.Masked(key))(masked.X), atol=1e-6)


@pytest.mark.parametrize("is_frozen", [True, False])
def test_an_nnx_batch_norm_that_is_built_frozen_stays_so(is_frozen):
    nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)

    def build(key):
        norm = nnx.BatchNorm(4, use_running_average=is_frozen, rngs=nnx.Rngs(key))
        return nnx.Sequential(norm, nnx.Linear(4, 3, rngs=nnx.Rngs(key)))

    run = fnn.fit(fnn.Objective(fnn.models.from_nnx(build)), (masked.X, masked.Y), epochs=1)
    assert np.any(run.params["statistics"]["layers"][0]["mean"]) != is_frozen


@pytest.mark.parametrize("built", [{}, {"deterministic": False}])
def test_linen_attention_drops_in_training_and_not_in_predicting(built):
    x = np.random.default_rng(0).normal(size=(3, 5, 4)).astype(np.float32)
    module = linen.MultiHeadDotProductAttention(2, dropout_rate=0.5, **built)
    objective = fnn.Objective(fnn.models.from_linen(module))
    params = objective.model.init(jax.random.key(0), x[0])
    with jax.numpy_rank_promotion("allow"):
        plain = linen.MultiHeadDotProductAttention(2).apply(params, x)
    np.testing.assert_allclose(objective.scores(params, x), plain, atol=1e-5)
    training = objective.in_training(jax.random.key(1), np.ones(3, np.float32))
    assert not np.allclose(training.scores(params, x), plain, atol=1e-2)
