"""The curvature of a loss in a model's scores, which makes `J^T H J` of their slope J."""

import jax
import jax.numpy as jnp
from jax import Array

from ..cpu.decompositions import eigh
from ..objective import Objective
from ..precision import widened


def curvature_roots(objective: Objective, scores: Array, y: Array | None) -> Array:
    """For each row a matrix R with `R R^T = H`, over its flattened scores."""

    def of_row(row: Array, target: Array | None) -> Array:
        targets = None if target is None else target[None]

        def loss(flat: Array) -> Array:
            return objective.losses(flat.reshape(1, *row.shape), targets)[0]

        sizes, directions = eigh(jax.hessian(loss)(row.ravel()))
        is_real = sizes > 100 * jnp.finfo(sizes.dtype).eps * jnp.abs(sizes).max()
        # The symmetric root does not depend on the signs that the eigenvectors happen to get.
        return (directions * jnp.sqrt(jnp.where(is_real, sizes, 0))[None]) @ directions.T

    return jax.vmap(of_row)(jax.lax.stop_gradient(widened(scores)), y)


def curvature_noise(key: Array, objective: Objective, scores: Array, y: Array | None) -> Array:
    """Noise in the shape of the scores, whose covariance in each row is H.

    For cross-entropy and squared error it has the covariance of the gradient at a target that is
    drawn from the model. So sending it back measures the Fisher information.
    """
    roots = curvature_roots(objective, scores, y)
    signs = jax.random.rademacher(key, roots.shape[:2], roots.dtype)
    return jnp.einsum("rij,rj->ri", roots, signs).reshape(scores.shape).astype(scores.dtype)
