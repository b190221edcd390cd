"""Whether 1,234 is above a thousand or below two."""

import numpy as np

from ...errors import InputError
from ..encoding import Encoding
from ..options import remedy
from ..table import Table
from .numerals import Numbers, read_numbers


def settle_decimals(
    table: Table, columns: dict[int, Numbers], given: str | None, trained: Encoding | None = None
) -> str | None:
    """Correct the doubtful values in place, and return the table's decimal mark if it has one.

    The column's other cells decide; failing that the user, the other columns, and custom.
    """
    proven = set().union(*(numbers.marks for numbers in columns.values()))
    used = set(proven)
    for index, numbers in columns.items():
        for mark, (rows, example) in numbers.doubtful.items():
            stated = _only(numbers.marks) or given
            usual = "." if mark == "." and not _may_be_thousands(table, numbers, rows) else None
            decimal = stated or _only(proven) or _customary(usual, table.separator, trained)
            if decimal is None:
                raise InputError(
                    f"{table.place(rows[0], index)}: in {example!r} the {mark!r} could mark "
                    f"thousands or decimals. Name the decimal mark: pass {remedy('decimal', '.')} "
                    f"or {remedy('decimal', ',')}."
                )
            used.add(decimal)
            if decimal != mark:
                numbers.values[rows] = np.round(numbers.values[rows] * 1000)
            if decimal != mark and not stated:
                table.notices.append(
                    f"In {table.describe(index)}, {example!r} was read as "
                    f"{numbers.values[rows[0]]:g}, taking {decimal!r} as the table's "
                    f"decimal mark. If it is {numbers.values[rows[0]] / 1000:g}, pass "
                    f"{remedy('decimal', mark)}."
                )
    return given or _only(used)


def settle_alone(table: Table, index: int, numbers: Numbers, given: str | None) -> str | None:
    """`settle_decimals` for a column that is needed before the others are parsed."""
    columns = {index: numbers}
    if numbers.doubtful and not (numbers.marks or given):
        for other in set(range(len(table.names))) - {index}:
            cells = table.peek(other)
            if isinstance(cells, list) and not (read := read_numbers(cells)).strays:
                columns[other] = Numbers(np.empty(0), marks=read.marks)
    return settle_decimals(table, columns, given)


def _only(marks: set[str]) -> str | None:
    return next(iter(marks)) if len(marks) == 1 else None


def _may_be_thousands(table: Table, numbers: Numbers, rows: np.ndarray) -> bool:
    """Whether to doubt 1.234: where decimal commas are at home, or beside values like 950."""
    sizes = np.abs(numbers.values)
    is_dwarfed = np.nanmax(sizes) >= max(100, 2 * sizes[rows].max())
    return table.separator == ";" or (table.separator != "," and is_dwarfed)


def _customary(usual: str | None, separator: str | None, trained: Encoding | None) -> str | None:
    """The decimal mark to assume in a table that proves none, where that is safe."""
    if trained is None or trained.decimal is None:
        return usual
    is_like_training = separator in (trained.separator, "")
    return trained.decimal if is_like_training or trained.decimal == usual else None
