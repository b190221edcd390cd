"""Clip planes and regions to the box that a picture shows."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .hyperplane import Hyperplane
from .validation import Floats

_PADDING = 0.06
_FARTHEST_PLANE = 3  # In widths of the data. To show a plane beyond it would squash the points.


class Box(NamedTuple):
    """The limits of a picture: the least and greatest coordinate on each axis."""

    low: Floats
    high: Floats

    @classmethod
    def around(cls, points: Floats, plane: Hyperplane | None = None) -> "Box":
        """A box with room around `points`, widened to reach `plane` if that passes nearby."""
        span = np.ptp(points, axis=0)
        size = np.where(span > 0, span, np.maximum(1e-3 * np.abs(points[0]), 1))
        low, high = points.min(axis=0) - (size - span) / 2, points.max(axis=0) + (size - span) / 2
        if plane is not None:
            scaled = plane.in_standard_units(np.zeros_like(size), size)
            distance = scaled.distance(points / size)
            nearest = np.abs(distance).argmin()
            if abs(distance[nearest]) < _FARTHEST_PLANE:
                foot = points[nearest] - distance[nearest] * scaled.normal * size
                low, high = np.minimum(low, foot), np.maximum(high, foot)
        return cls(low - _PADDING * (high - low), high + _PADDING * (high - low))

    @property
    def size(self) -> Floats:
        return self.high - self.low

    def section(self, plane: Hyperplane) -> Floats:
        """Where `plane` meets the box: a line's ends in 2-D, a polygon's corners in 3-D."""
        corners = np.array(list(itertools.product(*zip(self.low, self.high, strict=True))))
        scores = plane.score(corners)
        # Two corners share an edge if their indices differ in one bit.
        crossings = np.array(
            [
                _crossing(corners[a], corners[b], scores[a], scores[b])
                for a, b in itertools.combinations(range(len(corners)), 2)
                if (a ^ b).bit_count() == 1 and (scores[a] >= 0) != (scores[b] >= 0)
            ]
        ).reshape(-1, plane.dimension)
        if len(crossings) <= 2:
            return crossings
        # A polygon needs its corners in order: sort them by angle within the plane.
        centred = (crossings - crossings.mean(axis=0)) / self.size
        across, up = np.linalg.svd(centred).Vh[:2] @ centred.T
        return crossings[np.argsort(np.arctan2(up, across))]

    def sides(self, line: Hyperplane) -> tuple[Floats, Floats]:
        """The polygons of a 2-D box that `line` puts in class 0 and in class 1."""
        opposite = Hyperplane(-line.weights, np.nextafter(-line.threshold, np.inf))
        return self.region([opposite]), self.region([line])

    def region(self, planes: Iterable[Hyperplane]) -> Floats:
        """The polygon of a 2-D box that is in class 1 of every plane; no corners if none is."""
        corners = np.where([[0, 0], [1, 0], [1, 1], [0, 1]], self.high, self.low)
        for plane in planes:  # Sutherland-Hodgman clipping.
            scores = plane.score(corners)
            kept = []
            for end in range(len(corners)):
                start = end - 1
                if (scores[start] >= 0) != (scores[end] >= 0):
                    kept.append(_crossing(corners[start], corners[end], scores[start], scores[end]))
                if scores[end] >= 0:
                    kept.append(corners[end])
            if not kept:
                return np.empty((0, 2))
            corners = np.array(kept)
        return corners


def _crossing(start: Floats, end: Floats, start_score: float, end_score: float) -> Floats:
    """The point between `start` and `end` at which the score is 0."""
    return start + (end - start) * (start_score / (start_score - end_score))
