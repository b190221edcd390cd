"""A layer with a memory."""

from dataclasses import dataclass
from typing import Any

import jax
from jax import Array

from ..errors import InputError
from .cells import AnyCell, TanhCell
from .model import Params
from .sequences import require_sequence

_CELL_METHODS = "init", "initial_state", "step"


@dataclass(frozen=True)
class Recurrent:
    """Runs a cell over a sequence, and gives its output at every step.

    Without a `cell`, `h = (1 - leak) h + leak * tanh(w @ [h; x] + b)`, starting from zero. The
    first `width` columns of `w` are the recurrent weights, and start orthogonal. The others start
    with a variance of 1 / features.

    Args:
        width: how many tanh neurons.
        leak: the share of their h that each step renews. At 1 it is Elman's network.
        cell: in their place, a `GRUCell`, `LIFCell` or `LowPassCell`, or any object with the
            methods that `Cell` describes.

    Example:
        >>> layer, x = fnn.models.Recurrent(4), jnp.ones((10, 3))
        >>> params = layer.init(jax.random.key(0), x)
        >>> params["w"].shape, layer.apply(params, x).shape
        ((4, 7), (10, 4))
    """

    width: int | None = None
    leak: float = 0.5
    cell: AnyCell | None = None

    def __post_init__(self) -> None:
        if (self.width is None) == (self.cell is None) or hasattr(self.width, "step"):
            raise InputError("Give Recurrent a width or a cell, as in Recurrent(cell=GRUCell(16)).")
        if not all(hasattr(self._cell, name) for name in _CELL_METHODS):
            raise InputError(
                f"A {type(self.cell).__name__} is no cell: it lacks init, initial_state or step. "
                "See functional_nn.models.Cell. A Flax or Equinox model brings its own scan."
            )

    @property
    def _cell(self) -> Any:
        return self.cell if self.width is None else TanhCell(self.width, self.leak)

    def init(self, key: Array, x: Array) -> Params:
        require_sequence(self, x)
        return self._cell.init(key, x[0])

    def advance(self, params: Params, h: Any, x: Array) -> Any:
        """The state after one more step, for reading a stream as it arrives."""
        return self._cell.step(params, h, x)[0]

    def apply(self, params: Params, x: Array) -> Array:
        cell = self._cell
        return jax.lax.scan(lambda *now: cell.step(params, *now), cell.initial_state(x[0]), x)[1]
