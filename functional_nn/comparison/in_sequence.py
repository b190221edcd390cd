"""A comparison on a sequence of tasks: its folds, what its runs train on, and their scores."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import jax
import numpy as np

from .. import diagnostics
from ..continual import Tasks
from ..data import Scaling
from ..data.sampling import sample_rows
from ..errors import InputError
from ..parallel.spec import RunSpec
from ..sparse.matrices import is_sparse
from ..training.batches import Examples, Split, Subset, TaskOfRows
from ..training.history import RunResult
from ..training.learner import Learner
from .metrics import Metric, mean_of_groups
from .options import Options
from .scoring import Scorer, Scores
from .splits import Splits, splits_for
from .splitters import Fold
from .strategies import choose_strategy
from .task import InputSpec, Task

_REACH = 10  # In deviations of the first task, beyond which a later task's values are clipped.
_FLAT = 0.01  # In the same deviations.
_MOST_OUTPUTS = 250_000_000  # That one run keeps of its test rows.


def splits_of_tasks(tasks: Tasks, asked: Options, is_tuned: bool) -> Splits:
    """The table's own folds, in which each task has rows on both sides."""
    data, rows = tasks.data, len(tasks.data.y)
    strategy = choose_strategy(data, asked.split or None)
    if strategy.kind == "forward" and not asked.split:  # Later rows would all be of later tasks.
        strategy = choose_strategy(data, "blocks")
    if strategy.kind != "custom":
        own = np.column_stack([tasks.task[:rows], strategy.splitter.labels])
        labels = np.unique(own, axis=0, return_inverse=True)[1].ravel()
        strategy = strategy._replace(splitter=replace(strategy.splitter, labels=labels))
    splits = splits_for(data, strategy, asked)
    copies = len(tasks.y) // rows

    def in_each_copy(some: np.ndarray) -> np.ndarray:
        return (some + rows * np.arange(copies)[:, None]).ravel()

    def of_fold(fold: Fold) -> Fold:
        pairs = [(in_each_copy(known), in_each_copy(held)) for known, held in fold.splits]
        for some in (some for pair in pairs for some in pair):
            if len(absent := np.setdiff1d(range(len(tasks)), tasks.task[some])):
                raise InputError(
                    f"The task {tasks.names[absent[0]]!r} has too few rows, groups or test rows to "
                    "be trained, validated and tested. Add rows, or use fewer tasks or folds."
                )
        return Fold(*pairs[0], tuple(pairs[1:]))

    folds = list(map(of_fold, splits.folds))
    if (outputs := (len(tasks) + 1) * len(folds[0].test) * len(tasks.classes)) > _MOST_OUTPUTS:
        raise InputError(
            f"Each run would keep {outputs:,} outputs for its test rows, and the limit is "
            f"{_MOST_OUTPUTS:,}. Use fewer tasks or test rows."
        )
    words = f"{tasks.words}, one after another. {splits.words}"
    scope = "The score is the mean over the tasks, after the last."
    scope += is_tuned * (
        " Settings were chosen by that score on validation rows, which a learner in the midst of "
        "the tasks could not yet know."
    )
    scope += _about_hidden_features(tasks) if asked.standardise else ""
    parts = None if splits.parts is None else np.tile(splits.parts, copies)
    tested = in_each_copy(splits.tested)
    return splits._replace(folds=folds, tested=tested, parts=parts, words=words, scope=scope)


