"""Rules that send the error back by other weights than W^T."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, get_args

import jax
import jax.numpy as jnp
from jax import Array

from ..errors import require_count, require_fraction, unknown
from ..models import Params
from ..objective import Batch, Objective
from ..tracing.graph import with_leaves
from ..tracing.products import Name, Product, weight_matrices
from .gradient import Descending
from .rule import RuleState, Step, Trained, rule_class, static
from .structure import (
    by_leaf,
    feedback_gradient,
    graph_of,
    products,
    products_in,
    require_products,
    weights_named,
)

Magnitudes = Literal["constant", "fixed", "redrawn"]


def random_feedback(key: Array, found: Iterable[Product]) -> dict[Name, Array]:
    """Glorot weights in the shape of W, for every product that has other weights below it."""
    sending = (product for product in found if product.sends_back)
    return {p.name: p.glorot(jax.random.fold_in(key, p.position)) for p in sending}


@rule_class
class FeedbackAlignment(Descending):
    """`d = f'(a) * (B d)` with a fixed random B (Lillicrap et al., 2016).

    The state maps a product's name to its B, stored in the shape of W.

    Example:
        With x = 1, weights 1 and 2, B = -3 and a target of 0, the gradient would be 4 and 2.

        >>> chain = fnn.Sequential([fnn.linear(bias=False)] * 2)
        >>> objective, one = fnn.Objective(chain, fnn.losses.squared_error), jnp.ones((1, 1))
        >>> params, batch = ({"w": one}, {"w": 2 * one}), fnn.Batch(one, 0 * one, one[0])
        >>> rule = fnn.rules.FeedbackAlignment()
        >>> [g["w"].item() for g in rule.grad(None, objective, params, {1: -3 * one}, batch)[0]]
        [-6.0, 2.0]
    """

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        graph = graph_of(objective, params, batch.x)
        require_products(self, graph)
        return random_feedback(key, products_in(graph, objective))

    def feedback(self, key: Array, params: Params, state: RuleState) -> dict[Name, Array]:
        return state

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        feedback = self.feedback(key, params, state)
        return feedback_gradient(objective, params, batch, feedback), state, {}


@jax.tree_util.register_pytree_with_keys_class
class _Redrawn(dict[Name, Array]):
    """Feedback weights that know their products, and so how to draw others like them."""

    def __init__(self, arrays: Any, products: tuple[Product, ...]) -> None:
        super().__init__(arrays)
        self.products = products

    def tree_flatten_with_keys(self) -> tuple[list[tuple[Any, Array]], Any]:
        names = tuple(sorted(self))
        return [(jax.tree_util.DictKey(name), self[name]) for name in names], (names, self.products)

    @classmethod
    def tree_unflatten(cls, known: Any, arrays: Any) -> "_Redrawn":
        return cls(zip(known[0], arrays, strict=True), known[1])


@rule_class
class SignSymmetry(FeedbackAlignment):
    """`B = sign(W^T) * M` (Liao, Leibo and Poggio, 2016).

    M is one constant per layer, fixed and random, or redrawn at every step. It has the size of
    the starting weights, because magnitudes of 1 make the signal grow with every layer.

    Args:
        magnitudes: "constant", "fixed" or "redrawn".

    Example:
        With x = 1, weights 1 and -2 and a target of 0, the gradient would be 4 and -2. The error
        goes back by the sign of -2 and a magnitude of 0.5.

        >>> chain = fnn.Sequential([fnn.linear(bias=False)] * 2)
        >>> objective, one = fnn.Objective(chain, fnn.losses.squared_error), jnp.ones((1, 1))
        >>> params, batch = ({"w": one}, {"w": -2 * one}), fnn.Batch(one, 0 * one, one[0])
        >>> rule = fnn.rules.SignSymmetry()
        >>> [g["w"].item() for g in rule.grad(None, objective, params, {1: 0.5 * one}, batch)[0]]
        [1.0, -2.0]
    """

    magnitudes: Magnitudes = static("constant")

    def __post_init__(self) -> None:
        if self.magnitudes not in get_args(Magnitudes):
            raise unknown("kind of magnitudes", str(self.magnitudes), get_args(Magnitudes))

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        drawn = super().init(key, objective, params, batch)
        if self.magnitudes != "redrawn":
            return drawn
        return _Redrawn(drawn, tuple(products(objective, params, batch.x)))

    def feedback(self, key: Array, params: Params, state: RuleState) -> dict[Name, Array]:
        drawn = random_feedback(key, state.products) if self.magnitudes == "redrawn" else state
        sizes = jax.tree.map(jnp.abs, drawn)
        if self.magnitudes == "constant":
            sizes = jax.tree.map(jnp.mean, sizes)
        return {name: jnp.sign(weights_named(params, name)) * sizes[name] for name in sizes}


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _Twin(Trained):
    names: tuple[Name, ...] = static(())  # Of the arrays that are B and not W.
    decaying: tuple[int, ...] = static(())  # The numbers of the leaves that are no biases.


@rule_class
class KolenPollack(FeedbackAlignment):
    """B takes W's update and both decay, so they converge (Kolen and Pollack, 1994).

    The state is a twin of the parameters with B in place of W. The optimizer trains it on the
    model's own gradients, so that weight decay of any kind acts on B as it does on W.

    Args:
        decay: the share that W and B lose at each step, whatever the learning rate.

    Example:
        Whatever the network learns, each step takes a tenth off the gap between B and W.

        >>> objective, data = fnn.Objective(fnn.mlp(4, 1)), ([[-1.0], [1.0]], [0, 1])
        >>> def gap(steps):
        ...     run = fnn.fit(objective, data, rule=fnn.rules.KolenPollack(0.1), epochs=steps)
        ...     return np.linalg.norm(run.state.rule_state.weights[2]["w"] - run.params[2]["w"])
        >>> round(float(gap(2) / gap(1)), 3)
        0.9
    """

    decay: float = 1e-4

    tunable: ClassVar = {"decay": (1e-4, 1e-3, 1e-2)}

    def __post_init__(self) -> None:
        require_fraction("decay", self.decay)

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        feedback = super().init(key, objective, params, batch)
        decaying = tuple(weight_matrices(graph_of(objective, params, batch.x)))
        twin = with_leaves(params, by_leaf(params, feedback))
        return _Twin(twin, names=tuple(feedback), decaying=decaying)

    def feedback(self, key: Array, params: Params, state: RuleState) -> dict[Name, Array]:
        return {name: weights_named(state.weights, name) for name in state.names}

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        grads = super().grad(key, objective, params, state, batch)[0]
        twin = self.after_update(state.weights, state.weights, state)[0]
        return grads, replace(state, weights=twin, grads=grads), {}

    def after_update(
        self, before: Params, after: Params, state: RuleState
    ) -> tuple[Params, RuleState]:
        old, new = jax.tree.leaves(before), jax.tree.leaves(after)
        return with_leaves(after, {n: new[n] - self.decay * old[n] for n in state.decaying}), state


def mirrored(w: Array, b: Array, noise: Array, memory: float) -> Array:
    """B after W has been shown each row of `noise`. A kernel is shown patches."""
    echo = noise @ w.reshape(-1, noise.shape[1]).T
    return memory * b + (1 - memory) * (echo.T @ noise).reshape(w.shape) / len(noise)


@rule_class
class WeightMirror(FeedbackAlignment):
    """`B = memory * B + (1 - memory) * mean(u (W u)^T)` for noise u (Akrout et al., 2019).

    B learns W from what W does to noise, and carries the error back as in feedback alignment.

    Args:
        memory: the share of B that each step keeps. More is quieter, and lags further behind W.
        probes: vectors of noise for each layer and step. A wide layer needs more, or more memory.

    Example:
        At a learning rate of 0, W stays as it is, and B still finds it.

        >>> objective, data = fnn.Objective(fnn.mlp(4, 1)), ([[-1.0], [1.0]], [0, 1])
        >>> run = fnn.fit(objective, data, rule=fnn.rules.WeightMirror(), learning_rate=0.0)
        >>> np.allclose(run.state.rule_state[2], run.params[2]["w"], atol=0.2)
        True
    """

    memory: float = 0.9
    probes: int = static(32)

    tunable: ClassVar = {"memory": (0.5, 0.9, 0.99)}

    def __post_init__(self) -> None:
        require_fraction("memory", self.memory)
        require_count("probes", self.probes)

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        learned = {}
        for product in (p for p in products(objective, params, batch.x) if p.name in state):
            w, b = map(product.outputs_first, (product.weights(params), state[product.name]))
            # Fresh for each layer: noise that has come through another is correlated.
            shape = self.probes, product.fan_in if product.is_plain else w.shape[-1]
            noise = jax.random.normal(jax.random.fold_in(key, product.position), shape)
            learned[product.name] = product.as_stored(mirrored(w, b, noise, self.memory))
        return super().grad(key, objective, params, state, batch)[0], learned, {}
