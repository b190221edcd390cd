"""A table as every reader gives it: named columns whose meaning is not yet decided."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from ..errors import InputError, unknown
from ..sparse.matrices import Matrix
from .options import ColumnName, between_commas
from .spelling import name_key, quoted, tidy

Cells = np.ndarray | list[str]
"""A column's values: numbers or booleans that the source typed as such, or else text."""

_THREE_DECIMALS = re.compile(r"-?\d+\.\d{3}")


class Text:
    """A column of text in one buffer, a fifth of the size of as many Python strings."""

    def __init__(self, cells: Sequence[str] = ()) -> None:
        self._buffer = bytearray()
        self.extend(cells)

    def extend(self, cells: Sequence[str]) -> None:
        if not cells:
            return
        joined = "\0".join(cells)
        if joined.count("\0") >= len(cells):
            joined = "\0".join(cell.replace("\0", "") for cell in cells)
        self._buffer += joined.encode(errors="replace") + b"\0"

    def cells(self) -> list[str]:
        return self._buffer.decode().split("\0")[:-1]

    def is_blank(self) -> bool:
        return re.search(rb"[^\0\s]", self._buffer) is None


@dataclass(frozen=True, slots=True)
class InMatrix:
    """A column that stays in its table's sparse `matrix`."""

    column: int


Column = np.ndarray | Text | InMatrix


def cell_text(value: object) -> str:
    """A typed value as text that reads back as the same value."""
    if not isinstance(value, float | np.floating):
        return "" if value is None else str(value)
    text = repr(float(value)).removesuffix(".0").replace("nan", "")
    # A fourth decimal keeps 1.234 from ever being taken for a thousand and more.
    return text + "0" if _THREE_DECIMALS.fullmatch(text) else text


def as_text(cells: Cells) -> list[str]:
    if isinstance(cells, list):
        return cells
    distinct, codes = np.unique(cells, return_inverse=True)
    return np.array([cell_text(value) for value in distinct.tolist()], object)[codes].tolist()


def _sliced(column: Column, rows: slice) -> Column:
    if isinstance(column, InMatrix):
        return column
    return Text(column.cells()[rows]) if isinstance(column, Text) else column[rows]


def column_names(header: Sequence[str]) -> list[str]:
    """A distinct name for each column; a blank one is named by its position."""
    names: dict[str, None] = {}
    uses: Counter[str] = Counter()
    for position, cell in enumerate(header, 1):
        name = base = tidy(cell) or f"column {position}"
        while name in names:
            uses[base] += 1
            name = f"{base} ({uses[base] + 1})"
        names[name] = None
    return list(names)


