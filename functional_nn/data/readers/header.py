"""Where a table starts among the first rows of a file, and whether it has a header."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from ..columns.dates import is_day
from ..columns.numerals import is_number
from ..spelling import is_gap, is_gap_in_numbers, name_key, value_key

Row = list[str]

_MOST_COLUMNS_JUDGED = 100  # At each side of a wide table.
_MOST_ROWS_ABOVE = 30


@dataclass(frozen=True)
class Expected:
    """What is known of a table beforehand, from the options or from training."""

    names: Sequence[str] = ()
    values: Sequence[str] = ()
    separator: str | None = None
    width: int = 0
    lone_text: str = ""  # The name of a column of text that is all that a model reads.

    @property
    def is_to_predict(self) -> bool:
        return self.width > 0

    @cached_property
    def name_keys(self) -> set[str]:
        return set(map(name_key, self.names))

    @cached_property
    def value_keys(self) -> set[str]:
        return set(map(value_key, self.values))


def is_blank(row: Row) -> bool:
    return not any(map(str.strip, row))


def is_comment(row: Row) -> bool:
    return bool(row) and row[0].lstrip().startswith(("#", "//", "```")) and not is_gap(row[0])


def filled(row: Row) -> Row:
    return [cell for cell in row if cell.strip()]


def is_figure(cell: str) -> bool:
    return is_number(cell) or is_day(cell)


def is_word(cell: str) -> bool:
    return not is_figure(cell) and not is_gap(cell)


class Opening:
    """What the first rows of a file, not all blank, say about the table in it."""

    def __init__(self, rows: list[Row], expected: Expected) -> None:
        self._rows, self._expected = rows, expected
        present = [row for row in rows if not is_blank(row)]
        lengths = Counter(len(row) for row in [r for r in present if not is_comment(r)] or present)
        self.width = max(lengths, key=lambda length: lengths[length] * (length - 0.5))
        self._used = max(_extent(row) for row in present if len(row) == self.width)
        columns = range(self._used)
        self._judged = sorted({*columns[:_MOST_COLUMNS_JUDGED], *columns[-_MOST_COLUMNS_JUDGED:]})
        self._full = [i for i, row in enumerate(rows) if not is_blank(row) and self.fits(row)]
        self._numeric = {column for column in self._judged if self._is_numeric(column)}

    def fits(self, row: Row) -> bool:
        """Whether a row has the table's width, give or take blank cells at its end."""
        return self._used <= len(row) and is_blank(row[self.width :])

    def start(self) -> int:
        """The header or first row of data: past any titles, comments and names of groups."""
        for row in reversed([i for i in self._full[1:] if i <= _MOST_ROWS_ABOVE]):
            if self._follows_preamble(row) and (self._has_known_names(row) or self._is_names(row)):
                return row
        return next((row for row in self._full if not self._is_title(row)), self._full[0])

    def is_header(self, row: int) -> bool:
        if self._has_known_names(row):
            return True
        cells = self._rows[row]
        words = [column for column in self._judged if is_word(cells[column])]
        fresh = [column for column in words if not self._is_value(row, column)]
        if row == self._full[-1]:
            return len(fresh) == len(filled(cells)) and not self._expected.is_to_predict
        if not self._numeric:
            judged = len(self._judged)
            needed = judged if self._expected.is_to_predict else judged // 2 + 1
            return len(fresh) >= needed or self._has_numbered_names(row)
        for_header = sum(c in self._numeric and not is_gap_in_numbers(cells[c]) for c in fresh)
        against = len(words) - len(fresh) + sum(is_figure(cells[c]) for c in self._numeric)
        return for_header >= max(1, against) or self._has_numbered_names(row)

    def has_row_names(self) -> bool:
        """Whether the first column numbers the rows, or gives each a word of its own."""
        cells = [self._rows[i][0].strip() for i in self._full]
        are_rising = all(map(str.isdecimal, cells)) and cells == sorted(cells, key=float)
        return len(set(cells)) == len(cells) > 2 and (are_rising or all(map(is_word, cells)))

    def _follows_preamble(self, row: int) -> bool:
        above = [i for i in self._full if i < row]
        if not self._numeric:
            return all(self._is_title(i) or is_comment(self._rows[i]) for i in above)
        if is_blank(self._rows[row - 1]):
            return not any(self._is_names(i) and self._is_data(i + 1) for i in above)
        # Padded titles and names of groups say less than the names below them.
        size = len(set(filled(self._rows[row])))
        return all(
            is_comment(self._rows[i]) or len(set(filled(self._rows[i]))) < size for i in above
        )

    def _is_title(self, row: int) -> bool:
        """A spreadsheet pads a title to the table's width."""
        cell, *others = filled(self._rows[row])
        if others or self._used == 1 or not is_word(cell):
            return False
        column = self._rows[row].index(cell)
        is_row_to_predict = self._expected.is_to_predict and not self._expected.names
        return column <= 1 and not is_row_to_predict and not self._is_value(row, column)

    def _is_data(self, row: int) -> bool:
        return row in self._full and all(is_figure(self._rows[row][c]) for c in self._numeric)

    def _is_names(self, row: int) -> bool:
        cells = self._rows[row]
        columns = [column for column in self._judged if cells[column].strip()]
        return (
            2 * len(columns) > len(self._judged)
            and all(is_word(cells[c]) and not self._is_value(row, c) for c in columns)
            and self.is_header(row)
        )

    def _has_known_names(self, row: int) -> bool:
        cells = self._rows[row]
        known = [c for c, cell in enumerate(cells) if name_key(cell) in self._expected.name_keys]
        if 2 * len({cells[column] for column in known}) > len(filled(cells)) + 1:
            return True
        return any(is_word(cells[column]) and not self._is_value(row, column) for column in known)

    def _has_numbered_names(self, row: int) -> bool:
        """Rising whole numbers, such as positions or years, in a row that cannot be data."""
        cells = [self._rows[row][column].strip() for column in self._judged]
        numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 10]
        steps = [b - a for a, b in pairwise(numbers)]
        if not steps or min(steps) < 1 or (len(set(steps)) > 2 and len(steps) < 10):
            return False
        if len(numbers) < sum(map(is_figure, cells)) or steps[0] > len(steps) == 1:
            return False
        return any(self._is_out_of_place(row, column) for column in self._judged)

    def _is_out_of_place(self, row: int, column: int) -> bool:
        cell, below = self._rows[row][column], Counter(self._below(row, column))
        if is_gap_in_numbers(cell) or self._is_value(row, column):
            return False
        if all(map(is_word, below)) if is_figure(cell) else column in self._numeric:
            return True
        return min(below.values()) > 2 and below.total() >= 10

    def _below(self, row: int, column: int) -> list[str]:
        return [self._rows[i][column].strip().casefold() for i in self._full if i > row]

    def _is_value(self, row: int, column: int) -> bool:
        """Whether a cell is a known value, or comes again below other than in a second header."""
        cells = self._rows[row]
        if is_word(cells[column]) and value_key(cells[column]) in self._expected.value_keys:
            return True
        repeats = sum(self._rows[i] == cells for i in self._full if i > row)
        if not self._numeric and not self._is_second_header(cells, repeats):
            repeats = 0
        return self._below(row, column).count(cells[column].strip().casefold()) > repeats

    def _is_second_header(self, cells: Row, repeats: int) -> bool:
        """Rows of words recur too, but not rarely and with no cell that another row shares."""
        others = [self._rows[i] for i in self._full if self._rows[i] != cells]
        return (
            len(self._judged) > 2
            and len(others) >= 10 * repeats
            and not any(other[c] == cells[c] for other in others for c in self._judged)
        )

    def _is_numeric(self, column: int) -> bool:
        cells = [self._rows[i][column] for i in self._full[1:][-20:]]
        figures = sum(map(is_figure, cells))
        return figures > 0 and 2 * figures >= sum(not is_gap_in_numbers(cell) for cell in cells)


def _extent(row: Row) -> int:
    return next((i for i in range(len(row), 0, -1) if row[i - 1].strip()), 0)
