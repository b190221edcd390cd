"""What the rules that wrap another share: all that they do not change is the inner rule's."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import jax
from jax import Array

from ..models import Params
from ..objective import Batch, Objective
from .rule import Rule, RuleLike, RuleState, after_update_of, as_rule, predicts_itself


class Wrapped(NamedTuple):
    inner: RuleState
    memory: Any  # The wrapper's own, which predicting never needs.


def _of_inner(name: str) -> Any:
    return property(lambda wrapper: getattr(as_rule(wrapper.rule), name))


class Wrapper(Rule):
    """Its state is `Wrapped`. The inner rule gets the same keys as it would alone."""

    rule: RuleLike

    def __post_init__(self) -> None:
        # JAX rebuilds a pytree with stand-ins for its leaves, so only a plain mistake is refused.
        if isinstance(self.rule, type | str):
            as_rule(self.rule)

    @property
    def _inner(self) -> Rule:
        return as_rule(self.rule)

    descends_loss = _of_inner("descends_loss")
    is_preconditioned = _of_inner("is_preconditioned")
    needs_classes = _of_inner("needs_classes")
    needs_tasks = _of_inner("needs_tasks")
    _own_settings: ClassVar[Mapping[str, tuple[float, ...]]] = {}

    @property
    def tunable(self) -> Any:  # type: ignore[override]
        inner = {f"rule.{name}": values for name, values in self._inner.tunable.items()}
        return {**self._own_settings, **inner}

    @staticmethod
    def _own_key(key: Array) -> Array:
        return jax.random.fold_in(key, 2**31 - 2)

    def _first_memory(self, objective: Objective, params: Params, batch: Batch) -> Any:
        raise NotImplementedError

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        memory = self._first_memory(objective, params, batch)
        return Wrapped(self._inner.init(key, objective, params, batch), memory)

    def after_update(  # type: ignore[override]
        self, before: Params, after: Params, state: RuleState, key: Array
    ) -> tuple[Params, RuleState]:
        after, inner = after_update_of(self._inner, before, after, state.inner, key)
        return after, state._replace(inner=inner)

    def after_task(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> RuleState:
        return state._replace(
            inner=self._inner.after_task(key, objective, params, state.inner, batch)
        )

    def redrawn(self, params: Params, state: RuleState) -> Params:
        return self._inner.redrawn(params, state.inner)

    def readout(self, params: Params, state: RuleState) -> Params:
        return self._inner.readout(params, state.inner)

    @property
    def predict_scores(self) -> Callable[..., Array]:
        """`Rule`'s own unless the inner rule has another, since that is how others tell."""
        if not predicts_itself(self.rule):
            return super().predict_scores
        inner = self._inner.predict_scores
        return lambda objective, params, state, x: inner(objective, params, state.inner, x)

    def recorded_loss(
        self, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Array | None:
        return self._inner.recorded_loss(objective, params, state.inner, batch)

    def feedback(self, key: Array, params: Params, state: RuleState) -> dict[Any, Array]:
        return self._inner.feedback(key, params, state.inner)


def without_memory(state: RuleState) -> RuleState:
    return Wrapped(without_memory(state.inner), None) if isinstance(state, Wrapped) else state


def unwrapped(rule: Any, state: RuleState) -> tuple[Any, RuleState]:
    """The innermost rule and its state, which are all that a trained model needs."""
    return (
        unwrapped(rule.rule, state and state.inner) if isinstance(rule, Wrapper) else (rule, state)
    )
