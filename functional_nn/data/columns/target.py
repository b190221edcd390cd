"""The target column: as classes, or as amounts for a regression."""

from dataclasses import dataclass

import numpy as np

from ...errors import InputError
from ..encoding import Label, NumberColumn
from ..options import ReadOptions, remedy
from ..sampling import sample_rows
from ..scaling import limits_of
from ..spelling import counted, quoted
from ..table import Cells, Table
from .decimals import settle_alone
from .labels import keep_labelled, read_labels, without_labels
from .missing_codes import blank_codes, find_codes
from .numerals import Numbers, read_numbers
from .parsing import checked_numbers
from .screening import emptiness, refuse_total_word
from .task_guess import guess_task

_ANOTHER = "Name another column with --target (target= in Python)"


@dataclass(frozen=True)
class Target:
    """Classes have `labels`; a regression has the fields after it."""

    index: int
    y: np.ndarray
    labels: tuple[Label, ...] = ()
    amount: NumberColumn | None = None
    numbers: Numbers | None = None  # `y`, with the decimal marks that it proves for the table.
    decimal: str | None = None


def take_target(table: Table, index: int, asked: ReadOptions, as_given: bool) -> Target:
    """Rows without a label leave the table. Amounts `as_given` have no missing-value codes."""
    cells = without_labels(table.take(index), asked.unlabelled)
    is_declared = index in table.indices(asked.categorical)
    if is_declared and asked.task == "regression":
        raise InputError(
            f"{table.source}: the target, {table.describe(index)}, is to be both categories and a "
            "regression. Remove it from --categorical, or leave out --task."
        )
    task = asked.task
    if task is None and not (is_declared or index in table.categorical):
        task = guess_task(table, index, cells)
    if task == "regression":
        return _amounts(table, index, cells, asked.decimal, as_given)
    as_written = index in table.categorical or index in table.indices(asked.keep)
    return Target(index, *read_labels(table, index, cells, as_written))


def _amounts(table: Table, index: int, cells: Cells, mark: str | None, as_given: bool) -> Target:
    refuse_total_word(table, cells)
    numbers = _as_numbers(table, index, cells)
    decimal = settle_alone(table, index, numbers, mark)
    codes = None if as_given else find_codes(numbers.values)
    blank_codes(table, index, numbers, codes or (), training=True)
    if why := emptiness(numbers):
        raise InputError(
            f"The target, {table.describe(index)}, is {why}. A regression needs numbers that "
            f"differ. {_ANOTHER}."
        )
    labelled = ~np.isnan(numbers.values)
    keep_labelled(table, index, labelled)
    y = numbers.values[labelled].astype(np.float64)
    limits = None if as_given else _limits(table, index, y)
    amount = NumberColumn(table.names[index], numbers.unit, codes, limits)
    return Target(index, y, (), amount, Numbers(y, marks=numbers.marks), decimal)


def _as_numbers(table: Table, index: int, cells: Cells) -> Numbers:
    if isinstance(cells, list):
        sample = [cells[row] for row in sample_rows(len(cells), most=1000)]
        read = read_numbers(sample)
        if len(read.strays) > np.isfinite(read.values).sum():
            words = list(dict.fromkeys(sample[row].strip() for row in read.strays))
            raise InputError(
                f"The target, {table.describe(index)}, holds text ({quoted(words[:3])}), and a "
                f"regression needs numbers. {_ANOTHER}, or pass {remedy('task', 'classification')}."
            )
    return checked_numbers(table, index, cells if isinstance(cells, list) else cells.astype(float))


def _limits(table: Table, index: int, y: np.ndarray) -> tuple[float, float] | None:
    """A wild target is named and never clipped, since that would flatter every score."""
    (low,), (high,) = limits_of(y[sample_rows(len(y)), None], np.ones(1, bool))
    beyond = np.maximum(low - y, y - high)
    if wild := int((beyond > 0).sum()):
        row = beyond.argmax()
        table.notices.append(
            f"The target, {table.describe(index)}, has {counted(wild, 'value')} far from the "
            f"others, such as {y[row]:.6g} at {table.describe_row(row)}. Such a "
            "value is used as it is, and can decide the scores. Correct or empty any mistake."
        )
    return (float(low), float(high)) if np.isfinite(high) else None
