"""The figures of a comparison, two of which also take a sweep."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from ..comparison.comparison import Comparison
from ..comparison.metrics import BALANCED, R2, Metric
from ..comparison.result import Result
from ..comparison.search import PENALTY, RATE
from ..errors import InputError
from ..parallel.runs import Runs
from . import canvas, series, style, sweeps

_FARTHEST_BASELINE = 2  # In widths of the intervals. To show one beyond it would squash them.


def scores(comparison: Comparison, *, ax: Axes | None = None, figure: Figure | None = None) -> Axes:
    """Draw each method's score with its 95% interval and its folds' scores, best on top.

    Args:
        comparison: from `compare`.
        ax: draw here.
        figure: or fill this empty figure; by default a new one of pyplot's.

    Returns:
        The axes.

    Example:
        >>> found = fnn.compare("iris", rules="logistic", repeats=1, epochs=5)
        >>> fnn.plots.scores(found, figure=fnn.plots.style.figure()).get_xlabel()
        'accuracy on test rows'
    """
    results, metric = _ranked(comparison), comparison.metric
    names, heights = canvas.listed([result.name for result in results])
    places = canvas.middles(heights)
    ax = series.axes(ax, figure, height=1.1 + heights.sum())
    for rank, (place, result) in enumerate(zip(places, results, strict=True)):
        look = series.look(rank)
        mean, interval, folds = (np.asarray(part) for part in result.estimates[metric.key])
        below = place + np.linspace(0.05, 0.09, len(folds))
        ax.plot(folds, below, ".", color=look.color, markersize=3, alpha=0.4, gid="folds")
        ax.plot(interval, [place, place], color=look.color, linewidth=2, gid="interval")
        ax.plot(mean, place, color=look.color, marker=look.marker, gid="mean")
    ax.set_yticks(places, names)
    ax.set(ylim=(heights.sum() + 0.05, -0.02), xlabel=f"{metric.words} on test rows")
    if metric.is_share:
        series.in_percent(ax.xaxis)
    style.tidy(ax)
    ax.spines["left"].set_visible(False)
    ax.tick_params(left=False)

    text, solved = "", comparison.exact.score if comparison.exact else None
    if comparison.exact_entry and solved is not None:
        ax.axvline(solved, color=style.MUTED, linestyle="--", linewidth=1, gid="exact")
        text = f"exact baseline {metric.shown(solved)} (dashed)\n"
    (name, baseline), (low, high) = comparison.named_baseline, ax.dataLim.intervalx
    near = max(low - baseline, baseline - high) < _FARTHEST_BASELINE * (high - low)
    if near:
        ax.axvline(baseline, color=style.MUTED, linestyle=":", gid="baseline")
    text += f"{name} {metric.shown(baseline)} ({'dotted' if near else 'off the scale'})"
    ax.set_title(text, loc="right", fontsize="small", color=style.MUTED)
    return ax


def learning_curves(
    comparison: Comparison | Runs,
    *,
    measure: str | None = None,
    ax: Axes | None = None,
    figure: Figure | None = None,
) -> Axes:
    """Draw the error on test rows after each epoch, at the rates that the folds chose.

    A prequential comparison gets the error in each stretch of its rows. A sweep gets a line
    for each rate or, with a grid, for each setting at its best rate.

    Args:
        comparison: from `compare`, or the runs of a `sweep`.
        measure: for a sweep, an entry of its history; by default the validation accuracy or
            loss, or else the training loss.
        ax: draw here.
        figure: or fill this empty figure; by default a new one of pyplot's.

    Returns:
        The axes.

    Example:
        >>> neuron, data = fnn.Objective(fnn.linear()), ([[-1.0], [1.0]], [0, 1])
        >>> found = fnn.sweep(neuron, data, learning_rates=[0.1, 1.0])
        >>> fnn.plots.learning_curves(found, figure=fnn.plots.style.figure()).get_xlabel()
        'epoch'
    """
    owns_figure, ax = ax is None, series.axes(ax, figure)
    if isinstance(comparison, Runs):
        series.legend(ax, sweeps.draw_curves(ax, comparison, measure), owns_figure)
        return ax
    results = _ranked(comparison)
    longest = max((len(result.error_by_epoch) for result in results), default=1)
    curves = {
        each.name: (series.epochs(each.error_by_epoch), each.error_by_epoch)
        if each.rate
        else _flat([1, longest], each.error_by_epoch[0])
        for each in results
    }
    if comparison.settings.split == "prequential":  # Each point stands for a stretch of the rows.
        rows, scored = comparison.summary["rows"], comparison.basis.sampling.rows
        curves = {name: (rows - scored * (1 - x / longest), y) for name, (x, y) in curves.items()}
        ax.set(xlabel="rows seen", xlim=(0, 1.02 * rows))
    else:
        series.epoch_axis(ax, longest)
    entries = series.draw(ax, curves)
    metric = comparison.metric.by_epoch
    error = {BALANCED: "balanced error", R2: "1 - R²"}.get(metric, "error")
    baseline = 1 - comparison.basis.baselines[metric.key]
    entries += _score_axis(ax, comparison, metric, f"{error} on test rows", baseline)
    series.legend(ax, entries, owns_figure)
    return ax


def time_curves(
    comparison: Comparison, *, ax: Axes | None = None, figure: Figure | None = None
) -> Axes:
    """Draw the score on test rows against one run's share of the training time.

    Args:
        comparison: from `compare`.
        ax: draw here.
        figure: or fill this empty figure; by default a new one of pyplot's.

    Returns:
        The axes.

    Example:
        >>> found = fnn.compare("iris", rules="logistic", repeats=1, epochs=5)
        >>> fnn.plots.time_curves(found, figure=fnn.plots.style.figure()).get_xlabel()
        'seconds of training, per run'
    """
    owns_figure, ax = ax is None, series.axes(ax, figure)
    curves = {}
    for result in _ranked(comparison):
        errors = result.error_by_epoch
        seconds_per_epoch = result.seconds_a_run / len(errors)
        curves[result.name] = seconds_per_epoch * series.epochs(errors), 1 - errors
    entries = series.draw(ax, curves)
    series.log_axis(ax, "x", np.concatenate([[], *(x for x, _ in curves.values())]))
    ax.set_xlabel("seconds of training, per run")
    metric = comparison.metric.by_epoch
    entries += _score_axis(ax, comparison, metric, f"{metric.words} on test rows")
    series.legend(ax, entries, owns_figure)
    return ax


def learning_rates(
    comparison: Comparison | Runs,
    *,
    measure: str | None = None,
    ax: Axes | None = None,
    figure: Figure | None = None,
) -> Axes:
    """Draw the validation score at each rate, with the chosen one ringed.

    A line has a gap at a rate where a run diverged. A hollow point lost a race, and has the score
    that it was stopped at.

    Args:
        comparison: from `compare`, or the runs of a `sweep`.
        measure: for a sweep, an entry of its history; by default the validation accuracy or
            loss, or else the training loss.
        ax: draw here.
        figure: or fill this empty figure; by default a new one of pyplot's.

    Returns:
        The axes.

    Example:
        >>> neuron, data = fnn.Objective(fnn.linear()), ([[-1.0], [1.0]], [0, 1])
        >>> found = fnn.sweep(neuron, data, learning_rates=[0.1, 1.0])
        >>> fnn.plots.learning_rates(found, figure=fnn.plots.style.figure()).get_xlabel()
        'learning rate'
    """
    owns_figure, ax = ax is None, series.axes(ax, figure)
    if isinstance(comparison, Runs):
        series.legend(ax, sweeps.draw_rates(ax, comparison, measure), owns_figure)
        return ax
    results = comparison.results
    rates = np.concatenate([each.rates for each in results])
    curves = {
        each.name: (each.rates, each.score_by_rate)
        if each.rate
        else _flat(rates, each.profiles.get(PENALTY, {}).get(each.chosen.get(PENALTY), np.nan))
        for each in results
    }
    entries, named = series.visible(series.draw(ax, curves)), results[: series.MOST_NAMED]
    stopped = [
        (each.rates[each.stopped_early], each.score_by_rate[each.stopped_early]) for each in named
    ]
    entries += series.hollow(ax, stopped, "stopped early")
    chosen = [(r.rate, r.score_by_rate[r.rates == r.rate].item()) for r in named if r.rate]
    across, up = np.reshape(chosen, (-1, 2)).T
    rings = series.ring(ax, across, up, "chosen rate")
    series.log_axis(ax, "x", rates)
    ax.set_xlabel("learning rate")
    rows = "validation" if any(RATE in each.profiles for each in results) else "test"
    baseline = _score_axis(
        ax, comparison, comparison.metric, f"{comparison.metric.words} on {rows} rows"
    )
    series.legend(ax, [*entries, rings, *baseline], owns_figure)
    return ax


def _ranked(comparison: Comparison) -> list[Result]:
    if not isinstance(comparison, Comparison):
        raise InputError(
            f"Give the result of compare, not a {type(comparison).__name__}. One run's curves are "
            "in run.to_frame()."
        )
    return [result for result in comparison.results if result.score is not None]


def _flat(across: ArrayLike, value: float) -> tuple[np.ndarray, np.ndarray]:
    """A solved plane has no epochs and no rate, so it is a level line among the others."""
    ends = np.unique(across)[[0, -1]] if np.size(across) else np.zeros(0)
    return ends, np.full(len(ends), value)


def _score_axis(
    ax: Axes, comparison: Comparison, metric: Metric, label: str, baseline: float | None = None
) -> list[Line2D]:
    """The baseline is drawn, and listed, if it lies among the scores."""
    baseline = comparison.basis.baselines[metric.key] if baseline is None else baseline
    ax.set_ylabel(label)
    low, high = ax.get_ylim() if np.isfinite(ax.dataLim.intervaly).all() else (-0.02, 1.02)
    if metric.is_share:
        series.in_percent(ax.yaxis)
    else:
        low, high = series.near(baseline, *ax.dataLim.intervaly) or (low, high)
    ax.set_ylim(low, high)
    if not low < baseline < high:
        return []
    return [series.level(ax, baseline, comparison.named_baseline[0])]
