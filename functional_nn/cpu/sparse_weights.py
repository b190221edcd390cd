"""Keeping the weights of sparse rows with their columns first, while a loop trains them.

A step reads and writes a few columns, for all neurons and all runs. With the columns first those
numbers lie side by side in memory, and otherwise each is a cache miss of its own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from ..tracing.jaxprs import equations_in
from ..tracing.rewriting import Rewrite


def columns_first(jaxpr: Any) -> Rewrite | None:
    """For the arrays to whose last axis the trace adds by index, if it has any.

    Each gather and scatter transposes them there and back, and XLA cancels those transposes.
    """
    scatters = (each for each in equations_in(jaxpr) if each.primitive.name == "scatter-add")
    found: Any = ((s.invars[0].aval, s.params["dimension_numbers"]) for s in scatters)
    shapes = {
        like.shape
        for like, numbers in found
        if numbers.scatter_dims_to_operand_dims == numbers.inserted_window_dims == (like.ndim - 1,)
        and like.size > like.shape[-1]
    }
    if not shapes:
        return None
    weights = _Weights(frozenset(shapes))
    operations: dict[str, Callable[..., Any]] = {
        "gather": weights.gather,
        "scatter-add": weights.scatter_add,
    }
    return Rewrite(operations, weights.pack, weights.unpack)


@dataclass(frozen=True)
class _Weights:
    """Packed, they are a matrix with a row for each column, which XLA vectorises best."""

    shapes: frozenset[tuple[int, ...]]

    def _stacking_axes(self, shape: tuple[int, ...]) -> int | None:
        """How many a scan has put in front of the weights. It is None for any other array."""
        return next(
            (len(shape) - len(own) for own in self.shapes if shape[-len(own) :] == own), None
        )

    def pack(self, array: Any) -> Any:
        if (axis := self._stacking_axes(jnp.shape(array))) is None:
            return array
        return lax.collapse(array, axis, -1).mT

    def unpack(self, array: Any, shape: tuple[int, ...]) -> Any:
        return array if self._stacking_axes(shape) is None else array.mT.reshape(shape)

    def _is_by_column(self, array: Array, numbers: Any, window: Sequence[int]) -> bool:
        _, dropped, indexed, batched, _ = numbers
        is_last = dropped == indexed == (array.ndim - 1,) and not batched
        return is_last and array.shape in self.shapes and tuple(window) == array.shape[:-1]

    def gather(
        self, array: Array, index: Array, *, dimension_numbers: Any, slice_sizes: Any, **rest: Any
    ) -> Array | None:
        if not self._is_by_column(array, dimension_numbers, slice_sizes[:-1]):
            return None
        packed, window = self.pack(array), dimension_numbers.offset_dims
        numbers = lax.GatherDimensionNumbers((index.ndim - 1,), (0,), (0,))
        picked = lax.gather_p.bind(
            packed, index, dimension_numbers=numbers, slice_sizes=(1, packed.shape[1]), **rest
        )
        picked = picked.reshape(*index.shape[:-1], *array.shape[:-1])
        return jnp.moveaxis(picked, range(-len(window), 0), window)

    def scatter_add(
        self, array: Array, index: Array, values: Array, *, dimension_numbers: Any, **rest: Any
    ) -> Array | None:
        window = dimension_numbers.update_window_dims
        if not self._is_by_column(array, dimension_numbers, [values.shape[a] for a in window]):
            return None
        values = jnp.moveaxis(values, window, range(-len(window), 0)).reshape(*index.shape[:-1], -1)
        numbers = lax.ScatterDimensionNumbers((index.ndim - 1,), (0,), (0,))
        added = lax.scatter_add_p.bind(
            self.pack(array), index, values, dimension_numbers=numbers, **rest
        )
        return self.unpack(added, array.shape)
