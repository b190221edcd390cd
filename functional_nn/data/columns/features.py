"""Parsed columns side by side, as one array."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from ...sparse.matrices import Matrix, check_sparse_shape, dense, is_sparse
from ..encoding import CategoryColumn, Encoding, is_mostly_zero
from ..limits import check_shape
from ..table import InMatrix, Table

_BLOCK_CELLS = 1 << 20
_Cells = tuple[np.ndarray, np.ndarray, np.ndarray]  # their rows, their features and their values


def assemble(table: Table, encoding: Encoding, values: list[Any], spare: int = 0) -> Matrix:
    """`values` has, for each of the encoding's columns, its numbers, its categories' codes, a
    matrix of words, a place in the table's own matrix, or None for zeros.

    A dense array has `spare` unwritten rows at its end, so that test rows follow without a copy.
    """
    rows = len(table.row_numbers)
    width = sum(len(column.features) for column in encoding.columns if not is_mostly_zero(column))
    check_shape(f"{table.source}, with a column for each category,", rows + spare, width)
    if encoding.is_sparse:
        from scipy.sparse import csr_array

        cells = [(np.empty(0, np.int32),) * 3, *_filled_cells(table, encoding, values)]
        check_sparse_shape(table.source, len(encoding.features), sum(len(c[0]) for c in cells))
        *places, filled = map(np.concatenate, zip(*cells, strict=True))
        return csr_array((filled, places), shape=(rows, len(encoding.features)), dtype=np.float64)
    x = np.empty((rows + spare, width))
    # Writing whole columns into rows would miss the cache at every cell.
    size = max(256, _BLOCK_CELLS // width)
    for start in range(0, rows, size):
        parts = [
            np.arange(len(column.levels))[:, None] == own[start : start + size]
            if isinstance(column, CategoryColumn)
            else own[None, start : start + size]
            for column, own in zip(encoding.columns, values, strict=True)
        ]
        x[:rows][start : start + size] = np.concatenate(parts, dtype=np.float64).T
    return x


def _filled_cells(table: Table, encoding: Encoding, values: list[Any]) -> Iterator[_Cells]:
    first, from_matrix = 0, {}
    for column, cells in zip(encoding.columns, values, strict=True):
        if isinstance(cells, InMatrix):
            from_matrix[first] = cells.column
        elif is_sparse(cells):
            words = cells.tocoo()
            yield words.row, first + words.col, words.data
        elif isinstance(column, CategoryColumn):
            rows = np.flatnonzero(cells >= 0)
            yield rows, first + cells[rows], np.ones(len(rows))
        elif cells is not None:
            rows = np.flatnonzero(cells)
            yield rows, np.full(len(rows), first), cells[rows]
        first += len(column.features)
    if from_matrix:  # All at once: there may be a million of them.
        kept: Matrix = table.kept(table.matrix[:, list(from_matrix.values())].tocsr())
        block = kept.tocoo()
        yield block.row, np.array(list(from_matrix), np.int32)[block.col], block.data


def dense_part(x: Matrix, encoding: Encoding) -> tuple[np.ndarray, Encoding]:
    """The features that are not kept sparse, and the encoding of those alone."""
    if not is_sparse(x):
        return x, encoding
    kept = [not is_mostly_zero(column) for column in encoding.columns]
    wanted = np.repeat(kept, [len(column.features) for column in encoding.columns])
    columns = tuple(compress(encoding.columns, kept))
    return dense(x[:, wanted]), replace(encoding, columns=columns, shape=())
