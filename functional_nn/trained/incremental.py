"""A network that goes on learning from rows as they come, standardised by all rows so far."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..data import Scaling
from ..data.scaling import Moments, with_one_scale
from ..errors import InputError
from ..sparse.matrices import Matrix, dense, is_sparse
from ..training.fitting import fit
from ..training.learner import Learner
from .network import Network

# These fields of a learner need all the rows at once. `fit` is given every other.
_OF_WHOLE_TABLES = "epochs", "batch_size", "shuffle", "schedule"


@dataclass
class RunningScaling:
    """A `fixed` scaling stays as it is. Sparse rows are only scaled down, and never centred."""

    fixed: Scaling | None = None
    is_images: bool = False
    _moments: Moments | None = None
    _largest: np.ndarray | None = None

    def after(self, x: Matrix) -> Scaling:
        if self.fixed is not None:
            return self.fixed
        if self._moments is None and (is_sparse(x) or self._largest is not None):
            largest = dense(abs(x).max(axis=0)).ravel()
            self._largest = np.fmax(largest, 1 if self._largest is None else self._largest)
            return Scaling(np.zeros(x.shape[1]), self._largest)
        so_far = self._moments or Moments.of_none(x.shape[1])
        self._moments = so_far.added(np.array(dense(x), float))
        scaling = self._moments.scaling(np.ones(x.shape[1], bool))
        return with_one_scale(scaling, np.ones(x.shape[1], bool)) if self.is_images else scaling


@dataclass
class Incremental:
    """`start` is what `fit` is given beside the learner: a seed, and any weights or state."""

    learner: Learner
    shape: tuple[int, ...]
    start: dict[str, Any]
    inputs: RunningScaling
    targets: RunningScaling = field(default_factory=RunningScaling)

    def learn(self, x: Matrix, y: np.ndarray, weight: np.ndarray) -> tuple[Network, Scaling | None]:
        """One pass over the rows in their order. It also gives a regression's target scaling."""
        learner, size = self.learner, self.learner.batch_size or len(y)
        scaling, of_targets = self.inputs.after(x), None
        if learner.objective.task == "regression":
            y = (of_targets := self.targets.after(y[:, None])).apply(y[:, None])

        def batches() -> Iterator[tuple[np.ndarray, ...]]:
            """They are padded to one size, so that any number of rows has the same program."""
            for rows in np.split(np.arange(-(-len(y) // size) * size), range(size, len(y), size)):
                is_real, rows = rows < len(y), rows % len(y)
                inputs = scaling.apply(dense(x[rows])).reshape(size, *self.shape)
                yield inputs, y[rows], weight[rows] * is_real

        how = {
            name: value
            for name, value in vars(learner).items()
            if name not in _OF_WHOLE_TABLES and not name.startswith("_") and value is not None
        }
        run = fit(data=batches(), **how, **self.start)
        if run.diverged:
            raise InputError(
                "Training diverged, so these rows changed no weight. Lower learning_rate."
            )
        self.start = {"state": run.state}
        rule_state = learner.readout(run.state).rule_state
        model = learner.objective.model
        return Network(model, run.params, scaling, self.shape, learner.rule, rule_state), of_targets
