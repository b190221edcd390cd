"""Deciding, over a whole column, whether it holds numbers, dates or categories."""

import re
from collections import Counter

import numpy as np

from ...errors import InputError
from ..limits import LARGEST_NUMBER
from ..options import remedy
from ..spelling import quoted
from ..table import Cells, Table, as_text
from .categories import Categories, read_categories
from .dates import Dates, are_months, is_date, read_dates
from .numerals import CLOCK, Numbers, read_numbers

Parsed = Numbers | Dates | Categories

_MOST_GRADES = 12
_MOST_SLOTS = 24  # So few times of day, or ratios such as 1:20, are categories.
_SUBDIVIDED = re.compile(r"\s*\d+[-_ ]?[A-Da-d]\s*")
_SEASON = re.compile(r"\s*\d{4}[-/]\d\d\s*")  # Beside 2012-13, 2011-12 is no December.
_OPEN_ENDED = re.compile(r"[<>≤≥]=? ?\d+|\d+ ?(\+|(or )?more|(or )?less)|\d+ ?- ?\d+")


def parse_column(table: Table, index: int, cells: Cells, day_first: bool | None) -> Parsed:
    if isinstance(cells, np.ndarray) and cells.dtype != bool:
        return checked_numbers(table, index, cells)
    text = as_text(cells)
    distinct = _few_distinct(text)
    if distinct is not None and not any(re.search(r"\d", cell) for cell in distinct):
        return read_categories(text)
    numbers = read_numbers(text)
    if are_months(text):
        return checked_dates(table, index, text, day_first)
    if numbers.unit == CLOCK and distinct is not None and len(distinct) <= _MOST_SLOTS:
        return read_categories(text)
    are_codes = _are_subdivided(numbers, text)
    if _is_meant(numbers, text) and not are_codes:
        return _check(table, index, text, numbers)
    if any(map(is_date, {text[row] for row in numbers.strays})):
        dates = read_dates(text, day_first)
        if _is_meant(dates, text) and not any(_SEASON.fullmatch(text[r]) for r in dates.strays):
            return _check_dates(table, index, text, dates)
    if (distinct is not None or are_codes) and np.isfinite(numbers.values).mean() > 0.5:
        words = dict.fromkeys(text[row].strip() for row in numbers.strays)
        table.notices.append(
            f"The values of {table.describe(index)} were read as categories, since "
            f"{quoted(words)} stand{'s' * (len(words) == 1)} among its numbers."
        )
    return read_categories(text)


def as_numbers(column: Parsed) -> np.ndarray:
    """Any column as numbers that are equal for equal cells, with NaN for a gap."""
    if isinstance(column, Categories):
        return np.where(column.codes < 0, np.nan, column.codes)
    return column.values


def checked_numbers(table: Table, index: int, cells: Cells) -> Numbers:
    """A column that has to be numbers."""
    numbers = Numbers(cells) if isinstance(cells, np.ndarray) else read_numbers(cells)
    return _check(table, index, cells, numbers)


def checked_dates(table: Table, index: int, cells: Cells, day_first: bool | None) -> Dates:
    """A column that has to be dates."""
    text = as_text(cells)
    return _check_dates(table, index, text, read_dates(text, day_first))


def _few_distinct(cells: list[str]) -> set[str] | None:
    """The distinct cells, unless the first thousand already show that there are many."""
    return set(cells) if len(set(cells[:1000])) <= 100 else None


def _are_subdivided(numbers: Numbers, cells: list[str]) -> bool:
    """Whether these number things, of which one is 17A. A slip would not recur, or sit in place."""
    strays = Counter(cells[row] for row in numbers.strays)
    if not strays or not all(map(_SUBDIVIDED.fullmatch, strays)):
        return False
    read = numbers.values[~np.isnan(numbers.values)]
    return not np.any(read % 1) and (min(strays.values()) > 1 or bool(np.all(np.diff(read) >= 0)))


def _is_meant(column: Numbers | Dates, cells: list[str]) -> bool:
    """Whether any cells that do not fit are slips, rather than signs of another kind of column."""
    read = column.values[~np.isnan(column.values)]
    if not column.strays or not len(read):
        return not column.strays
    words = Counter(cells[row].strip() for row in column.strays)
    distinct = np.unique(read)
    if len(distinct) > _MOST_GRADES:
        return len(words) <= max(3, len(distinct) // 5)
    are_grades = np.all(distinct == np.round(distinct)) and all(
        count > 1 or _OPEN_ENDED.fullmatch(word) for word, count in words.items()
    )
    return len(read) > len(column.strays) and not (are_grades and isinstance(column, Numbers))


def _check(table: Table, index: int, cells: Cells, numbers: Numbers) -> Numbers:
    if numbers.strays:
        kind = f"a number in {numbers.unit}" if numbers.unit else "a number"
        raise _stray_error(table, index, as_text(cells), numbers.strays, kind)
    too_large = np.abs(numbers.values) > np.float64(LARGEST_NUMBER)
    if too_large.any():
        row = int(too_large.argmax())
        raise InputError(
            f"{table.place(row, index)}: {str(cells[row]).strip()!r} is too large to learn from; "
            f"the limit is {LARGEST_NUMBER:g}. Correct the cell, empty it to make it a gap, "
            f"or train with {remedy('drop', table.names[index])}."
        )
    return numbers


def _check_dates(table: Table, index: int, cells: list[str], dates: Dates) -> Dates:
    if dates.strays:
        raise _stray_error(table, index, cells, dates.strays, f"a date{dates.order}")
    if dates.doubtful is not None:
        raise InputError(
            f"{table.place(dates.doubtful, index)}: {cells[dates.doubtful].strip()!r} could have "
            "the day or the month first. Pass --day-first or --month-first "
            "(day_first=True or False in Python)."
        )
    return dates


def _stray_error(
    table: Table, index: int, cells: list[str], strays: list[int], kind: str
) -> InputError:
    row = strays[0]
    more = f" ({len(strays):,} such cells in all)" if len(strays) > 1 else ""
    return InputError(
        f"{table.place(row, index)}: expected {kind} and found {quoted([cells[row].strip()])}"
        f"{more}. Correct the cell, empty it to make it a gap, or pass "
        f"{remedy('skip_rows', int(table.row_numbers[row]))}. If the column holds categories, "
        f"train with {remedy('categorical', table.names[index])}; if identifiers, with --drop."
    )
