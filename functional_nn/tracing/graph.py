"""A model's trace on one batch."""

import difflib
import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from .jaxprs import Reader
from .nodes import Changes, Value, evaluate, flattened, needed

_LARGE_PRIMES = 1009, 1013, 1019, 1021, 1031


def paths_in(params: Any) -> list[str]:
    """Of each array, such as "params/Dense_0/kernel"."""
    paths = (path for path, _ in jax.tree.leaves_with_path(params))
    return [jax.tree_util.keystr(path, simple=True, separator="/") for path in paths]


def with_leaves(params: Any, changes: Mapping[int, Array]) -> Any:
    """`params`, with other arrays for the leaves of these numbers."""
    leaves, structure = jax.tree.flatten(params)
    return jax.tree.unflatten(structure, [changes.get(*leaf) for leaf in enumerate(leaves)])


class RowAxis(NamedTuple):
    """Where a value has its rows. `jax.vmap` leaves them on whichever axis is convenient."""

    value: Value
    axis: int
    others: tuple[int, ...]  # The sizes of its other axes.
    example: tuple[int, ...]  # The shape in which rules see one row.

    def rows_first(self, array: Array) -> Array:
        shape = *self.others[: self.axis], -1, *self.others[self.axis :]
        return jnp.moveaxis(jnp.reshape(array, shape), self.axis, 0).reshape(-1, *self.example)

    def as_traced(self, rows: Array, loops: tuple[int, ...] = ()) -> Array:
        """The inverse. For a value in `loops` of these lengths, their axes follow the rows'."""
        moved = jnp.moveaxis(rows.reshape(-1, *loops, *self.others), 0, len(loops) + self.axis)
        return moved.reshape(*loops, *self.value.shape).astype(self.value.dtype)


class Graph:
    """Of `function(params, x)`, where x has a row for each example.

    The leaves whose paths are not `trained` count as constants.
    """

    def __init__(
        self, function: Callable[[Any, Any], Array], params: Any, x: Any, trained: Collection[str]
    ) -> None:
        self._function, self._trained, self.params, self.x = function, trained, params, x
        self.paths, reader = paths_in(params), Reader()
        # A new function each time, since JAX would know an old one by its identity.
        jaxpr = jax.make_jaxpr(lambda *arguments: function(*arguments))(params, x)
        *weights, rows = jaxpr.in_avals
        self.leaves = [
            Value(aval.shape, aval.dtype, frozenset([number] * (path in trained)))
            for number, (aval, path) in enumerate(zip(weights, self.paths, strict=True))
        ]
        self.input = Value(rows.shape, rows.dtype, has_data=True)
        (self.output,) = reader.call(jaxpr, [*self.leaves, self.input])
        self.nodes, self._constants = needed([self.output], lambda _: False), reader.constants

    def with_rows(self, rows: int) -> "Graph":
        """To look at, and not to evaluate."""
        x = jax.ShapeDtypeStruct((rows, *self.input.shape[1:]), self.input.dtype)
        return Graph(self._function, self.params, x, self._trained)

    def evaluate(
        self,
        wanted: Sequence[Value],
        params: Any,
        given: Mapping[Value, Any] = {},
        changes: Changes = Changes(),
    ) -> tuple[list[Any], dict[Value, Array]]:
        """These values and the recorded ones, where the `given` are not computed."""
        weights = dict(zip(self.leaves, jax.tree.leaves(params), strict=True))
        known = {**self._constants, **weights, self.input: self.x, **given}
        return evaluate(list(wanted), known, changes)

    def scores(
        self, params: Any, given: Mapping[Value, Any] = {}, changes: Changes = Changes()
    ) -> Array:
        return self.evaluate([self.output], params, given, changes)[0][0]

    @cached_property
    def activities(self) -> list[Value]:
        """All that depends on the examples, in order, and in loops too."""
        nodes = {*self.nodes, *flattened(self.nodes)}
        return sorted([self.input, *(v for node in nodes for v in node.outputs if v.has_data)])

    @cached_property
    def _prime(self) -> "Graph":
        """On so odd a number of rows that no other axis can be taken for theirs."""
        sizes = {size for value in self.activities for size in value.shape if size}
        return self.with_rows(next(p for p in _LARGE_PRIMES if all(size % p for size in sizes)))

    @cached_property
    def row_axes(self) -> dict[Value, RowAxis]:
        """Of the activities that have an axis of rows alone."""
        rows, prime = self.input.shape[0], self._prime.input.shape[0]

        def signature(value: Value) -> tuple[Any, ...]:
            sizes = (size if size % prime else size // prime * rows for size in value.shape)
            return value.node and value.node.name, *(size for size in sizes if size != 1)

        # JAX leaves out a reshape or a broadcast that changes nothing, so the traces may differ.
        ours, theirs = self.activities, self._prime.activities
        first, second = ([signature(value) for value in each] for each in (ours, theirs))
        runs: Sequence[tuple[int, int, int]] = [(0, 0, len(ours))]
        if first != second:
            runs = difflib.SequenceMatcher(None, first, second, False).get_matching_blocks()
        found = {}
        for value, twin in itertools.chain(
            *(zip(ours[i : i + n], theirs[j : j + n], strict=True) for i, j, n in runs)
        ):
            if [size for size in twin.shape if not size % prime] == [prime]:
                example = others = tuple(size for size in twin.shape if size != prime)
                # A module that takes batches is given each example to predict as a batch of one.
                while example[1:] and example[0] == 1 and value not in (self.input, self.output):
                    example = example[1:]
                found[value] = RowAxis(value, twin.shape.index(prime), others, example)
        return found

    @cached_property
    def mixes_rows(self) -> bool:
        """Whether one row's activities reach another's, as they do through batch statistics."""
        prime = self._prime.input.shape[0]
        learned = (value for value in self._prime.activities if value.is_learned)
        return any(sum(not size % prime for size in value.shape) != 1 for value in learned)

    @property
    def is_random(self) -> bool:
        """Whether the model draws noise, as dropout does in training."""
        inputs = (value for node in flattened(self.nodes) for value in node.inputs)
        return any(jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key) for value in inputs)
