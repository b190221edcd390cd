"""Loops whose length is a value, so that one program serves every length and can pause."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

T = TypeVar("T")


class Span(NamedTuple):
    """The steps to take now, from `first` up to `last`, of a run of so many `epochs`."""

    first: Any
    last: Any
    epochs: Any
    steps_an_epoch: Any
    observes: Any = False

    @staticmethod
    def whole(epochs: int, rows: int, batch_size: int | None, observes: bool = False) -> "Span":
        steps = -(-rows // (batch_size or rows))
        return Span(0, epochs * steps, epochs, steps, observes)

    @property
    def finished_epochs(self) -> tuple[Any, Any]:
        """The range of those that end within the span."""
        return self.first // self.steps_an_epoch, self.last // self.steps_an_epoch


def scan_part(
    body: Callable[[T, Array], tuple[T, Any]], carry: T, length: int, part: tuple[Any, Any] | None
) -> tuple[T, Any]:
    """A scan over `range(length)`. Given a `part` of that, it leaves zeros for the rest.

    A part may be traced, but then has no gradient.
    """
    if part is None:
        return jax.lax.scan(body, carry, jnp.arange(length, dtype=jnp.int32))
    traced_once = jax.jit(body)

    def fill(index: Array, filled: tuple[T, Any]) -> tuple[T, Any]:
        def put(stack: Array, one: Array) -> Array:
            return jax.lax.dynamic_update_index_in_dim(
                stack, one, index, 0, allow_negative_indices=False
            )

        carry, output = traced_once(filled[0], index)
        return carry, jax.tree.map(put, filled[1], output)

    first, last = (jnp.asarray(end, jnp.int32) for end in part)
    like = traced_once.eval_shape(carry, first)[1]
    blank = jax.tree.map(lambda leaf: jnp.zeros((length, *leaf.shape), leaf.dtype), like)
    return jax.lax.fori_loop(first, last, fill, (carry, blank))
