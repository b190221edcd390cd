"""Matrix decompositions that take one matrix at a time, even under `vmap`.

On a CPU, jaxlib hands a batch of matrices to its thread pool and waits in one of that pool's own
threads. Once as many programs do so as there are threads, all wait for ever.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_batching import sequential_vmap
from jax.scipy.linalg import cho_factor, cho_solve


def eigh(matrix: Array) -> tuple[Array, Array]:
    """As `jnp.linalg.eigh`. No gradient passes, since equal eigenvalues would make it infinite."""
    found: Any = sequential_vmap(lambda one: tuple(jnp.linalg.eigh(one)))
    return found(jax.lax.stop_gradient(matrix))


def solve_positive(matrix: Array, b: Array) -> Array:
    """`matrix^-1 b`, for a positive definite matrix."""
    solve: Any = sequential_vmap(lambda one, right: cho_solve(cho_factor(one), right))
    fixed = jax.lax.stop_gradient(matrix)
    return jax.lax.custom_linear_solve(
        lambda x: matrix @ x, b, lambda _, right: solve(fixed, right), symmetric=True
    )
