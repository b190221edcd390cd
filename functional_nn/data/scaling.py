"""Filling gaps, clipping wild values and standardising, from the training rows alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ..sparse.matrices import Matrix, dense, is_sparse, listing_zeros, with_values
from .sampling import sample_rows

_BLOCK_CELLS = 1 << 16  # Small enough to stay in the processor's cache.
_ROUNDING = 4 * np.finfo(np.float64).eps
_FEWEST_FOR_LIMITS = 8
_REACH = 3  # In trimmed ranges. A normal column's limits are then 16 deviations from its mean.
_WILD_REACH = 0.03  # Times the root of the rows for each wild cell.
_SAFE_EXPONENT = 400  # Of two. Squares of such numbers neither overflow nor vanish.


def is_constant(deviation: ArrayLike, magnitude: ArrayLike) -> np.ndarray:
    """Whether values of this magnitude differ by no more than rounding."""
    return np.asarray(deviation) <= _ROUNDING * np.abs(magnitude)


@dataclass(frozen=True, eq=False, init=False)
class Scaling:
    """How features are filled, clipped and standardised. `Scaling.fit` measures one.

    Args:
        mean: each feature's mean, which also fills its gaps.
        scale: each feature's population deviation.
        low: each feature's lower limit; a value below it counts as the limit. By default none.
        high: each feature's upper limit, likewise.

    Example:
        >>> x = np.array([[1.0], [3.0], [np.nan]])
        >>> fnn.data.Scaling.fit(x, numeric=np.array([True])).apply(x).tolist()
        [[-1.0], [1.0], [0.0]]
        >>> fnn.data.Scaling(np.zeros(1), np.ones(1), high=2.0).apply(x).tolist()
        [[1.0], [2.0], [0.0]]
    """

    mean: np.ndarray
    scale: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def __init__(
        self, mean: ArrayLike, scale: ArrayLike, low: ArrayLike = -np.inf, high: ArrayLike = np.inf
    ) -> None:
        for name, given in {"mean": mean, "scale": scale, "low": low, "high": high}.items():
            object.__setattr__(self, name, np.full(np.shape(mean), given, np.float64))

    @classmethod
    def fit(
        cls, x: Matrix, numeric: np.ndarray, rows: ArrayLike | None = None, *, clip: bool = True
    ) -> Self:
        """Measure `x[rows]` without copying it: the limits, then the moments within them.

        Features that are not `numeric` stay as they are. Without `clip` there are no limits.
        In a sparse `x` they are not centred, but large ones are scaled down.
        """
        if is_sparse(x):
            return cls._of_sparse(x if rows is None else x[np.asarray(rows)], numeric, clip)
        chosen = np.arange(len(x)) if rows is None else np.arange(len(x))[np.asarray(rows)]
        sample = x[chosen[sample_rows(len(chosen), x.shape[1])]]
        low, high = limits_of(sample, numeric & clip)
        unit = _unit(sample, low, high)
        has_limits, has_unit = np.isfinite(high).any(), (unit != 1).any()
        size = _rows_per_block(x)
        # Against arrays of the block's own shape, clipping is twice as fast.
        lows, highs = (np.tile(limit, (min(size, len(chosen)), 1)) for limit in (low, high))
        moments = Moments.of_none(x.shape[1])
        for start in range(0, len(chosen), size):
            block = x.take(chosen[start : start + size], axis=0).astype(np.float64, copy=False)
            if has_limits:
                np.maximum(block, lows[: len(block)], out=block)
                np.minimum(block, highs[: len(block)], out=block)
            if has_unit:
                block /= unit
            moments = moments.added(block)
        found = moments.scaling(numeric, unit)
        return cls(found.mean, found.scale, low, high)

    @classmethod
    def _of_sparse(cls, x: Matrix, numeric: np.ndarray, clip: bool) -> Self:
        largest = np.zeros(x.shape[1])
        np.fmax.at(largest, x.indices, np.abs(x.data))
        # By its own size a rare column would be loudest, so columns are enlarged only together.
        least = min(1.0, largest.max(where=~numeric, initial=0)) or 1.0
        # A column that these rows never fill keeps its random starting weights, so it is held at 0.
        limit = np.where(largest > 0, np.inf, 0)
        found = cls(np.zeros(len(limit)), np.maximum(largest, least), -limit, limit)
        if numeric.any():
            numbers = cls.fit(dense(x[:, numeric]), numeric[numeric], clip=clip)
            for name, values in vars(numbers).items():
                getattr(found, name)[numeric] = values
        return found

    def _on_cells(self, method: Callable[[Self, np.ndarray], np.ndarray], x: Matrix) -> Matrix:
        x = listing_zeros(x.tocsr(), self.mean != 0)
        of_cells = type(self)(*(values[x.indices] for values in vars(self).values()))
        return with_values(x, method(of_cells, x.data))

    def fill(self, x: Matrix) -> Matrix:
        """`x` clipped and with its gaps filled, in its own units."""
        if is_sparse(x):
            return self._on_cells(Scaling.fill, x)
        return np.where(np.isnan(x), self.mean, np.clip(x, self.low, self.high))

    def apply(self, x: Matrix) -> Matrix:
        """`x` clipped, filled and standardised, as a new float64 array."""
        if is_sparse(x):
            return self._on_cells(Scaling.apply, x)
        scaled = np.maximum(x, self.low, dtype=np.float64)
        np.minimum(scaled, self.high, out=scaled)
        scaled -= self.mean
        scaled /= self.scale
        scaled[np.isnan(scaled)] = 0.0
        return scaled


class Moments(NamedTuple):
    """Each column's count of values, their mean, and their sum of squared deviations."""

    values: np.ndarray
    mean: np.ndarray
    squares: np.ndarray

    @staticmethod
    def of_none(columns: int) -> "Moments":
        return Moments(*np.zeros((3, columns)))

    def added(self, block: np.ndarray) -> "Moments":
        """By Chan, Golub and LeVeque's update, which loses nothing to a large offset.

        It overwrites `block`.
        """
        count, mean, squares = _moments(block)
        share, shift = count / np.maximum(self.values + count, 1), mean - self.mean
        squares = self.squares + (squares + shift**2 * self.values * share)
        return Moments(self.values + count, self.mean + shift * share, squares)

    def scaling(self, numeric: np.ndarray, unit: Any = 1) -> Scaling:
        mean = self.mean * unit
        deviation = np.sqrt(self.squares / np.maximum(self.values, 1)) * unit
        varies = numeric & ~is_constant(deviation, mean)
        return Scaling(np.where(numeric, mean, 0.0), np.where(varies, deviation, 1.0))


