"""The float type of training, and the precision of its matrix products."""

from contextlib import AbstractContextManager
from typing import Any

import jax
import numpy as np


def float_type() -> np.dtype:
    """float32, or float64 under JAX's x64 switch."""
    return jax.dtypes.canonicalize_dtype(float)


def is_narrow(array: Any) -> bool:
    """Whether it has 16-bit floats, which a user chooses on purpose."""
    return getattr(array, "dtype", None) in (jax.dtypes.bfloat16, np.float16)


def widened(tree: Any) -> Any:
    """So that a small update survives until the rule has seen it."""
    return jax.tree.map(lambda leaf: leaf.astype(float_type()) if is_narrow(leaf) else leaf, tree)


def narrowed(tree: Any, like: Any) -> Any:
    """With 16-bit floats where `like` has them."""
    if not any(map(is_narrow, jax.tree.leaves(like))):
        return tree
    return jax.tree.map(lambda a, old: a.astype(old.dtype) if is_narrow(old) else a, tree, like)


def full_precision() -> AbstractContextManager[None]:
    """Multiply in true float32, not TF32 or bfloat16, unless JAX's own switch asks otherwise."""
    return jax.default_matmul_precision(jax.default_matmul_precision.value or "highest")


def local_precision() -> AbstractContextManager[None]:
    """For programs that run here: a CPU multiplies in float32 anyway.

    Asking it to, as `full_precision` would, slows JAX 0.12 fivefold.
    """
    asked = "default" if jax.default_backend() == "cpu" else jax.default_matmul_precision.value
    return jax.default_matmul_precision(asked)
