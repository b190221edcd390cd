"""Rules that learn in step from one start, with a history to rewind."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from ..comparison.finals import model_of
from ..comparison.listing import has_probabilities, loss_of
from ..comparison.method import Method
from ..errors import InputError
from ..models import Params, Sequential, mlp
from ..objective import Batch, Objective
from ..precision import float_type, local_precision
from ..rules import FreezeWeights
from ..trained.classifier import Classifier
from ..trained.network import ACTIVATIONS, Network, outputs_for
from ..trained.regressor import Regressor
from ..training.batches import Batches, Segments, Split
from ..training.calling import Caller
from ..training.learner import Learner, Readout
from ..training.loop import Loop
from ..training.state import State
from ..training.step import start
from ..training.trees import on_host
from .order import rows_between
from .points import Points
from .requests import MOST_STEPS, Settings

_MOST_WEIGHTS = 100_000
_MOST_MOMENTS, _RECENT_MOMENTS = 200, 50  # The earlier ones are thinned out.
_MOST_STRETCHES = 5000
_LONGEST = 1_000_000_000  # In steps, which are counted in 32 bits.

Errors = tuple[float | None, float | None]  # On training and held-out rows, where there are any.


class Conditions(NamedTuple):
    """What may change while a race runs."""

    points: Points
    rates: tuple[float, ...]
    frozen: tuple[bool, ...]  # For each layer of weights.


class Stretch(NamedTuple):
    first: int
    last: int
    conditions: Conditions


@dataclass(frozen=True)
class Moment:
    """Every racer's state after some steps, and the stretches that led there."""

    states: Sequence[State]
    readouts: Sequence[Readout]
    stretches: tuple[Stretch, ...] = ()
    errors: Sequence[Errors] = ()  # Of each racer, as they were last shown.

    @property
    def step(self) -> int:
        return self.stretches[-1].last if self.stretches else 0


def model_for(points: Points, settings: Settings) -> Sequential:
    widths = [points.x.shape[1], *settings.hidden, outputs_for(len(points.classes))]
    if (weights := int(np.dot(widths[:-1], widths[1:]))) > _MOST_WEIGHTS:
        raise InputError(
            f"This network would have {weights:,} weights, and the playground's limit is "
            f"{_MOST_WEIGHTS:,}. Use narrower layers, or compare."
        )
    return mlp(*widths[1:], activation=ACTIVATIONS[settings.activation])


def mask_of(frozen: Sequence[bool]) -> tuple[Any, ...]:
    """An activation stands between each two layers of weights."""
    return tuple(np.array(flag) for flag in frozen for flag in (flag, False))[:-1]


