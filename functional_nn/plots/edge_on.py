"""A plane of any dimension seen edge-on, as a line, with its distances and largest weights."""

import math

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from ..geometry.hyperplane import Hyperplane
from ..geometry.outlines import Box
from ..geometry.validation import Floats
from ..geometry.views import Frame, frames, project
from ..sparse.matrices import deviations
from . import boundary, canvas, style
from .points import Points

ACROSS = "signed distance from the plane"
ALONG = "direction of most remaining variance"

_EDGE = Hyperplane([1, 0], 0)  # Any plane in its edge-on view: the line at distance 0.
_THIN_MARGIN = 0.01  # A margin below this share of the axis would vanish on a linear scale.
_MOST_WEIGHTS = 12
_WEIGHTS_HEIGHT = 3.4  # Inches.


def edge_frame(plane: Hyperplane, rows: Points) -> Frame:
    """The edge-on view, or the first two principal components if there is no boundary."""
    if not plane.has_boundary:
        return frames([plane], rows.x)[0]
    points = project(plane, rows.x)
    if np.ptp(points[:, 1]) < 1e-12 * np.abs(points[:, 0]).max():
        points[:, 1] = 0  # Only rounding is left, which an axis would magnify.
    return Frame(points, _EDGE)


def draw(ax: Axes, plane: Hyperplane, rows: Points) -> list[Artist]:
    """Draw the rows in the edge-on view, and return the legend's entries."""
    frame = edge_frame(plane, rows)
    box = Box.around(frame.points, frame.line)
    canvas.show_box(ax, box, shape=None)
    if plane.has_boundary:
        ax.set(xlabel=ACROSS, ylabel=ALONG)
    else:
        ax.set(xlabel="first principal component", ylabel="second principal component")

    margin = boundary.margin_of(plane, rows)
    if 0 < margin < _THIN_MARGIN * box.size[0]:
        linear_limit = 10.0 ** math.floor(math.log10(margin))
        farthest = np.abs(frame.points[:, 0]).max()
        reach = farthest * (farthest / linear_limit) ** 0.07
        box = Box(np.array([-reach, box.low[1]]), np.array([reach, box.high[1]]))
        ax.set_xscale("symlog", linthresh=linear_limit, linscale=0.7)
        ax.set_xticks(_symlog_ticks(linear_limit, reach))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.set(xlim=(-reach, reach), xlabel=f"{ACROSS} (logarithmic beyond ±{linear_limit:g})")
    return boundary.draw(ax, plane, rows, frame, box)


def _symlog_ticks(linear_limit: float, reach: float) -> Floats:
    """0, and two powers of ten on each side: more would run together."""
    top, bottom = math.floor(math.log10(reach)), round(math.log10(linear_limit))
    stride = math.ceil((top - bottom + 1) / 2)
    powers = 10.0 ** np.array([top - stride, top])
    return np.concatenate([-powers, [0], powers])


def draw_distances(ax: Axes, main_ax: Axes, plane: Hyperplane, rows: Points) -> None:
    """Draw each class's histogram of distances, on the horizontal scale of `main_ax`."""
    scale = main_ax.xaxis.get_transform()
    low, high = scale.transform(np.array(main_ax.get_xlim()))
    width = (high - low) / np.clip(2 * math.sqrt(len(rows.y)), 20, 80)
    # The bars start at the margin on each side, so that none straddles the plane or fills the gap.
    (gap,) = scale.transform(np.array([0.999 * boundary.margin_of(plane, rows)]))
    right, left = np.arange(gap, high + width, width), -np.arange(gap, width - low, width)
    edges = scale.inverted().transform(np.union1d(left, right))
    distance = plane.distance(rows.x)
    for label in (0, 1):
        counts, _ = np.histogram(distance[rows.y == label], edges)
        color = style.look(label).color
        ax.stairs(counts, edges, fill=True, color=color, alpha=0.35, gid=f"distances-{label}")
        ax.stairs(np.where(counts, counts, np.nan), edges, color=color, linewidth=1)
    ax.axvline(0, color=style.INK, linewidth=1.3)
    ax.set_ylabel("rows")
    ax.locator_params(axis="y", nbins=3, integer=True)
    style.tidy(ax)
    ax.tick_params(labelbottom=False)


def draw_weights(ax: Axes, plane: Hyperplane, rows: Points) -> None:
    """Draw the largest weights per standard deviation, so that units do not set the order."""
    effect = plane.normal * deviations(rows.x)
    largest = np.argsort(-np.abs(effect), kind="stable")[:_MOST_WEIGHTS]
    names, heights = canvas.listed([rows.features[column] for column in largest])
    largest = largest[heights.cumsum() <= _WEIGHTS_HEIGHT]  # Fewer bars, if their names are long.
    names, heights = names[: len(largest)], heights[: len(largest)]
    places, total = canvas.middles(heights), heights.sum()
    colors = [style.look(int(value > 0)).color for value in effect[largest]]
    ax.barh(places, effect[largest], height=0.18 * total / _WEIGHTS_HEIGHT, color=colors)
    ax.set_yticks(places, names)
    ax.set(ylim=(total, 0), xlabel="relative weight, per std. dev.")
    ax.axvline(0, color=style.INK, linewidth=0.8)
    ax.locator_params(axis="x", nbins=4)
    style.tidy(ax)
    ax.spines["left"].set_visible(False)
    ax.tick_params(left=False)
    partial_title = f"The {len(largest)} largest of {plane.dimension:,} weights"
    canvas.title(ax, partial_title if len(largest) < plane.dimension else "Weights")
