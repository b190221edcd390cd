"""Whether a target holds classes or amounts, where the user has not said."""

import re
from collections import Counter

import numpy as np

from ...errors import InputError
from ..limits import MOST_CLASSES
from ..options import remedy
from ..spelling import quoted, words
from ..table import Cells, Table, as_text
from .categories import read_categories
from .missing_codes import find_codes
from .numerals import read_numbers
from .screening import is_named_as_id

_ANY_CLASSES = 20  # Up to this many distinct values that recur pass for classes.
_FEWEST_SCATTERED = 8
_FEWEST_GRADES = 5
_UNEVEN = 5  # The ratio of the commonest value's rows to a rare one's.
_SMOOTH = 0.7
_CLASS_NAME = re.compile(r"(.* )?(class|label|category|type|code|digit|letter|species|cluster)")


def guess_task(table: Table, index: int, cells: Cells) -> str:
    """Says in a notice what was decided, if the column could be read either way."""
    values, unit = _numbers(cells)
    name = table.names[index]
    if values is None:
        found = read_categories(as_text(cells))
        distinct, rows = len(found.levels), int((found.codes >= 0).sum())
        if distinct > _ANY_CLASSES and _mostly_differ(distinct, rows):
            raise _identifier_error(table, index, cells, distinct, rows)
        return "classification"
    levels, counts = np.unique(values[~np.isin(values, find_codes(values))], return_counts=True)
    distinct, rows = len(levels), int(counts.sum())
    are_codes = not unit and not np.any(levels % 1)
    is_scattered, is_id = _mostly_differ(distinct, rows), table.named and is_named_as_id(name)
    if are_codes and is_id and is_scattered and distinct > _ANY_CLASSES:
        raise _identifier_error(table, index, cells, distinct, rows)
    is_named = is_id or (table.named and _CLASS_NAME.fullmatch(words(name)) is not None)
    if not are_codes:
        is_measured = distinct > _ANY_CLASSES or is_scattered
        is_doubtful = not is_measured and distinct > 2
    elif is_scattered:
        is_measured = distinct >= _FEWEST_SCATTERED or np.ptp(levels) > 2 * distinct
        is_doubtful = distinct <= _ANY_CLASSES and (is_measured or distinct >= _FEWEST_GRADES)
    else:
        is_plain = distinct < _FEWEST_GRADES or is_named or _are_numbered(levels, counts)
        is_measured = _are_counts(levels, counts, is_named) or (
            distinct > MOST_CLASSES and not is_plain
        )
        is_doubtful = distinct <= MOST_CLASSES and (is_measured or not is_plain)
    if is_doubtful:
        how = "amounts, for a regression" if is_measured else "classes"
        other = remedy("task", "classification" if is_measured else "regression")
        table.notices.append(
            f"The target, {table.describe(index)}, has {distinct:,} values from {levels[0]:g} to "
            f"{levels[-1]:g}, which were read as {how}. If they are not, pass {other}."
        )
    return "regression" if is_measured else "classification"


def _numbers(cells: Cells) -> tuple[np.ndarray | None, str]:
    """The column's numbers in any order, with their unit; None if it is mostly something else."""
    if isinstance(cells, np.ndarray):
        values, unit = cells[np.isfinite(cells)].astype(np.float64), ""
    else:
        counts = Counter(cells)
        read = read_numbers(list(counts))
        is_number = np.isfinite(read.values)
        if len(read.strays) >= 0.1 * (is_number.sum() + len(read.strays)):
            return None, ""
        values, unit = np.repeat(read.values, is_number * list(counts.values())), read.unit
    return values if len(values) else None, unit


def _mostly_differ(distinct: int, rows: int) -> bool:
    return distinct > max(2, rows / 2)


def _are_counts(levels: np.ndarray, counts: np.ndarray, is_named_as_class: bool) -> bool:
    """Whether many whole numbers that recur thin out towards their ends, as ages and prices do."""
    if len(levels) <= _ANY_CLASSES or (is_named_as_class and levels[0] in (0, 1)):
        return False
    is_rare = _UNEVEN * counts < counts.max()
    if counts.min() < 3 or (levels[0] > 1 and is_rare.any()):
        return True
    # Classes are numbered from 0 or 1 too, but their sizes do not rise and fall in one hill.
    steps = np.diff(sizes := np.log(counts))
    return bool(is_rare[0] and is_rare[-1] and np.mean(steps**2) < 2 * (1 - _SMOOTH) * sizes.var())


def _are_numbered(levels: np.ndarray, counts: np.ndarray) -> bool:
    """Whether these count from 0 or 1, with about as many rows each."""
    are_consecutive = levels[0] in (0, 1) and np.ptp(levels) + 1 == len(levels)
    return bool(are_consecutive and counts.max() <= 2 * counts.min())


def _identifier_error(
    table: Table, index: int, cells: Cells, distinct: int, rows: int
) -> InputError:
    return InputError(
        f"The target, {table.describe(index)}, looks like an identifier: it has {distinct:,} "
        f"distinct values in {rows:,} rows ({quoted(cells[:3])}, ...). Name the column to predict "
        "with --target (target= in Python). If it is this one, pass --task classification or "
        "--task regression (task= in Python)."
    )
