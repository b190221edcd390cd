"""The rows on the page: a table that is small enough to draw live, and can be edited."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import numpy as np

from ..comparison.options import Options
from ..comparison.splits import splits_for
from ..comparison.strategies import choose_strategy
from ..comparison.task import ScalingKind, Standardiser
from ..data import Dataset, Encoding, Scaling
from ..errors import InputError
from ..geometry.outlines import Box
from ..precision import float_type
from ..sparse.matrices import dense
from ..training.batches import Examples

MOST_ROWS, MOST_FEATURES, MOST_CLASSES = 2000, 20_000, 100

_MOST_CELLS = 2_000_000
_FEWEST_TO_HOLD_OUT = 20
_ROOM = 0.12  # Around the rows, as a share of their range, for points that are added.


@dataclass(frozen=True, eq=False)
class Points:
    """`x` and `y` are in the table's units, without gaps. An edit gives new points.

    The scalings and the `box` stay those of the table as it was opened, so that moving one point
    moves nothing else.
    """

    x: np.ndarray
    y: np.ndarray
    is_held_out: np.ndarray
    encoding: Encoding
    inputs: Scaling
    targets: Scaling | None  # Of a regression.
    box: Box | None  # Where there are classes over two features, which can be edited.
    notices: tuple[str, ...]

    @staticmethod
    def of(data: Dataset, *, standardise: bool = True, holds_out: bool = True) -> "Points":
        features = data.x.shape[1]
        if features > MOST_FEATURES or len(data.classes) > MOST_CLASSES or data.as_ids:
            raise InputError(
                f"The playground takes up to {MOST_FEATURES:,} features and {MOST_CLASSES} "
                "classes, and no token ids. For this table, use compare."
            )
        training, held_out = _split(data) if holds_out else (np.arange(len(data.y)), np.arange(0))
        kind: ScalingKind = "columns" if len(data.shape) == 1 else "pixels"
        numeric = data.encoding.numeric
        inputs = Standardiser(data.x, numeric, training, kind if standardise else "none").whole
        targets = None
        if not data.classes:
            targets = Standardiser(data.y[:, None], np.ones(1, bool), training, "target").whole
        rows, notices = np.union1d(training, held_out), data.notices
        # Only the last rows of a long table are drawn, so they must be a fair sample.
        if len(rows) > _FEWEST_TO_HOLD_OUT:
            rows = np.random.default_rng(0).permutation(rows)
        if len(rows) > (most := min(MOST_ROWS, _MOST_CELLS // features)):
            notices += (f"A sample of {most:,} of the {len(rows):,} rows is used.",)
            rows = np.append(np.setdiff1d(rows[:most], training[0], True), training[0])[-most:]
        x, box = dense(inputs.fill(data.x[rows])), None
        if features == 2 and data.classes:
            low, high = around = Box.around(x)
            box = Box(low - _ROOM * around.size, high + _ROOM * around.size)
        is_held_out = np.isin(rows, held_out)
        return Points(x, data.y[rows], is_held_out, data.encoding, inputs, targets, box, notices)

    @property
    def classes(self) -> list[str]:
        return list(map(str, self.encoding.classes))

    @property
    def is_standardised(self) -> bool:
        return bool(self.inputs.mean.any() or (self.inputs.scale != 1).any() or self.targets)

    @cached_property
    def training(self) -> np.ndarray:
        return np.flatnonzero(~self.is_held_out)

    @cached_property
    def examples(self) -> Examples:
        """As a model takes them. They have room for every row, so that an edit compiles nothing."""
        x = self.inputs.apply(self.x).astype(float_type())
        y: Any = self.y.astype(np.int32)
        if self.targets:
            y = self.targets.apply(self.y[:, None]).astype(float_type())
        room = np.arange(MOST_ROWS if self.box else len(x)) % len(x)
        return jax.device_put(Examples(x[room], y[room]))

    def with_point(
        self, row: int | None, x: Sequence[float], label: int, is_held_out: bool
    ) -> "Points":
        """In place of that row, or after the last."""
        box = self._require_editable(row)
        if label >= len(self.classes):
            raise InputError(f"The classes are numbered 0 to {len(self.classes) - 1}, not {label}.")
        if row is None and len(self.y) >= MOST_ROWS:
            raise InputError(f"The limit is {MOST_ROWS:,} points. Remove one first.")
        for name, value, low, high in zip(self.encoding.features, x, *box, strict=True):
            if not low < value < high:
                raise InputError(f"In this picture, {name} lies between {low:.6g} and {high:.6g}.")
        place = self.inputs.fill(np.array(x))
        at = len(self.y) if row is None else row
        return self._spliced(at, [place], [label], [is_held_out])

    def without(self, row: int) -> "Points":
        self._require_editable(row)
        return self._spliced(row, np.zeros((0, 2)), [], [])

    def _require_editable(self, row: int | None) -> Box:
        if self.box is None:
            raise InputError("Points can be edited only where there are classes over two features.")
        if row is not None and row >= len(self.y):
            raise InputError(f"The points are numbered 0 to {len(self.y) - 1}, not {row}.")
        return self.box

    def _spliced(self, row: int, *parts: Any) -> "Points":
        x, y, is_held_out = (
            np.concatenate([whole[:row], np.asarray(part, whole.dtype), whole[row + 1 :]])
            for whole, part in zip((self.x, self.y, self.is_held_out), parts, strict=True)
        )
        if is_held_out.all():
            raise InputError("At least one point must be left to train on.")
        return replace(self, x=x, y=y, is_held_out=is_held_out)

    def against_rest(self, label: int) -> "Points":
        if not (len(self.classes) > 2 and label < len(self.classes)):
            raise InputError("To set one class against the rest, choose one of three or more.")
        encoding = replace(self.encoding, positive=self.encoding.classes[label])
        return replace(self, y=(self.y == label).astype(self.y.dtype), encoding=encoding)


def _split(data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The training and held-out rows. As in `compare`, groups stay whole and time runs forward."""
    rows = np.arange(len(data.y))
    if data.test_rows or len(rows) < _FEWEST_TO_HOLD_OUT:
        return rows[: len(rows) - data.test_rows], rows[len(rows) - data.test_rows :]
    fold = splits_for(data, choose_strategy(data, None), Options(folds=4, repeats=1)).folds[-1]
    return fold.training, fold.test
