"""The picture of one hyperplane, in any dimension."""

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from ..errors import InputError
from ..geometry.hyperplane import Hyperplane
from . import boundary, canvas, edge_on, space
from .layout import WIDTH
from .points import Names, Points


def hyperplane(
    plane: Hyperplane,
    x: ArrayLike,
    y: ArrayLike,
    *,
    ax: Axes | None = None,
    figure: Figure | None = None,
    feature_names: Names = None,
    class_names: Names = None,
) -> Axes:
    """Draw a plane among labelled rows, each at its signed distance from it.

    Mistakes are crossed; if there are none, the margin and its support rows are marked. Above two
    dimensions the main view shows the plane edge-on. Beside it goes a 3-D view or, above three
    dimensions, histograms of the distances and the largest weights.

    Args:
        plane: the plane to draw.
        x: a table with a column per weight.
        y: each row's true class, 0 or 1.
        ax: axes to draw the main view alone on, in place of `figure`. 3-D axes get the 3-D view.
        figure: an empty figure to fill and resize; a new pyplot figure if None.
        feature_names: a name for each column. If None, a data frame's column names, or x1, x2, ...
        class_names: a name for each class. If None, "class 0", "class 1".

    Returns:
        The axes of the main view.

    Example:
        >>> x, y = [[0, 0], [0, 1], [3, 0], [3, 1]], [0, 0, 1, 1]
        >>> plane = fnn.geometry.Hyperplane([1, 0], 1)
        >>> ax = fnn.plots.hyperplane(plane, x, y, figure=fnn.plots.style.figure())
        >>> ax.get_title(loc="left")
        '0 of 4 rows wrong, margin 1'
    """
    require_plane(plane)
    rows = Points.checked(x, y, feature_names, class_names).judged_by(plane)
    if ax is None:
        return whole_picture(figure, plane, rows).axes[0]
    if figure is not None:
        raise InputError("Give ax or figure, not both.")
    if ax.name == "3d" and plane.dimension != 3:
        raise InputError(f"3-D axes cannot show {plane.dimension} dimensions. Pass ordinary axes.")
    canvas.legend_beside(ax, _main_view(ax, plane, rows))
    return ax


def require_plane(plane: object) -> None:
    if not isinstance(plane, Hyperplane):
        raise InputError(
            f"Expected a Hyperplane, not {type(plane).__name__}. Use separate(x, y).plane, "
            "soft_margin(x, y) where that is None, or Hyperplane.from_neuron(params[-1])."
        )


def whole_picture(figure: Figure | None, plane: Hyperplane, rows: Points) -> Figure:
    """Draw the main view, as the figure's first axes, and the side panels for its dimension."""
    if plane.dimension <= 2 or not plane.has_boundary:
        figure, ax = canvas.single(figure, 2.0 if plane.dimension == 1 else 3.0)
        entries = _main_view(ax, plane, rows)
    elif plane.dimension == 3:
        figure = canvas.prepare(figure, 2 * WIDTH, WIDTH)
        entries = _main_view(figure.add_subplot(1, 2, 1), plane, rows)
        space.draw(figure.add_subplot(1, 2, 2, projection="3d"), plane, rows)
    else:
        figure = canvas.prepare(figure, 2 * WIDTH, 4.2)
        grid = figure.add_gridspec(1, 2)
        left = grid[0].subgridspec(2, 1, height_ratios=(1, 2.6), hspace=0)
        ax = figure.add_subplot(left[1])
        entries = edge_on.draw(ax, plane, rows)
        above = figure.add_subplot(left[0], sharex=ax)
        edge_on.draw_distances(above, ax, plane, rows)
        canvas.title(above, f"{plane.dimension:,} dimensions\n{boundary.summary(plane, rows)}")
        edge_on.draw_weights(figure.add_subplot(grid[1]), plane, rows)
    canvas.legend_below(figure, entries)
    return figure


def _main_view(ax: Axes, plane: Hyperplane, rows: Points) -> list[Artist]:
    """Draw it, and return the legend's entries."""
    if ax.name == "3d":
        entries = space.draw(ax, plane, rows)
    elif plane.dimension > 2:
        entries = edge_on.draw(ax, plane, rows)
    else:
        frame = boundary.flat_frame(plane, rows)
        box = boundary.flat_box(rows, frame.line)
        canvas.show_box(ax, box, canvas.SHAPE if plane.dimension == 2 else None)
        rows.label_flat(ax)
        entries = boundary.draw(ax, plane, rows, frame, box)
        if plane.dimension == 2:
            entries += boundary.draw_normal(ax, frame, box)
    canvas.title(ax, boundary.summary(plane, rows))
    return entries
