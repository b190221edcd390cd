"""The units of a panel, and the form in which its numbers reach the script."""

import base64
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...geometry.outlines import Box

SIZE = np.array([4000, 3000])  # Of a panel. Positions are whole numbers, up from the bottom left.

_FARTHEST = 30_000  # Well outside a panel, and within 16 bits.


class Ruler(NamedTuple):
    """An axis: its name, and the text at some shares of its length."""

    name: str
    ticks: Sequence[tuple[float, str]] = ()


@dataclass(frozen=True)
class View:
    """One way to see the runs.

    Args:
        name: in the menu.
        note: how to read it.
        marks: which of the marks it shows.
        positions: where they are before a frame shifts them.
        drawings: for each run, packed arrays whose first axis is the frame. A mark moves by its
            "shifts": upwards, or across the line if there are "lines". The regions of the classes
            are "planes" or "runs", and a regression's fit is "curves".
        rulers: across and up, if the axes stand still.
        sides: the classes on the two sides of the line, if it is between two.
    """

    name: str
    note: str
    marks: np.ndarray
    positions: np.ndarray
    drawings: list[dict[str, str]]
    rulers: tuple[Ruler, Ruler] | None = None
    sides: tuple[int, int] | None = None


def packed(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(np.ascontiguousarray(values, f"<{dtype}").tobytes()).decode()


def as_positions(values: np.ndarray) -> str:
    return packed(np.nan_to_num(values).clip(-_FARTHEST, _FARTHEST).round(), "i2")


def placed(points: np.ndarray, box: Box) -> np.ndarray:
    with np.errstate(over="ignore"):
        return (points - box.low) / box.size * SIZE


def ruler(name: str, low: float, high: float, unit: str = "") -> Ruler:
    """With two to five round numbers on it."""
    exponent = math.floor(math.log10((high - low) / 5))
    step = next(s for s in np.array([1, 2, 5, 10]) * 10.0**exponent if (high - low) / s < 5)
    values = np.arange(math.ceil(low / step), math.floor(high / step) + 1) * step
    digits = 6 if max(-low, high) < 1e5 * step else 15  # Timestamps differ in their last digits.
    ticks = [((value - low) / (high - low), f"{value:.{digits}g}{unit}") for value in values]
    crowded = sum(len(text) for _, text in ticks) > 18
    return Ruler(name, ticks[:: len(ticks) - 1] if crowded and len(ticks) > 1 else ticks)
