"""PEPITA: the error goes into the input, and a second forward pass replaces the backward one."""

import math
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from ..errors import InputError, require_positive
from ..models import Params
from ..models.model import per_row
from ..objective import Batch, Objective
from ..tracing.blocks import Block
from .dense_layers import graph_on_floats, single_layers
from .gradient import Descending
from .rule import RuleState, Step, rule_class


@rule_class
class PEPITA(Descending):
    """`d = h - h'`, where h' answers the input `x + F e` (Dellaferrera and Kreiman, 2022).

    Each layer's update is `d h'_below^T`, with no derivative, and the output's d is the error of
    the second pass. A convolution's h is taken before pooling. The state is the fixed random F
    before `scale`, `(outputs, *input shape)`.

    Args:
        scale: F is uniform within `scale * sqrt(6 / inputs)`. It suits inputs of size near 1.

    Example:
        With x = 1, weights 1 and 2 and a target of 0, the error is 2, and the second pass is given
        1 + 0.25 * 2. So the first layer's update is (1 - 1.5) * 1.5.

        >>> chain = fnn.Sequential([fnn.linear(bias=False)] * 2)
        >>> objective, one = fnn.Objective(chain, fnn.losses.squared_error), jnp.ones((1, 1))
        >>> params, batch = ({"w": one}, {"w": 2 * one}), fnn.Batch(one, 0 * one, one[0])
        >>> rule = fnn.rules.PEPITA(scale=0.25)
        >>> [g["w"].item() for g in rule.grad(None, objective, params, one, batch)[0]]
        [-0.75, 4.5]
    """

    scale: float = 0.05

    tunable: ClassVar = {"scale": (0.01, 0.05, 0.2, 1.0)}

    def __post_init__(self) -> None:
        require_positive("scale", self.scale)

    def _layers(self, objective: Objective, params: Params, x: Array) -> list[Block]:
        return single_layers(self, graph_on_floats(self, objective, params, x), objective)

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        last, example = self._layers(objective, params, batch.x)[-1], batch.x[0]
        if last.shape("preactivation") != last.shape("output"):
            raise InputError(
                "PEPITA gives the error to the last layer's neurons, so the model must end in "
                "them, with no pooling after. Add an output layer, or use DirectFeedback."
            )
        shape = math.prod(last.shape("output")), *example.shape
        return math.sqrt(6 / example.size) * jax.random.uniform(key, shape, minval=-1)

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        layers = self._layers(objective, params, batch.x)
        error = jax.grad(lambda scores: objective.losses(scores, batch.y).sum())

        def forward(rows: Array) -> tuple[list[Array], list[Array]]:
            """Each layer's input, and its h. The last h is the scores."""
            inputs, activities = [rows], []
            for layer in layers:
                activities.append(layer(params, inputs[-1], stop="activation"))
                inputs.append(layer(params, activities[-1], start="activation"))
            return inputs, activities

        first = forward(batch.x)[1]
        sent = error(first[-1]).reshape(len(batch.x), -1)
        inputs, second = forward(batch.x + self.scale * jnp.tensordot(sent, state, axes=1))

        def preactivations(weights: Params) -> list[Array]:
            pairs = zip(layers, inputs, strict=False)
            return [layer(weights, rows, stop="preactivation") for layer, rows in pairs]

        signals = [*map(jnp.subtract, first[:-1], second[:-1]), error(second[-1])]
        (grads,) = jax.vjp(preactivations, params)[1](
            [per_row(batch.share, d) * d for d in signals]
        )
        return grads, state, {}
