"""How each layer's update relates to the true gradient, over training."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..comparison.comparison import Comparison
from ..errors import InputError, unknown
from ..training.run import Run
from . import canvas, series

History = Mapping[str, Any]

_LABELS = {
    "angle": "angle to gradient",
    "norm_ratio": "norm ratio",
    "signal_to_noise": "signal to noise",
    "feedback_angle": "angle of W to B",
}
_RATIOS = ("norm_ratio", "signal_to_noise")
_MOST_LAYERS = 4


def layer_diagnostics(
    source: Comparison | Run | History | Mapping[str, Run | History],
    *,
    measure: str | None = None,
    layer: int | None = None,
    ax: Axes | None = None,
    figure: Figure | None = None,
) -> Axes:
    """Draw the measures of `fnn.diagnostics` by epoch, with a panel for each measure and layer.

    A layer is an array of weights. Of a run or a comparison, each title gives its path.

    Args:
        source: a comparison of networks, a run or its history, or several by name. A run
            needs an observer, such as `observe=fnn.diagnostics.everything`.
        measure: "angle", "norm_ratio", "signal_to_noise" or "feedback_angle". If None, each that
            was recorded and has a finite value.
        layer: the layer to draw, counted from 1. If None, at most four, evenly spread.
        ax: axes to draw the first panel alone on, in place of `figure`.
        figure: an empty figure to fill and resize; a new pyplot figure if None.

    Returns:
        The axes of the first panel.

    Example:
        A history has a row per epoch and a column per layer.

        >>> history = {"angle": np.array([[90, 0], [60, 0], [45, 0]])}
        >>> ax = fnn.plots.layer_diagnostics(history, figure=fnn.plots.style.figure())
        >>> [panel.get_title(loc="left") for panel in ax.figure.axes]
        ['layer 1 of 2', 'layer 2 of 2']
    """
    runs, paths = _by_name(source), _shared_paths(source)
    measures = _measures(runs, measure)
    depth = max(np.shape(run[name])[1] for run in runs.values() for name in measures if name in run)
    if layer is not None and layer not in range(1, depth + 1):
        raise InputError(f"The model has layers 1 to {depth}, not {layer!r}.")
    default_layers = np.linspace(1, depth, min(depth, _MOST_LAYERS)).round().astype(int).tolist()
    layers = default_layers if layer is None else [layer]

    if ax is None:
        figure = canvas.prepare(figure, series.WIDTH * len(layers), 2.2 * len(measures))
        grid = figure.subplots(len(measures), len(layers), sharey="row", squeeze=False)
    else:
        grid = np.array([[series.axes(ax, figure)]])
    for panels, name in zip(grid, measures, strict=False):
        for panel, number in zip(panels, layers, strict=False):
            entries = _draw(panel, runs, name, number)
            path = f": {_shortened(paths[number - 1])}" if len(paths) == depth else ""
            canvas.wrapped_title(panel, f"layer {number} of {depth}{path}")
        _set_row_scale(panels, name)
    if list(runs) != [""]:
        series.legend(grid[0, 0], entries, ax is None)
    return grid[0, 0]


def _by_name(source: Comparison | Run | History) -> Mapping[str, History]:
    """Each run's history by name. A lone history gets the name "", and no legend."""
    if isinstance(source, Comparison):
        return {result.name: result.diagnostics for result in source.results}
    if isinstance(source, Run):
        return {"": source.history}
    if not isinstance(source, Mapping):
        raise InputError(f"Give a comparison or a run, not a {type(source).__name__}.")
    if all(isinstance(value, Mapping | Run) for value in source.values()):
        return {str(name): r.history if isinstance(r, Run) else r for name, r in source.items()}
    return {"": source}


def _shared_paths(source: Any) -> Sequence[str]:
    """Of the layers, if all runs have the same. A bare history has none."""
    owners = source.results if isinstance(source, Comparison) else [source]
    owners = list(source.values()) if isinstance(source, Mapping) else owners
    found = {tuple(getattr(owner, "weight_paths", ())) for owner in owners} - {()}
    return found.pop() if len(found) == 1 else ()


def _shortened(path: str) -> str:
    """Flax and our adapters begin every path alike."""
    return canvas.name(path.removeprefix("params/"))


def _measures(runs: Mapping[str, History], wanted: str | None) -> list[str]:
    """The measures to draw: `wanted`, or else each that has a finite value in some run."""
    recorded = [(name, run[name]) for name in _LABELS for run in runs.values() if name in run]
    if not recorded:
        raise InputError(
            "No diagnostics were recorded. Compare with hidden layers, or fit with "
            "observe=fnn.diagnostics.everything."
        )
    if any(np.ndim(values) != 2 for _, values in recorded):
        raise InputError("Give one run's history, with a row per epoch. Of a sweep, take one run.")
    if wanted is None:
        finite = [name for name, values in recorded if np.isfinite(values).any()]
        return list(dict.fromkeys(finite)) or [recorded[0][0]]
    if wanted not in dict(recorded):
        raise unknown("recorded measure", wanted, dict(recorded))
    return [wanted]


def _draw(ax: Axes, runs: Mapping[str, History], measure: str, layer: int) -> list[Artist]:
    """Draw a line for each run in one panel, and return the legend's entries."""
    curves = {}
    for name, run in runs.items():
        values = np.asarray(run.get(measure, [[]]), float)[:, layer - 1 : layer].ravel()
        # A logarithmic axis has no place for a layer that does not move, or has no noise.
        shown = np.isfinite(values) & ((values > 0) | (measure not in _RATIOS))
        curves[name] = series.epochs(values), np.where(shown, values, np.nan)
    entries = series.draw(ax, curves)
    series.epoch_axis(ax, max(len(run.get(measure, ())) for run in runs.values()))
    if all(np.isnan(values).all() for _, values in curves.values()):
        ax.text(0.5, 0.5, "not defined here", ha="center", size="small", transform=ax.transAxes)
    return entries


def _set_row_scale(panels: np.ndarray, measure: str) -> None:
    """One scale for a row of panels, with a line at a ratio of 1 or a right angle."""
    reference = 1 if measure in _RATIOS else 90
    values = np.concatenate([[reference], *(line.get_ydata() for p in panels for line in p.lines)])
    first = panels[0]
    if measure in _RATIOS:
        series.log_axis(first, "y", values)
    else:
        top = np.nanmax(values)
        first.set_yticks(range(0, 181, 30 if top < 130 else 45))
        first.set_ylim(-5, top + 8)
        first.yaxis.set_major_formatter("{x:g}°")
    for panel in panels:
        panel.set_ylabel(_LABELS[measure])
        panel.tick_params(labelleft=True)
        series.level(panel, reference)
