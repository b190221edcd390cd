"""SciPy's sparse matrices. SciPy is imported only where one is met."""

from typing import Any

import numpy as np

from ..errors import InputError

Matrix = Any  # a NumPy array, or a SciPy CSR array

MOST_SPARSE_COLUMNS = 2_000_000
MOST_FILLED_CELLS = 200_000_000


def is_sparse(x: Any) -> bool:
    return hasattr(x, "tocsr")


def check_sparse_shape(source: str, columns: int = 0, filled: int = 0) -> None:
    if columns > MOST_SPARSE_COLUMNS:
        raise InputError(
            f"{source} has {columns:,} columns or words; the limit for sparse data is "
            f"{MOST_SPARSE_COLUMNS:,}. Leave out the rarest."
        )
    if filled > MOST_FILLED_CELLS:
        raise InputError(
            f"{source} has {filled:,} filled cells; the limit for sparse data is "
            f"{MOST_FILLED_CELLS:,}. Use a sample of its rows."
        )


def as_csr(x: Any, source: str = "x") -> Matrix:
    """A float64 copy, in which each filled cell is listed once and in order."""
    from scipy.sparse import csr_array

    if x.ndim != 2 or x.dtype.kind not in "biuf":
        raise InputError(
            f"{source} is sparse, with shape {x.shape} and {x.dtype} values. Give rows and columns "
            "of real numbers."
        )
    check_sparse_shape(source, x.shape[1], x.nnz)
    rows = csr_array(x, dtype=np.float64, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return rows


def is_mostly_filled(x: Matrix) -> bool:
    """Such a matrix is an ordinary table that leaves out its zeros, and is as small when dense."""
    return 2 * x.nnz >= x.shape[0] * x.shape[1]


def filled_columns(x: Matrix) -> np.ndarray:
    """Which columns of a CSR array are ordinary numbers: at least half filled, and not by 1 alone.

    Left uncentred, a year among them would be nearly constant.
    """
    filled = np.bincount(x.indices, minlength=x.shape[1])
    ones = np.bincount(x.indices[x.data == 1], minlength=x.shape[1])
    return (2 * filled >= x.shape[0]) & (ones < filled)


def dense(x: Matrix) -> np.ndarray:
    return x.toarray() if is_sparse(x) else x


def cells_per_row(x: Matrix) -> int:
    """How many cells a row takes in memory, on average."""
    return max(1, x.nnz // x.shape[0]) if is_sparse(x) else x.shape[1]


def with_values(x: Matrix, values: np.ndarray) -> Matrix:
    """The same cells, with other values."""
    return type(x)((values, x.indices, x.indptr), shape=x.shape)


def listing_zeros(x: Matrix, wanted: np.ndarray) -> Matrix:
    """With a cell in every row of the `wanted` columns, so that centring reaches their zeros."""
    if not wanted.any():
        return x
    cells, (rows, columns) = x.tocoo(), np.meshgrid(range(x.shape[0]), np.flatnonzero(wanted))
    places = np.append(cells.row, rows), np.append(cells.col, columns)
    return type(x)((np.append(cells.data, np.zeros(rows.size)), places), shape=x.shape)


def deviations(x: Matrix) -> np.ndarray:
    """Each column's standard deviation."""
    if not is_sparse(x):
        return x.std(axis=0)
    rows, width = x.shape
    mean, filled = x.mean(axis=0), np.bincount(x.indices, minlength=width)
    squares = np.bincount(x.indices, (x.data - mean[x.indices]) ** 2, width)
    return np.sqrt((squares + (rows - filled) * mean**2) / rows)


def place_of(x: Matrix, cell: int) -> list[int]:
    """The row and column of one of the filled cells."""
    return [int(np.searchsorted(x.indptr, cell, "right")) - 1, int(x.indices[cell])]
