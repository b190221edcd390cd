"""From what a run answered for its held-out rows to its scores."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..objective import decide
from ..parallel.spec import RunSpec
from ..training.history import RunResult
from . import finals
from .metrics import LOG_LOSS, R2, Metric
from .scores import ScoredRun
from .task import Task

_BLOWN_UP = 100  # In deviations of the target. Only a model on its way to overflowing answers so.
_PARTS_OF_FOLD = 5  # For the spread of a metric that has no value for each row.
_ROUNDING = 1e-6  # In float32, 19 of 20 is less than 0.95.
_MOST_PREDICTIONS = 2000  # Of a regression, for its figure.


class Scores(NamedTuple):
    """The fields of a `ScoredRun` that come from a run's answers."""

    scores: dict[str, float | None]
    row_error: float
    arrays: dict[str, np.ndarray]
    largest_loss: float = 0.0


class Scorer:
    """`parts` number the test rows of a lone fold, and `wild` are rows to score without as well.

    If each fold `is_ahead` of its training rows, R² is against the variance within the folds:
    that between them would flatter a model which only knows roughly where a series has got to.
    """

    def __init__(
        self,
        task: Task,
        tested: np.ndarray,
        parts: np.ndarray | None = None,
        wild: Any = (),
        is_ahead: bool = False,
    ) -> None:
        self._task, self._tested, self._parts = task, tested, parts
        self.wild, self._is_ahead = np.array(wild, int), is_ahead

    def summarise(self, spec: RunSpec, run: RunResult, seconds: float) -> ScoredRun:
        key, quarters = spec.key, list[float]()
        stage, fold, seed, at = key.stage, key.fold, key.seed, (key.fold, key.validation)
        diverged = bool(run.diverged) if stage == "final" else self.has_diverged(run, *at)
        if stage == "final" or (diverged and stage == "tuning"):
            scores = Scores({self._task.metric.key: None}, 0, {})
        elif stage == "test":
            scores = self._tested_run(spec, None if diverged else run)
        else:  # One epoch's score is mostly luck at a high rate, so the late ones are averaged.
            answers, curve = self.in_units(self._outputs(run, *at), *at), self.curve(run, *at)
            late = self._late(spec, len(curve))
            scores = self.validation(answers, curve[-late:], fold, seed)
            before = curve[-2 * late : -late] if len(curve) > late else curve
            quarters = [float(part.mean()) for part in (before, curve[-late:])]
            quarters = quarters if np.isfinite(quarters).all() else []
        scores.arrays.update(finals.packed(run) if spec.frames else {})
        scored = ScoredRun(stage, fold, seed, key.config, diverged, seconds, **scores._asdict())
        reached = None if diverged or stage == "final" else self._steps_to_goal(run, key)
        return replace(
            scored, progress=spec.progress, last_quarters=quarters, steps_to_goal=reached
        )

    def _steps_to_goal(self, run: RunResult, key: Any) -> int | None:
        if key.goal is None:
            return None
        scored = run.history["by_step"]
        scores = self.curve(run._replace(history=scored), key.fold, key.validation)
        if key.validation is not None and not self._task.classes:
            # A curve in tuning is in the unit of all known targets, and a goal is of these rows.
            y = self._task.y[self._task.rows(key.fold, key.validation)[1]]
            scores = 1 - (1 - scores) / (np.var(y / self._unit(key.validation)) or 1)
        reached = scored["step"][scores >= key.goal - _ROUNDING]
        return int(reached[0]) if len(reached) else None

    def _outputs(self, run: RunResult, fold: int, validation: int | None) -> np.ndarray:
        return run.held_out_outputs

    def _late(self, spec: RunSpec, epochs: int) -> int:
        return math.ceil(epochs / 4)

    def _tested_run(self, spec: RunSpec, run: RunResult | None) -> Scores:
        """`run` is None if it diverged."""
        at = spec.key.fold, None
        if run is None:
            return self.test(None, None, at[0])
        return self.test(self.in_units(self._outputs(run, *at), *at), self.curve(run, *at), at[0])

    def _centred(self, rows: np.ndarray, among: np.ndarray) -> np.ndarray:
        """A fold's targets, less the mean that R² sets them against. `among` are all tested."""
        return self._task.y[rows] - self._task.y[rows if self._is_ahead else among].mean()

    @cached_property
    def deviation(self) -> float:
        """Of a regression's tested targets, the unit in which R² measures errors."""
        if self._task.classes:
            return 1.0
        tests = [fold.test for fold in self._task.folds] if self._is_ahead else [self._tested]
        centred = np.concatenate([self._centred(rows, self._tested) for rows in tests])
        scale = self._task.targets.whole.scale[0]  # No square overflows in this unit.
        return float((np.sqrt(np.mean((centred / scale) ** 2)) or 1) * scale)

    def _squares(self, rows: np.ndarray) -> np.ndarray:
        """Each row's part in the variance that R² divides by."""
        return (self._centred(rows, self._tested) / self.deviation) ** 2

    def _constant(self, training: np.ndarray, rows: int) -> np.ndarray:
        """The best answer that ignores the features."""
        task = self._task
        return np.tile(task.metric.baseline_outputs(task.y[training], task.classes), (rows, 1))

    def _unit(self, validation: int | None, rows: np.ndarray | None = None) -> Any:
        """What divides the errors of these rows, or of a curve. In tuning, no test row counts."""
        return self.deviation if validation is None else float(self._task.targets.whole.scale[0])

    def _row_values(
        self,
        metric: Metric,
        answers: np.ndarray,
        rows: np.ndarray,
        validation: int | None = None,
        parts: np.ndarray | None = None,
    ) -> np.ndarray:
        y = self._task.y[rows]
        if metric is R2:
            unit = self._unit(validation, rows)
            return metric.row_values(answers / unit, y / unit)
        return metric.values(answers, y, parts)

    def baselines(self) -> dict[str, float]:
        task = self._task
        splits = (
            [fold[:2] for fold in task.folds] if self._is_ahead else [(task.known, self._tested)]
        )
        answers = np.concatenate([self._constant(known, len(rows)) for known, rows in splits])
        tested = np.concatenate([rows for _, rows in splits])
        return {
            metric.key: float(self._row_values(metric, answers, tested).mean())
            for metric in task.metric.reported
        }

    def in_units(self, outputs: np.ndarray, fold: int, validation: int | None) -> np.ndarray:
        """A model's outputs for the held-out rows as scores, or values in the target's units."""
        answers = outputs[: len(self._task.rows(fold, validation)[1]), : self._task.classes or 1]
        answers = (answers if np.isfinite(answers).all() else np.nan_to_num(answers)).astype(float)
        if self._task.classes:
            return answers
        scaling = self._task.target_scaling(fold, validation)
        return answers * scaling.scale + scaling.mean

    def curve(self, run: RunResult, fold: int, validation: int | None) -> np.ndarray:
        """R² after each epoch; for classes the accuracy, balanced if that is the metric."""
        if self._task.classes:
            return run.history[f"validation_{self._task.metric.by_epoch.key}"]
        scale = self._task.target_scaling(fold, validation).scale / self._unit(validation)
        return 1 - run.history["validation_squared_error"].astype(float) * scale**2

    def has_diverged(self, run: RunResult, fold: int, validation: int | None) -> bool:
        """No held-out target has a say in this."""
        rows = len(self._task.rows(fold, validation)[1])
        sizes = np.abs(self._outputs(run, fold, validation)[:rows])
        limit = _BLOWN_UP if not self._task.classes else math.inf
        return bool(run.diverged or 2 * np.count_nonzero(sizes < limit) <= sizes.size)

    def validation(
        self, answers: np.ndarray, late: np.ndarray | None, fold: int, validation: int
    ) -> Scores:
        """The score is the mean of the `late` part of a curve, if that is of the same metric."""
        metric, rows = self._task.metric, self._task.rows(fold, validation)[1]
        if (
            self._task.weight is not None
        ):  # Any metric can take rows in proportion to their weights.
            ends = np.cumsum(self._task.weight[rows])
            drawn = np.searchsorted(ends, (np.arange(len(rows)) + 0.5) / len(rows) * ends[-1])
            answers, rows = answers[drawn], rows[drawn]
        values = self._row_values(metric, answers, rows, validation)
        score = (
            values if late is None or metric is not self._task.metric.by_epoch else late
        ).mean()
        return Scores({metric.key: _finite(score)}, _row_error(values), {})

    def loss(self, answers: np.ndarray, fold: int, validation: int) -> float:
        """The mean log loss, or squared error, on validation rows."""
        task, rows = self._task, self._task.rows(fold, validation)[1]
        values = self._row_values(LOG_LOSS if task.classes else R2, answers, rows, validation)
        return float(
            np.average(values if task.classes else 1 - values, None, task.weights_of(rows))
        )

    def _by_part(self, values: np.ndarray) -> np.ndarray:
        """Values that vary as the parts' means do, and whose mean is that of all rows."""
        sums = (
            np.zeros(1) if self._parts is None else np.bincount(self._parts, values - values.mean())
        )
        return values.mean() + sums * len(sums) / len(values)

    def test(self, answers: np.ndarray | None, curve: np.ndarray | None, fold: int) -> Scores:
        """A run that diverged has no answers. It leaves its user with the baseline's."""
        task, (training, rows) = self._task, self._task.rows(fold, None)
        is_sound = answers is not None
        answers = self._constant(training, len(rows)) if answers is None else answers
        parts = np.arange(len(rows)) % _PARTS_OF_FOLD if self._parts is None else self._parts
        values = {m: self._row_values(m, answers, rows, None, parts) for m in task.metric.reported}
        arrays = (
            self._of_amounts(answers, rows) if not task.classes else self._of_classes(answers, rows)
        )
        if is_sound:
            ends = [values[self._task.metric.by_epoch].mean()]
            arrays["curve"] = np.asarray(ends if curve is None else curve, np.float32)
        if self._parts is not None:
            arrays |= {f"parts.{metric.key}": self._by_part(values[metric]) for metric in values}
        ranking = values[task.metric]
        losses = 1 - values[R2] if not task.classes else ranking * (task.metric.sign < 0)
        scores = {metric.key: _finite(values[metric].mean()) for metric in values}
        return Scores(scores, _row_error(ranking), arrays, _finite(losses.max()) or 0.0)

    def _of_classes(self, answers: np.ndarray, rows: np.ndarray) -> dict[str, np.ndarray]:
        pairs = self._task.y[rows].astype(np.int64) * self._task.classes + decide(answers)
        return {"confusion": np.column_stack(np.unique(pairs, return_counts=True))}

    def _of_amounts(self, answers: np.ndarray, rows: np.ndarray) -> dict[str, np.ndarray]:
        y, shown = self._task.y, slice(None, None, math.ceil(len(self._tested) / _MOST_PREDICTIONS))
        arrays = {
            "variance": self._by_part(self._squares(rows)),
            "predictions": np.column_stack([y[rows], answers])[shown],
        }
        if len(self.wild) and (tame := ~np.isin(rows, self.wild)).any():
            spread = self._centred(rows[tame], np.setdiff1d(self._tested, self.wild))
            both = np.array([answers[tame, 0] - y[rows[tame]], spread]) / self.deviation
            arrays["tame_squares"] = np.sum(both**2, axis=1)
        return arrays


def _row_error(values: np.ndarray) -> float:
    deviations = values - values.sum() / len(values)
    return _finite(math.sqrt(deviations @ deviations) / len(values)) or 0.0


def _finite(score: float) -> float | None:
    return float(score) if math.isfinite(score) else None
