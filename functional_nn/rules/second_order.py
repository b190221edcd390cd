"""Rules that divide the gradient by the curvature."""

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.flatten_util import ravel_pytree

from ..cpu.decompositions import solve_positive
from ..errors import InputError, require_count, require_fraction, require_positive
from ..models import Params
from ..models.model import per_row
from ..objective import Batch, Objective
from ..precision import widened
from ..tracing.factors import Factors, Layer, find_layers, with_taps
from ..tracing.graph import with_leaves
from ..tracing.periodic import periodically
from .curvature import curvature_noise, curvature_roots
from .gradient import Descending
from .rule import RuleState, Step, rule_class, static
from .structure import graph_of, in_training, loss_of_scores, products_in, require_products

_MOST_SLOPES = 50_000_000  # A batch's outputs times the weights.
_WIDEST_FACTOR = 8192


class SecondOrder(Descending):
    """Its update is a step already, so by default it goes to plain SGD."""

    is_preconditioned = True


@rule_class
class GaussNewton(SecondOrder):
    """`(J^T H J + damping)^-1 g`, solved exactly on each batch (Levenberg, 1944).

    J is the slope of the scores, and H the loss's curvature in them. It is for small models: the
    batch's outputs times the weights may be 50 million at most.

    Args:
        damping: less is nearer to Newton's step, and trusts one batch more.

    Example:
        On linear least squares, one step without damping is the solution.

        >>> line = fnn.Objective(fnn.linear(), fnn.losses.squared_error)
        >>> how = {"rule": fnn.rules.GaussNewton(1e-9), "learning_rate": 1.0}
        >>> run = fnn.fit(line, ([[1.0], [2.0]], [5.0, 7.0]), epochs=1, **how)
        >>> run.predict([[4.0]]).round(2).tolist()
        [11.0]
    """

    damping: float = 0.1

    tunable: ClassVar = {"damping": (0.001, 0.01, 0.1, 1.0)}

    def __post_init__(self) -> None:
        require_positive("damping", self.damping)

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        weights = sum(leaf.size for leaf in jax.tree.leaves(params))
        if (
            slopes := jax.eval_shape(objective.scores, params, batch.x).size * weights
        ) > _MOST_SLOPES:
            raise InputError(
                f"GaussNewton would hold {slopes:,} slopes, a batch's outputs times the weights, "
                f"and the limit is {_MOST_SLOPES:,}. Use a smaller batch or model, or KFAC."
            )
        return ()

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        gradient, as_params = ravel_pytree(widened(jax.grad(objective.value)(params, batch)))
        flat, by_row = ravel_pytree(widened(params))[0], replace(objective, mode=None)

        def slopes(x: Array) -> Array:
            return jax.jacrev(lambda w: by_row.scores(as_params(w), x[None]).ravel())(flat)

        roots = curvature_roots(by_row, by_row.scores(params, batch.x), batch.y)
        root = jnp.einsum("r,rij,rip->rjp", jnp.sqrt(batch.share), roots, jax.vmap(slopes)(batch.x))
        root = root.reshape(-1, len(flat))
        damped = self.damping * jnp.eye(min(root.shape))
        if len(flat) <= len(root):
            return as_params(solve_positive(root.T @ root + damped, gradient)), state, {}
        # With fewer outputs than weights, Woodbury's identity leaves the smaller system.
        held_back = root.T @ solve_positive(root @ root.T + damped, root @ gradient)
        return as_params((gradient - held_back) / self.damping), state, {}


class _Curvature(NamedTuple):
    steps: Array
    factors: list[Factors]  # Running means, as is the diagonal.
    inverses: list[Factors]
    diagonal: dict[int, Array]  # For the leaves that are in no layer, by number.


