"""A layout in which each panel holds all its own text, so that a page can stack the panels.

It sizes the margins from the text alone. Constrained layout draws every tick twice to do that,
and lets one panel's labels reach under the next.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure, SubFigure
from matplotlib.layout_engine import LayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from . import lettering

# Inches. Across a phone, the small type of a panel this wide is 11 pixels high.
WIDTH = 3.6
PAD = 0.06

_TICK = 0.1  # A tick, and the space between it and its label.


class Panels(LayoutEngine):
    """Each cell of the figure's grid is a panel. `above` and `below` them, inches are kept free."""

    _adjust_compatible = _colorbar_gridspec = True
    above = below = 0.0

    def execute(self, fig: Figure) -> None:
        for axes in self._by_panel(fig).values():
            boxes = [_inches(fig, ax.get_subplotspec().get_position(fig)) for ax in axes]
            for ax, box in zip(axes, boxes, strict=True):
                _place(ax, box.padded(-0.3))
            for _ in range(2):  # Ticks and line breaks depend on the room that is left.
                _fit(axes, boxes)

    def boxes(self, figure: Figure) -> list[Bbox]:
        """Each panel, in inches, row by row."""
        cells = sorted(self._by_panel(figure), key=lambda cell: cell.num1)
        return [_inches(figure, cell.get_position(figure)) for cell in cells]

    def _by_panel(self, figure: Figure) -> dict:
        bottom, top = self.below / figure.get_figheight(), 1 - self.above / figure.get_figheight()
        figure.subplotpars.update(left=0, bottom=bottom, right=1, top=top, wspace=0, hspace=0)
        panels = defaultdict(list)
        for ax in figure.axes:
            if cell := ax.get_subplotspec():
                panels[cell.get_topmost_subplotspec()].append(ax)
        return panels


class _Ticks(NamedTuple):
    """The labels that an axis shows: where, from 0 to 1, and how wide and high in inches."""

    places: np.ndarray
    widths: np.ndarray
    height: float
    offset: float  # The height of a common factor, such as 1e6.

    @classmethod
    def of(cls, axis: Axis) -> "_Ticks":
        tick, values = axis.get_major_ticks(1)[0], np.asarray(axis.get_majorticklocs(), float)
        is_shown = axis.axes.axison and (tick.label1.get_visible() or tick.label2.get_visible())
        if not (is_shown and values.size):
            return cls(np.zeros(1), np.zeros(1), 0, 0)
        scale, formatter = axis.get_transform(), axis.get_major_formatter()
        start, end = scale.transform(axis.get_view_interval())
        places = (scale.transform(values) - start) / (end - start)
        font = tick.label1.get_fontproperties()
        inside = np.abs(places - 0.5) < 0.5 + 1e-9
        labels = np.array(formatter.format_ticks(values.tolist()))[inside].tolist()
        widths = np.array([lettering.width(label, font) for label in labels])
        height = max((lettering.height(label, font) for label in labels), default=0)
        if tick.label1.get_rotation():
            widths, height = np.full_like(widths, height), widths.max(initial=0)
        return cls(places[inside], widths, height, lettering.height(formatter.get_offset(), font))

    def collide(self, length: float) -> bool:
        gaps = np.abs(np.diff(self.places)) * length - (self.widths[1:] + self.widths[:-1]) / 2
        return bool((gaps < PAD / 2).any())


