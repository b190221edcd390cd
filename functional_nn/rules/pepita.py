"""PEPITA: the error goes into the input, and a second forward pass replaces the backward one."""

import math
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from ..errors import require_positive
from ..models import Params
from ..objective import Batch, Objective
from .gradient import Descending
from .layerwise import activities, blocks_of, outer_update, replaced, require_dense
from .rule import RuleState, Step, rule_class


@rule_class
class PEPITA(Descending):
    """`d = h - h'`, where h' answers the input `x + F e` (Dellaferrera and Kreiman, 2022).

    Each layer's update is `d h'_below^T`, with no derivative, and the output's d is the error of
    the second pass. The state is the fixed random F before `scale`, `(outputs, *input shape)`.

    Args:
        scale: F is uniform within `scale * sqrt(6 / inputs)`. It suits inputs of size near 1.

    Example:
        >>> objective, x = fnn.Objective(fnn.mlp(4, 1)), [[-1.0], [1.0]]
        >>> rule = fnn.rules.PEPITA()
        >>> fnn.fit(objective, (x, [0, 1]), rule=rule, learning_rate=0.3).predict(x).tolist()
        [0, 1]
    """

    scale: float = 0.05

    tunable: ClassVar = {"scale": (0.01, 0.05, 0.2, 1.0)}

    def __post_init__(self) -> None:
        require_positive("scale", self.scale)

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        require_dense(self, objective, params, batch.x)
        outputs = len(params[blocks_of(params)[-1].start]["w"])
        example = batch.x[0]
        drawn = jax.random.uniform(key, (outputs, *example.shape), minval=-1)
        return math.sqrt(6 / example.size) * drawn

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        error = jax.grad(lambda scores: objective.losses(scores, batch.y).sum())
        first = activities(objective, params, batch.x)
        moved = batch.x + self.scale * jnp.tensordot(error(first[-1]), state, axes=1)
        second = activities(objective, params, moved)
        blocks = blocks_of(params)
        signals = [first[block.stop] - second[block.stop] for block in blocks[:-1]]
        signals.append(error(second[-1]))
        grads = {
            block.start: outer_update(params[block.start], d, second[block.start], batch)
            for block, d in zip(blocks, signals, strict=True)
        }
        return replaced(params, grads), state, {}
