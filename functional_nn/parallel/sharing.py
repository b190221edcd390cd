"""One program for several rules of one layer, so that they share their batches too.

Compiling is most of a small job, and fetching rows most of a large one with few weights.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from ..losses import BUILT_IN, Loss
from ..models import Dense, Params, Sequential
from ..objective import Batch, Objective
from ..rules import AveragedPerceptron, Backprop
from ..rules.one_layer import MarginRule
from ..rules.rule import Rule, RuleState, Step, rule_class, static
from ..sparse.rows import SparseRows
from ..training.compiling import partition
from ..training.learner import Learner

# Every run of a shared program computes every member's signal, and keeps every member's state.
_MOST_SHARED_WEIGHTS = 4096
# These move each weight by its own gradient alone, and never ask for the loss.
_ELEMENTWISE = optax.sgd, optax.adam, optax.adamw, optax.rmsprop, optax.adagrad, optax.lion
MEMBER = "rule.member"  # The setting that picks a rule from a shared program.


def has_plain_optimizer(learner: Learner, tuned: Iterable[str]) -> bool:
    function = getattr(learner.optimizer, "func", learner.optimizer)
    return any(function is known for known in _ELEMENTWISE) and "optimizer" not in tuned


def is_plain_layer(learner: Learner, tuned: Iterable[str]) -> bool:
    """Whether it is one dense layer under one of our own rules, whatever the `tuned` settings."""
    model, rule = learner.objective.model, type(learner.rule)
    is_layer = type(model) is Sequential and [type(layer) for layer in model.layers] == [Dense]
    is_ours = rule is Backprop or rule.__module__ == MarginRule.__module__
    is_fixed = not any(name.startswith(("rule", "loss", "model")) for name in tuned)
    is_plain = learner.objective.loss in BUILT_IN and has_plain_optimizer(learner, tuned)
    return is_layer and is_ours and is_fixed and is_plain


def sharing_key(learner: Learner, tuned: Iterable[str], x: Any) -> Hashable:
    """Equal for learners that can share a program on `x`. It is None for one that cannot."""
    if not is_plain_layer(learner, tuned):
        return None
    if isinstance(x, SparseRows):  # A mean of all weights would slow steps that touch a few.
        if isinstance(learner.rule, AveragedPerceptron):
            return None
    elif learner.objective.model.layers[0].width * x.shape[-1] > _MOST_SHARED_WEIGHTS:  # type: ignore[attr-defined]
        return None
    objective = Objective(learner.objective.model)
    rest = partition(replace(learner, rule=None, objective=objective), traces_floats=False)
    return None if rest.dynamic else (rest.static, id(x), *tuned)


def shared(learners: Sequence[Learner]) -> Learner:
    """One that trains as any of these, by its setting `MEMBER`."""
    members = tuple((learner.rule, learner.objective.loss) for learner in learners)
    return replace(learners[0], rule=_OneOf(members))


@rule_class
class _OneOf(Rule):
    """These rules differ only in the signal at the scores, so one product serves them all."""

    members: tuple[tuple[Rule, Loss], ...] = static(())
    member: float = 0.0

    def _chosen(self, options: Sequence[Any]) -> Any:
        def choose(chosen: Array, *others: Array) -> Array:
            first = chosen
            for place, other in enumerate(others, 1):
                if other is not first:
                    chosen = jnp.where(self.member == place, other, chosen)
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