def _fit(axes: list[Axes], boxes: list[Bbox]) -> None:
    """Axes that share a panel stand one above another, with the same left and right edges."""
    if axes[0].name == "3d":
        _fit_space(axes[0], boxes[0])
        return
    ups = [_Ticks.of(ax.yaxis) for ax in axes]
    reach = _TICK * axes[0].axison + max(up.widths.max(initial=0) for up in ups) + PAD
    labels = [_wrap(ax.xaxis.label, boxes[0].width - 4 * PAD) for ax in axes]
    lengths = [box.height - label - 3 * PAD for box, label in zip(boxes, labels, strict=True)]
    left = PAD + reach + max(map(_wrap, (ax.yaxis.label for ax in axes), lengths))
    acrosses = [_spaced_ticks(ax) for ax in axes]
    overhang = max(
        (across.widths / 2 - (1 - across.places) * _box(ax).width).max(initial=PAD)
        for ax, across in zip(axes, acrosses, strict=True)
    )
    for ax, box, up, across, label in zip(axes, boxes, ups, acrosses, labels, strict=True):
        x0, x1 = box.x0 + left, box.x1 - PAD - max(overhang, PAD)
        drop = _TICK + across.height + across.offset
        is_on_top = ax.xaxis.get_label_position() == "top"
        under, over = (0, drop + label + PAD) if is_on_top else (drop + label, up.offset)
        title = max(_wrap(text, box.width - 3 * PAD) for text in _titles(ax))
        y0, y1 = box.y0 + PAD + under, box.y1 - 2 * PAD - over - title - PAD * bool(title)
        _place(ax, Bbox.from_extents(x0, y0, max(x1, x0 + PAD), max(y1, y0 + PAD)))

        # Given their places, matplotlib does not measure every tick again to find them.
        inner = _box(ax)
        side = Bbox.from_extents(box.x0, box.y0 + label, box.x1, box.y1)
        ax.yaxis.set_label_coords(-reach / inner.width, _within(ax.yaxis.label, inner, side))
        level = 1 + (drop + PAD) / inner.height if is_on_top else -(drop + PAD / 2) / inner.height
        ax.xaxis.set_label_coords(_within(ax.xaxis.label, inner, box), level)
        for text in _titles(ax):
            text.set_position((_within(text, inner, box), 1 + over / inner.height))


def _fit_space(ax: Axes, box: Bbox) -> None:
    """3-D axes place their own labels, and need a rim for them."""
    title = max(_wrap(text, box.width - 3 * PAD) for text in _titles(ax))
    _place(ax, Bbox.from_extents(box.x0, box.y0, box.x1, box.y1 - title + 0.2).padded(-0.35))
    for text in _titles(ax):
        text.set_x(_within(text, _box(ax), box))


def _titles(ax: Axes) -> list[Text]:
    return [text for text in ax.get_children() if isinstance(text, Text) and text not in ax.texts]


def _spaced_ticks(ax: Axes) -> _Ticks:
    """Labels that would run together are thinned, or turned if each of them matters."""
    ticks, locator = _Ticks.of(ax.xaxis), ax.xaxis.get_major_locator()
    if ticks.collide(_box(ax).width) and isinstance(locator, MaxNLocator):
        locator.set_params(nbins=3)
        ticks = _Ticks.of(ax.xaxis)
    if ticks.collide(_box(ax).width):
        ax.tick_params("x", labelrotation=90)
        ticks = _Ticks.of(ax.xaxis)
    return ticks


def _wrap(text: Text, room: float) -> float:
    """Break it into lines, and return their height."""
    text.set_text(lettering.wrapped(text.get_text(), text.get_fontproperties(), room))
    return lettering.height(text.get_text(), text.get_fontproperties())


def _within(text: Text, inner: Bbox, box: Bbox) -> float:
    """Its usual place along the axes, from 0 to 1, or the nearest that keeps it in the panel."""
    share = {"left": 0, "center": 0.5, "right": 1}[text.get_horizontalalignment()]
    along = int(text.get_rotation() == 90)
    width = lettering.width(text.get_text(), text.get_fontproperties())
    start, length = inner.p0[along], inner.size[along]
    least, most = box.p0[along] + PAD + share * width, box.p1[along] - PAD - (1 - share) * width
    return (min(max(start + share * length, least), most) - start) / length


def _inches(figure: Figure | SubFigure, box: Bbox) -> Bbox:
    return Bbox(box.get_points() * figure.bbox.size / figure.dpi)


def _box(ax: Axes) -> Bbox:
    return _inches(ax.figure, ax.get_position())


def _place(ax: Axes, box: Bbox) -> None:
    ax.set_position(Bbox(box.get_points() * ax.figure.dpi / ax.figure.bbox.size))
    ax.set_in_layout(True)  # Or a figure that is cropped on saving would leave it out.
