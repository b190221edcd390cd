"""The true gradient, and the control that uses it in the last layer alone."""

import jax
import optax
from jax import Array

from ..models import Params
from ..objective import Batch, Objective
from .layerwise import by_position, layers_of, matrices, replaced
from .rule import Rule, RuleState, Step, rule_class


class Descending(Rule):
    """A rule whose update follows the loss's gradient, or an estimate of it."""

    descends_loss = ranks_early = True


@rule_class
class Backprop(Descending):
    """The gradient of the objective: `d = f'(a) * (W^T d)` (Rumelhart et al., 1986).

    Example:
        >>> objective, x = fnn.Objective(fnn.mlp(4, 1)), [[-1.0], [1.0]]
        >>> rule = fnn.rules.Backprop()
        >>> fnn.fit(objective, (x, [0, 1]), rule=rule, learning_rate=0.3).predict(x).tolist()
        [0, 1]
    """

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        return jax.grad(objective.value)(params, batch), state, {}


def _last_weights_of(learned: Params, others: Params) -> Params:
    last, layers = max(matrices(learned)), by_position(learned)
    return replaced(others, {index: layers[index] for index in range(last, len(layers))})


@rule_class
class Frozen(Descending):
    """Only the last layer learns. A rule that does no better has not trained its hidden layers.

    Example:
        >>> objective, x = fnn.Objective(fnn.mlp(4, 1)), [[-1.0], [1.0]]
        >>> rule = fnn.rules.Frozen()
        >>> fnn.fit(objective, (x, [0, 1]), rule=rule, learning_rate=0.3).predict(x).tolist()
        [0, 1]
    """

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        layers_of(self, objective, params, recurrent=True)
        return ()

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        grads = jax.grad(objective.value)(params, batch)
        return _last_weights_of(grads, optax.tree.zeros_like(grads)), state, {}

    def after_update(
        self, before: Params, after: Params, state: RuleState
    ) -> tuple[Params, RuleState]:
        # Weight decay moves weights even where the gradient is zero.
        return _last_weights_of(after, before), state
