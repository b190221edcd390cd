"""Predicting for any number of rows with a few programs, by padding them to a few sizes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..sparse.matrices import Matrix, dense, is_sparse
from ..sparse.rows import SparseRows

_GROWTH = 8  # From one size to the next.
# Fewer cells take no less time. A convolution's activities are many times its input.
_FEWEST_CELLS, _MOST_CELLS = 1 << 12, 1 << 22
_MOST_ROWS = 1 << 15


def _rounded_up(count: float) -> int:
    return _GROWTH ** math.ceil(math.log(max(1, count), _GROWTH) - 1e-9)


def in_blocks(
    function: Callable[[Any], Any],
    x: Matrix,
    prepare: Callable[[np.ndarray], np.ndarray] = np.asarray,
    most_cells: int = _MOST_CELLS,
) -> np.ndarray:
    """A compiled `function` that answers for each row by itself, on dense rows once `prepare`d.

    A block is at most half padding, unless it has the least size.
    """
    rows, cells = x.shape[0], max(1, math.prod(x.shape[1:]))
    size = _rounded_up(max(rows / 4, _FEWEST_CELLS / cells))
    size = max(1, min(size, _MOST_ROWS, most_cells // cells))
    answers = []
    for first in range(0, max(1, rows), size):
        given = prepare(dense(x[first : first + size]))
        block = np.zeros((size, *given.shape[1:]), given.dtype)
        block[: len(given)] = given
        answers.append(function(block))
    return np.concatenate(answers)[:rows]


def of_sparse(function: Callable[[SparseRows], Any], x: Matrix) -> np.ndarray:
    """Likewise for a CSR array. A large one is worth a program of its own, and is not padded."""
    assert is_sparse(x)
    rows, longest = x.shape[0], np.diff(x.indptr).max(initial=1)
    size, length = (_rounded_up(max(count, _GROWTH**2)) for count in (rows, longest))
    if size * length > _MOST_CELLS:
        return np.asarray(function(SparseRows.of(x)))
    starts = np.pad(x.indptr, (0, size - rows), "edge")
    padded = type(x)((x.data, x.indices, starts), shape=(size, x.shape[1]))
    return np.asarray(function(SparseRows.of(padded, length=length)))[:rows]
