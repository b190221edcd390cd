"""An Equinox module that draws a mask, and the runs whose files of version 2 are fixtures."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

import functional_nn as fnn
from functional_nn.models import Dense, Residual


class Masked(eqx.Module):
    weight: jax.Array
    mask: jax.Array

    def __init__(self, key):
        self.weight = jax.random.normal(key, (3, 4))
        self.mask = jax.random.bernoulli(jax.random.fold_in(key, 1), 0.5, (3, 4))

    def __call__(self, x):
        return (self.weight * self.mask) @ x


MASKED = fnn.models.from_equinox(Masked)
X, Y = np.random.default_rng(0).normal(size=(12, 4)), np.arange(12) % 3
DIRECT = {"rule": fnn.rules.DirectFeedback(), "seed": 3}
STORED = {
    "masked": (MASKED, {"seed": 3}),
    "residual": (fnn.Sequential([Dense(4), Residual([fnn.mlp(3, 4)]), Dense(3)]), DIRECT),
    "steps": (
        fnn.Sequential([lambda x: x.reshape(2, 2), fnn.mlp(3, 2), jnp.ravel, Dense(3)]),
        DIRECT,
    ),
}
