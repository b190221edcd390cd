"""Numbers such as -200 or 9999 that stand for a missing value."""

import numpy as np

from ..options import remedy
from ..sampling import sample_rows
from ..scaling import limits_of
from ..spelling import counted
from ..table import Table
from .numerals import Numbers

_NINES = [10**digits - 1 for digits in range(3, 11)]
_SIZES = [*_NINES, 998, 9998, 99998, 997, 9997, 7777, 8888, 999.9, 9999.9, 99999.9]
# These need not recur, since one cell, or one new row, cannot show that a value does.
_CUSTOMARY = {*_SIZES, *(-size for size in _SIZES), -99.9, -99.99, -999.25, -999.99, -32768}
_FEWEST_CELLS, _MOST_CODES, _FEWEST_VALUES, _MANY_VALUES = 3, 3, 4, 10
_FAR = 3  # Ranges of the other values. A top code, such as 99999 above 40000, is nearer.


def find_codes(values: np.ndarray) -> tuple[float, ...]:
    """The values that stand apart from a column's others, and recur or are customary codes."""
    sample = values[sample_rows(len(values))].astype(np.float64)
    sample = sample[~np.isnan(sample)]
    distinct = np.unique(sample)
    ends = {np.fmin.reduce(values).item(), np.fmax.reduce(values).item()}
    customary = _CUSTOMARY & {*ends, *distinct[:20].tolist(), *distinct[-20:].tolist()}
    codes = []
    if customary and len(others := sample[~np.isin(sample, list(customary))]) >= _FEWEST_VALUES:
        low, high = limits_of(others[:, None], np.ones(1, bool))
        tame = others[(low <= others) & (others <= high)]
        codes = [c for c in customary if np.ptp(tame) and _is_far(c, tame.min(), tame.max())]
    for side in (1, -1):
        codes += _recurring(sample[~np.isin(sample, codes)] if codes else sample, side)
    return tuple(sorted(map(float, codes)))


def _recurring(values: np.ndarray, side: int) -> list[float]:
    """The few lowest values, or on `side` -1 the highest, if they recur and stand apart."""
    distinct, counts = (array[::side] for array in np.unique(values, return_counts=True))
    for count in range(1, min(_MOST_CODES, len(distinct) - _FEWEST_VALUES) + 1):
        code, others = distinct[count - 1], distinct[count:]
        if counts[count - 1] < _FEWEST_CELLS or code % 1 or code == 0:  # 0 is an amount.
            break
        gap, steps = abs(others[0] - code), np.abs(np.diff(others))
        if code < 0 <= others.min():
            quartiles = np.quantile(values[values >= 0], [0.25, 0.75])
            is_apart = gap >= max(np.ptp(quartiles) / 2, 3 * np.median(steps))
        else:
            # Each of the doses 0.1, 1, 10 and 100 lies far beyond those before it.
            is_ladder = gap < 20 * steps.max() or (len(others) < _MANY_VALUES and np.ptp(steps))
            is_apart = gap > _FAR * np.ptp(others) and not is_ladder
        if is_apart:
            return distinct[:count].tolist()
    return []


def codes_beyond(values: np.ndarray, low: float, high: float) -> tuple[float, ...]:
    """The customary codes in new rows that lie far outside training's limits."""
    outside = set(values[(values < low) | (values > high)].tolist())
    return tuple(float(code) for code in outside & _CUSTOMARY if _is_far(code, low, high))


def _is_far(code: float, least: float, most: float) -> bool:
    reach = _FAR * (most - least)
    return code < 0 <= least or not least - reach <= code <= most + reach


def blank_codes(
    table: Table, index: int, numbers: Numbers, codes: tuple[float, ...], training: bool
) -> None:
    """Make the codes gaps, and say so."""
    if not codes or not (coded := np.isin(numbers.values, codes)).any():
        return
    found = " and ".join(f"{code:.10g}" for code in np.unique(numbers.values[coded]))
    overrule = f" If it is a value, pass {remedy('keep', table.names[index])}."
    table.notices.append(
        f"In {table.describe(index)}, {found} was read as a missing value: "
        f"{counted(int(coded.sum()), 'cell')}, the first at "
        f"{table.describe_row(int(coded.argmax()))}.{overrule * training}"
    )
    numbers.values = np.where(coded, np.nan, numbers.values)
