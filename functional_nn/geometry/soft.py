"""A plane for classes that overlap."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize

from ..errors import InputError
from .hyperplane import Hyperplane
from .validation import Floats, as_labels, as_rows


def soft_margin(x: ArrayLike, y: ArrayLike, *, cost: float = 1.0) -> Hyperplane:
    """Fit a linear support vector machine, which gives a plane even where the classes overlap.

    It minimises `|w|^2 / 2 + cost * sum(max(0, 1 - sign * (w @ z + b))^2)`, where `sign` is -1 or
    1 by class. `z` is `x` standardised, so the answer does not depend on units. The hinge loss is
    squared because the plain one often gives w = 0 when a class is rare.

    Args:
        x: a table with a row per example; a flat array is one column.
        y: each row's class, 0 or 1. Both must occur.
        cost: the weight of the hinge loss, above 0. A lower cost regularises more.

    Returns:
        The plane, in the units of `x`.

    Example:
        >>> x = [0, 1, 2, 3, 4, 5]
        >>> fnn.geometry.soft_margin(x, [0, 0, 1, 0, 1, 1]).classify(x)
        array([0, 0, 0, 1, 1, 1])
    """
    rows = as_rows(x)
    signs = 2.0 * as_labels(y, len(rows)) - 1
    if signs.min() == signs.max():
        raise InputError("Every row is of the same class. Give rows of both classes.")
    if not 0 < cost < np.inf:
        raise InputError(f"cost is {cost}. Give a finite number above 0.")
    varies = np.ptp(rows, axis=0) > 0
    mean = np.where(varies, rows.mean(axis=0), rows[0])
    scale = np.where(varies, rows.std(axis=0), 1)
    signed = signs[:, None] * np.column_stack([(rows - mean) / scale, np.ones(len(rows))])
    # The objective is divided by `cost` and the row count, so one tolerance suits every table.
    penalty = np.append(np.ones(rows.shape[1]), 0) / (cost * len(rows))

    def value_and_gradient(params: Floats) -> tuple[float, Floats]:
        hinge = np.maximum(1 - signed @ params, 0)
        value = penalty @ params**2 / 2 + np.mean(hinge**2)
        return value, penalty * params - 2 * hinge @ signed / len(rows)

    def hessian_product(params: Floats, step: Floats) -> Floats:
        return penalty * step + 2 * ((signed @ params < 1) * (signed @ step)) @ signed / len(rows)

    best = optimize.minimize(
        value_and_gradient,
        np.zeros(len(penalty)),
        method="trust-ncg",
        jac=True,
        hessp=hessian_product,
        options={"gtol": 1e-9},
    ).x
    return Hyperplane(best[:-1], -best[-1]).in_original_units(mean, scale)
