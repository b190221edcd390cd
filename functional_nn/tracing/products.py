"""Products: where a model multiplies its data by weights, or convolves them."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from .graph import Graph, with_leaves
from .nodes import Changes, Node, flattened, held_fixed

Name = int | str


@dataclass(frozen=True)
class Product:
    """An array of weights that a model multiplies or convolves its data with.

    Args:
        name: its key in a dict of feedback weights: the position of its layer in a `Sequential`
            that keeps each matrix as "w", and in any other model its path.
        path: among the parameters, such as "params/Dense_0/kernel".
        shape: as the parameters hold it.
        axes: `weights.transpose(axes)` has the outputs first and the inputs last, as in `Dense`.
        fan_in: how many inputs reach one output.
        fan_out: how many outputs one input reaches.
        is_plain: whether the product takes the array as it is, but for the order of its axes.
        is_convolution: whether it is a kernel.
        sends_back: whether other weights come before it, so that an error passes back through it.
        position: that of its layer, or the one that it would have in an `mlp`. Random matrices that
            are drawn by it are the same for a network in any library.
        leaf: its number among `jax.tree.leaves(params)`.

    Example:
        >>> objective, x = fnn.Objective(fnn.mlp(8, 3)), jnp.ones((2, 5))
        >>> params = objective.model.init(jax.random.key(0), x[0])
        >>> last = fnn.rules.products(objective, params, x)[-1]
        >>> last.name, last.path, last.fan_in, last.sends_back
        (2, '2/w', 8, True)
    """

    name: Name
    path: str
    shape: tuple[int, ...]
    axes: tuple[int, ...] = field(repr=False)
    fan_in: int = field(repr=False)
    fan_out: int = field(repr=False)
    is_plain: bool = field(repr=False)
    is_convolution: bool = field(repr=False)
    sends_back: bool = field(repr=False)
    position: int = field(repr=False)
    leaf: int = field(repr=False)

    def weights(self, params: Any) -> Array:
        return jax.tree.leaves(params)[self.leaf]

    def outputs_first(self, weights: Array) -> Array:
        return jnp.transpose(weights, self.axes)

    def as_stored(self, outputs_first: Array) -> Array:
        """The inverse of `outputs_first`, which also takes the weights as a flat matrix."""
        shape = [self.shape[axis] for axis in self.axes]
        return jnp.moveaxis(outputs_first.reshape(shape), range(len(shape)), self.axes)

    def glorot(self, key: Array) -> Array:
        """Random weights in its shape, of the size that Glorot and Bengio (2010) give them."""
        limit, size = math.sqrt(6 / (self.fan_in + self.fan_out)), math.prod(self.shape)
        return self.as_stored(jax.random.uniform(key, (size,), minval=-limit, maxval=limit))


def matrices_of(graph: Graph, node: Node) -> list[int]:
    """The leaves with the most axes among a node's weights: under weight norm, not the gains."""
    leaves = sorted({leaf for value in node.weights for leaf in value.leaves})
    most = max(len(graph.leaves[leaf].shape) for leaf in leaves)
    return [leaf for leaf in leaves if len(graph.leaves[leaf].shape) == most]


def find_products(graph: Graph, positions: Mapping[int, int]) -> list[Product]:
    """In the order of their first use. Their `positions`, by leaf, count only if all have one."""
    found: dict[int, Product] = {}
    weighted = [node for node in flattened(graph.nodes) if node.is_weighted]
    for node in (node for node in weighted if node.product):
        # A recurrent layer's product may come first, and still takes its own earlier output.
        sends_back = node is not weighted[0] or node.data[0].is_learned
        for leaf in matrices_of(graph, node):
            first = found.get(leaf) or _described(graph, node, leaf, position=2 * len(found))
            found[leaf] = replace(first, sends_back=sends_back)
    if not found.keys() <= positions.keys():
        return list(found.values())
    return [replace(found[leaf], name=positions[leaf], position=positions[leaf]) for leaf in found]


