"""Arrays in memory."""

import math
from typing import Any

import numpy as np

from ...errors import InputError
from ...sparse.matrices import Matrix, as_csr, is_sparse
from ..limits import check_shape
from ..spelling import tidy
from ..table import Table, Text, cell_text, column_names
from .sparse_columns import fill_from


def read_x(x: Any, source: str = "the array") -> Table:
    """One row for each example, whatever an example's shape."""
    if is_sparse(x):
        return _read_sparse(as_csr(x, source), source)
    array = _as_array(x, "x")
    width = len(array.dtype.names or ()) or math.prod(array.shape[1:])
    check_shape(source, len(array), width)
    if array.dtype.names:
        names, columns = list(array.dtype.names), [array[name] for name in array.dtype.names]
    else:
        names = [f"x{position}" for position in range(1, width + 1)]
        columns = list(_transposed(array.reshape(len(array), width)))
    return Table(
        source,
        names,
        [as_column(c.astype(np.uint8) if c.dtype == bool else c, source) for c in columns],
        np.arange(1, len(array) + 1),
        named=bool(array.dtype.names),
        is_matrix=True,
        # Two axes of floats may as well be the steps and the channels of a recording.
        is_images=array.ndim == 4 or (array.ndim == 3 and array.dtype == np.uint8),
        shape=array.shape[1:] if array.ndim > 2 and not array.dtype.names else None,
    )


def _read_sparse(x: Matrix, source: str) -> Table:
    names = [f"x{position}" for position in range(1, x.shape[1] + 1)]
    table = Table(source, names, [], np.arange(1, x.shape[0] + 1), named=False, is_matrix=True)
    fill_from(table, x)
    return table


def with_labels(table: Table, y: Any, name: str = "y") -> Table:
    """The table with `y` as its target: a last column, or in place of the one it was made from."""
    labels = _as_array(y, "y")
    if labels.size != len(labels):
        raise InputError(
            f"y has the shape {labels.shape}, but each row takes one label. "
            "If it is one-hot, pass y.argmax(axis=1)."
        )
    if len(labels) != len(table.row_numbers):
        raise InputError(
            f"x has {len(table.row_numbers):,} rows and y has {len(labels):,}. "
            "Give one label for each row."
        )
    given = getattr(y, "name", None)
    given = tidy(given) if isinstance(given, str) else ""
    if table.named and given in table.names:
        table.target = table.names.index(given)
        table.notices.append(f"Left out the column {given!r} of x, since y has its name.")
    else:
        table.target, table.names = len(table.names), column_names([*table.names, given or name])
    table.columns[table.target : table.target + 1] = [as_column(labels.ravel(), table.source)]
    return table


def as_column(values: np.ndarray, source: str) -> np.ndarray | Text:
    if values.ndim > 1 or values.dtype.kind in "cV":
        raise InputError(f"{source} holds {values.dtype} values. Give real numbers or text.")
    if values.dtype.kind in "biuf":
        return values
    if values.dtype.kind == "m":
        return values / np.timedelta64(1, "D")
    if values.dtype.kind == "M":
        return Text(np.datetime_as_string(values, unit="us").tolist())
    if values.dtype.kind == "S":
        values = np.strings.decode(values, errors="replace")
    items = values.tolist()
    if set(map(type, items)) in ({int}, {float}, {int, float}, {bool}):
        typed = np.array(items)
        if typed.dtype != object:
            return typed
    return Text([cell_text(item) for item in items])


def _as_array(values: Any, name: str) -> np.ndarray:
    if isinstance(values, np.ma.MaskedArray):
        values = np.where(np.ma.getmaskarray(values), np.nan, values.data)
    # As NumPy's strings, each text would take the room of the longest.
    are_texts = isinstance(values, list) and all(isinstance(value, str) for value in values)
    try:
        array = np.asarray(values, object if are_texts else None)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} is not an array with rows of one length: {error}") from None
    if array.ndim == 0:
        raise InputError(f"{name} is a single value. Give an array with an entry for each row.")
    return array


def _transposed(matrix: np.ndarray) -> np.ndarray:
    """Contiguous columns, copied in blocks: each is scanned many times."""
    columns = np.empty(matrix.shape[::-1], matrix.dtype)
    for start in range(0, len(matrix), 512):
        columns[:, start : start + 512] = matrix[start : start + 512].T
    return columns
