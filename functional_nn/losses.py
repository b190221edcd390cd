"""Losses of raw scores, stable at any score.

Each takes scores of shape (..., outputs) and targets, and gives one loss per example. Integer
targets, of shape (...), are class labels from 0. Float targets are used as given.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from .errors import InputError, require_positive

__all__ = [
    "absolute",
    "cross_entropy",
    "hinge",
    "huber",
    "logistic",
    "sigmoid_squared_error",
    "squared_error",
]

Loss = Callable[[Array, Array], Array]


def is_labels(y: Array | None) -> bool:
    return y is not None and not jnp.issubdtype(y.dtype, jnp.floating)


def require_known(labels: ArrayLike, outputs: int) -> None:
    """A stray label would match no class and cost nothing. `fit` checks those that are traced."""
    if isinstance(labels, jax.core.Tracer):
        return
    values, classes = np.asarray(labels), max(2, outputs)
    if len(stray := values[(values < 0) | (values >= classes)]):
        raise InputError(
            f"The label {stray[0]} is outside the classes, 0 to {classes - 1}. Number them from 0 "
            "with np.unique(y, return_inverse=True), give the model an output per class, or pass "
            "floats for regression."
        )


def _aligned(scores: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
    """Scores with an axis of outputs last, and targets that cannot broadcast against them."""
    if y is None:
        raise InputError("This loss needs targets. Give y, or a rule that learns without it.")
    scores, y = jnp.asarray(scores), jnp.asarray(y)
    if not jnp.issubdtype(scores.dtype, jnp.floating):
        scores = scores.astype(float)
    if scores.shape == y.shape and y.ndim <= (1 if is_labels(y) else 0):
        scores = scores[..., None]
    if is_labels(y) and scores.ndim and y.shape in (scores.shape[:-1], (*scores.shape[:-1], 1)):
        require_known(y, scores.shape[-1])
        return scores, y.reshape(scores.shape[:-1]).astype(jnp.int32)
    if not is_labels(y) and scores.shape in (y.shape, (*y.shape, 1)):
        return scores, y.reshape(scores.shape)
    raise InputError(
        f"Scores of shape {scores.shape} do not match {y.dtype} targets of shape {y.shape}. "
        "Class labels are one integer per example; float targets need one value per output."
    )


def _targets(scores: Array, y: Array) -> Array:
    """Labels as 0 or 1 for one output, and one-hot for several."""
    if not is_labels(y):
        return y
    if scores.shape[-1] == 1:
        return y[..., None].astype(scores.dtype)
    return jax.nn.one_hot(y, scores.shape[-1], dtype=scores.dtype)


def wanted_scores(scores: ArrayLike, y: ArrayLike) -> Array:
    """What a linear unit is taught to say: ±1 for one output, and one-hot for several."""
    scores, y = _aligned(scores, y)
    targets = _targets(scores, y)
    return 2 * targets - 1 if is_labels(y) and scores.shape[-1] == 1 else targets


def margin_direction(scores: ArrayLike, y: ArrayLike) -> Array:
    """The vector whose product with the scores is the margin.

    It is ±1 for one output. For several it is 1 at the label and -1 at its strongest rival.
    """
    scores, y = _aligned(scores, y)
    if not is_labels(y):
        raise InputError("A margin needs integer class labels from 0. Pass y.astype(int).")
    wanted = wanted_scores(scores, y)
    if scores.shape[-1] == 1:
        return wanted
    rival = jnp.argmax(jnp.where(wanted == 1, -jnp.inf, scores), axis=-1)
    return wanted - _targets(scores, rival)


@jax.custom_jvp
def _softplus(x: Array) -> Array:
    return jax.nn.softplus(x)


# JAX's own slope takes a logarithm, which on a CPU is not vectorised.
_softplus.defjvps(lambda tangent, _, x: tangent * jax.nn.sigmoid(x))


def cross_entropy(scores: ArrayLike, y: ArrayLike) -> Array:
    """Minus the log probability of the target: by sigmoid for one output, else by softmax.

    Args:
        scores: raw outputs, (..., outputs).
        y: class labels, or probabilities as floats.

    Returns:
        One loss per example.

    Example:
        >>> round(float(fnn.losses.cross_entropy([[3.0], [-3.0]], [1, 0]).mean()), 6)
        0.048587
    """
    scores, y = _aligned(scores, y)
    targets = _targets(scores, y)
    if scores.shape[-1] > 1:
        # A class that is ruled out has a log probability of -inf, and 0 * inf is NaN.
        return -jnp.sum(targets * jnp.where(targets == 0, 0, jax.nn.log_softmax(scores)), axis=-1)
    if is_labels(y):
        return _softplus((1 - 2 * targets) * scores)[..., 0]
    return (targets * _softplus(-scores) + (1 - targets) * _softplus(scores))[..., 0]


logistic = cross_entropy


def hinge(scores: ArrayLike, y: ArrayLike) -> Array:
    """`max(0, 1 - margin)`; with several classes, the form of Crammer and Singer (2001).

    Args:
        scores: raw outputs, (..., outputs).
        y: class labels.

    Returns:
        One loss per example.

    Example:
        >>> fnn.losses.hinge([[2.0, 0.5, 1.5], [2.0, 0.5, 1.5]], [0, 1]).tolist()
        [0.5, 2.5]
    """
    scores, y = _aligned(scores, y)
    margin = jnp.sum(margin_direction(scores, y) * scores, axis=-1)
    # Not `maximum`, whose slope at a margin of exactly 1 is a half.
    return jnp.where(margin >= 1, 0, 1 - margin)


def squared_error(scores: ArrayLike, y: ArrayLike) -> Array:
    """Half the sum of squares. Its gradient is the delta rule of Widrow and Hoff (1960).

    Args:
        scores: raw outputs, (..., outputs).
        y: class labels, or float targets. With one output the label 0 asks for a score of -1,
            and the float 0.0 for a score of 0.

    Returns:
        One loss per example.

    Example:
        >>> [float(fnn.losses.squared_error([1.0], y)) for y in (0, 0.0)]
        [2.0, 0.5]
    """
    scores, y = _aligned(scores, y)
    return jnp.sum((scores - wanted_scores(scores, y)) ** 2, axis=-1) / 2


def absolute(scores: ArrayLike, y: ArrayLike) -> Array:
    """The sum of absolute errors, which the median of the targets minimises.

    Args:
        scores: raw outputs, (..., outputs).
        y: float targets, or class labels as for `squared_error`.

    Returns:
        One loss per example.

    Example:
        >>> fnn.losses.absolute([[1.0], [5.0]], [1.5, 2.0]).tolist()
        [0.5, 3.0]
    """
    scores, y = _aligned(scores, y)
    error = scores - wanted_scores(scores, y)
    # Not `abs`, whose slope of 1 at 0 would move an answer that is exactly right.
    return jnp.sum(jnp.sign(error) * error, axis=-1)


def huber(scores: ArrayLike, y: ArrayLike, delta: float = 1.0) -> Array:
    """`squared_error` up to an error of `delta`, and a straight line beyond (Huber, 1964).

    Args:
        scores: raw outputs, (..., outputs).
        y: float targets, or class labels as for `squared_error`.
        delta: the largest slope, in the targets' units.

    Returns:
        One loss per example.

    Example:
        >>> fnn.losses.huber([[1.0], [5.0]], [1.5, 2.0]).tolist()
        [0.125, 2.5]
    """
    require_positive("delta", delta)
    scores, y = _aligned(scores, y)
    error = scores - wanted_scores(scores, y)
    slope = jnp.clip(error, -delta, delta)
    return jnp.sum(slope * (error - slope / 2), axis=-1)


def sigmoid_squared_error(scores: ArrayLike, y: ArrayLike) -> Array:
    """Half the sum of squares between `sigmoid(scores)` and targets of 0 or 1.

    Args:
        scores: raw outputs, (..., outputs).
        y: class labels, or floats from 0 to 1.

    Returns:
        One loss per example.

    Example:
        >>> float(fnn.losses.sigmoid_squared_error([0.0], 1))
        0.125
    """
    scores, y = _aligned(scores, y)
    return jnp.sum((jax.nn.sigmoid(scores) - _targets(scores, y)) ** 2, axis=-1) / 2


FOR_CLASSES = (cross_entropy, hinge, sigmoid_squared_error)
FOR_VALUES = (squared_error, huber, absolute)
BUILT_IN = (*FOR_CLASSES, *FOR_VALUES)