@rule_class
class KFAC(SecondOrder):
    """`G^-1 g A^-1` for each product, with `A = mean(h h^T)` and `G = mean(d d^T)`.

    After Martens and Grosse (2015). d is sent back from noise that has the loss's curvature, so no
    label has a say in it. A bias goes with its product. A convolution or a recurrent layer counts
    each place or step as a row. Other weights, such as an embedding or a normalisation's, are
    divided by their own diagonal of the Fisher information. A counts rows alike, whatever their
    weights.

    Args:
        damping: is added to the curvature, shared between the two factors.
        decay: of the factors' running means.
        trust: the most that the update's squared length may be, as the curvature measures it.
        period: the steps between two inversions.

    Example:
        On linear least squares, one step without damping is the solution.

        >>> line = fnn.Objective(fnn.linear(), fnn.losses.squared_error)
        >>> how = {"rule": fnn.rules.KFAC(1e-14, trust=1e3), "learning_rate": 1.0}
        >>> run = fnn.fit(line, ([[1.0], [2.0]], [5.0, 7.0]), epochs=1, **how)
        >>> run.predict([[4.0]]).round(2).tolist()
        [11.0]
    """

    damping: float = 0.003
    decay: float = 0.95
    trust: float = 1.0
    period: int = static(5)

    tunable: ClassVar = {"damping": (0.0003, 0.003, 0.03, 0.3)}

    def __post_init__(self) -> None:
        require_positive("damping", self.damping)
        require_fraction("decay", self.decay)
        require_positive("trust", self.trust)
        require_count("period", self.period)

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        graph = graph_of(in_training(objective, batch), params, batch.x)
        require_products(self, graph)
        layers = find_layers(graph, products_in(graph, objective))
        for layer in (layer for layer in layers if max(layer.shape) > _WIDEST_FACTOR):
            raise InputError(
                f"KFAC would invert a matrix of {max(layer.shape):,} rows for "
                f"{layer.product.path}, and the limit is {_WIDEST_FACTOR:,}. Use a narrower layer."
            )
        taken = {leaf for layer in layers for leaf in (layer.product.leaf, layer.bias)}
        leaves = enumerate(jax.tree.leaves(widened(params)))
        diagonal = {number: jnp.zeros_like(leaf) for number, leaf in leaves if number not in taken}
        zeros = [layer.zeros() for layer in layers]
        return _Curvature(jnp.zeros((), jnp.int32), zeros, zeros, diagonal)

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        graph = graph_of(objective, params, batch.x)
        layers = find_layers(graph, products_in(graph, objective))

        def scores_of(weights: Params, taps: list[Factors]) -> Array:
            return graph.scores(weights, changes=with_taps(layers, taps))

        scores, pull_back = jax.vjp(scores_of, params, [layer.zeros() for layer in layers])
        grads = widened(pull_back(jax.grad(loss_of_scores(objective, batch))(scores))[0])
        noise = curvature_noise(key, objective, scores, batch.y)
        drawn, sums = pull_back(noise * per_row(jnp.sqrt(batch.share), noise).astype(noise.dtype))
        squares = {
            number: widened(jax.tree.leaves(drawn)[number]) ** 2 for number in state.diagonal
        }
        # The first steps are averaged evenly, so that the means owe nothing to their start.
        share = jnp.maximum(1 - self.decay, 1 / (state.steps + 1))
        now = [own.as_means() for own in sums], squares
        factors, diagonal = optax.incremental_update(now, (state.factors, state.diagonal), share)
        inverses = periodically(
            self.period, state.steps, lambda: list(map(self._inverted, factors)), state.inverses
        )
        update = self._divided(grads, layers, inverses, diagonal)
        length = optax.tree.vdot(grads, update)
        update = optax.tree.scale(jnp.sqrt(self.trust / jnp.maximum(length, self.trust)), update)
        return update, _Curvature(state.steps + 1, factors, inverses, diagonal), {}

    def _inverted(self, factors: Factors) -> Factors:
        a, g = factors.inputs, factors.signals
        # Each gets damping in proportion to its own size.
        sizes = [jnp.trace(factor) / len(factor) + 1e-20 for factor in (a, g)]
        root, ratio = self.damping**0.5, jnp.sqrt(sizes[0] / sizes[1]).clip(1e-3, 1e3)

        def inverse(factor: Array, added: Any) -> Array:
            identity = jnp.eye(len(factor))
            return solve_positive(factor + added * identity, identity)

        return factors._replace(inputs=inverse(a, root * ratio), signals=inverse(g, root / ratio))

    def _divided(
        self,
        grads: Params,
        layers: list[Layer],
        inverses: list[Factors],
        diagonal: dict[int, Array],
    ) -> Params:
        leaves = jax.tree.leaves(grads)
        changes = {
            number: leaves[number] / (diagonal[number] + self.damping) for number in diagonal
        }
        for layer, inverse in zip(layers, inverses, strict=True):
            changes |= layer.as_leaves(
                inverse.signals @ layer.as_matrix(leaves) @ inverse.inputs, leaves
            )
        return with_leaves(grads, changes)
