"""Choosing how to split a table, from how its rows depend on each other."""

from typing import Any, NamedTuple

import numpy as np

from ..data import Dataset, dependence
from ..data.dependence import Neighbours
from ..data.encoding import DateColumn
from ..data.options import remedy
from ..errors import InputError, unknown
from .splitters import Blocks, Custom, Forward, Shuffled

KINDS = ("shuffled", "groups", "blocks", "forward", "prequential")
_LEAST_STRETCHES = 10
_MOST_UNLEARNED = 0.1  # Of the tested rows, that may be of a class which no earlier row has.


class Strategy(NamedTuple):
    kind: str
    splitter: Shuffled
    reason: str  # It goes on from "5 x 5 folds".
    scope: str  # The sentences that say what the scores are for.
    stretch: float = 1  # How many neighbouring rows tell as much as one independent row.

    def units_in(self, rows: np.ndarray) -> float:
        """How many independent units of equal size these rows are worth."""
        sizes = np.bincount(self.splitter.unit[rows]).astype(float)
        units = len(rows) ** 2 / (sizes @ sizes)
        return min(units, max(_LEAST_STRETCHES, len(rows) / self.stretch))


def split_kind(split: Any) -> str:
    """The name of what the user asked for, or "" for the default."""
    if split is None:
        return ""
    if not isinstance(split, str):
        if not callable(getattr(split, "split", None)):
            raise InputError(f"split is one of {', '.join(KINDS)}, or a scikit-learn splitter.")
        return "custom"
    if (kind := split.strip().casefold()) not in KINDS:
        raise unknown("split", split, KINDS)
    return kind


def labels_of(y: np.ndarray, is_regression: bool) -> np.ndarray:
    return np.zeros(len(y), np.int32) if is_regression else y


def choose_strategy(data: Dataset, split: Any) -> Strategy:
    """The strategy that was asked for, or else by groups, by time, in blocks or shuffled."""
    kind, rows = split_kind(split), np.arange(len(data.y))
    known = len(rows) - data.test_rows
    labels = labels_of(data.y, data.task == "regression")
    if kind == "shuffled":
        scope = f"The score is for more rows like these{_of_known(data)}."
        return Strategy(kind, Shuffled(labels, rows), "of single shuffled rows, as asked", scope)
    if kind == "custom":
        usual = choose_strategy(data, None)
        arguments = data.x, data.y, data.groups
        splitter = Custom(labels, usual.splitter.unit, split, arguments, usual.splitter)
        scope = "The score is for rows such as your splitter holds out."
        return Strategy(
            kind, splitter, f"by {type(split).__name__}, as asked", scope, usual.stretch
        )

    copies = dependence.copies(data.x, data.y)
    unit, counted = (rows, "") if copies is None else (copies, _count_copies(copies[:known]))
    if data.groups is not None and kind in ("", "groups"):
        unit = data.groups if copies is None else _joined(data.groups, copies)
        reason = _about_groups(data) + counted
        return Strategy("groups", Shuffled(labels, unit), reason, _for_new_groups(data))
    if kind == "groups":
        raise InputError(
            f"No column of {data.source} was found to name groups. Name one with --groups COL "
            "(groups= in Python)."
        )
    serial = dependence.is_serial(data.training_part())
    if kind or serial or data.entity_column:
        strategy = _in_order(data, kind, serial, labels, unit)
        return strategy._replace(reason=strategy.reason + counted)
    reason = "of shuffled rows, as no column names groups and neighbours are not alike"
    scope = "The score is for new rows like these."
    if any(isinstance(c, DateColumn) and c.name == data.time_column for c in data.encoding.columns):
        scope += f" For later ones by {data.time_column!r}, pass {remedy('split', 'forward')}."
    return Strategy("shuffled", Shuffled(labels, unit), reason + counted, scope)


def _in_order(
    data: Dataset, kind: str, serial: Neighbours | None, labels: np.ndarray, unit: np.ndarray
) -> Strategy:
    """Forward or in blocks. For a dated series, new data are later data."""
    is_panel = data.entity_column is not None
    times = data.times if kind == "forward" or is_panel or not serial or serial.column else None
    place = np.arange(len(labels)) if times is None else np.unique(times, return_inverse=True)[1]
    order = "the file's order" if times is None else f"the order of {data.time_column!r}"
    stretch = stretch_of(serial)
    why = (
        f"the time and {data.entity_column!r} together name each row"
        if is_panel
        else "neighbouring rows are alike"
    )
    why = "as asked" if kind else f"because {why}"
    forward = Forward(labels, unit, place)
    if kind == "forward" or (not kind and times is not None and _can_learn_ahead(forward, data)):
        scope = f"The score is for the stretch that comes next in {order}{_of_known(data)}."
        if is_panel:
            scope += f" For new ones, pass {remedy('groups', str(data.entity_column))}."
        elif not kind:
            scope += f" For gaps within it, pass {remedy('split', 'blocks')}."
        reason = f"in {order}, each after all that it was trained on, {why}"
        return Strategy("forward", forward, reason, scope, stretch)
    scope = f"The score is for other stretches like these{_of_known(data)}."
    if not kind and times is None:
        scope += f" If the order of the rows means nothing, pass {remedy('split', 'shuffled')}."
    return Strategy(
        "blocks", Blocks(labels, unit, place), f"in blocks of {order}, {why}", scope, stretch
    )


def stretch_of(serial: Neighbours | None) -> float:
    """How many neighbouring rows tell as much as one independent row."""
    alike = min(max(serial.autocorrelation, 0), 0.999) if serial else 0
    return (1 + alike) / (1 - alike)


def _can_learn_ahead(forward: Forward, data: Dataset) -> bool:
    """Not if the classes were collected one after another, or there are few times."""
    known, labels = np.arange(len(data.y) - data.test_rows), forward.labels
    row_splits = forward.split(known, 5, np.random.default_rng(0))
    unlearned = [np.mean(~np.isin(labels[test], labels[before])) for before, test in row_splits]
    return len(row_splits) >= 4 and bool(np.mean(unlearned) <= _MOST_UNLEARNED)


def _of_known(data: Dataset) -> str:
    column = data.group_column or data.entity_column
    return f", with known values of {column!r}" if column else ""


def _for_new_groups(data: Dataset) -> str:
    if (column := data.group_column) is None:
        return "The score is for new groups."
    named, rows, option = "values", "more rows", remedy("categorical", column)
    if data.entity_column:
        rows, option = f"later rows by {data.time_column!r}", remedy("split", "forward")
    elif data.group_names and data.group_names.by_stem:
        named, option = "stems", remedy("split", "shuffled")
    return f"The score is for new {named} of {column!r}. For {rows} of known ones, pass {option}."


def _count_copies(copies: np.ndarray) -> str:
    count = len(copies) - len(np.unique(copies))
    are = "row is a copy of another" if count == 1 else "rows are copies of others"
    return f"; {count:,} {are}, and copies stay together" * (count > 0)


def _about_groups(data: Dataset) -> str:
    groups = data.training_part().groups
    assert groups is not None
    named = f"of {data.group_column!r}" if data.group_column else "that were given"
    why = ", so that scores are for new groups" * (not data.test_rows)
    return f"by the {len(np.unique(groups)):,} groups {named}{why}"


def _joined(groups: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Groups that share a copied row are one unit."""
    from scipy.sparse import coo_array, csgraph

    size = int(groups.max()) + int(copies.max()) + 2
    links = coo_array((np.ones(len(groups)), (groups, size - 1 - copies)), shape=(size, size))
    return csgraph.connected_components(links, directed=False)[1][groups]
