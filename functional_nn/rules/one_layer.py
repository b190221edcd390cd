"""Rules for one layer that raise a row's margin `y * s`, and differ only in when and how much.

The delta, sigmoid delta, logistic and hinge rules are `Backprop` with a loss each.
"""

from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from ..errors import InputError, require_positive
from ..losses import is_labels, margin_direction, wanted_scores
from ..models import Activation, Params, Sequential
from ..objective import Batch, Objective, decide
from .rule import Rule, RuleState, Step, rule_class


def _is_linear(objective: Objective, params: Params, x: Array) -> bool:
    """Whether the scores are linear in the weights, as JAX finds by transposing the model."""
    model = objective.model
    if isinstance(model, Sequential) and isinstance(model.layers[-1], Activation):
        return False  # a hard threshold would transpose, to zero
    scores = jax.eval_shape(objective.scores, params, x)
    try:
        jax.eval_shape(
            jax.linear_transpose(lambda weights: objective.scores(weights, x), params), scores
        )
    except (AssertionError, RuntimeError, TypeError, ValueError):
        return False
    return True


class MarginRule(Rule):
    """`w += rate * gain * y * x` for the rows that are due, which "updates" counts."""

    needs_classes = True

    def due(self, scores: Array, y: Array, margin: Array) -> Array:
        raise NotImplementedError

    def direction(self, scores: Array, y: Array) -> Array:
        return margin_direction(scores, y)

    def gain(self, objective: Objective, params: Params, batch: Batch, margin: Array) -> Array:
        return jnp.ones_like(margin)

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        name = type(self).__name__
        if not _is_linear(objective, params, batch.x):
            raise InputError(
                f"{name} trains one layer with linear scores, and this model has a hidden layer "
                "or ends in an activation. Use linear(), or a multilayer rule such as Backprop."
            )
        if not is_labels(batch.y) or batch.y.ndim > 1:
            raise InputError(
                f"{name} needs integer class labels from 0, one for each row. Pass "
                "y.astype(int); for regression or sequences, use Backprop."
            )
        return ()

    def signal(
        self, objective: Objective, params: Params, batch: Batch, scores: Array
    ) -> tuple[Array, Array]:
        """What stands in for the gradient at the scores, and which rows are due."""
        scores = objective.within_head(scores, batch.y)
        direction = self.direction(scores, batch.y)
        margin = jnp.sum(direction * scores, axis=-1)
        # Written out, because autodiff of a kinked loss halves or drops the step at a tie.
        due = self.due(scores, batch.y, margin)
        gain = jnp.where(due, self.gain(objective, params, batch, margin), 0)
        return -(batch.share * gain)[:, None] * direction, due

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        scores, pull_back = jax.vjp(lambda weights: objective.scores(weights, batch.x), params)
        signal, due = self.signal(objective, params, batch, scores)
        return pull_back(signal)[0], state, {"updates": jnp.sum(due & (batch.weight > 0))}


@rule_class
class Perceptron(MarginRule):
    """`w += rate * y * x` where `y * s <= 0` (Rosenblatt, 1958).

    With several classes the error is the one-hot target minus the one-hot prediction.

    Example:
        >>> neuron, data = fnn.Objective(fnn.linear(initializer="zeros")), ([[2.0], [-2.0]], [1, 0])
        >>> run = fnn.fit(neuron, data, rule=fnn.rules.Perceptron(), epochs=2)
        >>> run.history["updates"].tolist(), run.converged
        ([2, 0], True)
    """

    def due(self, scores: Array, y: Array, margin: Array) -> Array:
        return margin <= 0 if scores.shape[-1] == 1 else decide(scores) != y


