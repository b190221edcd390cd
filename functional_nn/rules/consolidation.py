"""Rules that hold each weight near its earlier value, the harder the more it mattered."""

from dataclasses import field
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from ..errors import require_positive
from ..models import Params
from ..objective import Batch, Objective
from ..precision import widened
from .curvature import curvature_noise
from .gradient import Backprop
from .rule import RuleLike, RuleState, Step, rule_class
from .wrapper import Wrapped, Wrapper


class Anchor(NamedTuple):
    """The penalty `sum(importance * (w - weights)^2) / 2`."""

    weights: Params
    importance: Params

    @staticmethod
    def at(params: Params) -> "Anchor":
        return Anchor(widened(params), optax.tree.zeros_like(widened(params)))

    def pulling(self, grads: Params, params: Params, strength: Any) -> Params:
        return jax.tree.map(lambda g, w, at, f: g + strength * f * (w - at), grads, params, *self)


def fisher_diagonal(key: Array, objective: Objective, params: Params, batch: Batch) -> Params:
    """An unbiased estimate of the diagonal of the mean of `J^T H J`, from one draw for each row.

    J is the slope of a row's scores, and H its loss's curvature in them. For cross-entropy and
    squared error that is the Fisher information, and not the squared gradient at the labels.
    """

    def add_row(total: Params, row: tuple[Array, Batch, Array]) -> tuple[Params, None]:
        (key, one, share) = row
        x, y, _ = jax.tree.map(lambda part: part[None], one)
        scores, pull_back = jax.vjp(lambda weights: objective.scores(weights, x), params)
        (slope,) = widened(pull_back(curvature_noise(key, objective, scores, y)))
        return jax.tree.map(lambda old, g: old + share * g**2, total, slope), None

    rows = jax.random.split(key, len(batch.weight)), batch, batch.share
    return jax.lax.scan(add_row, optax.tree.zeros_like(widened(params)), rows)[0]


@rule_class
class EWC(Wrapper):
    """Any rule's update, plus `strength * F * (w - w then)` for each earlier task.

    This is elastic weight consolidation (Kirkpatrick et al., 2017). F is the diagonal of the Fisher
    information at the task's end, a mean over up to 1,024 of its rows, and is found by backprop.

    Args:
        rule: the rule that learns.
        strength: of the penalty. The best value varies by orders of magnitude, so tune it.

    Example:
        After a task with x = 2 and squared error, F is 4. The next task pulls the weight from 0
        toward 1 with a curvature of 1, so it stops at a fifth of the way.

        >>> line = fnn.linear(bias=False, initializer="zeros")
        >>> neuron = fnn.Objective(line, fnn.losses.squared_error)
        >>> rule = fnn.rules.EWC(strength=1.0)
        >>> first, how = ([[2.0]], [0.0]), {"rule": rule, "learning_rate": 0.1}
        >>> state = fnn.fit(neuron, first, **how).state
        >>> state = fnn.continual.end_task(neuron, state, first, rule=rule)
        >>> round(fnn.fit(neuron, ([[1.0]], [1.0]), state=state, **how).params[0]["w"].item(), 3)
        0.2
    """

    rule: RuleLike = field(default_factory=Backprop)
    strength: float = 1000.0

    needs_tasks = True
    _own_settings: ClassVar = {"strength": (10.0, 100.0, 1000.0, 1e4)}

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive("strength", self.strength)

    def _first_memory(self, objective: Objective, params: Params, batch: Batch) -> Any:
        return Anchor.at(params)

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        grads, inner, counts = self._inner.grad(key, objective, params, state.inner, batch)
        return (
            state.memory.pulling(grads, params, self.strength),
            Wrapped(inner, state.memory),
            counts,
        )

    def after_task(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> RuleState:
        # The penalties of all tasks add up to one, about the mean of their weights by importance.
        fisher = fisher_diagonal(self._own_key(key), objective, params, batch)
        total = optax.tree.add(state.memory.importance, fisher)
        weights = jax.tree.map(
            lambda old, new, f, all_f: old + f / jnp.where(all_f > 0, all_f, 1) * (new - old),
            *(state.memory.weights, params, fisher, total),
        )
        state = super().after_task(key, objective, params, state, batch)
        return state._replace(memory=Anchor(weights, total))


class _Path(NamedTuple):
    anchor: Anchor
    gains: Params  # Each weight's share in the fall of this task's loss.
    grads: Params  # Of the step that is under way, without the penalty.


@rule_class
class SynapticIntelligence(Wrapper):
    """Any rule's update, plus `2 * strength * importance * (w - w after the last task)`.

    After Zenke, Poole and Ganguli (2017). In a task each weight sums `-update * its change`. At the
    end, a sum above 0, over the square of the whole change plus `damping`, adds to its importance.
    It needs nothing but the rule's own updates.

    Args:
        rule: the rule that learns.
        strength: of the penalty.
        damping: bounds the importance of a weight that has hardly moved.

    Example:
        The weight goes from 0 to 1 and lowers the loss by 0.5, which is then its importance.

        >>> line = fnn.linear(bias=False, initializer="zeros")
        >>> rule = fnn.rules.SynapticIntelligence()
        >>> neuron, data = fnn.Objective(line, fnn.losses.squared_error), ([[1.0]], [1.0])
        >>> state = fnn.fit(neuron, data, rule=rule, learning_rate=0.005, epochs=2000).state
        >>> state = fnn.continual.end_task(neuron, state, data, rule=rule)
        >>> round(state.rule_state.memory.anchor.importance[0]["w"].item(), 2)
        0.5
    """

    rule: RuleLike = field(default_factory=Backprop)
    strength: float = 1.0
    damping: float = 1e-3

    needs_tasks = True
    _own_settings: ClassVar = {"strength": (0.1, 1.0, 10.0, 100.0)}

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive("strength", self.strength)
        require_positive("damping", self.damping)

    def _first_memory(self, objective: Objective, params: Params, batch: Batch) -> Any:
        anchor = Anchor.at(params)
        return _Path(anchor, anchor.importance, anchor.importance)

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        grads, inner, counts = self._inner.grad(key, objective, params, state.inner, batch)
        pulled = state.memory.anchor.pulling(grads, params, 2 * self.strength)
        return pulled, Wrapped(inner, state.memory._replace(grads=widened(grads))), counts

    def after_update(  # type: ignore[override]
        self, before: Params, after: Params, state: RuleState, key: Array
    ) -> tuple[Params, RuleState]:
        after, state = super().after_update(before, after, state, key)
        _, gains, grads = path = state.memory
        gains = jax.tree.map(lambda old, g, a, b: old - g * (b - a), gains, grads, before, after)
        return after, state._replace(memory=path._replace(gains=gains))

    def after_task(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> RuleState:
        (start, importance), gains, _ = state.memory
        importance = jax.tree.map(
            lambda old, gain, a, b: old + jnp.maximum(gain, 0) / ((b - a) ** 2 + self.damping),
            *(importance, gains, start, params),
        )
        fresh = self._first_memory(objective, params, batch)
        memory = fresh._replace(anchor=Anchor(widened(params), importance))
        return super().after_task(key, objective, params, state, batch)._replace(memory=memory)
