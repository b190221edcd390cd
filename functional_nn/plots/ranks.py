"""The critical-difference diagram."""

import itertools

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..comparison.ranking import Ranking
from . import canvas, series, style

_BAR_STEP = 0.11  # Inches.


def cliques(ranking: Ranking) -> list[tuple[int, int]]:
    """The longest runs of neighbouring methods in which no pair differs, as (first, last)."""
    names = list(ranking.mean_ranks.index)
    distinct = {(pair.a, pair.b) for pair in ranking.pairs if pair.distinct}
    found: list[tuple[int, int]] = []
    for first in range(len(names)):
        last = max(
            last
            for last in range(first, len(names))
            if distinct.isdisjoint(itertools.combinations(names[first : last + 1], 2))
        )
        if last > first and (not found or last > found[-1][1]):
            found.append((first, last))
    return found


def critical_difference(
    ranking: Ranking, *, ax: Axes | None = None, figure: Figure | None = None
) -> Axes:
    """Draw each method at its mean rank, with a bar over those that cannot be told apart.

    Args:
        ranking: from `benchmark` or `rank`.
        ax: draw here.
        figure: or fill this empty figure; by default a new one of pyplot's.

    Returns:
        The axes.

    Example:
        >>> ranking = fnn.rank({"old": [0.7, 0.8, 0.9], "new": [0.8, 0.9, 0.9]})
        >>> ax = fnn.plots.critical_difference(ranking, figure=fnn.plots.style.figure())
        >>> [text.get_text() for text in ax.get_yticklabels()]
        ['new (1.17)', 'old (1.83)']
    """
    ranks, bars = ranking.mean_ranks, cliques(ranking)
    labels, heights = canvas.listed([f"{name} ({rank:.2f})" for name, rank in ranks.items()])
    lines = _BAR_STEP * (len(bars) + 1) + canvas.middles(heights)
    depth, left, right = lines[-1] + heights[-1] / 2, 1 - 0.04 * len(ranks), 1.04 * len(ranks)
    ax = series.axes(ax, figure, height=0.7 + depth)
    for place, (line, rank) in enumerate(zip(lines, ranks, strict=True)):
        ax.plot([rank, rank, left], [0, line, line], color=series.look(place).color, linewidth=1.2)
    for number, (first, last) in enumerate(bars):
        ends, height = ranks.iloc[[first, last]], _BAR_STEP * (number + 1)
        ax.plot(ends, [height] * 2, color=style.INK, linewidth=3, solid_capstyle="round", gid="bar")
    ax.set(xlim=(left, right), ylim=(depth, 0))
    ax.set_yticks(lines, labels)
    ax.tick_params(left=False, labelsize="small")
    ax.set_xlabel("mean rank (1 is best)")
    ax.xaxis.set(ticks_position="top", label_position="top")
    ax.xaxis.set_major_locator(MaxNLocator(10, integer=True))
    ax.spines[["left", "right", "bottom"]].set_visible(False)
    return ax
