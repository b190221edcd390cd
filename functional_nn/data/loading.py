"""From any table to a `Dataset`."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from ..errors import InputError
from ..sparse.matrices import Matrix, cells_per_row
from .columns.categories import Categories
from .columns.dates import Dates
from .columns.features import assemble
from .columns.ids import require_ids
from .columns.labels import merged_notice
from .columns.missing_codes import blank_codes, find_codes
from .columns.numerals import CLOCK, Numbers
from .columns.target import take_target
from .columns.wild_cells import wild_notices
from .columns.words import FREE_TEXT, Words
from .dataset import Dataset
from .encoding import (
    CategoryColumn,
    DateColumn,
    EncodedColumn,
    Encoding,
    NumberColumn,
    SparseColumn,
    TextColumn,
)
from .joining import divide_options, read_test, with_test
from .options import ReadOptions, remedy
from .readers import read_table
from .readers.header import Expected
from .sampling import sample_rows
from .scaling import limits_of
from .selection import ASKED, Used, select
from .spelling import counted, quoted
from .table import InMatrix, Table


def load(
    data: Any,
    *,
    test: Any = None,
    exact: bool = False,
    as_ids: bool = False,
    split: str = "",
    **options: Any,
) -> Dataset:
    """Read a labelled table.

    Args:
        data: a path, "-" for standard input, the name of a built-in set, a pandas or polars
            frame, or a pair `(x, y)`, whose x is an array, a SciPy sparse matrix or a list of
            texts. A `Dataset` takes no options but `test`.
        test: a second table of any such kind, whose rows become the last `test_rows`. It replaces
            the test part that an IDX folder or an .npz file may come with.
        exact: take every number as given, with no missing-value codes and no wild cells.
        as_ids: keep every column as it is, as whole numbers for a model with an `Embedding`.
        split: "groups" or "forward", if the rows are to be split so. A panel's entities are then
            groups or a feature; by default, groups if they outnumber its times.
        **options: the fields of `ReadOptions`, to overrule a guess about the table.

    Returns:
        The table as arrays, with a record of how it was read.

    Example:
        >>> data = fnn.data.load("iris", drop=["sepal width (cm)"])
        >>> data.x.shape, data.classes
        ((150, 3), ('setosa', 'versicolor', 'virginica'))
        >>> data = fnn.data.load(([[1], [2], [3]], [0.5, 1.2, 2.4]), test=([[4]], [3.1]))
        >>> data.task, data.test_rows, data.y.tolist()
        ('regression', 1, [0.5, 1.2, 2.4, 3.1])
    """
    asked = ReadOptions(**options)
    if isinstance(data, Dataset):
        _refuse_options(data, asked.given + ["exact"] * exact + ["as_ids"] * (as_ids > data.as_ids))
        if test is None:
            return data
        return with_test(data.training_part(), read_test(test, data.encoding, asked), asked)
    names = [name for name in asked.columns if isinstance(name, str) and not name.isdigit()]
    table, own_test = read_table(data, asked, Expected(names=names)).parts()
    if not len(table.row_numbers):
        raise InputError(f"{table.source} has no training rows left. Skip fewer rows.")
    asked, asked_of_test = divide_options(asked, table, data, own_test if test is None else test)
    spare = len(own_test.row_numbers) if own_test and test is None else 0
    has_test = test is not None or own_test is not None
    dataset, room = _learn(table, asked, exact, as_ids, split or "test" * has_test, spare)
    if test is not None:
        return with_test(dataset, read_test(test, dataset.encoding, asked_of_test), asked_of_test)
    return with_test(dataset, own_test, asked_of_test, room) if own_test else dataset


def _learn(
    table: Table, asked: ReadOptions, exact: bool, as_ids: bool, split: str, spare: int
) -> tuple[Dataset, Matrix]:
    """The training rows, and the array of which `x` is the start, with `spare` rows after it."""
    table.drop_margins()
    index = _target(table, asked)
    drop, keep, categorical, texts = map(
        table.indices, (asked.drop, asked.keep, asked.categorical, asked.text)
    )
    if clash := texts & {index, *categorical}:
        raise InputError(
            f"{table.source}: {table.describe(min(clash))} is to be both text and "
            f"{'the target' if min(clash) == index else 'categories'}. Remove it from --text."
        )
    if clash := drop & {index, *keep, *categorical, *texts}:
        raise InputError(
            f"{table.source}: {table.describe(min(clash))} is to be both used and left out. "
            "Remove it from --drop, or name another target."
        )
    target = take_target(table, index, asked, as_given=exact or index in keep)
    intact = as_ids or table.is_images or table.shape is not None
    chosen = select(table, asked, target, intact, split)
    used, dropped, groups = chosen.used, chosen.dropped, chosen.groups
    if not used:
        raise _nothing_left(table, dropped)

    as_given = exact or intact
    encoding = Encoding(
        columns=tuple(_encode(table, i, c, as_given or i in chosen.kept) for i, c in used.items()),
        names=tuple(table.names),
        named=table.named,
        target=table.names[index],
        labels=target.labels,
        separator=table.separator,
        decimal=chosen.decimal,
        amount=target.amount,
        shape=_shape(table, used),
        as_ids=bool(as_ids),
    )
    room = assemble(table, encoding, list(map(_values, used.values())), spare)
    x = room[: len(target.y)]
    if as_ids:
        require_ids(table, x, encoding)
    if not as_given:
        sample = x[sample_rows(x.shape[0], cells_per_row(x))]
        encoding = encoding.with_limits(*limits_of(sample, encoding.numeric))
        table.notices += wild_notices(table, x, encoding)
    dataset = Dataset(
        x,
        target.y,
        table.source,
        encoding,
        dropped,
        gaps={table.names[i]: n for i, column in used.items() if (n := _gaps(column))},
        notices=(*table.notices, *_column_notices(table, used), *_dropped_notices(dropped)),
        lines=table.row_numbers,
        is_images=table.is_images,
        groups=groups.codes if groups else None,
        group_column=table.names[groups.index] if groups and groups.index >= 0 else None,
        times=chosen.times,
        time_column=chosen.time_column,
        entity_column=chosen.entity_column,
        group_names=groups.naming if groups else None,
    )
    return dataset, room


def _values(column: Used) -> Any:
    if isinstance(column, Categories):
        return column.codes
    if isinstance(column, Words):
        return column.present
    return column if isinstance(column, InMatrix) else column.values


def _shape(table: Table, used: dict[int, Used]) -> tuple[int, ...]:
    """The examples' own shape, if every one of their numbers is a feature."""
    if table.shape is None:
        return ()
    are_numbers = all(isinstance(column, Numbers) for column in used.values())
    if are_numbers and list(used) == list(range(math.prod(table.shape))):
        return table.shape
    table.notices.append(
        f"The examples lose their shape, {table.shape}, since not all of their values are used as "
        "numbers."
    )
    return ()


