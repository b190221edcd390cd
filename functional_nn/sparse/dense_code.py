"""Running code that was written for dense batches on sparse ones.

The code is traced with a dense array in the batch's place, and the trace is replayed with `Cells`.
A product with the batch reads only the weights of its filled columns, and adding the gradient
writes only those. Any other use of the batch builds the dense array, so every rule works.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import jax

from ..tracing.replaying import Replay
from .filled import OPERATIONS, Cells

T = TypeVar("T")

_REPLAY = Replay(Cells, OPERATIONS, Cells.dense)


@dataclass(frozen=True, eq=False)
class TwoSizes:
    """A batch that seldom needs the room of the longest rows, and then should not pay for it."""

    is_small: Any
    small: Callable[[], Cells]
    large: Callable[[], Cells]


def sparsely(function: Callable[..., T], *arguments: Any) -> T:
    """`function(*arguments)`, where it sees any `Cells` among them as an ordinary array."""
    leaves, structure = jax.tree.flatten(arguments)

    def arguments_with(others: dict[int, Any]) -> Any:
        return jax.tree.unflatten(structure, [others.get(*leaf) for leaf in enumerate(leaves)])

    def built(place: int, build: Callable[[], Cells]) -> T:
        return sparsely(function, *arguments_with({place: build()}))

    for place, leaf in enumerate(leaves):
        if isinstance(leaf, TwoSizes):
            ways = (partial(built, place, build) for build in (leaf.small, leaf.large))
            return jax.lax.cond(leaf.is_small, *ways)
    sparse = {place: leaf for place, leaf in enumerate(leaves) if isinstance(leaf, Cells)}
    if not sparse:
        return function(*arguments)
    like = {place: jax.ShapeDtypeStruct(c.shape, c.values.dtype) for place, c in sparse.items()}
    return _REPLAY(lambda arrays: function(*arguments_with(arrays)), like, list(sparse.values()))
