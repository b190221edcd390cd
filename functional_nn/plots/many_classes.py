"""The regions of a dense layer that chooses among three or more classes."""

import itertools
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..geometry.hyperplane import Hyperplane
from ..geometry.outlines import Box
from ..geometry.validation import Floats
from ..geometry.views import from_mean, view_axes
from . import boundary, canvas, edge_on
from .points import Points

Layer = Mapping[str, Floats]

_MOST_PAIRS = 16


def whole_picture(
    figure: Figure | None, layer: Layer, rows: Points, confusion: Floats | None
) -> Figure:
    """Draw the exact regions where two dimensions can show them, else a panel for each pair."""
    dimension = rows.x.shape[1]
    if dimension > 2 and len(rows.classes) > 3:
        return _pairs(figure, layer, rows, confusion)

    figure, ax = canvas.single(figure)
    if dimension <= 2:
        points, box = rows.flat(), boundary.flat_box(rows)
        layer_2d = {"w": np.pad(layer["w"], ((0, 0), (0, 2 - dimension))), "b": layer["b"]}
        canvas.show_box(ax, box)
        rows.label_flat(ax)
    else:
        # Only the weights' differences decide the winner, and with three classes they span a plane.
        differences = layer["w"] - layer["w"][0]
        axes, mean = view_axes(differences[1:], rows.x), rows.x.mean(axis=0)
        points = from_mean(rows.x, axes.T)
        layer_2d = {"w": differences @ axes.T, "b": layer["b"] + differences @ mean}
        box = canvas.evened(Box.around(points))
        canvas.show_box(ax, box)
        first, second = map(canvas.name, rows.classes[:2])
        ax.set(xlabel=f"from {first} towards {second}", ylabel="across that, in the weights' plane")
    _draw_regions(ax, layer_2d, box)
    canvas.legend_below(figure, rows.draw(ax, points))
    canvas.title(ax, rows.tally)
    return figure


def _draw_regions(ax: Axes, layer: Layer, box: Box) -> None:
    """Tint each class's region: where its neuron beats every other."""
    labels = range(len(layer["w"]))
    for label in labels:
        wins = (Hyperplane.from_neuron(layer, label, against=k) for k in labels if k != label)
        boundary.fill(ax, box.region(wins), label, outlined=True)


def _pairs(figure: Figure | None, layer: Layer, rows: Points, confusion: Floats | None) -> Figure:
    """A panel for each pair of classes, or for the pairs that are confused most."""
    shown, selection = _chosen_pairs(rows, confusion)
    figure, axes = canvas.panels(figure, len(shown), 2.7)
    for ax, pair in zip(axes, shown, strict=True):
        _draw_pair(ax, layer, rows, *pair)
    canvas.legend_below(figure, rows.only(np.flatnonzero(np.isin(rows.y, shown))).entries())
    note = "\nA mistake on its own side of a line lost to a third class" if rows.wrong.size else ""
    canvas.heading(figure, rows.tally + selection + note)
    return figure


def _chosen_pairs(rows: Points, confusion: Floats | None) -> tuple[list[tuple[int, int]], str]:
    """With the words that say how they were chosen."""
    count, present = len(rows.classes), set(rows.y.tolist())
    pairs = [pair for pair in itertools.combinations(range(count), 2) if present & set(pair)]
    if len(pairs) <= _MOST_PAIRS:
        return pairs, ""
    where = "" if confusion is None else " on held-out rows"
    if confusion is None:
        confusion = np.zeros((count, count))
        np.add.at(confusion, (rows.y, rows.predicted), 1)
    both = confusion + confusion.T
    worst = sorted((pair for pair in pairs if both[pair]), key=lambda p: -both[p])[:_MOST_PAIRS]
    if worst:
        return worst, f"; the {len(worst)} most confused of {len(pairs):,} pairs{where}"
    first = f"the first {_MOST_PAIRS} of {len(pairs):,} pairs"
    return pairs[:_MOST_PAIRS], f"; {first}, as none is confused{where}"


def _draw_pair(ax: Axes, layer: Layer, rows: Points, first: int, second: int) -> None:
    """The plane between two classes, edge-on."""
    plane = Hyperplane.from_neuron(layer, second, against=first)
    pair_rows = rows.only(np.flatnonzero(np.isin(rows.y, (first, second))))
    points, line = edge_on.edge_frame(plane, pair_rows)
    box = Box.around(points, line)
    canvas.show_box(ax, box, shape=None)
    boundary.fill_sides(ax, line, box, (first, second))
    boundary.draw_line(ax, line, box, label="boundary", linewidth=1)
    canvas.title(ax, " | ".join(canvas.name(rows.classes[label]) for label in (first, second)))
    ax.set_ylabel("most remaining variance")
    ax.set_xlabel("signed distance" if plane.has_boundary else "no boundary: equal weights")
    pair_rows.draw(ax, points, scale=0.75)
