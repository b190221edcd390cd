"""Checks that turn what callers pass into clean arrays."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError
from ..sparse.matrices import Matrix, as_csr, is_sparse

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]

EPSILON = float(np.finfo(np.float64).eps)


def as_floats(values: ArrayLike, name: str) -> Floats:
    """`values` as finite float64."""
    if is_sparse(values):
        raise InputError(f"{name} is sparse, and this needs every cell. Pass {name}.toarray().")
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}.") from error
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0].tolist()
        where = f"{name}{place}" if array.ndim else name
        raise InputError(f"{where} is NaN or infinite. Every value must be a finite number.")
    return array


def as_rows(x: ArrayLike, columns: int | None = None) -> Floats:
    """`x` as a table of at least one row and column. A flat array is one column."""
    rows = as_floats(x, "x")
    if rows.ndim == 1:
        rows = rows[:, None]
    if rows.ndim != 2 or rows.size == 0:
        raise InputError(f"x has shape {np.shape(x)}. Give a table of rows and columns.")
    if columns not in (None, rows.shape[1]):
        raise InputError(f"x has shape {np.shape(x)}. Give {columns} columns, one per weight.")
    return rows


def as_matrix(x: ArrayLike, columns: int | None = None) -> Matrix:
    """As `as_rows`, but a sparse matrix stays so, unless its columns can be a picture's axes."""
    if not is_sparse(x):
        return as_rows(x, columns)
    rows = as_csr(x)
    if rows.shape[1] <= 3 or not rows.shape[0]:
        return as_rows(rows.toarray(), columns)
    if columns not in (None, rows.shape[1]):
        raise InputError(f"x has shape {rows.shape}. Give {columns} columns, one per weight.")
    as_floats(rows.data, "x.data")
    return rows


def as_labels(y: ArrayLike, rows: int, classes: int = 2) -> Integers:
    """`y` as one label per row, each an integer from 0 to `classes` - 1."""
    labels = np.asarray(y)
    if labels.shape != (rows,):
        raise InputError(f"y has shape {labels.shape} but x has {rows} rows. Give one label a row.")
    known = np.isin(labels, np.arange(classes))
    if not known.all():
        raise InputError(
            f"y holds the label {labels[~known].tolist()[0]!r}, but labels are integers from 0 to "
            f"{classes - 1} here. For one class against the rest, pass y == label."
        )
    return labels.astype(np.intp)


def as_names(names: Iterable[object] | None, count: int, stem: str = "x") -> list[str]:
    """`count` names as text; x1, x2, ... if there are none."""
    if names is None:
        return [f"{stem}{number}" for number in range(1, count + 1)]
    texts = [str(name) for name in names]
    if len(texts) != count:
        raise InputError(f"Got {len(texts)} names where {count} are needed. Give one for each.")
    return texts
