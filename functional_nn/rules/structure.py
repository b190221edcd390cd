"""A model's products and blocks, which are all that a rule knows of it."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
from jax import Array

from ..errors import InputError, unknown
from ..models import Params, Sequential, WithCuts
from ..models.model import trainable
from ..objective import Batch, Objective
from ..tracing.blocks import Block, find_blocks
from ..tracing.graph import Graph, paths_in
from ..tracing.nodes import Changes, flattened, held_fixed
from ..tracing.products import (
    Name,
    Product,
    find_products,
    is_hidden_product,
    matrices_of,
    weight_matrices,
    with_feedback,
)
from .positions import matrices

ANY_MODEL = "Backprop, ForwardGradient and WeightPerturbation train any model."


def graph_of(objective: Objective, params: Params, x: Any) -> Graph:
    return Graph(objective.scores, params, x, set(paths_in(trainable(params))))


def in_training(objective: Objective, batch: Batch) -> Objective:
    """A rule's `init` is given the objective that predicts, and must judge the one that trains."""
    return objective.in_training(jax.random.key(0), batch.weight)


def _leaves_by_position(params: Params) -> dict[int, int]:
    leaves, structure = jax.tree.flatten(params)
    numbered: dict[int, Any] = matrices(jax.tree.unflatten(structure, range(len(leaves))))
    return {position: leaf for position, leaf in numbered.items() if isinstance(leaf, int)}


def leaf_named(params: Params, name: Name) -> int:
    """Its number among the leaves, for a `Product.name`."""
    known = _leaves_by_position(params) | {path: n for n, path in enumerate(paths_in(params))}
    if name not in known:
        raise unknown("array of weights", str(name), map(str, known))
    return known[name]


def weights_named(params: Params, name: Name) -> Array:
    return jax.tree.leaves(params)[leaf_named(params, name)]


def products_in(graph: Graph, objective: Objective) -> list[Product]:
    model = objective.model.model if isinstance(objective.model, WithCuts) else objective.model
    by_position = _leaves_by_position(graph.params) if isinstance(model, Sequential) else {}
    return find_products(graph, {leaf: position for position, leaf in by_position.items()})


def products(objective: Objective, params: Params, x: Any) -> list[Product]:
    """The arrays of weights that any model multiplies or convolves its data with.

    A product of two activities, as in attention, has no weights and is not among them.

    Args:
        objective: as a rule is given it.
        params: of its model.
        x: a batch of examples.

    Returns:
        A `Product` for each array, in the order of their first use.

    Example:
        >>> objective, x = fnn.Objective(fnn.mlp(8, 3)), jnp.ones((2, 5))
        >>> params = objective.model.init(jax.random.key(0), x[0])
        >>> fnn.rules.products(objective, params, x)
        [Product(name=0, path='0/w', shape=(8, 5)), Product(name=2, path='2/w', shape=(3, 8))]
    """
    return products_in(graph_of(objective, params, x), objective)


def blocks_in(graph: Graph, objective: Objective) -> list[Block]:
    found = find_blocks(graph, products_in(graph, objective))
    if not isinstance(objective.model, WithCuts):
        return found
    starts = sorted({0, *objective.model.before})
    if starts[-1] >= len(found):
        raise InputError(
            f"WithCuts names block {starts[-1]}, and the model has blocks 0 to {len(found) - 1}. "
            "fnn.summary lists them."
        )
    parts = (found[start:stop] for start, stop in zip(starts, [*starts[1:], None], strict=True))
    return [functools.reduce(Block.joined, part) for part in parts]


def blocks(objective: Objective, params: Params, x: Any) -> list[Block]:
    """Any model as a chain of functions, cut wherever all its data pass through one array.

    Args:
        objective: as a rule is given it, so that dropout drops the same units in every pass.
        params: of its model.
        x: a batch of examples. The blocks take as many rows.

    Returns:
        A `Block` for each part, from the input up. A model without a cut is one block.

    Example:
        >>> objective, x = fnn.Objective(fnn.mlp(8, 3)), jnp.ones((2, 5))
        >>> params = objective.model.init(jax.random.key(0), x[0])
        >>> first, last = fnn.rules.blocks(objective, params, x)
        >>> bool(jnp.allclose(last(params, first(params, x)), objective.scores(params, x)))
        True
    """
    return blocks_in(graph_of(objective, params, x), objective)


