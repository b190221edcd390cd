"""Walking a `Sequential` forwards and backwards, for users' rules that work layer by layer."""

import functools
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import jax
from jax import Array

from ..errors import InputError, require_shape
from ..models import Params, Residual, Sequential
from ..models.model import Model, apply_training
from ..objective import Batch, Objective, TrainingMode
from ..tracing.graph import Graph, paths_in
from ..tracing.products import with_feedback
from .positions import by_position, matrices, replaced, weighted
from .structure import by_leaf, loss_of_scores, products

Send = Callable[[int, Array, Array, Callable[[Array], Array]], Array]


def feedback_matrices(params: Params) -> dict[int, Array]:
    """W by position, for the layers that pass a signal down to another that learns.

    Args:
        params: of a `Sequential`.

    Returns:
        The matrices for which `walk_back` calls its `send`.

    Example:
        >>> params = fnn.mlp(8, 3).init(jax.random.key(0), jnp.zeros(5))
        >>> jax.tree.map(jnp.shape, fnn.rules.feedback_matrices(params))
        {2: (3, 8)}
    """
    return {index: w for index, w in matrices(params).items() if index > weighted(params)[0]}


@dataclass(frozen=True)
class Layer:
    """A layer in its place, ready for a batch."""

    model: Model
    sources: tuple[int, ...]  # its input is the sum of these layers' outputs; -1 is the data
    mode: TrainingMode | None

    def __call__(self, params: Params, rows: Array) -> Array:
        if self.mode is None:
            return jax.vmap(self.model.apply, (None, 0))(params, rows)
        return apply_training(self.model, params, rows, self.mode.weight_of(rows), self.mode.key)[0]


def _unrolled(objective: Objective) -> tuple[list[Layer], tuple[int, ...]]:
    """The layers by position, and those whose outputs add up to the model's."""
    layers: list[Layer] = []

    def visit(model: Model, sources: tuple[int, ...], mode: Any) -> tuple[int, ...]:
        def mode_of(index: int) -> Any:  # keys split as in `apply_training`, so dropout agrees
            return mode and mode._replace(key=jax.random.fold_in(mode.key, index))

        if type(model) is Residual:
            body = visit(model.body, sources, mode_of(0))
            return body + visit(model.shortcut, sources, mode_of(1))
        if isinstance(model, Sequential) and type(model).apply is Sequential.apply:
            for index, layer in enumerate(model.layers):
                sources = visit(layer, sources, mode_of(index))
            return sources
        layers.append(Layer(model, sources, mode))
        return (len(layers) - 1,)

    ends = visit(objective.model, (-1,), objective.mode)
    return layers, ends


def activities(
    objective: Objective, params: Params, x: Array, noise: Mapping[int, Array] | None = None
) -> list[Array]:
    """A forward pass, layer by layer.

    Args:
        objective: as a rule is given it, so that dropout drops the same units in every pass.
        params: of its model, a `Sequential`.
        x: a batch of examples.
        noise: arrays to add to the outputs of the layers at some positions.

    Returns:
        The input of the layer at each position, and last the model's output.

    Example:
        >>> objective, x = fnn.Objective(fnn.mlp(8, 3)), jnp.ones((10, 5))
        >>> params = objective.model.init(jax.random.key(0), x[0])
        >>> [rows.shape for rows in fnn.rules.activities(objective, params, x)]
        [(10, 5), (10, 8), (10, 8), (10, 3)]
    """
    layers, ends = _unrolled(objective)
    if len(layers) != len(by_position(params)):
        raise InputError("activities needs a Sequential of the library's layers, and its params.")
    outputs, inputs = {-1: x}, []

    def total(sources: tuple[int, ...]) -> Array:
        return functools.reduce(operator.add, (outputs[source] for source in sources))

    for index, (layer, weights) in enumerate(zip(layers, by_position(params), strict=True)):
        inputs.append(total(layer.sources))
        outputs[index] = layer(weights, inputs[-1])
        if noise and index in noise:
            outputs[index] += noise[index]
    return [*inputs, total(ends)]


def _back_through(layer: Layer, weights: Params, rows: Array, signal: Array, b: Array) -> Array:
    graph = Graph(layer, weights, rows, paths_in(weights))
    changes = with_feedback(graph, weights, by_leaf(weights, {"w": b}))
    return jax.vjp(lambda x: graph.scores(weights, {graph.input: x}, changes), rows)[1](signal)[0]


def walk_back(objective: Objective, params: Params, batch: Batch, send: Send) -> Params:
    """A backward pass in which you choose what each matrix passes down.

    Activations, pooling, dropout, normalisation and shortcuts pass the signal back exactly.

    Args:
        objective: as a rule is given it.
        params: of its model, a `Sequential`.
        batch: the rows to learn from.
        send: `(position, signal, error, through) -> the signal at that layer's input`. `signal` is
            at the layer's output, and `error` is the mean loss's gradient at the model's.
            `through(B)` carries the signal back with B in place of the layer's W.

    Returns:
        An update in the shape of `params`, as a rule returns it.

    Example:
        >>> def by_signs(key, objective, params, batch):
        ...     w = fnn.rules.feedback_matrices(params)
        ...     def send(position, signal, error, through):
        ...         return through(jnp.sign(w[position]))
        ...     return fnn.rules.walk_back(objective, params, batch, send)
        >>> run = fnn.fit(fnn.Objective(fnn.mlp(4, 1)), ([[-1.0], [1.0]], [0, 1]), rule=by_signs)
        >>> run.predict([[-1.0], [1.0]]).tolist()
        [0, 1]
    """
    if not {type(product.name) for product in products(objective, params, batch.x)} == {int}:
        raise InputError(
            'walk_back needs a Sequential whose layers keep their matrices as "w". For any model, '
            "see products, feedback_gradient and blocks in fnn.rules."
        )
    layers, ends = _unrolled(objective)
    weights, sending = by_position(params), feedback_matrices(params)
    *inputs, output = activities(objective, params, batch.x)
    error = jax.grad(loss_of_scores(objective, batch))(output)
    signals: dict[int, Array] = {}

    def deliver(signal: Array, sources: tuple[int, ...]) -> None:
        for source in sources:
            signals[source] = signals[source] + signal if source in signals else signal

    deliver(error, ends)
    grads = {}
    for index in reversed(range(weighted(params)[0], len(layers))):
        layer, rows, signal = layers[index], inputs[index], signals[index]
        grads[index], below = jax.vjp(layer, weights[index], rows)[1](signal)
        if index in sending:
            through = functools.partial(_back_through, layer, weights[index], rows, signal)
            below = send(index, signal, error, through)
            require_shape("What send returns", below.shape, rows.shape)
        if below.dtype != jax.dtypes.float0:  # which is all that integer tokens get
            deliver(below, layer.sources)
    return replaced(params, grads)
