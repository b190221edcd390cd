"""Which columns are features, which say who was measured or when, and which are left out."""

from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from .columns import screening
from .columns.categories import Categories, read_categories
from .columns.dates import is_date
from .columns.decimals import settle_decimals
from .columns.groups import Groups, by_stem, group_cells, grouped
from .columns.numerals import Numbers
from .columns.parsing import Parsed, as_numbers, parse_column
from .columns.repeated_measures import Entity, find_entity, may_name_groups
from .columns.target import Target
from .columns.times import find_times, is_named_as_time
from .columns.words import FREE_TEXT, Words, is_prose, read_words
from .encoding import MOST_DENSE_LEVELS
from .leaks import renames_target, rescales_target
from .measures import as_targets, foretold_share, standardised_ranks, unexplained
from .options import ReadOptions
from .sampling import evenly, sample_rows
from .table import InMatrix, Table, as_text

ASKED = "asked to be left out"
_DECLARED = "declared by the file to be no feature"
_RENAMED = "the target under other names: each class has one value of it"
_RESCALED = "a copy of the target, in its own units or in others"
_TELLING = 0.03  # Of the variance that the other columns leave.

Used = Parsed | Words | InMatrix


@dataclass(frozen=True)
class Selection:
    used: dict[int, Used]
    kept: set[int]  # The columns for which the user overrules every guess.
    dropped: dict[str, str]
    decimal: str | None
    groups: Groups | None
    times: np.ndarray | None
    time_column: str | None
    entity_column: str | None


def select(table: Table, asked: ReadOptions, target: Target, intact: bool, split: str) -> Selection:
    """Parse every column but the target, and decide what each is for.

    If the examples are to stay `intact`, only the user takes a column from the features.
    """
    drop, texts = table.indices(asked.drop), table.indices(asked.text)
    categorical = table.indices(asked.categorical) | texts
    keep = table.indices(asked.keep) | categorical
    grouping = _group_index(table, asked, target.index)
    declared = table.no_features - keep - {target.index}
    unused = drop | declared | (set() if grouping is None else {grouping} - keep)
    wanted = [i for i in range(len(table.names)) if i != target.index and i not in unused]
    keep |= set(wanted if intact else ())
    # Most sparse columns are nearly constant, and none is judged or left out for it.
    columns = ((i, table.columns[i]) for i in wanted if i not in categorical)
    sparse = {index: column for index, column in columns if isinstance(column, InMatrix)}
    parsed = {i: _parse(table, i, i in categorical, asked) for i in wanted if i not in sparse}
    numbers = {index: column for index, column in parsed.items() if isinstance(column, Numbers)}
    numbers |= {target.index: target.numbers} if target.numbers else {}
    decimal = settle_decimals(table, numbers, asked.decimal) or target.decimal
    if not table.is_matrix:
        screening.refuse_total_sums(table, list(numbers.values()))
    aside = _read_aside(table, unused, grouping, asked)

    reasons = {} if intact else _screen(table, parsed, keep)
    copies = {} if intact else _copies_of_target(_without(parsed, reasons), keep, target)
    reasons |= copies
    unasked = _without(parsed, keep | set(copies))
    prose = {index for index, column in unasked.items() if is_prose(column, index in reasons)}
    times, time_column = find_times(table.names, parsed | aside)
    groups, entity = None, None
    if grouping is not None:
        column = (parsed | aside)[grouping]
        groups = by_stem(grouping, column) or grouped(column, grouping)
    elif asked.groups is not None:
        groups = grouped(read_categories(group_cells(table, asked.groups)))
    else:
        # An identifier may have been left out already, for having too many values.
        named = {i: column for i, column in aside.items() if may_name_groups(table.names[i])}
        features = _without(parsed, reasons)
        if len(features) < 2:  # Then it is the text that may be learned from.
            features |= {index: parsed[index] for index in prose}
        entity = find_entity(table, _without(unasked, prose) | named, features, target.y, times)
    if entity and _is_held_out(entity, split):
        groups = entity.groups
    elif entity and (index := entity.groups.index) in parsed:
        reasons.pop(index, None)
        keep.add(index)
        if isinstance(known := parsed[index], Numbers):
            parsed[index] = read_categories(as_text(known.values))
    if groups and groups.index >= 0 and groups.index not in keep:
        reasons[groups.index] = groups.reason

    # Sentences and very many levels make a table sparse and slow, so they must earn their place.
    usable = _without(parsed, keep | set(reasons))
    costly = prose & set(reasons) | {i for i in usable if _levels(usable[i]) > MOST_DENSE_LEVELS}
    others = _without(parsed, costly | set(reasons))
    is_alone = not sparse and set(others) <= prose
    for index in costly | (prose if is_alone else set()):
        if is_alone or _is_telling(parsed[index], index in prose, others, target.y):
            reasons.pop(index, None)
            texts |= {index} & prose
        else:
            kind = FREE_TEXT if index in prose else "too many categories"
            reasons[index] = f"{kind}: {_levels(parsed[index]):,} values that add little"
    used: dict[int, Used] = {**_without(parsed, reasons), **sparse}
    used |= {index: _words(table, index, parsed[index]) for index in texts & set(used)}
    used = dict(sorted(used.items()))
    reasons |= dict.fromkeys(declared, _DECLARED) | dict.fromkeys(drop, ASKED)
    dropped = {table.names[index]: reasons[index] for index in sorted(reasons)}
    panel = table.names[entity.groups.index] if entity and entity.is_panel else None
    return Selection(used, keep, dropped, decimal, groups, times, time_column, panel)


