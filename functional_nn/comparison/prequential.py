"""Test, then train: each row of an ordered table is answered before it is learned from."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..data import Dataset, Scaling, dependence
from ..data.running import running_scale, standardised_so_far
from ..errors import InputError
from ..parallel.spec import RunSpec
from ..precision import float_type
from ..sparse.rows import SparseRows
from ..training.batches import Examples, Split
from ..training.history import RunResult
from ..training.learner import Learner
from .options import Options
from .scoring import Scorer
from .splits import Splits
from .splitters import Fold, RowSplit
from .strategies import stretch_of
from .task import InputSpec, Task

KIND = "prequential"
_FEWEST_ROWS, _TUNING_SHARE = 50, 0.2
_PARTS, _MOST_STRETCHES, _FEWEST_PER_STRETCH = 10, 50, 25
_MOST_DEVIATIONS = 10  # Of a target, by the few before it.


def options_in_order(asked: Options) -> Options:
    if asked.epochs > 1 or asked.augment is not None:
        raise InputError(
            "A prequential run sees each row once, as it is. Leave out epochs and augment."
        )
    return replace(asked, epochs=1, batch_size=asked.batch_size or 1)


def splits_in_order(data: Dataset, is_tuned: bool, batch_size: int) -> Splits:
    """Settings are chosen on the first fifth, and only the rows after it are scored."""
    if data.test_rows or len(data.y) < _FEWEST_ROWS:
        raise InputError(
            f"A prequential run tests on the table's own rows, and needs {_FEWEST_ROWS} or more. "
            "Leave out any test set, or choose another split."
        )
    rows = np.arange(len(data.y)) if data.times is None else np.argsort(data.times, kind="stable")
    first = rows[: round(_TUNING_SHARE * len(rows))]
    unscored = len(first) * is_tuned
    if not data.classes:  # An answer has no units until a batch has shown the target to vary.
        constant = int(np.argmax(data.y[rows] != data.y[rows[0]]))
        unscored = max(unscored, (constant // batch_size + 1) * batch_size)
    if len(test := rows[unscored:]) < _FEWEST_ROWS / 2:
        raise InputError(
            f"A prequential run would score only {len(test)} rows, since the earlier ones must "
            "show how the target varies. Use a smaller batch, or more rows."
        )
    order = "the file's order" if data.times is None else f"the order of {data.time_column!r}"
    words = f"Each row in {order} is answered, and then learned from."
    words += f" The first {len(first):,} choose the settings." * is_tuned
    words += f" The first {unscored:,} are not scored." * bool(unscored)
    scope = "The score is over the whole stream, with the learning that went on in it."
    if (
        data.classes
        and (same := np.mean(np.diff(data.y[rows])[-len(test) :] == 0))
        > np.bincount(data.y).max() / len(rows) + 0.05
    ):
        scope += (
            f" Repeating the last row's label would be right {same:.1%} of the time, so a method "
            "below that is of no use."
        )
    units = max(_PARTS, len(test) / stretch_of(dependence.is_serial(data)))
    parts = np.arange(len(test)) * _PARTS // len(test)
    fold = Fold(rows, test, ((first, first[len(first) // 2 :]),))
    return Splits(KIND, [fold], 1, test, units, _PARTS - 1, parts, words, scope, ())


class Stream(Task):
    """Each row is scaled by the rows up to it, and each target by the batches before it."""

    is_stationary = False

    def __init__(self, *data: Any, batch_size: int, **others: Any) -> None:
        super().__init__(*data, **others)
        self._batch_size = batch_size

    def suited(self, learner: Learner) -> Learner:
        if learner.epochs > 1 or learner.augment is not None:
            raise InputError("A prequential run sees each row once, as it is: no lbfgs or augment.")
        return replace(learner, shuffle=False, _predicts_first=True)

    def require_tunable(self, settings: Iterable[str]) -> None:
        fixed = {"epochs", "shuffle", "augment", "batch_size"}
        if refused := sorted(fixed.intersection(settings)):
            raise InputError(
                f"A prequential run fixes when each row is seen, so it cannot tune {refused[0]}."
            )

    def limited(self, scaling: Scaling) -> Scaling:
        """As `standardised_so_far` leaves the last row."""
        return Scaling(scaling.mean, np.maximum(scaling.scale, 1)) if self.is_sparse else scaling

    def held_out(self, inputs: InputSpec) -> None:
        """The answers come from training."""

    def target_units(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the deviation of the targets before each row's batch."""
        order, units = self.folds[0].training, np.empty((2, len(self.y)))
        mean, scale = (np.ravel(part) for part in running_scale(self.y[order, None]))
        before = np.arange(len(order)) // self._batch_size * self._batch_size
        units[:, order] = np.append(0, mean)[before], np.append(1, scale)[before]
        return units[0], units[1]

    def _stored(self, inputs: InputSpec) -> Examples:
        order, x, y = self.folds[0].training, self.x, self.y.astype(np.int32)
        if self._standardise and not inputs.as_ids:
            x = standardised_so_far(x[order], self._numeric, len(self.shape) > 1)[np.argsort(order)]
        elif not self.is_sparse:
            x = np.nan_to_num(x)
        if not self.classes:
            mean, scale = self.target_units()
            y = ((self.y - mean) / scale).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)[:, None]
            y[order[: self._batch_size]] = 0  # These have no units, and so teach nothing.
            y = y.astype(float_type())
        return Examples(SparseRows.of(x) if self.is_sparse else x.astype(inputs.dtype), y)

    def _scaled(self, inputs: InputSpec, rows: RowSplit, *_: Any) -> Split:
        return super()._scaled(inputs, rows, None, None)

    def class_weights(self, rows: np.ndarray) -> np.ndarray:
        """By the first fifth, since the later labels are not yet known."""
        return super().class_weights(self.folds[0].validation[0][0])


class StreamScorer(Scorer):
    _task: Stream

    def _outputs(self, run: RunResult, fold: int, validation: int | None) -> np.ndarray:
        """The rows that are scored are the last that were trained on."""
        outputs, (training, scored) = run.history["predictions"], self._task.rows(fold, validation)
        return outputs.reshape(-1, outputs.shape[-1])[len(training) - len(scored) : len(training)]

    def in_units(self, outputs: np.ndarray, fold: int, validation: int | None) -> np.ndarray:
        if self._task.classes:
            return super().in_units(outputs, fold, validation)
        mean, scale = (part[self._task.rows(fold, validation)[1], None] for part in self._units)
        return np.nan_to_num(outputs[:, :1]).astype(float) * scale + mean

    @cached_property
    def _units(self) -> tuple[np.ndarray, np.ndarray]:
        return self._task.target_units()

    def curve(self, run: RunResult, fold: int, validation: int | None) -> np.ndarray:
        """The score in each of some stretches of the rows."""
        answers = self.in_units(self._outputs(run, fold, validation), fold, validation)
        rows = self._task.rows(fold, validation)[1]
        values = self._row_values(self._task.metric.by_epoch, answers, rows, validation)
        count = int(np.clip(len(rows) // _FEWEST_PER_STRETCH, 1, _MOST_STRETCHES))
        return np.array([stretch.mean() for stretch in np.array_split(values, count)])

    def _late(self, spec: RunSpec, epochs: int) -> int:
        return epochs
