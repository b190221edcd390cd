"""`fit` of a user's convolutional network, beside their own Python loop of jitted steps.

It is the epoch of `convolutions`, with the network written in Flax or in Equinox.
"""

from typing import Any

import jax
import numpy as np
import optax

import functional_nn as fnn

from .convolutions import NETWORKS, images
from .harness import Work

_BATCH_SIZE = 64


def _in_flax(name: str) -> Any:
    from flax import linen

    window, stages, hidden = NETWORKS[name]

    class Network(linen.Module):
        @linen.compact
        def __call__(self, x: jax.Array) -> jax.Array:
            for channels, padding in stages:
                x = linen.relu(linen.Conv(channels, (window, window), padding=padding.upper())(x))
                x = linen.max_pool(x, (2, 2), (2, 2))
            x = x.reshape(len(x), -1)
            for width in hidden:
                x = linen.relu(linen.Dense(width)(x))
            return linen.Dense(10)(x)

    network = Network()
    return fnn.models.from_linen(network), network.apply


def _in_equinox(name: str) -> Any:
    import equinox as eqx

    window, stages, hidden = NETWORKS[name]

    def build(key: jax.Array) -> Any:
        keys, relu = iter(jax.random.split(key, 8)), eqx.nn.Lambda(jax.nn.relu)
        layers, size, side = [eqx.nn.Lambda(lambda x: x.transpose(2, 0, 1))], 1, 28
        for channels, padding in stages:
            convolution = eqx.nn.Conv2d(size, channels, window, padding=padding, key=next(keys))
            layers += [convolution, relu, eqx.nn.MaxPool2d(2, 2)]
            size, side = channels, (side - (window - 1) * (padding == "valid")) // 2
        layers, size = [*layers, eqx.nn.Lambda(jax.numpy.ravel)], size * side**2
        for width in hidden:
            layers, size = [*layers, eqx.nn.Linear(size, width, key=next(keys)), relu], width
        return eqx.nn.Sequential([*layers, eqx.nn.Linear(size, 10, key=next(keys))])

    rest = eqx.filter(build(jax.random.key(0)), eqx.is_array, inverse=True)
    return fnn.models.from_equinox(build), lambda p, x: jax.vmap(eqx.combine(p["params"], rest))(x)


_LIBRARIES = {"flax": _in_flax, "equinox": _in_equinox}


def ours(folder: str, library: str, name: str) -> Work:
    (x, y, test_x, test_y), (model, _) = images(folder), _LIBRARIES[library](name)
    how = {"optimizer": optax.adam, "learning_rate": 1e-3, "epochs": 1, "batch_size": _BATCH_SIZE}

    def work() -> Any:
        run = fnn.fit(fnn.Objective(model), (x, y), **how)
        return lambda: {"accuracy": float(np.mean(run.predict(test_x) == test_y))}

    return work


def python_loop(folder: str, library: str, name: str) -> Work:
    (x, y, test_x, test_y), (model, scores) = images(folder), _LIBRARIES[library](name)
    optimizer, draw = optax.adam(1e-3), jax.jit(model.init)

    def loss(params: Any, x: jax.Array, y: jax.Array) -> jax.Array:
        return optax.softmax_cross_entropy_with_integer_labels(scores(params, x), y).mean()

    @jax.jit
    def step(params: Any, state: Any, x: jax.Array, y: jax.Array) -> Any:
        updates, state = optimizer.update(jax.grad(loss)(params, x, y), state)
        return optax.apply_updates(params, updates), state

    def work() -> Any:
        params = draw(jax.random.key(0), x[0])
        state = optimizer.init(params)
        for rows in np.random.default_rng(0).permutation(len(x)).reshape(-1, _BATCH_SIZE):
            params, state = step(params, state, x[rows], y[rows])
        jax.block_until_ready(params)
        return lambda: {"accuracy": float(np.mean(scores(params, test_x).argmax(1) == test_y))}

    return work
