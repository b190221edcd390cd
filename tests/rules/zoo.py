"""Small models of every kind that the rules must see into, each with the shape of an example."""

from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen

import functional_nn as fnn
from functional_nn import models
from functional_nn.models import Dense
from tests.rules.support import blobs, random_like

LinenDense = partial(linen.Dense, param_dtype=float)
LayerNorm = partial(linen.LayerNorm, param_dtype=float)


class Transformer(linen.Module):
    @linen.compact
    def __call__(self, x):
        x = LinenDense(4)(x)
        x += self.param("positions", linen.initializers.normal(), x.shape[1:], float)
        attention = linen.MultiHeadDotProductAttention(2, dropout_rate=0.1, param_dtype=float)
        x += attention(LayerNorm()(x))
        x += LinenDense(4)(linen.gelu(LinenDense(5)(LayerNorm()(x))))
        return LinenDense(3)(x.mean(axis=1))


class ResNet(linen.Module):
    @linen.compact
    def __call__(self, x):
        conv = partial(linen.Conv, 2, (2, 2), param_dtype=float)
        x = conv()(x)
        norm = linen.BatchNorm(param_dtype=float, force_float32_reductions=False)
        x = jnp.tanh(x + conv()(jnp.tanh(norm(conv()(x)))))
        return LinenDense(3)(x.mean(axis=(1, 2)))


class Layer(linen.Module):
    @linen.compact
    def __call__(self, x, _):
        return x + LinenDense(4)(jnp.tanh(LayerNorm()(x))), None


class Scanned(linen.Module):
    @linen.compact
    def __call__(self, x):
        stack = linen.scan(linen.remat(Layer), {"params": 0}, split_rngs={"params": True}, length=2)
        x = stack()(linen.WeightNorm(LinenDense(4), param_dtype=float)(x), None)[0]
        return LinenDense(3)(x)


class GRU(linen.Module):
    @linen.compact
    def __call__(self, x):
        return LinenDense(3)(linen.RNN(linen.GRUCell(2, param_dtype=float))(x)[:, -1])


class Merged(linen.Module):
    """It puts the steps first, and then merges them with the rows."""

    @linen.compact
    def __call__(self, x):
        h = x.swapaxes(0, 1).reshape(-1, x.shape[-1])
        h = jnp.tanh(LinenDense(4)(jnp.tanh(LinenDense(5)(h))))
        h = h.reshape(-1, len(x), 4).mean(axis=0)
        return jnp.hstack([LinenDense(1)(h), LinenDense(2)(h)])


def nnx_network(key):
    nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)
    how = {"rngs": nnx.Rngs(key), "param_dtype": float}
    hidden = nnx.Linear(4, 5, **how), nnx.LayerNorm(5, **how), jnp.tanh, nnx.Linear(5, 4, **how)
    return nnx.Sequential(*hidden, nnx.Dropout(0.2, rngs=how["rngs"]), nnx.Linear(4, 3, **how))


def equinox_convolutions(key):
    keys, tanh = jax.random.split(key, 3), eqx.nn.Lambda(jnp.tanh)
    first, second = (eqx.nn.Conv2d(2, 2, 2, key=own) for own in keys[:2])
    last = eqx.nn.Linear(8, 3, key=keys[2])
    return eqx.nn.Sequential([first, tanh, second, tanh, eqx.nn.Lambda(jnp.ravel), last])


def draw(**shapes):
    return lambda key, x: {name: jnp.zeros(shape) for name, shape in shapes.items()}


def by_einsum(params, x):
    h = jnp.tanh(jnp.einsum("hij,j->hi", params["heads"], x)).ravel()
    h = jax.lax.fori_loop(0, 2, lambda i, h: jnp.tanh(h @ params["stack"][i]), h)
    h = jax.lax.cond(params["last"][0, 0] > 0, lambda: params["a"] @ h, lambda: h @ params["a"])
    return jnp.sin(h) @ params["last"]


class Gated:
    """A user's own layer."""

    init = staticmethod(draw(value=(4, 5), gate=(4, 5)))

    def apply(self, params, x):
        return (x @ params["value"]) * jax.nn.sigmoid(x @ params["gate"])


OURS = [Dense(4), models.PositionEmbedding(), models.TransformerBlock(2, 3, causal=True)]
MODELS = {
    "our transformer": (fnn.Sequential([*OURS, models.MeanOverSteps(), Dense(3)]), (3, 2)),
    "linen transformer": (models.from_linen(Transformer()), (3, 2)),
    "linen resnet": (models.from_linen(ResNet()), (2, 3, 1)),
    "linen scan": (Scanned(), (4,)),
    "linen gru": (models.from_linen(GRU()), (3, 2)),
    "linen merged": (models.from_linen(Merged()), (3, 2)),
    "nnx": (models.from_nnx(nnx_network), (4,)),
    "equinox": (models.from_equinox(equinox_convolutions), (2, 4, 4)),
    "functions": (
        models.Functions(draw(heads=(2, 2, 4), stack=(2, 4, 4), a=(4, 4), last=(4, 3)), by_einsum),
        (4,),
    ),
    "own layer": (fnn.Sequential([Dense(4), jnp.tanh, Gated(), Dense(3)]), (4,)),
}


def case(name, rows=4):
    """In training. There are as many rows as some layers have neurons, which must not mislead."""
    model, shape = MODELS[name]
    batch = blobs(rows, shape=shape)._replace(weight=np.linspace(0.5, 1.5, rows))
    objective = fnn.Objective(model)
    params = random_like(jax.eval_shape(objective.model.init, jax.random.key(0), batch.x[0]))
    return objective.in_training(jax.random.key(1), batch.weight), params, batch
