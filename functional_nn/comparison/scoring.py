"""From what a run answered for its held-out rows to its scores."""

import math
from functools import cached_property

import numpy as np

from ..objective import decide
from ..training.loop import Outcome
from .metrics import ACCURACY, BALANCED, R2, Metric, reported_with
from .task import Task

Scores = tuple[dict[str, float | None], float, dict[str, np.ndarray]]

_BLOWN_UP = 100  # In deviations of the target. Only a model on its way to overflowing answers so.
_MOST_PREDICTIONS = 2000  # Of a regression, for its figure.


class Scorer:
    """`parts` number the test rows of a lone fold."""

    def __init__(self, task: Task, tested: np.ndarray, parts: np.ndarray | None = None) -> None:
        self._task, self._tested, self._parts = task, tested, parts

    @cached_property
    def deviation(self) -> float:
        """Of a regression's tested targets, the unit in which R² measures errors."""
        if self._task.metric is not R2:
            return 1.0
        targets, whole = self._task.y[self._tested], self._task.targets.whole
        return float((np.std(whole.apply(targets[:, None])) or 1) * whole.scale[0])

    @cached_property
    def _tested_mean(self) -> float:
        return float(self._task.y[self._tested].mean())

    def _constant(self, training: np.ndarray, rows: int) -> np.ndarray:
        """The best answer that ignores the features."""
        task = self._task
        if task.metric is R2:
            return np.full((rows, 1), task.y[training].mean())
        with np.errstate(divide="ignore"):
            log_counts = np.log(np.bincount(task.y[training], minlength=task.classes))
        return np.tile(log_counts.clip(-1e3), (rows, 1))

    def _unit(self, tuning: int | None) -> float:
        """Of a regression's errors. That for tuning owes nothing to a test set."""
        return self.deviation if tuning is None else float(self._task.targets.whole.scale[0])

    def _row_values(
        self, metric: Metric, answers: np.ndarray, rows: np.ndarray, tuning: int | None = None
    ) -> np.ndarray:
        y = self._task.y[rows]
        if metric is R2:
            return metric.row_values(answers / self._unit(tuning), y / self._unit(tuning))
        return metric.row_values(answers, y)

    def baselines(self) -> dict[str, float]:
        answers = self._constant(self._task.known, len(self._tested))
        return {
            metric.key: float(self._row_values(metric, answers, self._tested).mean())
            for metric in reported_with(self._task.metric)
        }

    def _answers(self, run: Outcome, fold: int, tuning: int | None) -> np.ndarray:
        """Scores, or values in the target's units."""
        answers = run.held_out_scores[: len(self._task.cut(fold, tuning)[1])]
        answers = np.nan_to_num(answers[:, : self._task.classes or 1]).astype(float)
        if self._task.metric is not R2:
            return answers
        scaling = self._task.target_scaling(fold, tuning)
        return answers * scaling.scale + scaling.mean

    def _curve(self, run: Outcome, fold: int, tuning: int | None) -> np.ndarray:
        """R² after each epoch; for classes the accuracy, balanced if that is the metric."""
        metric = self._task.metric
        if metric is not R2:
            return run.history[f"validation_{(metric if metric is BALANCED else ACCURACY).key}"]
        scale = self._task.target_scaling(fold, tuning).scale / self._unit(tuning)
        return 1 - run.history["validation_squared_error"].astype(float) * scale**2

    def has_diverged(self, run: Outcome, fold: int, tuning: int | None) -> bool:
        """No held-out target has a say in this."""
        sizes = np.abs(run.held_out_scores[: len(self._task.cut(fold, tuning)[1])])
        limit = _BLOWN_UP if self._task.metric is R2 else math.inf
        return bool(run.diverged or 2 * np.count_nonzero(sizes < limit) <= sizes.size)

    def validation(self, run: Outcome, fold: int, tuning: int, epochs: int) -> Scores:
        """The late epochs are averaged, since one epoch's score is mostly luck at a high rate."""
        metric, rows = self._task.metric, self._task.cut(fold, tuning)[1]
        values = self._row_values(metric, self._answers(run, fold, tuning), rows, tuning)
        score = values.mean()
        if metric in (ACCURACY, BALANCED, R2):  # which have curves
            score = self._curve(run, fold, tuning)[-math.ceil(epochs / 4) :].mean()
        return {metric.key: _finite(score)}, _row_error(values), {}

    def _by_part(self, values: np.ndarray) -> np.ndarray:
        """Values that vary as the parts' means do, and whose mean is that of all rows."""
        sums = (
            np.zeros(1) if self._parts is None else np.bincount(self._parts, values - values.mean())
        )
        return values.mean() + sums * len(sums) / len(values)

    def test(self, run: Outcome, fold: int, diverged: bool) -> Scores:
        """A run that diverged leaves its user with the baseline's answers, so it scores those."""
        task, (training, rows) = self._task, self._task.cut(fold, None)
        answers = self._constant(training, len(rows))
        arrays = {}
        if not diverged:
            answers = self._answers(run, fold, None)
            arrays["curve"] = self._curve(run, fold, None).astype(np.float32)
        scores, errors = {}, {}
        for metric in reported_with(task.metric):
            values = self._row_values(metric, answers, rows)
            scores[metric.key] = _finite(values.mean())
            errors[metric] = _row_error(values)
            if self._parts is not None:
                arrays[f"parts.{metric.key}"] = self._by_part(values)
        if task.metric is R2:
            spread = ((task.y[rows] - self._tested_mean) / self.deviation) ** 2
            arrays["variance"] = self._by_part(spread)
            shown = slice(None, None, math.ceil(len(self._tested) / _MOST_PREDICTIONS))
            arrays["predictions"] = np.column_stack([task.y[rows], answers])[shown]
        else:
            pairs = task.y[rows].astype(np.int64) * task.classes + decide(answers)
            arrays["confusion"] = np.column_stack(np.unique(pairs, return_counts=True))
        return scores, errors[task.metric], arrays


def _row_error(values: np.ndarray) -> float:
    deviations = values - values.sum() / len(values)
    return _finite(math.sqrt(deviations @ deviations) / len(values)) or 0.0


def _finite(score: float) -> float | None:
    return float(score) if math.isfinite(score) else None
