"""Finding the column that names who or what was measured more than once."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..copying import row_keys
from ..measures import intraclass_correlations, means_by, standardised_ranks
from ..sampling import evenly, sample_rows
from ..spelling import words
from ..table import Table
from .categories import Categories
from .groups import Groups, by_stem, grouped
from .numerals import Numbers
from .parsing import Parsed, as_numbers
from .screening import is_named_as_id
from .times import is_named_as_time

_INDIVIDUAL = re.compile(
    r"(subj|subject|patient|participant|person|individual|volunteer|respondent|donor|speaker"
    r"|writer|user|customer|client|student|player|animal|mouse|rat|specimen)"
    r" ?(id|code|no|nr|nbr|num|number|name)?|(child|family|household) ?(id)"
)
_MOST_ROWS, _MOST_COLUMNS = 20_000, 32
_FEW, _SEVERAL, _MANY = 3, 10, 20
_PURE, _ALIKE, _SOMEWHAT_ALIKE = 0.85, 0.35, 0.1


class Entity(NamedTuple):
    """A column whose values are people or things, each with several rows."""

    groups: Groups
    is_certain: bool  # They are individuals, or each has one label, so a model must not know them.
    is_panel: bool  # An entity and the table's time together name each row.


def may_name_groups(name: str) -> bool:
    return is_named_as_id(name) or bool(_INDIVIDUAL.fullmatch(words(name))) or words(name) == "name"


def find_entity(
    table: Table,
    candidates: dict[int, Parsed],
    features: dict[int, Parsed],
    y: np.ndarray,
    times: np.ndarray | None,
) -> Entity | None:
    """The best attested one. Of two levels that each decide the label, it is the coarser."""
    # A table's only feature is what there is to learn from.
    columns = {i: c for i, c in candidates.items() if len(features) > (i in features)}
    if not (groupings := list(islice(_groupings(table, columns), 2 * _MOST_COLUMNS))):
        return None
    sample = _Sample(features, y, times)
    judged = [sample.judged(table.names[g.index], columns[g.index], g) for g in groupings]
    found = [entity for _, entity in sorted(filter(None, judged), key=lambda one: -one[0])]
    coarser = [e for e in found if e.is_certain and _contains(e.groups, found[0].groups)]
    return min(coarser or found[:1], key=lambda entity: entity.groups.count, default=None)


def _groupings(table: Table, columns: dict[int, Parsed]) -> Iterator[Groups]:
    """By each column of text or whole numbers whose values, or their stems, recur."""
    rows = sample_rows(len(table.row_numbers), most=_MOST_ROWS)
    for index in sorted(columns, key=lambda i: not may_name_groups(table.names[i])):
        column, name = columns[index], table.names[index]
        is_whole = isinstance(column, Numbers) and not (table.is_matrix or column.unit)
        if is_named_as_time(name) or not (is_whole or isinstance(column, Categories)):
            continue
        values = as_numbers(column)[rows]
        if np.any(values % 1 > 0) or np.isnan(values).mean() > 0.5:
            continue
        if may_name_groups(name) or _evenness(values[~np.isnan(values)]) >= 1 / 3:
            groups = by_stem(index, column) or grouped(column, index)
            if 2 <= groups.count <= 0.95 * len(groups.codes):
                yield groups


def _evenness(values: np.ndarray) -> float:
    """1 if all are equally common. Categories have a few common values and many rare ones."""
    sizes = np.unique(values, return_counts=True)[1]
    return float(sizes.mean() ** 2 / np.mean(sizes**2))


def _contains(coarse: Groups, fine: Groups) -> bool:
    pairs = len(np.unique(fine.codes.astype(np.int64) * coarse.count + coarse.codes))
    return pairs == fine.count >= 2 * coarse.count


def _equal_pairs(values: np.ndarray) -> float:
    counts = np.unique(values, return_counts=True)[1]
    return float(counts @ (counts - 1) / 2)


class _Sample:
    """Some rows of a table. Copies are left out, as they are alike whichever column is asked."""

    def __init__(
        self, features: dict[int, Parsed], y: np.ndarray, times: np.ndarray | None
    ) -> None:
        rows = sample_rows(len(y), most=_MOST_ROWS)
        self._indices = np.array([-1, *features])[[0, *1 + evenly(len(features), _MOST_COLUMNS)]]
        values = np.column_stack(
            [y[rows], *(as_numbers(features[i])[rows] for i in self._indices[1:])]
        )
        distinct = np.unique(row_keys(values, y[rows]), return_index=True)[1]
        self._rows, self._ranks = rows[distinct], standardised_ranks(values[distinct])
        # A good predictor also brings amounts close, so those have to be equal.
        self._purity = 0.999 if y.dtype.kind == "f" else _PURE
        # Where there is no time, a dose or an age can take its place, among many entities.
        numbers = self._ranks[:, [isinstance(features.get(i), Numbers) for i in self._indices]]
        settings = [column for column in numbers.T if _FEW <= len(np.unique(column)) <= _MANY]
        self._occasions = settings[:8] if times is None else [times[self._rows]]
        self._is_timed = times is not None

    def judged(self, name: str, column: Parsed, groups: Groups) -> tuple[float, Entity] | None:
        """With the weight of the evidence, if there is enough."""
        is_number, values = isinstance(column, Numbers), as_numbers(column)
        sizes = np.bincount(groups.codes[is_filled := ~np.isnan(values)])
        count, levels = np.count_nonzero(sizes), list(filter(None, groups.naming.names[:1000]))
        is_coded = sum(not re.search(r"\d", level) for level in levels) <= len(levels) / 10
        # "subject" may be maths or history, and "grade_id" a handful of grades.
        match = not groups.naming.by_stem and _INDIVIDUAL.fullmatch(words(name))
        is_individual = bool(match and count >= (_FEW if is_coded or match[2] else _MANY))
        is_id = is_named_as_id(name) and count >= _MANY and not groups.naming.by_stem
        is_id &= name.lower().endswith("id") or 2 * count > sizes.sum()  # "NO" may be a gas.

        filled = is_filled[self._rows]
        codes = (values if is_number else groups.codes)[self._rows][filled]
        x = self._ranks[filled][:, self._indices != groups.index]
        shares = intraclass_correlations(codes, x, are_ordered=is_number)
        # The lower median: one column that merely restates this one is no evidence.
        alike = np.quantile(shares[1:], 0.5, method="lower") if shares[1:].size else 0
        # Jobs and postcodes are alike in much too, but they are large, uneven and in no order.
        is_planned = np.bincount(sizes)[1:].max() >= 0.8 * count or may_name_groups(name)
        is_even, size = _evenness(groups.codes[is_filled]) >= 2 / 3, sizes.sum() / count
        is_listed = is_planned or np.count_nonzero(np.diff(groups.codes[is_filled])) < count
        is_listed |= size <= _SEVERAL or (is_even and size <= count)
        is_alike = alike >= _ALIKE and is_listed and (is_planned or is_coded)
        decides = intraclass_correlations(codes, x[:, :1], False)[0] >= self._purity
        is_apart = alike >= _SOMEWHAT_ALIKE or (shares[0] >= 0.5 and (is_planned or is_coded))
        is_pure = bool(decides and is_apart and (is_listed or is_even))
        if groups.naming.by_stem:  # No feature is lost by these, so less evidence will do.
            is_alike = count > _FEW and max(alike, shares[0]) >= _SOMEWHAT_ALIKE
        elif not _SEVERAL <= count <= sizes.sum() / 2:
            is_alike = is_pure = False

        def is_crossed(times: np.ndarray) -> bool:
            apart = _apart_in_panel(codes, times[filled], x, is_number)
            return bool(apart[0] >= _SOMEWHAT_ALIKE or (decides and apart.max() >= _SOMEWHAT_ALIKE))

        crosses = (self._is_timed or count >= _MANY) and any(map(is_crossed, self._occasions))
        is_panel = crosses and self._is_timed and not groups.naming.by_stem
        weight = 16 * is_individual + 8 * is_pure + 4 * is_id + 2 * crosses + is_alike
        entity = Entity(groups, bool(is_individual or decides), bool(is_panel))
        return (float(weight + alike), entity) if weight else None


def _apart_in_panel(
    codes: np.ndarray, times: np.ndarray, x: np.ndarray, are_ordered: bool
) -> np.ndarray:
    """In each column, how far entities differ at one time; 0 unless the two name each row."""
    entity, time = (np.unique(values, return_inverse=True)[1] for values in (codes, times))
    by_chance = _equal_pairs(entity) * _equal_pairs(time) / max(1, len(time) ** 2 / 2)
    if by_chance < _SEVERAL or _equal_pairs(entity * len(time) + time) > by_chance / 10:
        return np.zeros(1)
    return intraclass_correlations(entity, x - means_by(time, x)[time], are_ordered)
