"""A table of the page, and the width below which its rows become cards."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

_PADDING = 0.8  # Of a cell, in ems, as report.css has it.
_NAME = 7  # Ems in which a name of many words still reads well.


@dataclass(frozen=True)
class Row:
    """`shares` shade the cells, from 0 to 1. `kind` is a class of report.css."""

    name: object
    cells: Sequence[object]
    kind: str = ""
    link: str = ""
    shares: Sequence[float] = ()


@dataclass(frozen=True)
class PageTable:
    """Cells are numbers that stay on one line, unless `kind` is "words".

    In an "upright" table, the headings over the cells run up the page. In a card, `of_row` goes
    before its name and `of_cell` before each heading, where those could be taken for numbers.
    """

    headings: Sequence[object]
    rows: Sequence[Row]
    kind: str = ""
    of_row: str = ""
    of_cell: str = ""

    @property
    def width(self) -> int:
        """The ems that it needs with no word broken, in a wide font."""
        names = [self.headings[0], *(row.name for row in self.rows)]
        total = max(_widest(_words(names)), min(_NAME, _widest(names)))
        for heading, cells in self._columns:
            over = 1.5 if self.kind == "upright" else 1.1 * _widest(_words([heading]))  # In bold.
            total += max(over, cells)
        return math.ceil(total + _PADDING * len(self.headings))

    @property
    def cell_width(self) -> int:
        """In a card, the ems in which most cells fit beside their headings."""
        widths = sorted(
            _widest([f"{self.of_cell}{heading}:"]) + cells for heading, cells in self._columns
        )
        return math.ceil(widths[2 * len(widths) // 3] + 2 * _PADDING)

    @cached_property
    def _columns(self) -> list[tuple[object, float]]:
        """Each heading after the first, with the ems that its cells need."""
        columns = zip(self.headings[1:], *(row.cells for row in self.rows), strict=True)
        split = _words if self.kind == "words" else list
        return [(heading, _widest(split(cells))) for heading, *cells in columns]


def _words(texts: Iterable[object]) -> list[str]:
    """A line may break at a space, or after a hyphen between two letters."""
    return [word for text in texts for word in re.split(r"\s|(?<=[a-z]-)(?=[a-z])", str(text))]


def _widest(texts: Iterable[object]) -> float:
    return max((sum(map(_ems, str(text))) for text in texts), default=0)


def _ems(letter: str) -> float:
    if letter in " .,-/ijlrtf":
        return 0.4
    return 1 if letter in "%@mwMW" or ord(letter) > 0x2FFF else 0.8 if letter.isupper() else 0.65
