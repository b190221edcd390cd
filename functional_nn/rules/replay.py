"""Replay: learning again from rows that were kept."""

from dataclasses import field
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ..errors import require_count, require_positive
from ..models import Params
from ..objective import Batch, Objective
from .gradient import Backprop
from .rule import RuleLike, RuleState, Step, rule_class, static
from .wrapper import Wrapped, Wrapper

_MOST_COUNTED = 2**30  # The count of rows stops here, so that it never overflows.


class Reservoir(NamedTuple):
    rows: Batch  # An empty place weighs nothing.
    seen: Array

    def sample(self, key: Array, count: int) -> Batch:
        filled = jnp.clip(self.seen, 1, len(self.rows.weight))
        places = jax.random.randint(key, (count,), 0, filled)
        return jax.tree.map(lambda part: part[places], self.rows)

    def added(self, key: Array, batch: Batch) -> "Reservoir":
        """Each row that was seen so far is kept with the same chance (Vitter, 1985)."""
        size, is_real = len(self.rows.weight), batch.weight > 0
        numbers = self.seen + jnp.cumsum(is_real, dtype=self.seen.dtype)  # They count from 1.
        drawn = jax.random.randint(key, numbers.shape, 0, numbers)
        places = jnp.where(is_real, jnp.where(numbers <= size, numbers - 1, drawn), size)
        # Of two rows that draw one place, the later takes it, with all its parts.
        latest = jnp.zeros(size, numbers.dtype).at[places].max(numbers, mode="drop")
        places = jnp.where(latest.at[places].get(mode="clip") == numbers, places, size)
        rows = jax.tree.map(lambda old, new: old.at[places].set(new, mode="drop"), self.rows, batch)
        return Reservoir(rows, jnp.minimum(numbers[-1], _MOST_COUNTED))


@rule_class
class Replay(Wrapper):
    """Any rule, on each batch joined by as many rows from a sample of all that came before.

    After Chaudhry et al. (2019). It needs to know no task's end. A run's state holds the kept rows,
    and a trained model does not.

    Args:
        rule: the rule that learns.
        size: how many rows are kept.
        weight: of a kept row, against that of a new one.

    Example:
        Having seen class 0 alone and then class 1 alone, the neuron still knows both.

        >>> neuron, rule = fnn.Objective(fnn.linear()), fnn.rules.Replay(size=10)
        >>> how = {"rule": rule, "learning_rate": 0.5, "epochs": 200}
        >>> first = fnn.fit(neuron, ([[1.0]], [0]), **how)
        >>> fnn.fit(neuron, ([[3.0]], [1]), state=first.state, **how).predict([[1], [3]]).tolist()
        [0, 1]
    """

    rule: RuleLike = field(default_factory=Backprop)
    size: int = static(500)
    weight: float = 1.0

    _own_settings: ClassVar = {"weight": (0.5, 1.0, 2.0, 4.0)}

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("size", self.size)
        require_positive("weight", self.weight)

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        empty = jax.tree.map(
            lambda a: jnp.zeros((self.size, *a.shape[1:]), jnp.result_type(a)), batch
        )
        inner = self._inner.init(key, objective, params, _joined(batch, batch))
        return Wrapped(inner, Reservoir(empty, jnp.zeros((), jnp.int32)))

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        to_sample, to_keep = jax.random.split(self._own_key(key))
        old = state.memory.sample(to_sample, len(batch.weight))
        # A batch that is partly padding is joined by only as many rows as it has.
        both = _joined(batch, old._replace(weight=self.weight * old.weight * (batch.weight > 0)))
        if objective.mode is not None:
            objective = objective.in_training(objective.mode.key, both.weight)
        grads, inner, counts = self._inner.grad(key, objective, params, state.inner, both)
        return grads, Wrapped(inner, state.memory.added(to_keep, batch)), counts


def _joined(first: Batch, second: Batch) -> Any:
    return jax.tree.map(lambda *parts: jnp.concatenate(parts), first, second)
