"""Holding some weights still, under any rule."""

from dataclasses import field
from typing import Any

import jax
import optax
from jax import Array

from ..errors import InputError
from ..models import Params
from ..objective import Batch, Objective
from .gradient import Backprop
from .rule import RuleLike, RuleState, Step, rule_class
from .wrapper import Wrapper


@rule_class
class FreezeWeights(Wrapper):
    """Any rule, with some weights left as they are, whatever the rule or the optimizer would do.

    Args:
        rule: the rule that learns.
        mask: True for what is frozen. It is shaped like the parameters, or like their top levels,
            such as a flag for each layer. With NumPy flags, changing it compiles nothing.

    Example:
        >>> network, data = fnn.Objective(fnn.mlp(4, 1)), ([[-1.0], [1.0]], [0, 1])
        >>> rule = fnn.rules.FreezeWeights(mask=(True, False, False))
        >>> short, long = (fnn.fit(network, data, rule=rule, epochs=n).params for n in (1, 9))
        >>> [np.array_equal(short[k]["w"], long[k]["w"]) for k in (0, 2)]
        [True, False]
    """

    rule: RuleLike = field(default_factory=Backprop)
    mask: Any = False

    def _where_frozen(self, frozen: Params, others: Params) -> Params:
        return jax.tree.map(optax.tree.where, self.mask, frozen, others)

    def _first_memory(self, objective: Objective, params: Params, batch: Batch) -> Any:
        try:
            jax.tree.map(lambda *_: None, self.mask, params)
        except (TypeError, ValueError) as error:
            raise InputError(f"The mask must be shaped like the parameters: {error}") from error
        return params

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        grads, inner, counts = self._inner.grad(key, objective, params, state.inner, batch)
        grads = self._where_frozen(optax.tree.zeros_like(grads), grads)
        return grads, state._replace(inner=inner), counts

    def after_update(  # type: ignore[override]
        self, before: Params, after: Params, state: RuleState, key: Array
    ) -> tuple[Params, RuleState]:
        # Momentum and decay move a weight that has no gradient, and so may the inner rule.
        after, state = super().after_update(before, self._where_frozen(before, after), state, key)
        after = self._where_frozen(before, after)
        return after, state._replace(memory=self.readout(after, state))

    def readout(self, params: Params, state: RuleState) -> Params:
        """A running mean of the weights would go on moving, so the memory keeps the last one."""
        return self._where_frozen(state.memory, super().readout(params, state))
