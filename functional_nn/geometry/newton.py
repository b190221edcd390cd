"""The plane of least penalised loss: logistic regression, or ridge.

It is Newton's method with conjugate gradients. Unlike gradient descent, it loses no time to
columns that are nearly equal.
"""

from collections.abc import Callable

import numpy as np

from ..sparse.matrices import Matrix, is_sparse
from .skinny_products import SkinnyProducts

Operator = Callable[[np.ndarray], np.ndarray]

_MOST_STEPS, _MOST_DIRECTIONS = 100, 250
_FEW_COLUMNS, _MANY_COLUMNS, _ROWS_PER_COLUMN = 300, 2000, 20
_MOST_CURVATURE_ROWS, _CURVATURE_ROWS_PER_CLASS = 8192, 3000
_MANY_ROWS = 20_000
# An inverse for each class, or of many columns, costs as much as the products of several steps.
_STEPS_PER_DEAR_INVERSE = 3


class PlaneProblem:
    """A sum of weighted losses over rows. `y` is amounts, or numbers so many `classes`.

    The last column of `x` is all ones. A plane is an array (outputs, columns), whose last column
    holds the biases.
    """

    def __init__(self, x: Matrix, y: np.ndarray, classes: int, weight: np.ndarray) -> None:
        self._x, self._weight, self._classes = x, weight, classes
        self._targets = (np.arange(classes)[:, None] == y)[classes == 2 :] if classes else y[None]
        self._products = SkinnyProducts(x, len(self._targets))
        self._squares = None
        # Inverting the columns' products saves many passes over the rows, but costs columns³.
        pays = x.shape[1] <= _FEW_COLUMNS or self._targets.size > _ROWS_PER_COLUMN * x.shape[1]
        if is_sparse(x) or not pays or x.shape[1] > _MANY_COLUMNS:
            self._squares = (self._x * self._x).T
        # Each class is in doubt on other rows. With many rows, an inverse for each pays.
        outputs, rows = self._targets.shape
        has_many_rows = rows > max(_MANY_ROWS, outputs * self._x.shape[1])
        self._inverts_each_class = self._squares is None and outputs > 1 and has_many_rows
        is_dear = self._inverts_each_class or (self._squares is None and x.shape[1] > _FEW_COLUMNS)
        self._steps_per_inverse = _STEPS_PER_DEAR_INVERSE if is_dear else 1

    def solve(
        self, penalty: float, start: np.ndarray | None = None, tolerance: float = 1e-8
    ) -> np.ndarray:
        """With `penalty * |weights|² / 2`, until a step promises under `tolerance` of the loss."""
        shape = len(self._targets), self._x.shape[1]
        plane = np.zeros(shape) if start is None else start
        # A trace of penalty keeps the bias finite for a class that these rows lack.
        penalties = np.append(np.full(shape[1] - 1, penalty), 1e-6)
        scores = self._scores(plane)
        loss, answers = self._loss(scores, plane, penalties)
        for number in range(_MOST_STEPS):
            gradient = self._pulled_back(answers - self._targets) + penalties * plane
            if number % self._steps_per_inverse == 0:
                inverse = self._rough_inverse(answers, penalties)
            step = _conjugate_gradients(self._hessian(answers, penalties), inverse, -gradient)
            promise, moved = -np.vdot(gradient, step), self._scores(step)
            for size in 0.5 ** np.arange(40):
                trial = self._loss(scores + size * moved, plane + size * step, penalties)
                if trial[0] <= loss - 0.1 * size * promise:
                    break
            else:  # Only rounding is left.
                return plane
            plane, scores, (loss, answers) = plane + size * step, scores + size * moved, trial
            if promise <= tolerance * (loss + 1):
                break
        return plane

    def _scores(self, plane: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(self._products.with_rows(plane), float)

    def _pulled_back(self, signal: np.ndarray) -> np.ndarray:
        return self._products.with_columns(signal * self._weight)

    def _loss(
        self, scores: np.ndarray, plane: np.ndarray, penalties: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Also the answers: amounts, or probabilities."""
        if not self._classes:
            answers, losses = scores, (scores[0] - self._targets[0]) ** 2 / 2
        else:
            # Of two classes, the first has no output and scores 0.
            largest = scores.max(axis=0, initial=0 if self._classes == 2 else -np.inf)
            powers = np.exp(scores - largest)
            total = powers.sum(axis=0) + (np.exp(-largest) if self._classes == 2 else 0)
            answers = powers / total
            losses = np.log(total) + largest - np.sum(scores * self._targets, axis=0)
        return self._weight @ losses + np.sum(penalties * plane**2) / 2, answers

    def _hessian(self, answers: np.ndarray, penalties: np.ndarray) -> Operator:
        def product(direction: np.ndarray) -> np.ndarray:
            moved = self._scores(direction)
            if self._classes:
                moved *= answers
                moved -= answers * moved.sum(axis=0)
            return self._pulled_back(moved) + penalties * direction

        return product

    def _rough_inverse(self, answers: np.ndarray, penalties: np.ndarray) -> Operator:
        bends = self._weight * (answers * (1 - answers) if self._classes else np.ones_like(answers))
        if self._squares is not None:
            diagonal = self._squares @ bends.mean(axis=0) + penalties
            return lambda residual: residual / diagonal
        if not self._inverts_each_class:
            shared = self._inverse(bends.mean(axis=0), penalties, _MOST_CURVATURE_ROWS)
            return lambda residual: residual @ shared
        each = np.stack(
            [self._inverse(bend, penalties, _CURVATURE_ROWS_PER_CLASS) for bend in bends]
        )

        def inverse(residual: np.ndarray) -> np.ndarray:
            # A step that all classes share changes no probability, so none is taken.
            guess = (each @ (residual - residual.mean(axis=0))[:, :, None])[:, :, 0]
            return guess - guess.mean(axis=0)

        return inverse

    def _inverse(self, bend: np.ndarray, penalties: np.ndarray, most: int) -> np.ndarray:
        """Of one output's Hessian, from at `most` so many rows, drawn in proportion to `bend`."""
        x = self._x
        if len(x) > most:
            reached = np.cumsum(bend)
            drawn = np.searchsorted(reached, (np.arange(most) + 0.5) / most * reached[-1])
            rows, times = np.unique(drawn, return_counts=True)
            x, bend = x[rows], times * reached[-1] / most
        x = x * np.sqrt(bend[:, None], dtype=x.dtype)
        products = x.T @ x
        # Without a floor, rounding decides the inverse along columns that are equal.
        floor = np.finfo(x.dtype).eps * products.diagonal()
        return np.linalg.inv(products + np.diag(penalties + floor))


def _conjugate_gradients(product: Operator, inverse: Operator, wanted: np.ndarray) -> np.ndarray:
    """Roughly the step whose `product` is `wanted`. The next Newton step mends what is left."""
    step, residual = np.zeros_like(wanted), wanted
    direction = inverse(residual)
    left = first = np.vdot(residual, direction)
    for _ in range(_MOST_DIRECTIONS):
        if left <= 1e-2 * first or (bend := np.vdot(direction, moved := product(direction))) <= 0:
            break
        step, residual = step + left / bend * direction, residual - left / bend * moved
        before, left = left, np.vdot(residual, guess := inverse(residual))
        direction = guess + left / before * direction
    return step
