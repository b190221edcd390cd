"""The optimisation problems behind `separate`, which checks every answer that they give.

Each takes rows `x`, their `signs` (-1 for class 0, 1 for class 1) and whether the plane has a
`bias` b. Without one it passes through the origin.
"""

import math

import clarabel
import numpy as np
from scipy import optimize, sparse

from .validation import EPSILON, Floats, Integers

_MOST_RESCALINGS = 12


def widest_direction(x: Floats, signs: Floats, bias: bool) -> Floats | None:
    """The hard-margin weights: the shortest w with `signs * (x @ w + b) >= 1`.

    Solved by Clarabel; None unless it fully converges.
    """
    centred, spread = _centred(x, bias)
    # The solver's tolerances suit an objective near 1, which takes knowing the margin. Guess
    # it, and solve again if the answer shows that the guess was poor.
    margin_guess = spread.min()
    for _ in range(_MOST_RESCALINGS):
        unit = np.maximum(spread, margin_guess)
        solution = _least_norm(_signed(centred / unit, signs, bias), (margin_guess / unit) ** 2)
        weights = np.array(solution.x)[: len(unit)] / unit
        converged = solution.status == clarabel.SolverStatus.Solved
        if not (converged or solution.status == clarabel.SolverStatus.AlmostSolved):
            return None
        margin = 1 / math.hypot(*weights)
        if converged and margin < 10 * margin_guess:
            return weights
        margin_guess = margin
    return None


def direction_resting_on(x: Floats, signs: Floats, bias: bool) -> Floats:
    """The shortest w with `signs * (x @ w + b) == 1`: exact, if `x` are the support rows."""
    if bias:
        x, signs = x - x[0], signs - signs[0]
    weights = np.linalg.lstsq(x, signs)[0]
    weights += np.linalg.lstsq(x, signs - x @ weights)[0]  # Iterative refinement.
    # Rounding leaves 1e-17 where the answer is 0, which would clutter the plane's equation.
    effect = np.abs(weights) * np.abs(x).max(axis=0)
    return np.where(effect > 4 * EPSILON, weights, 0)


def overlapping_rows(x: Floats, signs: Floats, bias: bool) -> Integers:
    """A few rows whose classes' convex hulls meet, by HiGHS; none if it finds no overlap."""
    centred, spread = _centred(x, bias)
    system, target = _cancelling_equations(_signed(centred / spread, signs, bias))
    # With no integer variables this is a plain LP, at half the overhead of `linprog`.
    result = optimize.milp(
        np.zeros(len(x)), constraints=(system, target, target), options={"presolve": False}
    )
    return np.flatnonzero(result.x > 0 if result.success else [])


def cancelling_weights(x: Floats, signs: Floats, bias: bool) -> Floats:
    """Row weights of at least 0 that come nearest to solving `_cancelling_equations`."""
    centred, spread = _centred(x, bias)
    return _non_negative_solution(*_cancelling_equations(_signed(centred / spread, signs, bias)))


def thin_direction(x: Floats, signs: Floats, bias: bool) -> Floats | None:
    """As `widest_direction`, for gaps thinner than Clarabel's tolerances."""
    centred, _ = _centred(x, bias)
    stretched = centred
    for _attempt in range(_MOST_RESCALINGS):
        support = _supporting_rows(stretched, signs, bias)
        weights = direction_resting_on(x[support], signs[support], bias)
        if not weights.any():
            return None
        scores = centred @ weights
        if bias:
            scores += signs[support[0]] - scores[support[0]]
        rounding = 4 * EPSILON * (np.abs(centred) @ np.abs(weights)).max()
        if (signs * scores).min() > 1 - 1e-7 - rounding:
            return weights
        # Stretching space along the normal widens the gap and leaves the support as it is.
        extent = np.abs(centred).max(axis=0) @ np.abs(weights) / (weights @ weights)
        stretched = centred + 1e-4 * extent * np.outer(scores.clip(-1e4, 1e4), weights)
    return None


def _supporting_rows(x: Floats, signs: Floats, bias: bool) -> Integers:
    """The support rows of the largest margin, by Lawson and Hanson's least distance method."""
    centred, spread = _centred(x, bias)
    # The Householder steps in `nnls` are most accurate with the largest columns first.
    columns = signs[:, None] * centred[:, np.argsort(-spread)] / spread.max()
    if bias:
        # The method has no bias. A very large column stands in: its weight costs almost nothing.
        columns = np.column_stack([1e4 * signs, columns])
    return np.flatnonzero(_non_negative_solution(*_cancelling_equations(columns)))


def _centred(x: Floats, bias: bool) -> tuple[Floats, Floats]:
    """`x`, centred if there is a bias to absorb the shift, and each column's largest magnitude."""
    # Unlike the mean, the median keeps sparse columns sparse and ignores far outliers.
    centred = x - np.median(x, axis=0) if bias else x
    spread = np.abs(centred).max(axis=0)
    return centred, np.where(spread > 0, spread, spread.max() or 1)


def _signed(x: Floats, signs: Floats, bias: bool) -> Floats:
    """Each row times its sign, after a column of ones is added for the bias, if any."""
    return signs[:, None] * (np.column_stack([x, np.ones(len(x))]) if bias else x)


def _cancelling_equations(rows: Floats) -> tuple[Floats, Floats]:
    """The equations `weights @ rows == 0` and `sum(weights) == 1`."""
    return np.vstack([rows.T, np.ones(len(rows))]), np.append(np.zeros(rows.shape[1]), 1)


def _non_negative_solution(system: Floats, target: Floats) -> Floats:
    return optimize.nnls(system, target, maxiter=100 * system.shape[1])[0]


def _least_norm(rows: Floats, penalty: Floats) -> clarabel.DefaultSolution:
    """Minimise `penalty @ v**2 / 2` with `rows @ v >= 1`. A bias column has no penalty."""
    count, width = rows.shape
    diagonal = np.pad(penalty, (0, width - len(penalty)))
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-10
    return clarabel.DefaultSolver(
        sparse.csc_array((diagonal, np.arange(width), np.arange(width + 1))),
        np.zeros(width),
        sparse.csc_array(-rows),
        -np.ones(count),
        [clarabel.NonnegativeConeT(count)],
        settings,
    ).solve()
