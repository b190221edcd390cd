"""Loops whose length is a value, so that one program serves every length and can pause."""

from collections.abc import Callable
from functools import partial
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
    def finished_epochs(self) -> tuple[int, int]:
        """The range of those that end within the span, if that is not traced."""
        return self.first // self.steps_an_epoch, self.last // self.steps_an_epoch


def parts_in(count: Any, size: Any) -> Array:
    """How many parts of this size hold `count`. `//` would compile kernels for negative numbers."""
    return jax.lax.div(jnp.int32(count + size - 1), jnp.int32(size))


def _put(stack: Array, item: Array, index: Array, axis: int = 0) -> Array:
    """`stack` with `item` at `index`. JAX alone would map this as a scatter, of many kernels."""

    def plainly(stack: Array, item: Array, index: Array) -> Array:
        return jax.lax.dynamic_update_index_in_dim(
            stack, item, index, axis, allow_negative_indices=False
        )

    put = jax.custom_batching.custom_vmap(plainly)

    @put.def_vmap
    def mapped(size: int, is_mapped: list[bool], *arguments: Array) -> tuple[Array, bool]:
        stack, item, index = (
            a if has_axis else jnp.broadcast_to(a, (size, *a.shape))
            for a, has_axis in zip(arguments, is_mapped, strict=True)
        )
        if is_mapped[2]:
            return jax.vmap(plainly)(stack, item, index), True
        return _put(stack, item, arguments[2], axis + 1), True

    return put(stack, item, index)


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
        carry, output = traced_once(filled[0], index)
        return carry, jax.tree.map(partial(_put, index=index), filled[1], output)

    first, last = (jnp.asarray(end, jnp.int32) for end in part)
    like = traced_once.eval_shape(carry, first)[1]
    blank = jax.tree.map(lambda leaf: jnp.zeros((length, *leaf.shape), leaf.dtype), like)
    return jax.lax.fori_loop(first, last, fill, (carry, blank))
