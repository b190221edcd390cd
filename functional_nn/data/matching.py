"""Reading new rows as a model's training table was read."""

import difflib
from typing import Any

import numpy as np

from ..errors import InputError
from ..sparse.matrices import Matrix
from .columns.categories import match_levels, read_categories
from .columns.decimals import settle_decimals
from .columns.features import assemble
from .columns.ids import require_ids
from .columns.labels import without_labels
from .columns.missing_codes import blank_codes, codes_beyond
from .columns.numerals import Numbers
from .columns.parsing import checked_dates, checked_numbers
from .columns.screening import refuse_total_sums, refuse_total_word
from .columns.wild_cells import wild_notices
from .columns.words import read_words
from .dataset import Rows
from .encoding import (
    CategoryColumn,
    DateColumn,
    EncodedColumn,
    Encoding,
    NumberColumn,
    SparseColumn,
    TextColumn,
)
from .limits import check_shape
from .options import ReadOptions
from .readers import read_table
from .readers.header import Expected
from .spelling import counted, fold, may_be_either, quoted, value_key
from .table import Cells, InMatrix, Table, as_text

_TRUTHS = {"0": "false", "1": "true"}


def load_rows(data: Any, trained: Encoding | None = None, **options: Any) -> Rows:
    """Read rows to predict, as a model's training table was read.

    Args:
        data: a table as for `load`, with or without its target; a bare `x` will do.
        trained: the training table's `Encoding`, which a model keeps. It may also be passed as
            `encoding=`, unless that is to name a text encoding.
        **options: the fields of `ReadOptions`.

    Returns:
        The rows, with the training table's features in its order.

    Example:
        >>> data = fnn.data.load(([[1.5, "bus"], [0.5, "car"]], [0, 1]))
        >>> fnn.data.load_rows([[2.5, "car"]], data.encoding).x.tolist()
        [[2.5, 0.0, 1.0]]
    """
    encoding = trained or options.pop("encoding", None)
    if not isinstance(encoding, Encoding):
        raise InputError("load_rows needs the `encoding` of a Dataset or a model after the rows.")
    asked = ReadOptions(**options)
    table = read_table(data, asked, expected_by(encoding))
    return match(table, locate(table, encoding, asked), encoding, asked)


def match(table: Table, places: dict[str, int], encoding: Encoding, asked: ReadOptions) -> Rows:
    """The rows of a table whose columns have been located."""
    _refuse_total_words(table, encoding)
    numbers: dict[int, Numbers] = {}
    values: dict[str, Any] = {}
    if not encoding.is_sparse:  # Sparse rows are about to be written out.
        check_shape(table.source, len(table.row_numbers), len(encoding.columns))
    for column in encoding.columns:
        index = places.get(column.name)
        if index is None:
            values[column.name] = _absent_from_sparse(table, column)
        elif isinstance(column, CategoryColumn):
            values[column.name] = _codes(table, index, column)
        elif isinstance(column, TextColumn):
            values[column.name] = _words(table, index, column)
        elif isinstance(column, SparseColumn) and isinstance(table.columns[index], InMatrix):
            values[column.name] = table.columns[index]
        elif isinstance(column, SparseColumn):
            numbers[index] = _numbers(table, index, table.take(index), NumberColumn(column.name))
        elif isinstance(column, DateColumn):
            day_first = column.day_first if asked.day_first is None else asked.day_first
            values[column.name] = checked_dates(table, index, table.take(index), day_first).values
        else:
            numbers[index] = _numbers(table, index, table.take(index), column)
    target = places.get(encoding.target)
    labels = [] if target is None else without_labels(table.take(target), asked.unlabelled)
    if target is not None and encoding.amount:
        numbers[target] = _numbers(table, target, labels, encoding.amount)
    settle_decimals(table, numbers, asked.decimal, encoding)
    if not table.is_matrix:
        refuse_total_sums(table, list(numbers.values()))
    for column in encoding.columns:
        if isinstance(column, NumberColumn) and column.name in places:
            index = places[column.name]
            values[column.name] = _without_codes(table, index, numbers[index], column)
        elif isinstance(column, SparseColumn) and places.get(column.name) in numbers:
            values[column.name] = numbers[places[column.name]].values
    if target is None:
        y = None
    elif encoding.amount:
        y = _without_codes(table, target, numbers[target], encoding.amount).astype(np.float64)
    else:
        y = _classes(table, target, as_text(labels), encoding)
    x = assemble(table, encoding, [values[column.name] for column in encoding.columns])
    if encoding.as_ids:
        require_ids(table, x, encoding)
    return Rows(x, y, (*table.notices, *wild_notices(table, x, encoding)))


