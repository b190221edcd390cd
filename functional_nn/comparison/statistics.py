"""Intervals and tests, for scores on shared folds or on one test set."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

if TYPE_CHECKING:
    from .metrics import Metric

ALPHA = 0.05
# These three are from simulation, and docs/statistics.md has the coverage that they give.
_BETWEEN_FOLDS = 1.1  # Folds' scores are not quite independent.
_OF_A_RATIO = 1.3  # R² also varies with the targets' own variance.
_TAIL = 40
_LEAST_SHARE = 1e-3  # A stretch that is nearly constant must not decide an interval.


@dataclass(frozen=True)
class Pair:
    """`difference` is a's mean score minus b's. `p` is after Holm's correction for all pairs."""

    a: str
    b: str
    difference: float
    interval: tuple[float, float]
    p: float
    distinct: bool


class Spread(NamedTuple):
    error: float  # The standard error of a mean score.
    degrees_of_freedom: float

    @property
    def half_width(self) -> float:
        return float(stdtrit(self.degrees_of_freedom, 1 - ALPHA / 2) * self.error)


@dataclass(frozen=True)
class Sampling:
    """What the scores of a comparison are a sample of.

    Scores come as an array (seed, split). Over folds, the seeds are averaged first. With one test
    set, a split is one of its independent parts.
    """

    overlap: float | None  # A fold's test rows over its training rows; None for one test set.
    degrees_of_freedom: float  # The most that there can be.
    rows: int  # So many are tested.
    units: float  # The independent ones among them.
    class_counts: list[int]  # Of those rows.
    widening: float = 1  # Of a variance, where few units are dealt into folds.
    split: str = ""  # The kind, such as "forward".
    gain: float = 0  # The share of its loss that a model may shed by training on all rows.

    def spread(self, scores: np.ndarray) -> Spread:
        seeds, splits = scores.shape
        degrees_of_freedom = max(1, min(splits - 1, self.degrees_of_freedom))
        variance = _variance(scores.mean(axis=0))
        if self.overlap is not None:
            # Nadeau and Bengio (2003): folds share rows, so repeats add little.
            return Spread(math.sqrt(variance * (1 / splits + self.overlap)), degrees_of_freedom)
        by_rows, by_seeds = variance / splits, _variance(scores.mean(axis=1)) / seeds
        if not by_seeds:
            return Spread(math.sqrt(by_rows), degrees_of_freedom)
        # Each of the two holds the noise that is particular to a seed on a part.
        left = scores - scores.mean(axis=0) - scores.mean(axis=1, keepdims=True) + scores.mean()
        in_both = float(np.sum(left**2)) / max(1, (seeds - 1) * (splits - 1)) / scores.size
        total = max(by_rows + by_seeds - in_both, by_rows, by_seeds)
        # Satterthwaite's degrees of freedom.
        degrees_of_freedom = (by_rows + by_seeds) ** 2 / (
            by_rows**2 / degrees_of_freedom + by_seeds**2 / (seeds - 1)
        )
        return Spread(math.sqrt(total), degrees_of_freedom)

    def worth(self, metric: "Metric") -> tuple[float, float]:
        """How many equally weighted rows, and units, would measure the metric as precisely."""
        counts = np.array([count for count in self.class_counts if count])
        rows = len(counts) ** 2 / float(np.sum(1 / counts)) if metric.is_by_class else self.rows
        return rows, max(1, self.units * rows / self.rows)

    def half_width(self, scores: np.ndarray) -> float:
        """For the score of the kept model on new data, which varies less than a pair's gap."""
        spread, folds = self.spread(scores), scores.shape[1]
        deviation = math.sqrt(_variance(scores.mean(axis=0)))
        if self._is_ahead:  # The next stretch is one more like the folds, and not their mean.
            spread = spread._replace(error=deviation * math.sqrt(1 + 1 / folds))
        elif self.overlap is not None and self.split == "shuffled":
            # The folds of one repeat test each row once, and further repeats add no rows.
            share = _BETWEEN_FOLDS * self.widening * self.overlap / (1 + self.overlap)
            spread = spread._replace(error=deviation * math.sqrt(share))
        return spread.half_width

    @property
    def _is_ahead(self) -> bool:
        return self.split == "forward" and self.overlap is not None

    def share_interval(self, scores: np.ndarray, metric: "Metric") -> tuple[float, float]:
        """The 95% interval of a score between 0 and 1."""
        mean, stretches = min(max(float(scores.mean()), 0), 1), scores.shape[1] ** self._is_ahead
        rows, units = (max(1, count / stretches) for count in self.worth(metric))
        low, high = self._wilson(mean, self.half_width(scores), rows, units)
        return low, high + self.gain * (1 - high)

    def loss_interval(
        self, losses: np.ndarray, largest: float, variances: np.ndarray | None = None
    ) -> tuple[float, float]:
        """The 95% interval of a mean loss; with each split's `variances`, of its ratio to them.

        It is on the logarithm, so that it stays possible. Losses are skewed: the more the `largest`
        row's makes up of them all, the further beyond it lie those that these rows have missed.
        """
        if (loss := float(losses.mean())) <= 0:
            return loss, loss
        if self._is_ahead:
            ratios = losses if variances is None else losses / np.maximum(variances, _LEAST_SHARE)
            logarithms = np.log(np.maximum(ratios, _LEAST_SHARE * loss))
            centre, factor = math.exp(logarithms.mean()), math.exp(self.half_width(logarithms))
            return min(loss, centre / factor), max(loss, centre * factor)
        share = min(1.0, largest / (loss * self.rows))
        below, above = 1 - self.gain, 1 + share * (1 + _TAIL * share)
        if variances is None:
            half = self.half_width(losses)
        else:
            half = self.half_width(losses - loss * excess_of(variances))
            half *= math.sqrt(_OF_A_RATIO) if self.split == "shuffled" else 1
            # An R² near 0 hardly varies, so its error is too small where it has come out too low.
            below /= 1 + 2 * min(loss, 1) / self.units
            above /= 1 + (above - 1) * min(loss, 1)  # A wild row adds to the variance too.
        factor = math.exp(min(half / loss, 50))
        return loss / factor * below, loss * factor * above

    @staticmethod
    def _wilson(mean: float, half: float, rows: float, units: float) -> tuple[float, float]:
        """Wilson's, for as many independent answers as would vary so much (Korn and Graubard).

        The fewer units' worth of mistakes there are, the less their spread says. So it is drawn
        toward the worst case, in which the rows of a unit are all right or all wrong.
        """
        z, variance = float(ndtri(1 - ALPHA / 2)), mean * (1 - mean)
        inflation = max(1, (half / z) ** 2 * rows / variance) if variance > 1e-12 else 1
        evidence = min(mean, 1 - mean) * units
        answers = rows / max(inflation, (evidence * inflation + rows / units) / (evidence + 1))
        centre = mean + z**2 / (2 * answers)
        reach = z * math.sqrt(variance / answers + z**2 / (4 * answers**2))
        low, high = ((centre + side * reach) / (1 + z**2 / answers) for side in (-1, 1))
        return max(0.0, min(low, mean)), min(1.0, max(high, mean))

    def _gap(self, a: np.ndarray, b: np.ndarray, metric: "Metric") -> tuple[float, float, float]:
        """The mean difference, the half-width of its interval, and its uncorrected p."""
        mean = float(a.mean() - b.mean())
        # If one has fewer seeds: on the seeds that both have, or with its own repeated, if wider.
        shapes = [(len(scores), scores.shape[1]) for scores in (a, b)]
        spreads = [self.spread(np.resize(a, shape) - np.resize(b, shape)) for shape in shapes]
        spread = max(spreads, key=lambda spread: spread.half_width)
        spread = spread._replace(error=spread.error * math.sqrt(self.widening))
        if spread.error < 1e-12:
            # Folds that agree exactly show no spread, but the units that differ are still a sample.
            units = self.worth(metric)[1]
            spread = spread._replace(error=math.sqrt(max(abs(mean) * units, 1)) / units)
        return (
            mean,
            spread.half_width,
            2 * float(stdtr(spread.degrees_of_freedom, -abs(mean) / spread.error)),
        )

    def pairs(
        self,
        scores: Mapping[str, np.ndarray],
        metric: "Metric",
        names: Sequence[tuple[str, str]] | None = None,
    ) -> list[Pair]:
        """From methods' scores on the same splits. By default every pair, in the order given."""
        names = list(itertools.combinations(scores, 2)) if names is None else names
        gaps = [self._gap(scores[a], scores[b], metric) for a, b in names]
        return corrected_pairs(names, gaps, 1 if metric.is_share else math.inf)


def corrected_pairs(
    names: Sequence[tuple[str, str]], gaps: Sequence[tuple[float, float, float]], most: float
) -> list[Pair]:
    """From each pair's mean, half-width and uncorrected p. No gap can be larger than `most`."""
    corrected = holm(np.array([p for _, _, p in gaps])).tolist()
    return [
        Pair(a, b, mean, (max(-most, mean - half), min(most, mean + half)), p, p < ALPHA)
        for (a, b), (mean, half, _), p in zip(names, gaps, corrected, strict=True)
    ]


def excess_of(variances: np.ndarray) -> np.ndarray:
    """How far each split's variance lies above their mean, as a share of it."""
    return variances / variances.mean() - 1 if variances.any() else variances


def _variance(values: np.ndarray) -> float:
    return float(np.var(values, ddof=1)) if len(values) > 1 else 0.0


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjusted so that the chance of any false finding stays below the level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
