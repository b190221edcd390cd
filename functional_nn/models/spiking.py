"""Spiking neurons, and the slopes that stand in for a spike's."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ..errors import require_count, require_fraction, require_positive, unknown
from .cells import draw_recurrent, drive
from .model import Params

Surrogate = Callable[[Array], Array]

_SURROGATES: dict[str, Surrogate] = {
    "triangle": lambda u: 0.3 * jnp.maximum(0, 1 - jnp.abs(u)),
    "fast-sigmoid": lambda u: 1 / (1 + 10 * jnp.abs(u)) ** 2,
    "arctan": lambda u: 1 / (1 + (jnp.pi * u) ** 2),
}
_RECURRENT_GAIN = 0.3  # At 1, a network's own spikes would drown out its input.


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _spike(surrogate: Surrogate, u: Array) -> Array:
    return (u > 0).astype(u.dtype)


@_spike.defjvp
def _spike_slope(
    surrogate: Surrogate, at: tuple[Array], change: tuple[Array]
) -> tuple[Array, Array]:
    return _spike(surrogate, *at), surrogate(*at) * change[0]


class LIFState(NamedTuple):
    voltage: Array
    adaptation: Array
    spikes: Array


@dataclass(frozen=True)
class LIFCell:
    """Leaky integrate-and-fire neurons, which give their spikes z (Bellec et al., 2020).

    A step is `v = decay v + W [z; x] + b - threshold z` and `a = adaptation_decay a + z`. A neuron
    then spikes if `v > threshold + adaptation a`. No gradient passes through the reset.

    Args:
        width: how many neurons.
        decay: the share of the voltage that each step keeps.
        threshold: the voltage at which a rested neuron spikes.
        adaptation: how far each spike raises that neuron's threshold. At 0 it does not adapt.
        adaptation_decay: the share of that rise that each step keeps.
        surrogate: the slope that a spike is taken to have, at u thresholds from spiking:
            "triangle" is `0.3 max(0, 1 - |u|)`, "fast-sigmoid" `1 / (1 + 10 |u|)^2` and "arctan"
            `1 / (1 + (pi u)^2)`. Or a function of u.

    Example:
        >>> layer = fnn.models.Recurrent(cell=fnn.models.LIFCell(1))
        >>> params = {"w": jnp.array([[0.0, 0.4]]), "b": jnp.zeros(1)}
        >>> layer.apply(params, jnp.ones((7, 1))).ravel().tolist()
        [0.0, 0.0, 1.0, 0.0, 0.0, 1.0, 0.0]
    """

    width: int
    decay: float = 0.9
    threshold: float = 1.0
    adaptation: float = 0.0
    adaptation_decay: float = 0.98
    surrogate: str | Surrogate = "triangle"

    def __post_init__(self) -> None:
        require_count("A layer's width", self.width)
        require_fraction("decay", self.decay)
        require_positive("threshold", self.threshold)
        require_positive("adaptation", self.adaptation, or_zero=True)
        require_fraction("adaptation_decay", self.adaptation_decay)
        if not callable(self.surrogate) and self.surrogate not in _SURROGATES:
            raise unknown("surrogate", str(self.surrogate), _SURROGATES)

    def init(self, key: Array, x: Array) -> Params:
        return draw_recurrent(key, self.width, x, _RECURRENT_GAIN)

    def initial_state(self, x: Array) -> LIFState:
        return LIFState(*jnp.zeros((3, self.width)))

    def step(self, params: Params, state: LIFState, x: Array) -> tuple[LIFState, Array]:
        reset = self.threshold * jax.lax.stop_gradient(state.spikes)
        v = self.decay * state.voltage + drive(params, state.spikes, x) - reset
        a = self.adaptation_decay * state.adaptation + state.spikes
        surrogate = self.surrogate if callable(self.surrogate) else _SURROGATES[self.surrogate]
        z = _spike(surrogate, (v - self.threshold - self.adaptation * a) / self.threshold)
        return LIFState(v, a, z), z
