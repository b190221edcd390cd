"""Layers. Each is a model, and a frozen dataclass so that an equal layer reuses compiled code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

import jax
import jax.numpy as jnp
from jax import Array

from ..errors import InputError, require_count, unknown
from .initializers import Initializer, draw_weights, require_initializer
from .model import Params

Padding = Literal["same", "valid"]


def _draw(key: Array, shape: tuple[int, ...], bias: bool, initializer: Initializer) -> Params:
    weights = {"w": draw_weights(initializer, key, shape)}
    return weights | {"b": jnp.zeros(shape[0])} if bias else weights


def _require_flag(bias: object) -> None:
    if bias not in (True, False):
        raise InputError(
            f"bias must be True or False, not {bias!r}. An activation is a layer of its own, as "
            "in Sequential([Dense(8), jax.nn.relu, Dense(1)])."
        )


def _require_image(layer: object, x: Array, window: int) -> None:
    if x.ndim != 3:
        raise InputError(
            f"{type(layer).__name__} takes examples of shape (height, width, channels), not "
            f"{x.shape}. Give grey images a channel axis with x[..., None]."
        )
    if min(x.shape[:2]) < window:
        raise InputError(
            f"{layer} has a window larger than its input of {x.shape[0]} x {x.shape[1]}, so it "
            "would give nothing. Use a smaller size or fewer layers, and put channels last."
        )


@dataclass(frozen=True)
class Dense:
    """`w @ x + b`, with a row of `w` per neuron. On a sequence it acts at every step.

    Args:
        width: how many neurons.
        bias: whether they have `b`, which starts at zero.
        initializer: "glorot", "he", "lecun", "orthogonal", "zeros", or a function
            `(key, shape)` such as those of `jax.nn.initializers`.

    Example:
        >>> params = {"w": jnp.array([[1.0, 2.0]]), "b": jnp.array([0.5])}
        >>> fnn.models.Dense(1).apply(params, jnp.array([1.0, 1.0])).tolist()
        [3.5]
    """

    width: int
    bias: bool = True
    initializer: Initializer = "glorot"

    def __post_init__(self) -> None:
        require_count("A layer's width", self.width)
        _require_flag(self.bias)
        require_initializer(self.initializer)

    def init(self, key: Array, x: Array) -> Params:
        if x.ndim not in (1, 2):
            raise InputError(
                f"Dense takes a vector per example, or a sequence of them, not shape {x.shape}. "
                "Give x the shape (rows, features), or put Flatten() before the layer."
            )
        return _draw(key, (self.width, x.shape[-1]), self.bias, self.initializer)

    def apply(self, params: Params, x: Array) -> Array:
        def at_one_step(vector: Array) -> Array:
            scores = jnp.matmul(params["w"], vector)
            return scores + params["b"] if self.bias else scores

        return jax.vmap(at_one_step)(x) if x.ndim == 2 else at_one_step(x)


@dataclass(frozen=True)
class Embedding:
    """Looks up a trained vector for each integer. The vectors start with a length near 1.

    Args:
        tokens: how many integers there are, from 0.
        width: the size of each vector.

    Example:
        >>> layer, words = fnn.models.Embedding(100, 8), jnp.array([3, 14, 15])
        >>> layer.apply(layer.init(jax.random.key(0), words), words).shape
        (3, 8)
    """

    tokens: int
    width: int

    def __post_init__(self) -> None:
        require_count("An embedding's tokens", self.tokens)
        require_count("An embedding's width", self.width)

    def init(self, key: Array, x: Array) -> Params:
        if not jnp.issubdtype(x.dtype, jnp.integer):
            raise InputError(f"Embedding takes integers, not {x.dtype}. Pass x.astype(int).")
        return {"w": jax.random.normal(key, (self.tokens, self.width)) * self.width**-0.5}

    def apply(self, params: Params, x: Array) -> Array:
        # An unknown token gives NaN. Plain indexing would pass it off as the last one.
        return jnp.asarray(params["w"]).at[x].get(mode="fill", wrap_negative_indices=False)


@dataclass(frozen=True)
class Conv:
    """A square convolution of an image (height, width, channels).

    Args:
        channels: of the output.
        size: the side of the window.
        stride: the step between windows.
        padding: "same" adds a border of zeros, and "valid" none.
        bias: whether each channel has a bias.
        initializer: as for `Dense`.

    Example:
        >>> layer, image = fnn.models.Conv(4, stride=2), jnp.ones((8, 8, 1))
        >>> layer.apply(layer.init(jax.random.key(0), image), image).shape
        (4, 4, 4)
    """

    channels: int
    size: int = 3
    stride: int = 1
    padding: Padding = "same"
    bias: bool = True
    initializer: Initializer = "glorot"

    def __post_init__(self) -> None:
        for name in ("channels", "size", "stride"):
            require_count(f"A convolution's {name}", getattr(self, name))
        if self.padding not in get_args(Padding):
            raise unknown("padding", str(self.padding), get_args(Padding))
        _require_flag(self.bias)
        require_initializer(self.initializer)

    def init(self, key: Array, x: Array) -> Params:
        _require_image(self, x, self.size if self.padding == "valid" else 1)
        shape = self.channels, self.size, self.size, x.shape[-1]
        return _draw(key, shape, self.bias, self.initializer)

    def apply(self, params: Params, x: Array) -> Array:
        # On a CPU a product of patches is faster, most of all when several runs are mapped.
        image = jax.lax.platform_dependent(
            params["w"], x.astype(params["w"].dtype), cpu=self._by_patches, default=self._native
        )
        return image + params["b"][None, None] if self.bias else image

    def _native(self, w: Array, x: Array) -> Array:
        strides, layout = (self.stride, self.stride), ("NHWC", "OHWI", "NHWC")
        return jax.lax.conv_general_dilated(
            x[None], w, strides, self.padding.upper(), dimension_numbers=layout
        )[0]

    def _by_patches(self, w: Array, x: Array) -> Array:
        """A window's rows are joined before the product or added after, whichever copies less."""
        size, stride = self.size, self.stride
        (above, below), sides = jax.lax.padtype_to_pads(
            x.shape[:2], w.shape[1:3], (stride, stride), self.padding.upper()
        )
        x = jnp.pad(x, [(0, 0), sides, (0, 0)])
        height, width = len(x) + above + below - size + 1, x.shape[1] - size + 1
        x = jnp.concatenate([x[:, left : left + width : stride] for left in range(size)], axis=-1)

        def shifted(image: Array, top: int) -> Array:
            return jnp.pad(image, [(above, below), (0, 0), (0, 0)])[top : top + height : stride]

        if stride > 1 or len(w) > x.shape[-1]:
            x = jnp.concatenate([shifted(x, top) for top in range(size)], axis=-1)
            return jnp.tensordot(x, w.reshape(len(w), -1), axes=(2, 1))
        by_row = jnp.tensordot(x, w.swapaxes(0, 1).reshape(size * len(w), -1), axes=(2, 1))
        return jnp.asarray(sum(map(shifted, jnp.split(by_row, size, axis=-1), range(size))))