def _about_hidden_features(tasks: Tasks) -> str:
    """Of those that the first task's scaling clips or flattens in most of a later task's rows."""
    data, task = tasks.data, tasks.task[: len(tasks.data.y)]
    if is_sparse(data.x) or len(data.shape) > 1:
        return ""
    first = Scaling.fit(data.x, data.encoding.numeric, task == 0, clip=False)
    for number in np.unique(task)[1:]:
        rows = np.flatnonzero(task == number)
        x = data.x[rows[sample_rows(len(rows), data.x.shape[1])]]
        scaled = first.apply(x)
        is_clipped = np.mean(np.abs(scaled) > _REACH, axis=0) > 0.5
        is_flat = (scaled.std(axis=0) < _FLAT) & (np.mean(np.diff(scaled, axis=0) != 0, 0) > 0.5)
        if len(hidden := np.flatnonzero((is_clipped | is_flat) & data.encoding.numeric)):
            return (
                f" In the task {tasks.names[number]!r}, no method can use "
                f"{data.encoding.features[hidden[0]]!r}{' and others' * (len(hidden) > 1)}: its "
                "values are too unlike those of the first task, which sets the scaling. Put the "
                "tasks' columns on one scale."
            )
    return ""


class TaskSequence(Task):
    """Inputs and targets are scaled by the first task's rows, so that no later task has a say."""

    is_stationary, has_tasks = False, True
    observer = staticmethod(diagnostics.plasticity)

    def __init__(self, tasks: Tasks, metric: Metric, splits: Splits, asked: Options) -> None:
        if metric is not metric.by_epoch:
            raise InputError(
                f"Tasks are scored after every epoch, which {metric.words} is not. Rank them by "
                "accuracy, balanced or r2."
            )
        data, self.tasks = tasks.data, tasks
        known = np.flatnonzero(np.arange(len(tasks.y)) % len(data.y) < len(data.y) - data.test_rows)
        super().__init__(
            *(data.x, tasks.y, len(tasks.classes), metric, splits.folds),
            known=known,
            numeric=data.encoding.numeric,
            shape=data.shape,
            seed=asked.seed,
            standardise=asked.standardise,
        )
        self.keeps_model = tasks.heads is None and tasks.classes == data.classes
        self._by_task: Callable[..., Any] = cache(self._subsets)

    def suited(self, learner: Learner) -> Learner:
        return replace(learner, objective=replace(learner.objective, heads=self.tasks.heads))

    def scaled_by(self, rows: np.ndarray) -> np.ndarray:
        return rows[self.tasks.task[rows] == 0]

    def limited(self, scaling: Scaling) -> Scaling:
        """A column that hardly varies in the first task would drown the others in a later one."""
        reach = np.where(self._numeric, _REACH * scaling.scale, np.inf)
        return Scaling(scaling.mean, scaling.scale, scaling.mean - reach, scaling.mean + reach)

    def _examples(self, inputs: InputSpec) -> Examples:
        examples, orders = super()._examples(inputs), self.tasks.permutations
        members = np.resize(self.tasks.task, len(examples.y))[:, None] == np.arange(len(self.tasks))
        if orders is not None:  # Columns that are only padding stay where they are.
            padding = np.arange(orders.shape[1], np.prod(inputs.shape))
            orders = np.hstack([orders, np.tile(padding, (len(orders), 1))]).astype(np.int32)
        return examples._replace(tasks=jax.device_put(TaskOfRows(members, orders)))

    def in_turn(self, split: Split) -> tuple[Split, ...]:
        rows = split.training.rows[: split.training.count]
        subsets = self._by_task(rows.tobytes(), len(split.training.rows))
        return tuple(split._replace(training=subset) for subset in subsets)

    def _subsets(self, rows_as_bytes: bytes, length: int) -> list[Subset]:
        """They are kept by their rows, so that all seeds and methods share them."""
        rows = np.frombuffer(rows_as_bytes, np.int32)
        own = (rows[self.tasks.task[rows] == number] for number in range(len(self.tasks)))
        return [Subset.padded(some, length) for some in own]