def _refuse_total_words(table: Table, encoding: Encoding) -> None:
    """A value that training knows, such as "average", is no sign of a row of totals."""
    known = expected_by(encoding).value_keys
    for index in range(0 if table.is_matrix else len(table.names)):
        if value_key(str((cells := table.peek(index))[-1])) not in known:
            refuse_total_word(table, cells)


def expected_by(encoding: Encoding) -> Expected:
    levels = [column.levels for column in encoding.columns if isinstance(column, CategoryColumn)]
    return Expected(
        names=encoding.names if encoding.named else (),
        values=[*map(str, encoding.labels), *(level for known in levels for level in known)],
        separator=encoding.separator,
        width=len(encoding.names),
        lone_text=_lone_text(encoding),
    )


def _lone_text(encoding: Encoding) -> str:
    first, *others = encoding.columns
    return first.name if isinstance(first, TextColumn) and not others else ""


def locate(table: Table, encoding: Encoding, asked: ReadOptions) -> dict[str, int]:
    """Where the table has each of the model's columns, the target among them if it is there."""
    _require_shape(table, encoding)
    needed = [column.name for column in encoding.columns]
    places = table.find(encoding.names)
    by_name = table.is_sparse or (table.named and (encoding.named or needed[0] in places))
    if by_name:
        used = [*needed, *[encoding.target] * (asked.target is None)]
        table.refuse_twins(
            [table.names[places[n]] for n in used if n in places], set(encoding.names)
        )
    else:
        places = _by_position(table, encoding)
    if asked.target is not None:
        places[encoding.target] = table.index(asked.target)
    elif table.target is not None:
        places[encoding.target] = table.target
    missing = [name for name in needed if name not in places]
    if missing and not (table.is_sparse and not encoding.named):
        spare = [name for name in table.names if name not in encoding.names]
        near = difflib.get_close_matches(missing[0], spare, n=1)
        raise InputError(
            f"{table.source} lacks the column{'s' * (len(missing) > 1)} {quoted(missing)}, which "
            f"the model needs. It has {quoted(table.names)}. "
            + (f"If {near[0]!r} is {missing[0]!r}, rename it." if near else "Add what is missing.")
        )
    return places


def _require_shape(table: Table, encoding: Encoding) -> None:
    """Flat rows will do. Other axes of the same size, such as channels first, would be misread."""
    here, there = ([n for n in shape if n > 1] for shape in (table.shape or (), encoding.shape))
    if len(here) > 1 and len(there) > 1 and here != there:
        raise InputError(
            f"{table.source} has examples of shape {table.shape}, and training's were "
            f"{encoding.shape}. Give them that shape, with their axes in that order."
        )


def _by_position(table: Table, encoding: Encoding) -> dict[str, int]:
    inputs = [name for name in encoding.names if name != encoding.target]
    layouts = {len(inputs): inputs} | ({1: [lone]} if (lone := _lone_text(encoding)) else {})
    if table.target is None:
        layouts[len(encoding.names)] = list(encoding.names)
    if len(table.names) not in layouts:
        table.drop_margins()
    width = len(table.names) - (table.target is not None)
    if width not in layouts:
        raise InputError(
            f"{table.source} has {counted(width, 'column')}, which can only be matched by "
            f"position, and the model was trained on {len(inputs)} besides the target: "
            f"{quoted(inputs)}. Give all of them, in that order."
        )
    if encoding.named and not table.is_matrix:
        table.notices.append("Columns were matched by position, in the order of training.")
    elif table.named:
        table.notices.append("Columns were matched by position, since training had no header.")
    return {name: index for index, name in enumerate(layouts[width])}


