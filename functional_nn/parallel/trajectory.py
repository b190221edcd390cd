"""The weights of runs as they learn. Training is paused for each frame."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np

from ..errors import InputError
from ..models import Params
from ..rules.rule import RuleState, predicts_itself
from ..training import checks
from ..training.compiling import compiled
from ..training.examples import Split
from ..training.keys import as_keys, as_words
from ..training.learner import Learner, rule_readout
from ..training.loop import Job, Outcome, positions_at
from ..training.run import Origin, Run
from ..training.spans import Span
from .grid import Advance, Grid, unseen
from .program import Order, place

MOST_FRAMES = 40
_MOST_NUMBERS = 4_000_000  # in all the frames of a run, unless two have more


class Trajectory(NamedTuple):
    """Arrays have a row for each frame."""

    steps: np.ndarray  # taken by then: from 0, every one at first, and then ever fewer
    steps_an_epoch: int
    params: Params  # to predict with
    rule_state: RuleState  # likewise, of a rule that predicts in its own way; else None
    causes: np.ndarray  # online, the row whose step has just changed the weights; else -1


class _Camera:
    """Takes the frames of one run."""

    def __init__(self, learner: Learner, order: Order, most: int) -> None:
        assert order.span is not None
        self._learner, self._order, self._span, self._most = learner, order, order.span, most
        self._stops, self._reached = [0], 0  # until the first frame shows how large one is
        self._steps: list[int] = []
        self._frames: list[Any] = []
        self._histories: list[dict[str, Any]] = []
        self._last: Outcome | None = None

    @property
    def order(self) -> Order | None:
        """Up to the next stop."""
        if not self._stops:
            return None
        span = self._span._replace(first=self._reached, last=self._stops[0])
        return self._order._replace(span=span, paused=self._last and self._last.state)

    def _plan(self, frame: Any) -> None:
        numbers = sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(frame))
        count = min(self._span.last + 1, self._most, max(2, _MOST_NUMBERS // max(1, numbers)))
        gaps = np.geomspace(1, self._span.last - count + 2, count).round().astype(int)
        self._steps = (np.arange(count) + gaps - 1).tolist()
        # To know what a step changed, training stops before it too.
        earlier = [step - 1 for step in self._steps] if self._learner.batch_size == 1 else []
        self._stops = sorted(step for step in {*self._steps, *earlier} if step > 0)

    def _cause(self, run: Outcome) -> int:
        if self._last is None or self._learner.batch_size != 1:
            return -1
        pairs = zip(*(jax.tree.leaves(r.state.params) for r in (self._last, run)), strict=True)
        if all(np.array_equal(old, new, equal_nan=True) for old, new in pairs):
            return -1
        split, position = self._order.split, (self._reached - 1) % self._span.steps_an_epoch
        during = replace(run.state, epoch=run.state.epoch - 1)
        found = compiled(positions_at, self._learner, split, during, np.int32(position))
        return int(split.training.ids[int(found)])

    def take(self, run: Outcome) -> float:
        """Gives the share of the run that has just been trained."""
        before, self._reached = self._reached, self._stops.pop(0)
        frame = run.params, rule_readout(run.state) if predicts_itself(self._learner.rule) else None
        if self._last is None:
            self._plan(frame)
        if self._reached in self._steps:
            self._frames.append((*frame, self._cause(run)))
        self._histories.append(run.history)
        self._last = run
        return (self._reached - before) / self._span.last

    def result(self) -> tuple[Outcome, Trajectory]:
        assert self._last is not None
        history = jax.tree.map(lambda *parts: np.concatenate(parts), *self._histories)
        frames = as_keys(jax.tree.map(lambda *parts: np.stack(parts), *as_words(self._frames)))
        trajectory = Trajectory(np.array(self._steps), self._span.steps_an_epoch, *frames)
        return self._last._replace(history=history), trajectory


def film(
    grid: Grid,
    orders: Sequence[Order],
    learners: Sequence[Learner],
    advance: Advance = unseen,
    frames: int = MOST_FRAMES,
) -> list[tuple[Outcome, Trajectory]]:
    """Train whole runs. `learners` are the grid's, as each order's cell sets it."""
    cameras = [_Camera(*pair, frames) for pair in zip(learners, orders, strict=True)]
    while rolling := {camera: order for camera in cameras if (order := camera.order)}:
        for camera, run in zip(rolling, grid.run(list(rolling.values())), strict=True):
            advance(camera.take(run) / len(cameras))
    return [camera.result() for camera in cameras]


def replay(run: Run, data: Any) -> Trajectory:
    """Train again what `fit` or `sweep` trained on these data."""
    run.require_one()
    learner, origin, examples = run._learner.open(), run._origin, checks.examples_of(data, "given")
    if origin.checksum not in (None, Origin.of(None, examples).checksum):
        raise InputError("These are not the data that the run was trained on. Give the same.")
    split = Split.whole(np.uint32(run.state.seed), examples, None)
    order = Order(
        split, {}, Span.whole(learner.epochs, int(split.training.rows), learner.batch_size)
    )
    job = Job(learner, scores_only=True)
    grid = Grid(job, place((examples, None), runs=1), [order], 1, origin.start)
    ((_, trajectory),) = film(grid, [order], [learner])
    # Another program rounds otherwise, and the last frame must be the very model.
    for frames, last in zip(*map(jax.tree.leaves, (trajectory.params, run.params)), strict=True):
        frames[-1] = last
    return trajectory
