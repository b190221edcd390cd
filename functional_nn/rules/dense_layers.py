"""Blocks as plain layers, for the rules that are defined on single layers of neurons."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ..errors import InputError
from ..models import Params
from ..objective import Batch, Objective
from ..tracing.blocks import Block, find_blocks
from ..tracing.graph import Graph
from ..tracing.nodes import Loop, flattened
from ..tracing.products import Product
from .structure import from_first_matrix, graph_of, products_in, require_products

_OTHERS = "Backprop, FeedbackAlignment, DirectFeedback and LocalLoss can."


def graph_on_floats(rule: object, objective: Objective, params: Params, x: Array) -> Graph:
    """For a rule that computes with the examples themselves, as it cannot with token ids."""
    graph = graph_of(objective, params, x)
    for node in flattened(graph.nodes):
        if node.is_lookup:
            raise _refusal(rule, graph.paths[min(node.weights[0].leaves)], "it is an embedding")
    require_products(rule, graph)
    return graph if graph.input.is_float else graph_of(objective, params, jnp.asarray(x, float))


def _refusal(rule: object, path: str, cause: str) -> InputError:
    return InputError(f"{type(rule).__name__} cannot train {path}, since {cause}. {_OTHERS}")


def single_layers(rule: object, graph: Graph, objective: Objective) -> list[Block]:
    """The finest blocks, if each has one product with its bias, and no other weights."""
    chain = from_first_matrix(find_blocks(graph, products_in(graph, objective), obeys_marks=False))
    for block in chain:
        own = block.paths_between("first product", "preactivation")
        if others := [path for path in block.paths if path not in own]:
            raise _refusal(rule, others[0], "it is neither a layer's matrix nor its bias")
        nodes = block.nodes("first product", "preactivation")
        if any(isinstance(node, Loop) for node in nodes):
            raise _refusal(rule, block.products[0].path, "it is in a recurrent layer")
        if len([node for node in nodes if not (node.rearranges or node.adds_bias)]) > 1:
            raise _refusal(rule, block.products[0].path, "it is in a branch, and not in a chain")
    return chain


class DenseLayer(NamedTuple):
    """A block that is `f(W h + b)` on vectors."""

    block: Block
    product: Product
    bias: int | None  # The number of its leaf.

    def w(self, params: Params) -> Array:
        """With a row for each neuron."""
        return self.product.outputs_first(self.product.weights(params))

    def b(self, params: Params) -> Any:
        return 0.0 if self.bias is None else jax.tree.leaves(params)[self.bias].reshape(1, -1)

    def leaves(self, params: Params, w: Array, b: Array) -> dict[int, Array]:
        """Arrays for W and b, as the parameters hold them."""
        found = {self.product.leaf: self.product.as_stored(w)}
        if self.bias is not None:
            found[self.bias] = b.reshape(jax.tree.leaves(params)[self.bias].shape)
        return found

    def outer(self, params: Params, signal: Array, below: Array, batch: Batch) -> dict[int, Array]:
        """The mean of `d h^T` over the rows, and of d for the bias."""
        signal = batch.share[:, None] * signal
        return self.leaves(params, signal.T @ below, signal.sum(axis=0))


def dense_layers(rule: object, graph: Graph, objective: Objective) -> list[DenseLayer]:
    """Refuses all but a chain of dense layers on vectors."""
    found = []
    for block in single_layers(rule, graph, objective):
        product = block.products[0]
        others = [graph.paths.index(path) for path in block.paths if path != product.path]
        if product.is_convolution:
            raise _refusal(rule, product.path, "it is a convolution")
        vectors = [(product.fan_in,), (product.fan_out,), (product.fan_out,)]
        if [block.shape(at) for at in ("first product", "preactivation", "output")] != vectors:
            raise InputError(
                f"{type(rule).__name__} takes vectors, not sequences, and activations that keep "
                "their shape. Flatten the examples first, or use Backprop."
            )
        if not product.is_plain or [graph.leaves[n].size for n in others] not in (
            [],
            [product.fan_out],
        ):
            raise _refusal(rule, product.path, "its layer is more than a matrix and a bias")
        found.append(DenseLayer(block, product, next(iter(others), None)))
    if len({layer.product.leaf for layer in found}) < len(found):
        raise _refusal(rule, found[-1].product.path, "several layers share their weights")
    return found


def layer_inputs(layers: Sequence[DenseLayer], params: Params, x: Array) -> list[Array]:
    inputs = [layers[0].block(params, x, stop="first product")]
    for layer in layers[:-1]:
        inputs.append(layer.block(params, inputs[-1], start="first product"))
    return inputs
