"""`summary` shows a model as the rules see it."""

from typing import Any

import jax
import jax.numpy as jnp

from .models import Model
from .models.model import require_model
from .objective import Objective
from .rules.structure import blocks_in, graph_of
from .tracing.graph import Graph
from .tracing.nodes import Node, loop_lengths
from .tracing.products import is_hidden_product, matrices_of
from .training.checks import given_to_model, new_rows


def summary(model: Model, x: Any) -> str:
    """The blocks and products that are found in a model, with their parameters.

    Args:
        model: any model.
        x: a batch of examples, for their shape and type.

    Returns:
        A table to print. A block's number is what `WithCuts` takes.

    Example:
        >>> print(fnn.summary(fnn.mlp(8, 3), np.ones((10, 5))))
        Block  Input  Parameter  Shape   Use
        0      (5,)   0/w        (8, 5)  product
                      0/b        (8,)
        1      (8,)   2/w        (3, 8)  product
                      2/b        (3,)
    """
    objective, x = Objective(model), new_rows(x)
    require_model(objective.model)
    rows = jnp.zeros((2, *x.shape[1:]), x.dtype)
    with given_to_model(rows):
        params = jax.eval_shape(objective.model.init, jax.random.key(0), rows[0])
        graph = graph_of(objective, params, rows)
    table = [["Block", "Input", "Parameter", "Shape", "Use"]]
    for number, block in enumerate(blocks_in(graph, objective)):
        start = [str(number), str(block.shape("input"))]
        for leaf, use in _uses(graph, block.nodes()).items():
            table.append([*start, graph.paths[leaf], str(graph.leaves[leaf].shape), use])
            start = ["", ""]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)


def _uses(graph: Graph, nodes: list[Node]) -> dict[int, str]:
    """By the number of the leaf. It is empty for a bias and the like."""
    found: dict[int, str] = {}
    for node, loops in loop_lengths(nodes).items():
        use = _use(graph, node)
        use += f", at each of {loops[-1]} steps" if use and loops else ""
        for leaf in sorted({leaf for value in node.weights for leaf in value.leaves}):
            found[leaf] = found.get(leaf) or use * (leaf in matrices_of(graph, node))
    return found


def _use(graph: Graph, node: Node) -> str:
    if node.product:
        return "product" if node.product.name == "dot_general" else "convolution"
    if is_hidden_product(graph, node):
        return f"hidden in a {node.name}"
    return "lookup" if node.is_lookup else ""
