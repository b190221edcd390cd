"""Backprop through time on digits, read row by row: 64 neurons, Adam, batch 32, 20 epochs.

The plain loop scans the same model with `jax.grad`. The last side is the rule that is made for it.
"""

from typing import Any

import jax
import numpy as np
import optax

import functional_nn as fnn
from functional_nn import models

from .harness import Work
from .small_networks import task

_EPOCHS, _BATCH_SIZE, _RATE = 20, 32, 3e-3


def _problem(kind: str) -> Any:
    own, spikes = task(), kind == "spiking"
    layer = models.Recurrent(cell=models.LIFCell(64)) if spikes else models.Recurrent(64)
    end = models.MeanOverSteps() if spikes else models.LastStep()
    objective = fnn.Objective(fnn.Sequential([layer, end, models.Dense(10)]))
    x, test_x = (4 * flat.reshape(-1, 8, 8) for flat in (own.x, own.test_x))

    def judge(params: Any) -> Any:
        return lambda: {"accuracy": float(np.mean(objective.predict(params, test_x) == own.test_y))}

    return objective, (x, own.y), judge


def ours(kind: str, rule: Any = None) -> Work:
    objective, data, judge = _problem(kind)
    how = {"optimizer": optax.adam, "learning_rate": _RATE, "epochs": _EPOCHS}
    return lambda: judge(fnn.fit(objective, data, rule=rule, **how).params)


def local_rule(kind: str) -> Work:
    return ours(kind, fnn.rules.EProp() if kind == "spiking" else fnn.rules.RFLO())


def plain_jax(kind: str) -> Work:
    (objective, data, judge), optimizer = _problem(kind), optax.adam(_RATE)

    @jax.jit
    def train(x: jax.Array, y: jax.Array, order: jax.Array) -> Any:
        def step(carry: Any, rows: jax.Array) -> Any:
            batch = fnn.Batch(x[rows], y[rows], np.ones(_BATCH_SIZE, "f"))
            loss, grads = jax.value_and_grad(objective.value)(carry[0], batch)
            updates, state = optimizer.update(grads, carry[1])
            return (optax.apply_updates(carry[0], updates), state), loss

        params = objective.model.init(jax.random.key(0), x[0])
        (params, _), losses = jax.lax.scan(step, (params, optimizer.init(params)), order)
        return params, losses

    def work() -> Any:
        rows, random = len(data[0]), np.random.default_rng(0)
        order = [random.permutation(rows)[rows % _BATCH_SIZE :] for _ in range(_EPOCHS)]
        return judge(jax.device_get(train(*data, np.reshape(order, (-1, _BATCH_SIZE))))[0])

    return work
