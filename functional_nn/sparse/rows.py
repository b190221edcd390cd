"""A sparse matrix on the device, from which batches of one shape can be taken."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..precision import float_type
from .dense_code import TwoSizes, sparsely
from .filled import Cells, take
from .matrices import Matrix, as_csr, is_sparse

_ROWS_AT_ONCE = 1024
# A model may need the rows that it scores as a dense array.
_DENSE_CELLS_AT_ONCE = 1 << 22
_FEWEST_AT_ONCE = 16
_CELLS_WORTH_COMPILING = 2048  # a second size of batch for


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SparseRows:
    """Each row is cut into pieces of one length, so that a long row pads no other."""

    columns: Any  # (pieces, length), with -1 for padding
    values: Any
    starts: Any  # each row's first piece, and last the number of pieces
    width: int = field(metadata={"static": True})
    # Pairs of a number of pieces and how many rows have it, the longest first.
    lengths: tuple[tuple[int, int], ...] = field(metadata={"static": True})

    @staticmethod
    def of(x: Matrix, repeats: int = 1, length: int = 0) -> "SparseRows":
        """From a CSR array that lists no cell twice. A batch may hold a row `repeats` times."""
        filled = np.diff(x.indptr)
        length = length or _piece_length(filled)
        pieces = np.maximum(1, -(-filled // length))
        starts = np.append(0, pieces.cumsum())
        places = np.arange(x.nnz) + np.repeat(starts[:-1] * length - x.indptr[:-1], filled)
        columns = np.full((max(1, starts[-1]), length), -1, np.int32)
        values = np.zeros(columns.shape, float_type())
        with np.errstate(over="ignore"):
            columns.ravel()[places], values.ravel()[places] = x.indices, x.data
        counted = np.transpose(np.unique(pieces, return_counts=True))[::-1].tolist()
        lengths = tuple((count, rows * repeats) for count, rows in counted)
        return SparseRows(columns, values, starts.astype(np.int32), x.shape[1], lengths)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    @property
    def dtype(self) -> Any:
        return self.values.dtype

    def _room(self, size: int) -> int:
        """The most pieces that so many rows can have."""
        room = 0
        for pieces, rows in self.lengths:
            room, size = room + pieces * min(rows, size), max(0, size - rows)
        return room + size

    def mapped(self, function: Callable[[Array, Array], Array]) -> "SparseRows":
        """With each filled cell replaced by `function` of its value and its column."""
        values = function(self.values, jnp.maximum(self.columns, 0))
        return replace(self, values=jnp.where(self.columns >= 0, values, 0))

    def batch(self, index: Array, real: Array) -> Cells | TwoSizes:
        """The rows at `index`, for `sparsely`. Those that are not `real` are empty."""
        size = len(index)
        if len(self.columns) == len(self):  # a piece is a row
            return self._cells(size, jnp.arange(size), index, real)
        first = take(self.starts, index)
        counts = jnp.where(real, take(self.starts, index + 1) - first, 0)
        ends = counts.cumsum()

        def in_room(room: int) -> Cells:
            slots, method = jnp.arange(room), "compare_all" if size <= 128 else "scan_unrolled"
            rows = jnp.minimum(jnp.searchsorted(ends, slots, "right", method=method), size - 1)
            used = slots < ends[-1]
            pieces = jnp.where(used, slots + take(first + counts - ends, rows), 0)
            return self._cells(size, rows, pieces, used)

        most = self._room(size)
        usual = math.ceil(1.5 * size * len(self.columns) / max(1, len(self)))
        if (most - 2 * usual) * self.columns.shape[1] < _CELLS_WORTH_COMPILING:
            return in_room(most)
        return TwoSizes(ends[-1] <= usual, partial(in_room, usual), partial(in_room, most))

    def _cells(self, size: int, rows: Array, pieces: Array, used: Array) -> Cells:
        columns = jnp.maximum(take(self.columns, pieces), 0)
        values = jnp.where(used[:, None], take(self.values, pieces), 0)
        return Cells((size, self.width), (rows[:, None], columns), values)


def _piece_length(filled: np.ndarray) -> int:
    """The longest row's, if that at most doubles the memory. Else short, to waste little."""
    longest, mean = filled.max(initial=1), filled.sum() / max(1, len(filled))
    return int(longest if longest <= 2 * mean else max(1, min(32, math.ceil(mean))))


def rows_at_once(x: Any) -> int:
    """How many rows to score together."""
    if not isinstance(x, SparseRows):
        return _ROWS_AT_ONCE
    return min(_ROWS_AT_ONCE, max(_FEWEST_AT_ONCE, _DENSE_CELLS_AT_ONCE // x.width))


def by_rows(function: Callable[[Array], Array], x: Any) -> Array:
    """A function that answers for each row by itself, applied to dense rows or to sparse ones."""
    x = SparseRows.of(as_csr(x)) if is_sparse(x) else x
    if not isinstance(x, SparseRows):
        return function(x)
    size = max(1, min(len(x), rows_at_once(x)))
    index = jnp.arange(math.ceil(len(x) / size) * size).reshape(-1, size)

    def of_part(part: Array) -> Array:
        return sparsely(function, x.batch(jnp.minimum(part, len(x) - 1), part < len(x)))

    return jax.lax.collapse(jax.lax.map(of_part, index), 0, 2)[: len(x)]
