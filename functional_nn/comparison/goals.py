"""The cost of reaching a goal. A run that misses it costs infinitely much, and is never dropped."""

import itertools
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, stdtr

from .metrics import Metric
from .scores import MethodRuns
from .statistics import ALPHA, Pair, Sampling, corrected_pairs

UNITS = {"steps": "steps", "flops": "FLOPs", "seconds": "seconds"}

_RESOLUTION = 0.03  # The standard deviation of a share that is known to the nearest tenth.
_TIMING_ERROR = 0.15  # Times move by a tenth or two from one measurement to the next.


class Goal(NamedTuple):
    score: float
    cost: str  # One of `UNITS`.

    @property
    def unit(self) -> str:
        return UNITS[self.cost]

    @property
    def error(self) -> float:
        """The relative error that all of a method's runs share, as one timing serves them all."""
        return _TIMING_ERROR * (self.cost == "seconds")

    def target(self, metric: Metric) -> str:
        return f"{100 * self.score:g}%" if metric.is_share else f"{self.score:g}"

    def shown(self, cost: float | None) -> str:
        if cost is None or not math.isfinite(cost):
            return "missed"
        if self.cost == "flops":
            return in_thousands(cost)
        return f"{cost:,.0f}" if self.cost == "steps" else f"{cost:.3g}"


def in_thousands(count: float, unit: str = "") -> str:
    """To three digits with an SI prefix, as in 12.3k or 4.5 MB."""
    rounded = float(f"{count:.3g}")
    power = min(6, int(math.log10(max(1, rounded)) // 3))
    return f"{rounded / 1000**power:g}{' ' * bool(unit)}{' kMGTPE'[power].strip()}{unit}"


def costs_of(entry: MethodRuns) -> np.ndarray:
    """Of its test runs, by fold and seed."""
    runs = sorted(entry.at("test"), key=lambda run: (run.split, run.seed))
    costs = np.array([math.inf if run.cost_to_goal is None else run.cost_to_goal for run in runs])
    return costs.reshape(runs[-1].split + 1, -1)


def median_cost(costs: np.ndarray, independent: int) -> tuple[float, tuple[float, float]]:
    """The median, which is a miss if half the runs missed, and its 95% interval.

    The interval is by the order of so many `independent` runs. With under nine, it is their range.
    """
    low_tails = bdtr(np.arange(independent), independent, 0.5)
    beyond = max(0, int(np.sum(low_tails <= ALPHA / 2)) - 1)
    ordered = np.sort(costs, axis=None).tolist()
    place = beyond * len(ordered) // independent
    return ordered[len(ordered) // 2], (ordered[place], ordered[-1 - place])


def _saving(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The share of the dearer run's cost that a saves: 1 if only b missed, and 0 if both did."""
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(np.sign(b - a) * (1 - np.minimum(a, b) / np.maximum(a, b)))


def _test(
    a: np.ndarray, b: np.ndarray, sampling: Sampling, shared_error: float
) -> tuple[float, float, float]:
    """The mean saving over paired runs, the half-width of its interval, and its uncorrected p."""
    seeds = min(a.shape[1], b.shape[1])
    savings = _saving(a[:, :seeds], b[:, :seeds])
    savings = savings[0] if sampling.overlap is None else savings.mean(axis=1)
    mean, spread = float(savings.mean()), sampling.spread(savings[None])
    if len(savings) == 1:
        return mean, 2.0, 1.0
    error = max(spread.error, _RESOLUTION / math.sqrt(len(savings)))
    spread = spread._replace(error=math.hypot(error, shared_error * (1 - abs(mean))))
    p = 2 * float(stdtr(spread.degrees_of_freedom, -abs(mean) / spread.error))
    # Two equal methods that each miss half their runs can disagree in all of them by chance.
    return mean, spread.half_width, max(p, 2 * 0.25 ** len(savings))


def cost_pairs(
    costs: Mapping[str, np.ndarray], sampling: Sampling, shared_error: float = 0
) -> tuple[Pair, ...]:
    """Every pair, in the order given. A pair's `difference` is the share that a saves."""
    names = list(itertools.combinations(costs, 2))
    tests = [_test(costs[a], costs[b], sampling, shared_error) for a, b in names]
    return tuple(corrected_pairs(names, tests, most=1.0))
