"""Measuring and wrapping text, in inches, without drawing it."""

import functools
import textwrap

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

_LINE = 1.25  # In font sizes.
_HINTING = 1.03  # Letters that are fitted to pixels can come out this much wider.


def font(size: str) -> FontProperties:
    return FontProperties(size=size)


def width(text: str, font: FontProperties) -> float:
    return max(_line_width(line, font.copy()) for line in text.split("\n"))


@functools.lru_cache(4096)
def _line_width(line: str, font: FontProperties) -> float:
    points = text_to_path.get_text_width_height_descent(line, font, False)[0] if line else 0
    return _HINTING * points / 72


def height(text: str, font: FontProperties) -> float:
    return len(text.splitlines()) * _LINE * font.get_size_in_points() / 72


def wrapped(text: str, font: FontProperties, room: float) -> str:
    """With no line wider than `room`. A word is broken only if it is wider by itself."""
    return "\n".join(_wrapped_line(line, font, room) for line in text.split("\n"))


def _wrapped_line(line: str, font: FontProperties, room: float) -> str:
    text, characters = line, len(line)
    if characters * _LINE * font.get_size_in_points() / 72 < room:  # No letter is that wide.
        return line
    while characters > 1 and (taken := width(text, font)) > room:
        longest = max(map(len, text.split("\n")))
        characters = max(1, min(longest - 1, round(1.1 * longest * room / taken)))
        text = textwrap.fill(line, characters)
    return text
