"""A plane among points in three dimensions."""

import math

import numpy as np
from matplotlib.artist import Artist
from matplotlib.colors import to_rgba
from mpl_toolkits.mplot3d import Axes3D
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from ..geometry.hyperplane import Hyperplane
from ..geometry.outlines import Box
from . import boundary, canvas, style
from .points import Points

_OFF_EDGE = 14  # Degrees from edge-on: the plane shows as a surface, yet its sides stay apart.
_LONGEST_LABEL = 20  # Longer names would run into each other along the edges.


def draw(ax: Axes3D, plane: Hyperplane, rows: Points) -> list[Artist]:
    """Draw the rows and the plane on 3-D axes, and return the legend's entries."""
    box = Box.around(rows.x, plane)
    ax.computed_zorder = False  # Sorting by depth could put a whole class over the crosses.
    entries = rows.draw(ax, rows.x)
    if boundary.margin_of(plane, rows):
        entries.append(rows.ring(ax, rows.x[plane.support(rows.x, rows.y)]))
    for marks in ax.collections:
        marks.set_depthshade(False)
    if (corners := box.section(plane)).size:
        surface = Poly3DCollection(
            [corners],
            facecolor=to_rgba(style.MUTED, 0.22),
            edgecolor=style.INK,
            label="boundary",
            gid="boundary",
        )
        ax.add_collection3d(surface)
        entries.append(surface)

    names = list(map(canvas.name, rows.features))
    if max(map(len, names)) > _LONGEST_LABEL:
        key = "\n".join(f"{letter}: {name}" for letter, name in zip("xyz", names, strict=True))
        ax.set_title(key, loc="left", fontsize="small")
        names = list("xyz")
    for letter, text, low, high in zip("xyz", names, *box, strict=True):
        ax.set(**{f"{letter}lim": (low, high), f"{letter}label": text})
        getattr(ax, f"{letter}axis").set_pane_color("white")
    ax.set_box_aspect((1, 1, 1), zoom=0.9)
    ax.set_proj_type("ortho")
    ax.view_init(*_viewpoint(plane.in_standard_units(box.low, box.size)))
    ax.locator_params(nbins=3)
    ax.tick_params(labelsize="small")
    return entries


def _viewpoint(plane: Hyperplane) -> tuple[float, float]:
    """An elevation and azimuth that show all three axes, with the plane nearly edge-on."""
    azimuths = [quarter + turn for quarter in (-90, 0, 90, 180) for turn in range(20, 71, 5)]

    def cost(view: tuple[int, int]) -> float:
        elevation, azimuth = np.radians(view)
        eye = [
            math.cos(elevation) * math.cos(azimuth),
            math.cos(elevation) * math.sin(azimuth),
            math.sin(elevation),
        ]
        off_edge = math.degrees(math.asin(min(1.0, abs(float(plane.normal @ eye)))))
        return abs(off_edge - _OFF_EDGE) + abs(view[0] - 20) / 5

    return min(
        ((elevation, azimuth) for elevation in range(10, 41, 5) for azimuth in azimuths), key=cost
    )
