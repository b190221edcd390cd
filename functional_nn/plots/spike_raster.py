"""When each neuron of a spiking layer fires."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from ..data.spelling import counted
from ..errors import InputError
from ..models import Params
from ..objective import Objective
from ..rules.structure import graph_of
from ..tracing.recurrence import loops_of
from ..training.checks import given_to_model, new_rows
from . import canvas, style

MOST_EXAMPLES = 4


def spike_trains(objective: Objective, params: Params, x: ArrayLike) -> np.ndarray | None:
    """(rows, steps, neurons), of the first recurrent layer that gives nothing but 0 and 1."""
    x = new_rows(x)
    with given_to_model(x):
        graph = graph_of(objective, params, x)
    outputs = [value for loop in loops_of(graph) for value in loop.outputs[len(loop.start) :]]
    for value in (value for value in outputs if value in graph.row_axes):
        found = np.asarray(graph.row_axes[value].rows_first(graph.evaluate([value], params)[0][0]))
        if np.isin(found, (0, 1)).all():
            return found.reshape(*found.shape[:2], -1)
    return None


def spikes(
    objective: Objective,
    params: Params,
    x: ArrayLike,
    *,
    titles: Sequence[str] | None = None,
    figure: Figure | None = None,
) -> Figure:
    """Draw a raster of a model's first spiking layer, with a panel for each of some examples.

    Args:
        objective: the `Objective` that holds the model.
        params: the model's parameters, such as `run.params`.
        x: examples as the model takes them. The first four are drawn.
        titles: one for each example. If None, "example 1", "example 2", ...
        figure: an empty figure to fill and resize; a new pyplot figure if None.

    Returns:
        The figure.

    Example:
        >>> neuron = fnn.Objective(fnn.models.Recurrent(cell=fnn.models.LIFCell(1)))
        >>> params, x = {"w": np.array([[0.0, 0.4]]), "b": np.zeros(1)}, np.ones((1, 7, 1))
        >>> figure = fnn.plots.spikes(neuron, params, x, figure=fnn.plots.style.figure())
        >>> figure.axes[0].get_title(loc="left")
        'example 1: 2 spikes'
    """
    trains = spike_trains(objective, params, np.asarray(x)[:MOST_EXAMPLES])
    if trains is None:
        raise InputError("This model has no spiking layer, such as Recurrent(cell=LIFCell(64)).")
    names = [f"example {n}" for n in range(1, len(trains) + 1)] if titles is None else titles
    if len(names) < len(trains):
        raise InputError(f"There are {len(names)} titles for {len(trains)} examples.")
    figure, panels = canvas.panels(figure, len(trains))
    for ax, train, name in zip(panels, trains, names, strict=False):
        steps, neurons = np.nonzero(train)
        ax.vlines(steps + 1, neurons + 0.55, neurons + 1.45, style.INK, linewidth=1.5)
        ax.set(xlim=(0.5, len(train) + 0.5), ylim=(0.5, train.shape[1] + 0.5))
        ax.set(xlabel="step", ylabel="neuron")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        style.tidy(ax)
        canvas.wrapped_title(ax, f"{canvas.name(str(name))}: {counted(len(steps), 'spike')}")
    return figure
