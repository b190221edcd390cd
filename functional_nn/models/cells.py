"""Cells: the steps of a recurrent layer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import jax
import jax.numpy as jnp
from jax import Array

from ..errors import InputError, is_amount, require_count, require_fraction
from .initializers import draw_weights
from .model import Params


class AnyCell(Protocol):
    def init(self, key: Array, x: Array, /) -> Params: ...

    def initial_state(self, x: Array, /) -> Any: ...

    def step(self, params: Params, state: Any, x: Array, /) -> tuple[Any, Array]: ...


@dataclass(frozen=True)
class Cell:
    """A cell made of your own pure functions. In each, `x` is one step of one example.

    Args:
        init: `(key, x) -> params`.
        initial_state: `(x) -> state`, any pytree of arrays.
        step: `(params, state, x) -> (state, output)`.

    Example:
        >>> step = lambda params, total, x: (total + x, total + x)
        >>> adding = fnn.models.Cell(lambda key, x: (), jnp.zeros_like, step)
        >>> fnn.models.Recurrent(cell=adding).apply((), jnp.ones((3, 1))).ravel().tolist()
        [1.0, 2.0, 3.0]
    """

    init: Callable[[Array, Array], Params]
    initial_state: Callable[[Array], Any]
    step: Callable[[Params, Any, Array], tuple[Any, Array]]


def draw_recurrent(key: Array, width: int, x: Array, gain: float = 1.0) -> Params:
    """The first `width` columns start orthogonal, and the rest with a variance of 1 / features."""
    keys = jax.random.split(key)
    recurrent = gain * draw_weights("orthogonal", keys[0], (width, width))
    incoming = draw_weights("lecun", keys[1], (width, len(x)))
    return {"w": jnp.hstack([recurrent, incoming]), "b": jnp.zeros(width)}


def drive(params: Params, h: Array, x: Array) -> Array:
    return jnp.matmul(params["w"], jnp.concatenate([h, x])) + params["b"]


@dataclass(frozen=True)
class TanhCell:
    """The cell that `Recurrent` has unless it is given another."""

    width: int
    leak: float

    def __post_init__(self) -> None:
        require_count("A layer's width", self.width)
        is_traced = isinstance(self.leak, jax.core.Tracer)
        if not (is_traced or (is_amount(self.leak) and 0 < self.leak <= 1)):
            raise InputError(f"leak must be above 0 and at most 1, not {self.leak!r}.")

    def init(self, key: Array, x: Array) -> Params:
        return draw_recurrent(key, self.width, x)

    def initial_state(self, x: Array) -> Array:
        return jnp.zeros(self.width)

    def step(self, params: Params, state: Array, x: Array) -> tuple[Array, Array]:
        h = (1 - self.leak) * state + self.leak * jnp.tanh(drive(params, state, x))
        return h, h


@dataclass(frozen=True)
class GRUCell:
    """`h = (1 - z) h + z tanh(W [r h; x] + b)`, with sigmoid gates r and z (Cho et al., 2014).

    Args:
        width: how many neurons.

    Example:
        >>> layer, x = fnn.models.Recurrent(cell=fnn.models.GRUCell(4)), jnp.ones((10, 3))
        >>> params = layer.init(jax.random.key(0), x)
        >>> sorted(params), layer.apply(params, x).shape
        (['candidate', 'reset', 'update'], (10, 4))
    """

    width: int

    def __post_init__(self) -> None:
        require_count("A layer's width", self.width)

    def init(self, key: Array, x: Array) -> Params:
        keys = zip(("reset", "update", "candidate"), jax.random.split(key, 3), strict=True)
        return {name: draw_recurrent(own, self.width, x) for name, own in keys}

    def initial_state(self, x: Array) -> Array:
        return jnp.zeros(self.width)

    def step(self, params: Params, state: Array, x: Array) -> tuple[Array, Array]:
        r, z = (jax.nn.sigmoid(drive(params[gate], state, x)) for gate in ("reset", "update"))
        h = (1 - z) * state + z * jnp.tanh(drive(params["candidate"], r * state, x))
        return h, h


@dataclass(frozen=True)
class LowPassCell:
    """`y = decay * y + x`, with no weights. Under a `Dense` layer it makes a leaky readout.

    Args:
        decay: the share of y that each step keeps.

    Example:
        >>> layer = fnn.models.Recurrent(cell=fnn.models.LowPassCell(0.5))
        >>> layer.apply((), jnp.array([[1.0], [0.0], [0.0]])).ravel().tolist()
        [1.0, 0.5, 0.25]
    """

    decay: float = 0.9

    def __post_init__(self) -> None:
        require_fraction("decay", self.decay)

    def init(self, key: Array, x: Array) -> Params:
        return ()

    def initial_state(self, x: Array) -> Array:
        return jnp.zeros(x.shape)

    def step(self, params: Params, state: Array, x: Array) -> tuple[Array, Array]:
        y = self.decay * state + x
        return y, y
