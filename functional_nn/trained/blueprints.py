"""The library's layers and rules as JSON. A name in a file is only ever looked up here."""

from dataclasses import fields, is_dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .. import models, rules
from ..errors import unknown
from ..models.sequential import identity
from .network import ACTIVATIONS

_EXPORTED = [getattr(module, name) for module in (models, rules) for name in module.__all__]
_KINDS: dict[str, type] = {
    kind.__name__: kind
    for kind in _EXPORTED
    if isinstance(kind, type)
    and (issubclass(kind, rules.Rule) or (is_dataclass(kind) and hasattr(kind, "init")))
}
_FROM_JAX = (
    *("celu", "elu", "hard_sigmoid", "hard_silu", "hard_tanh", "leaky_relu", "log_sigmoid"),
    *("log_softmax", "mish", "relu6", "selu", "soft_sign", "softmax", "softplus"),
)
_FUNCTIONS: dict[str, Any] = {
    **ACTIVATIONS,
    **{name: getattr(jax.nn, name) for name in _FROM_JAX},
    **{name: getattr(jnp, name) for name in ("abs", "sign", "sin", "square")},
    "identity": identity,
    "cut": models.cut,
}


class _HoldsCode(Exception):
    """Some part is not the library's own."""


def blueprint(value: Any) -> Any:
    """A model or a rule as JSON, or None if it holds other code than the library's."""
    try:
        return _described(value)
    except _HoldsCode:
        return None


def _described(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray | jax.Array) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool | int | float | str | None):
        return value
    if isinstance(value, tuple):
        return [_described(item) for item in value]
    if _KINDS.get(type(value).__name__) is type(value):
        settings = {name: _described(setting) for name, setting in _settings(value).items()}
        return {"kind": type(value).__name__, "settings": settings}
    for name, function in _FUNCTIONS.items():
        if value is function:
            return {"function": name}
    raise _HoldsCode


def _settings(value: Any) -> dict[str, Any]:
    names = [field.name for field in fields(value)] if is_dataclass(value) else vars(value)
    settings = {name: getattr(value, name) for name in names if not name.startswith("_")}
    # How the weights started does not matter to a trained layer.
    if callable(settings.get("initializer")):
        settings["initializer"] = "glorot"
    return settings


def built(stored: Any) -> Any:
    """The inverse of `blueprint`."""
    if isinstance(stored, list):
        return tuple(map(built, stored))
    if not isinstance(stored, dict):
        return stored
    if "function" in stored:
        return _named("activation", stored["function"], _FUNCTIONS)
    kind = _named("layer or rule", stored["kind"], _KINDS)
    return kind(**{name: built(setting) for name, setting in dict(stored["settings"]).items()})


def _named(noun: str, name: Any, known: dict[str, Any]) -> Any:
    if name not in known:
        raise unknown(noun, str(name), known)
    return known[name]
