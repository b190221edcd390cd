"""The moments that the player stops at, and the error curve over them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .drawing import Ruler, ruler
from .marks import Problem
from .readings import Reading

_TICKS_APART = 0.12  # Of the axis.


class Timeline(NamedTuple):
    """Moments are evenly spaced across, so the start of training, which has most, is stretched."""

    epochs: np.ndarray  # of each moment
    curves: list[np.ndarray]  # for each run, points as shares of the two axes
    across: Ruler
    up: Ruler


def timeline(problem: Problem, readings: Sequence[Reading]) -> Timeline:
    """Runs are aligned by epoch, at which all have seen the same rows as often."""
    epochs = np.unique(np.concatenate([reading.track.epochs for reading in readings]))
    shares = np.linspace(0, 1, len(epochs))
    errors = np.concatenate([reading.errors for reading in readings])
    top = np.fmax.reduce(errors, initial=0)
    if problem.classes and problem.is_labelled:
        top = 1.05 * max(top, 0.1)
        up = ruler("wrong", 0, 100 * top, "%")
    else:  # A run that blows up must not flatten the others.
        ends = np.fmax.reduce([*(reading.errors[0] for reading in readings), 0])
        top = 1.05 * min(top, 2 * np.fmax(ends, readings[0].errors[-1])) or 1
        up = ruler("RMSE" if problem.is_labelled else "RMS output", 0, top)
    curves = [
        np.column_stack(
            [np.interp(track.epochs, epochs, shares), np.minimum(errors, 9 * top) / top]
        )
        for track, errors, *_ in readings
    ]
    curves = [curve[np.isfinite(curve[:, 1])] for curve in curves]
    across = Ruler("epoch", _ticks(epochs, shares))
    return Timeline(epochs, curves, across, Ruler(up.name, up.ticks[1:]))  # The axes share a 0.


def _ticks(epochs: np.ndarray, shares: np.ndarray) -> list[tuple[float, str]]:
    """The two ends, and between them the roundest numbers that have room."""
    ticks = [(0.0, "0"), (1.0, f"{epochs[-1]:g}")]
    for epoch in np.outer([1, 5, 2], 10.0 ** np.arange(-4, 7)).ravel():
        share = float(np.interp(epoch, epochs, shares))
        if epoch >= epochs[1] and all(abs(share - other) > _TICKS_APART for other, _ in ticks):
            ticks.append((share, f"{epoch:g}"))
    return sorted(ticks)
