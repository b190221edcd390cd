"""Several tables with the same columns as one, so that they are read in the same way."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..errors import InputError
from .spelling import quoted
from .table import Column, InMatrix, Table, Text, as_text


def stacked(tables: Sequence[Table]) -> Table:
    first = tables[0]
    for table in tables:
        table.drop_margins()
    places = [_places(table, first) for table in tables]
    matrices = [table.matrix for table in tables if table.matrix is not None]
    keeps_matrix = len(matrices) == len(tables) and len({m.shape[1] for m in matrices}) == 1

    def column(indices: tuple[int, ...]) -> Column:
        pairs = list(zip(tables, indices, strict=True))
        own = first.columns[indices[0]]
        if (
            keeps_matrix
            and isinstance(own, InMatrix)
            and all(_is(t.columns[i], own) for t, i in pairs)
        ):
            return own
        parts = [table.peek(index) for table, index in pairs]
        if all(isinstance(part, np.ndarray) for part in parts):
            return np.concatenate(parts)
        return Text([cell for part in parts for cell in as_text(part)])

    matrix = None
    if keeps_matrix:
        from scipy.sparse import vstack

        matrix = vstack([t.matrix[t.kept(np.arange(t.rows_read))] for t in tables], "csc")
    sources = [table.source for table in tables]
    return replace(
        first,
        source=", then ".join(dict.fromkeys(sources)),
        columns=list(map(column, zip(*places, strict=True))),
        row_numbers=np.concatenate([table.row_numbers for table in tables]),
        row_sources=np.repeat(np.array(sources, object), [len(t.row_numbers) for t in tables]),
        matrix=matrix,
        is_text=any(table.is_text for table in tables),
        notices=list(dict.fromkeys(notice for table in tables for notice in table.notices)),
        _kept=None,
    )


def _is(column: Column, other: InMatrix) -> bool:
    return isinstance(column, InMatrix) and column == other


def _places(table: Table, first: Table) -> list[int]:
    """Where a table has each of the first one's columns."""
    found = table.find(first.names)
    if len(found) == len(first.names) == len(table.names) and table.shape == first.shape:
        return [found[name] for name in first.names]
    extra = [name for place, name in enumerate(table.names) if place not in found.values()]
    odd = [name for name in first.names if name not in found] + extra
    cause = f"only one has {quoted(odd)}" if odd else f"{table.shape} is not {first.shape}"
    raise InputError(
        f"All tasks need the same columns and shape, and {table.source} differs from the first, "
        f"{first.source}: {cause}."
    )
