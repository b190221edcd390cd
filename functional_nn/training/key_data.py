"""Random keys as plain integers, which NumPy and files can hold, and back."""

from dataclasses import dataclass, field
from typing import Any

import jax


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _KeyData:
    words: Any  # Saved states have this name in their paths.
    implementation: Any = field(metadata={"static": True})


def as_key_data(tree: Any) -> Any:
    def convert(leaf: Any) -> Any:
        if isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key):
            return _KeyData(jax.random.key_data(leaf), jax.random.key_impl(leaf))
        return leaf

    return jax.tree.map(convert, tree)


def as_keys(tree: Any) -> Any:
    def convert(node: Any) -> Any:
        if isinstance(node, _KeyData):
            return jax.random.wrap_key_data(node.words, impl=node.implementation)
        return node

    return jax.tree.map(convert, tree, is_leaf=lambda node: isinstance(node, _KeyData))
