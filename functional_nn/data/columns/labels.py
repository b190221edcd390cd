"""The target column as classes."""

from collections.abc import Sequence

import numpy as np

from ...errors import InputError
from ..encoding import Label
from ..limits import MOST_CLASSES
from ..options import between_commas, remedy
from ..spelling import (
    counted,
    fold,
    is_gap,
    is_plain_number,
    may_be_either,
    quoted,
    tidy,
    value_key,
)
from ..table import Cells, Table, as_text
from .categories import Categories, read_categories
from .screening import refuse_total_word


def read_labels(
    table: Table, index: int, cells: Cells, as_written: bool
) -> tuple[np.ndarray, tuple[Label, ...]]:
    """Each row's class and the sorted labels. Rows without a label leave the table."""
    text = as_text(cells)
    found = read_categories(text, _classes_like_gaps(table, index, text, as_written), as_written)
    labels = _typed(found.levels, cells, from_text=table.is_text)
    keep_labelled(table, index, found.codes >= 0)
    y = found.codes[found.codes >= 0]
    if found.merged and (isinstance(labels[0], str) or float in map(type, labels)):
        table.notices.append(merged_notice(table, index, found))
    if len(y) and found.codes[-1] >= 0:
        refuse_total_word(table, cells)
    _refuse_near_twins(table, index, found.levels, y)
    if len(labels) > MOST_CLASSES:
        raise InputError(
            f"The target, {table.describe(index)}, has {len(labels):,} classes; the limit is "
            f"{MOST_CLASSES:,}. Merge rare classes, or name another column with --target."
        )
    if len(labels) < 2:
        has = f"only one class, {labels[0]!r}" if labels else "no labels"
        if gaps := sorted({tidy(cell) for cell in set(text) if may_be_either(cell)} - set(labels)):
            keep = remedy("keep", table.names[index])
            has += f", unless {quoted(gaps)} is a class: then pass {keep}"
        raise InputError(
            f"The target, {table.describe(index)}, has {has}; learning needs two classes or more. "
            "Name a column of classes with --target (target= in Python), or add rows of another."
        )
    is_text = isinstance(labels[0], str)
    order = sorted(range(len(labels)), key=lambda i: i if is_text else float(labels[i]))
    return np.argsort(order).astype(np.int32)[y], tuple(labels[i] for i in order)


def without_labels(cells: Cells, unlabelled: Sequence[str | int]) -> Cells:
    """With a gap for each label that the user says is none."""
    keys = {value_key(str(label)) for label in unlabelled}
    text = as_text(cells) if keys else []
    if not keys & set(map(value_key, set(text))):
        keys = {value_key(part) for label in unlabelled for part in between_commas(label)}
    if not (gaps := {cell for cell in set(text) if value_key(cell) in keys}):
        return cells
    if isinstance(cells, np.ndarray):
        return np.where([cell in gaps for cell in text], np.nan, cells)
    return ["" if cell in gaps else cell for cell in text]


def _classes_like_gaps(table: Table, index: int, cells: list[str], as_written: bool) -> list[str]:
    """The words such as NA and None that are taken for classes. A notice names each such word."""
    spelt = {fold(cell): tidy(cell) for cell in dict.fromkeys(cells)}
    others = [word for word in spelt.values() if not is_gap(word)]
    classes = []
    for word in filter(may_be_either, spelt.values()):
        if as_written or not is_gap(word) or _is_one_of(word, others):
            classes.append(word)
            meaning = f"a class. If it means no label, pass {remedy('unlabelled', word)}"
        else:
            meaning = f"no label. If it is a class, pass {remedy('keep', table.names[index])}"
        table.notices.append(f"In {table.describe(index)}, {word!r} was read as {meaning}.")
    return classes


def _is_one_of(word: str, labels: list[str]) -> bool:
    """Whether this is NA beside a code such as EU, or Na beside Cl."""
    codes = (label for label in labels if len(label) == 2 and label.isalpha())
    return fold(word) == "na" and any(
        fold(code) != "no" and (code.isupper(), code.islower()) == (word.isupper(), word.islower())
        for code in codes
    )


def _typed(levels: list[str], cells: Cells, from_text: bool) -> list[Label]:
    """Labels as numbers or booleans where they were given so. "007" stays as it is written."""
    if isinstance(cells, np.ndarray) and cells.dtype == bool:
        return [level == "True" for level in levels]
    keys = [value_key(level) for level in levels]
    if isinstance(cells, np.ndarray):
        are_numbers = bool(np.isfinite([float(level) for level in levels]).all())
    else:
        are_numbers = from_text and all(map(is_plain_number, levels))
    if not are_numbers or len(set(keys)) < len(keys):
        return list(levels)
    return [int(key) if key.lstrip("-").isdigit() else float(key) for key in keys]


def keep_labelled(table: Table, index: int, labelled: np.ndarray) -> None:
    """Take the other rows out of the table, and say so."""
    if labelled.any() and not labelled.all():
        first = table.describe_row(int(labelled.argmin()))
        table.notices.append(
            f"Left out {counted(int((~labelled).sum()), 'row')} with no label in "
            f"{table.describe(index)}, the first at {first}."
        )
    table.keep_rows(labelled)


def merged_notice(table: Table, index: int, found: Categories) -> str:
    other, level = found.merged[0]
    more = len(found.merged) - 1
    rest = f", and {counted(more, 'more spelling')} likewise" if more else ""
    return (
        f"In {table.describe(index)}, {other!r} was read as {level!r}{rest}. If they differ, pass "
        f"{remedy('keep', table.names[index])}."
    )


def _refuse_near_twins(table: Table, index: int, levels: list[str], y: np.ndarray) -> None:
    keys = {value_key(level): level for level in levels}
    for code, level in enumerate(levels):
        if level.endswith(".") and (twin := keys.get(value_key(level[:-1]))):
            raise InputError(
                f"{table.place(int((y == code).argmax()), index)}: the label {level!r} differs "
                f"from {twin!r} only by a full stop. Spell them alike, or rename one."
            )
