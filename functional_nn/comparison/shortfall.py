"""Why a rule is behind the solved plane: its training, no penalty, augmentation, or itself."""

import math
from typing import Literal, NamedTuple

import numpy as np

from .metrics import Metric
from .result import Result
from .search import PENALTY

Cause = Literal["training", "penalty", "rule", "augmentation"]

_RATE = 0.1  # About the highest at which steps on standardised columns are stable.
_SLIGHT = 0.01  # A smaller difference between validation scores may be noise.
_FEWEST_EPOCHS, _MOST_EPOCHS = 4, 100_000


class Shortfall(NamedTuple):
    cause: Cause
    epochs: int = 0  # So many should be enough, if training is the cause.
    is_rate_low: bool = False


def shortfall(
    rule: Result, exact: Result, gap: float, metric: Metric, batch: int, is_augmented: bool
) -> Shortfall:
    """Read from the rule's learning curve, and from the plane's scores at each penalty."""
    if is_augmented:  # It learned from other rows than the plane, so its curve cannot tell.
        return Shortfall("augmentation")
    errors, epochs = rule.error_by_epoch, len(rule.error_by_epoch)
    profile = dict(sorted(exact.profiles.get(PENALTY, {1.0: 0.0}).items()))
    penalties, scores = np.array(list(profile)), metric.sign * np.array(list(profile.values()))
    deficits = (scores.max() - scores) / metric.unit
    is_rate_low = rule.optimizer == "sgd" and rule.rate == rule.rates.max() < _RATE / 10

    def trained_for(needed: float) -> Shortfall:
        more = max(10 * epochs, 10 * _FEWEST_EPOCHS, 10 ** math.ceil(math.log10(needed)))
        return Shortfall("training", min(more, _MOST_EPOCHS), is_rate_low)

    # T steps at a rate r fit about as closely as a penalty of 1 / (r T) on the mean loss allows.
    penalty_of_one_epoch = batch / (rule.rates.max() if is_rate_low else _RATE)
    deficit = np.interp(np.log(penalty_of_one_epoch / epochs), np.log(penalties), deficits)
    if deficit > np.clip(gap / 2, _SLIGHT, 4 * _SLIGHT) and rule.optimizer != "lbfgs":
        return trained_for(penalty_of_one_epoch / penalties[deficits < _SLIGHT].max())
    if epochs < _FEWEST_EPOCHS:
        return trained_for(1)
    first, second, _, last = (quarter.mean() for quarter in np.array_split(errors, 4))
    if second - last > gap / 4:
        return trained_for(1)
    if last - min(first, second) > gap / 4:
        return Shortfall("penalty")
    # These minimise the very loss that the plane does, so the rule cannot be the cause.
    if rule.rule == ("logistic" if rule.confusion is not None else "delta"):
        return Shortfall("penalty") if deficits[0] > gap / 2 else trained_for(1)
    return Shortfall("rule")
