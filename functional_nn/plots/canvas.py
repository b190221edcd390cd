"""Figures of panels, with their names, titles and legends."""

import math
from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

from ..errors import InputError
from ..geometry.outlines import Box
from . import lettering, style
from .layout import PAD, WIDTH, Panels

SHAPE = 0.75  # An axes' height over its width.
MOST_LISTED = 34  # Classes in a legend.

_LONGEST_NAME = 120
_TITLE_WIDTH = WIDTH - 0.8  # The rest is for the axis at the left.
_LEGEND_ROWS = 18
_ON_SCREEN = 1.4  # Panels are narrow, so pyplot shows them enlarged.


def prepare(figure: Figure | None, width: float, height: float) -> Figure:
    """The caller's empty figure at this size, or else a new one that `pyplot.show` would show."""
    if figure is None:
        from matplotlib import pyplot  # Slow to import, and it picks a backend.

        figure = pyplot.figure(dpi=_ON_SCREEN * matplotlib.rcParams["figure.dpi"])
    if figure.axes:
        raise InputError("The figure already has axes. Pass an empty one, as from style.figure().")
    figure.set_size_inches(width, height)
    figure.set_layout_engine(Panels())
    return figure


def single(figure: Figure | None, height: float = 3.0) -> tuple[Figure, Axes]:
    """A figure of one axes."""
    figure = prepare(figure, WIDTH, height)
    return figure, figure.add_subplot()


def panels(figure: Figure | None, count: int, height: float = 3.1) -> tuple[Figure, list[Axes]]:
    """A figure of `count` axes in a grid."""
    columns = count if count <= 3 else 2 if count == 4 else 3 if count <= 9 else 4
    rows = math.ceil(count / columns)
    figure = prepare(figure, WIDTH * columns, height * rows)
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def name(text: str) -> str:
    """A name as typed. One that would crowd out the picture keeps its two ends."""
    half = _LONGEST_NAME // 2
    return style.literal(text if len(text) <= _LONGEST_NAME else f"{text[:half]}…{text[-half:]}")


def listed(names: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """Names to stand down the side of a panel, no two alike, and the inches that each needs."""
    font, short = lettering.font("small"), list(map(name, names))
    short = [f"{text} ({i})" if short.count(text) > 1 else text for i, text in enumerate(short, 1)]
    labels = [lettering.wrapped(text, font, WIDTH / 2) for text in short]
    return labels, np.array([lettering.height(label, font) + 0.1 for label in labels])


def middles(heights: np.ndarray) -> np.ndarray:
    """Where each of a stack of rows has its middle."""
    return heights.cumsum() - heights / 2


def evened(box: Box) -> Box:
    """`box` widened to one scale on both axes, so that angles are true.

    It stays as it is if a side would more than double, which would squash the points.
    """
    size = np.array([1, SHAPE]) * max(box.size / [1, SHAPE])
    if (size > 2 * box.size).any():
        return box
    return Box(box.low - (size - box.size) / 2, box.high + (size - box.size) / 2)


def show_box(ax: Axes, box: Box, shape: float | None = SHAPE) -> None:
    """Set the limits of `ax` to `box`, and its height over its width to `shape`."""
    ax.set(xlim=(box.low[0], box.high[0]), ylim=(box.low[1], box.high[1]), box_aspect=shape)
    ax.locator_params(nbins=6)
    style.tidy(ax)


def title(ax: Axes, text: str) -> None:
    # Without a height, matplotlib measures the ticks to find one.
    height = 1 if isinstance(ax.figure.get_layout_engine(), Panels) else None
    ax.set_title(text, loc="left", fontsize="medium", y=height)


def wrapped_title(ax: Axes, text: str) -> None:
    """For a title that may be wider than its panel."""
    title(ax, lettering.wrapped(text, lettering.font("medium"), _TITLE_WIDTH))


def heading(figure: Figure, text: str) -> None:
    """Add a line over any that the figure has. The figure grows to hold it."""
    font, layout = lettering.font("medium"), panels_of(figure)
    text = lettering.wrapped(text, font, figure.get_figwidth() - 4 * PAD)
    text = f"{text}\n{figure.get_suptitle()}".strip()
    _keep_free(figure, lettering.height(text, font) + PAD, layout.below)
    on_top = figure.transFigure + ScaledTranslation(0, -PAD, figure.dpi_scale_trans)
    figure.suptitle(text, y=1, fontsize="medium").set_transform(on_top)


def panels_of(figure: Figure) -> Panels:
    layout = figure.get_layout_engine()
    assert isinstance(layout, Panels)
    return layout


def _keep_free(figure: Figure, above: float, below: float) -> None:
    layout = panels_of(figure)
    figure.set_figheight(figure.get_figheight() + above - layout.above + below - layout.below)
    layout.above, layout.below = above, below


def legend_beside(ax: Axes, entries: Sequence[Artist]) -> None:
    """For axes that are the caller's."""
    font = lettering.font("small")
    ax.legend(
        entries,
        [lettering.wrapped(str(entry.get_label()), font, WIDTH) for entry in entries],
        loc="upper left",
        bbox_to_anchor=(1.02, 1),
        borderaxespad=0,
        ncols=math.ceil(len(entries) / _LEGEND_ROWS),
        frameon=False,
        fontsize="small",
    )


def legend_below(figure: Figure, entries: Sequence[Artist]) -> None:
    """One legend for all panels, no wider than one of them. The figure grows to hold it."""
    font = lettering.font("small")
    em, room = font.get_size_in_points() / 72, WIDTH - 2 * PAD
    unique = {str(entry.get_label()): entry for entry in entries}
    labels = np.array([lettering.wrapped(label, font, room - 2.7 * em) for label in unique])

    def width(columns: int) -> float:
        parts = np.array_split(labels, columns)
        return sum(lettering.width("\n".join(part), font) + 3.7 * em for part in parts) - em

    fitting = max((n for n in range(2, len(labels) + 1) if width(n) <= room), default=1)
    columns = math.ceil(len(labels) / math.ceil(len(labels) / fitting))
    columns = columns if width(columns) <= room else fitting
    parts = np.array_split(labels, columns)
    height = max(lettering.height("\n".join(part), font) + 0.3 * em * len(part) for part in parts)
    _keep_free(figure, panels_of(figure).above, height + em)
    figure.legend(
        unique.values(),
        labels.tolist(),
        loc="lower center",
        ncols=columns,
        frameon=False,
        fontsize="small",
        **{"handlelength": 2.2, "handletextpad": 0.5, "columnspacing": 1, "labelspacing": 0.45},
        **{"borderpad": 0, "borderaxespad": 0.6},
    )
