"""A model's trace on one batch."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import jax
from jax import Array

from .jaxprs import Reader
from .nodes import Changes, Loop, Node, Value, evaluate, flattened, needed
from .rows import RowAxis, find_row_axes

_LARGE_PRIMES = 1009, 1013, 1019, 1021, 1031


def paths_in(params: Any) -> list[str]:
    """Of each array, such as "params/Dense_0/kernel"."""
    paths = (path for path, _ in jax.tree.leaves_with_path(params))
    return [jax.tree_util.keystr(path, simple=True, separator="/") for path in paths]


def with_leaves(params: Any, changes: Mapping[int, Array]) -> Any:
    """`params`, with other arrays for the leaves of these numbers."""
    leaves, structure = jax.tree.flatten(params)
    return jax.tree.unflatten(structure, [changes.get(*leaf) for leaf in enumerate(leaves)])


class Graph:
    """Of `function(params, x)`, where x has a row for each example.

    The leaves whose paths are not `trained` count as constants.
    """

    def __init__(
        self, function: Callable[[Any, Any], Array], params: Any, x: Any, trained: Collection[str]
    ) -> None:
        self._function, self._trained, self.params, self.x = function, trained, params, x
        self.paths, reader = paths_in(params), Reader()
        with jax.disable_jit(False):  # Otherwise a scan would leave no trace of itself.
            # The function is new each time, since JAX would know an old one by its identity.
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

    @property
    def multiplying(self) -> list[Node]:
        """The nodes that are a product, or a loop that has one."""
        return [node for node in self.nodes if any(inner.product for inner in flattened([node]))]

    @cached_property
    def activities(self) -> list[Value]:
        """All that depends on the examples, in order, and in loops too."""
        nodes = {*self.nodes, *flattened(self.nodes)}
        return sorted([self.input, *(v for node in nodes for v in node.outputs if v.has_data)])

    @cached_property
    def _prime(self) -> "Graph":
        """The trace on a prime number of rows, which divides no other size."""
        sizes = {size for value in self.activities for size in value.shape if size}
        return self.with_rows(next(p for p in _LARGE_PRIMES if all(size % p for size in sizes)))

    @cached_property
    def row_axes(self) -> dict[Value, RowAxis]:
        return find_row_axes(self.activities, self._prime.activities)

    @cached_property
    def users(self) -> dict[Value, list[Node]]:
        """The nodes that take each value. A loop takes the results of its step."""
        found, pending = defaultdict(list), list(self.nodes)
        for node in pending:  # The list grows as loops are met.
            body, results = (node.body, node.results) if isinstance(node, Loop) else ([], [])
            pending += body
            for value in (*node.inputs, *results):
                found[value].append(node)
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
