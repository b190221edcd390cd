"""The forms that are fast on a CPU give what JAX's own operations do."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax import lax
from scipy import sparse

import functional_nn as fnn
from functional_nn.comparison.catalogue import SUITED
from functional_nn.cpu import options
from tests.training.problems import blobs


def by_own_loop(model, x, y, rate, epochs=2):
    """Full-batch descent with JAX alone, outside any compiled loop."""
    objective, batch = fnn.Objective(model), fnn.Batch(x, y, jnp.ones(len(y)))
    start = params = model.init(jax.random.key(0), x[0])
    gradient = jax.jit(jax.grad(objective.value))
    for _ in range(epochs):
        params = optax.tree.add_scale(params, -rate, gradient(params, batch))
    return start, params


def assert_close(found, wanted, tolerance=1e-5):
    for a, b in zip(jax.tree.leaves(found), jax.tree.leaves(wanted), strict=True):
        np.testing.assert_allclose(a, b, atol=tolerance)


def convolution(layout, kernel, shape, pool=None, wrap=lambda f: f, **how):
    def stage(w, x):
        strides = how.get("strides", (1,) * (x.ndim - 1))
        more = {name: value for name, value in how.items() if name != "strides"}
        padding = [(1, 2)] * len(strides)
        y = lax.conv_general_dilated(x[None], w, strides, padding, dimension_numbers=layout, **more)
        # ReLU leaves ties, which a pool must break as JAX does.
        y = jax.nn.relu(y[0]) + jnp.sum(w) / 100
        return lax.reduce_window(y, -jnp.inf, lax.max, *pool) if pool else y

    def apply(params, x):
        y = wrap(stage)(params["kernel"], x * params["gain"]).ravel()
        return jnp.stack([y @ jnp.cos(k * jnp.arange(y.size)) for k in (1.0, 2.0)]) / 20

    def init(key, x):
        return {"kernel": jax.random.normal(key, kernel) / 3, "gain": jnp.ones(shape)}

    return fnn.models.Functions(init, apply), shape


FIRST, LAST = ("NCHW", "OIHW", "NCHW"), ("NHWC", "HWIO", "NHWC")
NETWORKS = {
    "tiling pool": convolution(LAST, (3, 3, 2, 4), (8, 9, 2), ((2, 3, 1), (2, 3, 1), "VALID")),
    "overlapping pool": convolution(FIRST, (4, 2, 3, 2), (2, 7, 8), ((1, 3, 3), (1, 2, 2), "SAME")),
    "strided": convolution(FIRST, (4, 2, 3, 3), (2, 7, 8), strides=(2, 1), rhs_dilation=(1, 2)),
    "transposed": convolution(LAST, (2, 2, 2, 3), (4, 4, 2), lhs_dilation=(2, 2)),
    "grouped": convolution(FIRST, (6, 2, 3, 3), (4, 6, 6), feature_group_count=2),
    "one axis": convolution(("NCH", "OIH", "NCH"), (3, 2, 4), (2, 11), ((1, 2), (1, 2), "VALID")),
    "under remat": convolution(FIRST, (4, 2, 3, 3), (2, 6, 6), wrap=jax.checkpoint),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", NETWORKS)
def test_a_users_convolution_trains_as_in_their_own_loop(name):
    (model, shape), random = NETWORKS[name], np.random.default_rng(0)
    x, y = random.normal(size=(6, *shape)).astype("f"), np.arange(6) % 2
    start, wanted = by_own_loop(model, x, y, 0.5)
    how = {"params": start, "epochs": 2, "batch_size": None}
    runs = fnn.sweep(fnn.Objective(model), (x, y), learning_rates=np.arange(1, 9) / 8, **how)
    assert_close(runs[3, 0].params, wanted)
    assert not np.allclose(wanted["gain"], start["gain"], atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("optimizer", [optax.sgd, optax.adam])
@pytest.mark.parametrize("model", [fnn.linear(3), fnn.mlp(5, 3)])
def test_many_runs_on_sparse_rows_are_those_on_dense_ones(model, optimizer, float64):
    random = np.random.default_rng(0)
    x = sparse.random_array((40, 300), density=0.03, rng=random).tolil()
    x[7] = random.normal(size=300)  # One long row gives batches two sizes.
    y, how = np.arange(40) % 3, {"optimizer": optimizer, "epochs": 2, "batch_size": 4}
    found, wanted = (
        fnn.sweep(fnn.Objective(model), (rows, y), learning_rates=np.arange(1, 9) / 100, **how)
        for rows in (x.tocsr(), x.toarray())
    )
    assert_close(found.params, wanted.params, 1e-9)


def online(rule, loss=None, model=None, **how):
    objective = fnn.Objective(model or fnn.mlp(3, 3, 1), loss or fnn.losses.cross_entropy)
    return fnn.fit(objective, blobs(), rule=rule, batch_size=1, epochs=2, **how).params


def without_options(monkeypatch):
    monkeypatch.setattr(options, "_is_known", lambda option: False)


@pytest.mark.slow
@pytest.mark.parametrize("method", [*SUITED["one layer"], *SUITED["network"]], ids=lambda m: m.name)
def test_an_xla_that_knows_none_of_the_options_gives_the_same_online_run(method, monkeypatch):
    model = fnn.linear() if method in SUITED["one layer"] else None
    hinted = online(method.rule, method.loss, model)
    without_options(monkeypatch)
    assert_close(hinted, online(method.rule, method.loss, model), 1e-3)


def sorting(key, objective, params, batch):
    grads = jax.grad(objective.value)(params, batch)
    return jax.tree.map(lambda g: jnp.sort(g.ravel()).at[0].add(0.1).reshape(g.shape), grads)


def solving(key, objective, params, batch):
    grads = jax.grad(objective.value)(params, batch)
    return jax.tree.map(lambda g: jnp.linalg.solve(2 * jnp.eye(len(g)), g), grads)


@pytest.mark.slow
@pytest.mark.parametrize("rule", [None, sorting, solving])
def test_tiny_steps_train_whatever_they_compute(rule, monkeypatch):
    hinted = online(rule, optimizer=optax.adam)
    without_options(monkeypatch)
    assert_close(hinted, online(rule, optimizer=optax.adam))


def test_an_option_that_xla_does_not_know_is_left_out():
    assert options.known((("xla_no_such_option", 1),)) == ()
