"""The learning curves of a sweep, and its result at each rate."""

import itertools

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from ..errors import InputError, unknown
from ..parallel.runs import Runs, label
from . import canvas, series

_PREFERRED = ("validation_accuracy", "validation_loss", "loss")


def _curves(runs: Runs, measure: str | None) -> tuple[str, list[str], np.ndarray]:
    """The measure, a name for each cell of the grid, and means over seeds: (rate, cell, epoch)."""
    axes = runs.diverged.ndim + 1
    known = [name for name, values in runs.history.items() if getattr(values, "ndim", 0) == axes]
    if not known:
        raise InputError("This sweep recorded no number for each epoch. Give it an observe=.")
    measure = measure or next(name for name in (*_PREFERRED, *known) if name in known)
    if measure not in known:
        raise unknown("measure", measure, known)
    values = np.where(runs.diverged[..., None], np.nan, runs.history[measure]).mean(axis=-2)
    cells = [
        ", ".join(
            canvas.name(f"{setting.rpartition('.')[2]} {label(value)}")
            for setting, value in zip(runs.grid, cell, strict=True)
        )
        for cell in itertools.product(*runs.grid.values())
    ]
    names = [f"{name} ({i + 1})" if cells.count(name) > 1 else name for i, name in enumerate(cells)]
    return measure, names, values.reshape(len(values), len(names), -1)


def _draw(ax: Axes, curves: dict[str, tuple[np.ndarray, np.ndarray]]) -> list[Artist]:
    """With whole names: one that is cut short loses its last settings, and its rate."""
    return series.draw(ax, curves, label=str)


def _last(curves: np.ndarray) -> np.ndarray:
    """Each curve's final value. Cells with fewer epochs end in NaN."""
    ends = curves.shape[-1] - 1 - np.isfinite(curves[..., ::-1]).argmax(axis=-1)
    return np.take_along_axis(curves, ends[..., None], axis=-1)[..., 0]


def _label_axis(ax: Axes, runs: Runs, measure: str, values: np.ndarray) -> None:
    seeds = f", mean of {len(runs.seeds)} seeds" if len(runs.seeds) > 1 else ""
    ax.set_ylabel(measure.replace("_", " ") + seeds, parse_math=False)
    if measure.endswith("accuracy"):
        series.in_percent(ax.yaxis)
    elif measure.endswith("loss") and not np.any(values <= 0):
        series.log_axis(ax, "y", values)


def draw_curves(ax: Axes, runs: Runs, measure: str | None) -> list[Artist]:
    """A line for each rate; or with a grid, for each of its cells at the rate that ends best."""
    measure, names, values = _curves(runs, measure)
    rates = [f"rate {rate:g}" for rate in runs.learning_rates]
    if runs.grid:
        worse = _last(values) * (-1 if measure.endswith("accuracy") else 1)
        best = np.nan_to_num(worse, nan=np.inf).argmin(axis=0)
        lines = {f"{name}, {rates[best[i]]}": values[best[i], i] for i, name in enumerate(names)}
    else:
        lines = dict(zip(rates, values[:, 0], strict=True))
    entries = _draw(ax, {name: (series.epochs(y), y) for name, y in lines.items()})
    series.epoch_axis(ax, runs.epochs)
    _label_axis(ax, runs, measure, np.array(list(lines.values())))
    return entries


def draw_rates(ax: Axes, runs: Runs, measure: str | None) -> list[Artist]:
    """A line for each cell of the grid, with a gap at a rate where a run diverged."""
    measure, names, values = _curves(runs, measure)
    order = np.argsort(runs.learning_rates)
    rates, last = np.array(runs.learning_rates)[order], _last(values)[order]
    entries = _draw(ax, {name: (rates, last[:, i]) for i, name in enumerate(names)})
    series.log_axis(ax, "x", rates)
    ax.set_xlabel("learning rate")
    _label_axis(ax, runs, measure, last)
    return entries if runs.grid else []
