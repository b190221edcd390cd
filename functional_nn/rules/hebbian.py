"""Rules that need no labels: each layer learns from its own inputs and outputs."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import optax
from jax import Array

from ..errors import InputError, require_fraction, require_positive
from ..models import Params
from ..objective import Batch, Objective
from ..tracing.graph import with_leaves
from .dense_layers import DenseLayer, dense_layers, graph_on_floats, layer_inputs
from .gradient import Descending
from .rule import RuleState, Step, rule_class
from .structure import leaf_named

_MEAN_RATE = 0.01


class _Hebbian(Descending):
    """Without targets every layer learns by `change`. With them the last is a trained readout.

    A layer with a bias sees its inputs less their running mean, which the state holds by name,
    and the bias learns to take that mean off. A layer without one sees its inputs as they are.
    """

    ranks_early = False  # A slow rate can find better features late.

    def change(self, w: Array, x: Array, y: Array, share: Array) -> Array:
        """The mean step of W, where `y = W x` and each row counts by `share`, (rows, 1)."""
        raise NotImplementedError

    def _hebbian_layers(
        self, objective: Objective, params: Params, batch: Batch
    ) -> list[tuple[DenseLayer, Array]]:
        """Each with its inputs."""
        layers = dense_layers(self, graph_on_floats(self, objective, params, batch.x), objective)
        pairs = list(zip(layers, layer_inputs(layers, params, batch.x), strict=True))
        return pairs if batch.y is None else pairs[:-1]

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        if not (layers := self._hebbian_layers(objective, params, batch)):
            raise InputError(
                f"Given targets, {type(self).__name__} trains the hidden layers under a readout, "
                "and this model has none. Add one, or pass the data as (x, None)."
            )
        return {
            layer.product.name: jnp.zeros(x.shape[1])
            if layer.bias is None
            else batch.weight @ x / batch.weight.sum()
            for layer, x in layers
        }

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        grads, means = dict[int, Array](), dict(state)
        for layer, inputs in self._hebbian_layers(objective, params, batch):
            w, mean = layer.w(params), state[layer.product.name]
            x = inputs - mean[None]
            change = self.change(w, x, x @ w.T, batch.share[:, None])
            grads |= layer.leaves(params, -change, layer.b(params) + (w @ mean)[None])
            if layer.bias is not None:
                means[layer.product.name] = mean + _MEAN_RATE * batch.share @ x
        if batch.y is None:
            return with_leaves(optax.tree.zeros_like(params), grads), means, {}
        return with_leaves(jax.grad(objective.value)(params, batch), grads), means, {}


@rule_class
class Oja(_Hebbian):
    """`w += rate * y (x - y w)`, with `y = w . x` (Oja, 1982).

    Every neuron finds the first principal component, so a layer of them loses to `Frozen`.

    Example:
        >>> x = np.array([[3.0, 0.0], [-3.0, 0.0], [0.0, 1.0], [0.0, -1.0]])
        >>> neuron = fnn.Objective(fnn.linear())
        >>> run = fnn.fit(neuron, (x, None), rule=fnn.rules.Oja(), learning_rate=0.05)
        >>> abs(run.params[0]["w"]).round(2).tolist()
        [[1.0, 0.0]]
    """

    def change(self, w: Array, x: Array, y: Array, share: Array) -> Array:
        return (share * y).T @ x - jnp.sum(share * y**2, axis=0)[:, None] * w


@rule_class
class Sanger(_Hebbian):
    """`W += rate * (y x^T - tril(y y^T) W)`: the principal components in order (Sanger, 1989).

    Example:
        >>> x = np.array([[3.0, 0.0], [-3.0, 0.0], [0.0, 2.0], [0.0, -2.0]])
        >>> layer = fnn.Objective(fnn.linear(2))
        >>> run = fnn.fit(layer, (x, None), rule=fnn.rules.Sanger(), learning_rate=0.1)
        >>> abs(run.params[0]["w"]).round(2).tolist()
        [[1.0, 0.0], [0.0, 1.0]]
    """

    def change(self, w: Array, x: Array, y: Array, share: Array) -> Array:
        return (share * y).T @ x - jnp.tril((share * y).T @ y) @ w


@rule_class
class KrotovHopfield(_Hebbian):
    """`w += rate * c (x - y w)`: c is 1 for the largest y, and `-delta` for the second.

    After Krotov and Hopfield (2019), with p = 2 and k = 2. Each neuron becomes a prototype of
    length 1. The paper divides each step by its largest entry; here the optimizer sets the size.

    Args:
        delta: how hard the runner-up is pushed away. At 0 the rule is spherical k-means.

    Example:
        >>> x = np.array([[1.0, 0.0], [-1.0, 0.0]])
        >>> layer, rule = fnn.Objective(fnn.linear(2)), fnn.rules.KrotovHopfield()
        >>> run = fnn.fit(layer, (x, None), rule=rule, learning_rate=0.3)
        >>> sorted(run.params[0]["w"][:, 0].round(2).tolist())
        [-1.0, 1.0]
    """

    delta: float = 0.4

    tunable: ClassVar = {"delta": (0.0, 0.1, 0.2, 0.4)}

    def __post_init__(self) -> None:
        require_fraction("delta", self.delta)

    def change(self, w: Array, x: Array, y: Array, share: Array) -> Array:
        first = jax.nn.one_hot(y.argmax(axis=1), len(w))
        second = jax.nn.one_hot(jnp.where(first, -jnp.inf, y).argmax(axis=1), len(w))
        c = share * jnp.where(first, 1, -self.delta * second)
        return c.T @ x - jnp.sum(c * y, axis=0)[:, None] * w


@rule_class
class PolynomialPlasticity(_Hebbian):
    """`w_i += rate * sum A[a, b, c] x_i^a y^b w_i^c`, a rule to learn (Confavreux et al., 2020).

    `jax.grad` through `fit` gives the gradient of any result with respect to the coefficients.

    Args:
        coefficients: the array A. Oja's rule has `A[1, 1, 0] = 1` and `A[0, 2, 1] = -1`.
        limit: the weights are clipped to it, since most coefficients make them explode.

    Example:
        >>> decay = np.zeros((3, 3, 3))
        >>> decay[0, 0, 1] = -1
        >>> rule, start = fnn.rules.PolynomialPlasticity(decay), ({"w": np.ones((1, 1))},)
        >>> neuron = fnn.Objective(fnn.linear(bias=False))
        >>> how = {"rule": rule, "learning_rate": 0.5, "epochs": 2, "params": start}
        >>> fnn.fit(neuron, ([[1.0]], None), **how).params[0]["w"].item()
        0.25
    """

    coefficients: Any
    limit: float = 2.0

    def __post_init__(self) -> None:
        require_positive("limit", self.limit)

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        if len(shape := jnp.asarray(self.coefficients).shape) != 3:
            raise InputError(
                "PolynomialPlasticity's coefficients need an axis each for the powers of x, y and "
                f"w, as in np.zeros((3, 3, 3)), not the shape {shape}."
            )
        return super().init(key, objective, params, batch)

    def change(self, w: Array, x: Array, y: Array, share: Array) -> Array:
        a = jnp.asarray(self.coefficients, w.dtype)
        xs, ys, ws = (
            jnp.stack([base**power for power in range(powers)])
            for base, powers in zip((x, y, w), a.shape, strict=True)
        )
        return jnp.einsum("abc,ari,brj,cji->ji", a, xs, share[None] * ys, ws)

    def after_update(
        self, before: Params, after: Params, state: RuleState
    ) -> tuple[Params, RuleState]:
        moved, own = jax.tree.leaves(after), [leaf_named(after, name) for name in state]
        return with_leaves(after, {n: moved[n].clip(-self.limit, self.limit) for n in own}), state