def feedback_gradient(
    objective: Objective, params: Params, batch: Batch, feedback: Mapping[Name, Array]
) -> Params:
    """The gradient of the mean loss, but with other weights on the way back.

    Args:
        objective: as a rule is given it.
        params: of its model.
        batch: the rows to learn from.
        feedback: by `Product.name`, an array in the shape of those weights. All else, such as
            attention, normalisation and shortcuts, passes the error back exactly.

    Returns:
        An update in the shape of `params`, as a rule returns it.

    Example:
        >>> def by_signs(key, objective, params, batch):
        ...     found = fnn.rules.products(objective, params, batch.x)
        ...     signs = {product.name: jnp.sign(product.weights(params)) for product in found}
        ...     return fnn.rules.feedback_gradient(objective, params, batch, signs)
        >>> run = fnn.fit(fnn.Objective(fnn.mlp(4, 1)), ([[-1.0], [1.0]], [0, 1]), rule=by_signs)
        >>> run.predict([[-1.0], [1.0]]).tolist()
        [0, 1]
    """
    graph = graph_of(objective, params, batch.x)
    changes = with_feedback(graph, params, by_leaf(params, feedback))
    return gradient_under(changes, graph, objective, params, batch)


def gradient_under(
    changes: Changes, graph: Graph, objective: Objective, params: Params, batch: Batch
) -> Params:
    loss = loss_of_scores(objective, batch)
    return jax.grad(lambda weights: loss(graph.scores(weights, changes=changes)))(params)


def by_leaf(params: Params, feedback: Mapping[Name, Array]) -> dict[int, Array]:
    for name, b in feedback.items():
        if (shape := weights_named(params, name).shape) != b.shape:
            raise InputError(f"The feedback for {name!r} needs the shape {shape}, not {b.shape}.")
    return {leaf_named(params, name): b for name, b in feedback.items()}


def loss_of_scores(objective: Objective, batch: Batch) -> Callable[[Array], Array]:
    return lambda scores: batch.mean(objective.losses(scores, batch.y))


def matrix_paths(objective: Objective, params: Params, x: Any) -> list[str]:
    """Of the parameters that are matrices, kernels or embeddings, in their order."""
    graph = graph_of(objective, params, x)
    return [graph.paths[leaf] for leaf in weight_matrices(graph)]


def measured_paths(objective: Objective, params: Params, x: Any) -> list[str]:
    """Of the arrays that have a column in each diagnostic. A model with no matrix has all there."""
    return matrix_paths(objective, params, x) or paths_in(trainable(params))


def require_products(rule: object, graph: Graph) -> None:
    """Refuse a model on which `rule` would be backprop in silence, for want of a product."""
    nodes = [node for node in flattened(graph.nodes) if node.is_weighted]
    for node in nodes:
        is_on_input = not (node.is_lookup or any(value.is_learned for value in node.data))
        if is_hidden_product(graph, node) and not is_on_input:
            raise InputError(
                f"{type(rule).__name__} cannot reach {graph.paths[matrices_of(graph, node)[0]]}: "
                f"the model uses it in a {node.name}, and not in a plain matrix product or "
                f"convolution. {ANY_MODEL}"
            )
    if not any(node.product for node in nodes):
        raise InputError(
            f"{type(rule).__name__} works on matrix products and convolutions of a model's "
            f"weights, and this model has none. {ANY_MODEL}"
        )


def chain_of(rule: object, objective: Objective, params: Params, batch: Batch) -> list[Block]:
    """The blocks in training, for the `init` of a rule that would be backprop without a cut."""
    graph = graph_of(in_training(objective, batch), params, batch.x)
    found = blocks_in(graph, objective)
    if len(found) == 1:
        require_products(rule, graph)
        deep = (n for n in flattened(graph.nodes) if n.product and n.data[0].is_learned)
        if node := next(deep, None):
            raise InputError(
                f"{type(rule).__name__} works block by block, and no array before "
                f"{graph.paths[matrices_of(graph, node)[0]]} carries all of this model's data. Add "
                "an output layer, mark a cut with fnn.models.cut, or use FeedbackAlignment."
            )
    return found


def from_first_matrix(chain: Sequence[Block]) -> list[Block]:
    """A first block that only normalises has no neurons of its own, and joins the next."""
    if len(chain) == 1 or chain[0].has_matrix:
        return list(chain)
    return [chain[0].joined(chain[1]), *chain[2:]]


def block_outputs(chain: Sequence[Block], params: Params, x: Array) -> list[Array]:
    """To differentiate by `params`. No gradient passes from one block to the one below."""
    outputs: list[Array] = []
    for block in chain:
        outputs.append(block(params, held_fixed(outputs[-1]) if outputs else x))
    return outputs
