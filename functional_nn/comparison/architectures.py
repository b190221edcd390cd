"""The model that a method trains: the usual one, one by name, or the user's."""

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ..errors import InputError, unknown
from ..models import (
    Conv,
    Dense,
    Flatten,
    LastStep,
    MaxPool,
    Model,
    Recurrent,
    Sequential,
    linear,
    mlp,
)
from ..models.adapters import as_model
from ..models.model import require_model
from ..trained.network import ACTIVATIONS

Kind = Literal["one layer", "network", "recurrent"]
Shape = tuple[int, ...]
Function = Callable[[Array], Array]

UNSUITED = TypeError, ValueError, KeyError, AssertionError  # Models raise these at a wrong input.
_START = 1e-3
_RECURRENT_WIDTH = 16  # RTRL's time grows as the fourth power of this.


class Architecture(NamedTuple):
    """A model that has a name. It takes images."""

    words: str
    make: Callable[[int, Sequence[int], Function], Sequential]  # Of outputs, hidden and activation.
    shape: Callable[[Shape], Shape]  # Of its input, from (height, width, channels).


def _cnn(outputs: int, hidden: Sequence[int], function: Function) -> Sequential:
    stages = [layer for width in (8, 16) for layer in (Conv(width, 3), function, MaxPool())]
    return Sequential([*stages, Flatten(), mlp(*hidden, outputs, activation=function)])


def _rnn(outputs: int, hidden: Sequence[int], function: Function) -> Sequential:
    if function is not jnp.tanh:
        raise InputError("The neurons of the model rnn are tanh, so leave out --activation.")
    return Sequential([*map(Recurrent, hidden or [_RECURRENT_WIDTH]), LastStep(), Dense(outputs)])


_NAMED = {
    "cnn": Architecture("A small convolutional network", _cnn, lambda shape: shape),
    "rnn": Architecture(
        "A recurrent network that reads each example row by row",
        _rnn,
        lambda shape: (shape[0], math.prod(shape[1:])),
    ),
}


def architecture(name: str) -> Architecture:
    if name.casefold() not in _NAMED:
        raise unknown("model", name, _NAMED)
    return _NAMED[name.casefold()]


def _near_zero(key: Array, shape: tuple[int, ...]) -> Array:
    """A lone layer starts small: where the rows span no direction, its start stays as noise.

    It does not start at zero, which AdaTron never leaves. `shape` starts with the inputs, so that
    padding the columns leaves it as it is.
    """
    return jax.random.uniform(key, shape, minval=-_START, maxval=_START)


def build(model: Any, outputs: int, hidden: Sequence[int], activation: str) -> Model:
    """`model` is None, a name, a function of the number of outputs, or a model."""
    function = ACTIVATIONS[activation]
    if inspect.isfunction(model) or isinstance(model, functools.partial):
        return model(outputs)
    if isinstance(model, str):
        return architecture(model).make(outputs, hidden, function)
    if model is not None:
        return model
    if not hidden:
        return linear(outputs, initializer=_near_zero)
    return mlp(*hidden, outputs, activation=function)


def kind_of(model: Any, hidden: Sequence[int]) -> Kind:
    built = build(model, 1, hidden, "tanh")
    layers = built.layers if isinstance(built, Sequential) else (built,)
    types = [type(layer) for layer in layers if not isinstance(layer, Flatten)]
    return "one layer" if types == [Dense] else "recurrent" if Recurrent in types else "network"


def is_network(model: Any, hidden: Sequence[int]) -> bool:
    """Whether there is more than one dense layer to train."""
    return kind_of(model, hidden) != "one layer"


def models_in_words(models: Sequence[Any], hidden: Sequence[int], activation: str) -> str:
    """For the line that says what a comparison trained."""
    widths = "-".join(map(str, hidden))
    if all(model is None for model in models):
        return f"Hidden layers of {widths} {activation} units" if widths else "One layer"
    if all(isinstance(model, str) and model == models[0] for model in models):
        return architecture(models[0]).words + f", with {widths} hidden units" * bool(widths)
    return "Your models"


def require_one_architecture(model: Any, hidden: Sequence[int]) -> None:
    if hidden and not isinstance(model, str | None):
        raise InputError("Give hidden= or model=, not both: a model has its own layers.")


def takes(model: Any, shape: tuple[int, ...], dtype: type) -> bool:
    """Whether a user's model can score an example of this shape and type."""
    built, x = as_model(build(model, 1, (), "tanh")), jnp.zeros(shape, dtype)
    require_model(built)
    try:
        jax.eval_shape(lambda: built.apply(built.init(jax.random.key(0), x), x))
    except UNSUITED:
        return False
    return True
