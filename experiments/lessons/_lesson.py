"""What the lessons share: their one option, their precision, and a way to draw a matrix."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from functional_nn.plots import style


def begin(name: str, summary: str | None) -> Path:
    """Read `--out`, switch to float64 if the device has it, and return the output folder."""
    parser = argparse.ArgumentParser(description=summary)
    parser.add_argument("--out", type=Path, default=Path("results/lessons", name), metavar="DIR")
    out = parser.parse_args().out
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make the folder {out} ({error.strerror}); choose another --out")

    print(f"\n=== {name} ===")
    has_float64 = jax.default_backend() != "tpu"
    jax.config.update("jax_enable_x64", has_float64)
    if not has_float64:
        print("This device has no float64, so these results are in float32.")
    np.set_printoptions(precision=4, suppress=True)
    return out


def finish(out: Path, **results: object) -> None:
    text = json.dumps(results, indent=2, allow_nan=False, default=lambda array: array.tolist())
    (out / "results.json").write_text(text + "\n")
    print(f"\nOpen {out} for the figures, any players (.html) and results.json")


def draw_matrix(
    ax: Axes, matrix: ArrayLike, title: str, rows: Sequence[str] = (), columns: Sequence[str] = ()
) -> None:
    """A grid of numbers, tinted red above 0 and blue below."""
    cells = np.atleast_2d(matrix)
    reach = 1.8 * np.abs(cells).max()
    ax.pcolormesh(cells, cmap="RdBu_r", vmin=-reach, vmax=reach, edgecolors="white")
    for (row, column), value in np.ndenumerate(cells):
        text = f"{round(value, 2) + 0:g}".replace("-", "\N{MINUS SIGN}")
        ax.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=style.INK)
    ax.set_xticks(np.arange(len(columns)) + 0.5, columns)
    ax.set_yticks(np.arange(len(rows)) + 0.5, rows)
    ax.set(aspect="equal", frame_on=False, ylim=(len(cells), 0))
    ax.set_title(title, fontsize="medium")
    ax.tick_params(length=0, labelsize="small")
