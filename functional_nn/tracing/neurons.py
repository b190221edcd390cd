"""The arrays that a model's weights act on directly, which are its neurons' preactivations."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from .graph import Graph
from .nodes import Changes, Value, loop_lengths, rearranged_from


class Neurons:
    """What each weighted operation gives, but for one that only goes on to get its bias.

    Arrays for them have the `shapes`, with the rows first if all `have_rows`.
    """

    def __init__(self, graph: Graph) -> None:
        lengths = loop_lengths(graph.nodes)
        weighted = [node for node in lengths if node.is_weighted]
        shared = {value for value, users in graph.users.items() if users[1:]}
        biased = {rearranged_from(n.data[0], shared) for n in weighted if n.adds_bias} - shared
        self._graph = graph
        self._loops = {
            value: lengths[node]
            for node in weighted
            for value in node.outputs
            if value.is_float and value not in biased
        }
        self.have_rows = not graph.mixes_rows and self._loops.keys() <= graph.row_axes.keys()

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        rows, axes = self._graph.input.shape[0], self._graph.row_axes
        return [
            (rows, *loops, *axes[value].example) if self.have_rows else (*loops, *value.shape)
            for value, loops in self._loops.items()
        ]

    def _as_traced(self, arrays: Sequence[Array]) -> dict[Value, Array]:
        axes = self._graph.row_axes
        return {
            value: axes[value].as_traced(array, loops) if self.have_rows else array
            for (value, loops), array in zip(self._loops.items(), arrays, strict=True)
        }

    def scores(self, params: Any, added: Sequence[Array]) -> Array:
        """The model's, with these arrays added to its neurons."""
        return self._graph.scores(params, changes=Changes(added=self._as_traced(added)))

    def local_gradient(self, params: Any, signals: Sequence[Array]) -> Any:
        """Each weight's share in the signal at its own neurons, as in `d h^T`."""
        graph, traced = self._graph, self._as_traced(signals)

        def overlap(weights: Any) -> Any:
            recorded = graph.evaluate([graph.output], weights, changes=Changes(recorded=traced))[1]
            return sum((jnp.sum(traced[value] * recorded[value]) for value in traced), 0.0)

        return jax.grad(overlap)(params)
