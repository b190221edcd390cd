"""Several planes over the same rows: one after another, or side by side."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.animation import PillowWriter
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from .. import geometry
from ..errors import InputError
from ..geometry.hyperplane import Hyperplane
from ..geometry.outlines import Box
from ..geometry.validation import Integers
from ..geometry.views import Frame, frames
from . import boundary, canvas, style
from .points import Names, Points
from .two_classes import require_plane

_MOST_FRAMES = 60
_MOST_MOVING_ROWS = 2000
_FRAMES_PER_SECOND = 6


def animation(
    planes: Iterable[Hyperplane],
    x: ArrayLike,
    y: ArrayLike,
    path: str | Path,
    *,
    feature_names: Names = None,
    class_names: Names = None,
) -> Path:
    """Write a GIF of a plane as it learns.

    Every frame has each row at its signed distance: see `geometry.frames`. At most 60 epochs
    and 2,000 rows are drawn, evenly spread; the count of mistakes is over all rows.

    Args:
        planes: the plane after each epoch, in order.
        x: a table with a column per weight.
        y: each row's true class, 0 or 1.
        path: the file to write, ending in .gif. Its folder is made if need be.
        feature_names: a name for each column. If None, a data frame's column names, or x1, x2, ...
        class_names: a name for each class. If None, "class 0", "class 1".

    Returns:
        The path of the file.

    Example:
        >>> history = [fnn.geometry.Hyperplane([1], threshold) for threshold in (0.5, 1.5)]
        >>> path = fnn.plots.animation(history, [0, 1, 2, 3], [0, 0, 1, 1], "learning.gif")
        >>> path.name, path.read_bytes()[:3]
        ('learning.gif', b'GIF')
    """
    path, history = Path(path), list(planes)
    if path.suffix.lower() != ".gif":
        raise InputError(f"Cannot save an animation as {path.name!r}. End it in .gif.")
    rows = Points.checked(x, y, feature_names, class_names)
    drawn = rows.only(_evenly_spaced(len(rows.y), _MOST_MOVING_ROWS))
    epochs = _evenly_spaced(len(history), _MOST_FRAMES)
    views, box = _views([history[epoch] for epoch in epochs], drawn)
    note = f" ({len(drawn.y):,} drawn)" if len(drawn.y) < len(rows.y) else ""

    figure, ax = canvas.single(style.figure(), 3.3)
    # One legend serves every frame, so it must list mistakes if any frame has one.
    most_mistakes = max(
        (drawn.judged_by(history[k]) for k in epochs), key=lambda each: each.wrong.size
    )
    canvas.legend_below(figure, most_mistakes.entries())
    _explain_tilt(figure, rows)
    writer = PillowWriter(fps=_FRAMES_PER_SECOND)
    path.parent.mkdir(parents=True, exist_ok=True)
    with writer.saving(figure, path, dpi=140):
        for epoch, view in zip(epochs, views, strict=True):
            plane = history[epoch]
            ax.clear()
            _set_up_axes(ax, drawn, box, "the last plane")
            boundary.fill_sides(ax, view.line, box)
            boundary.draw_line(ax, view.line, box, label="boundary", linewidth=1.3)
            drawn.judged_by(plane).draw(ax, view.points)
            status = rows.judged_by(plane).tally + note if plane.has_boundary else "no boundary"
            canvas.title(ax, f"Epoch {epoch + 1:,}\n{status}")
            writer.grab_frame()
        for _ in range(2 * _FRAMES_PER_SECOND):  # Rest on the answer before looping.
            writer.grab_frame()
    return path


def planes(
    planes: Mapping[str, Hyperplane],
    x: ArrayLike,
    y: ArrayLike,
    *,
    figure: Figure | None = None,
    feature_names: Names = None,
    class_names: Names = None,
) -> Figure:
    """Draw a panel for each plane, and a last one for the plane of largest margin.

    Where no plane separates the classes, the last panel has the soft margin. Each title counts the
    mistakes and, above one dimension, gives the angle to that last plane.

    Args:
        planes: the planes by name, all of one dimension.
        x: a table with a column per weight.
        y: each row's true class, 0 or 1. Both must occur.
        figure: an empty figure to fill and resize; a new pyplot figure if None.
        feature_names: a name for each column. If None, a data frame's column names, or x1, x2, ...
        class_names: a name for each class. If None, "class 0", "class 1".

    Returns:
        The figure.

    Example:
        >>> x, y = [[0, 0], [0, 1], [3, 0], [3, 1]], [0, 0, 1, 1]
        >>> guess = fnn.geometry.Hyperplane([1, 1], 2)
        >>> figure = fnn.plots.planes({"guess": guess}, x, y, figure=fnn.plots.style.figure())
        >>> for ax in figure.axes:
        ...     print(ax.get_title(loc="left"))
        guess, 45° away
        0 of 4 rows wrong, margin 0.707
        largest margin
        0 of 4 rows wrong, margin 1.5
    """
    if not isinstance(planes, Mapping):
        raise InputError("Give the planes by name, as in {'perceptron': plane}.")
    rows = Points.checked(x, y, feature_names, class_names)
    separating = geometry.separate(rows.x, rows.y).plane
    best = separating or geometry.soft_margin(rows.x, rows.y)
    best_name = "largest margin" if separating else "soft margin"
    named = [*planes.items(), (best_name, best)]
    views, box = _views([plane for _, plane in named], rows)

    figure, axes = canvas.panels(figure, len(named))
    entries: list[Artist] = []
    for ax, (name, plane), view in zip(axes, named, views, strict=True):
        judged = rows.judged_by(plane)
        _set_up_axes(ax, rows, box, f"the {best_name}")
        entries += boundary.draw(ax, plane, judged, view, box, scale=0.55)
        text = canvas.name(str(name))
        if plane is not best and plane.dimension > 1 and plane.has_boundary and best.has_boundary:
            text += f", {math.degrees(_angle(plane, best)):.0f}° away"
        if plane is not best and plane.dimension <= 2:
            best_line = views[-1].line
            entries.append(
                boundary.draw_line(ax, best_line, box, label=best_name, linewidth=1, linestyle=":")
            )
        status = boundary.summary(plane, judged) if plane.has_boundary else "no boundary"
        canvas.title(ax, f"{text}\n{status}")
    canvas.legend_below(figure, entries)
    _explain_tilt(figure, rows)
    return figure


def _views(planes: Sequence[Hyperplane], rows: Points) -> tuple[list[Frame], Box]:
    """Each plane's frame, and limits that hold them all."""
    for plane in planes:
        require_plane(plane)
    views = frames(planes, rows.x)
    if rows.x.shape[1] <= 2:
        points = rows.flat()
        return [Frame(points, line) for _, line in views], boundary.flat_box(rows, views[-1].line)
    all_points = np.vstack([view.points for view in views])
    return views, canvas.evened(Box.around(all_points, views[-1].line))


def _set_up_axes(ax: Axes, rows: Points, box: Box, reference: str) -> None:
    canvas.show_box(ax, box)
    if rows.x.shape[1] <= 2:
        rows.label_flat(ax)
    else:
        ax.set(xlabel=f"across {reference}", ylabel=f"along {reference}")


def _explain_tilt(figure: Figure, rows: Points) -> None:
    if (dimension := rows.x.shape[1]) > 2:
        canvas.heading(figure, f"{dimension:,} dimensions, tilted so that each plane is edge-on")


def _angle(a: Hyperplane, b: Hyperplane) -> float:
    return math.acos(np.clip(a.normal @ b.normal, -1, 1))


def _evenly_spaced(count: int, most: int) -> Integers:
    """At most `most` of the indices below `count`, the first and last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)
