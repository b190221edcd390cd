"""Two-dimensional views in which every point keeps its true side and distance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..sparse.matrices import Matrix, is_sparse
from .hyperplane import Hyperplane
from .validation import Floats, as_matrix

_POWER_STEPS = 50


class Frame(NamedTuple):
    """A 2-D view of a plane among rows, in which the plane is edge-on and so shows as a line.

    `line.distance(points)` is each row's signed distance from the plane.

    Args:
        points: two coordinates for each row.
        line: the plane, in those coordinates.

    Example:
        >>> plane = fnn.geometry.Hyperplane([0, 0, 1], 1)
        >>> (frame,) = fnn.geometry.frames([plane], [[0, 0, 0], [4, 0, 3]])
        >>> frame.line.equation(), frame.line.distance(frame.points)
        ('1 * x1 >= 0', array([-1.,  2.]))
    """

    points: Floats
    line: Hyperplane


def project(plane: Hyperplane, x: ArrayLike) -> Floats:
    """Project rows to two dimensions, keeping each one's signed distance from a plane.

    Args:
        plane: the plane to see edge-on.
        x: a table with a column per weight.

    Returns:
        An array of shape (rows, 2): the signed distance, then the position along the direction of
        most variance within the plane, measured from the mean.

    Example:
        >>> plane = fnn.geometry.Hyperplane([0, 0, 1], 1)
        >>> fnn.geometry.project(plane, [[0, 0, 0], [4, 0, 3]])
        array([[-1., -2.],
               [ 2.,  2.]])
    """
    rows = as_matrix(x, plane.dimension)
    along = view_axes(plane.normal[None], rows)[1 if plane.has_boundary else 0]
    return np.column_stack([plane.distance(rows), from_mean(rows, along)])


def frames(planes: Sequence[Hyperplane], x: ArrayLike) -> list[Frame]:
    """Show several planes as lines among the same rows, all in one 2-D view.

    In one or two dimensions the view uses the data's axes, and only the line moves. Above that it
    is `project`'s view of the last plane. No fixed points could have the true distances from the
    other planes too, so each frame tilts the view about its line until its plane is edge-on: the
    rows shift perpendicular to the line, to their true distances.

    Args:
        planes: at least one plane, all of one dimension.
        x: a table with a column per weight.

    Returns:
        A `Frame` for each plane, in order.

    Example:
        >>> planes = [fnn.geometry.Hyperplane(w, 1) for w in ([1, 0, 0], [0, 0, 1])]
        >>> views = fnn.geometry.frames(planes, [[0, 0, 0], [4, 0, 3]])
        >>> [view.line.distance(view.points) for view in views]
        [array([-1.,  3.]), array([-1.,  2.])]
    """
    if len({plane.dimension for plane in planes}) != 1:
        raise InputError("Give at least one plane, and the same number of weights in each.")
    last = planes[-1]
    rows = as_matrix(x, last.dimension)
    if last.dimension <= 2:
        padding = np.eye(last.dimension, 2)
        points = rows @ padding
        return [
            Frame(points, Hyperplane(each.weights @ padding, each.threshold)) for each in planes
        ]

    axes = view_axes(last.normal[None], rows)
    mean = rows.mean(axis=0)
    mean_in_view = np.array([last.distance(mean) if last.has_boundary else 0, 0])
    untilted = from_mean(rows, axes.T) + mean_in_view

    def edge_on(plane: Hyperplane) -> Frame:
        if not plane.has_boundary:
            return Frame(untilted, Hyperplane([0, 0], plane.threshold))
        in_view = axes @ plane.normal
        normal = Hyperplane(in_view if in_view.any() else [1, 0]).normal
        line = Hyperplane(normal, normal @ mean_in_view - plane.distance(mean))
        return Frame(
            untilted + np.outer(plane.distance(rows) - line.distance(untilted), normal), line
        )

    return [edge_on(plane) for plane in planes]


def from_mean(x: Matrix, directions: Floats) -> Floats:
    """How far each row lies from the mean along each direction. Sparse rows are never centred."""
    mean = x.mean(axis=0)
    return x @ directions - mean @ directions if is_sparse(x) else (x - mean) @ directions


def view_axes(directions: Floats, x: Matrix) -> Floats:
    """Two orthonormal axes: from up to two `directions` first, then from the variance of `x`.

    An axis for which no direction is left is all zeros.
    """
    axes = np.empty((0, x.shape[1]))
    for direction in directions:
        axes = _with_axis(axes, direction)
    for _ in range(2 - len(axes)):
        axes = _with_axis(axes, (_by_iteration if is_sparse(x) else _principal_direction)(x, axes))
    return np.pad(axes, ((0, 2 - len(axes)), (0, 0)))


def _with_axis(axes: Floats, direction: Floats) -> Floats:
    """`axes` plus the part of `direction` that is orthogonal to them, if any (Gram-Schmidt)."""
    residual = Hyperplane(direction).normal
    for _ in range(2):  # The second pass removes the rounding error of the first.
        residual = residual - residual @ axes.T @ axes
    length = np.linalg.norm(residual)
    return np.vstack([axes, residual / length]) if length > 1e-12 else axes


def _by_iteration(x: Matrix, axes: Floats) -> Floats:
    """As `_principal_direction`, by the power method, which needs only products with the rows."""
    direction = np.random.default_rng(0).normal(size=x.shape[1])
    for _ in range(_POWER_STEPS):
        along = x @ (direction - direction @ axes.T @ axes)
        direction = x.T @ (along - along.mean())
        direction /= np.abs(direction).max() or 1
    return direction


def _principal_direction(x: Floats, axes: Floats) -> Floats:
    """The direction of most variance beside `axes`, from the smaller of the two Gram matrices."""
    centred = x - x.mean(axis=0)
    centred = centred - centred @ axes.T @ axes
    centred = centred / (np.abs(centred).max() or 1)
    if len(centred) < centred.shape[1]:
        direction = np.linalg.eigh(centred @ centred.T).eigenvectors[:, -1] @ centred
    else:
        direction = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -1]
    # An eigenvector's sign is arbitrary, and would flip the picture from machine to machine.
    return direction * np.sign(max(direction, key=abs))
