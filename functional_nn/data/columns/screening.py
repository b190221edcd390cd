"""Columns and rows that would mislead a learner."""

import re

import numpy as np

from ...errors import InputError
from ..limits import LARGEST_NUMBER
from ..options import remedy
from ..scaling import is_constant
from ..spelling import fold
from ..table import Cells, Table
from .categories import Categories
from .numerals import Numbers
from .parsing import Parsed

_ID_NAME = re.compile(
    r"(?i:(^|[ _.-])(id|uid|uuid)$|^id[ _.-]|^unnamed: ?0|^(#|no\.?|nr\.?|idx|index|row|obs)$"
    r"|^(row|record|case|serial|sample|s|sl|sr|customer|client|user|member|employee|patient"
    r"|subject|student|passenger|account|loan|order|invoice|policy|transaction|ticket|phone)"
    r"[ _.]*(code[ _.]*)?(#|no\.?|nb?r|num|number|names?|id)$)"
    r"|[a-z](Id|ID)$"
)
_TOTAL = re.compile(
    r"(grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal|suma|average|mean|итого|合計|合计"
)
_FEWEST_TO_JUDGE = 20  # In a shorter table, 1, 2, 3, ... may as well be hours of study.
_FEWEST_SUMMED = 4


def is_named_as_id(name: str) -> bool:
    return _ID_NAME.search(name) is not None


def emptiness(column: Parsed) -> str | None:
    """Why a column cannot tell any rows apart, if it cannot."""
    if isinstance(column, Categories):
        if not column.levels:
            return "empty"
        # One value or a blank, as in a column of ticks, is two values.
        return "constant" if len(column.levels) == 1 and column.codes.min() == 0 else None
    low, high = float(np.fmin.reduce(column.values)), float(np.fmax.reduce(column.values))
    if np.isnan(low):
        return "empty"
    if is_constant(high - low, max(-low, high)):
        return "constant"
    # The square of such a spread is zero, so it cannot be standardised.
    return "too small to standardise: rescale it" if high - low < 1 / LARGEST_NUMBER else None


def identity(table: Table, index: int, column: Parsed) -> str | None:
    """Why a column names its rows rather than describes them, if it does."""
    name = table.names[index]
    named_so = is_named_as_id(name) or (table.named and table.is_unnamed(index))
    if isinstance(column, Categories):
        distinct, rows = len(column.levels), int((column.codes >= 0).sum())
        all_differ = distinct == len(column.codes) and (named_so or distinct > 4)
        is_id = all_differ or distinct > max(_FEWEST_TO_JUDGE, rows / 2)
        return f"an identifier: {distinct:,} distinct values in {rows:,} rows" if is_id else None
    values = column.values[~np.isnan(column.values)].astype(np.float64)
    if not isinstance(column, Numbers) or column.unit or table.is_matrix or np.any(values % 1):
        return None
    distinct, steps = len(np.unique(values)), np.diff(values)
    is_long, is_ordered = distinct >= _FEWEST_TO_JUDGE, np.all(steps > 0) or np.all(steps < 0)
    if is_ordered and (is_long or named_so) and np.median(np.abs(steps)) == 1:
        return "a row number or the like: it steps by one"
    if is_long and distinct == len(values) >= 0.95 * (np.ptp(values) + 1):
        return "an identifier: consecutive whole numbers, one for each row"
    if named_so and (distinct > max(2, len(values) / 2) or (is_long and name[-2:].lower() == "id")):
        return f"an identifier: named as one, with {distinct:,} values in {len(values):,} rows"
    if index == 0 and not table.named and is_long and _are_serial(values, distinct):
        return "an identifier: long whole numbers that lead the rows, mostly in order"
    return None


def _are_serial(values: np.ndarray, distinct: int) -> bool:
    """Whether these have five to nine digits, seldom recur, and mostly rise when read as text."""
    texts = values[:10_000].astype(str)
    is_rising = np.mean(texts[:-1] <= texts[1:]) > 0.8
    return bool(is_rising and distinct >= 0.8 * len(values) and 1e4 <= np.median(values) < 1e9)


def may_stand_alone(table: Table, index: int, column: Parsed) -> bool:
    """Whether a column that counts is a feature all the same, where there is no other."""
    return isinstance(column, Numbers) and not is_named_as_id(table.names[index])


def refuse_total_word(table: Table, cells: Cells) -> None:
    """Refuse a last row that calls itself a total."""
    if isinstance(cells, list) and len(cells) > 3:
        word = cells[-1]
        if _TOTAL.fullmatch(fold(word).rstrip(":")) and cells.count(word) == 1:
            raise _total_error(table, f"it says {word.strip()!r}")


def refuse_total_sums(table: Table, columns: list[Numbers]) -> None:
    """Refuse a last row whose numbers are the sums of those above."""
    filled = [numbers.values for numbers in columns if not np.isnan(numbers.values[-1])]
    sums = [
        values
        for values in filled
        if np.count_nonzero(np.nan_to_num(values[:-1])) >= _FEWEST_SUMMED
        and abs(values[-1]) > 2 * np.nanmax(np.abs(values[:-1]))
        and np.isclose(values[-1], np.nansum(values[:-1], dtype=np.float64), rtol=1e-4, atol=0)
    ]
    if len(sums) > len(filled) / 2:
        raise _total_error(table, "its numbers are the sums of those above")


def _total_error(table: Table, evidence: str) -> InputError:
    return InputError(
        f"{table.place(-1)} looks like a row of totals: {evidence}. Delete it, or pass "
        f"{remedy('skip_rows', int(table.row_numbers[-1]))}. If it is data, move it further up."
    )
