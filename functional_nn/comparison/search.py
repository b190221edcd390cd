"""Which settings a method tries, and which it chooses."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..parallel.spec import Config
from ..parallel.sweeping import configs_of
from .metrics import Metric
from .scores import ScoredRun, setting_key

RATE, PENALTY = "learning_rate", "penalty"
TIE = 0.25  # In standard errors.
_NEW_RATES = 4  # In each extension of a grid.
_POINTS_PER_CONFIG = 16  # So many are drawn, since several may fall on one.


class Space(NamedTuple):
    """Values to search, by setting. Rates that the user did not list are `open` to more."""

    axes: dict[str, list[Any]]
    is_open: bool

    @property
    def size(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def configs(self, budget: int, seed: int) -> list[Config]:
        """The whole grid if the budget allows, and otherwise a quasi-random sample of it.

        What an open grid leaves of the budget goes to rates between its own. Objects, such as whole
        rules, are given by name, so that a config can be stored. `with_objects` puts them back.
        """
        at = partial(_config_at, self.named_axes)
        if self.size > budget:
            return _distinct(map(at, self._points(budget, seed)), budget)
        grid: list[Config] = list(configs_of(self.named_axes))
        if self.size == budget or not self.is_open:
            return grid
        low, high = min(self.axes[RATE]), max(self.axes[RATE])
        between = [
            at(point) | {RATE: float(f"{low * (high / low) ** point[0]:.2g}")}
            for point in self._points(budget, seed)
        ]
        return _distinct([*grid, *between], budget)

    def _points(self, budget: int, seed: int) -> np.ndarray:
        from scipy.stats import qmc

        sequence = qmc.Sobol(len(self.axes), seed=seed)
        return sequence.random_base2(math.ceil(math.log2(_POINTS_PER_CONFIG * budget)))

    @property
    def named_axes(self) -> dict[str, list[Any]]:
        return {name: [self._in_words(name, v) for v in self.axes[name]] for name in self.axes}

    def with_objects(self, config: Config) -> Config:
        objects = {
            (name, self._in_words(name, value)): value
            for name, values in self.axes.items()
            for value in values
            if not is_plain(value)
        }
        return {name: objects.get((name, value), value) for name, value in config.items()}

    def _in_words(self, name: str, value: Any) -> Any:
        if is_plain(value):
            return value
        words = [getattr(v, "__name__", None) or repr(v) for v in self.axes[name]]
        place = next(k for k, other in enumerate(self.axes[name]) if other is value)
        is_telling = words.count(words[place]) == 1 and " at 0x" not in words[place]
        return words[place] if is_telling else f"{type(value).__name__} {place + 1}"

    def beyond(self, config: Config, direction: int) -> list[Config]:
        """`config` at the next rates of the ladder 0.1, 0.3, 1, 3."""
        rung = round(2 * math.log10(config[RATE]))
        rungs = [rung + direction * step for step in range(1, _NEW_RATES + 1)]
        return [{**config, RATE: float(f"{1 + 2 * (k % 2)}e{k // 2}")} for k in rungs]


def _config_at(axes: Mapping[str, list[Any]], point: np.ndarray) -> dict[str, Any]:
    shares = zip(axes.items(), point, strict=True)
    return {name: values[int(share * len(values))] for (name, values), share in shares}


def is_plain(value: Any) -> bool:
    return isinstance(value, str | int | float | None)


def _distinct(configs: Iterable[Config], most: int) -> list[Config]:
    by_values = {tuple(config.values()): config for config in configs}
    return list(by_values.values())[:most]


def mean_scores(records: Sequence[ScoredRun], metric: Metric) -> dict[str, float]:
    """Each setting's mean validation score, by its key; NaN if one of its runs diverged."""
    found = defaultdict[str, list[float]](list)
    for record in records:
        score = math.nan if record.diverged else record.scores[metric.key]
        found[record.setting_key] += [] if score is None else [score]
    return {key: sum(scores) / len(scores) if scores else 0.0 for key, scores in found.items()}


def preferences(records: Sequence[ScoredRun], metric: Metric) -> list[dict[str, Any]]:
    """The settings of one validation split's runs that did not diverge, best first.

    Scores within a fraction of their standard error tie. Of those, the middle rate is the
    farthest from trouble, where the very best would often be a high rate's luck. A run that was
    stopped early comes after all that went further. Any that reached a goal come first, by cost.
    """
    runs = {record.setting_key: record for record in records}
    scores = mean_scores(records, metric)
    left = {
        key: (runs[key].progress, metric.sign * score)
        for key, score in scores.items()
        if not math.isnan(score)
    }
    ranked = []
    while left:
        best = max(left, key=left.__getitem__)
        least = left[best][0], left[best][1] - TIE * runs[best].row_error - 1e-12
        tied = [runs[key].setting for key in left if left[key] >= least]
        tied.sort(key=lambda setting: setting[RATE])
        ranked += [*tied[len(tied) // 2 :: -1], *tied[len(tied) // 2 + 1 :]]
        left = {key: score for key, score in left.items() if score < least}
    return sorted(ranked, key=lambda setting: runs[setting_key(setting)].cost_to_goal or math.inf)


def expected_best(records: Sequence[ScoredRun], metric: Metric, baseline: float) -> np.ndarray:
    """The best mean score among 1, 2, ... settings, drawn at random from these.

    After Dodge et al. (2019). One that diverges, or does worse, leaves its user with the
    `baseline`. The early scores of a race would bias the curve, so a race has none.
    """
    if any(record.progress < 1 for record in records):
        return np.zeros(0)
    scores = np.nan_to_num(list(mean_scores(records, metric).values()), nan=baseline)
    ordered, count = np.sort(np.maximum(metric.sign * scores, metric.sign * baseline)), len(scores)
    at_most = np.linspace(0, 1, count + 1) ** np.arange(1, count + 1)[:, None]
    return metric.sign * np.diff(at_most) @ ordered


def typical(settings: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Of the folds' choices: the commonest other settings, at their median rate or penalty."""
    name = RATE if RATE in settings[0] else PENALTY
    others = [setting_key({**setting, name: None}) for setting in settings]
    commonest = Counter(others).most_common(1)[0][0]
    alike = [s for s, key in zip(settings, others, strict=True) if key == commonest]
    return dict(sorted(alike, key=lambda setting: setting.get(name, 0))[(len(alike) - 1) // 2])


def choices_of(tests: Sequence[ScoredRun]) -> list[dict[str, Any]]:
    """The setting of each fold, or of each seed if there is one fold."""
    is_lone = len({run.split for run in tests}) == 1
    return [run.setting for run in tests if is_lone or run.seed == 0]


def edge_of(rate: float, rates: Iterable[float]) -> int:
    """-1 for the lowest of several rates, 1 for the highest, and otherwise 0."""
    tried = list(rates)
    return (rate == max(tried)) - (rate == min(tried))


def profile(records: Sequence[ScoredRun], metric: Metric, name: str) -> dict[Any, float]:
    """The best mean validation score at each value of one setting; NaN if all diverged."""
    settings = {record.setting_key: record.setting for record in records}
    best: dict[Any, float] = {}
    for key, score in mean_scores(records, metric).items():
        value = settings[key][name]
        best[value] = float(np.fmax(metric.sign * score, best.get(value, math.nan)))
    return {value: metric.sign * score for value, score in best.items()}