@rule_class
class AveragedPerceptron(Perceptron):
    """The perceptron, predicting with the mean of its weights (Freund and Schapire, 1999).

    Example:
        The two rows contradict each other, so the weight goes to 1 and back to 0, again and again.

        >>> neuron = fnn.Objective(fnn.linear(bias=False, initializer="zeros"))
        >>> rule, data = fnn.rules.AveragedPerceptron(), ([[1.0], [1.0]], [1, 0])
        >>> run = fnn.fit(neuron, data, rule=rule, learning_rate=1.0, batch_size=1, shuffle=False)
        >>> run.state.params[0]["w"].item(), round(run.params[0]["w"].item(), 3)
        (0.0, 0.5)
    """

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        super().init(key, objective, params, batch)
        return {"mean": params, "steps": jnp.zeros((), jnp.int32)}

    def after_update(
        self, before: Params, after: Params, state: RuleState
    ) -> tuple[Params, RuleState]:
        steps = state["steps"] + 1
        mean = jax.tree.map(
            lambda old, new: old + (new - old) / steps.astype(new.dtype), state["mean"], after
        )
        return after, {"mean": mean, "steps": steps}

    def readout(self, params: Params, state: RuleState) -> Params:
        return state["mean"]


@rule_class
class PassiveAggressive(MarginRule):
    """`w += min(c, hinge / |x|^2) * y * x`: PA-I of Crammer et al. (2006).

    The bias counts as an input. With several classes the label's weights and its strongest
    rival's both move, so `|x|^2` doubles. The step is the paper's at batch 1 with SGD at rate 1.

    Args:
        c: the largest step.

    Example:
        One step puts the row exactly on the margin, and later ones leave it there.

        >>> neuron = fnn.Objective(fnn.linear(bias=False, initializer="zeros"))
        >>> rule = fnn.rules.PassiveAggressive()
        >>> run = fnn.fit(neuron, ([[4.0]], [1]), rule=rule, learning_rate=1.0, epochs=3)
        >>> run.scores([[4.0]]).item(), run.history["updates"].tolist()
        (1.0, [1, 0, 0])
    """

    c: float = 1.0

    tunable: ClassVar = {"c": (0.01, 0.1, 1.0, 10.0)}

    def __post_init__(self) -> None:
        require_positive("c", self.c)

    def due(self, scores: Array, y: Array, margin: Array) -> Array:
        return margin < 1

    def gain(self, objective: Objective, params: Params, batch: Batch, margin: Array) -> Array:
        def squared_length(x: Array, y: Array) -> Array:
            scores, pull_back = jax.vjp(
                lambda weights: objective.scores(weights, x[None])[0], params
            )
            step = pull_back(self.direction(objective.within_head(scores, y), y))
            return jnp.asarray(sum(jnp.square(leaf).sum() for leaf in jax.tree.leaves(step)))

        return jnp.minimum(self.c, (1 - margin) / jax.vmap(squared_length)(batch.x, batch.y))


@rule_class
class Hebb(MarginRule):
    """`w += rate * y * x` for every row (Hebb, 1949); with several classes, y is one-hot.

    Example:
        The row is right after one step, and the weight grows on.

        >>> neuron = fnn.Objective(fnn.linear(bias=False, initializer="zeros"))
        >>> how = {"rule": fnn.rules.Hebb(), "learning_rate": 1.0, "epochs": 5}
        >>> fnn.fit(neuron, ([[2.0]], [1]), **how).params[0]["w"].item()
        10.0
    """

    def due(self, scores: Array, y: Array, margin: Array) -> Array:
        return jnp.ones_like(margin, bool)

    def direction(self, scores: Array, y: Array) -> Array:
        return wanted_scores(scores, y)


@rule_class
class AdaTron(MarginRule):
    """`w -= rate * s * x` on a mistake (Anlauf and Biehl, 1989). It never leaves zero weights.

    Example:
        The step is as large as the mistake, so at a rate of 0.5 it halves a wrong score.

        >>> neuron, wrong = fnn.Objective(fnn.linear(bias=False)), ({"w": np.array([[-8.0]])},)
        >>> how = {"rule": fnn.rules.AdaTron(), "learning_rate": 0.5, "epochs": 3}
        >>> fnn.fit(neuron, ([[1.0]], [1]), params=wrong, **how).params[0]["w"].item()
        -1.0
    """

    def due(self, scores: Array, y: Array, margin: Array) -> Array:
        # A tie moves nothing, but is counted: a run that is stuck on one has not converged.
        return margin <= 0

    def gain(self, objective: Objective, params: Params, batch: Batch, margin: Array) -> Array:
        return -margin
