"""Rows that are copies of one measurement, as against rows that are equal by chance."""

import math

import numpy as np

from ..sparse.matrices import Matrix, is_sparse
from .sampling import sample_rows

_BLOCK_CELLS = 1 << 16
_MOST_SPARSE_COLUMNS = 4096
_TIMES_CHANCE = 5
_SIGNIFICANCE = 1e-3
_MOST_COPIES = 20  # On average. With more, a new row would be one of these too.


def copies(x: Matrix, y: np.ndarray) -> np.ndarray | None:
    """A unit number from 0 for each row, shared by rows with the same features and label.

    None where no row is repeated, or where the columns are so few or coarse that rows would be
    equal by chance.
    """
    x = x if is_sparse(x) else np.asarray(x).reshape(len(x), -1)
    keys = row_keys(x, y)
    # A row of nothing but zeros and gaps records no measurement, and its key is its label's.
    keys = np.where(keys < len(y), np.arange(len(y), dtype=np.uint64), keys)
    _, first, units, sizes = np.unique(keys, True, True, True)
    repeated = np.count_nonzero(sizes > 1)
    if not repeated or len(y) > _MOST_COPIES * len(first):
        return None
    sample = x[np.sort(first)[sample_rows(len(first), x.shape[1])]]
    expected = (
        _chance_of_equal_rows(_fullest(sample) if is_sparse(x) else sample) * len(first) ** 2 / 2
    )
    log_poisson = repeated * math.log(max(expected, 1e-300)) - math.lgamma(repeated + 1) - expected
    if repeated < _TIMES_CHANCE * expected or log_poisson > math.log(_SIGNIFICANCE):
        return None
    return np.argsort(np.argsort(first))[units].astype(np.int32)


def _fullest(x: Matrix) -> np.ndarray:
    """The columns of a sparse matrix that tell the most rows apart, written out."""
    filled = np.bincount(x.indices, minlength=x.shape[1])
    return x[:, np.sort(np.argsort(-filled, kind="stable")[:_MOST_SPARSE_COLUMNS])].toarray()


def row_keys(x: Matrix, y: np.ndarray) -> np.ndarray:
    """64 bits for each row, equal for equal features and labels. A gap counts as 0."""
    labels, weights = np.unique(y, return_inverse=True)[1].astype(np.uint64), _weights(x.shape[1])
    if is_sparse(x):
        cells = _cell_hashes(x.data, weights[x.indices])
        return np.diff(np.append(np.uint64(0), cells.cumsum())[x.indptr]) + labels
    blocks = np.array_split(x, 1 + x.size // _BLOCK_CELLS)
    return np.concatenate([_cell_hashes(block, weights).sum(axis=1) for block in blocks]) + labels


def found_among(x: Matrix, y: np.ndarray, first: int) -> np.ndarray:
    """The rows from `first` on that have the features and the label of a row before it."""
    keys = row_keys(x, y)
    return first + np.flatnonzero(np.isin(keys[first:], keys[:first]))


def _weights(width: int) -> np.ndarray:
    return np.random.default_rng(0).integers(2**64, size=width, dtype=np.uint64) | np.uint64(1)


def _cell_hashes(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    values = np.add(x, 0.0, dtype=np.float64, order="C")  # Adding 0 turns -0 into 0.
    values[np.isnan(values)] = 0.0
    bits = values.view(np.uint64)
    # Round numbers differ only in their top bits, which a product alone would lose.
    for _ in range(2):
        bits ^= bits >> np.uint64(32)
        bits *= weights
    return bits


def _chance_of_equal_rows(distinct: np.ndarray) -> float:
    """The chance that two separately measured rows are equal, judged from rows without copies."""
    cells = _cell_hashes(distinct, _weights(distinct.shape[1]))
    columns = np.add.reduceat(cells, _column_starts(distinct), axis=1).T
    rows = len(distinct)
    equal = (_equal_pairs(columns) + rows / 2) / (rows**2 / 2)
    # Related columns agree together more often than the product of their chances. That shows in
    # the pairs that differ in a single column, each of which might as well have been equal.
    nearly = _equal_pairs(cells.sum(axis=1) - columns[equal < 1]).sum() / (rows**2 / 2)
    odds_against = (1 / equal - 1).sum()
    return float(max(equal.prod(), nearly / odds_against if odds_against else 0))


def _column_starts(x: np.ndarray) -> list[int]:
    """The first feature of each column: a run of 0/1 features that exclude each other is one."""
    ones = np.ascontiguousarray((x == 1).T)
    is_flag = ((x == 0) | (x == 1)).all(axis=0)
    starts, taken = [0], ones[0]
    for feature in range(1, len(ones)):
        if is_flag[feature - 1] and is_flag[feature] and not (taken & ones[feature]).any():
            taken = taken | ones[feature]
        else:
            starts.append(feature)
            taken = ones[feature]
    return starts


def _equal_pairs(lists: np.ndarray) -> np.ndarray:
    """How many pairs of entries are equal, in each row of `lists`."""
    ordered = np.sort(lists, axis=1)
    position = np.arange(1, ordered.shape[1], dtype=np.int32)
    run_start = np.maximum.accumulate(position * (ordered[:, 1:] != ordered[:, :-1]), axis=1)
    return (position - run_start).sum(axis=1)
