"""Rules that send the error back by other weights than W^T."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, Literal, get_args

import jax
import jax.numpy as jnp
from jax import Array

from ..errors import InputError, require_count, require_fraction, unknown
from ..losses import is_labels, wanted_scores
from ..models import Params
from ..models.initializers import glorot
from ..models.model import per_row
from ..objective import Batch, Objective
from .gradient import Descending
from .layerwise import (
    activities,
    by_position,
    feedback_matrices,
    layers_of,
    matrices,
    replaced,
    walk_back,
)
from .rule import RuleState, Step, Trained, rule_class, static

Magnitudes = Literal["constant", "fixed", "redrawn"]


def _random_feedback(key: Array, params: Params) -> dict[int, Array]:
    """Glorot weights in the shape of W, for every layer that has another below it."""
    return {
        index: glorot(jax.random.fold_in(key, index), w.shape)
        for index, w in feedback_matrices(params).items()
    }


def _with_matrices(params: Params, new: dict[int, Array]) -> Params:
    layers = by_position(params)
    return replaced(params, {index: layers[index] | {"w": w} for index, w in new.items()})


@rule_class
class FeedbackAlignment(Descending):
    """`d = f'(a) * (B d)` with a fixed random B (Lillicrap et al., 2016).

    The state maps a layer's position to its B, stored in the shape of W.

    Example:
        With x = 1, weights 1 and 2, B = -3 and a target of 0, the gradient would be 4 and 2.

        >>> chain = fnn.Sequential([fnn.linear(bias=False)] * 2)
        >>> objective, one = fnn.Objective(chain, fnn.losses.squared_error), jnp.ones((1, 1))
        >>> params, batch = ({"w": one}, {"w": 2 * one}), fnn.Batch(one, 0 * one, one[0])
        >>> rule = fnn.rules.FeedbackAlignment()
        >>> [g["w"].item() for g in rule.grad(None, objective, params, {1: -3 * one}, batch)[0]]
        [-6.0, 2.0]
    """

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        layers_of(self, objective, params)
        return _random_feedback(key, params)

    def feedback(self, key: Array, params: Params, state: RuleState) -> dict[int, Array]:
        return state

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        feedback = self.feedback(key, params, state)

        def send(index: int, signal: Array, error: Array, through: Callable[..., Array]) -> Array:
            return through(feedback[index])

        return walk_back(objective, params, batch, send), state, {}


@rule_class
class SignSymmetry(FeedbackAlignment):
    """`B = sign(W^T) * M` (Liao, Leibo and Poggio, 2016).

    M is one constant per layer, fixed and random, or redrawn at every step. It has the size of
    the starting weights, because magnitudes of 1 make the signal grow with every layer.

    Args:
        magnitudes: "constant", "fixed" or "redrawn".

    Example:
        >>> objective, x = fnn.Objective(fnn.mlp(4, 1)), [[-1.0], [1.0]]
        >>> rule = fnn.rules.SignSymmetry()
        >>> fnn.fit(objective, (x, [0, 1]), rule=rule, learning_rate=0.3).predict(x).tolist()
        [0, 1]
    """

    magnitudes: Magnitudes = static("constant")

    def __post_init__(self) -> None:
        if self.magnitudes not in get_args(Magnitudes):
            raise unknown("kind of magnitudes", str(self.magnitudes), get_args(Magnitudes))

    def feedback(self, key: Array, params: Params, state: RuleState) -> dict[int, Array]:
        drawn = _random_feedback(key, params) if self.magnitudes == "redrawn" else state
        sizes = jax.tree.map(jnp.abs, drawn)
        if self.magnitudes == "constant":
            sizes = jax.tree.map(jnp.mean, sizes)
        return {index: jnp.sign(w) * sizes[index] for index, w in feedback_matrices(params).items()}


@rule_class
class KolenPollack(FeedbackAlignment):
    """B takes W's update and both decay, so they converge (Kolen and Pollack, 1994).

    The state is a twin of the parameters with B in place of W. The optimizer trains it on the
    model's own gradients, so that weight decay of any kind acts on B as it does on W.

    Args:
        decay: the share that W and B lose at each step, whatever the learning rate.

    Example:
        >>> objective, x = fnn.Objective(fnn.mlp(4, 1)), [[-1.0], [1.0]]
        >>> rule = fnn.rules.KolenPollack()
        >>> fnn.fit(objective, (x, [0, 1]), rule=rule, learning_rate=0.3).predict(x).tolist()
        [0, 1]
    """

    decay: float = 1e-4

    tunable: ClassVar = {"decay": (1e-4, 1e-3, 1e-2)}

    def __post_init__(self) -> None:
        require_fraction("decay", self.decay)

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        return Trained(_with_matrices(params, super().init(key, objective, params, batch)))

    def feedback(self, key: Array, params: Params, state: RuleState) -> dict[int, Array]:
        return feedback_matrices(state.weights)

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        grads = super().grad(key, objective, params, state, batch)[0]
        twin = self._decayed(state.weights, state.weights)
        return grads, replace(state, weights=twin, grads=grads), {}

    def after_update(
        self, before: Params, after: Params, state: RuleState
    ) -> tuple[Params, RuleState]:
        return self._decayed(before, after), state

    def _decayed(self, before: Params, after: Params) -> Params:
        old, new = matrices(before), matrices(after)
        return _with_matrices(after, {index: new[index] - self.decay * old[index] for index in new})


def mirrored(w: Array, b: Array, noise: Array, memory: float) -> Array:
    """B after W has been shown each row of `noise`. A kernel is shown patches."""
    echo = noise @ w.reshape(len(w), -1).T
    return memory * b + (1 - memory) * (echo.T @ noise).reshape(w.shape) / len(noise)


@rule_class
class WeightMirror(FeedbackAlignment):
    """`B = memory * B + (1 - memory) * mean(u (W u)^T)` for noise u (Akrout et al., 2019).

    B learns W from what W does to noise, and carries the error back as in feedback alignment.

    Args:
        memory: the share of B that each step keeps. More is quieter, and lags further behind W.
        probes: vectors of noise for each layer and step. A wide layer needs more, or more memory.

    Example:
        >>> objective, x = fnn.Objective(fnn.mlp(4, 1)), [[-1.0], [1.0]]
        >>> rule = fnn.rules.WeightMirror()
        >>> fnn.fit(objective, (x, [0, 1]), rule=rule, learning_rate=0.3).predict(x).tolist()
        [0, 1]
    """

    memory: float = 0.9
    probes: int = static(32)

    tunable: ClassVar = {"memory": (0.5, 0.9, 0.99)}

    def __post_init__(self) -> None:
        require_fraction("memory", self.memory)
        require_count("probes", self.probes)

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        learned = {}
        for index, w in feedback_matrices(params).items():
            # Fresh for each layer: noise that has come through another is correlated.
            noise = jax.random.normal(jax.random.fold_in(key, index), (self.probes, w[0].size))
            learned[index] = mirrored(w, state[index], noise, self.memory)
        return super().grad(key, objective, params, state, batch)[0], learned, {}


@rule_class
class DirectFeedback(Descending):
    """`d = f'(a) * (B e)`: the output error goes straight to each hidden layer (Nøkland, 2016).

    The state maps a layer's position to the B that feeds its input, `(outputs, *input shape)`.

    Example:
        >>> objective, x = fnn.Objective(fnn.mlp(4, 1)), [[-1.0], [1.0]]
        >>> rule = fnn.rules.DirectFeedback()
        >>> fnn.fit(objective, (x, [0, 1]), rule=rule, learning_rate=0.3).predict(x).tolist()
        [0, 1]
    """

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        layers_of(self, objective, params)
        *inputs, output = activities(objective, params, batch.x)

        def draw(index: int) -> Array:
            shape = inputs[index].shape[1:]
            limit = math.sqrt(3 / math.prod(shape))  # a deviation of 1 / sqrt(width)
            layer_key = jax.random.fold_in(key, index)
            return limit * jax.random.uniform(layer_key, (output[0].size, *shape), minval=-1)

        return {index: draw(index) for index in feedback_matrices(params)}

    def broadcast(self, error: Array, batch: Batch) -> Array:
        return error

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        def send(index: int, signal: Array, error: Array, through: Callable[..., Array]) -> Array:
            sent = self.broadcast(error, batch)
            return jnp.tensordot(sent.reshape(len(sent), -1), state[index], axes=1)

        return walk_back(objective, params, batch, send), state, {}


@rule_class
class DRTP(DirectFeedback):
    """`d = f'(a) * (B (-target))`: direct random target projection (Frenkel et al., 2021).

    Hidden layers never see the error. The signal does not fade, so it needs an activation that
    saturates: prefer tanh to ReLU.

    Example:
        >>> objective, x = fnn.Objective(fnn.mlp(4, 1)), [[-1.0], [1.0]]
        >>> rule = fnn.rules.DRTP()
        >>> fnn.fit(objective, (x, [0, 1]), rule=rule, learning_rate=0.3).predict(x).tolist()
        [0, 1]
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
