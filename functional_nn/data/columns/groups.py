"""Who or what each row measures, from a column or an array."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import InputError
from ..readers.arrays import as_column
from ..spelling import counted
from ..table import Table, Text, as_text, cell_text
from .categories import Categories, match_levels, read_categories
from .parsing import Parsed, as_numbers

_STEM_AND_SUFFIX = re.compile(r"(.+\D)(\d+)(?:\.[a-zA-Z]\w*)?|(.*\d[_-]?)([a-zA-Z])")


@dataclass(frozen=True)
class GroupNames:
    """What each group is called, so that it is known again among test rows. A gap is ""."""

    names: tuple[str, ...]
    by_stem: bool = False

    def extended(self, cells: list[str]) -> tuple[np.ndarray, "GroupNames"]:
        """The groups of more rows, with new ones numbered after the known ones."""
        found = read_categories(cells)
        levels = found.levels
        if self.by_stem:
            known = set(self.names)
            levels = [level if level in known else _stem_and_suffix(level)[0] for level in levels]
        matches = match_levels(levels, list(self.names))
        matched = np.array([*matches, -1])[found.codes]
        is_new = matched < 0
        names = [*levels, ""]
        new = grouped(read_categories([names[code] for code in found.codes[is_new]]))
        matched[is_new] = len(self.names) + new.codes
        return matched.astype(np.int32), GroupNames(self.names + new.naming.names, self.by_stem)


@dataclass(frozen=True)
class Groups:
    """`codes` count from 0, in order of first appearance. `index` is -1 for an array."""

    codes: np.ndarray
    naming: GroupNames
    index: int

    @property
    def count(self) -> int:
        return len(self.naming.names)

    @property
    def reason(self) -> str:
        stems = ", named by the stem of its values" * self.naming.by_stem
        return f"an identifier of {counted(self.count, 'group')} of rows{stems}"


def group_cells(table: Table, given: Any) -> list[str]:
    """An array of groups as text, for the rows that the table has kept."""
    values = np.asarray(given)
    if values.shape != (table.rows_read,):
        raise InputError(
            f"groups has the shape {values.shape}, and {table.source} has {table.rows_read:,} "
            "rows. Give a column's name, or one value for each row."
        )
    cells = as_column(table.kept(values), "groups")
    return cells.cells() if isinstance(cells, Text) else as_text(cells)


def by_stem(index: int, column: Parsed) -> Groups | None:
    """Groups from values such as 309_1 and 309_2: each is new, but both of its parts recur."""
    if not isinstance(column, Categories) or len(column.levels) <= 0.9 * len(column.codes):
        return None
    most = len(column.levels) / 2
    stems: dict[str, int] = {}
    codes, suffixes, unmatched = [], set(), 0
    for level in column.levels:
        stem, suffix = _stem_and_suffix(level)
        codes.append(stems.setdefault(stem, len(stems)))
        suffixes.add(suffix)
        unmatched += not suffix
        if max(len(suffixes), unmatched) > most:
            return None
    if not 2 <= len(stems) <= 1.6 * most:
        return None
    return grouped(Categories(np.array([*codes, -1])[column.codes], list(stems), []), index, True)


def _stem_and_suffix(value: str) -> tuple[str, ...]:
    match = _STEM_AND_SUFFIX.fullmatch(value)
    return tuple(filter(None, match.groups())) if match else (value, "")


def grouped(column: Parsed, index: int = -1, are_stems: bool = False) -> Groups:
    """A group for each value. A row with a gap is a group by itself."""
    values = as_numbers(column)
    _, first, codes = np.unique(values, return_index=True, return_inverse=True, equal_nan=False)
    rows = np.sort(first)
    if isinstance(column, Categories):
        names = [column.levels[code] if code >= 0 else "" for code in column.codes[rows]]
    else:
        names = ["" if np.isnan(value) else cell_text(value) for value in values[rows].tolist()]
    in_order = np.argsort(np.argsort(first))[codes].astype(np.int32)
    return Groups(in_order, GroupNames(tuple(names), are_stems), index)