def _refuse_options(data: Dataset, given: list[str]) -> None:
    if given:
        raise InputError(
            f"{data.source} is already loaded, so {', '.join(f'{name}=' for name in given)} cannot "
            "be applied to it. Pass the options with the table itself, or to the first `load`."
        )


def _target(table: Table, asked: ReadOptions) -> int:
    if len(table.names) < 2:
        raise InputError(
            f"{table.source} has only one column; learning needs labels and a feature. If its "
            "cells were not told apart, pass --separator (separator= in Python)."
        )
    if asked.target is not None:
        return table.index(asked.target)
    if table.target is not None:
        return table.target
    table.notices.append(
        f"The target is the last column, {table.names[-1]!r}. Name another with --target."
    )
    return len(table.names) - 1


def _encode(table: Table, index: int, column: Used, as_given: bool) -> EncodedColumn:
    """How a column is read. Its missing-value codes become gaps, unless it stays `as_given`."""
    name = table.names[index]
    if isinstance(column, Categories):
        return CategoryColumn(name, tuple(column.levels))
    if isinstance(column, Words):
        return TextColumn(name, column.words)
    if isinstance(column, InMatrix):
        return SparseColumn(name)
    if isinstance(column, Dates):
        return DateColumn(name, column.day_first)
    if as_given:
        return NumberColumn(name, column.unit)
    codes = find_codes(column.values)
    blank_codes(table, index, column, codes, training=True)
    return NumberColumn(name, column.unit, codes)


def _gaps(column: Used) -> int:
    if isinstance(column, Words | InMatrix):
        return 0
    gaps = column.codes < 0 if isinstance(column, Categories) else np.isnan(column.values)
    return int(gaps.sum())


def _column_notices(table: Table, used: dict[int, Used]) -> list[str]:
    notices = []
    for index, column in used.items():
        if isinstance(column, Categories) and column.merged:
            notices.append(merged_notice(table, index, column))
        if isinstance(column, Dates):
            name = table.describe(index)
            notices.append(f"Read {name} as dates{column.order}, counted in days since 1970.")
        if isinstance(column, Numbers) and column.unit == CLOCK:
            notices.append(f"Read {table.describe(index)} as clock times, with 14:30 as 14.5.")
        if isinstance(column, Words):
            name, count = table.describe(index), counted(len(column.words), "word")
            notices.append(f"Read {name} as text, with a feature for each of its {count}.")
    return notices


def _dropped_notices(dropped: dict[str, str]) -> list[str]:
    by_reason = defaultdict(list)
    for name, reason in dropped.items():
        by_reason[reason].append(name)
    return [
        f"Left out {quoted(names)} ({reason}).{_way_back(reason, names[0])}"
        for reason, names in by_reason.items()
    ]


def _way_back(reason: str, name: str) -> str:
    if reason.startswith(FREE_TEXT):
        return f" To use its words, pass {remedy('text', name)}."
    return "" if reason in (ASKED, "empty", "constant") else " To use a column, pass --keep."


def _nothing_left(table: Table, dropped: dict[str, str]) -> InputError:
    return InputError(
        f"{table.source} has no column left to learn from. {' '.join(_dropped_notices(dropped))} "
        "Add a column that describes the rows, or name one of short texts with --text."
    )
