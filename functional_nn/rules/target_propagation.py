"""Difference target propagation: each layer is sent a target through a learned inverse."""

import math
from collections.abc import Callable, Container, Sequence
from functools import partial
from itertools import accumulate
from typing import ClassVar

import jax
import jax.numpy as jnp
import optax
from jax import Array

from ..errors import require_positive
from ..models import Dense, Params
from ..models.model import per_row
from ..objective import Batch, Objective
from ..tracing.blocks import Block
from .gradient import Descending
from .rule import RuleState, Step, rule_class
from .structure import block_outputs, blocks, chain_of, from_first_matrix

Invert = Callable[[Block, Array], Array]


def _inverse_shape(block: Block) -> tuple[int, int]:
    """Where a block keeps its steps or pixels, one inverse acts at each. Otherwise it sees all."""
    below, above = block.shape("input"), block.shape("output")
    if below and above and below[:-1] == above[:-1]:
        return below[-1], above[-1]
    return math.prod(below), math.prod(above)


def _apply_inverse(inverses: Params, block: Block, rows: Array) -> Array:
    inverse, (width, above) = inverses[block.position], _inverse_shape(block)
    back = jax.vmap(Dense(width).apply, (None, 0))(inverse, rows.reshape(-1, above))
    return back.reshape(len(rows), *block.shape("input"))


def propagate_targets(
    chain: Sequence[Block],
    objective: Objective,
    params: Params,
    batch: Batch,
    step_size: float,
    invert: Invert,
    inverted: Container[Block],
) -> Params:
    """Local gradients toward targets.

    `invert(block, rows)` undoes the blocks that are `inverted`. Any other block passes its target
    down by its true gradient.
    """
    outputs, pull_back = jax.vjp(lambda weights: block_outputs(chain, weights, batch.x), params)
    error = jax.grad(lambda output: objective.losses(output, batch.y).sum())(outputs[-1])
    targets = [outputs[-1] - step_size * error]
    for block, below, above in reversed(list(zip(chain[1:], outputs, outputs[1:], strict=False))):
        if block in inverted:
            target = below + invert(block, targets[0]) - invert(block, above)
        else:
            target = below - jax.vjp(partial(block, params), below)[1](above - targets[0])[0]
        targets.insert(0, target)
    gaps = map(jnp.subtract, outputs, targets)
    return pull_back([per_row(batch.share, gap) * gap / step_size for gap in gaps])[0]


@rule_class
class TargetPropagation(Descending):
    """`target = h + g(target above) - g(h above)`, with g a learned inverse (Lee et al., 2015).

    The last hidden layer's target is `step_size` down the true gradient of the loss. Each g is
    affine, and learns with its own Adam to undo its block on blurred activities.

    Args:
        step_size: how far down the loss the first target lies.
        noise: the blur on the activities that the inverses learn from.
        inverse_rate: the rate of the inverses' own Adam.

    Example:
        The second layer doubles its input, and its inverse learns to halve it.

        >>> chain = fnn.Sequential([fnn.linear(bias=False)] * 3)
        >>> objective, one = fnn.Objective(chain, fnn.losses.squared_error), jnp.ones((1, 1))
        >>> params = tuple({"w": w * one} for w in (1, 2, 3))
        >>> how = {"rule": fnn.rules.TargetPropagation(), "learning_rate": 0.0, "epochs": 1000}
        >>> run = fnn.fit(objective, (np.linspace(-1, 1, 32),) * 2, params=params, **how)
        >>> round(run.state.rule_state["inverses"][1]["w"].item(), 2)
        0.5
    """

    step_size: float = 0.1
    noise: float = 0.3
    inverse_rate: float = 1e-2

    tunable: ClassVar = {"noise": (0.1, 0.3, 1.0), "inverse_rate": (1e-3, 1e-2, 1e-1)}

    def __post_init__(self) -> None:
        require_positive("step_size", self.step_size)
        require_positive("noise", self.noise, or_zero=True)
        require_positive("inverse_rate", self.inverse_rate, or_zero=True)

    def _adam(self) -> optax.GradientTransformation:
        # A dead neuron's gradient is exactly 0, where Adam's root would have no derivative.
        return optax.adam(self.inverse_rate, eps_root=1e-30)

    def inverted(self, chain: list[Block]) -> list[Block]:
        """The blocks that send their targets through an inverse."""
        return chain[1:-1]

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        # The output layer gets an inverse under either variant, so one goes on from the other.
        inverses = {}
        for block in from_first_matrix(chain_of(self, objective, params, batch))[1:]:
            (width, above), own = _inverse_shape(block), jax.random.fold_in(key, block.position)
            inverses[block.position] = Dense(width).init(own, jnp.zeros(above))
        return {"inverses": inverses, "optimizer": self._adam().init(inverses)}

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        chain, inverses = from_first_matrix(blocks(objective, params, batch.x)), state["inverses"]
        forward = accumulate(chain, lambda rows, block: block(params, rows), initial=batch.x)
        inputs = dict(zip(chain, forward, strict=False))
        inverted, invert = self.inverted(chain), partial(_apply_inverse, inverses)

        def reconstruction_error(inverses: Params) -> Array:
            total = jnp.zeros_like(batch.weight)
            for block in inverted:
                clean, own = inputs[block], jax.random.fold_in(key, block.position)
                noisy = clean + self.noise * jax.random.normal(own, clean.shape)
                back = _apply_inverse(inverses, block, block(params, noisy))
                total += jnp.sum((back - noisy).reshape(len(total), -1) ** 2, axis=1)
            return batch.mean(total)

        grads = propagate_targets(chain, objective, params, batch, self.step_size, invert, inverted)
        updates, optimizer = self._adam().update(
            jax.grad(reconstruction_error)(inverses), state["optimizer"]
        )
        learned = optax.apply_updates(inverses, updates)
        return grads, {"inverses": learned, "optimizer": optimizer}, {}


@rule_class
class SimplifiedTargetPropagation(TargetPropagation):
    """Target propagation that inverts the output layer too (Bartunov et al., 2018).

    So no gradient crosses a layer, and the output's target is `step_size` down its loss.

    Args:
        step_size: how far down the loss the first target lies.
        noise: the blur on the activities that the inverses learn from.
        inverse_rate: the rate of the inverses' own Adam.

    Example:
        The output layer doubles its input, and its inverse learns to halve it.

        >>> chain = fnn.Sequential([fnn.linear(bias=False)] * 2)
        >>> objective, one = fnn.Objective(chain, fnn.losses.squared_error), jnp.ones((1, 1))
        >>> rule, params = fnn.rules.SimplifiedTargetPropagation(), ({"w": one}, {"w": 2 * one})
        >>> how = {"rule": rule, "learning_rate": 0.0, "epochs": 1000}
        >>> run = fnn.fit(objective, (np.linspace(-1, 1, 32),) * 2, params=params, **how)
        >>> round(run.state.rule_state["inverses"][1]["w"].item(), 2)
        0.5
    """

    def inverted(self, chain: list[Block]) -> list[Block]:
        return chain[1:]