class SequenceScorer(Scorer):
    """Each task counts the same, however few its rows."""

    _task: TaskSequence

    @cached_property
    def _count(self) -> int:
        return len(self._task.tasks)

    @cached_property
    def _moments(self) -> dict[bool, np.ndarray]:
        """Each task's mean and deviation of the target, by whether they are for tuning."""

        def of(rows: np.ndarray) -> np.ndarray:
            own = np.equal.outer(range(self._count), self._task.tasks.task[rows])
            ys = [self._task.y[rows[is_own]] / self.deviation for is_own in own]
            return np.array([(y.mean(), y.std() or 1) for y in ys]).T * self.deviation

        return {True: of(self._task.known), False: of(self._tested)}

    def _unit(self, validation: int | None, rows: np.ndarray | None = None) -> Any:
        """A task's own deviation: the variance between tasks would flatter every model."""
        deviations = self._moments[validation is not None][1]
        return deviations if rows is None else deviations[self._task.tasks.task[rows[0]]]

    def _squares(self, rows: np.ndarray) -> np.ndarray:
        task = self._task.tasks.task[rows]
        mean, deviation = self._moments[False][:, task]
        return mean_of_groups(((self._task.y[rows] - mean) / deviation) ** 2, task)

    def _within_task(self, answers: np.ndarray, rows: np.ndarray) -> np.ndarray:
        tasks = self._task.tasks
        if tasks.heads is None:
            return answers
        return np.where(np.equal.outer(tasks.task[rows], tasks.heads), answers, -np.inf)

    def _values_in_own_task(
        self, metric: Metric, answers: np.ndarray, rows: np.ndarray, validation: int | None = None
    ) -> np.ndarray:
        """Their mean over a task's rows is that task's score."""
        task, values = self._task.tasks.task[rows], np.empty(len(rows))
        answers = self._within_task(answers, rows)
        for is_own in np.equal.outer(np.unique(task), task):
            values[is_own] = super()._row_values(metric, answers[is_own], rows[is_own], validation)
        return values

    def _row_values(
        self,
        metric: Metric,
        answers: np.ndarray,
        rows: np.ndarray,
        validation: int | None = None,
        parts: np.ndarray | None = None,
    ) -> np.ndarray:
        values = self._values_in_own_task(metric, answers, rows, validation)
        return mean_of_groups(values, self._task.tasks.task[rows])

    def _of_classes(self, answers: np.ndarray, rows: np.ndarray) -> dict[str, np.ndarray]:
        return super()._of_classes(self._within_task(answers, rows), rows)

    def _outputs(self, run: RunResult, fold: int, validation: int | None) -> np.ndarray:
        outputs = run.held_out_outputs
        return outputs[-1] if outputs.ndim == 3 else outputs  # The joint baseline has no moments.

    def curve(self, run: RunResult, fold: int, validation: int | None) -> np.ndarray:
        return super().curve(run, fold, validation).mean(axis=1)

    def _late(self, spec: RunSpec, epochs: int) -> int:
        """Of the last task."""
        return super()._late(spec, epochs // max(1, len(spec.tasks)))

    def _tested_run(self, spec: RunSpec, run: RunResult | None) -> Scores:
        found, fold, metric = super()._tested_run(spec, run), spec.key.fold, self._task.metric
        if run is not None:
            found.arrays["by_task"] = super().curve(run, fold, None).astype(np.float32)
        if not spec.tasks:
            return found
        rows = self._task.rows(fold, None)[1]
        task, each = self._task.tasks.task[rows], np.arange(len(rows))
        # A run that diverged leaves its user with the baseline's answers, which never change.
        at = np.zeros((self._count + 1, len(rows)))
        for moment, outputs in enumerate([] if run is None else run.held_out_outputs):
            at[moment] = self._values_in_own_task(metric, self.in_units(outputs, fold, None), rows)
        # Nothing is forgotten of the last task, and nothing carried into the first.
        share = self._count / (self._count - 1)
        changes = {
            metric.forgetting.key: mean_of_groups(at[task + 1, each] - at[-1], task) * share,
            metric.forward_transfer.key: mean_of_groups(at[task, each] - at[0], task) * share,
        }
        for key, values in changes.items():
            found.scores[key] = float(values.mean())
            if self._parts is not None:
                found.arrays[f"parts.{key}"] = self._by_part(values)
        return found