def _absent_from_sparse(table: Table, column: EncodedColumn) -> np.ndarray | None:
    if isinstance(column, SparseColumn | TextColumn):
        return None
    zero = match_levels(["0"], list(column.levels))[0] if isinstance(column, CategoryColumn) else 0
    return np.full(len(table.row_numbers), zero)


def _numbers(table: Table, index: int, cells: Cells, column: NumberColumn) -> Numbers:
    numbers = checked_numbers(table, index, cells)
    if numbers.unit and column.unit and numbers.unit != column.unit:
        raise InputError(
            f"{table.source}: {table.describe(index)} is in {numbers.unit}, but the model was "
            f"trained on {column.unit}. Convert it to {column.unit}."
        )
    if numbers.unit != column.unit and not np.isnan(numbers.values).all():
        here, there = (f"in {unit}" if unit else "bare" for unit in (numbers.unit, column.unit))
        table.notices.append(
            f"The numbers in {table.describe(index)} are {here} and were {there} in training. "
            "They were used as written."
        )
    return numbers


def _without_codes(table: Table, index: int, numbers: Numbers, column: NumberColumn) -> np.ndarray:
    if column.missing is not None:
        new = codes_beyond(numbers.values, *column.limits) if column.limits else ()
        blank_codes(table, index, numbers, (*column.missing, *new), training=False)
    return numbers.values


def _codes(table: Table, index: int, column: CategoryColumn) -> np.ndarray:
    found = read_categories(as_text(table.take(index)), as_written=True)
    levels = found.levels
    if set(map(fold, column.levels)) <= set(_TRUTHS.values()):
        levels = [_TRUTHS.get(value_key(level), level) for level in levels]
    known = match_levels(levels, list(column.levels))
    unseen = [level for level, code in zip(found.levels, known, strict=True) if code < 0]
    if unseen:
        table.notices.append(
            f"The model never saw {quoted(unseen)} in column {column.name!r}, and treats "
            f"{'it' if len(unseen) == 1 else 'them'} as none of the values that it knows."
        )
    return np.array([*known, -1])[found.codes]


def _words(table: Table, index: int, column: TextColumn) -> Matrix:
    present = read_words(read_categories(as_text(table.take(index))), column.words).present
    if len(silent := np.flatnonzero(np.diff(present.indptr) == 0)):
        table.notices.append(
            f"In {counted(len(silent), 'row')}, first at {table.describe_row(silent[0])}, "
            f"{column.name!r} has no word that the model knows."
        )
    return present


def _classes(table: Table, index: int, cells: list[str], encoding: Encoding) -> np.ndarray:
    labels = [str(label) for label in encoding.labels]
    found = read_categories(cells, labels, as_written=True)
    known = match_levels(found.levels, labels)
    gaps = {cells[row].strip() for row in np.flatnonzero(found.codes < 0)}
    if words := sorted(filter(may_be_either, gaps)):
        table.notices.append(
            f"In {table.describe(index)}, {quoted(words)} was read as no label, since training had "
            "no such class."
        )
    if -1 in known:
        code = known.index(-1)
        raise InputError(
            f"{table.place(int((found.codes == code).argmax()), index)}: training never saw the "
            f"label {found.levels[code]!r}, only {quoted(encoding.labels)}. Spell the labels as in "
            "training, or name it with --unlabelled. To predict without scoring, remove the column."
        )
    if encoding.positive is not None:
        known = [encoding.labels[code] == encoding.positive for code in known]
    return np.array([*known, -1], np.int32)[found.codes]
