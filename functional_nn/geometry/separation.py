"""Decide whether a hyperplane separates two classes, with a proof either way."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from . import solvers
from .hyperplane import Hyperplane
from .validation import EPSILON, Floats, Integers, as_labels, as_rows


@dataclass(frozen=True, eq=False)
class Separation:
    """What `separate` found: a plane with its margin and support, or a witness that there is none.

    Args:
        plane: the plane of largest margin, with weights of length 1; None if there is none.
        margin: the distance from `plane` to the nearest row; None without a plane.
        support: the indices of the rows at that distance; empty without a plane.
        witness: a weight of at least 0 for each row; None if there is a plane. The weights sum to
            1 within each class, and the two weighted means are the same point, which no plane can
            put on both its sides.

    Example:
        XOR is not separable: both classes have the mean (0.5, 0.5).

        >>> found = fnn.geometry.separate([[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1])
        >>> found.separable, found.witness
        (False, array([0.5, 0.5, 0.5, 0.5]))
    """

    plane: Hyperplane | None = None
    margin: float | None = None
    support: Integers = field(default_factory=lambda: np.empty(0, np.intp))
    witness: Floats | None = None

    @property
    def separable(self) -> bool:
        """Whether a plane separates the classes."""
        return self.plane is not None


def separate(x: ArrayLike, y: ArrayLike, *, through_origin: bool = False) -> Separation:
    """Find the plane of largest margin between two classes, or prove that no plane separates them.

    Either answer is checked against the data before it is returned. The columns are not
    standardised, so the margin is in the units of `x`.

    Args:
        x: a table with a row per example; a flat array is one column.
        y: each row's class, 0 or 1.
        through_origin: fix the threshold at 0. One class is then enough, and a witness sums to 1
            over all rows, with equal weighted sums in the two classes.

    Returns:
        A `Separation` with the plane, its margin and its support, or else with a witness.

    Raises:
        InputError: if the classes come so close that float64 can prove neither answer.

    Example:
        >>> found = fnn.geometry.separate([[0, 0], [0, 1], [3, 0], [3, 1]], [0, 0, 1, 1])
        >>> found.plane.equation(), found.margin
        ('1 * x1 >= 1.5', 1.5)
    """
    rows = as_rows(x)
    labels = as_labels(y, len(rows))
    if not through_origin and labels.min() == labels.max():
        raise InputError(f"Every row is of class {labels[0]}. Give rows of both classes.")
    problem = _Problem(rows, labels, bias=not through_origin)

    # Few rows decide the answer, so solve for a working set, add the rows that violate its
    # margin, and repeat. Classes that overlap in the working set overlap in the whole table.
    batch_size = 2 * rows.shape[1] + 50
    working = np.concatenate(
        [_evenly_spaced(np.flatnonzero(labels == k), batch_size) for k in (0, 1)]
    )
    last_margin = math.inf
    while True:
        answer = _Problem(rows[working], labels[working], problem.bias).solve()
        if not isinstance(answer, Hyperplane):
            witness = np.zeros(len(rows))
            witness[working] = answer
            return Separation(witness=witness)
        row_margins = problem.signs * answer.distance(rows)
        margin = row_margins[working].min()
        violators = np.flatnonzero(row_margins < margin * (1 - 1e-9))
        if not violators.size:
            break
        # Drop far rows only after the margin has shrunk, so that the loop cannot cycle.
        if margin < last_margin * (1 - 1e-6):
            keep_count = max(batch_size, int(np.sum(row_margins[working] < 1.1 * margin)))
            working, last_margin = _nearest(working, row_margins, keep_count), margin
        working = np.union1d(working, _nearest(violators, row_margins, batch_size))

    plane = problem.plane_along(answer.weights)
    if plane is None:
        raise _too_close()
    return Separation(plane, plane.margin(rows, labels), plane.support(rows, labels))


@dataclass(frozen=True)
class _Problem:
    """Rows to separate, with the checks that a solver's answer must pass."""

    x: Floats
    y: Integers
    bias: bool

    @property
    def signs(self) -> Floats:
        return 2.0 * self.y - 1

    def solve(self) -> Hyperplane | Floats:
        """A checked plane, or else a checked witness."""
        arguments = (self.x, self.signs, self.bias)
        if plane := self.plane_along(solvers.widest_direction(*arguments)):
            return self.polished(plane)
        if (witness := self.witness_among(solvers.overlapping_rows(*arguments))) is not None:
            return witness
        # The classes are closer to touching than those solvers' tolerances can tell.
        if plane := self.plane_along(solvers.thin_direction(*arguments)):
            return plane
        witness = self.witness_among(np.flatnonzero(solvers.cancelling_weights(*arguments)))
        if witness is None:
            raise _too_close()
        return witness

    def plane_along(self, direction: Floats | None) -> Hyperplane | None:
        """The plane of largest margin with this normal; None unless it separates the classes."""
        if direction is None or not direction.any():
            return None
        normal = Hyperplane(direction).normal
        scores = self.x @ normal
        highest_negative = scores[self.y == 0].max(initial=-np.inf)
        lowest_positive = scores[self.y == 1].min(initial=np.inf)
        threshold = (highest_negative + lowest_positive) / 2 if self.bias else 0.0
        # A gap that another order of summation could close is no proof.
        rounding = EPSILON * (np.abs(self.x) @ np.abs(normal))
        if (self.signs * (scores - threshold) > rounding).all():
            return Hyperplane(normal, threshold)
        return None

    def polished(self, plane: Hyperplane) -> Hyperplane:
        """`plane` solved again from its support rows, which removes the solver's small error."""
        row_margins = self.signs * plane.distance(self.x)
        support = row_margins < row_margins.min() * (1 + 1e-4)
        direction = solvers.direction_resting_on(self.x[support], self.signs[support], self.bias)
        exact = self.plane_along(direction)
        if exact and exact.margin(self.x, self.y) >= row_margins.min() * (1 - 1e-12):
            return exact
        return plane

    def witness_among(self, chosen: Integers) -> Floats | None:
        """A witness that uses only the `chosen` rows; None unless it holds to within rounding."""
        if not chosen.size:
            return None
        weights = np.zeros(len(self.x))
        weights[chosen] = solvers.cancelling_weights(self.x[chosen], self.signs[chosen], self.bias)
        totals = np.bincount(self.y, weights, minlength=2)[self.y] if self.bias else weights.sum()
        if not np.all(totals > 0):
            return None
        witness = weights / totals
        used = self.x[witness > 0]
        centre = used[0] if self.bias else 0
        gap = (self.signs * witness) @ (self.x - centre)
        rounding = EPSILON * (4 * np.abs(used).max(axis=0) + 64 * np.abs(used - centre).max(axis=0))
        return witness if (np.abs(gap) <= rounding).all() else None


def _evenly_spaced(indices: Integers, count: int) -> Integers:
    """At most `count` of `indices`, at equal steps."""
    return indices[:: max(1, math.ceil(len(indices) / count))]


def _nearest(indices: Integers, row_margins: Floats, count: int) -> Integers:
    """The `count` of `indices` whose rows have the least margins."""
    return indices[np.argsort(row_margins[indices])[:count]]


def _too_close() -> InputError:
    return InputError(
        "The classes come so close to touching that float64 can prove neither answer. "
        "Standardise the columns, or use a soft margin."
    )
