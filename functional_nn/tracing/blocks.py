"""Blocks: the parts of a model between cuts, as functions.

A cut is an array of floats through which all the data pass, the last such before a product.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal

from jax import Array

from ..errors import InputError
from ..precision import widened
from .graph import Graph
from .marks import is_mark
from .nodes import Node, Value, flattened, needed
from .products import Product
from .rows import RowAxis

Stage = Literal["input", "first product", "preactivation", "activation", "output"]


@dataclass(frozen=True, eq=False, repr=False)
class Block:
    """A part of a model, as a function `block(params, rows)` of the batch that it was found on.

    It takes all the model's parameters, and arrays with a row for each example. `start` and `stop`
    give a part of it, between two of these stages:

    - "input";
    - "first product": the input of its first product, or of the branch that holds it;
    - "preactivation": what its last product gives, with the bias and any shortcut added;
    - "activation": the last array in that shape, which is before any pooling;
    - "output".

    Args:
        position: that of its first layer in a `Sequential`, or the one that it would have in an
            `mlp`. Rules keep their state for a block under it.

    Example:
        >>> objective, x = fnn.Objective(fnn.mlp(8, 3)), jnp.ones((2, 5))
        >>> params = objective.model.init(jax.random.key(0), x[0])
        >>> first = fnn.rules.blocks(objective, params, x)[0]
        >>> first
        Block((5,) -> (8,): 0/w, 0/b)
        >>> bool((first(params, x) == jnp.tanh(first(params, x, stop="preactivation"))).all())
        True
    """

    position: int
    _graph: Graph
    _products: Sequence[Product]
    # Each array from its input to its output that carries all the data, and so could be a cut.
    _points: Sequence[RowAxis]

    def __call__(
        self, params: Any, rows: Array, start: Stage = "input", stop: Stage = "output"
    ) -> Array:
        first, last = self._point(start), self._point(stop)
        given = {first.value: first.as_traced(rows)}
        return widened(last.rows_first(self._graph.evaluate([last.value], params, given)[0][0]))

    def shape(self, stage: Stage) -> tuple[int, ...]:
        """Of one example there."""
        return self._point(stage).example

    @property
    def products(self) -> list[Product]:
        leaves = self._leaves([node for node in flattened(self.nodes()) if node.product])
        return [product for product in self._products if product.leaf in leaves]

    @property
    def paths(self) -> list[str]:
        """Of all its parameters, in the order of their use."""
        return self.paths_between("input", "output")

    @property
    def has_matrix(self) -> bool:
        """Whether it has a product or an embedding."""
        return any(map(_has_matrix, self.nodes()))

    def paths_between(self, start: Stage, stop: Stage) -> list[str]:
        return [self._graph.paths[leaf] for leaf in self._leaves(self.nodes(start, stop))]

    def joined(self, above: "Block") -> "Block":
        """With the next block, as one."""
        return replace(self, _points=[*self._points, *above._points[1:]])

    def nodes(self, start: Stage = "input", stop: Stage = "output") -> list[Node]:
        return _between(self._point(start).value, self._point(stop).value)

    @staticmethod
    def _leaves(nodes: Sequence[Node]) -> list[int]:
        used = (leaf for node in nodes for value in node.weights for leaf in sorted(value.leaves))
        return list(dict.fromkeys(used))

    def _point(self, stage: Stage) -> RowAxis:
        points = self._points
        if stage in ("input", "output"):
            return points[0 if stage == "input" else -1]
        steps = [_between(a.value, b.value) for a, b in pairwise(points)]
        multiplying = [
            place for place, nodes in enumerate(steps) if any(map(_has_matrix, nodes))
        ] or [0]
        if stage == "first product":
            return points[multiplying[0]]
        place = multiplying[-1] + 1
        while place < len(steps) and all(n.rearranges or n.adds_bias for n in steps[place]):
            place += 1
        if stage == "preactivation":
            return points[place]
        if stage == "activation":
            return [point for point in points[place:] if point.example == points[place].example][-1]
        raise InputError(f"A block has no stage {stage!r}. See help(fnn.rules.Block).")

    def __repr__(self) -> str:
        return f"Block({self.shape('input')} -> {self.shape('output')}: {', '.join(self.paths)})"


def _between(start: Value, stop: Value) -> list[Node]:
    """The nodes that compute `stop` from the data that exist once `start` does."""
    return needed([stop], lambda value: not (value.has_data and start < value))


def _has_matrix(node: Node) -> bool:
    return any(inner.product or inner.is_lookup for inner in flattened([node]))


def _carriers(graph: Graph) -> dict[Value, set[Value]]:
    """For each float array on the data's way, those that are still to be used once it exists.

    A mask is not among them, nor is a float that is made from a mask or from token ids alone.
    """
    computing = [node for node in graph.nodes if any(value.is_float for value in node.outputs)]
    last_use = {value: node for node in computing for value in node.inputs}
    live = {graph.input} if graph.input.is_float else set()
    found = {graph.input: {graph.input}}
    for node in computing:
        is_fed = not live.isdisjoint(node.inputs)
        made = [v for v in node.outputs if v.is_float and (is_fed or v.is_learned)]
        live = {v for v in (*live, *made) if last_use.get(v, node) is not node or v is graph.output}
        found |= {value: live for value in made if value in live}
    return found


def find_blocks(graph: Graph, products: Sequence[Product], obeys_marks: bool = True) -> list[Block]:
    carriers, axes = _carriers(graph), graph.row_axes
    passes = [value for value, live in carriers.items() if live == {value} and value in axes]
    marks = [n.outputs[0] for n in graph.nodes if obeys_marks and is_mark(n.name, n.settings)]
    for number, mark in enumerate(marks, 1):
        # The user's word holds for what bypasses a mark without weights, such as a float mask.
        learned = {value for value in carriers.get(mark, ()) if value.is_learned}
        if mark not in axes or mark not in carriers or learned - {mark}:
            raise InputError(
                f"The model's mark number {number} is no cut. Mark a float array with a row for "
                "each example that all activities pass through, and so none inside a branch."
            )
    cuts = marks or [max(v for v in passes if v < node.outputs[0]) for node in graph.multiplying]
    last = max((node.outputs[0] for node in graph.nodes if node.is_weighted), default=graph.input)
    cuts = [value for value in cuts if value.is_learned and value < last]
    ends = sorted({graph.input, *cuts, graph.output})
    points = sorted({*passes, *ends})
    found = [
        Block(2 * number, graph, products, [axes[v] for v in points if not (v < a or b < v)])
        for number, (a, b) in enumerate(pairwise(ends))
    ]
    # Where each block starts with a layer of its own in a `Sequential`, it takes that position.
    names = [block.products[0].name if block.products else None for block in found[1:]]
    if len({name for name in names if isinstance(name, int)}) < len(names):
        return found
    return [found[0], *map(lambda block, name: replace(block, position=name), found[1:], names)]  # type: ignore[arg-type]
