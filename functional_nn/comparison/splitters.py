"""Splitters divide rows into parts, one of which is held out."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError

RowSplit = tuple[np.ndarray, np.ndarray]  # The rows to train on, and those that are held out.

_VALIDATION_PARTS = 5
_MOST_CUSTOM_SPLITS = 1000


class Fold(NamedTuple):
    training: np.ndarray
    test: np.ndarray
    validation: tuple[RowSplit, ...]  # Of the training rows, to choose settings on.

    @property
    def splits(self) -> tuple[RowSplit, ...]:
        """The one to test on, and those for validation."""
        return (self.training, self.test), *self.validation

    @property
    def validates_on_training(self) -> bool:
        return len(self.validation[0][0]) == len(self.training) == len(self.validation[0][1])


@dataclass(frozen=True, eq=False)
class Shuffled:
    """Units are dealt out at random, so that every part has its share of each class."""

    labels: np.ndarray  # Each row's class; all 0 in a regression.
    unit: np.ndarray  # Rows of one number are never parted.

    def possible_parts(self, rows: np.ndarray, wanted: int) -> int:
        """As many parts as can each hold two classes, or a unit of a regression."""
        counts = np.sort(units_by_class(self.labels[rows], self.unit[rows]))
        return min(wanted, int(counts[-2] if len(counts) > 1 else counts[0] * self._is_regression))

    @property
    def _is_regression(self) -> bool:
        return not self.labels.any()

    def parts(
        self, rows: np.ndarray, count: int, random: np.random.Generator, turn: float = 0
    ) -> np.ndarray:
        """Each row's part. Units are shuffled, sorted by class and size, and dealt like cards."""
        unit, labels = _renumbered(self.unit[rows]), self.labels[rows]
        size_class = np.log2(np.bincount(unit)).round().astype(np.int8)
        order = random.permutation(len(size_class))
        order = order[np.lexsort((-size_class[order], _typical_class(labels, unit)[order]))]
        part = np.empty(len(order), int)
        part[order] = np.arange(len(order)) % count
        return part[unit]

    def split(
        self, rows: np.ndarray, wanted: int, random: np.random.Generator, turn: float = 0
    ) -> list[RowSplit]:
        """Each part held out in turn; none if there cannot be two. Repeats differ in `turn`."""
        if (count := self.possible_parts(rows, wanted)) < 2:
            return []
        part = self.parts(rows, count, random, turn)
        return [(rows[part != k], rows[part == k]) for k in np.flatnonzero(np.bincount(part))]

    def fold(
        self,
        training: np.ndarray,
        test: np.ndarray,
        random: np.random.Generator,
        validations: int = 1,
    ) -> Fold:
        splits = self._validation_splits(training, random)[-validations:]
        return Fold(training, test, tuple(splits) or ((training, training),))

    def _validation_splits(
        self, training: np.ndarray, random: np.random.Generator
    ) -> list[RowSplit]:
        return self.split(training, _VALIDATION_PARTS, random)


@dataclass(frozen=True, eq=False)
class Blocks(Shuffled):
    """A part is an unbroken run of each class's rows."""

    place: np.ndarray  # Each row's, in time. Rows of one time share it.

    def parts(
        self, rows: np.ndarray, count: int, random: np.random.Generator, turn: float = 0
    ) -> np.ndarray:
        """`turn` moves every cut by that share of a block."""
        order = np.lexsort((self.place[rows], self.labels[rows]))
        labels = self.labels[rows][order]
        sizes = np.bincount(labels)
        rank = np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[labels]
        part = ((rank + 0.5) / sizes[labels] * count + turn).astype(int) % count
        return _with_first_of_unit(part, self.unit[rows][order])[np.argsort(order)]


@dataclass(frozen=True, eq=False)
class Forward(Blocks):
    """The rows are cut into stretches of time, and each is tested on a model of all before it."""

    def split(
        self, rows: np.ndarray, wanted: int, random: np.random.Generator, turn: float = 0
    ) -> list[RowSplit]:
        rows = rows[np.argsort(self.place[rows], kind="stable")]
        part = np.arange(len(rows)) * (wanted + 1) // len(rows)
        part = _with_first_of_unit(_with_first_of_unit(part, self.place[rows]), self.unit[rows])
        splits = [(rows[part < k], rows[part == k]) for k in np.unique(part)[1:]]
        return [split for split in splits if self._is_regression or np.ptp(self.labels[split[0]])]

    def _validation_splits(
        self, training: np.ndarray, random: np.random.Generator
    ) -> list[RowSplit]:
        return self.split(training, _VALIDATION_PARTS - 1, random)


@dataclass(frozen=True, eq=False)
class Custom(Shuffled):
    """A scikit-learn splitter, which splits the training rows again if it can."""

    given: Any
    arguments: tuple[np.ndarray, np.ndarray, np.ndarray | None]  # These are x, y and the groups.
    otherwise: Shuffled

    def split(
        self, rows: np.ndarray, wanted: int, random: np.random.Generator, turn: float = 0
    ) -> list[RowSplit]:
        x, y, groups = (None if array is None else array[rows] for array in self.arguments)
        try:
            return _checked(self.given.split(x, y, groups), rows)
        except (ValueError, IndexError, TypeError) as error:
            raise InputError(f"The splitter cannot cut these rows: {error}") from error

    def _validation_splits(
        self, training: np.ndarray, random: np.random.Generator
    ) -> list[RowSplit]:
        try:
            splits = self.split(training, _VALIDATION_PARTS, random)
        except InputError:  # It is bound to the table's own rows, or needs more of them.
            splits = []
        # One row left out would choose settings by chance.
        if not splits or len(splits[-1][1]) * 4 * _VALIDATION_PARTS < len(training):
            return self.otherwise._validation_splits(training, random)
        return splits


def _checked(given: Iterable[RowSplit], rows: np.ndarray) -> list[RowSplit]:
    splits = []
    for training, test in given:
        splits.append((rows[training], rows[test]))
        if not all(map(len, splits[-1])) or np.intersect1d(*splits[-1]).size:
            raise ValueError("each split needs training rows and other rows to test")
        if len(splits) > _MOST_CUSTOM_SPLITS:
            raise ValueError(f"the limit is {_MOST_CUSTOM_SPLITS:,} splits")
    return splits


def _renumbered(unit: np.ndarray) -> np.ndarray:
    return (np.cumsum(np.bincount(unit) > 0) - 1)[unit]


def _with_first_of_unit(part: np.ndarray, unit: np.ndarray) -> np.ndarray:
    _, first, inverse = np.unique(unit, return_index=True, return_inverse=True)
    return part[first][inverse]


def _tallies(labels: np.ndarray, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each unit with each class that it has, and how many such rows."""
    classes = int(labels.max()) + 1
    pairs, counts = np.unique(unit.astype(np.int64) * classes + labels, return_counts=True)
    return pairs // classes, pairs % classes, counts


def units_by_class(labels: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """How many units have a row of each class."""
    return np.bincount(_tallies(labels, unit)[1])


def _typical_class(labels: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """For each unit, the class of which it holds the largest share."""
    units, classes, counts = _tallies(labels, unit)
    shares = counts / np.bincount(labels)[classes]
    largest = np.maximum.reduceat(shares, np.flatnonzero(np.diff(units, prepend=-1)))
    typical = np.empty(len(largest), int)
    typical[units[shares == largest[units]]] = classes[shares == largest[units]]
    return typical
