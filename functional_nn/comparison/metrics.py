"""What methods are ranked by.

Each metric is the mean of a value for each row, which also says how far it would move with other
rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError, unknown
from ..objective import decide
from ..trained.network import probabilities
from .options import name_of
from .statistics import Sampling

_LEAST_PROBABILITY = np.finfo(float).eps
_UNSEEN_MISTAKES = 3  # With none in n rows, 3 / n is the upper end of a 95% interval.

Interval = tuple[float, float]


class SplitScores(NamedTuple):
    """What an interval is made from."""

    scores: np.ndarray  # (seed, split)
    largest_loss: float  # Of any tested row.
    variances: np.ndarray | None  # Of each split's amounts, as a share of that of all.


def _of_share(metric: "Metric", sampling: Sampling, found: SplitScores) -> Interval:
    return sampling.share_interval(found.scores, metric)


def _of_loss(metric: "Metric", sampling: Sampling, found: SplitScores) -> Interval:
    return sampling.loss_interval(found.scores, found.largest_loss)


def _of_r2(metric: "Metric", sampling: Sampling, found: SplitScores) -> Interval:
    low, high = sampling.loss_interval(1 - found.scores, found.largest_loss, found.variances)
    return 1 - high, 1 - low


def _of_mean(metric: "Metric", sampling: Sampling, found: SplitScores) -> Interval:
    """Splits that agree exactly still leave room for the mistakes that their rows have missed."""
    mean, half = float(found.scores.mean()), sampling.half_width(found.scores)
    return mean - max(half, _UNSEEN_MISTAKES * metric.unit / sampling.units), mean + half


def _of_change(metric: "Metric", sampling: Sampling, found: SplitScores) -> Interval:
    mean, most = float(found.scores.mean()), 1 if metric.is_share else np.inf
    half = max(sampling.half_width(found.scores), _UNSEEN_MISTAKES / sampling.units)
    return max(mean - half, -most), min(mean + half, most)


@dataclass(frozen=True)
class Metric:
    name: str  # As options spell it.
    key: str  # As results spell it.
    words: str
    heading: str
    row_values: Callable[[np.ndarray, np.ndarray], np.ndarray]  # Of outputs and targets.
    interval: Callable[["Metric", Sampling, SplitScores], Interval] = _of_share
    is_share: bool = True  # It lies between 0 and 1, and is shown in percent.
    sign: int = 1  # It is -1 where lower is better.
    is_regression: bool = False
    is_by_class: bool = False  # Each class counts the same, however few its rows.
    balances_training: bool = False
    needs_probabilities: bool = False
    needs_two_classes: bool = False  # Among the rows that are scored.
    unit: float = 1  # About the gap between the baseline and right answers.

    def values(self, outputs: np.ndarray, y: np.ndarray, parts: np.ndarray | None) -> np.ndarray:
        """Their mean is the score. Their sums over `parts` of the rows say how much it varies."""
        return self.row_values(outputs, y)

    @property
    def baseline_name(self) -> str:
        return "mean baseline" if self.is_regression else "majority baseline"

    def baseline_outputs(self, y: np.ndarray, classes: int) -> np.ndarray:
        """The best outputs that ignore the features, for a model that has seen these targets."""
        if self.is_regression:
            return y.mean(keepdims=True)
        with np.errstate(divide="ignore"):
            return np.log(np.bincount(y, minlength=classes)).clip(-1e3)

    @property
    def by_epoch(self) -> "Metric":
        """The one that is measured after each epoch."""
        return R2 if self.is_regression else BALANCED if self.balances_training else ACCURACY

    @property
    def reported(self) -> tuple["Metric", ...]:
        """This one, and those that are listed beside it."""
        return tuple(
            dict.fromkeys((self, *((R2,) if self.is_regression else (ACCURACY, BALANCED))))
        )

    @property
    def forgetting(self) -> "Metric":
        """How far the earlier tasks' scores fell, from their own training to the end."""
        return self._change("forgetting", sign=-1)

    @property
    def forward_transfer(self) -> "Metric":
        """How far the later tasks' scores rose, from the start to just before their training."""
        return self._change("forward transfer", sign=1)

    def _change(self, words: str, sign: int) -> "Metric":
        key, heading = words.replace(" ", "_"), words.partition(" ")[0].title()
        return Metric(key, key, words, heading, self.row_values, _of_change, self.is_share, sign)

    def shown(self, score: float) -> str:
        return f"{round(score, 3) + 0:{'.1%' if self.is_share else '.3f'}}"

    def gap(self, difference: float, sign: str = "") -> str:
        """Adding 0 turns -0 into 0."""
        if self.is_share:
            return f"{round(100 * difference, 1) + 0:{sign}.1f}"
        return f"{round(difference, 3) + 0:{sign}.3f}"

    @property
    def gap_unit(self) -> str:
        return " points" if self.is_share else ""


