"""Local losses: each hidden layer learns from a linear head of its own."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from ..models import Dense, Params
from ..objective import Batch, Objective
from ..tracing.blocks import Block
from .gradient import Descending
from .rule import RuleState, Step, Trained, rule_class, static
from .structure import block_outputs, blocks, chain_of, loss_of_scores


def _head_shape(block: Block, scores: tuple[int, ...]) -> tuple[int, int]:
    """Its outputs and inputs. It acts at each step or pixel if the block's input has the same."""
    places = math.prod(scores[:-1]) if block.shape("input")[: len(scores) - 1] == scores[:-1] else 1
    return math.prod(scores) // places, math.prod(block.shape("input")) // places


@rule_class
class LocalLoss(Descending):
    """`d = f'(a) * (R^T e_head)`, with a head R on each block (Nøkland and Eidnes, 2019).

    Each head descends the objective's loss, and the last one is the output layer. The state maps
    a block's position to the head on its input.

    Args:
        trained_heads: if False, every hidden layer's head stays random (Mostafa et al., 2018),
            and the output layer learns beside the last of them.

    Example:
        With x = 1, weights 1 and 2 and a target of 0, the gradient would be 4 and 2. The first
        layer learns from the error of its own head, whose weight is 3.

        >>> chain = fnn.Sequential([fnn.linear(bias=False)] * 2)
        >>> objective, one = fnn.Objective(chain, fnn.losses.squared_error), jnp.ones((1, 1))
        >>> params, batch = ({"w": one}, {"w": 2 * one}), fnn.Batch(one, 0 * one, one[0])
        >>> rule, heads = fnn.rules.LocalLoss(False), {1: {"w": 3 * one, "b": jnp.zeros(1)}}
        >>> [g["w"].item() for g in rule.grad(None, objective, params, heads, batch)[0]]
        [9.0, 2.0]
    """

    trained_heads: bool = static(True)

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        chain = chain_of(self, objective, params, batch)
        scores = chain[-1].shape("output")
        heads = {}
        for block in chain[1:-1] if self.trained_heads else chain[1:]:
            outputs, inputs = _head_shape(block, scores)
            own = jax.random.fold_in(key, block.position)
            heads[block.position] = Dense(outputs).init(own, jnp.zeros(inputs))
        return Trained(heads) if self.trained_heads and heads else heads

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        heads = state.weights if isinstance(state, Trained) else state
        chain, loss = blocks(objective, params, batch.x), loss_of_scores(objective, batch)
        if self.trained_heads and len(chain) > 1:  # The output layer is the head of the one below.
            chain = [*chain[:-2], chain[-2].joined(chain[-1])]
        scores = chain[-1].shape("output")

        def answers(head: Params, rows: Array) -> Array:
            outputs, inputs = head["w"].shape
            return Dense(outputs).apply(head, rows.reshape(-1, inputs)).reshape(-1, *scores)

        def all_losses(weights: Params, heads: Params) -> Array:
            *hidden, output = block_outputs(chain, weights, batch.x)
            pairs = zip(chain[1:], hidden, strict=True)
            return sum((loss(answers(heads[b.position], h)) for b, h in pairs), loss(output))

        grads, of_heads = jax.grad(all_losses, (0, 1))(params, heads)
        return grads, state.with_grads(of_heads) if isinstance(state, Trained) else state, {}
