"""Layers that standardise activities, or drop them at random."""

import math
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from ..errors import InputError, require_fraction, require_positive, require_shape
from .layers import Weightless
from .model import Params, Statistics, per_row


def _scale_and_shift(x: Array) -> Params:
    return {"scale": jnp.ones(x.shape[-1]), "shift": jnp.zeros(x.shape[-1])}


def _normalised(params: Params, x: Array, mean: Array, variance: Array) -> Array:
    with jax.numpy_rank_promotion("allow"):  # one value for each channel, on the last axis
        return (x - mean) * jax.lax.rsqrt(variance) * params["scale"] + params["shift"]


@dataclass(frozen=True)
class LayerNorm:
    """Standardises each example along its last axis, then scales and shifts (Ba et al., 2016).

    Args:
        epsilon: added to the variance.

    Example:
        >>> layer, x = fnn.models.LayerNorm(), jnp.array([10.0, 30.0])
        >>> layer.apply(layer.init(jax.random.key(0), x), x).round(3).tolist()
        [-1.0, 1.0]
    """

    epsilon: float = 1e-5

    def __post_init__(self) -> None:
        require_positive("epsilon", self.epsilon)

    def init(self, key: Array, x: Array) -> Params:
        return _scale_and_shift(x)

    def apply(self, params: Params, x: Array) -> Array:
        mean, variance = x.mean(axis=-1, keepdims=True), x.var(axis=-1, keepdims=True)
        return _normalised(params, x, mean, variance + self.epsilon)


@dataclass(frozen=True)
class BatchNorm:
    """Standardises each channel over the batch, then scales and shifts (Ioffe and Szegedy, 2015).

    Channels are the last axis. Predictions use running averages of the batches' statistics.

    Args:
        momentum: the share of the running averages that a full batch leaves in place.
        epsilon: added to the variance.

    Example:
        >>> model = fnn.Sequential([fnn.models.BatchNorm(), fnn.models.Dense(1)])
        >>> run = fnn.fit(fnn.Objective(model), ([[10.0], [30.0]], [0, 1]))
        >>> run.params[0]["statistics"]["mean"].round().tolist()
        [20.0]
    """

    momentum: float = 0.9
    epsilon: float = 1e-5

    def __post_init__(self) -> None:
        require_fraction("momentum", self.momentum)
        require_positive("epsilon", self.epsilon)

    def init(self, key: Array, x: Array) -> Params:
        start = Statistics(mean=jnp.zeros(x.shape[-1]), variance=jnp.ones(x.shape[-1]))
        return _scale_and_shift(x) | {"statistics": start}

    def apply(self, params: Params, x: Array) -> Array:
        running = params["statistics"]
        return _normalised(params, x, running["mean"], running["variance"] + self.epsilon)

    def apply_training(
        self, params: Params, x: Array, weight: Array, key: Array
    ) -> tuple[Array, Params]:
        require_shape("A batch's weights", weight.shape, (len(x),))
        if math.prod(x.shape[:-1]) == 1:
            raise InputError(
                "BatchNorm cannot standardise a batch of one row. Use a larger batch_size, or "
                "LayerNorm."
            )
        over = {"axis": tuple(range(x.ndim - 1)), "where": per_row(weight > 0, x)}
        mean, variance = jnp.mean(x, **over), jnp.var(x, **over)  # type: ignore[arg-type]
        # A short last batch counts for less: one row alone would pull the variance toward 0.
        step = (1 - self.momentum) * jnp.mean(weight > 0, dtype=mean.dtype)
        running = jax.tree.map(
            lambda old, new: old + step * (new - old),
            params["statistics"],
            Statistics(mean=mean, variance=variance),
        )
        outputs = _normalised(params, x, mean, variance + self.epsilon)
        return outputs, params | {"statistics": running}


@dataclass(frozen=True)
class Dropout(Weightless):
    """In training, zeroes activities at random and scales up the rest (Srivastava et al., 2014).

    Args:
        rate: the share that is dropped, from 0 and below 1.

    Example:
        >>> fnn.models.Dropout(0.5).apply((), jnp.ones(3)).tolist()  # predicting drops nothing
        [1.0, 1.0, 1.0]
    """

    rate: float = 0.5

    def __post_init__(self) -> None:
        require_fraction("A dropout rate", self.rate)

    def apply(self, params: Params, x: Array) -> Array:
        return x

    def apply_training(
        self, params: Params, x: Array, weight: Array, key: Array
    ) -> tuple[Array, Params]:
        kept = jax.random.uniform(key, x.shape) >= self.rate
        return jnp.where(kept, x / (1 - self.rate), 0), params