def _is_held_out(entity: Entity, split: str) -> bool:
    """Of a panel's entities and times, whichever there are more of are held out."""
    if not entity.is_panel or split in ("groups", "forward"):
        return not entity.is_panel or split == "groups"
    # A test set of its own may hold later rows of the same entities.
    outnumbers_times = entity.groups.count**2 >= len(entity.groups.codes)
    return entity.is_certain or (outnumbers_times and split != "test")


def _levels(column: Parsed) -> int:
    return len(column.levels) if isinstance(column, Categories) else 0


def _is_telling(column: Parsed, is_text: bool, others: dict[int, Parsed], y: np.ndarray) -> bool:
    """Whether its words, or its levels, foretell some of what the other columns leave open."""
    from scipy.sparse import csr_array

    assert isinstance(column, Categories)
    rows, columns = sample_rows(len(y), most=20_000), list(others.values())
    x = np.array([as_numbers(columns[k])[rows] for k in evenly(len(columns), 64)])
    levels, codes = np.unique(column.codes[rows], return_inverse=True)
    present = csr_array((np.ones(len(rows)), (np.arange(len(rows)), codes)))
    if is_text:
        texts = [column.levels[level] if level >= 0 else "" for level in levels]
        present = read_words(Categories(codes, texts, [])).present
    left = unexplained(as_targets(y[rows]), standardised_ranks(x.reshape(-1, len(rows)).T))
    return foretold_share(present, left) >= _TELLING


def _without(columns: dict[int, Parsed], left_out: Container[int]) -> dict[int, Parsed]:
    return {index: column for index, column in columns.items() if index not in left_out}


def _group_index(table: Table, asked: ReadOptions, target: int) -> int | None:
    index = None if asked.group_column is None else table.index(asked.group_column)
    if index == target:
        raise InputError(
            f"{table.source}: {table.describe(target)} is to be both the target and the groups. "
            "Name the column that says who or what was measured, or another target."
        )
    return index


def _parse(table: Table, index: int, categorical: bool, asked: ReadOptions) -> Parsed:
    cells, is_declared = table.take(index), index in table.categorical
    screening.refuse_total_word(table, cells)
    column = (
        None if categorical or is_declared else parse_column(table, index, cells, asked.day_first)
    )
    is_merged = isinstance(column, Categories) and bool(column.merged)
    as_written = is_declared or (is_merged and index in table.indices(asked.keep))
    return read_categories(as_text(cells), (), as_written) if as_written or not column else column


def _words(table: Table, index: int, column: Parsed) -> Words:
    assert isinstance(column, Categories)
    if not (found := read_words(column)).words:
        raise InputError(
            f"{table.source}: {table.describe(index)} has no words. Give --text a column of text."
        )
    return found


def _read_aside(
    table: Table, unused: set[int], grouping: int | None, asked: ReadOptions
) -> dict[int, Parsed]:
    """The columns that are no features, but may still say who was measured, or when."""
    aside: dict[int, Parsed] = {}
    for index in sorted(unused):
        name, cells = table.names[index], table.take(index)
        if index == grouping or may_name_groups(name):
            aside[index] = read_categories(as_text(cells))
        elif is_named_as_time(name) or is_date(str(cells[0])):
            with suppress(InputError):  # It may have been dropped because it cannot be read.
                aside[index] = parse_column(table, index, cells, asked.day_first)
    return aside


def _screen(table: Table, parsed: dict[int, Parsed], keep: set[int]) -> dict[int, str]:
    """The columns to leave out, each with its reason."""
    flat = {i: why for i, column in parsed.items() if (why := screening.emptiness(column))}
    varying = {i: column for i, column in parsed.items() if i not in flat}
    naming = {i: why for i, c in varying.items() if (why := screening.identity(table, i, c))}
    if len(naming) == len(varying):
        naming = {
            i: why
            for i, why in naming.items()
            if not screening.may_stand_alone(table, i, varying[i])
        }
    return {i: why for i, why in (flat | naming).items() if i not in keep or why == "empty"}


def _copies_of_target(used: dict[int, Parsed], keep: set[int], target: Target) -> dict[int, str]:
    y, classes = target.y, len(target.labels)
    if classes:
        found = [i for i, c in used.items() if renames_target(as_numbers(c), y, classes, len(used))]
    else:
        numbers = {i: c.values for i, c in used.items() if not isinstance(c, Categories)}
        found = [i for i, values in numbers.items() if rescales_target(values, y)]
    reason = _RENAMED if classes else _RESCALED
    # With nothing else to learn from, the table is about those columns.
    return {i: reason for i in found if i not in keep} if len(found) < len(used) else {}
