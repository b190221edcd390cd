"""The boundary of one neuron."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, require_count
from .validation import (
    EPSILON,
    Floats,
    Integers,
    as_floats,
    as_labels,
    as_matrix,
    as_names,
    as_rows,
)


@dataclass(frozen=True, eq=False, init=False)
class Hyperplane:
    """A plane that puts `x` in class 1 where `weights @ x >= threshold`, else in class 0.

    A point on the plane is class 1. If every weight is 0, all of space is one class.

    Args:
        weights: one number per dimension.
        threshold: the value of `weights @ x` on the plane: a neuron's bias, negated.

    Example:
        >>> plane = fnn.geometry.Hyperplane([2, 0], 3)
        >>> plane.classify([[1, 7], [1.5, 7]])
        array([0, 1])
        >>> plane.distance([[1, 7], [1.5, 7]])
        array([-0.5,  0. ])
    """

    weights: Floats
    threshold: float

    def __init__(self, weights: ArrayLike, threshold: ArrayLike = 0.0) -> None:
        vector = np.array(as_floats(weights, "weights"), ndmin=1)
        number = as_floats(threshold, "threshold")
        if vector.ndim != 1 or vector.size == 0 or number.size != 1:
            raise InputError(
                f"A plane has one row of weights and one threshold, not shapes {vector.shape} "
                f"and {number.shape}. For a neuron of a layer, use Hyperplane.from_neuron."
            )
        vector.flags.writeable = False
        object.__setattr__(self, "weights", vector)
        object.__setattr__(self, "threshold", number.item())

    @classmethod
    def through(cls, points: ArrayLike, *, positive: ArrayLike | None = None) -> "Hyperplane":
        """Build the plane through d points in d dimensions.

        Args:
            points: a d x d table, a point per row. Only one plane may pass through them.
            positive: a point to put in class 1. If None, the largest weight is made positive.

        Returns:
            The plane, with weights of length 1.
        """
        rows = as_rows(points)
        count, dimension = rows.shape
        if count != dimension:
            raise InputError(f"{dimension} dimensions need {dimension} points, not {count}.")
        spread = np.ptp(rows, axis=0)
        spread[spread == 0] = 1
        edges = (rows - rows[0]) / spread
        if np.linalg.matrix_rank(edges) < dimension - 1:
            raise InputError("Many planes pass through these points. Move one off the others.")
        weights = np.linalg.svd(edges).Vh[-1] / spread
        weights /= math.copysign(math.hypot(*weights), max(weights, key=abs))
        if positive is not None:
            point = as_floats(positive, "positive").reshape(-1)
            if len(point) != dimension:
                raise InputError(f"positive is one point of {dimension} values, not {len(point)}.")
            if not cls(weights, weights @ rows[0]).classify(point):
                weights = -weights
        # The threshold is the least projection, so that rounding puts no point in class 0.
        return cls(weights, (rows @ weights).min())

    @classmethod
    def between(cls, negative: ArrayLike, positive: ArrayLike) -> "Hyperplane":
        """Build the perpendicular bisector of two points.

        Args:
            negative: the point to put in class 0.
            positive: the point to put in class 1.

        Returns:
            The plane halfway between them, with weights `positive - negative`.
        """
        start = np.atleast_1d(as_floats(negative, "negative"))
        end = np.atleast_1d(as_floats(positive, "positive"))
        if start.shape != end.shape or np.array_equal(start, end):
            raise InputError("Give two different points with the same number of values.")
        return cls(end - start, np.vdot(end - start, (start + end) / 2))

    @classmethod
    def from_neuron(
        cls, layer: Mapping[str, ArrayLike], neuron: int = 0, *, against: int | None = None
    ) -> "Hyperplane":
        """Build the decision boundary of one neuron of a dense layer.

        Args:
            layer: the layer's parameters, such as `run.params[-1]`: "w" with a row per neuron,
                and "b" if it has biases.
            neuron: the neuron's index, from 0.
            against: the index of a second neuron to compare it with.

        Returns:
            The plane whose class 1 is where `neuron` scores at least 0, or beats `against`.
            As with argmax, the earlier of two neurons wins a tie.
        """
        if not isinstance(layer, Mapping) or np.ndim(layer.get("w", ())) != 2:
            raise InputError("Give the parameters of one dense layer, such as run.params[-1].")
        weights = as_floats(layer["w"], "w")
        biases = as_floats(layer.get("b", np.zeros(len(weights))), "b")
        if biases.shape != (len(weights),):
            raise InputError(f"{len(weights)} neurons need a bias each, not shape {biases.shape}.")
        for index in (neuron,) if against is None else (neuron, against):
            require_count("A neuron's index", index, least=0)
            if index >= len(weights):
                raise InputError(f"The layer has neurons 0 to {len(weights) - 1}, not {index}.")
        if against is None:
            return cls(weights[neuron], -biases[neuron])
        tie = biases[against] - biases[neuron]
        # A point on the plane is class 1, so the later neuron needs the next float up.
        threshold = tie if neuron < against else math.nextafter(tie, math.inf)
        return cls(weights[neuron] - weights[against], threshold)

    @property
    def dimension(self) -> int:
        """The number of weights."""
        return len(self.weights)

    @property
    def has_boundary(self) -> bool:
        """False if every weight is 0, which puts all of space in one class."""
        return bool(self.weights.any())

    @property
    def normal(self) -> Floats:
        """The unit vector that points into class 1; zeros where there is no boundary."""
        return self.weights / (math.hypot(*self.weights) or 1)

    def score(self, x: ArrayLike) -> Floats:
        """Compute `weights @ x - threshold`.

        Args:
            x: a table with a column per weight, or a single point.

        Returns:
            Each row's score, which is at least 0 in class 1.
        """
        if np.shape(x) == self.weights.shape and self.dimension > 1:
            return self.score(np.atleast_2d(x))[0]
        return (
            as_matrix(x if np.ndim(x) else np.atleast_1d(x), self.dimension) @ self.weights
            - self.threshold
        )

    def classify(self, x: ArrayLike) -> Integers:
        """Tell which side of the plane each row is on.

        Args:
            x: a table with a column per weight, or a single point.

        Returns:
            Each row's class, 0 or 1.
        """
        return (self.score(x) >= 0).astype(np.intp)

    def distance(self, x: ArrayLike) -> Floats:
        """Measure the signed distance from the plane.

        Args:
            x: a table with a column per weight, or a single point.

        Returns:
            Each row's distance: negative in class 0, and infinite if there is no boundary.
        """
        score = self.score(x)
        if not self.has_boundary:
            return np.where(score >= 0, np.inf, -np.inf)
        distance = score / math.hypot(*self.weights)
        # A distance that underflows to 0 would change sides.
        return np.where((distance == 0) & (score < 0), score, distance)[()]

    def margin(self, x: ArrayLike, y: ArrayLike) -> float:
        """Measure the geometric margin on labelled rows.

        Args:
            x: a table with a column per weight.
            y: each row's true class, 0 or 1.

        Returns:
            The least distance of a row from the plane, where a row on the wrong side counts as
            negative.
        """
        return float(self._row_margins(x, y).min())

    def support(self, x: ArrayLike, y: ArrayLike) -> Integers:
        """Find the rows that set the margin.

        Args:
            x: a table with a column per weight.
            y: each row's true class, 0 or 1.

        Returns:
            Their indices, with any that tie to within rounding or one part in a million.
        """
        rows = as_matrix(x, self.dimension)
        margins = self._row_margins(rows, y)
        rounding = 8 * EPSILON * (abs(rows) @ np.abs(self.normal))
        return np.flatnonzero(np.isclose(margins, margins.min(), rtol=1e-6, atol=rounding))

    def in_original_units(self, mean: ArrayLike, scale: ArrayLike) -> "Hyperplane":
        """Convert a plane over standardised columns, `(x - mean) / scale`, to raw ones.

        Args:
            mean: each column's mean.
            scale: each column's scale, above 0.

        Returns:
            The same plane over `x`.
        """
        centre, spread = self._checked_scaling(mean, scale)
        weights = self.weights / spread
        return Hyperplane(weights, self.threshold + weights @ centre)

    def in_standard_units(self, mean: ArrayLike, scale: ArrayLike) -> "Hyperplane":
        """Convert a plane over raw columns, `x`, to standardised ones.

        Args:
            mean: each column's mean.
            scale: each column's scale, above 0.

        Returns:
            The same plane over `(x - mean) / scale`.
        """
        centre, spread = self._checked_scaling(mean, scale)
        return Hyperplane(self.weights * spread, self.threshold - self.weights @ centre)

    def equation(
        self, names: Iterable[object] | None = None, *, exact_on: ArrayLike | None = None
    ) -> str:
        """Write out the condition for class 1.

        Args:
            names: a name for each column; x1, x2, ... if None.
            exact_on: rows that rounding must not move to the other class. Numbers have 6
                significant digits, or as many more as that takes.

        Returns:
            Text such as `2 * age - 0.5 * debt >= 3`, without the terms whose weight is 0.
        """
        digits = 6 if exact_on is None else self.digits_that_keep(exact_on)
        terms = " ".join(
            f"{'-' if weight < 0 else '+'} {abs(weight):.{digits}g} * {name}"
            for weight, name in zip(self.weights, as_names(names, self.dimension), strict=True)
            if weight
        )
        left = "-" + terms[2:] if terms.startswith("-") else terms[2:] or "0"
        return f"{left} >= {self.threshold + 0.0:.{digits}g}"  # Adding 0 turns -0 into 0.

    def digits_that_keep(self, x: ArrayLike) -> int:
        """The fewest significant digits, from 6, at which rounding changes no row's class."""
        classes = self.classify(x)
        for digits in range(6, 17):
            numbers = [float(f"{value:.{digits}g}") for value in (*self.weights, self.threshold)]
            if np.array_equal(Hyperplane(numbers[:-1], numbers[-1]).classify(x), classes):
                return digits
        return 17

    def _row_margins(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """Each row's distance from the plane, negative if the row is on the wrong side."""
        distance = np.atleast_1d(self.distance(x))
        return np.where(as_labels(y, len(distance)), distance, -distance)

    def _checked_scaling(self, mean: ArrayLike, scale: ArrayLike) -> tuple[Floats, Floats]:
        centre, spread = as_floats(mean, "mean"), as_floats(scale, "scale")
        if not centre.shape == spread.shape == self.weights.shape or (spread <= 0).any():
            raise InputError(f"Give {self.dimension} means and {self.dimension} scales above 0.")
        return centre, spread
