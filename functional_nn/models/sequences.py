"""Layers without weights that change the steps of a sequence."""

import math
from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array

from ..errors import InputError, require_count
from .layers import Weightless
from .model import Params


def require_sequence(layer: object, x: Array) -> None:
    if x.ndim != 2 or len(x) == 0:
        raise InputError(
            f"{type(layer).__name__} takes examples of shape (steps, features), not {x.shape}. "
            "Give a sequence of single numbers a last axis with x[..., None]."
        )


@dataclass(frozen=True)
class LastStep(Weightless):
    """The last step of a sequence, for one answer to the whole of it.

    Example:
        >>> fnn.models.LastStep().apply((), jnp.array([[1.0], [2.0]])).tolist()
        [2.0]
    """

    def apply(self, params: Params, x: Array) -> Array:
        require_sequence(self, x)
        return x[-1]


@dataclass(frozen=True)
class MeanOverSteps(Weightless):
    """The mean of a sequence's steps, for one answer to the whole of it. Of spikes, their rate.

    Example:
        >>> fnn.models.MeanOverSteps().apply((), jnp.array([[1.0], [2.0]])).tolist()
        [1.5]
    """

    def apply(self, params: Params, x: Array) -> Array:
        require_sequence(self, x)
        return x.mean(axis=0)


@dataclass(frozen=True)
class RepeatSteps(Weightless):
    """Holds a vector, or each step of a short sequence, so that spiking neurons have time to fire.

    Args:
        steps: how many the result has, at least.

    Example:
        >>> fnn.models.RepeatSteps(4).apply((), jnp.array([[1.0], [2.0]])).ravel().tolist()
        [1.0, 1.0, 2.0, 2.0]
    """

    steps: int = 20

    def __post_init__(self) -> None:
        require_count("steps", self.steps)

    def apply(self, params: Params, x: Array) -> Array:
        x = jnp.atleast_2d(x)
        require_sequence(self, x)
        return jnp.repeat(x, math.ceil(self.steps / len(x)), axis=0)
