"""The tables that the playground offers by name."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..data import load
from .points import Points

_CORNERS = [[0, 0], [0, 1], [1, 0], [1, 1]]
_TRAINING_ROWS, _HELD_OUT_ROWS = 120, 40


def _table(x: Any, y: Any, columns: Any = ("x1", "x2")) -> pd.DataFrame:
    return pd.DataFrame(x, columns=columns, dtype=float).assign(**{"class": y})


def _given(x: Any, y: Any, columns: Any = ("x1", "x2"), *, standardise: bool = False) -> Points:
    """All are training rows. Unscaled, they give the numbers of a calculation by hand."""
    data = load(
        _table(x, y, columns), target="class", exact=True, task="classification", keep=columns
    )
    return Points.of(data, standardise=standardise, holds_out=False)


def _generated(name: str, **options: Any) -> Points:
    from sklearn import datasets

    make = getattr(datasets, f"make_{name}")
    x, y = make(_TRAINING_ROWS + _HELD_OUT_ROWS, random_state=0, **options)
    table = _table(x.round(2), y)
    data = load(table[:_TRAINING_ROWS], test=table[_TRAINING_ROWS:], target="class", exact=True)
    return Points.of(data, standardise=False)


def _dichotomizer() -> Points:
    circles = [[1, 1], [2, 0.5], [1.5, 2], [0.5, 3], [3, 1], [0.5, 1.8]]
    squares = [[3, 4], [4.5, 2.5], [4, 4.5], [2, 4.5], [5.5, 3.5], [5.5, 1.8]]
    return _given(circles + squares, ["circle"] * 6 + ["square"] * 6)


def _loans() -> Points:
    columns = {
        "age": [25, 40, 30, 50],
        "income": [50000, 30000, 60000, 25000],
        "loan": [8000, 15000, 7000, 20000],
        "credit score": [700, 600, 750, 580],
    }
    return _given(columns, ["repays", "defaults"] * 2, list(columns), standardise=True)


def _built_in(name: str, **options: Any) -> Points:
    return Points.of(replace(load(name, **options), notices=()))


PRESETS: dict[str, Callable[[], Points]] = {
    "blobs": partial(_generated, "blobs", centers=[[-1, -0.6], [1, 0.8]], cluster_std=0.5),
    "and": partial(_given, _CORNERS, [0, 0, 0, 1]),
    "or": partial(_given, _CORNERS, [0, 1, 1, 1]),
    "xor": partial(_given, _CORNERS, [0, 1, 1, 0]),
    "moons": partial(_generated, "moons", noise=0.15),
    "circles": partial(_generated, "circles", noise=0.1, factor=0.4),
    "yin-yang": partial(_built_in, "yin-yang", drop=["1 - x", "1 - y"]),
    "two-points": partial(_given, [[-1, -1], [1, 1]], [0, 1]),
    "dichotomizer": _dichotomizer,
    "loan": _loans,
    "sentiment": partial(
        _given, np.eye(3), ["positive", "neutral", "negative"], ["great", "okay", "bad"]
    ),
    "fruit": partial(
        _given, np.eye(3), ["Apple", "Banana", "Cherry"], ["Red", "Yellow", "Red-Yellow"]
    ),
    **{name: partial(_built_in, name) for name in ("iris", "wine", "breast-cancer", "digits")},
}
