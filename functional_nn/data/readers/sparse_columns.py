"""A sparse matrix as the columns of a table."""

from array import array

import numpy as np

from ...errors import InputError
from ...sparse.matrices import (
    Matrix,
    as_csr,
    check_sparse_shape,
    filled_columns,
    is_mostly_filled,
    place_of,
)
from ..limits import LARGEST_NUMBER, MOST_ROWS, check_shape
from ..table import InMatrix, Table


class GrowingMatrix:
    """Takes rows in their order, each as its values by column, with None for a gap."""

    def __init__(self, source: str, width: int) -> None:
        check_sparse_shape(source, columns=width)
        self._source, self._width = source, width
        self._values, self._columns, self._ends = array("d"), array("q"), array("q", [0])

    def __setitem__(self, row: int, cells: dict[int, float | None]) -> None:
        self._columns.extend(cells)
        self._values.extend(np.nan if value is None else value for value in cells.values())
        self._ends.append(len(self._columns))

    def whole(self) -> Matrix:
        from scipy.sparse import csr_array

        shape = len(self._ends) - 1, self._width
        return as_csr(csr_array((self._values, self._columns, self._ends), shape), self._source)


def fill_from(table: Table, x: Matrix) -> None:
    """Give a table that has its names and row numbers the columns of a CSR array."""
    if is_mostly_filled(x) or x.shape[0] > MOST_ROWS:
        check_shape(table.source, *x.shape)
        table.columns = list(x.toarray(order="F").T)
        return
    if len(large := np.flatnonzero(np.abs(x.data) > LARGEST_NUMBER)):
        raise InputError(
            f"{table.place(*place_of(x, large[0]))}: {x.data[large[0]]:g} is too large to learn "
            f"from; the limit is {LARGEST_NUMBER:g}. Correct the cell."
        )
    table.matrix, table.columns = x.tocsc(), list(map(InMatrix, range(x.shape[1])))
    is_filled = filled_columns(x)
    for index in np.flatnonzero(is_filled).tolist():
        table.columns[index] = np.asarray(table.peek(index))
    if gaps := int(np.isnan(x.data[~is_filled[x.indices]]).sum()):
        table.notices.append(f"In a sparse column a gap counts as 0, and these have {gaps:,}.")