@dataclass
class Table:
    source: str
    names: list[str]
    columns: list[Column]
    row_numbers: np.ndarray
    """What messages call each row."""
    row_noun: str = "row"
    named: bool = True
    target: int | None = None
    """The column of labels, where the source says which it is."""
    categorical: frozenset[int] = frozenset()
    no_features: frozenset[int] = frozenset()
    """The columns that the source declares not to be inputs."""
    separator: str | None = None
    """None for anything but a text file, and empty for a file of one column."""
    is_text: bool = False
    """Whether even numbers come as text."""
    is_matrix: bool = False
    """Whether these are arrays made for learning, and so hold no identifiers or totals."""
    is_sparse: bool = False
    """Whether a column that is absent holds zeros."""
    matrix: Matrix = None
    """The sparse columns, as a CSC array."""
    is_images: bool = False
    """Whether the columns are the pixels of pictures."""
    shape: tuple[int, ...] | None = None
    """One example's shape, where it has several axes."""
    test_rows: int = 0
    """How many of the last rows came as a test part."""
    row_sources: np.ndarray | None = None
    """Of several tables made one: the source of each row that was read."""
    notices: list[str] = field(default_factory=list)
    _kept: np.ndarray | None = None
    _headings: dict[str, str] = field(default_factory=dict)

    def name_columns(self, header: Sequence[str]) -> None:
        self.names = column_names(header)
        self._headings = dict(zip(self.names, map(tidy, header), strict=True))

    def declare_roles(self, targets: list[int], others: list[int]) -> None:
        """The first of `targets` is the target, and none of these columns is a feature."""
        self.target = targets[0] if targets else None
        self.no_features = frozenset(targets + others)

    def refuse_twins(self, names: Iterable[str], known: Container[str] = ()) -> None:
        """Refuse a name that heads several columns, unless each of them is `known`."""
        twins = {base: name for name, base in self._headings.items() if base != name not in known}
        for name in names:
            if name in twins:
                raise InputError(
                    f"{name!r} is ambiguous: it names columns {self.names.index(name) + 1} and "
                    f"{self.names.index(twins[name]) + 1} of {self.source}. Rename or remove one. "
                    "An option can also give a column by its position."
                )

    def keep_rows(self, mask: np.ndarray) -> None:
        if not mask.all():
            kept = np.ones(len(mask), bool) if self._kept is None else self._kept
            kept[np.flatnonzero(kept)[~mask]] = False
            self._kept, self.row_numbers = kept, self.row_numbers[mask]

    @property
    def rows_read(self) -> int:
        """How many rows there were before any was left out."""
        return len(self.row_numbers if self._kept is None else self._kept)

    def kept(self, values: np.ndarray) -> np.ndarray:
        """Of a value for each row that was read, those of the rows that remain."""
        return values if self._kept is None else values[self._kept]

    def take(self, index: int) -> Cells:
        """Hand over a column, once, so that a large table shrinks as it is parsed."""
        cells, self.columns[index] = self.peek(index), Text()
        return cells

    def peek(self, index: int) -> Cells:
        column = self.columns[index]
        if isinstance(column, InMatrix):
            return self.kept(self.matrix[:, [column.column]].toarray().ravel())
        cells = column.cells() if isinstance(column, Text) else column
        if not isinstance(cells, list):
            return self.kept(cells)
        return cells if self._kept is None else list(compress(cells, self._kept))

    def parts(self) -> tuple["Table", "Table | None"]:
        """The training rows, and the test part if the source has one."""
        if not self.test_rows:
            return self, None
        first = self.rows_read - self.test_rows
        test = self._part(slice(first, None), f"the test part of {self.source}")
        return self._part(slice(first), self.source), test if len(test.row_numbers) else None

    def _part(self, rows: slice, source: str) -> "Table":
        is_inside = np.zeros(self.rows_read, bool)
        is_inside[rows] = True
        return replace(
            self,
            source=source,
            names=list(self.names),
            columns=[_sliced(column, rows) for column in self.columns],
            matrix=None if self.matrix is None else self.matrix[rows],
            row_numbers=self.row_numbers[self.kept(is_inside)],
            test_rows=0,
            notices=[] if rows.start else self.notices,
            _kept=None if self._kept is None else self._kept[rows],
        )

    def drop_margins(self) -> None:
        """Remove blank, unnamed columns: after trailing separators, or left of a sheet's table."""
        while self.columns and self._is_margin(len(self.columns) - 1):
            del self.names[-1], self.columns[-1]
        left = next((i for i in range(len(self.columns)) if not self._is_margin(i)), 0)
        if left and self.separator is None:
            del self.columns[:left]
            self.name_columns([self._headings.get(name, name) for name in self.names[left:]])

    def _is_margin(self, index: int) -> bool:
        column = self.columns[index]
        return self.is_unnamed(index) and isinstance(column, Text) and column.is_blank()

    def is_unnamed(self, index: int) -> bool:
        return self.names[index] == f"column {index + 1}"

    def describe_row(self, row: int) -> str:
        """With its source, if the rows have several."""
        own = "" if self.row_sources is None else f"{self.kept(self.row_sources)[row]}, "
        return f"{own}{self.row_noun} {self.row_numbers[row]}"

    def place(self, row: int, column: int | None = None) -> str:
        where = f"{self.source}, " * (self.row_sources is None) + self.describe_row(row)
        return where if column is None else f"{where}, {self.describe(column)}"

    def describe(self, index: int) -> str:
        return self.names[index] if self.is_unnamed(index) else f"column {self.names[index]!r}"

    def find(self, names: Sequence[str]) -> dict[str, int]:
        """The columns that have these names: exactly or, failing that, case and spaces aside."""
        exact = {name: index for index, name in enumerate(self.names)}
        claimed = set(names)
        alike = defaultdict(list)
        for name in self.names:
            if name not in claimed:
                alike[name_key(name)].append(name)
        found = {}
        for name in names:
            matches = [name] if name in exact else alike[name_key(name)]
            if len(matches) > 1:
                raise InputError(
                    f"{name!r} could be any of the columns {quoted(matches)} of {self.source}. "
                    "Spell it exactly as one of them."
                )
            if matches:
                found[name] = exact[matches[0]]
        return found

    def indices(self, columns: Iterable[ColumnName]) -> set[int]:
        """Of several columns. A name with commas that no column has is a list of names."""
        lists = (
            between_commas(c) if isinstance(c, str) and "," in c and not self.find([c]) else [c]
            for c in columns
        )
        return {self.index(column) for listed in lists for column in listed}

    def index(self, column: ColumnName) -> int:
        """The column that a user means by a name, or by a position from 1."""
        text = str(column).strip()
        if isinstance(column, str) and (found := self.find([text])):
            self.refuse_twins([self.names[found[text]]])
            return found[text]
        is_position = re.fullmatch(r"-?\d{1,9}", text)
        if is_position and 1 <= int(text) <= len(self.names):
            return int(text) - 1
        if is_position or not self.named:
            reason = "" if is_position else ": it was read as having no header"
            raise InputError(
                f"{self.source} has no column {column!r}{reason}. "
                f"Give a position from 1 to {len(self.names)}."
            )
        raise unknown("column", text, self.names)
