"""A regression's answers against the truth."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..comparison.comparison import Comparison
from ..errors import InputError
from . import canvas, series, style


def predictions(
    comparison: Comparison, *, ax: Axes | None = None, figure: Figure | None = None
) -> Axes:
    """Draw what the best method answered for rows that it had not seen, against their targets.

    Args:
        comparison: of a regression. At most 2,000 of its rows are drawn.
        ax: draw here.
        figure: or fill this empty figure; by default a new one of pyplot's.

    Returns:
        The axes.

    Example:
        >>> x = np.random.default_rng(0).normal(size=(50, 2))
        >>> found = fnn.compare((x, x.sum(axis=1)), rules="delta", repeats=1, epochs=20)
        >>> len(fnn.plots.predictions(found, figure=fnn.plots.style.figure()).lines[0].get_xdata())
        50
    """
    best, target = comparison.results[0], canvas.name(str(comparison.summary["target"]))
    if best.predictions is None:
        raise InputError("This comparison is of classes, whose answers are in `confusion`.")
    ax = series.axes(ax, figure, height=3.3)
    truth, answers = best.predictions.T
    ax.plot(truth, answers, ".", color=series.look(0).color, markersize=5, alpha=0.45, mew=0)
    ax.axline((truth.mean(), truth.mean()), slope=1, color=style.MUTED, linestyle=":", linewidth=1)
    ax.set(xlabel=f"true {target}", ylabel=f"predicted by {canvas.name(best.name)}")
    style.tidy(ax)
    return ax
