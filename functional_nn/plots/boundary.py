"""A plane seen as a line: its two sides, its margin and its normal."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D

from ..geometry.hyperplane import Hyperplane
from ..geometry.outlines import Box
from ..geometry.validation import Floats
from ..geometry.views import Frame
from . import canvas, style
from .points import Points

TINT = 0.09  # The opacity of a class's region.


def flat_frame(plane: Hyperplane, rows: Points) -> Frame:
    """The frame of a 1-D or 2-D plane, which needs no projection."""
    weights = np.pad(plane.weights, (0, 2 - plane.dimension))
    return Frame(rows.flat(), Hyperplane(weights, plane.threshold))


def flat_box(rows: Points, line: Hyperplane | None = None) -> Box:
    """The axis limits for rows of one or two columns."""
    box = Box.around(rows.flat(), line)
    if rows.x.shape[1] == 2:
        return canvas.evened(box)
    return Box(np.array([box.low[0], -0.7]), np.array([box.high[0], len(rows.classes) - 0.3]))


def margin_of(plane: Hyperplane, rows: Points) -> float:
    """The plane's margin; 0 unless it has a boundary and every row is right."""
    if rows.wrong.size or not plane.has_boundary:
        return 0
    return max(plane.margin(rows.x, rows.y), 0)


def summary(plane: Hyperplane, rows: Points) -> str:
    """The count of mistakes and any margin, for a title."""
    if not plane.has_boundary:
        only_class = canvas.name(rows.classes[rows.predicted[0]])
        return f"No boundary, as every weight is 0: all rows are called {only_class}"
    margin = margin_of(plane, rows)
    return rows.tally + (f", margin {margin:.3g}" if margin else "")


def draw(
    ax: Axes, plane: Hyperplane, rows: Points, frame: Frame, box: Box, scale: float = 1
) -> list[Artist]:
    """Draw `rows` and `plane` as `frame` shows them, and return the legend's entries."""
    line = frame.line
    fill_sides(ax, line, box)
    entries = rows.draw(ax, frame.points, scale)
    if line.has_boundary:
        entry = draw_line(ax, line, box, label="boundary", linewidth=1.3)
        if not box.section(line).size:
            entry.set_label("boundary (out of view)")
        entries.append(entry)
    if margin := margin_of(plane, rows):
        offset = line.threshold / (line.weights @ line.normal)
        for side in (-margin, margin):
            edge = Hyperplane(line.normal, offset + side)
            entry = draw_line(ax, edge, box, label="margin", linewidth=0.8, linestyle="--")
        entries += [entry, rows.ring(ax, frame.points[plane.support(rows.x, rows.y)], scale)]
    return entries


def fill_sides(ax: Axes, line: Hyperplane, box: Box, labels: tuple[int, int] = (0, 1)) -> None:
    """Tint the negative and positive sides of `line` as the two classes in `labels`."""
    for label, side in zip(labels, box.sides(line), strict=True):
        fill(ax, side, label)


def fill(ax: Axes, corners: Floats, label: int, *, outlined: bool = False) -> None:
    """Tint the polygon in which the model answers `label`."""
    if corners.size:
        tint = to_rgba(style.look(label).color, TINT)
        edge = style.MUTED if outlined else "none"
        ax.fill(*corners.T, facecolor=tint, edgecolor=edge, linewidth=0.8, gid=f"region-{label}")


def draw_line(
    ax: Axes, line: Hyperplane, box: Box, *, label: str, linewidth: float, linestyle: str = "-"
) -> Line2D:
    (drawn,) = ax.plot(*box.section(line).T, color=style.INK, label=label, gid=label)
    drawn.set(linewidth=linewidth, linestyle=linestyle, zorder=3.5)
    return drawn


def draw_normal(ax: Axes, frame: Frame, box: Box) -> list[Artist]:
    """Draw an arrow into class 1 where the rows leave most room, and return its legend entry."""
    ends = box.section(frame.line)
    if not ends.size:
        return []
    # The axes' scales can differ, so the right angle is made in page coordinates.
    to_page = np.array([1, canvas.SHAPE]) / box.size
    arrow = 0.1 * Hyperplane(frame.line.weights / to_page).normal / to_page
    starts = np.linspace(ends[0], ends[1], 11)[2:-2]

    def room(start: Floats) -> float:
        inside = np.minimum(start + arrow - box.low, box.high - start - arrow) * to_page
        gaps = np.linalg.norm((frame.points - start - 0.6 * arrow) * to_page, axis=1)
        return min(gaps.min(), 2 * inside.min())

    start = max(starts, key=room)
    arrow_style = {"arrowstyle": "-|>", "color": style.INK, "shrinkA": 0, "shrinkB": 0}
    ax.annotate(
        "", start + arrow, start, arrowprops=arrow_style, annotation_clip=False, gid="normal"
    )
    return [Line2D([], [], color=style.INK, marker=r"$\rightarrow$", ms=11, ls="", label="normal")]