class Weightless:
    def init(self, key: Array, x: Array) -> Params:
        return ()


@dataclass(frozen=True)
class Activation(Weightless):
    """An activation is a layer of its own, so that feedback rules pass through it exactly.

    Args:
        function: of one example's activities. `Sequential` wraps a plain function by itself.

    Example:
        >>> fnn.models.Activation(jax.nn.relu).apply((), jnp.array([-1.0, 2.0])).tolist()
        [0.0, 2.0]
    """

    function: Callable[[Array], Array]

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(
                f"{self.function!r} is neither a layer nor a function such as jax.nn.relu."
            )
        if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(self.function)):
            raise InputError(
                f"This {type(self.function).__name__} holds arrays, which an activation never "
                "trains. Use from_equinox or from_nnx, or a lambda to keep them fixed."
            )

    def apply(self, params: Params, x: Array) -> Array:
        return self.function(x)


@dataclass(frozen=True)
class Flatten(Weightless):
    """An example of any shape as a vector.

    Example:
        >>> fnn.models.Flatten().apply((), jnp.ones((2, 3))).shape
        (6,)
    """

    def apply(self, params: Params, x: Array) -> Array:
        return x.reshape(-1)


@dataclass(frozen=True)
class _Pool(Weightless):
    size: int = 2

    def __post_init__(self) -> None:
        require_count("A pool's size", self.size)

    def windows(self, x: Array) -> Array:
        """Windows that do not overlap, along axes 1 and 3. A partial one at the edge is cut."""
        _require_image(self, x, self.size)
        height, width = x.shape[0] // self.size, x.shape[1] // self.size
        whole = x[: height * self.size, : width * self.size]
        return whole.reshape(height, self.size, width, self.size, x.shape[2])


class MaxPool(_Pool):
    """The largest value of each window of an image. A partial window at the edge is cut.

    Args:
        size: the side of the windows, which do not overlap.

    Example:
        >>> fnn.models.MaxPool().apply((), jnp.arange(4.0).reshape(2, 2, 1)).item()
        3.0
    """

    def apply(self, params: Params, x: Array) -> Array:
        return self.windows(x).max(axis=(1, 3))


class AveragePool(_Pool):
    """The mean of each window of an image. A partial window at the edge is cut.

    Args:
        size: the side of the windows, which do not overlap.

    Example:
        >>> fnn.models.AveragePool().apply((), jnp.arange(4.0).reshape(2, 2, 1)).item()
        1.5
    """

    def apply(self, params: Params, x: Array) -> Array:
        return self.windows(x).mean(axis=(1, 3))
