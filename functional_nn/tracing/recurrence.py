"""A model's recurrent layer as the step of one example, for rules that learn forward in time."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from .graph import Graph
from .nodes import Loop, Value

Arrays = list[Any]


def loops_of(graph: Graph) -> list[Loop]:
    return [node for node in graph.nodes if isinstance(node, Loop)]


def has_weights_below(loop: Loop) -> bool:
    """Whether any but those that its steps share have a say in what it is given."""
    others = [value for value in loop.constants if not value.is_weights]
    return any(value.leaves for value in (*others, *loop.start, *loop.xs))


def floats_in(arrays: Sequence[Any]) -> Arrays:
    """With None in place of the others, which have no derivative."""
    return [a if jnp.issubdtype(a.dtype, jnp.inexact) else None for a in arrays]


def with_floats(arrays: Sequence[Any], floats: Sequence[Any]) -> Arrays:
    return [old if new is None else new for old, new in zip(arrays, floats, strict=True)]


class Example(NamedTuple):
    """One example's way through a loop. The errors are the loss's gradients, at its floats."""

    step: Callable[[Arrays, Arrays, Arrays], tuple[Arrays, Arrays]]  # Of weights, carry and item.
    weights: Arrays
    start: Arrays
    xs: Arrays
    final_errors: Arrays  # At the last carry.
    errors: Arrays  # At each step's outputs.
    is_reversed: bool


class Recurrence:
    """Of a graph with one loop, which has no weights below it."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        (self._loop,), (self._of_one,) = loops_of(graph), loops_of(graph.with_rows(1))
        self.length = self._loop.settings["length"]
        self.state_size = sum(value.size for value in self._of_one.start if value.is_float)

    def gradient(
        self,
        params: Any,
        loss: Callable[[Array], Array],
        of_example: Callable[[Example, Array], Arrays],
        noise: Array,
    ) -> Any:
        """The true one above the loop, and in it the sum of what `of_example` gives for each row.

        `loss` is a function of the model's scores, and `noise` has a row for each example.
        """
        graph, loop, one = self._graph, self._loop, self._of_one
        shared = [value for value in loop.constants if value.is_weights]
        weights, to_params = jax.vjp(lambda p: graph.evaluate(shared, p)[0], params)
        inputs = graph.evaluate(_arguments(loop), params)[0]
        outputs = graph.evaluate(loop.outputs, params)[0]

        def loss_at(params: Any, floats: Arrays) -> Array:
            given = dict(zip(loop.outputs, with_floats(outputs, floats), strict=True))
            return loss(graph.scores(params, given))

        above, errors = jax.grad(loss_at, (0, 1))(params, floats_in(outputs))
        fixed, carried = len(loop.constants), len(loop.start)

        def of_row(inputs: Arrays, errors: Arrays, noise: Array) -> Arrays:
            inputs, errors = _shaped(inputs, _arguments(one)), _shaped(errors, one.outputs)

            def step(weights: Arrays, carry: Arrays, item: Arrays) -> tuple[Arrays, Arrays]:
                own = dict(zip(shared, weights, strict=True))
                results = one.apply(*map(own.get, loop.constants, inputs), *carry, *item)
                return results[:carried], results[carried:]

            start, xs = inputs[fixed : fixed + carried], inputs[fixed + carried :]
            way = start, xs, errors[:carried], errors[carried:], loop.settings["reverse"]
            return of_example(Example(step, weights, *way), noise)

        axes = _row_axes(_arguments(loop), _arguments(one)), _row_axes(loop.outputs, one.outputs)
        by_row = jax.vmap(of_row, (*axes, 0))(inputs, errors, noise)
        return optax.tree.add(above, to_params([rows.sum(axis=0) for rows in by_row])[0])


def _arguments(loop: Loop) -> list[Value]:
    return [*loop.constants, *loop.start, *loop.xs]


def _row_axes(of_batch: Sequence[Value], of_one: Sequence[Value]) -> list[int | None]:
    """The axis along which the batch's value is longer, if there is one."""
    return [
        next((axis for axis, size in enumerate(many.shape) if size != one.shape[axis]), None)
        for many, one in zip(of_batch, of_one, strict=True)
    ]


def _shaped(arrays: Arrays, likes: Sequence[Value]) -> Arrays:
    pairs = zip(arrays, likes, strict=True)
    return [None if a is None else jnp.reshape(a, like.shape) for a, like in pairs]
