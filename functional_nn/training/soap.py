"""SOAP, which optax lacks."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from ..cpu.decompositions import eigh
from ..tracing.periodic import periodically

_WIDEST = 2048  # A longer side of a matrix is not rotated.


class _Moments(NamedTuple):
    first: Array
    second: Array  # In the rotated axes.
    products: list[Array | None]  # The running means of `g g^T` and `g^T g`.
    axes: list[Array | None]  # Their eigenvectors.


class SoapState(NamedTuple):
    steps: Array
    moments: list[_Moments]  # For each leaf.


def _as_matrix(leaf: Array) -> Array:
    """Its axes are divided where that gives the squarest matrix. A vector is one column."""
    splits = (math.prod(leaf.shape[:axis]) for axis in range(1, leaf.ndim))
    rows = min(splits, key=lambda rows: max(rows, leaf.size // rows), default=leaf.size)
    return leaf.reshape(rows, -1).astype(float)


def _rotated(matrix: Array, axes: list[Array | None], back: bool = False) -> Array:
    left, right = axes
    matrix = matrix if left is None else (left if back else left.T) @ matrix
    return matrix if right is None else matrix @ (right.T if back else right)


def soap(
    learning_rate: optax.ScalarOrSchedule, b1: float = 0.95, b2: float = 0.95, period: int = 10
) -> optax.GradientTransformation:
    """Adam along the eigenvectors of each matrix's `g g^T` and `g^T g` (Vyas et al., 2024).

    Vectors get plain Adam. The first step only finds the eigenvectors, and moves nothing.

    Args:
        learning_rate: a number or a schedule.
        b1: the decay of the mean gradient.
        b2: that of the squares and the products.
        period: the steps between two searches for the eigenvectors.

    Returns:
        An optax optimizer.

    Example:
        >>> network, data = fnn.Objective(fnn.mlp(4, 1)), ([[-1.0], [1.0]], [0, 1])
        >>> fnn.fit(network, data, optimizer=fnn.soap).predict([[-1.0], [1.0]]).tolist()
        [0, 1]
    """

    def start(leaf: Array) -> _Moments:
        zeros = jnp.zeros_like(_as_matrix(leaf))
        axes = [jnp.eye(n) if leaf.ndim > 1 and n <= _WIDEST else None for n in zeros.shape]
        return _Moments(zeros, zeros, optax.tree.zeros_like(axes), axes)

    def init(params: Any) -> SoapState:
        return SoapState(jnp.zeros((), jnp.int32), list(map(start, jax.tree.leaves(params))))

    def moved(steps: Array, leaf: Array, old: _Moments) -> tuple[Array, _Moments]:
        g, is_under_way = _as_matrix(leaf), steps > 0
        first = b1 * old.first + (1 - b1) * g * is_under_way
        second = b2 * old.second + (1 - b2) * _rotated(g, old.axes) ** 2 * is_under_way
        mean, square = (
            m / (1 - b ** jnp.maximum(steps, 1)) for m, b in ((first, b1), (second, b2))
        )
        step = _rotated(
            _rotated(mean, old.axes) / (jnp.sqrt(square + 1e-30) + 1e-8), old.axes, back=True
        )
        pairs = zip(old.products, (g, g.T), strict=True)
        products = [None if kept is None else b2 * kept + (1 - b2) * m @ m.T for kept, m in pairs]
        return step.reshape(leaf.shape), _Moments(first, second, products, old.axes)

    def update(grads: Any, state: SoapState, params: Any = None) -> tuple[Any, SoapState]:
        leaves, structure = jax.tree.flatten(grads)
        pairs = [moved(state.steps, *pair) for pair in zip(leaves, state.moments, strict=True)]
        products, axes = ([getattr(own, name) for _, own in pairs] for name in ("products", "axes"))
        axes = periodically(
            period,
            state.steps,
            lambda: jax.tree.map(lambda m: eigh(m)[1], products),
            axes,
        )
        moments = [own._replace(axes=new) for (_, own), new in zip(pairs, axes, strict=True)]
        return jax.tree.unflatten(structure, [step for step, _ in pairs]), SoapState(
            state.steps + 1, moments
        )

    return optax.chain(
        optax.GradientTransformation(init, update),
        optax.scale_by_learning_rate(learning_rate),
    )