def _described(graph: Graph, node: Node, leaf: int, position: int) -> Product:
    assert node.product is not None
    (operand,), numbers = node.product.weights, node.product.settings["dimension_numbers"]
    side, is_convolution = node.product.inputs.index(operand), node.product.name != "dot_general"
    if is_convolution:
        shared, (output, channels, *window) = (), numbers[side]
        outputs, inputs = [output], [*window, channels]
    else:
        window, inputs, shared = [], numbers[0][side], numbers[1][side]
        outputs = [axis for axis in range(len(operand.shape)) if axis not in (*inputs, *shared)]
    fan_in, fan_out = (math.prod(operand.shape[a] for a in s) for s in (inputs, outputs + window))

    axes, value = [*shared, *outputs, *inputs], operand
    while value.node and value.node.name in ("transpose", "convert_element_type", "index"):
        if value.node.name == "transpose":
            axes = [value.node.settings["permutation"][axis] for axis in axes]
        elif value.node.name == "index":  # The layers of a scan are stacked along the first axis.
            axes = [0, *(axis + 1 for axis in axes)]
        value = value.node.inputs[0]
    shape, path = graph.leaves[leaf].shape, graph.paths[leaf]
    is_plain = value is graph.leaves[leaf]
    layout = tuple(axes if is_plain else range(len(shape))), fan_in, fan_out, is_plain
    return Product(path, path, shape, *layout, is_convolution, False, position, leaf)


def is_hidden_product(graph: Graph, node: Node) -> bool:
    """Whether it joins inputs to outputs through weights, in a way that is no `Product`.

    That is a product inside a `custom_vjp`, one that is written out as in `(w * x).sum(-1)`, or a
    matrix that the data choose from a stack.
    """
    if not node.is_weighted or node.product or node.hides_product:
        return node.hides_product
    weights, (output, *_) = node.weights[0], node.outputs
    if node.is_lookup:
        return len(weights.shape) > 2
    users = graph.users[output]
    if node.name == "mul" and [user.name for user in users] == ["reduce_sum"]:
        return any(math.prod(weights.shape[a : a + 1]) > 1 for a in users[0].settings["axes"])
    shapes = [weights.shape, graph.leaves[matrices_of(graph, node)[0]].shape]
    is_matrix = all(sum(size > 1 for size in shape) > 1 for shape in shapes)
    widens = all(output.size > value.size for value in node.data)
    return is_matrix and widens and node.name in ("mul", "div", "sub")


def weight_matrices(graph: Graph) -> list[int]:
    """The leaves that are matrices, kernels or embeddings. A bias may have as many axes."""
    nodes = flattened(graph.nodes)
    joining = (n for n in nodes if n.product or n.is_lookup or is_hidden_product(graph, n))
    leaves = {leaf for node in joining for leaf in matrices_of(graph, node)}
    return sorted(leaf for leaf in leaves if len(graph.leaves[leaf].shape) > 1)


def with_feedback(graph: Graph, params: Any, feedback: Mapping[int, Array]) -> Changes:
    """Products pass a gradient back by the `feedback`, in place of those leaves.

    Each array goes through all that its leaf does on the way to the product, such as a reshape.
    """
    swapped = {leaf: jnp.asarray(b, graph.leaves[leaf].dtype) for leaf, b in feedback.items()}
    changed = [
        node
        for node in flattened(graph.nodes)
        if node.product and node.data[0].is_float and node.weights[0].leaves & swapped.keys()
    ]
    twins = graph.evaluate([node.weights[0] for node in changed], with_leaves(params, swapped))[0]
    return Changes({node: _fed_back(node, b) for node, b in zip(changed, twins, strict=True)})


def _fed_back(node: Node, b: Array) -> Callable[..., list[Array]]:
    weights, data = (node.inputs.index(values[0]) for values in (node.weights, node.data))

    def multiply(inputs: list[Any], w: Array, x: Array) -> Array:
        return node.apply(*({weights: w, data: x}.get(*each) for each in enumerate(inputs)))[0]

    @jax.custom_jvp
    def product(inputs: list[Any], b: Array) -> Array:
        return node.apply(*inputs)[0]

    @product.defjvp
    def slope(primals: tuple[list[Any], Array], tangents: Any) -> tuple[Array, Array]:
        (inputs, b), changes = primals, tangents[0]
        by_weights = multiply(inputs, changes[weights], inputs[data])
        return node.apply(*inputs)[0], by_weights + multiply(inputs, b, changes[data])

    return lambda *inputs: [product(list(inputs), b)]


def without_feedback(nodes: Iterable[Node]) -> dict[Node, Callable[..., list[Array]]]:
    """Operations for these nodes' products, which pass no gradient back to their data."""

    def stopped(node: Node) -> Callable[..., list[Array]]:
        stops = [held_fixed if v.is_learned and v.is_float else lambda a: a for v in node.inputs]
        return lambda *inputs: node.apply(*(f(a) for f, a in zip(stops, inputs, strict=True)))

    return {node: stopped(node) for node in flattened(nodes) if node.product}
