"""Naming the cells that lie beyond their column's limits."""

import numpy as np

from ...sparse.matrices import Matrix
from ..encoding import DateColumn, Encoding
from ..spelling import counted
from ..table import Table
from .features import dense_part

_MOST_NAMED = 5


def wild_notices(table: Table, x: Matrix, encoding: Encoding) -> list[str]:
    """One notice for the whole table, with the wildest cells first."""
    if not np.isfinite(encoding.limits[1]).any():
        return []
    x, encoding = dense_part(x, encoding)
    low, high = encoding.limits
    rows, features = np.nonzero((x < low) | (x > high))
    if not len(rows):
        return []
    values = x[rows, features]
    limits = np.clip(values, low[features], high[features])
    wildest = np.argsort(-np.abs(values - limits) / (high - low)[features], kind="stable")
    owners = [column for column in encoding.columns for _ in column.features]
    named = []
    for cell in wildest[:_MOST_NAMED]:
        column = owners[features[cell]]
        shown = _date if isinstance(column, DateColumn) else "{:.6g}".format
        named.append(
            f"{table.describe_row(rows[cell])}, {column.name!r}: "
            f"{shown(values[cell])} counts as {shown(limits[cell])}"
        )
    more = f"; and {len(rows) - len(named):,} more" if len(rows) > len(named) else ""
    lie = "lies far from its" if len(rows) == 1 else "lie far from their"
    return [
        f"{counted(len(rows), 'cell')} {lie} column's usual values, and will be clipped "
        f"({'; '.join(named)}{more}). Correct or empty any that is a mistake."
    ]


def _date(days: float) -> str:
    return str(np.datetime64(round(days), "D"))
