"""How much the settings other than the rate mattered in a comparison."""

import math
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..comparison.comparison import Comparison
from ..comparison.result import Result
from ..comparison.search import PENALTY, RATE
from ..errors import InputError
from . import canvas, series, style


def tuned_settings(comparison: Comparison) -> list[str]:
    names = (name for result in comparison.results for name in result.profiles)
    return [name for name in dict.fromkeys(names) if name not in (RATE, PENALTY)]


def settings(comparison: Comparison, *, figure: Figure | None = None) -> Figure:
    """Draw a panel for each tuned setting: the best validation score at each of its values.

    Args:
        comparison: from `compare` with `tune`.
        figure: an empty figure to fill; by default a new one of pyplot's.

    Returns:
        The figure.

    Example:
        >>> how = {"rules": "logistic", "repeats": 1, "epochs": 5}
        >>> found = fnn.compare("iris", tune={"weight_decay": [0, 0.1]}, **how)
        >>> fnn.plots.settings(found, figure=fnn.plots.style.figure()).axes[0].get_xlabel()
        'weight_decay'
    """
    if not (names := tuned_settings(comparison)):
        raise InputError("Only the learning rate was tuned, and learning_rates draws that.")
    figure = canvas.prepare(figure, series.WIDTH, 0.4 + 2.2 * len(names))
    entries: dict[Any, Artist] = {}
    for ax, name in zip(figure.subplots(len(names), squeeze=False)[:, 0], names, strict=True):
        entries |= {line.get_label(): line for line in _draw(ax, comparison.results, name)}
        ax.set(xlabel=canvas.name(name), ylabel=f"best validation\n{comparison.metric.words}")
        if comparison.metric.is_share:
            series.in_percent(ax.yaxis)
    series.legend(ax, list(entries.values()), owns_figure=True)
    return figure


def _draw(ax: Axes, results: tuple[Result, ...], name: str) -> list[Artist]:
    """Values are evenly spaced, since they may be words, or span decades from 0."""
    values = list(dict.fromkeys(v for result in results for v in result.profiles.get(name, ())))
    if all(isinstance(value, int | float) for value in values):
        values.sort()
    lines: list[Artist] = []
    for rank, result in enumerate(results):
        if scores := result.profiles.get(name):
            places = [place for place, value in enumerate(values) if value in scores]
            heights = np.array([scores.get(values[place], math.nan) for place in places])
            look, label = series.look(rank)._asdict(), canvas.name(result.name)
            lines += ax.plot(places, heights, **look, label=label, linewidth=1.3, markersize=4)
            chosen = result.chosen[name]
            series.ring(ax, [values.index(chosen)], [scores[chosen]], "chosen")
    ax.set_xticks(range(len(values)), [canvas.name(str(value)) for value in values])
    style.tidy(ax)
    return [*lines, ax.lines[-1]]
