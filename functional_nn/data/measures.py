"""The few statistics on which the guesses about a table's rows rest."""

import numpy as np

from ..sparse.matrices import Matrix

STANDARD_ERRORS = 5  # A measure that is nearer to what chance gives counts as 0.
_PRIOR_ROWS = 5  # A rare word's mean is drawn toward 0, as if so many more rows had 0.


def ranks(values: np.ndarray) -> np.ndarray:
    """Equal values share their mean rank, and gaps come last. No wild cell sways ranks."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[codes]


def standardised_ranks(x: np.ndarray) -> np.ndarray:
    """Of each column. A constant one is all 0."""
    ranked = np.array([ranks(column) for column in x.T]).reshape(x.shape[::-1]).T - len(x) / 2
    return ranked / np.maximum(ranked.std(axis=0), 1e-9)


def as_targets(y: np.ndarray) -> np.ndarray:
    """Centred columns: the ranks of amounts, or an indicator for each class."""
    wanted = standardised_ranks(y[:, None]) if y.dtype.kind == "f" else y[:, None] == np.unique(y)
    return wanted - wanted.mean(axis=0)


def unexplained(wanted: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The residuals of a ridge fit. Both are centred."""
    return wanted - x @ np.linalg.solve(x.T @ x + 0.01 * np.eye(x.shape[1]), x.T @ wanted)


def means_by(codes: np.ndarray, x: np.ndarray) -> np.ndarray:
    """A row for each code."""
    return np.column_stack([np.bincount(codes, c) for c in x.T]) / np.bincount(codes)[:, None]


def intraclass_correlations(codes: np.ndarray, x: np.ndarray, are_ordered: bool) -> np.ndarray:
    """For each column of `x`, the share of its variance that rows of one code have in common.

    If the codes `are_ordered`, only what the next code does not share counts: people of 40 are
    like those of 41, but patient 40 is not like patient 41.
    """
    sizes = np.bincount(codes := np.unique(codes, return_inverse=True)[1])
    rows, groups = len(codes), len(sizes)
    if not 1 < groups < rows:
        return np.zeros(x.shape[1])
    means = means_by(codes, x)
    within = np.sum((x - means[codes]) ** 2, axis=0) / (rows - groups)
    shared = (total := x.var(axis=0)) - within
    if are_ordered:
        noise = 1 / sizes[1:] + 1 / sizes[:-1]
        steps = np.diff(means, axis=0) ** 2 - np.outer(noise, within)
        shared = np.minimum(shared, np.average(steps, axis=0, weights=1 / noise) / 2)
    share, error = shared / np.maximum(total, 1e-12), np.sqrt(2 * groups / rows / (rows - groups))
    return np.where((share > STANDARD_ERRORS * error) & (total > 1e-9), share, 0)


def foretold_share(present: Matrix, left: np.ndarray) -> float:
    """How much of the variance of residuals the other rows with a row's words can foretell."""
    weights = 1 / (present.sum(axis=0) - 1 + _PRIOR_ROWS)
    guess = present @ (weights[:, None] * (present.T @ left)) - (present @ weights)[:, None] * left
    correlation = np.sum(guess * left) / max(1e-12, np.linalg.norm(guess) * np.linalg.norm(left))
    return float(correlation**2 * (correlation > STANDARD_ERRORS / np.sqrt(len(left))))
