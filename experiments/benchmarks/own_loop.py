"""Steps on a stream of batches: digits, 64-32-10, Adam, batch 32, 3,000 steps."""

from collections.abc import Callable, Iterator
from itertools import cycle, islice
from typing import Any

import jax
import numpy as np
import optax

import functional_nn as fnn

from .harness import Work
from .small_networks import task

_STEPS = 3000
_OBJECTIVE = fnn.Objective(fnn.mlp(32, 10, activation=jax.nn.relu))
_HOW = {"optimizer": optax.adam, "learning_rate": 3e-3}


def _timed(train: Callable[[Iterator[fnn.Batch]], Any]) -> Work:
    own = task()
    rows = np.arange(len(own.x) // 32 * 32).reshape(-1, 32)
    batches = [fnn.Batch(own.x[r], own.y[r].astype(np.int32), np.ones(32, "f")) for r in rows]

    def work() -> Any:
        params = jax.device_get(train(islice(cycle(batches), _STEPS)))
        return lambda: {"accuracy": own.accuracy([(p["w"], p["b"]) for p in params if p])}

    return work


def ours() -> Work:
    def train(batches: Iterator[fnn.Batch]) -> Any:
        state = fnn.start(_OBJECTIVE, next(batches), **_HOW)
        for batch in batches:
            state, _ = fnn.step(_OBJECTIVE, state, batch, **_HOW)
        return state.params

    return _timed(train)


def fit_on_the_stream() -> Work:
    return _timed(lambda batches: fnn.fit(_OBJECTIVE, (b[:2] for b in batches), **_HOW).params)


def plain_jax() -> Work:
    optimizer, draw = optax.adam(3e-3), jax.jit(_OBJECTIVE.model.init)

    def loss(params: Any, x: jax.Array, y: jax.Array) -> jax.Array:
        hidden = jax.nn.relu(x @ params[0]["w"].T + params[0]["b"])
        scores = hidden @ params[2]["w"].T + params[2]["b"]
        return optax.softmax_cross_entropy_with_integer_labels(scores, y).mean()

    @jax.jit
    def step(params: Any, state: Any, x: jax.Array, y: jax.Array) -> Any:
        value, grads = jax.value_and_grad(loss)(params, x, y)
        updates, state = optimizer.update(grads, state)
        return optax.apply_updates(params, updates), state, value

    def train(batches: Iterator[fnn.Batch]) -> Any:
        params = draw(jax.random.key(0), next(batches).x[0])
        state = optimizer.init(params)
        for x, y, _ in batches:
            params, state, _ = step(params, state, x, y)
        return params

    return _timed(train)