def _right(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    return (decide(scores) == y).astype(float)


def mean_of_groups(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Values whose mean is that of the groups' means, and which vary only within a group."""
    _, own, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    means = np.bincount(own, values) / sizes
    return means.mean() + (values - means[own]) * len(own) / (len(sizes) * sizes[own])


def _balanced(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    return mean_of_groups(_right(scores, y), y)


def _log_loss(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    return -np.log(probabilities(scores)[np.arange(len(y)), y].clip(_LEAST_PROBABILITY))


def _share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    ordered = np.sort(others)
    below, up_to = ordered.searchsorted(values, "left"), ordered.searchsorted(values, "right")
    return (below + up_to) / (2 * len(others))


def _one_against_rest(scores: np.ndarray, is_member: np.ndarray) -> np.ndarray:
    """From the placement values of DeLong, DeLong and Clarke-Pearson (1988)."""
    placement = np.empty(len(scores))
    placement[is_member] = _share_below(scores[is_member], scores[~is_member])
    placement[~is_member] = 1 - _share_below(scores[~is_member], scores[is_member])
    return 2 * mean_of_groups(placement, is_member) - placement.mean()


def _roc_auc(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """With several classes, the mean of each one's against the rest. NaN with one class."""
    if len(present := np.unique(y)) < 2:
        return np.full(len(y), np.nan)
    if scores.shape[1] == 1:
        return _one_against_rest(scores[:, 0], y == 1)
    log_shares = scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)
    return np.mean([_one_against_rest(log_shares[:, k], y == k) for k in present], axis=0)


def _explained(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    """R², where both are in standard deviations of the tested targets."""
    return 1 - (values[:, 0] - y) ** 2


ACCURACY = Metric("accuracy", "accuracy", "accuracy", "Accuracy", _right)
BALANCED = Metric(
    *("balanced", "balanced_accuracy", "balanced accuracy", "Balanced", _balanced),
    is_by_class=True,
    balances_training=True,
)
ROC_AUC = Metric(
    "roc-auc", "roc_auc", "ROC AUC", "ROC AUC", _roc_auc, is_by_class=True, needs_two_classes=True
)
LOG_LOSS = Metric(
    *("log-loss", "log_loss", "log loss", "Log loss", _log_loss, _of_loss),
    is_share=False,
    sign=-1,
    needs_probabilities=True,
)
R2 = Metric("r2", "r2", "R²", "R²", _explained, _of_r2, is_share=False, is_regression=True)
METRICS = {metric.name: metric for metric in (ACCURACY, BALANCED, ROC_AUC, LOG_LOSS, R2)}

# R² ranks as RMSE does, and a regression reports both.
_OTHER_NAMES = {"rmse": "r2", "auc": "roc-auc", "balanced-accuracy": "balanced"}
# The tables of results have these columns beside the metrics' keys and the fields of `Result`.
_COLUMNS = (
    "rmse",
    "score",
    "method",
    "task",
    "rate",
    "interval",
    "seed",
    "stage",
    "split",
    "progress",
)


def metric_named(name: str) -> Metric:
    spelled = str(name).strip().casefold().replace("_", "-").replace(" ", "-")
    if (spelled := _OTHER_NAMES.get(spelled, spelled)) not in METRICS:
        raise unknown("metric", str(name), METRICS)
    return METRICS[spelled]


def metric_for(given: Any, y: np.ndarray, labels: Sequence[Any]) -> Metric:
    """Of a name or a function, or without one the task's usual. A regression has no `labels`."""
    is_regression = not len(labels)
    if callable(given):
        return _users(given, y, np.asarray(labels))
    metric = METRICS[given] if given else R2 if is_regression else ACCURACY
    if metric.is_regression != is_regression:
        found = "a number to estimate" if is_regression else "a set of classes"
        raise InputError(
            f"The target was read as {found}, which {metric.words} does not measure. Leave out "
            "--metric, or settle what the target is with --task classification or regression."
        )
    return metric


@dataclass(frozen=True)
class UsersMetric(Metric):
    """Its `row_values` gives one number for all the rows, so the jackknife finds its spread."""

    baseline: float = 0.0  # It stands in where the function has no value.
    probe: tuple[float, ...] = ()  # Its values on made-up answers, by which a folder knows it.

    @staticmethod
    def named(
        name: str, is_regression: bool, unit: float = 1, function: Any = None
    ) -> "UsersMetric":
        """A stored comparison has its scores, and needs no function."""
        how: dict[str, Any] = {"is_share": False, "is_regression": is_regression, "unit": unit}
        return UsersMetric(name, name, name, name, function, _of_mean, **how)

    def values(self, outputs: np.ndarray, y: np.ndarray, parts: np.ndarray | None) -> np.ndarray:
        score = self.row_values(outputs, y)
        values = np.full(len(y), score if np.isfinite(score) else self.baseline)
        if parts is not None and np.ptp(parts) and np.isfinite(score):
            names, firsts = np.unique(parts, return_index=True)
            others = [parts != name for name in names]
            changes = [r.sum() * (score - self.row_values(outputs[r], y[r])) for r in others]
            finite = np.nan_to_num(changes, posinf=0, neginf=0)
            values[firsts] += finite - finite.mean()
        return values


def _users(function: Any, y: np.ndarray, labels: np.ndarray) -> UsersMetric:
    from .result import Result

    name, keys = name_of(function), (metric.key for metric in METRICS.values())
    is_taken = name in {*METRICS, *keys, *_COLUMNS, *Result.__annotations__, *dir(Result)}
    name = f"own_{name}" if is_taken else name if name.isidentifier() else "own_metric"

    def score(outputs: np.ndarray, y: np.ndarray) -> float:
        pair = (labels[y], labels[decide(outputs)]) if len(labels) else (y, outputs[:, 0])
        try:
            return float(function(*pair))
        except Exception as error:
            raise InputError(
                f"A metric is called as metric(truth, answers) and gives one number, but {name} "
                f"failed: {error}"
            ) from error

    metric = UsersMetric.named(name, not len(labels), function=score)
    right = (y[:, None] == np.arange(len(labels))).astype("f") if len(labels) else y[:, None]
    constant = np.broadcast_to(metric.baseline_outputs(y, len(labels)), right.shape)
    random = np.random.default_rng(0)
    partly_right = np.where(random.random((len(y), 1)) < 0.5, right, random.permutation(right))
    best, partly, baseline = (score(outputs, y) for outputs in (right, partly_right, constant))
    if best < partly or not np.isfinite([best, partly]).all():
        raise InputError(
            f"Higher must be better, and {name} gives {best:g} for the right answers but "
            f"{partly:g} for worse ones. Negate it: lambda truth, answers: -f(truth, answers)."
        )
    baseline = baseline if np.isfinite(baseline) else 0.0  # A correlation has none for a constant.
    unit = max(best - baseline, best - partly) or 1
    return replace(metric, unit=unit, baseline=baseline, probe=(best, partly, baseline))
