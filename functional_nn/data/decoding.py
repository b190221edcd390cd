"""A `Dataset` as a table again, so that it can be read by another table's encoding."""

import numpy as np

from ..sparse.matrices import Matrix, dense, is_sparse
from .dataset import Dataset
from .encoding import CategoryColumn, DateColumn, EncodedColumn, SparseColumn, TextColumn
from .table import Column, InMatrix, Table, Text, cell_text

_MICROSECONDS_PER_DAY = 86_400e6


def as_table(data: Dataset) -> Table:
    """The columns that it kept, its groups and times, and last its target."""
    columns: dict[str, Column] = {}
    first = 0
    for column in data.encoding.columns:
        if isinstance(column, SparseColumn):
            columns[column.name] = InMatrix(first)
        else:
            columns[column.name] = _cells(column, data.x[:, first : first + len(column.features)])
        first += len(column.features)
    if data.group_column and data.group_names and data.groups is not None:
        names = data.group_names.names
        columns.setdefault(data.group_column, Text([names[code] for code in data.groups]))
    if data.time_column and data.times is not None:
        columns.setdefault(data.time_column, data.times)
    labels = [cell_text(label) for label in data.classes]
    columns[data.target] = Text([labels[code] for code in data.y]) if labels else data.y
    return Table(
        data.source,
        list(columns),
        list(columns.values()),
        data.lines,
        target=len(columns) - 1,
        is_matrix=True,
        is_sparse=is_sparse(data.x),
        matrix=data.x.tocsc() if is_sparse(data.x) else None,
        shape=data.shape if len(data.shape) > 1 else None,
        test_rows=data.test_rows,
    )


def _cells(column: EncodedColumn, features: Matrix) -> np.ndarray | Text:
    if isinstance(column, TextColumn):
        rows = np.split(np.array(column.words, object)[features.indices], features.indptr[1:-1])
        return Text(list(map(" ".join, rows)))
    if isinstance(column, CategoryColumn):
        codes = (features @ np.arange(1, len(column.levels) + 1)).astype(int)
        return Text(np.array(["", *column.levels], object)[codes].tolist())
    features = dense(features)
    if isinstance(column, DateColumn):
        moments = np.round(features[:, 0] * _MICROSECONDS_PER_DAY).astype("datetime64[us]")
        return Text(np.datetime_as_string(moments).tolist())
    return features[:, 0]
