"""A rule on a network in Flax, beside the same on our layers: digits, 64-128-128-10, 20 epochs."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import optax

import functional_nn as fnn

from .harness import Work
from .small_networks import task


def _timed(model: Any, rule: str) -> Work:
    own, how = task(), {"rule": getattr(fnn.rules, rule)(), "optimizer": optax.adam, "epochs": 20}

    def work() -> Any:
        run = fnn.fit(fnn.Objective(model), own[:2], learning_rate=1e-3, **how)
        return lambda: {"accuracy": float(np.mean(run.predict(own.test_x) == own.test_y))}

    return work


def our_layers(rule: str) -> Work:
    return _timed(fnn.mlp(128, 128, 10), rule)


def in_flax(rule: str) -> Work:
    from flax import linen

    hidden = [layer for _ in range(2) for layer in (linen.Dense(128), jnp.tanh)]
    return _timed(fnn.models.from_linen(linen.Sequential([*hidden, linen.Dense(10)])), rule)
