"""Forward-forward: each layer learns to be active for true labels, and quiet for wrong ones."""

import math
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from ..errors import InputError, require_positive
from ..losses import cross_entropy, is_labels
from ..models import Params
from ..models.initializers import glorot
from ..models.model import per_row
from ..objective import Batch, Objective
from ..tracing.blocks import Block
from .dense_layers import graph_on_floats
from .rule import Rule, RuleState, Step, Trained, rule_class
from .structure import blocks_in, from_first_matrix


def _squares(rows: Array) -> Array:
    return jnp.square(rows).reshape(len(rows), -1)


def _inverse_length(mean_square: Array) -> Array:
    """Without its length, a layer's input does not give away the goodness of the layer below."""
    return jax.lax.rsqrt(mean_square + 1e-16)


def _hidden(
    chain: list[Block],
    params: Params,
    from_label: Array,
    x: Array,
    labels: Array,
) -> list[Array]:
    """Each hidden block's activities. No gradient passes from one to another."""
    first, classes = chain[0], from_label.shape[1]
    x = first(params, x, stop="first product")
    # The label is part of the first input, as further columns of which one is 1.
    scale = _inverse_length((_squares(x).sum(axis=1) + 1) / (x[0].size + classes))
    drive = first(params, per_row(scale, x) * x, "first product", "preactivation")
    drive += ((scale[:, None] * jax.nn.one_hot(labels, classes)) @ from_label.T).reshape(
        drive.shape
    )
    found = [first(params, drive, "preactivation")]
    for block in chain[1:-1]:
        rows = jax.lax.stop_gradient(found[-1])
        found.append(
            block(params, per_row(_inverse_length(_squares(rows).mean(axis=1)), rows) * rows)
        )
    return found


@rule_class
class ForwardForward(Rule):
    """`d = (sigmoid(G - threshold * width) - p) dG/da`, with `G = sum h^2` (Hinton, 2022).

    A row is shown with its label (p = 1) and with a random wrong one (p = 0). The prediction is
    the label with the most goodness G over all layers, so the model's output layer only says how
    many classes there are. The state holds the first layer's weights from the label.

    Args:
        threshold: the mean of `h^2` that parts true labels from wrong ones. Under an activation
            that stays within 1, such as tanh, it must be below 1.

    Example:
        It learns, and the output layer stays as it started.

        >>> objective, x = fnn.Objective(fnn.mlp(8, 1)), [[-1.0], [1.0]]
        >>> how = {"rule": fnn.rules.ForwardForward(), "learning_rate": 0.3}
        >>> early, late = (fnn.fit(objective, (x, [0, 1]), epochs=n, **how) for n in (1, 100))
        >>> late.predict(x).tolist(), np.array_equal(early.params[2]["w"], late.params[2]["w"])
        ([0, 1], True)
    """

    threshold: float = 0.5

    needs_classes = True
    tunable: ClassVar = {"threshold": (0.25, 0.5, 1.0)}

    def __post_init__(self) -> None:
        require_positive("threshold", self.threshold)

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        if not is_labels(batch.y):
            raise InputError(
                "ForwardForward takes the class as an input, so it needs integer labels from 0. "
                "Pass y.astype(int); for float targets, use LocalLoss."
            )
        first, *others = self._chain(objective, params, batch.x)
        if not others:
            raise InputError("ForwardForward trains only hidden layers. Add one: mlp(32, 10).")
        if len(scores := others[-1].shape("output")) > 1:
            raise InputError(
                "ForwardForward takes one label for each example, and this model answers at every "
                "step. Use LocalLoss."
            )
        classes, neurons = max(2, scores[0]), math.prod(first.shape("preactivation"))
        # They are drawn as further columns of the first layer would be.
        return Trained(glorot(key, (neurons, first.products[0].fan_in + classes))[:, :classes])

    def _chain(self, objective: Objective, params: Params, x: Array) -> list[Block]:
        return from_first_matrix(blocks_in(graph_on_floats(self, objective, params, x), objective))

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        classes, true = state.weights.shape[1], batch.y.reshape(-1)
        chain = self._chain(objective, params, batch.x)
        wrong = (true + jax.random.randint(key, true.shape, 1, classes)) % classes

        def local_losses(weights: Params, from_label: Array) -> Array:
            losses = [
                cross_entropy((_squares(h) - self.threshold).sum(1), jnp.full_like(true, p, int))
                for labels, p in ((true, 1), (wrong, 0))
                for h in _hidden(chain, weights, from_label, batch.x, labels)
            ]
            return batch.mean(jnp.stack(losses).sum(axis=0)) / 2

        grads, for_label = jax.grad(local_losses, (0, 1))(params, state.weights)
        return grads, state.with_grads(for_label), {}

    def predict_scores(
        self, objective: Objective, params: Params, state: RuleState, x: Array
    ) -> Array:
        chain = self._chain(objective, params, x)

        def goodness(label: Array) -> Array:
            hidden = _hidden(chain, params, state.weights, x, jnp.full(len(x), label))
            return jnp.hstack(list(map(_squares, hidden))).sum(axis=1)

        scores = jax.vmap(goodness, out_axes=1)(jnp.arange(state.weights.shape[1]))
        return jnp.diff(scores) if chain[-1].shape("output") == (1,) else scores
