"""Sizes and joins of pytrees of arrays."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from .key_data import as_key_data


def on_host(tree: Any) -> Any:
    """In NumPy, with random keys as their data."""
    return jax.tree.map(np.asarray, as_key_data(tree))


def concatenated(trees: Sequence[Any], join: Callable[..., Any] = np.concatenate) -> Any:
    return jax.tree.map(lambda *leaves: join(leaves), *trees)


def tree_size(tree: Any) -> int:
    return sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(tree))


def size_in_bytes(tree: Any) -> int:
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))
