"""What the runner is asked to train."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..training.batches import Examples, Split
from ..training.evaluation import Observer
from ..training.learner import Learner

Config = Mapping[str, Any]  # A value for each of some settings.


class RunSpec(NamedTuple):
    """One run to train. Runs with the very same learner and data can share a program."""

    learner: Learner
    config: Config
    data: tuple[Examples, Examples | None]  # To train on, and to hold out.
    split: Split
    start: Any = None  # Weights or a state, in place of what the split's seed draws.
    observer: Observer | None = None
    is_observed: bool = True  # Runs with and without can share a program.
    frames: int = 0  # How many to take, at most.
    progress: float = 1.0  # The share of its epochs after which it pauses.
    name: str = ""  # Of its method.
    key: Any = None  # Among its method's runs, it is known by `str(key)`.
    tasks: tuple[Split, ...] = ()  # Parts of its split, to train on one after another.
    scores_often: bool = False  # As for `Loop`.

    def steps(self, progress: float) -> int:
        """How many steps it takes in that share of its epochs."""
        epochs = self.config.get("epochs", self.learner.epochs)
        batch_size = self.config.get("batch_size", self.learner.batch_size)
        rows = int(self.split.training.count)
        return math.ceil(progress * epochs - 1e-9) * math.ceil(rows / (batch_size or rows))
