"""Flax and Equinox models. Each library is imported only when one of its models is used."""

import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..errors import require_shape
from .model import Model, Params, Statistics

# The names under which Flax modules usually take their mode, and the value that means training.
_MODE_FLAGS = {
    "train": True,
    "training": True,
    "is_training": True,
    "deterministic": False,
    "use_running_average": False,
}


_BUILT_FROM = "built_from"  # The key that drew an Equinox module's arrays that are no floats.


def keys_of_older_files(wanted: Mapping[str, Any]) -> dict[str, Any]:
    """By path, what files of version 2 lack: their Equinox modules were all built from key 0."""
    names = (name for name in wanted if name.endswith(f"['{_BUILT_FROM}']"))
    return {name: np.zeros(wanted[name].shape, wanted[name].dtype) for name in names}


def _mode_flags(module: Any, training: bool) -> dict[str, bool]:
    taken = inspect.signature(module.__call__).parameters
    return {name: value == training for name, value in _MODE_FLAGS.items() if name in taken}


def _without_padding(x: Array, weight: Array) -> Array:
    """Real rows, in turn, in place of the padding, which a module's statistics would count."""
    real = weight > 0
    turn = (jnp.cumsum(~real) - 1) % jnp.maximum(real.sum(), 1)
    return x[jnp.where(real, jnp.arange(len(x)), jnp.argsort(~real)[turn])]


def _as_statistics(tree: dict[str, Any]) -> Statistics:
    """As floats, because `jax.grad` refuses parameters with a counter or a flag among them."""
    return Statistics(jax.tree.map(lambda leaf: jnp.asarray(leaf, float), tree))


def _typed_like(template: Any, stored: Any) -> Any:
    def restore(old: Array, new: Array) -> Array:
        return new if jnp.issubdtype(old.dtype, jnp.floating) else new.astype(old.dtype)

    structure, leaves = jax.tree.structure(template), jax.tree.leaves(stored)
    return jax.tree.map(restore, template, jax.tree.unflatten(structure, leaves))


