"""Where each value of a trace holds the batch's rows.

`jax.vmap` leaves them on whichever axis is convenient, and a model may merge them with its steps.
They are found in a second trace, on a prime number of rows that divides no other size.
"""

import difflib
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from .nodes import Value


class RowAxis(NamedTuple):
    """A value can be reshaped to the `others`, with the rows inserted at `axis`."""

    value: Value
    axis: int
    others: tuple[int, ...]
    example: tuple[int, ...]  # The shape in which rules see one row.

    def rows_first(self, array: Array) -> Array:
        shape = *self.others[: self.axis], -1, *self.others[self.axis :]
        return jnp.moveaxis(jnp.reshape(array, shape), self.axis, 0).reshape(-1, *self.example)

    def as_traced(self, rows: Array, loops: tuple[int, ...] = ()) -> Array:
        """The inverse. For a value in `loops` of these lengths, their axes follow the rows'."""
        moved = jnp.moveaxis(rows.reshape(-1, *loops, *self.others), 0, len(loops) + self.axis)
        return moved.reshape(*loops, *self.value.shape).astype(self.value.dtype)


def find_row_axes(values: Sequence[Value], twins: Sequence[Value]) -> dict[Value, RowAxis]:
    """For those of the `values` that hold each row once. The `twins` are of the second trace.

    Both run from the model's input to its output.
    """
    rows, prime, found = values[0].shape[0], twins[0].shape[0], {}
    shapes = _with_rows_apart(twins, prime)
    for value, twin in _paired(values, twins, rows, prime):
        if shape := shapes.get(twin):
            example = others = tuple(size for size in shape if size != prime)
            # A module that takes batches is given each example to predict as a batch of one.
            while example[1:] and example[0] == 1 and value not in (values[0], values[-1]):
                example = example[1:]
            found[value] = RowAxis(value, shape.index(prime), others, example)
    return found


def _with_rows_apart(values: Sequence[Value], prime: int) -> dict[Value, tuple[int, ...]]:
    """Each shape, where an axis that merges the rows with others is split again."""
    shapes: dict[Value, tuple[int, ...]] = {}
    strides: dict[Value, dict[int, int]] = {}  # By the merged size: the places from row to row.
    for value in values:
        axes = [axis for axis, size in enumerate(value.shape) if size and not size % prime]
        if len(axes) != 1:
            continue
        size = value.shape[axes[0]]
        before = value.shape[: axes[0]]
        after = value.shape[axes[0] + 1 :]
        inputs = value.node.inputs if value.node else []
        known = {prime: 1} | {n: s for each in inputs for n, s in strides.get(each, {}).items()}
        if value.node and value.node.name == "reshape" and (old := shapes.get(inputs[0])):
            known[size] = math.prod(old[old.index(prime) + 1 :]) // math.prod(after)
        if stride := known.get(size):
            parts = (part for part in (size // prime // stride, prime, stride) if part > 1)
            shapes[value], strides[value] = (*before, *parts, *after), {size: stride}
    return shapes


def _paired(
    values: Sequence[Value], twins: Sequence[Value], rows: int, prime: int
) -> list[tuple[Value, Value]]:
    """JAX leaves out a reshape or a broadcast that changes nothing, so the traces may differ."""

    def signature(value: Value) -> tuple[object, ...]:
        sizes = (size if size % prime else size // prime * rows for size in value.shape)
        return value.node and value.node.name, *(size for size in sizes if size != 1)

    first, second = ([signature(value) for value in each] for each in (values, twins))
    if first == second:
        return list(zip(values, twins, strict=True))
    runs = difflib.SequenceMatcher(None, first, second, autojunk=False).get_matching_blocks()
    return [(values[i + k], twins[j + k]) for i, j, length in runs for k in range(length)]
