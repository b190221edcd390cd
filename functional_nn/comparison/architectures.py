"""The model that a method trains: the usual one, one by name, or the user's."""

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from .. import models
from ..errors import InputError, unknown
from ..models import Conv, Dense, Flatten, MaxPool, Model, Recurrent, Sequential, linear, mlp
from ..models.adapters import as_model
from ..models.model import require_model
from ..trained.network import ACTIVATIONS

Kind = Literal["one layer", "network", "recurrent", "own"]
Shape = tuple[int, ...]
Function = Callable[[Array], Array]

UNSUITED = TypeError, ValueError, KeyError, AssertionError  # Models raise these at a wrong input.
_START = 1e-3
_RECURRENT_WIDTH = 16  # RTRL's time grows as the fourth power of this.
_SPIKING_WIDTH, _TRANSFORMER_WIDTH = 64, 32


class Architecture(NamedTuple):
    """A model that has a name."""

    name: str
    words: str
    kind: Kind
    make: Callable[[int, Sequence[int], Function], Sequential]  # Of outputs, hidden and activation.
    of_image: Callable[[Shape], Shape]  # The shape of its input, from (height, width, channels).
    of_row: Callable[[int], Shape] | None = None  # From a table's columns, if it takes a table.

    def input_shape(self, shape: Shape) -> Shape:
        if len(shape) == 3:
            return self.of_image(shape)
        if len(shape) != 1 or self.of_row is None:
            raise InputError(
                f"The model {self.name} takes images, and these examples have the shape {shape}. "
                "Give it digits, an IDX folder, or arrays (rows, height, width)."
            )
        return self.of_row(*shape)


def _by_rows(shape: Shape) -> Shape:
    return shape[0], math.prod(shape[1:])


def _cnn(outputs: int, hidden: Sequence[int], function: Function) -> Sequential:
    stages = [layer for width in (8, 16) for layer in (Conv(width, 3), function, MaxPool())]
    return Sequential([*stages, Flatten(), mlp(*hidden, outputs, activation=function)])


def _rnn(outputs: int, hidden: Sequence[int], function: Function) -> Sequential:
    if function is not jnp.tanh:
        raise InputError("The neurons of the model rnn are tanh, so leave out --activation.")
    layers = map(Recurrent, hidden or [_RECURRENT_WIDTH])
    return Sequential([*layers, models.LastStep(), Dense(outputs)])


def _snn(outputs: int, hidden: Sequence[int], function: Function) -> Sequential:
    if function is not jnp.tanh:
        raise InputError("The neurons of the model snn spike, so leave out --activation.")
    layers = (Recurrent(cell=models.LIFCell(width)) for width in hidden or [_SPIKING_WIDTH])
    return Sequential([models.RepeatSteps(), *layers, models.MeanOverSteps(), Dense(outputs)])


def _transformer(outputs: int, hidden: Sequence[int], function: Function) -> Sequential:
    """Each of `hidden` is a block, and the width of its MLP."""
    blocks = (
        models.TransformerBlock(2, width, activation=function) for width in hidden or [64, 64]
    )
    start = Dense(_TRANSFORMER_WIDTH), models.PositionEmbedding()
    return Sequential([*start, *blocks, models.LayerNorm(), models.MeanOverSteps(), Dense(outputs)])


# fmt: off
_NAMED = {
    named.name: named
    for named in (
        Architecture("cnn", "A small convolutional network", "network", _cnn, lambda shape: shape),
        Architecture("rnn", "A recurrent network that reads each example row by row", "recurrent",
                     _rnn, _by_rows),
        Architecture("snn", "A recurrent network of spiking neurons", "recurrent",
                     _snn, _by_rows, lambda columns: (columns,)),
        Architecture("transformer", "A small transformer", "network",
                     _transformer, _by_rows, lambda columns: (columns, 1)),
    )
}
# fmt: on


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
    """A user's network is of the kind "own": each rule says for itself whether it can train it."""
    if isinstance(model, str):
        return architecture(model).kind
    built = build(model, 1, hidden, "tanh")
    layers = built.layers if isinstance(built, Sequential) else (built,)
    types = [type(layer) for layer in layers if not isinstance(layer, Flatten)]
    return "one layer" if types == [Dense] else "network" if model is None else "own"


def is_network(model: Any, hidden: Sequence[int]) -> bool:
    """Whether there is more than one dense layer to train."""
    return kind_of(model, hidden) != "one layer"


def models_in_words(given: Sequence[Any], hidden: Sequence[int], activation: str) -> str:
    """For the line that says what a comparison trained."""
    widths = "-".join(map(str, hidden))
    if all(model is None for model in given):
        return f"Hidden layers of {widths} {activation} units" if widths else "One layer"
    if all(isinstance(model, str) and model == given[0] for model in given):
        return architecture(given[0]).words + f", with {widths} hidden units" * bool(widths)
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