@dataclass(frozen=True)
class _Linen:
    module: Any
    takes_batches: bool

    def _run(
        self, method: Callable[..., Any], first: Any, x: Array, training: bool, **how: Any
    ) -> Any:
        """`init` or `apply`, with normalisation, dropout and attention in the mode that is due."""
        from flax import linen

        flags = {
            linen.BatchNorm: "use_running_average",
            linen.Dropout: "deterministic",
            linen.MultiHeadDotProductAttention: "deterministic",
        }

        def set_mode(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
            module = context.module
            flag = next((flags[kind] for kind in flags if isinstance(module, kind)), None)
            if flag is None or context.method_name != "__call__":
                return call(*args, **kwargs)
            given = inspect.signature(context.orig_method).bind(*args, **kwargs)
            off = given.arguments.pop(flag, None) or getattr(module, flag)
            # The module is this call's own copy, so the user's is left as it was.
            object.__setattr__(module, flag, bool(off) or not training)
            return call(*given.args, **given.kwargs)

        with linen.intercept_methods(set_mode), jax.numpy_rank_promotion("allow"):
            return method(first, x, **_mode_flags(self.module, training), **how)

    def _is_batched(self, variables: Params) -> bool:
        return self.takes_batches or "batch_stats" in variables

    def _marked(self, variables: Params) -> Params:
        return {
            name: arrays if name == "params" else _as_statistics(arrays)
            for name, arrays in variables.items()
        }

    def init(self, key: Array, x: Array) -> Params:
        draw = functools.partial(self._run, self.module.init, key, training=False)
        batched = self.takes_batches or self._is_batched(jax.eval_shape(draw, x))
        return self._marked(draw(x[None] if batched else x))

    def apply(self, params: Params, x: Array) -> Array:
        if self._is_batched(params):
            return self._run(self.module.apply, params, x[None], False)[0]
        return self._run(self.module.apply, params, x, False)

    def apply_training(
        self, params: Params, x: Array, weight: Array, key: Array
    ) -> tuple[Array, Params]:
        def call(x: Array, key: Array) -> tuple[Array, Params]:
            mutable = [name for name in params if name != "params"]
            return self._run(self.module.apply, params, x, True, rngs=key, mutable=mutable)

        if not self._is_batched(params):
            return jax.vmap(call)(x, jax.random.split(key, len(x)))[0], params
        outputs, changed = call(_without_padding(x, weight), key)
        require_shape("The first axis of a model's outputs", outputs.shape[:1], x.shape[:1])
        return outputs, params | self._marked(changed)


@dataclass(frozen=True)
class _Nnx:
    build: Callable[[Array], Any]

    @staticmethod
    def _arrays(module: Any) -> tuple[Any, Any]:
        """Its weights, and all else but its random streams, which each call seeds anew."""
        from flax import nnx

        weights, _, others = nnx.state(module, nnx.Param, nnx.RngState, ...)
        return nnx.to_pure_dict(weights), nnx.to_pure_dict(others)

    def _call(self, params: Params, x: Array, key: Array, training: bool) -> tuple[Array, Params]:
        from flax import nnx

        module = self.build(key)  # the weights that this draws go unused, so XLA drops them
        nnx.update(module, params["params"])
        nnx.update(module, _typed_like(self._arrays(module)[1], params["statistics"]))
        for _, part in nnx.iter_modules(module):
            # What was built to be off, as a frozen BatchNorm is, stays off in training.
            for flag in vars(part).keys() & {"deterministic", "use_running_average"}:
                setattr(part, flag, bool(getattr(part, flag)) or not training)
        with jax.numpy_rank_promotion("allow"):
            outputs = module(x, **_mode_flags(module, training))
        return outputs, params | {"statistics": _as_statistics(self._arrays(module)[1])}

    def init(self, key: Array, x: Array) -> Params:
        weights, others = self._arrays(self.build(key))
        return {"params": weights, "statistics": _as_statistics(others)}

    def apply(self, params: Params, x: Array) -> Array:
        return self._call(params, x[None], jax.random.key(0), False)[0][0]

    def apply_training(
        self, params: Params, x: Array, weight: Array, key: Array
    ) -> tuple[Array, Params]:
        return self._call(params, _without_padding(x, weight), key, True)


@dataclass(frozen=True)
class _Equinox:
    build: Callable[[Array], Any]

    @staticmethod
    def _marked(state: Any) -> Statistics:
        return _as_statistics({"state": jax.tree.leaves(state)})

    def _call(self, params: Params, x: Array, key: Array, training: bool) -> tuple[Array, Params]:
        import equinox as eqx

        built_from = jax.random.key(0)
        if _BUILT_FROM in params["statistics"]:
            parts = params["statistics"][_BUILT_FROM].astype(jnp.uint8).reshape(-1, 4)
            built_from = jax.random.wrap_key_data(jax.lax.bitcast_convert_type(parts, jnp.uint32))
        module, state = eqx.nn.make_with_state(self.build)(built_from)
        module = eqx.combine(params["params"], module)
        module = module if training else eqx.nn.inference_mode(module)
        noise = {"key": key} if "key" in inspect.signature(module.__call__).parameters else {}
        with jax.numpy_rank_promotion("allow"):
            if not jax.tree.leaves(state):
                return module(x, **noise), params["statistics"]
            outputs, state = module(x, _typed_like(state, params["statistics"]["state"]), **noise)
        return outputs, Statistics(params["statistics"] | self._marked(state))

    def init(self, key: Array, x: Array) -> Params:
        import equinox as eqx

        module, state = eqx.nn.make_with_state(self.build)(key)
        weights, others = eqx.partition(module, eqx.is_inexact_array)
        statistics = self._marked(state)
        if any(map(eqx.is_array, jax.tree.leaves(others))):
            # Masks and indices are drawn again at each call. Any float type holds a key's bytes.
            parts = jax.lax.bitcast_convert_type(jax.random.key_data(key), jnp.uint8)
            statistics[_BUILT_FROM] = parts.ravel().astype(float)
        return {"params": weights, "statistics": statistics}

    def apply(self, params: Params, x: Array) -> Array:
        return self._call(params, x, jax.random.key(0), False)[0]

    def apply_training(
        self, params: Params, x: Array, weight: Array, key: Array
    ) -> tuple[Array, Params]:
        call = functools.partial(self._call, params, training=True)
        outputs, statistics = jax.vmap(call, out_axes=(0, None), axis_name="batch")(
            _without_padding(x, weight), jax.random.split(key, len(x))
        )
        return outputs, params | {"statistics": statistics}


def as_model(model: Any) -> Model:
    """A bare linen module takes one example, as any model does, unless it has batch statistics."""
    linen = sys.modules.get("flax.linen")
    return _Linen(model, False) if linen and isinstance(model, linen.Module) else model


def from_linen(module: Any) -> Model:
    """A Flax linen module that takes batches, as a model.

    Args:
        module: its `Dropout`, attention and `BatchNorm` layers are switched between training and
            predicting, and so is an argument such as `train` or `deterministic`.

    Returns:
        A model whose parameters are Flax's variables. Only "params" among them is trained.

    Example:
        >>> from flax import linen
        >>> model = fnn.models.from_linen(linen.Sequential([linen.Dense(4), linen.BatchNorm()]))
        >>> sorted(model.init(jax.random.key(0), jnp.zeros(3)))
        ['batch_stats', 'params']
    """
    return _Linen(module, True)


def from_nnx(build: Callable[[Array], Any]) -> Model:
    """A Flax NNX module that takes batches, as a model.

    Args:
        build: makes the module from a random key.

    Returns:
        A model that trains each `nnx.Param`, and keeps the other variables as statistics.

    Example:
        >>> from flax import nnx
        >>> model = fnn.models.from_nnx(lambda key: nnx.Linear(3, 2, rngs=nnx.Rngs(key)))
        >>> model.init(jax.random.key(0), jnp.zeros(3))["params"]["kernel"].shape
        (3, 2)
    """
    return _Nnx(build)


def from_equinox(build: Callable[[Array], Any]) -> Model:
    """An Equinox module that takes one example, as a model.

    Args:
        build: makes the module from a random key. The module is called with `key=` if it takes
            one, and as `module(x, state)` if it has state. Give `BatchNorm` the axis name "batch".

    Returns:
        A model that trains the module's float arrays, and keeps its state as statistics.

    Example:
        >>> import equinox as eqx
        >>> model = fnn.models.from_equinox(lambda key: eqx.nn.Linear(3, 2, key=key))
        >>> model.init(jax.random.key(0), jnp.zeros(3))["params"].weight.shape
        (2, 3)
    """
    return _Equinox(build)
