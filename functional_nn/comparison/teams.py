"""Methods that share one program, and with it their batches.

Compiling is most of a small job, and fetching rows most of a large one with few weights.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ..losses import Loss
from ..models import Params
from ..objective import Batch, Objective
from ..parallel.program import Cell
from ..rules import Backprop
from ..rules.one_layer import MarginRule
from ..rules.rule import Rule, RuleState, Step, rule_class, static
from ..training.learner import Learner
from .catalogue import OPTIMIZERS
from .listing import is_built_in
from .search import is_plain
from .settings import Settings
from .setups import Setup
from .task import Form, Task

# Every run of a team computes every member's signal, and keeps every member's state.
_MOST_SHARED_WEIGHTS = 4096
_OWN_SETTINGS = ("rule", "loss", "model")


@rule_class
class _OneOf(Rule):
    """The member at `place`. They differ in the signal at the scores, so one product serves all."""

    members: tuple[tuple[Rule, Loss], ...] = static(())
    place: float = 0.0

    def _chosen(self, options: Sequence[Any]) -> Any:
        def choose(chosen: Array, *others: Array) -> Array:
            first = chosen
            for place, other in enumerate(others, 1):
                chosen = chosen if other is first else jnp.where(self.place == place, other, chosen)
            return chosen

        return jax.tree.map(choose, *options)

    def _with_states(self, state: RuleState) -> Iterator[tuple[Rule, RuleState]]:
        return zip((rule for rule, _ in self.members), state, strict=True)

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        return tuple(rule.init(key, objective, params, batch) for rule, _ in self.members)

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        scores, pull_back = jax.vjp(lambda weights: objective.scores(weights, batch.x), params)

        def signal(rule: Rule, loss: Loss) -> Array:
            if isinstance(rule, MarginRule):
                return rule.signal(objective, params, batch, scores)[0]
            losses = replace(objective, loss=loss).losses
            return jax.grad(lambda scores: batch.mean(losses(scores, batch.y)))(scores)

        return pull_back(self._chosen([signal(*member) for member in self.members]))[0], state, {}

    def after_update(
        self, before: Params, after: Params, state: RuleState
    ) -> tuple[Params, RuleState]:
        pairs = [rule.after_update(before, after, own) for rule, own in self._with_states(state)]
        weights, states = zip(*pairs, strict=True)
        return self._chosen(weights), states

    def readout(self, params: Params, state: RuleState) -> Params:
        return self._chosen([rule.readout(params, own) for rule, own in self._with_states(state)])

    def recorded_loss(self, *_: Any) -> None:
        """Losses that differ cannot be compared."""


class Team(NamedTuple):
    """The `learner` is any of the `setups`, by the `cell` that it is given."""

    setups: dict[str, Setup]
    cells: dict[str, list[Cell]]  # that each is tuned over
    learner: Learner
    form: Form

    @property
    def lead(self) -> Setup:
        """One that stands for all in its size and its epochs."""
        return next(iter(self.setups.values()))

    @property
    def name(self) -> str:
        return self.lead.method.name if len(self.setups) == 1 else f"{len(self.setups)} methods"

    def cell(self, method: str, own: Cell) -> Cell:
        if len(self.setups) == 1:
            return own
        return {**own, "rule.place": float(list(self.setups).index(method))}


def _takes_padding(setup: Setup) -> bool:
    """Otherwise a batch may be all rows, or a schedule or optimizer may count the steps."""
    learner, optimizer = setup.learner, setup.method.named_optimizer
    is_usual = OPTIMIZERS.get(optimizer.name) == optimizer and learner.schedule is None
    is_tuned = not {"batch_size", "schedule", "optimizer"}.isdisjoint(setup.space.axes)
    return is_usual and learner.batch_size is not None and not is_tuned


def _is_simple_layer(setup: Setup) -> bool:
    """One that is known by its names, and whose weights for a column of zeros touch no other."""
    method, axes = setup.method, setup.space.axes
    is_layer = not setup.is_network and isinstance(method.rule, Backprop | MarginRule)
    is_known = is_built_in(method) and all(is_plain(v) for axis in axes.values() for v in axis)
    return is_layer and is_known and not any(name.startswith(_OWN_SETTINGS) for name in axes)


def teams_of(setups: Sequence[Setup], task: Task, settings: Settings) -> list[Team]:
    groups = defaultdict[Hashable, list[Setup]](list)
    for setup in setups:
        is_small = setup.weights <= _MOST_SHARED_WEIGHTS and not task.is_sparse
        # A line search needs the loss, which a team does not record.
        shares = is_small and _is_simple_layer(setup) and setup.learner.batch_size is not None
        alike = setup.method.named_optimizer.name, *setup.space.axes
        groups[alike if shares else setup.method.name].append(setup)
    return [_team(members, task, settings) for members in groups.values()]


def _team(members: Sequence[Setup], task: Task, settings: Settings) -> Team:
    first = members[0]
    learner, form = first.learner, first.form
    if len(members) > 1:
        pairs = tuple((setup.learner.rule, setup.learner.objective.loss) for setup in members)
        learner = replace(learner, rule=_OneOf(pairs))
    if _takes_padding(first):
        form = task.rounded(form, widens=_is_simple_layer(first))
    learner = replace(learner, epochs=form.room_for_epochs(learner.epochs))
    setups = {setup.method.name: setup for setup in members}
    cells = {name: setups[name].space.cells(settings.budget, settings.seed) for name in setups}
    return Team(setups, cells, learner, form)