class Race:
    """`first_weights` are in float64, so that a line that was typed is kept as it was typed."""

    def __init__(
        self,
        settings: Settings,
        methods: Sequence[Method],
        conditions: Conditions,
        first_weights: Params = None,
    ) -> None:
        self.settings, self.methods = settings, methods
        self.model = model_for(conditions.points, settings)
        self._seed = np.uint32(settings.seed)
        self.conditions, self._looped = conditions, None
        self._loops: list[Loop] = []
        if first_weights is None:
            first_weights = on_host(self._loops_now()[0].draw(self._seed))
        self.restart(jax.tree.map(lambda leaf: np.asarray(leaf, float), first_weights))

    @property
    def points(self) -> Points:
        return self.conditions.points

    @property
    def now(self) -> Moment:
        return self.moments[self.place]

    @property
    def widths(self) -> list[int]:
        """Of each layer of weights."""
        return [len(layer["b"]) for layer in self.first_weights[::2]]

    @property
    def single_step(self) -> Stretch | None:
        """What led from the moment before to this one, if that was one step."""
        step = self.now.step
        if self.place == 0 or self.moments[self.place - 1].step != step - 1:
            return None
        return self.now.stretches[-1]._replace(first=step - 1)

    def _loops_now(self) -> list[Loop]:
        if self._looped is not self.conditions:
            rates, examples = self.conditions.rates, self.points.examples
            learners = map(self._learner, self.methods, rates)
            self._loops = [Loop.of(Caller(learner), examples) for learner in learners]
            self._looped = self.conditions  # type: ignore[assignment]
        return self._loops

    def _learner(self, method: Method, rate: float) -> Learner:
        task: Any = self.points.encoding.task
        objective = Objective(self.model, loss_of(method, task == "regression"), task=task)
        rule = FreezeWeights(method.rule, mask_of(self.conditions.frozen))
        return Learner(objective, rule, getattr(optax, self.settings.optimizer), rate).checked()

    def restart(self, first_weights: Params) -> None:
        params = jax.tree.map(lambda leaf: leaf.astype(float_type()), first_weights)
        size, (x, y, *_) = self.settings.batch_size, self.points.examples
        shaped = (np.zeros((size, *part.shape[1:]), part.dtype) for part in (x, y))
        batch = Batch(*shaped, np.ones(size, float_type()))  # type: ignore[call-arg]
        states = []
        for learner in (loop.learner for loop in self._loops_now()):
            how = {name: getattr(learner, name) for name in ("rule", "optimizer", "learning_rate")}
            states.append(start(learner.objective, batch, seed=self._seed, params=params, **how))
        self.moments = [Moment(*self._trained(states, 0, 0))]
        self.place, self.first_weights = 0, first_weights

    def rows_of(self, stretch: Stretch) -> np.ndarray:
        """The points that each of its steps takes."""
        training, size = stretch.conditions.points.training, self.settings.batch_size
        return training[rows_between(*stretch[:2], len(training), size, self.settings.seed)]

    def _trained(self, states: Sequence[State], first: int, last: int) -> tuple[Any, Any]:
        """The states and readouts after these steps. Any number of them takes one program."""
        rows = np.zeros((1, MOST_STEPS, self.settings.batch_size), np.int32)
        rows[0, : last - first] = self.rows_of(Stretch(first, last, self.conditions))
        zero, examples = np.zeros(1, np.int32), self.points.examples
        segment = Segments(zero, zero, zero + (last - first), np.zeros(1, bool))
        batches = Batches(examples, Split.whole(self._seed, examples), rows, segment, np.int32(1))
        with local_precision():
            pairs = zip(self._loops_now(), states, strict=True)
            chunks = [loop.train_chunk(state, batches) for loop, state in pairs]
        return [chunk.state for chunk in chunks], [on_host(chunk.readout) for chunk in chunks]

    def advance(self, steps: int) -> None:
        """Going on from an earlier moment replaces what came after it."""
        stretches, first = self.now.stretches, self.now.step
        if len(stretches) >= _MOST_STRETCHES or first >= _LONGEST:
            raise InputError("This run is too long to go on. Rewind it, or start again.")
        trained = self._trained(self.now.states, first, first + steps)
        stretch = Stretch(first, first + steps, self.conditions)
        if stretches and stretches[-1].conditions is self.conditions:
            stretches, stretch = stretches[:-1], stretch._replace(first=stretches[-1].first)
        moments = [*self.moments[: self.place + 1], Moment(*trained, (*stretches, stretch))]
        if len(moments) > _MOST_MOMENTS:
            at = np.array([moment.step for moment in moments[:-_RECENT_MOMENTS]], float)
            # The error curve's start is stretched, so more moments are kept there.
            del moments[1 + int(np.argmin(np.sqrt(at[2:]) - np.sqrt(at[:-2])))]
        self.moments, self.place = moments, len(moments) - 1

    def change(self, **changes: Any) -> None:
        self.conditions = self.conditions._replace(**changes)

    def note_errors(self, errors: Sequence[Errors]) -> None:
        """Each racer's at the present moment, on the points as they now are."""
        self.moments[self.place] = replace(self.now, errors=errors)

    def first_model(self) -> Classifier | Regressor:
        return self._model("start", False, Readout(self.first_weights))

    def trained_model(self, racer: int) -> Classifier | Regressor:
        method, rule = self.methods[racer], self._loops_now()[racer].learner.rule
        return self._model(method.name, has_probabilities(method), self.now.readouts[racer], rule)

    def _model(
        self, name: str, has_odds: bool, readout: Readout, rule: Any = None
    ) -> Classifier | Regressor:
        points, (params, rule_state) = self.points, readout
        network = Network(self.model, params, points.inputs, points.x.shape[1:], rule, rule_state)
        return model_of(network, name, has_odds, points.encoding, points.targets)
