"""One method's summary, from its part of the table of scores."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .finals import DIAGNOSTICS
from .goals import Goal, costs_of, median_cost
from .metrics import BALANCED, METRICS, R2, Interval, Metric, SplitScores, UsersMetric
from .scores import MethodRuns, ScoredRun
from .search import RATE, choices_of, edge_of, expected_best, profile, typical
from .statistics import Sampling, excess_of


@dataclass(frozen=True)
class Basis:
    """What it takes, beside the scores, to summarise them."""

    metric_name: str
    sampling: Sampling
    repeats: int
    baselines: dict[str, float]  # By the metric's key.
    deviation: float  # Of a regression's tested targets.
    wild_lines: list[int] = field(default_factory=list)  # Of targets that decide the scores.
    metric_unit: float = 1
    tasks: list[str] = field(default_factory=list)  # The names of those in a sequence.
    goal_score: float | None = None
    cost: str = "steps"

    @property
    def goal(self) -> Goal | None:
        return None if self.goal_score is None else Goal(self.goal_score, self.cost)

    @cached_property
    def metric(self) -> Metric:
        is_regression = not self.sampling.class_counts
        own = UsersMetric.named(self.metric_name, is_regression, self.metric_unit)
        return METRICS.get(self.metric_name, own)

    @property
    def reported(self) -> tuple[Metric, ...]:
        """The metrics that each method has a score by."""
        changes = self.metric.forgetting, self.metric.forward_transfer
        return self.metric.reported + changes * bool(self.tasks)

    @property
    def has_rmse(self) -> bool:
        """The tasks of a sequence each have their own unit of error."""
        return self.metric.is_regression and not self.tasks

    def rmse(self, r2: Any) -> Any:
        return self.deviation * np.sqrt(np.maximum(1 - r2, 0))


class Estimate(NamedTuple):
    mean: float | None  # None for a method that is unranked
    interval: tuple[float, float] | None
    by_fold: np.ndarray  # Or by seed, with one test set.


@dataclass(frozen=True, eq=False)
class Result:
    """Each metric's mean, interval and folds are attributes too, under their names in JSON."""

    name: str
    rule: str
    optimizer: str
    update: str
    metric: str  # The key of the one that ranks.
    estimates: dict[str, Estimate]
    chosen: dict[str, Any]  # The setting that the folds typically chose.
    # For each tuned setting, the best validation score at each value; NaN where all diverged.
    profiles: dict[str, dict[Any, float]]
    importance: dict[str, float]  # Of each setting: how far its worst value lies behind its best.
    settings_tried: int
    seeds: int  # In each fold.
    rate_at_edge: bool
    diverged: int
    runs: int  # Trained in all, at every setting, for tuning too.
    seconds: float
    seconds_a_run: float  # Of all its epochs.
    compile_seconds: float
    fold_rates: np.ndarray
    rates: np.ndarray
    score_by_rate: np.ndarray  # On the rows that chose it; NaN where a run diverged.
    stopped_early: np.ndarray  # Whether each rate lost a race, so that its score is an early one.
    error_by_epoch: np.ndarray  # On the test rows, at each fold's chosen setting.
    confusion: np.ndarray | None  # (true, predicted), averaged over the seeds and repeats
    predictions: np.ndarray | None  # Of a regression: a sample of (true, predicted).
    diagnostics: dict[str, np.ndarray]  # Each has the axes (epoch, layer).
    weight_paths: list[str]  # Of those layers.
    r2_without_wild: float | None  # Where a few targets lie far from the others.
    budget: int | None  # The settings that it was allowed.
    versions: dict[str, str]  # Of the packages that it ran under.
    expected_best: np.ndarray  # The validation score to expect of trying 1, 2, ... settings.
    # At the chosen setting, for a method that takes steps.
    steps: int | None = None  # Of a test run.
    flops_per_step: int | None = None
    memory: int | None = None  # The bytes that a step holds at once.
    # With a goal. A miss is infinite, but for the median, which is then None.
    cost_to_goal: float | None = None
    cost_interval: tuple[float, float] | None = None
    fold_cost_to_goal: np.ndarray | None = None  # (fold, seed)
    misses: int | None = None
    # In a sequence of tasks, each one's score on its test rows: (epoch of the whole run, task).
    score_by_task: np.ndarray | None = None
    accuracy_matrix: np.ndarray | None = None  # The same at the tasks' ends: (after task, on task).

    @property
    def score(self) -> float | None:
        """The mean of the metric that ranks, or None if the method never trained."""
        return self.estimates[self.metric].mean

    @property
    def rate(self) -> float | None:
        """None for `exact`, which takes no steps."""
        return self.chosen.get(RATE)

    @property
    def flops(self) -> int | None:
        """Of a whole test run."""
        return None if self.flops_per_step is None else self.flops_per_step * (self.steps or 0)

    def _by_metric(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, estimate in self.estimates.items():
            names = key, _INTERVAL_KEYS.get(key, f"{key}_interval"), f"fold_{key}"
            found |= dict(zip(names, estimate, strict=True))
        return found

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "estimates" or name not in self._by_metric():
            raise AttributeError(f"This result has no {name!r}.")
        return self._by_metric()[name]

    def record(self) -> dict[str, Any]:
        """A row of the ranked table, unrounded."""
        row: dict[str, Any] = {"method": self.name, "rule": self.rule, "optimizer": self.optimizer}
        for key, (mean, interval, _) in self.estimates.items():
            stem, (low, high) = key.replace("d_accuracy", "d"), interval or (None, None)
            row |= {key: mean, f"{stem}_low": low, f"{stem}_high": high}
        others = {name: value for name, value in self.chosen.items() if name != RATE}
        last = "rate", "rate_at_edge", "seeds", "diverged", "runs", "seconds", "compile_seconds"
        costs = "steps", "flops_per_step", "memory"
        if self.cost_interval:
            low, high = self.cost_interval
            row |= {"cost_to_goal": self.cost_to_goal, "cost_low": low, "cost_high": high}
            row["misses"] = self.misses
        return row | {name: getattr(self, name) for name in (*last, *costs)} | others

    def to_json(self) -> dict[str, Any]:
        names = [field.name for field in fields(self) if field.name not in _NOT_IN_JSON]
        listed = {name: getattr(self, name) for name in ("name", "score", "rate", *names)}
        return _plain({"name": self.name} | self._by_metric() | listed)

    def __repr__(self) -> str:
        score = "unranked" if self.score is None else f"{self.metric} {self.score:.3f}"
        return f"Result({self.name}, {score})"


_INTERVAL_KEYS = {"accuracy": "interval", "balanced_accuracy": "balanced_interval"}
_NOT_IN_JSON = ("estimates", "profiles", "predictions")


def _plain(value: Any) -> Any:
    """JSON has no arrays, NaN or infinity."""
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, np.ndarray):
        return np.ma.masked_invalid(value).tolist()
    if isinstance(value, tuple):
        return list(map(_plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _by_fold(entry: MethodRuns) -> list[list[ScoredRun]]:
    folds = defaultdict(list)
    for record in entry.at("test"):
        folds[record.split].append(record)
    return [folds[fold] for fold in sorted(folds)]


def _answers(runs: Sequence[ScoredRun], classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """True classes, predicted ones, and how often one of a fold's runs paired them."""
    pairs, counts = np.concatenate([run.arrays["confusion"] for run in runs]).T
    return pairs // classes, pairs % classes, counts / len(runs)


def _balanced_by_fold(folds: Sequence[Sequence[ScoredRun]], classes: int) -> np.ndarray:
    """Scores whose mean weighs all classes alike, even where a fold lacks some.

    With the same classes in every fold, these are the folds' own balanced accuracies.
    """
    hits, sizes = np.zeros((2, len(folds), classes))
    for fold, runs in enumerate(folds):
        truth, predicted, counts = _answers(runs, classes)
        hits[fold] = np.bincount(truth, counts * (truth == predicted), classes)
        sizes[fold] = np.bincount(truth, counts, classes)
    hits, sizes = hits[:, sizes.any(axis=0)], sizes[:, sizes.any(axis=0)]
    recall = hits.sum(axis=0) / sizes.sum(axis=0)
    return recall.mean() + ((hits - recall * sizes) / sizes.mean(axis=0)).mean(axis=1)


def _by_split(entry: MethodRuns, metric: Metric, sampling: Sampling) -> np.ndarray:
    folds = _by_fold(entry)
    if sampling.overlap is None:
        return np.array([run.arrays[f"parts.{metric.key}"] for run in folds[0]])
    if metric is BALANCED:
        return _balanced_by_fold(folds, len(sampling.class_counts))[None]
    means = np.array([np.array([r.scores[metric.key] for r in f], float).mean() for f in folds])
    return means[None, ~np.isnan(means)]  # A fold of one class has no ROC curve.


def _variances(entry: MethodRuns) -> np.ndarray:
    """Of each split's targets, as a share of that of all."""
    return np.concatenate([runs[0].arrays["variance"] for runs in _by_fold(entry)])


def samples(entry: MethodRuns, metric: Metric, sampling: Sampling) -> np.ndarray:
    """The scores as `Sampling` takes them."""
    scores = _by_split(entry, metric, sampling)
    # R² is a ratio: where a split's targets vary more, as much more error is no news.
    return scores + (1 - scores.mean()) * excess_of(_variances(entry)) if metric is R2 else scores


def is_ranked(entry: MethodRuns) -> bool:
    return not all(run.diverged for run in entry.at("test"))


def _estimates(entry: MethodRuns, basis: Basis) -> dict[str, Estimate]:
    found, sampling = {}, basis.sampling
    largest = max(run.largest_loss for run in entry.at("test"))

    def estimate(scores: np.ndarray, interval: Interval) -> Estimate:
        by_fold = scores.mean(axis=1) if sampling.overlap is None else scores[0]
        return Estimate(float(scores.mean()), interval, by_fold)

    variances = _variances(entry) if basis.metric.is_regression else None
    # The joint baseline has no order of tasks, and so nothing to forget.
    for metric in (m for m in basis.reported if m.key in entry.at("test")[0].scores):
        by_split = SplitScores(_by_split(entry, metric, sampling), largest, variances)
        interval = metric.interval(metric, sampling, by_split)
        found[metric.key] = estimate(samples(entry, metric, sampling), interval)
    if basis.has_rmse:
        losses = 1 - _by_split(entry, R2, sampling)
        squared = estimate(losses, sampling.loss_interval(losses, largest))
        mean, (low, high), by_fold = (basis.rmse(1 - np.asarray(part)) for part in squared)
        found["rmse"] = Estimate(float(mean), (float(low), float(high)), by_fold)
    if is_ranked(entry):
        return found
    return {key: Estimate(None, None, found[key].by_fold * np.nan) for key in found}


def _mean_curve(folds: Sequence[Sequence[ScoredRun]]) -> np.ndarray:
    """Over the folds' means. A run that stopped sooner keeps its last score."""
    curves = [[run.arrays["curve"] for run in runs if not run.diverged] for runs in folds]
    epochs = max((len(curve) for fold in curves for curve in fold), default=1)
    means = [
        np.mean([np.pad(curve, (0, epochs - len(curve)), "edge") for curve in fold], 0, float)
        for fold in curves
        if fold
    ]
    return np.mean(means, axis=0) if means else np.full(epochs, np.nan)


def _by_task(folds: Sequence[Sequence[ScoredRun]], basis: Basis) -> dict[str, Any]:
    """A run that diverged counts as in the ranking, with the score of the baseline throughout."""
    tasks, key = len(basis.tasks), basis.metric.key
    if not (
        lengths := {len(r.arrays["by_task"]) for f in folds for r in f if "by_task" in r.arrays}
    ):
        return {}

    def of_run(run: ScoredRun) -> np.ndarray:
        """Folds may have chosen different epochs, so all are stretched to the longest."""
        scores = run.arrays.get("by_task", np.full((1, tasks), run.scores[key], float))
        return scores[-(-np.arange(1, max(lengths) + 1) * len(scores) // max(lengths)) - 1]

    scores = np.mean([np.mean(list(map(of_run, runs)), axis=0, dtype=float) for runs in folds], 0)
    ends = -(-np.arange(1, tasks + 1) * len(scores) // tasks) - 1
    return {"score_by_task": scores, "accuracy_matrix": scores[ends]}


def _confusion(folds: Sequence[Sequence[ScoredRun]], basis: Basis) -> np.ndarray:
    classes = len(basis.sampling.class_counts)
    confusion = np.zeros((classes, classes))
    for runs in folds:
        truth, predicted, counts = _answers(runs, classes)
        np.add.at(confusion, (truth, predicted), counts)
    return confusion / (confusion.sum() / basis.sampling.rows)


def _span(scores: Iterable[float], basis: Basis) -> float:
    """Nobody need do worse than the baseline, however badly a setting blows up."""
    sign, baseline = basis.metric.sign, basis.baselines[basis.metric.key]
    return float(np.ptp(np.fmax(sign * np.array(list(scores)), sign * baseline)))


def _to_goal(entry: MethodRuns, basis: Basis) -> dict[str, Any]:
    if basis.goal is None or not entry.costs:
        return {}
    costs = costs_of(entry)
    # Repeats of the folds use the same rows again, and one test set has only its seeds.
    median, interval = median_cost(
        costs, len(costs) // basis.repeats if costs[1:].size else costs.size
    )
    widening = 1 + 2 * basis.goal.error
    return {
        "cost_to_goal": median if math.isfinite(median) else None,
        "cost_interval": (interval[0] / widening, interval[1] * widening),
        "fold_cost_to_goal": costs,
        "misses": int(np.isinf(costs).sum()),
    }


def summarise(entry: MethodRuns, basis: Basis) -> Result:
    folds, tuning, metric = _by_fold(entry), entry.at("tuning"), basis.metric
    runs = [record for record in entry.records if record.stage != "final"]
    choices = choices_of(entry.at("test"))
    chosen = typical(choices)
    stepped = (tuning or entry.at("test")) if RATE in chosen else []
    by_rate = dict(sorted(profile(stepped, metric, RATE).items()))
    tame = [fold[0].arrays["tame_squares"] for fold in folds if "tame_squares" in fold[0].arrays]
    stopped = [run.setting[RATE] for run in tuning if run.progress < 1]
    first_repeat = folds[: len(folds) // basis.repeats]
    finals = {name: a for final in entry.at("final") for name, a in final.arrays.items()}
    is_regression = metric.is_regression
    validated = [*tuning, *entry.at("probe")]
    profiles = {name: profile(validated, metric, name) for name in chosen if tuning}
    return Result(
        name=entry.name,
        rule=entry.rule,
        optimizer=entry.optimizer,
        update=entry.update,
        metric=metric.key,
        estimates=_estimates(entry, basis),
        chosen=chosen,
        profiles=profiles,
        importance={name: _span(profiles[name].values(), basis) for name in profiles},
        settings_tried=len({run.setting_key for run in (*tuning, *entry.at("test"))}),
        seeds=min(map(len, folds)),
        rate_at_edge=RATE in chosen and bool(edge_of(chosen[RATE], by_rate)),
        diverged=sum(run.diverged for run in runs),
        runs=len(runs),
        seconds=sum(run.seconds for run in runs),
        seconds_a_run=float(
            np.median([r.seconds / r.progress for r in runs if r.stage != "replaced"])
        ),
        compile_seconds=entry.compile_seconds,
        fold_rates=np.array([choice[RATE] for choice in choices if RATE in choice]),
        rates=np.array(list(by_rate)),
        score_by_rate=np.array(list(by_rate.values())),
        stopped_early=np.isin(list(by_rate), stopped),
        error_by_epoch=1 - _mean_curve(folds),
        confusion=None if is_regression else _confusion(folds, basis),
        predictions=(
            np.concatenate([fold[0].arrays["predictions"] for fold in first_repeat])
            if is_regression
            else None
        ),
        diagnostics={name: finals[name] for name in DIAGNOSTICS if name in finals},
        weight_paths=list(entry.weight_paths),
        r2_without_wild=float(1 - np.divide(*np.sum(tame, axis=0))) if tame else None,
        budget=entry.budget or None,
        versions=entry.versions,
        expected_best=expected_best(tuning, metric, basis.baselines[metric.key]),
        **entry.costs,
        **_to_goal(entry, basis),
        **_by_task(folds, basis),
    )
