"""What methods cost: in steps and arithmetic, in settings tried, and over many tasks."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..comparison.comparison import Comparison
from ..comparison.goals import in_thousands
from ..errors import InputError
from . import canvas, series

if TYPE_CHECKING:  # It imports pandas, which a comparison's report does without.
    from ..comparison.many_tasks import Benchmark


def cost_curves(comparison: Comparison, *, figure: Figure | None = None) -> Figure:
    """Draw the score on test rows against steps, and against FLOPs.

    A ring marks each method that no other beats on both its score and the cost of its whole run.

    Args:
        comparison: from `compare`.
        figure: an empty figure to fill; by default a new one of pyplot's.

    Returns:
        The figure.

    Example:
        >>> found = fnn.compare("iris", rules="logistic", repeats=1, epochs=5)
        >>> fnn.plots.cost_curves(found, figure=fnn.plots.style.figure()).axes[1].get_xlabel()
        'FLOPs'
    """
    results, metric = comparison.results, comparison.metric.by_epoch
    if not comparison.frontier:
        raise InputError("Costs are counted for rules that train, and this comparison has none.")
    figure, panels = canvas.panels(figure, 2, height=2.5)
    for ax, unit in zip(panels, ("steps", "FLOPs"), strict=True):
        curves = {}
        for result in results:  # One without steps keeps its place, and so all keep their looks.
            scores = (1 - result.error_by_epoch)[: None if result.flops_per_step else 0]
            whole = (result.steps or 0) * (1 if unit == "steps" else result.flops_per_step or 0)
            curves[result.name] = whole * series.epochs(scores) / max(1, len(scores)), scores
        entries = series.visible(series.draw(ax, curves))
        series.log_axis(ax, "x", np.concatenate([x for x, _ in curves.values()]))
        ax.xaxis.set_major_formatter(lambda count, _: in_thousands(count))
        ax.set(xlabel=unit, ylabel=f"{metric.words} on test rows")
        if metric.is_share:
            series.in_percent(ax.yaxis)
        else:
            ax.set_ylim(series.near(0, *ax.dataLim.intervaly) or ax.get_ylim())
        if goal := comparison.basis.goal:
            entries.append(series.level(ax, goal.score, "goal"))
    ends = np.reshape(
        [[part[-1] for part in curves[name]] for name in comparison.frontier], (-1, 2)
    )
    entries.append(series.ring(ax, ends[:, 0], ends[:, 1], "none is both better and cheaper"))
    series.legend(ax, entries, owns_figure=True)
    return figure


def tuning_curves(
    comparison: Comparison, *, ax: Axes | None = None, figure: Figure | None = None
) -> Axes:
    """Draw the best validation score to expect, against the number of settings that are tried.

    Args:
        comparison: from `compare`. A method that raced its settings has no line.
        ax: draw here.
        figure: or fill this empty figure; by default a new one of pyplot's.

    Returns:
        The axes.

    Example:
        >>> found = fnn.compare("iris", rules="logistic", repeats=1, epochs=5)
        >>> fnn.plots.tuning_curves(found, figure=fnn.plots.style.figure()).get_xlabel()
        'settings tried'
    """
    owns_figure, ax, metric = ax is None, series.axes(ax, figure), comparison.metric
    curves = {r.name: (series.epochs(r.expected_best), r.expected_best) for r in comparison.results}
    entries = series.visible(series.draw(ax, curves))
    series.epoch_axis(ax, max(len(x) for x, _ in curves.values()) or 1)
    ax.set(xlabel="settings tried", ylabel=f"expected best validation\n{metric.words}")
    if metric.is_share:
        series.in_percent(ax.yaxis)
    series.legend(ax, entries, owns_figure)
    return ax


def performance_profiles(
    benchmark: "Benchmark", *, ax: Axes | None = None, figure: Figure | None = None
) -> Axes:
    """Draw the share of tasks on which each method is within a factor of the cheapest.

    After Dolan and Moré (2002). A method that misses a task's goal never gets there.

    Args:
        benchmark: from `benchmark` with `goal=`.
        ax: draw here.
        figure: or fill this empty figure; by default a new one of pyplot's.

    Returns:
        The axes.

    Example:
        >>> found = fnn.benchmark(["iris", "wine"], rules="hinge,logistic", goal=0.8, repeats=1)
        >>> fnn.plots.performance_profiles(found, figure=fnn.plots.style.figure()).get_ylabel()
        'share of tasks'
    """
    ratios = benchmark.cost_ratios
    owns_figure, ax = ax is None, series.axes(ax, figure)
    finite = ratios.to_numpy()[np.isfinite(ratios.to_numpy())]
    factors = np.union1d(finite, [1, 1.2 * finite.max(initial=4)])
    shares = {name: np.mean(ratios[name].to_numpy()[:, None] <= factors, axis=0) for name in ratios}
    entries = series.draw(ax, {name: (factors, own) for name, own in shares.items()})
    for line in ax.lines:
        line.set_drawstyle("steps-post")
    series.log_axis(ax, "x", factors)
    series.in_percent(ax.yaxis)
    ax.set(xlabel="cost over that of the cheapest", ylabel="share of tasks", ylim=(-0.03, 1.03))
    series.legend(ax, entries, owns_figure)
    return ax
