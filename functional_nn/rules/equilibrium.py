"""Equilibrium propagation: let the network settle, nudge its output, and compare the two."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import optax
from jax import Array

from ..errors import InputError, require_count, require_fraction, require_positive
from ..losses import wanted_scores
from ..models import Params
from ..objective import Batch, Objective
from ..tracing.graph import with_leaves
from .dense_layers import DenseLayer, dense_layers, graph_on_floats
from .rule import Rule, RuleState, Step, rule_class, static
from .structure import graph_of, in_training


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
        With x = 1 and weights of 0.5, a forward pass gives 0.25. The output feeds back into the
        hidden neuron, so they settle where `y = 0.5 * (0.5 + 0.5 y)`.

        >>> chain = fnn.Sequential([fnn.linear(bias=False)] * 2)
        >>> objective, one = fnn.Objective(chain, fnn.losses.squared_error), jnp.ones((1, 1))
        >>> rule, params = fnn.rules.EquilibriumPropagation(gain=1.0), ({"w": 0.5 * one},) * 2
        >>> round(rule.predict_scores(objective, params, (), one).item(), 3)
        0.333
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

    def _layers(self, objective: Objective, params: Params, x: Array) -> list[DenseLayer]:
        return dense_layers(self, graph_on_floats(self, objective, params, x), objective)

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        layers = self._layers(objective, params, batch.x)
        if graph_of(in_training(objective, batch), params, batch.x).is_random:
            raise InputError(
                "EquilibriumPropagation cannot train a model with noise, such as Dropout, since it "
                "would never settle. Remove that layer, or use PredictiveCoding."
            )
        if layers[-1].block.nodes("preactivation"):
            raise InputError("EquilibriumPropagation needs a model that ends in a Dense layer.")
        if self.nudged_steps is not None and self.nudged_steps < len(layers):
            raise InputError(
                f"A nudge travels one layer a sweep, so {self.nudged_steps} never reach the first "
                f"of {len(layers)} layers. Give EquilibriumPropagation more nudged_steps."
            )
        return ()

    def settle(
        self,
        layers: list[DenseLayer],
        params: Params,
        states: list[Array],
        steps: int,
        nudge: float = 0.0,
        target: Array | float = 0.0,
    ) -> list[Array]:
        """`states` are the first layer's input, which stays, and each layer's activities."""
        w = [self.gain * layer.w(params) for layer in layers]

        def sweep(_: Array, states: list[Array]) -> list[Array]:
            states = list(states)
            for level, layer in enumerate(layers, 1):
                drive = states[level - 1] @ w[level - 1].T + layer.b(params)
                if level == len(layers):
                    states[level] = (drive + nudge * target) / (1 + nudge)
                else:
                    drive += states[level + 1] @ w[level]
                    states[level] = layer.block(params, drive, start="preactivation")
            return states

        return jax.lax.fori_loop(0, steps, sweep, states)

    def free_states(self, layers: list[DenseLayer], params: Params, x: Array) -> list[Array]:
        x = layers[0].block(params, x, stop="first product")
        zeros = [jnp.zeros((len(x), layer.product.fan_out)) for layer in layers]
        return self.settle(layers, params, [x, *zeros], self.free_steps)

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        layers = self._layers(objective, params, batch.x)
        free = self.free_states(layers, params, batch.x)
        target = wanted_scores(free[-1], batch.y)

        def correlations(nudge: float, steps: int) -> Params:
            s, found = self.settle(layers, params, free, steps, nudge, target), dict[int, Array]()
            for layer, below, above in zip(layers, s, s[1:], strict=False):
                found |= layer.outer(params, above, self.gain * below, batch)
            return with_leaves(optax.tree.zeros_like(params), found)

        steps = self.nudged_steps or max(5, 2 * len(free[1:-1]))
        pulled = correlations(self.nudge, steps)
        push = self.nudge if self.centred else 0.0
        pushed = correlations(-push, steps if self.centred else 0)
        return optax.tree.scale(1 / (self.nudge + push), optax.tree.sub(pushed, pulled)), state, {}

    def predict_scores(
        self, objective: Objective, params: Params, state: RuleState, x: Array
    ) -> Array:
        return self.free_states(self._layers(objective, params, x), params, x)[-1]
