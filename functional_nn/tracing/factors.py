"""The second moments of what goes into each product, and of the signal that comes back to it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from .graph import Graph
from .nodes import Changes, Node, evaluate, flattened
from .products import Product, matrices_of


class Factors(NamedTuple):
    inputs: Array  # The sum of `h h^T`, where h ends in a 1 for any bias.
    signals: Array  # The sum of `d d^T`.
    rows: Array  # How many there were.

    def as_means(self) -> "Factors":
        """The signals carry each row's share already."""
        return self._replace(inputs=self.inputs / jnp.maximum(self.rows, 1))


class Layer(NamedTuple):
    """A product as a matrix with a row for each output, and any bias as its last column."""

    product: Product
    nodes: list[Node]
    bias: int | None  # The number of its leaf.

    @property
    def shape(self) -> tuple[int, int]:
        fan_in, size = self.product.fan_in, self.nodes[0].weights[0].size
        return size // fan_in, fan_in + (self.bias is not None)

    def zeros(self) -> Factors:
        outputs, inputs = self.shape
        return Factors(jnp.zeros((inputs, inputs)), jnp.zeros((outputs, outputs)), jnp.zeros(()))

    def as_matrix(self, leaves: Sequence[Array]) -> Array:
        w = self.product.outputs_first(leaves[self.product.leaf]).reshape(self.shape[0], -1)
        return w if self.bias is None else jnp.column_stack([w, leaves[self.bias].ravel()])

    def as_leaves(self, matrix: Array, like: Sequence[Array]) -> dict[int, Array]:
        found = {self.product.leaf: self.product.as_stored(matrix[:, : self.product.fan_in])}
        if self.bias is not None:
            found[self.bias] = matrix[:, -1].reshape(like[self.bias].shape)
        return found


def find_layers(graph: Graph, products: Sequence[Product]) -> list[Layer]:
    """The products that take their weights as they are, and use all of them in one way."""
    uses = defaultdict[int, list[Node]](list)
    for node in (node for node in flattened(graph.nodes) if node.product):
        uses[matrices_of(graph, node)[0]].append(node)
    found = []
    for product in (product for product in products if product.is_plain):
        nodes = uses[product.leaf]
        ways = {_way(node) for node in nodes}
        is_whole = all(node.weights[0].size == graph.leaves[product.leaf].size for node in nodes)
        if len(ways) == 1 and None not in ways and is_whole:
            layer = Layer(product, nodes, None)
            biases = {_bias_of(graph, node, layer.shape[0]) for node in nodes}
            found.append(layer._replace(bias=biases.pop() if len(biases) == 1 else None))
    # Where two products are added before one bias, the first takes it.
    biases_so_far = [[other.bias for other in found[:place]] for place in range(len(found))]
    pairs = zip(found, biases_so_far, strict=True)
    return [layer._replace(bias=None) if layer.bias in taken else layer for layer, taken in pairs]


def _way(node: Node) -> Any:
    """Which axes of the weights are summed, or None if they are several separate matrices."""
    assert node.product is not None
    settings, side = node.product.settings, node.product.inputs.index(node.product.weights[0])
    numbers = settings["dimension_numbers"]
    if node.product.name == "dot_general":
        return None if numbers[1][side] else numbers[0][side]
    is_one = side == settings["feature_group_count"] == settings["batch_group_count"] == 1
    return numbers.rhs_spec if is_one else None


def _bias_of(graph: Graph, node: Node, size: int) -> int | None:
    users = graph.users[node.outputs[0]]
    while len(users) == 1 and users[0].rearranges:
        users = graph.users[users[0].outputs[0]]
    if len(users) != 1 or not (users[0].adds_bias and users[0].weights):
        return None
    leaf, *others = users[0].weights[0].leaves
    return leaf if not others and graph.leaves[leaf].size == size else None


def _input_rows(product: Node, x: Array) -> Array:
    """A row for each place at which the weights are applied."""
    settings, (weights,) = product.settings, product.weights
    numbers = settings["dimension_numbers"]
    if product.name == "dot_general":
        summed = numbers[0][1 - product.inputs.index(weights)]
        fan_in = math.prod(x.shape[axis] for axis in summed)
        return jnp.moveaxis(x, summed, range(-len(summed), 0)).reshape(-1, fan_in)
    how = {
        name: settings[name]
        for name in ("window_strides", "padding", "lhs_dilation", "rhs_dilation")
    }
    window = [weights.shape[axis] for axis in numbers.rhs_spec[2:]]
    patches = jax.lax.conv_general_dilated_patches(x, window, dimension_numbers=numbers, **how)
    # JAX lists a patch channel by channel, and a `Product` has its channels last.
    patches = jnp.moveaxis(patches, numbers.out_spec[1], -1)
    channels = x.shape[numbers.lhs_spec[1]]
    return patches.reshape(-1, channels, patches.shape[-1] // channels).mT.reshape(
        -1, patches.shape[-1]
    )


def _signal_rows(product: Node, signal: Array, outputs: int) -> Array:
    signal = signal.reshape(product.outputs[0].shape)
    if product.name != "dot_general":
        return jnp.moveaxis(signal, product.settings["dimension_numbers"].out_spec[1], -1).reshape(
            -1, outputs
        )
    is_first = product.inputs[0] is product.weights[0]
    return signal.reshape(outputs, -1).T if is_first else signal.reshape(-1, outputs)


def with_taps(layers: Sequence[Layer], taps: Sequence[Factors]) -> Changes:
    """The model as it is, but with each layer's `Factors` as the gradient at its tap.

    JAX then adds them up over all uses and steps of the layer, as it does any gradient.
    """
    pairs = zip(layers, taps, strict=True)
    return Changes(
        {node: partial(_tapped, own, node, tap) for own, tap in pairs for node in own.nodes}
    )


def _tapped(layer: Layer, node: Node, tap: Factors, *inputs: Array) -> list[Array]:
    product = node.product
    assert product is not None

    @jax.custom_vjp
    def passed_on(output: Array, x: Array, tap: Factors) -> Array:
        return output

    def backward(x: Array, signal: Array) -> tuple[Array, None, Factors]:
        d = _signal_rows(product, signal, layer.shape[0]).astype(float)
        # No signal comes back to a row that is padding.
        is_real = jnp.any(d != 0, axis=1, keepdims=True)
        h = _input_rows(product, x.astype(float))
        h = jnp.where(
            is_real, jnp.pad(h, [(0, 0), (0, int(layer.bias is not None))], constant_values=1), 0
        )
        return signal, None, Factors(h.T @ h, d.T @ d, is_real.sum(dtype=float))

    passed_on.defvjp(lambda output, x, tap: (output, x), backward)
    (x,), _ = evaluate(product.data, dict(zip(node.inputs, inputs, strict=True)))
    return [passed_on(node.apply(*inputs)[0], x, tap)]
