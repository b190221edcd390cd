"""A figure as a PNG file, and cut into the panels that the page lays out."""

import functools
import io
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from PIL import Image

from ..parallel.threads import pool
from ..plots import canvas
from ..plots.layout import WIDTH

_DPI = 180
# matplotlib's own font, then those that systems have for the scripts that it lacks.
_FONTS = (
    *("DejaVu Sans", "Noto Sans CJK JP", "WenQuanYi Micro Hei", "Arial Unicode MS"),
    *("Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
)


class Picture(NamedTuple):
    """`png` is the whole figure. The page shows the rest, and each image is one panel wide."""

    png: bytes
    panels: list[bytes]
    heading: str = ""
    legend: bytes = b""


Drawings = dict[str, Callable[..., object]]  # By their files' names. Each takes `figure=`.


def pictures_of(drawings: Drawings) -> dict[str, Picture]:
    """Each is compressed on another core while the next is drawn."""
    with pool(1) as submit:
        cut = {name: submit(_cut, *_drawn(draw)) for name, draw in drawings.items()}
        return {name: future.result() for name, future in cut.items()}


def _drawn(draw: Callable[..., object]) -> tuple[Figure, Image.Image]:
    with matplotlib.rc_context(_settings()), warnings.catch_warnings():
        # A character that every font lacks is drawn as a box; the page has the same name as text.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure = Figure(dpi=_DPI)
        surface = FigureCanvasAgg(figure)
        draw(figure=figure)
        surface.draw()  # Without the trial drawing that savefig makes first.
    return figure, Image.fromarray(np.asarray(surface.buffer_rgba())).convert("RGB")


@functools.cache
def _settings() -> dict[Any, Any]:
    """The user's own, such as TeX or a dark background, are not the report's."""
    installed = set(fontManager.get_font_names())
    fonts = [name for name in _FONTS if name in installed]
    defaults = {k: v for k, v in matplotlib.rcParamsDefault.items() if not k.startswith("backend")}
    # The page scales the picture, so fitting letters to its pixels would only cost time.
    return defaults | {"font.family": fonts, "text.hinting": "no_hinting"}


def _cut(figure: Figure, image: Image.Image) -> Picture:
    layout, whole = canvas.panels_of(figure), _png(image)
    boxes = layout.boxes(figure)
    if len(boxes) == 1:
        return Picture(whole, [whole])

    def part(left: float, bottom: float, right: float, top: float) -> bytes:
        x0, y0, x1, y1 = (round(_DPI * inches) for inches in (left, bottom, right, top))
        return _png(image.crop((x0, max(0, image.height - y1), x1, image.height - y0)))

    left = (figure.get_figwidth() - WIDTH) / 2
    legend = part(left, 0, left + WIDTH, layout.below) if layout.below else b""
    return Picture(whole, [part(*box.extents) for box in boxes], figure.get_suptitle(), legend)


def _png(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "png", compress_level=3, dpi=(_DPI, _DPI))
    return file.getvalue()
