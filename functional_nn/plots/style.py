"""What every figure shares: colours and markers, escaping of text, making and saving.

Nothing here changes matplotlib's settings or backend, or needs a display.
"""

from pathlib import Path
from typing import NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..errors import InputError

__all__ = ["figure", "save"]

INK = "#1A1A1A"
MUTED = "#707070"

# Six of Okabe and Ito's colours, then six that stay far from them and from each other
# under simulated protanopia, deuteranopia and tritanopia.
_COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"),
    *("#490092", "#920000", "#555555", "#B66DFF", "#DDCC77", "#222222"),
)
_MARKERS = ("o", "s", "^", "D", "v", "P", "<", "*", ">", "p", "d", "H")
_LINESTYLES = ("-", "--", "-.", ":")
# A date in the file would make every run's bytes differ.
_UNDATED: dict[str, dict[str, None]] = {
    ".png": {},
    ".svg": {"Date": None},
    ".pdf": {"CreationDate": None},
}


class Look(NamedTuple):
    """How one class or rule is drawn. `ax.plot(x, y, **look(i)._asdict())` uses all three."""

    color: str
    marker: str
    linestyle: str


def look(index: int) -> Look:
    """The look of series `index`: 12 differ in both colour and marker, 144 in at least one."""
    cycle, place = divmod(index, len(_COLOURS))
    marker = _MARKERS[(place + cycle) % len(_MARKERS)]
    return Look(_COLOURS[place], marker, _LINESTYLES[index % len(_LINESTYLES)])


def literal(text: object) -> str:
    """Users' text, escaped so that matplotlib shows it as typed."""
    shown = "".join(char if char.isprintable() else " " for char in str(text))
    if matplotlib.rcParams["text.parse_math"]:
        shown = shown.replace("$", r"\$")
    # Legends skip labels that start with an underscore; a zero-width space keeps them.
    return "\u200b" + shown if shown.startswith("_") else shown


def figure(width: float = 6.4, height: float = 4.4) -> Figure:
    """Make an empty figure that pyplot does not track, so that nobody has to close it.

    `pyplot.show()` does not display it: write it with `save`. A picture that is given it as
    `figure=` sets its size anew.

    Args:
        width: in inches.
        height: in inches.

    Returns:
        A matplotlib figure with constrained layout.

    Example:
        >>> figure = fnn.plots.style.figure(10, 3)
        >>> left, right = figure.subplots(1, 2)
        >>> figure
        <Figure size 1000x300 with 2 Axes>
    """
    return Figure(figsize=(width, height), layout="constrained")


def tidy(ax: Axes) -> None:
    """Remove the frame's top and right, and quieten the ticks."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["bottom", "left"]].set_color(MUTED)
    ax.tick_params(color=MUTED, labelsize="small")


def save(figure: Figure, path: str | Path, *, dpi: int = 150) -> Path:
    """Write a figure as PNG, SVG or PDF.

    The file holds no date, so a second run writes the same bytes. Text stays text in SVG and PDF,
    so it can be searched and edited.

    Args:
        figure: the figure to write.
        path: the file, whose suffix sets the format. Its folder is made if need be.
        dpi: dots per inch of a PNG, and of any rasterised part of an SVG or PDF.

    Returns:
        The path of the file.

    Example:
        >>> figure = fnn.plots.style.figure()
        >>> ax = figure.add_subplot(title="Squares")
        >>> path = fnn.plots.style.save(figure, "figures/squares.svg")
        >>> ">Squares</text>" in path.read_text()
        True
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in _UNDATED:
        raise InputError(f"Cannot save a figure as {path.name!r}. End it in .png, .svg or .pdf.")
    path.parent.mkdir(parents=True, exist_ok=True)
    # The font settings keep text as text; the fixed salt keeps an SVG's ids the same each run.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "0", "pdf.fonttype": 42}):
        figure.savefig(path, dpi=dpi, metadata=_UNDATED[suffix], bbox_inches="tight")
    return path
