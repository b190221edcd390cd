"""The true gradient, and the control that uses it in the last layer alone."""

from dataclasses import dataclass

import jax
from jax import Array

from ..models import Params
from ..objective import Batch, Objective
from ..tracing.graph import Graph, with_leaves
from ..tracing.nodes import Node, needed
from .rule import Rule, RuleState, Step, rule_class
from .structure import graph_of, loss_of_scores, require_products


class Descending(Rule):
    """A rule whose update follows the loss's gradient, or an estimate of it."""

    descends_loss = ranks_early = True


@rule_class
class Backprop(Descending):
    """The gradient of the objective: `d = f'(a) * (W^T d)` (Rumelhart et al., 1986).

    Example:
        With x = 1, weights 1 and 2 and a target of 0, the error of 2 goes back through the 2.

        >>> chain = fnn.Sequential([fnn.linear(bias=False)] * 2)
        >>> objective, one = fnn.Objective(chain, fnn.losses.squared_error), jnp.ones((1, 1))
        >>> params, batch = ({"w": one}, {"w": 2 * one}), fnn.Batch(one, 0 * one, one[0])
        >>> rule = fnn.rules.Backprop()
        >>> [g["w"].item() for g in rule.grad(None, objective, params, (), batch)[0]]
        [4.0, 2.0]
    """

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        return jax.grad(objective.value)(params, batch), state, {}


def _last_layer(graph: Graph) -> list[Node]:
    """The nodes on the data's way that lead to no product. Parallel heads are all among them."""
    inputs = [value for node in graph.multiplying for value in node.inputs]
    below = set(needed(inputs, lambda _: False))
    return [node for node in graph.nodes if node.data and node not in below]


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Learning:
    leaves: frozenset[int]  # By their numbers.


@rule_class
class Frozen(Descending):
    """Only the last layer learns. A rule that does no better has not trained its hidden layers.

    Example:
        With x = 1, weights 1 and 2 and a target of 0, the gradient would be 4 and 2.

        >>> chain = fnn.Sequential([fnn.linear(bias=False)] * 2)
        >>> objective, one = fnn.Objective(chain, fnn.losses.squared_error), jnp.ones((1, 1))
        >>> params, batch = ({"w": one}, {"w": 2 * one}), fnn.Batch(one, 0 * one, one[0])
        >>> [g["w"].item() for g in fnn.rules.Frozen().grad(None, objective, params, (), batch)[0]]
        [0.0, 2.0]
    """

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        graph = graph_of(objective, params, batch.x)
        require_products(self, graph)
        weights = (value for node in _last_layer(graph) for value in node.weights)
        return _Learning(frozenset(leaf for value in weights for leaf in value.leaves))

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        graph = graph_of(objective, params, batch.x)
        last, loss = _last_layer(graph), loss_of_scores(objective, batch)
        below = sorted({value for node in last for value in node.data if value.node not in last})
        features = dict(zip(below, graph.evaluate(below, params)[0], strict=True))
        return jax.grad(lambda weights: loss(graph.scores(weights, features)))(params), state, {}

    def after_update(
        self, before: Params, after: Params, state: RuleState
    ) -> tuple[Params, RuleState]:
        # Weight decay moves weights even where the gradient is zero.
        moved = jax.tree.leaves(after)
        return with_leaves(before, {leaf: moved[leaf] for leaf in state.leaves}), state
