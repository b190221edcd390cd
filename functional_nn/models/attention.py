"""The layers of a transformer."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from ..errors import InputError, require_count
from .layers import Dense
from .model import Params
from .normalisation import LayerNorm
from .sequences import require_sequence

_POSITION_SCALE = 0.3  # Much smaller vectors are lost beside features of size 1.


@dataclass(frozen=True)
class PositionEmbedding:
    """Adds a trained vector to each step. A sequence may be shorter than the first, but no longer.

    Example:
        >>> layer, x = fnn.models.PositionEmbedding(), jnp.zeros((10, 4))
        >>> params = layer.init(jax.random.key(0), x)
        >>> bool((layer.apply(params, x[:3]) == params["positions"][:3]).all())
        True
    """

    def init(self, key: Array, x: Array) -> Params:
        require_sequence(self, x)
        return {"positions": _POSITION_SCALE * jax.random.normal(key, x.shape)}

    def apply(self, params: Params, x: Array) -> Array:
        if len(x) > len(params["positions"]):
            raise InputError(
                f"This sequence has {len(x)} steps, and the model has positions for the "
                f"{len(params['positions'])} that it was trained on."
            )
        return x + params["positions"][: len(x)]


@dataclass(frozen=True)
class Attention:
    """Multi-head self-attention, `softmax(q k^T / sqrt(size)) v` (Vaswani et al., 2017).

    It keeps the shape (steps, features). The parameters are four `Dense` layers': "query", "key",
    "value" and "output".

    Args:
        heads: how many share the features, in equal parts.
        causal: whether a step sees only itself and those before it.

    Example:
        >>> layer, x = fnn.models.Attention(2, causal=True), jnp.eye(4)
        >>> params = layer.init(jax.random.key(0), x)
        >>> np.allclose(layer.apply(params, x)[:2], layer.apply(params, x[:2]), atol=1e-6)
        True
    """

    heads: int = 1
    causal: bool = False

    def __post_init__(self) -> None:
        require_count("heads", self.heads)

    def init(self, key: Array, x: Array) -> Params:
        require_sequence(self, x)
        if x.shape[1] % self.heads:
            raise InputError(
                f"{self.heads} heads cannot share {x.shape[1]} features equally. Put a Dense layer "
                "before the attention, with a width that they divide."
            )
        keys = zip(("query", "key", "value", "output"), jax.random.split(key, 4), strict=True)
        return {name: Dense(x.shape[1]).init(own, x) for name, own in keys}

    def apply(self, params: Params, x: Array) -> Array:
        dense, steps = Dense(x.shape[1]), len(x)
        q, k, v = (
            dense.apply(params[name], x).reshape(steps, self.heads, -1)
            for name in ("query", "key", "value")
        )
        # JAX's own attention takes its softmax in float32, whatever the type of its input.
        scores = jnp.einsum("qhd,khd->hqk", q, k) * q.shape[-1] ** -0.5
        if self.causal:
            scores = jnp.where(jnp.tri(steps, dtype=bool)[None], scores, -jnp.inf)
        mixed = jnp.einsum("hqk,khd->qhd", jax.nn.softmax(scores), v)
        return dense.apply(params["output"], mixed.reshape(steps, -1))


@dataclass(frozen=True)
class TransformerBlock:
    """Adds attention to its input, and then an MLP. Each is given that input after a `LayerNorm`.

    Args:
        heads: as for `Attention`.
        hidden: the width of the MLP; by default twice the features.
        causal: as for `Attention`.
        activation: of the MLP.

    Example:
        >>> layer, x = fnn.models.TransformerBlock(heads=2), jnp.ones((10, 8))
        >>> params = layer.init(jax.random.key(0), x)
        >>> layer.apply(params, x).shape, params["hidden"]["w"].shape
        ((10, 8), (16, 8))
    """

    heads: int = 1
    hidden: int | None = None
    causal: bool = False
    activation: Callable[[Array], Array] = jax.nn.gelu

    def __post_init__(self) -> None:
        require_count("heads", self.heads)
        require_count("hidden", 1 if self.hidden is None else self.hidden)

    def init(self, key: Array, x: Array) -> Params:
        keys = jax.random.split(key, 3)
        attention = Attention(self.heads).init(keys[0], x)
        hidden = self.hidden or 2 * x.shape[1]
        return {
            "attention_norm": LayerNorm().init(key, x),
            "attention": attention,
            "mlp_norm": LayerNorm().init(key, x),
            "hidden": Dense(hidden).init(keys[1], x),
            "output": Dense(x.shape[1]).init(keys[2], jnp.zeros(hidden)),
        }

    def apply(self, params: Params, x: Array) -> Array:
        attention, norm = Attention(self.heads, self.causal), LayerNorm().apply
        x = x + attention.apply(params["attention"], norm(params["attention_norm"], x))
        widening, narrowing = Dense(len(params["hidden"]["w"])), Dense(x.shape[1])
        hidden = widening.apply(params["hidden"], norm(params["mlp_norm"], x))
        return x + narrowing.apply(params["output"], self.activation(hidden))
