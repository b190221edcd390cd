"""Equilibrium propagation: let the network settle, nudge its output, and compare the two."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import optax
from jax import Array

from ..errors import InputError, require_count, require_fraction, require_positive
from ..losses import wanted_scores
from ..models import Dropout, Params
from ..objective import Batch, Objective
from .layerwise import apply_chain, blocks_of, layers_of, outer_update, replaced, require_dense
from .rule import Rule, RuleState, Step, rule_class, static


@rule_class
class EquilibriumPropagation(Rule):
    """`W += rate * ((s s_below^T)+ - (s s_below^T)-) / (2 nudge)` (Scellier and Bengio, 2017).

    Weights act both ways, so the network predicts by settling to `s = f(W s_below + b + W_above^T
    s_above)`. The signs mark the states that it settles to with its output pulled toward the
    target, and pushed away. The update follows the squared error, whatever the objective's loss.

    Args:
        nudge: the strength of the pull, below 1. Near 0 the update is the gradient.
        centred: whether to push too (Laborieux et al., 2021). If not, the free state stands in,
            and the update's error shrinks with `nudge` and not with its square.
        gain: the network runs on `W = gain * w`. Glorot weights have a norm of up to 2, and a
            network that feeds back more than 1 settles slowly under tanh, and never under ReLU.
        free_steps: sweeps from the input up, starting at zero, that give the free state.
        nudged_steps: further sweeps under each nudge. A nudge travels one layer a sweep, so the
            default is 5 or twice the hidden layers, if more.

    Example:
        >>> objective, x = fnn.Objective(fnn.mlp(4, 1), fnn.losses.squared_error), [[-1.0], [1.0]]
        >>> rule = fnn.rules.EquilibriumPropagation()
        >>> fnn.fit(objective, (x, [0, 1]), rule=rule, learning_rate=0.03).predict(x).tolist()
        [0, 1]
    """

    nudge: float = 0.2
    centred: bool = static(True)
    gain: float = 0.5
    free_steps: int = static(20)
    nudged_steps: int | None = static(None)

    ranks_early = True
    tunable: ClassVar = {"nudge": (0.05, 0.2, 0.5), "gain": (0.25, 0.5, 1.0)}

    def __post_init__(self) -> None:
        require_positive("nudge", self.nudge)
        require_fraction("nudge", self.nudge)
        require_positive("gain", self.gain)
        require_count("free_steps", self.free_steps)
        if self.nudged_steps is not None:
            require_count("nudged_steps", self.nudged_steps)

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        require_dense(self, objective, params, batch.x)
        layers_of(self, objective, params, without=[Dropout])
        blocks = blocks_of(params)
        if blocks[-1].start != len(params) - 1:
            raise InputError("EquilibriumPropagation needs a model that ends in a Dense layer.")
        if self.nudged_steps is not None and self.nudged_steps < len(blocks):
            raise InputError(
                f"A nudge travels one layer a sweep, so {self.nudged_steps} never reach the first "
                f"of {len(blocks)} layers. Give EquilibriumPropagation more nudged_steps."
            )
        return ()

    def scaled(self, params: Params) -> Params:
        return jax.tree.map(lambda leaf: self.gain * leaf if leaf.ndim > 1 else leaf, params)

    def settle(
        self,
        objective: Objective,
        params: Params,
        states: list[Array],
        steps: int,
        nudge: float = 0.0,
        target: Array | float = 0.0,
    ) -> list[Array]:
        """`states` are the first Dense layer's input, which stays, and each layer's activities."""
        layers, blocks = layers_of(self, objective, params), blocks_of(params)
        params = self.scaled(params)

        def sweep(_: Array, states: list[Array]) -> list[Array]:
            states = list(states)
            for level, block in enumerate(blocks, 1):
                drive = layers[block.start](params[block.start], states[level - 1])
                if level == len(blocks):
                    states[level] = (drive + nudge * target) / (1 + nudge)
                else:
                    drive += states[level + 1] @ params[block.stop]["w"]
                    states[level] = apply_chain(layers[block][1:], params[block][1:], drive)
            return states

        return jax.lax.fori_loop(0, steps, sweep, states)

    def free_states(self, objective: Objective, params: Params, x: Array) -> list[Array]:
        layers, blocks = layers_of(self, objective, params), blocks_of(params)
        x = apply_chain(layers[: blocks[0].start], params[: blocks[0].start], x)
        zeros = [jnp.zeros((len(x), len(params[block.start]["w"]))) for block in blocks]
        return self.settle(objective, params, [x, *zeros], self.free_steps)

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        free = self.free_states(objective, params, batch.x)
        target = wanted_scores(free[-1], batch.y)

        def correlations(nudge: float, steps: int) -> Params:
            s = self.settle(objective, params, free, steps, nudge, target)
            found = {
                block.start: outer_update(params[block.start], s[level + 1], s[level], batch)
                for level, block in enumerate(blocks_of(params))
            }
            return self.scaled(replaced(params, found))

        steps = self.nudged_steps or max(5, 2 * len(free[1:-1]))
        pulled = correlations(self.nudge, steps)
        push = self.nudge if self.centred else 0.0
        pushed = correlations(-push, steps if self.centred else 0)
        return optax.tree.scale(1 / (self.nudge + push), optax.tree.sub(pushed, pulled)), state, {}

    def predict_scores(
        self, objective: Objective, params: Params, state: RuleState, x: Array
    ) -> Array:
        return self.free_states(objective, params, x)[-1]
