"""The figures of a comparison on a sequence of tasks."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..comparison.comparison import Comparison
from ..errors import InputError
from . import canvas, series, style

_MOST_PANELS = 16
_MOST_TICKS = 10
_MEASURES = {
    "target_alignment": "target alignment",
    "dead_units": "share of dead units",
    "weight_size": "mean size of a weight",
}


def _tasks_of(comparison: Comparison) -> list[str]:
    if not (isinstance(comparison, Comparison) and comparison.basis.tasks):
        raise InputError("Give the result of compare on tasks, such as fnn.continual.split's.")
    return comparison.basis.tasks


def _task_axis(ax: Axes, count: int) -> None:
    """Task k is trained from k - 1 to k."""
    shown = np.arange(count)[:: -(-count // _MOST_TICKS)]
    ax.set_xticks(shown + 0.5, [str(number + 1) for number in shown])
    ax.tick_params(bottom=False)
    ax.set(xlim=(0, count * 1.02), xlabel="task in training")
    for start in range(1, count, 2):
        ax.axvspan(start, start + 1, color=style.MUTED, alpha=0.1, linewidth=0, zorder=0)


def _in_tasks(epochs: int, count: int) -> np.ndarray:
    return np.arange(1, epochs + 1) * count / epochs


def task_curves(comparison: Comparison, *, figure: Figure | None = None) -> Figure:
    """Draw a panel for each method, with each task's score on test rows after every epoch.

    A task's line starts with its own training. An R² below -1 is drawn at -1.

    Args:
        comparison: from `compare` on a sequence of tasks.
        figure: an empty figure to fill; by default a new one of pyplot's.

    Returns:
        The figure, with the best 16 methods at most.

    Example:
        >>> tasks = fnn.continual.split("iris", tasks=3)
        >>> found = fnn.compare(tasks, rules="logistic", repeats=1, epochs=5)
        >>> fnn.plots.task_curves(found, figure=fnn.plots.style.figure()).axes[0].get_xlabel()
        'task in training'
    """
    names, metric = _tasks_of(comparison), comparison.metric
    results = [r for r in comparison.results if r.score_by_task is not None][:_MOST_PANELS]
    figure, panels = canvas.panels(figure, max(1, len(results)), height=2.3)
    entries: list[Artist] = []
    for ax, result in zip(panels, results, strict=False):
        scores = np.maximum(np.asarray(result.score_by_task), -1)
        time = _in_tasks(len(scores), len(names))
        curves = {
            f"{k + 1}: {name}": (time[time > k + 1e-9], scores[time > k + 1e-9, k])
            for k, name in enumerate(names)
        }
        entries = series.draw(ax, curves)
        _task_axis(ax, len(names))
        canvas.wrapped_title(ax, canvas.name(result.name))
        ax.set(ylabel=metric.words + ", or -1 if lower" * (not metric.is_share))
        ax.set_ylim(-0.03 if metric.is_share else -1.05, 1.03)
        if metric.is_share:
            series.in_percent(ax.yaxis)
    series.legend(panels[0], entries, owns_figure=True)
    return figure


def plasticity(comparison: Comparison, *, figure: Figure | None = None) -> Figure:
    """Draw the measures of `diagnostics.plasticity` through the tasks, as means over the layers.

    Args:
        comparison: from `compare` of networks on a sequence of tasks.
        figure: an empty figure to fill; by default a new one of pyplot's.

    Returns:
        The figure.

    Example:
        >>> tasks = fnn.continual.split("iris", tasks=3)
        >>> found = fnn.compare(tasks, hidden=4, repeats=1, epochs=5)
        >>> len(fnn.plots.plasticity(found, figure=fnn.plots.style.figure()).axes)
        3
    """
    count, results = len(_tasks_of(comparison)), comparison.results
    if not any(result.diagnostics for result in results):
        raise InputError("This comparison has no diagnostics. They are kept for networks.")
    figure, panels = canvas.panels(figure, len(_MEASURES), height=2.3)
    for ax, (key, label) in zip(panels, _MEASURES.items(), strict=True):
        curves = {}
        for result in results:
            values = result.diagnostics.get(key, np.zeros(0))
            means = values.reshape(len(values), -1).mean(axis=1) if values.size else np.zeros(0)
            curves[result.name] = _in_tasks(len(means), count)[: len(means)], means
        entries = series.draw(ax, curves)
        _task_axis(ax, count)
        ax.set_ylabel(label)
        if key == "dead_units":
            ax.set_ylim(-0.002, max(0.05, ax.get_ylim()[1]))
    series.legend(panels[0], entries, owns_figure=True)
    return figure
