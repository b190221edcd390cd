"""What a model is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import jax
from jax import Array

from ..errors import InputError

Params = Any  # a pytree of arrays


@runtime_checkable
class Model(Protocol):
    """Two pure functions of one example; the library maps them over batches.

    `init(key, x)` draws the parameters, and `apply(params, x)` gives raw scores. A model that
    behaves otherwise in training also has `apply_training`, as `Functions` describes it.

    Example:
        >>> isinstance(fnn.linear(), fnn.models.Model)
        True
    """

    def init(self, key: Array, x: Array, /) -> Params: ...

    def apply(self, params: Params, x: Array, /) -> Array: ...


@dataclass(frozen=True)
class Functions:
    """A model made of your own functions.

    Args:
        init: `(key, x) -> params`, where `x` is one example.
        apply: `(params, x) -> scores`, for one example.
        apply_training: `(params, x, weight, key) -> (scores, params)`, for a whole batch, if
            training needs noise or batch statistics. Rows of weight 0 are padding. Of the
            parameters that it returns, only the `Statistics` are kept.

    Example:
        >>> scaled = fnn.models.Functions(lambda key, x: jnp.float32(2), lambda a, x: a * x)
        >>> scaled.apply(scaled.init(jax.random.key(0), 1.0), 3.0).item()
        6.0
    """

    init: Callable[[Array, Array], Params]
    apply: Callable[[Params, Array], Array]
    apply_training: Callable[[Params, Array, Array, Array], tuple[Array, Params]] | None = None


@jax.tree_util.register_pytree_with_keys_class
class Statistics(dict[str, Any]):
    """A dict among the parameters that the model updates itself, and no optimizer sees.

    It lives beside the weights so that `run.params` alone gives the trained model's answers.

    Example:
        >>> fnn.models.BatchNorm().init(jax.random.key(0), jnp.zeros(1))["statistics"]["mean"]
        Array([0.], dtype=float32)
    """

    def tree_flatten_with_keys(self) -> tuple[list[tuple[Any, Any]], tuple[str, ...]]:
        names = tuple(sorted(self))
        return [(jax.tree_util.DictKey(name), self[name]) for name in names], names

    @classmethod
    def tree_unflatten(cls, names: tuple[str, ...], values: Any) -> "Statistics":
        return cls(zip(names, values, strict=True))


def _is_statistics(node: Any) -> bool:
    return isinstance(node, Statistics)


def require_model(model: object) -> None:
    if not isinstance(model, Model):
        raise InputError(
            f"A {type(model).__name__} is no model: it lacks init and apply. See Functions, "
            "from_nnx and from_equinox in functional_nn.models."
        )


def trainable(params: Params) -> Params:
    """The parameters with None in place of their statistics."""
    return jax.tree.map(
        lambda node: None if _is_statistics(node) else node, params, is_leaf=_is_statistics
    )


def with_statistics(params: Params, source: Params) -> Params:
    """The weights of `params` with the statistics of `source`."""
    return jax.tree.map(
        lambda kept, weights: kept if _is_statistics(kept) else weights,
        source,
        params,
        is_leaf=_is_statistics,
    )


def has_training_mode(model: Model) -> bool:
    """Whether training differs from predicting. A container answers for its layers."""
    return getattr(model, "has_training_mode", getattr(model, "apply_training", None) is not None)


def apply_training(
    model: Any, params: Params, x: Array, weight: Array, key: Array
) -> tuple[Array, Params]:
    """Any model's outputs for a training batch, and its parameters with new statistics."""
    if has_training_mode(model):
        return model.apply_training(params, x, weight, key)
    return jax.vmap(model.apply, (None, 0))(params, x), params


def per_row(values: Array, like: Array) -> Array:
    """One value per row, shaped to multiply `like`."""
    return values.reshape(-1, *[1] * (like.ndim - 1))
