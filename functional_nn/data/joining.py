"""Adding test rows to a `Dataset`, which learns nothing from them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..sparse.matrices import Matrix, check_sparse_shape, is_sparse
from .columns.categories import Categories
from .columns.groups import group_cells
from .columns.labels import keep_labelled
from .columns.parsing import parse_column
from .copying import found_among
from .dataset import Dataset
from .decoding import as_table
from .encoding import Encoding
from .limits import check_shape
from .matching import expected_by, locate, match
from .options import ReadOptions
from .readers import read_table
from .spelling import counted
from .table import Table, as_text


def divide_options(
    asked: ReadOptions, training: Table, data: Any, test: Any
) -> tuple[ReadOptions, ReadOptions]:
    """The options for the training table, and those that hold for the test table too.

    An array of groups may go on past the training rows, to cover the test rows.
    """
    of_test = ReadOptions(
        header=asked.header,
        sheet=asked.sheet if _suffix(data) == _suffix(test) else None,
        separator=asked.separator,
        encoding=asked.encoding,
        unlabelled=asked.unlabelled,
        decimal=asked.decimal,
        day_first=asked.day_first,
    )
    if test is not None and np.ndim(asked.groups) == 1 and len(asked.groups) > training.rows_read:
        own, rest = np.split(np.asarray(asked.groups), [training.rows_read])
        return replace(asked, groups=own), replace(of_test, groups=rest)
    return asked, of_test


def _suffix(data: Any) -> str | None:
    return Path(data).suffix.lower() if isinstance(data, str | os.PathLike) else None


@contextmanager
def _without_skipping() -> Iterator[None]:
    """To follow the usual advice about a bad test row would skip a good training row."""
    try:
        yield
    except InputError as error:
        if "--skip-rows" not in str(error):
            raise
        raise InputError(f"{error} But --skip-rows cannot reach a separate test table.") from None


@_without_skipping()
def read_test(test: Any, encoding: Encoding, asked: ReadOptions) -> Table:
    """All of `test`, unless it has a test part of its own."""
    is_loaded = isinstance(test, Dataset)
    table = as_table(test) if is_loaded else read_table(test, asked, expected_by(encoding))
    if not is_loaded and not isinstance(test, str | os.PathLike):
        table.source = "the test set"  # Arrays and frames have no names to tell them apart.
    return table.parts()[1] or table


@_without_skipping()
def with_test(
    training: Dataset, table: Table, asked: ReadOptions, room: np.ndarray | None = None
) -> Dataset:
    """`room`, if given, starts with `training.x` and has a spare row for each of the table's."""
    encoding = training.encoding
    places = locate(table, encoding, asked)
    if encoding.target not in places:
        raise InputError(
            f"{table.source} lacks the target, {encoding.target!r}, so its rows cannot be scored. "
            "Give test rows with their labels. For answers without a score, use predict."
        )
    # Matching takes the columns, and these two may be among the features.
    groups = _group_cells(table, places.get(training.group_column or ""), asked)
    times = _times(table, places.get(training.time_column or ""), asked)
    rows = match(table, places, encoding, asked)
    assert rows.y is not None
    labelled = rows.y >= 0 if encoding.labels else ~np.isnan(rows.y)
    if not labelled.any():
        raise InputError(
            f"{table.source} has no label in {table.describe(places[encoding.target])}, so its "
            "rows cannot be scored. For answers without a score, use predict."
        )
    table.notices = list(rows.notices)
    keep_labelled(table, places[encoding.target], labelled)

    count = int(labelled.sum())
    both = f"{training.source} with {table.source}"
    x = _stacked(both, training.x, rows.x if labelled.all() else rows.x[labelled], room)
    y = np.concatenate([training.y, rows.y[labelled]])
    lines = np.concatenate([training.lines, table.row_numbers])
    joined = replace(training, x=x, y=y, lines=lines, test_rows=count)
    if training.times is not None:
        joined = replace(joined, times=np.concatenate([training.times, times[labelled]]))
    if training.groups is not None and training.group_names:
        codes, names = training.group_names.extended(np.array(groups, object)[labelled].tolist())
        joined = replace(joined, groups=np.concatenate([training.groups, codes]), group_names=names)
    own = (f"{table.source}: {notice}" for notice in table.notices)
    return replace(joined, notices=(*training.notices, *own, *_overlap_notices(joined)))


def _stacked(source: str, above: Matrix, below: Matrix, room: np.ndarray | None) -> Matrix:
    if is_sparse(above):
        from scipy.sparse import vstack

        check_sparse_shape(source, above.shape[1], above.nnz + below.nnz)
        return vstack([above, below], "csr")
    first, rows = len(above), len(above) + len(below)
    if room is None:
        check_shape(source, rows, above.shape[1])
        room = np.empty((rows, above.shape[1]))
        room[:first] = above
    room[first:rows] = below
    return room[:rows]


def _group_cells(table: Table, index: int | None, asked: ReadOptions) -> list[str]:
    if asked.groups is not None:
        return group_cells(table, asked.groups)
    return [""] * len(table.row_numbers) if index is None else as_text(table.peek(index))


def _times(table: Table, index: int | None, asked: ReadOptions) -> np.ndarray:
    """NaN where the table does not say."""
    if index is not None:
        with suppress(InputError):  # If the column is a feature, matching reports this.
            # On a copy, whose notices matching would repeat.
            quiet = replace(table, notices=[])
            column = parse_column(quiet, index, table.peek(index), asked.day_first)
            if not isinstance(column, Categories):
                return column.values
    return np.full(len(table.row_numbers), np.nan)


def _overlap_notices(data: Dataset) -> list[str]:
    first, notices = len(data.y) - data.test_rows, []
    of_all = f"of the {counted(data.test_rows, 'test row')}"
    if copies := len(found_among(data.x, data.y, first)):
        notices.append(
            f"{copies:,} {of_all} {'is a copy' if copies == 1 else 'are copies'} of a training "
            "row, label and all. A method that memorises will score higher for it."
        )
    if data.groups is not None:
        shared = data.groups[first:][data.groups[first:] <= data.groups[:first].max()]
        if len(shared):
            column = f" of {data.group_column!r}" if data.group_column else ""
            notices.append(
                f"The training and test rows share {counted(len(np.unique(shared)), 'group')}"
                f"{column}, with {len(shared):,} {of_all}. Their scores say little of new groups."
            )
    return notices
