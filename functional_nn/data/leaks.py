"""Columns that give the answer away."""

import math

import numpy as np

from .encoding import Encoding
from .measures import as_targets, intraclass_correlations, ranks
from .sampling import evenly, sample_rows

_FEWEST_ROWS = 20  # A shorter table is a worked example, whose columns are meant to decide.
_CHANCE = 1e-3
_OF_CLASSES, _OF_AMOUNTS = 0.9, 0.97  # Of the variance. The first is about 97% right answers.
_FEWEST_IN_CLASS, _MOST_RANGES = 10, 200
_COPY = 0.999  # Of the variance. A column that is rounded more coarsely is no longer the target.
_ROWS_OF_COPY = 500


def renames_target(values: np.ndarray, y: np.ndarray, classes: int, columns: int) -> bool:
    """Whether each class has one value of its own. A gap is NaN, and may be a class's value."""
    start = values[: 4 * classes + _FEWEST_ROWS]
    if len(y) < _FEWEST_ROWS or len(set(start[~np.isnan(start)].tolist())) > classes:
        return False
    filled = ~np.isnan(values)
    if len(np.unique(y[filled])) < classes or filled.mean() < 0.5:
        values = np.where(filled, values, np.inf)
    else:
        values, y = values[filled], y[filled]
    of_class = np.empty(classes, values.dtype)
    of_class[y] = values
    matches = np.array_equal(of_class[y], values) and len(np.unique(of_class)) == classes
    return matches and _log_arrangements(np.bincount(y)) > math.log(columns / _CHANCE)


def rescales_target(values: np.ndarray, y: np.ndarray) -> bool:
    """Whether a column is `a * y + b`, but for the rounding of the two. A gap is NaN."""
    rows = evenly(len(y), _ROWS_OF_COPY)
    filled = rows[~np.isnan(values[rows])]
    values, y = values[filled].astype(np.float64), y[filled]
    if len(filled) < max(_FEWEST_ROWS, len(rows) / 2) or _shared_variance(values, y) < _COPY:
        return False
    own, wanted = values - values.mean(), y - y.mean()
    slope = own @ wanted / (wanted @ wanted)
    return bool(np.abs(own - slope * wanted).max() <= _step(values) + abs(slope) * _step(y))


def _step(values: np.ndarray) -> float:
    """The power of ten that these numbers were rounded to, or else their range's sixth digit."""
    size, width = float(np.abs(values).max()), float(np.ptp(values))
    # Far from zero, all values are near one multiple of a step that is wider than their range.
    steps = 10.0 ** (math.floor(math.log10(min(size, width))) - np.arange(6))
    fitting = (s for s in steps if np.allclose(values / s, np.round(values / s), 0, 0.01))
    return float(next(fitting, min(size, width) * 1e-5 + size * np.finfo(np.float32).eps))


def _shared_variance(first: np.ndarray, second: np.ndarray) -> float:
    """The squared correlation, or 0 if either is constant."""
    if not (first.std() and second.std()):
        return 0.0
    return float(np.corrcoef(first / first.std(), second / second.std())[0, 1] ** 2)


def giveaway(x: np.ndarray, y: np.ndarray, encoding: Encoding) -> str | None:
    """The column, one of several, whose categories or ranges explain nearly all of the target."""
    rows = sample_rows(len(y), x.shape[1])
    wanted = as_targets(y[rows])
    if encoding.labels:
        wanted = wanted[:, np.sum(wanted > 0, axis=0) >= _FEWEST_IN_CLASS]
    if len(encoding.columns) < 2 or wanted.shape[1] < 1 + bool(encoding.labels):
        return None
    ends = np.cumsum([len(column.features) for column in encoding.columns])
    ranges, shares = min(len(rows) // _FEWEST_IN_CLASS, _MOST_RANGES), []
    for own in np.split(np.asfortranarray(x[rows]), ends[:-1], axis=1):
        codes = ranks(own @ np.arange(1.0, own.shape[1] + 1))
        codes = codes * ranges // len(rows) if own.shape[1] == 1 else codes
        shares.append(intraclass_correlations(codes, wanted, are_ordered=False).mean())
    is_enough = max(shares) >= (_OF_CLASSES if encoding.labels else _OF_AMOUNTS)
    return encoding.columns[np.argmax(shares)].name if is_enough else None


def _log_arrangements(counts: np.ndarray) -> float:
    """The log of the number of ways to divide the rows into classes of these sizes."""
    orders = math.lgamma(counts.sum() + 1) - sum(math.lgamma(count + 1) for count in counts)
    return orders - sum(math.lgamma(equal + 1) for equal in np.bincount(counts)[1:])
