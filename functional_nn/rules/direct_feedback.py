"""Rules that send a signal from the output straight to each block."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from ..errors import InputError
from ..losses import is_labels, wanted_scores
from ..models import Params
from ..models.model import per_row
from ..objective import Batch, Objective
from ..tracing.blocks import Block
from .gradient import Descending
from .rule import RuleState, Step, rule_class
from .structure import block_outputs, blocks, chain_of, loss_of_scores


def _takes_sequence(block: Block) -> bool:
    """Whether its input is (steps, features), with the same weights at every step."""
    return len(block.shape("input")) == 2 and not any(p.is_convolution for p in block.products)


def _projected(sent: Array, b: Array, shape: tuple[int, ...]) -> Array:
    """`B sent` for each row, in the `shape` of a block's input."""
    if b.shape[1:] == shape:
        return jnp.tensordot(sent.reshape(len(sent), -1), b, axes=1)
    if sent.shape[1:-1] == shape[:-1]:  # Each step has an error of its own.
        return sent @ b
    shared = sent.reshape(len(sent), -1, len(b)).sum(axis=1, keepdims=True) @ b
    return jnp.broadcast_to(shared / math.sqrt(shape[0]), (len(sent), *shape))


@rule_class
class DirectFeedback(Descending):
    """`d = f'(a) * (B e)`: the output error goes straight to each hidden layer (Nøkland, 2016).

    At each cut it takes the place of all that comes from above, and within a block the gradient is
    exact. The state maps a block's position to the B that feeds its input, whose first axis is the
    outputs. The steps of a sequence share one B (Launay et al., 2020).

    Example:
        With x = 1, weights 1, 2 and 3 and a target of 0, the error is 6. It reaches the first
        layer through B = -1, and the second weight has no part in that.

        >>> chain = fnn.Sequential([fnn.linear(bias=False)] * 3)
        >>> objective, one = fnn.Objective(chain, fnn.losses.squared_error), jnp.ones((1, 1))
        >>> params = tuple({"w": w * one} for w in (1, 2, 3))
        >>> batch = fnn.Batch(one, 0 * one, one[0])
        >>> rule, feedback = fnn.rules.DirectFeedback(), {1: -one, 2: 0.5 * one}
        >>> [g["w"].item() for g in rule.grad(None, objective, params, feedback, batch)[0]]
        [-6.0, 3.0, 12.0]
    """

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        chain = chain_of(self, objective, params, batch)
        scores = chain[-1].shape("output")

        def draw(block: Block) -> Array:
            shape = math.prod(scores), *block.shape("input")
            shape = (scores[-1], shape[-1]) if _takes_sequence(block) else shape
            limit = math.sqrt(3 / math.prod(shape[1:]))  # This gives a variance of 1 / width.
            block_key = jax.random.fold_in(key, block.position)
            return limit * jax.random.uniform(block_key, shape, minval=-1)

        return {block.position: draw(block) for block in chain[1:]}

    def broadcast(self, error: Array, batch: Batch) -> Array:
        return error

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        chain = blocks(objective, params, batch.x)
        outputs, pull_back = jax.vjp(lambda w: block_outputs(chain, w, batch.x), params)
        error = jax.grad(loss_of_scores(objective, batch))(outputs[-1])
        sent = self.broadcast(error, batch)
        signals = [
            _projected(sent, state[above.position], rows.shape[1:]).astype(rows.dtype)
            for above, rows in zip(chain[1:], outputs, strict=False)
        ]
        return pull_back([*signals, error])[0], state, {}


@rule_class
class DRTP(DirectFeedback):
    """`d = f'(a) * (B (-target))`: direct random target projection (Frenkel et al., 2021).

    Hidden layers never see the error. The signal does not fade, so it needs an activation that
    saturates: prefer tanh to ReLU.

    Example:
        With x = 1, weights of 1 and the label 1, the output is right. The hidden layer learns on.

        >>> chain = fnn.Sequential([fnn.linear(bias=False)] * 2)
        >>> objective, one = fnn.Objective(chain, fnn.losses.squared_error), jnp.ones((1, 1))
        >>> params, batch = ({"w": one}, {"w": one}), fnn.Batch(one, jnp.array([1]), one[0])
        >>> rule = fnn.rules.DRTP()
        >>> [g["w"].item() for g in rule.grad(None, objective, params, {1: 3 * one}, batch)[0]]
        [-3.0, 0.0]
    """

    needs_classes = True

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        if not is_labels(batch.y):
            raise InputError(
                "DRTP projects the class in place of the error, so it needs integer labels from "
                "0. Pass y.astype(int); for float targets, use DirectFeedback."
            )
        return super().init(key, objective, params, batch)

    def broadcast(self, error: Array, batch: Batch) -> Array:
        scored = (batch.y >= 0).reshape(*error.shape[:-1], 1)  # a sequence may ignore some steps
        return -per_row(batch.share, error) * scored * wanted_scores(error, batch.y)
