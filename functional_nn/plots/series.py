"""A line for each method, with the axes and the legend that go with it."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from ..errors import InputError
from . import canvas, style
from .layout import WIDTH

MOST_NAMED = 12  # More lines than there are colours could not be told apart.

_UNNAMED = style.Look("#B5B5B5", ".", "-")
_MOST_MARKERS = 8


def axes(ax: Axes | None, figure: Figure | None, height: float = 2.5) -> Axes:
    """The caller's axes, or the only ones of a figure."""
    if ax is None:
        return canvas.prepare(figure, WIDTH, height).add_subplot()
    if figure is not None:
        raise InputError("Give ax or figure, not both.")
    return ax


def look(rank: int) -> style.Look:
    """A method looks the same in every figure."""
    return style.look(rank) if rank < MOST_NAMED else _UNNAMED


def epochs(values: np.ndarray) -> np.ndarray:
    return np.arange(1, len(values) + 1)


def draw(
    ax: Axes,
    curves: Mapping[str, tuple[np.ndarray, np.ndarray]],
    label: Callable[[str], str] = canvas.name,
) -> list[Artist]:
    """Draw each name's (x, y), the first on top, and return the legend's entries."""
    lines: list[Artist] = []
    for rank, (name, (x, y)) in enumerate(curves.items()):
        (line,) = ax.plot(x, y, **look(rank)._asdict(), label=label(name), linewidth=1.3)
        line.set(markersize=4, markevery=_marked(y, rank), zorder=3 - rank / len(curves))
        lines.append(line)
    style.tidy(ax)
    if others := len(lines[MOST_NAMED:]):
        return [*lines[:MOST_NAMED], Line2D([], [], color=_UNNAMED.color, label=f"{others} more")]
    return lines


def visible(entries: Sequence[Any]) -> list[Artist]:
    """Without the lines of methods that have nothing to show in these axes."""
    return [line for line in entries if not line.axes or np.isfinite(line.get_ydata()).any()]


def _marked(y: np.ndarray, rank: int) -> list[bool]:
    """A few points, staggered by rank, and any that no line would show for lack of neighbours."""
    step = 1 if len(y) < 2 * _MOST_MARKERS else math.ceil(len(y) / _MOST_MARKERS)
    missing = np.pad(~np.isfinite(y), 1, constant_values=True)
    staggered = np.arange(len(y)) % step == rank * math.ceil(step / 5) % step
    return (staggered | (missing[:-2] & missing[2:])).tolist()


def ring(ax: Axes, x: ArrayLike, y: ArrayLike, label: str) -> Line2D:
    (rings,) = ax.plot(x, y, "o", label=label, color=style.INK, zorder=4)
    rings.set(markersize=9, markerfacecolor="none", markeredgewidth=0.7)
    return rings


def hollow(ax: Axes, points: Sequence[tuple[np.ndarray, np.ndarray]], label: str) -> list[Artist]:
    """Empty the markers at some (x, y) of each line. Gives the legend's entry, if there are any."""
    empty: dict[str, Any] = {"linestyle": "", "markersize": 4.5, "markerfacecolor": "white"}
    if not any(len(x) for x, _ in points):
        return []
    for rank, (x, y) in enumerate(points):
        ax.plot(x, y, color=look(rank).color, marker=look(rank).marker, zorder=3.5, **empty)
    return [Line2D([], [], color=style.MUTED, marker="o", label=label, **empty)]


def level(ax: Axes, value: float, label: str = "") -> Line2D:
    """A value to read the lines against."""
    return ax.axhline(value, color=style.MUTED, linestyle=":", linewidth=1, label=label, zorder=1)


def epoch_axis(ax: Axes, count: int) -> None:
    room = max(0.3, 0.02 * count)
    ax.set(xlabel="epoch", xlim=(1 - room, count + room))
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def log_axis(ax: Axes, which: Literal["x", "y"], values: np.ndarray) -> None:
    """A logarithmic axis around `values`, with plain numbers, which draw faster than powers."""
    shown = values[np.isfinite(values) & (values > 0)].astype(float)
    low, high = (shown.min(), shown.max()) if shown.size else (1, 1)
    decades = math.log10(high) - math.log10(low)
    room = max(1.3, 10 ** (0.04 * decades))
    ax.set(**{f"{which}lim": (low / room, high * room)})
    ax.set(**{f"{which}scale": "log"})
    steps = (1, 2, 5) if decades < 1.5 else (1, 3) if decades < 2.5 and which == "x" else (1,)
    axis = ax.xaxis if which == "x" else ax.yaxis
    axis.set(major_locator=LogLocator(subs=steps, numticks=7), minor_locator=NullLocator())
    axis.set_major_formatter("{x:g}")


def near(baseline: float, low: float, high: float) -> tuple[float, float] | None:
    """Limits for an unbounded score, if a run that blows up would squash the others."""
    reach = 1.1 * max(1, abs(baseline))
    least, most = max(low, baseline - reach), min(high, baseline + reach)
    if (least, most) == (low, high) or not least < most:
        return None
    return least - 0.04 * (most - least), most + 0.04 * (most - least)


def in_percent(axis: Axis) -> None:
    """With no label beyond 0% or 100%, where the axis may reach to leave room."""
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(
        lambda share, _: f"{100 * share:g}%" if 0 <= round(share, 9) <= 1 else ""
    )


def legend(ax: Axes, entries: Sequence[Artist], owns_figure: bool) -> None:
    """Below, in a figure that grows to hold it; or beside axes that are the caller's."""
    if not entries:
        return
    if owns_figure:
        assert isinstance(ax.figure, Figure)
        canvas.legend_below(ax.figure, entries)
    else:
        canvas.legend_beside(ax, entries)