def _rows_per_block(x: np.ndarray) -> int:
    return max(16, _BLOCK_CELLS // max(1, x.shape[1]))


def scale_rows(scaling: Scaling, x: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Write `scaling.apply(x[rows])` into `out`, in blocks that stay in the processor's cache."""
    size = _rows_per_block(x)
    for start in range(0, len(rows), size):
        out[start : start + size] = scaling.apply(x.take(rows[start : start + size], axis=0))


def with_one_scale(scaling: Scaling, numeric: np.ndarray) -> Scaling:
    """Pixels share one scale, near their range: by its own, a rarely inked one would be loudest."""
    return Scaling(scaling.mean, np.where(numeric, 2 * scaling.scale.max(), 1))


def limits_of(sample: Matrix, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values beyond which a cell of each `wanted` column is wild, or infinities."""
    low, high = np.full((2, sample.shape[1]), [[-np.inf], [np.inf]])
    if sample.shape[0] >= _FEWEST_FOR_LIMITS:
        columns, size = np.flatnonzero(wanted), max(1, _BLOCK_CELLS // sample.shape[0])
        for start in range(0, len(columns), size):
            part = columns[start : start + size]
            low[part], high[part] = _limits(
                np.sort(dense(sample.T[part]).astype(np.float64, order="C"))
            )
    return low, high


def _limits(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sorted row's range without its extremes, widened at both ends."""
    each = np.arange(len(ordered))
    count = ordered.shape[1] - np.isnan(ordered).sum(axis=1)
    median = ordered[each, count // 2]
    # In a column that is nearly always 0, the other values are not extremes but all that it has.
    others = count - (ordered == median[:, None]).sum(axis=1)
    # 1% at each end, and more of a short column, whose 1% value may be the wild one.
    trim = np.maximum(others // 100, np.ceil(np.sqrt(others) / 4).astype(int))
    least, most = ordered[each, trim], ordered[each, count - 1 - trim]
    known = (others >= _FEWEST_FOR_LIMITS) & ~is_constant(most - least, most)
    with np.errstate(over="ignore"):
        low = -_upper_limit(-ordered, -least, most - least)
        high = _upper_limit(ordered, most, most - least)
    return np.where(known, low, -np.inf), np.where(known, high, np.inf)


def _upper_limit(values: np.ndarray, most: np.ndarray, width: np.ndarray) -> np.ndarray:
    """Far out; but where there are wild values, near enough that they add little variance."""
    limit = most + _REACH * width
    wild = np.flatnonzero(np.fmax.reduce(values, axis=1) > limit)
    is_wild = values[wild] > limit[wild, None]
    largest_tame = np.fmax.reduce(np.where(is_wild, -np.inf, values[wild]), axis=1)
    reach = np.minimum(_REACH, _WILD_REACH * np.sqrt(values.shape[1] / is_wild.sum(axis=1)))
    limit[wild] = np.maximum(largest_tame, most[wild] + reach * width[wild])
    return limit


def _unit(sample: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """A power of two near each column's size where its squares would not fit float64, or 1."""
    ends = [end.reduce(sample, axis=0, dtype=np.float64, initial=0) for end in (np.fmin, np.fmax)]
    exponent = np.frexp(np.abs(np.clip(ends, low, high)).max(axis=0))[1] - 1
    return np.ldexp(1.0, exponent * (np.abs(exponent) > _SAFE_EXPONENT))


def _moments(block: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's count, mean and sum of squared deviations. Overwrites `block`."""
    # Measured from one of its own values, a constant column is exactly zero.
    origin = block[0].copy()
    if (unknown := np.isnan(origin)).any():
        origin[unknown] = np.nan_to_num(np.fmax.reduce(block[:, unknown], axis=0))
    block -= origin
    count, total = np.full(block.shape[1], len(block)), np.einsum("ij->j", block)
    if np.isnan(total).any():
        gaps = np.isnan(block)
        block[gaps] = 0.0
        count, total = count - gaps.sum(axis=0), np.einsum("ij->j", block)
    offset = total / np.maximum(count, 1)
    return count, origin + offset, np.einsum("ij,ij->j", block, block) - total * offset
