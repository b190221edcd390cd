"""The right picture for any trained classifier."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from ..errors import InputError
from ..geometry.hyperplane import Hyperplane
from ..geometry.validation import Floats, as_floats, as_matrix, as_names
from ..models import Dense, Params, Sequential
from ..objective import Objective, decide
from ..sparse.matrices import Matrix, is_sparse
from . import boundary, canvas, many_classes, style, two_classes
from .points import Names, Points

_GRID = 400  # Points along each axis at which a network is evaluated.


def classifier(
    objective: Objective,
    params: Params,
    x: ArrayLike,
    y: ArrayLike,
    *,
    figure: Figure | None = None,
    feature_names: Names = None,
    class_names: Names = None,
    confusion: ArrayLike | None = None,
) -> Figure:
    """Draw how a trained model divides labelled rows.

    One layer is drawn as its hyperplane, its exact regions, or a panel for each pair of classes.
    A network is drawn as its regions if `x` has one or two columns, and otherwise as its output
    layer over its last hidden layer. A model that does not end in a dense layer is then drawn
    over its outputs.

    Args:
        objective: the `Objective` that holds the model.
        params: the model's parameters, such as `run.params`.
        x: the examples as the model takes them, so scaled as they were in training.
        y: each example's true class, an integer from 0.
        figure: an empty figure to fill and resize; a new pyplot figure if None.
        feature_names: a name for each column. If None, a data frame's column names, or x1, x2, ...
        class_names: a name for each class. If None, "class 0", "class 1", ...
        confusion: counts of (true class, answer) on held-out rows, which choose the pairs of
            classes where there are too many to draw. If None, the mistakes on these rows do.

    Returns:
        The figure.

    Example:
        >>> x, y = np.array([[-2.0], [-1.0], [1.0], [2.0]]), np.array([0, 0, 1, 1])
        >>> objective = fnn.Objective(fnn.linear(1))
        >>> run = fnn.fit(objective, (x, y), learning_rate=0.5, epochs=20)
        >>> figure = fnn.plots.style.figure()
        >>> figure = fnn.plots.classifier(objective, run.params, x, y, figure=figure)
        >>> figure.axes[0].get_title(loc="left")
        '0 of 4 rows wrong, margin 1'
    """
    values = as_matrix(x) if is_sparse(x) else as_floats(x, "x")
    examples = values[:, None] if values.ndim == 1 else values
    scores = _scores(objective, params, examples)
    classes = max(scores.shape[1], 2)
    table = x if values.ndim <= 2 else values.reshape(len(values), -1)
    rows = Points.checked(table, y, feature_names, class_names, classes)
    rows = replace(rows, predicted=np.asarray(decide(scores), np.intp))
    counts = None if confusion is None else as_floats(confusion, "confusion")
    if counts is not None and counts.shape != (classes, classes):
        raise InputError(f"confusion has shape {counts.shape}. Give a row and a column per class.")

    model = objective.model
    layers = model.layers if isinstance(model, Sequential) else (model,)
    params_by_layer = params if isinstance(model, Sequential) else (params,)
    ends_dense = isinstance(layers[-1], Dense)
    if ends_dense and len(layers) == 1:
        return _last_layer(figure, params_by_layer[-1], rows, counts)
    if examples.ndim == 2 and examples.shape[1] <= 2:
        return _regions(figure, partial(objective.predict, params), rows)

    if ends_dense:
        body = Objective(Sequential(layers[:-1]))
        inputs, layer = np.asarray(body.scores(params_by_layer[:-1], examples)), params_by_layer[-1]
        stem, where = "hidden unit ", "the last hidden layer"
    else:
        inputs, layer = scores, {"w": np.eye(scores.shape[1])}
        stem, where = "output ", "the model's outputs"
    rows = replace(rows, x=as_floats(inputs, where), features=as_names(None, inputs.shape[1], stem))
    figure = _last_layer(figure, layer, rows, counts)
    canvas.heading(figure, f"Seen over {where}")
    return figure


def _scores(objective: Objective, params: Params, examples: Matrix) -> np.ndarray:
    layers = objective.model.layers if isinstance(objective.model, Sequential) else ()
    try:
        if list(map(type, layers)) == [Dense] and examples.ndim == 2:  # Nothing to compile.
            (layer,) = params
            scores = examples @ np.asarray(layer["w"]).T + np.asarray(layer.get("b", 0))
        else:
            scores = np.asarray(objective.scores(params, examples))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The model and its parameters cannot score x of shape {examples.shape}: {error}"
        ) from error
    if not np.isfinite(scores).all():
        raise InputError("The model's scores are not finite: it diverged. Lower the learning rate.")
    return scores


def _last_layer(
    figure: Figure | None, layer: Params, rows: Points, confusion: Floats | None
) -> Figure:
    """Draw a dense output layer. `rows.x` holds that layer's inputs."""
    weights = as_floats(layer["w"], "w")
    dense = {"w": weights, "b": as_floats(layer.get("b", np.zeros(len(weights))), "b")}
    if len(weights) > 2:
        return many_classes.whole_picture(figure, dense, rows, confusion)
    plane = Hyperplane.from_neuron(
        dense, len(weights) - 1, against=0 if len(weights) == 2 else None
    )
    return two_classes.whole_picture(figure, plane, rows)


def _regions(figure: Figure | None, predict: Callable[[Array], Array], rows: Points) -> Figure:
    """Draw the regions from the model's predictions on a fine grid."""
    figure, ax = canvas.single(figure)
    box = boundary.flat_box(rows)
    across, up = np.meshgrid(*np.linspace(box.low, box.high, _GRID).T)
    grid = np.column_stack([across.ravel(), up.ravel()])[:, : rows.x.shape[1]]
    predicted = np.asarray(predict(jnp.asarray(grid))).reshape(across.shape)
    for label in np.unique(predicted):
        region = (predicted == label).astype(float)
        tint = to_rgba(style.look(label).color, boundary.TINT)
        ax.contourf(across, up, region, [0.5, 1.5], colors=[tint]).set_gid(f"region-{label}")
        if not region.all():
            ax.contour(across, up, region, [0.5], colors=style.MUTED, linewidths=0.8, zorder=1.5)
    canvas.show_box(ax, box)
    rows.label_flat(ax)
    canvas.legend_below(figure, rows.draw(ax, rows.flat()))
    canvas.title(ax, rows.tally)
    return figure
