"""Whether a table's rows depend on each other: as copies, or as neighbours in time."""

from typing import NamedTuple

import numpy as np

from .columns.features import dense_part
from .copying import copies, row_keys
from .dataset import Dataset
from .measures import STANDARD_ERRORS, as_targets, standardised_ranks, unexplained
from .sampling import evenly
from .scaling import Scaling

__all__ = ["Neighbours", "copies", "is_serial", "time_order"]

_STRETCHES, _STRETCH_ROWS, _MOST_FEATURES = 6, 500, 64
_FEWEST_TIMES, _FEW_VALUES = 20, 10
_ALIKE = 0.44  # Real series had autocorrelations from 0.51 up, and other dated tables up to 0.36.


class Neighbours(NamedTuple):
    """An order of the rows in which neighbours are alike."""

    order: np.ndarray
    column: str | None  # The time column that gave the order, or None for the file's own.
    autocorrelation: float  # Between a row and the next.


def time_order(dataset: Dataset) -> tuple[np.ndarray, str | None]:
    """The row numbers by the time column, with its name; or else in the file's order."""
    if dataset.times is None:
        return np.arange(len(dataset.y)), None
    return np.argsort(dataset.times, kind="stable"), dataset.time_column


def is_serial(dataset: Dataset) -> Neighbours | None:
    """The order in which neighbouring rows are alike: that of time, or else the file's."""
    rows, times, column = np.arange(len(dataset.y)), dataset.times, None
    if times is not None and len(np.unique(times)) >= _FEWEST_TIMES:
        # Rows of one time are shuffled, since the file may have them sorted by anything.
        order = np.lexsort((np.random.default_rng(0).permutation(rows), times))
        places, x, y = _stretches(dataset, order)
        trend = standardised_ranks(np.c_[places, np.cumsum(np.diff(places, prepend=0) > 99)])
        # A price's own lags explain it, so the fit is also made on the trend alone.
        fits = [_autocorrelation(unexplained(as_targets(y), c)) for c in (np.c_[trend, x], trend)]
        if (alike := max(*fits, _of_median_column(x, trend))) >= max(_ALIKE, 3 / len(y) ** 0.5):
            return Neighbours(order, dataset.time_column, alike)
        column = dataset.time_column if np.all(times[1:] >= times[:-1]) else None
    # Residuals say nothing of the file's order, as sorting by the target makes them alike too.
    _, x, y = _stretches(dataset, rows)
    alike = _of_median_column(x, as_targets(y))
    is_proven = alike >= max(_ALIKE, STANDARD_ERRORS / len(y) ** 0.5)
    return Neighbours(rows, column, alike) if is_proven else None


def _stretches(dataset: Dataset, order: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The places, features and targets of a few unbroken runs of rows, without copies."""
    places = np.arange(len(order))
    if len(order) > _STRETCHES * _STRETCH_ROWS:  # Thinning a series would part its neighbours.
        starts = evenly(len(order) - _STRETCH_ROWS + 1, _STRETCHES)
        places = (starts[:, None] + range(_STRETCH_ROWS)).ravel()
    rows, y = dataset.x[order[places]], dataset.y[order[places]]
    distinct = np.sort(np.unique(row_keys(rows, y), return_index=True)[1])
    x, encoding = dense_part(rows[distinct], dataset.encoding)
    kinds = np.flatnonzero(encoding.numeric), np.flatnonzero(~encoding.numeric)
    some = np.concatenate([kind[evenly(len(kind), _MOST_FEATURES)] for kind in kinds])
    x = x[:, some]
    return places[distinct], Scaling.fit(x, np.ones(len(some), bool)).apply(x), y[distinct]


def _autocorrelation(series: np.ndarray) -> float:
    return float(np.sum(series[1:] * series[:-1]) / max(1e-12, np.sum(series**2)))


def _of_median_column(x: np.ndarray, keys: np.ndarray) -> float:
    """How much nearer a row is to the next than to one further on, beyond what sorting explains."""
    steps = np.sign(np.diff(x, axis=0))
    parts = np.array_split(steps, 1 + len(x) // _STRETCH_ROWS)
    one_way = np.median([abs(part.sum(0)) / (1 + abs(part).sum(0)) for part in parts], axis=0)
    is_fine = np.sum(np.diff(np.sort(x, axis=0), axis=0) > 0, axis=0) >= _FEW_VALUES
    shuffled = np.diff(np.random.default_rng(0).permutation(x), axis=0)
    is_in_runs = np.count_nonzero(steps, 0) < np.count_nonzero(shuffled, 0) / 2
    is_key = (one_way > 0.4) | (is_in_runs & ~is_fine)
    x = unexplained(x[:, is_fine & ~is_key], np.c_[keys, x[:, is_key]])
    if not (x := standardised_ranks(x[:, x.var(axis=0) > 0.01])).size:
        return 0
    step, stride = (np.mean((x[k:] - x[:-k]) ** 2, axis=0) for k in (1, max(6, len(x) // 50)))
    return float(np.median(1 - step / (stride + 1e-9)))
