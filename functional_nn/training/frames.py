"""The weights of a run as it learns, for the player."""

from typing import NamedTuple

import numpy as np

from ..models import Params
from ..rules.rule import RuleState

MOST_FRAMES = 40
_MOST_NUMBERS = 4_000_000  # In all the frames of a run, unless two have more.


class Trajectory(NamedTuple):
    """Arrays have a row for each frame."""

    steps: np.ndarray  # Taken by then: from 0, every one at first, and then ever fewer.
    steps_per_epoch: int
    params: Params  # To predict with.
    rule_state: RuleState  # Likewise, of a rule that predicts in its own way; else None.
    causes: np.ndarray  # Online, the row whose step has just changed the weights; else -1.


def frame_steps(steps: int, numbers: int, most: int) -> np.ndarray:
    """When to take up to `most` frames of so many `numbers` each, in a run of so many `steps`."""
    count = min(steps + 1, most, max(2, _MOST_NUMBERS // max(1, numbers)))
    gaps = np.geomspace(1, steps - count + 2, count).round().astype(int)
    return np.arange(count) + gaps - 1
