"""Predictive coding: relax the activities, then learn from local errors."""

from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from ..errors import InputError, require_count, require_positive
from ..models import Params
from ..models.model import per_row
from ..objective import Batch, Objective
from .gradient import Descending
from .rule import RuleState, Step, rule_class, static
from .structure import blocks, chain_of, from_first_matrix, graph_of, in_training


@rule_class
class PredictiveCoding(Descending):
    """Descend `E = sum |a - W f(a_below)|^2 / 2 + nudge * loss` in a, then in W.

    After Whittington and Bogacz (2017). Each block's preactivation is an a, and all start at the
    forward pass. Of a residual block that is the sum with its shortcut.

    Args:
        steps: of relaxation. An error travels one layer a step, so the default is 10 or twice the
            hidden layers, if more.
        step_size: a row whose energy would rise halves its own step instead.
        nudge: the weight of the loss. Near 0, with many steps, the rule is backprop.

    Example:
        With x = 1, weights of 1 and a target of 0, the gradient would be 1 and 1. The hidden
        activity settles halfway to the target, and each layer learns from the error beside it.

        >>> chain = fnn.Sequential([fnn.linear(bias=False)] * 2)
        >>> objective, one = fnn.Objective(chain, fnn.losses.squared_error), jnp.ones((1, 1))
        >>> params, batch = ({"w": one}, {"w": one}), fnn.Batch(one, 0 * one, one[0])
        >>> rule = fnn.rules.PredictiveCoding(steps=50, nudge=1.0)
        >>> [round(g["w"].item(), 3) for g in rule.grad(None, objective, params, (), batch)[0]]
        [0.5, 0.25]
    """

    steps: int | None = static(None)
    step_size: float = 0.2
    nudge: float = 0.1

    tunable: ClassVar = {"nudge": (0.03, 0.1, 0.3, 1.0)}

    def __post_init__(self) -> None:
        if self.steps is not None:
            require_count("steps", self.steps)
        require_positive("step_size", self.step_size)
        require_positive("nudge", self.nudge)

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        if graph_of(in_training(objective, batch), params, batch.x).mixes_rows:
            raise InputError(
                "PredictiveCoding cannot train a model with batch statistics, as in BatchNorm, "
                "since each row relaxes by itself. Use LayerNorm, FeedbackAlignment or LocalLoss."
            )
        hidden = len(from_first_matrix(chain_of(self, objective, params, batch))) - 1
        if self.steps is not None and self.steps < hidden:
            raise InputError(
                f"An error travels one layer a step, so {self.steps} steps never reach the first "
                f"of {hidden} hidden layers. Give PredictiveCoding more steps."
            )
        return ()

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        chain = from_first_matrix(blocks(objective, params, batch.x))

        def prediction(weights: Params, level: int, below: Array) -> Array:
            """Of one level's a from the a below it, or of the scores from the last a."""
            rows = chain[level - 1](weights, below, start="preactivation") if level else below
            is_last = level == len(chain) - 1
            return chain[level](weights, rows, stop="output" if is_last else "preactivation")

        def energies(weights: Params, hidden: list[Array]) -> Array:
            *predicted, output = (prediction(weights, *at) for at in enumerate([batch.x, *hidden]))
            energy = self.nudge * objective.losses(output, batch.y)
            for activity, expected in zip(hidden, predicted, strict=True):
                energy += jnp.sum((activity - expected).reshape(len(energy), -1) ** 2, 1) / 2
            return energy

        def point(hidden: list[Array]) -> tuple[list[Array], Array, list[Array]]:
            # Each row descends its own energy: a batch mean would shrink the step.
            energy, pull_back = jax.vjp(lambda moved: energies(params, moved), hidden)
            return hidden, energy, pull_back(jnp.ones_like(energy))[0]

        def relax(_: Array, carry: tuple[Params, Array]) -> tuple[Params, Array]:
            (hidden, energy, slopes), size = carry
            trial = point(jax.tree.map(lambda a, g: a - per_row(size, a) * g, hidden, slopes))
            # The slack keeps rounding from passing for a rise once the energy has settled.
            fell = trial[1] <= energy + 1e-4 * jnp.abs(energy)
            kept = jax.tree.map(lambda a, b: jnp.where(per_row(fell, a), a, b), trial, carry[0])
            return kept, jnp.where(fell, size, size / 2)

        forward = [batch.x]
        for level in range(len(chain) - 1):
            forward.append(prediction(params, level, forward[-1]))
        start = point(forward[1:]), jnp.full_like(batch.weight, self.step_size)
        steps = self.steps or max(10, 2 * len(forward[1:]))
        (relaxed, _, _), _ = jax.lax.fori_loop(0, steps, relax, start)
        grads = jax.grad(lambda weights: batch.mean(energies(weights, relaxed)) / self.nudge)(
            params
        )
        return grads, state, {}
