"""Views of any number of dimensions, in which each row is at its true distance from a line."""

from collections.abc import Sequence

import numpy as np

from ...geometry.views import from_mean, view_axes
from .drawing import SIZE, View, as_positions, packed
from .marks import Marks
from .readings import ClassPair, Reading
from .track import Track

_ROOM = SIZE / 2 - [160, 80]  # From the middle of a panel.
_RADIUS = 0.4 * SIZE[1]  # Of the rows at rest, so that they fit however the line turns.
_ZOOMED_OUT = 0.15  # The share of frames that leave the common scale, to keep every row in sight.


def between(marks: Marks, readings: Sequence[Reading], pair: ClassPair, place: int) -> View:
    """The plane edge-on, at the angle that moves the rows least from one shared projection."""
    shown = np.flatnonzero(np.isin(marks.y, pair))
    rest = _projected(marks, readings[0].track, shown, marks.y[shown] == pair[1])
    regression = np.linalg.pinv(rest).T
    distances = [reading.distances[:, place, shown] for reading in readings]
    normals = [
        _finite(distance) @ regression * reading.track.has_planes
        for reading, distance in zip(readings, distances, strict=True)
    ]
    drawings = _drawings(readings, rest, distances, normals)
    name = " and ".join(marks.problem.classes[label] for label in pair)
    note = _note(
        readings,
        "The plane is seen edge-on. Rows move as it turns, to stay at their true distance from it.",
        "A model without a plane has each row as far from the line as its score is from a tie.",
    )
    return View(name, note, shown, rest + SIZE / 2, drawings, sides=pair)


def all_classes(marks: Marks, readings: Sequence[Reading]) -> View:
    """A band for each class, in which the rows cross the line as they are learned."""
    rest = np.outer(2 * marks.scattered() - 1, [0, _ROOM[1]])
    margins = [reading.margins for reading in readings]
    drawings = _drawings(readings, rest, margins, [np.zeros((len(m), 2)) for m in margins])
    note = "Each class has a band. Rows to the left of the line are answered wrongly. " + _note(
        readings,
        "Each is at its true distance from the plane between its class and the nearest rival.",
        "For a model without planes, each is as far across as its class leads the next score.",
    )
    return View("all classes", note, np.arange(len(rest)), rest + SIZE / 2, drawings)


def _note(readings: Sequence[Reading], with_planes: str, without: str) -> str:
    kinds = {reading.track.has_planes for reading in readings}
    return " ".join([with_planes] * (True in kinds) + [without] * (False in kinds))


def _projected(marks: Marks, track: Track, shown: np.ndarray, is_second: np.ndarray) -> np.ndarray:
    """Across from one class's mean to the other's, and up the most variance that is left."""
    x, scaling = marks.x[shown], track.network.scaling
    x = x.astype(float) if scaling is None else scaling.apply(x)
    axes = view_axes(((is_second - is_second.mean()) @ x)[None], x)
    points = from_mean(x, axes.T)
    points /= np.where(points.any(axis=0), points.std(axis=0), 1)
    # Far rows are drawn in, or they would squash the rest. Only distances from the line are true.
    points /= np.hypot(3, np.linalg.norm(points, axis=1, keepdims=True))
    return points * _RADIUS / (np.linalg.norm(points, axis=1).max() or 1)


def _finite(distances: np.ndarray) -> np.ndarray:
    return np.where(np.abs(distances) < 1e30, distances, 0)


def _drawings(
    readings: Sequence[Reading],
    rest: np.ndarray,
    distances: Sequence[np.ndarray],
    normals: Sequence[np.ndarray],
) -> list[dict[str, str]]:
    """A line is its normal, its offset along that from the middle, and the scale of distances.

    Where a normal is 0 the line stands upright. The scale is 0 where there is no plane.
    """
    runs = []
    for distance, normal in zip(distances, normals, strict=True):
        normal = np.where(normal.any(axis=1, keepdims=True), normal, [1, 0])
        normal /= np.hypot(*normal.T)[:, None]
        exists, distance = np.isfinite(distance).any(axis=1), _finite(distance)
        # The view is centred on the rows and the plane together, unless that is far from them.
        low, high = distance.min(axis=1), distance.max(axis=1)
        centre = (low + high) / 2
        reach = np.where(high > low, high - low, np.abs(centre))
        centre = np.clip(centre, -0.4 * reach, 0.4 * reach)
        centre = np.clip(centre, low - reach, high + reach)
        across = normal @ rest.T
        feet = rest - across[..., None] * normal[:, None]
        moves = (distance - centre[:, None])[..., None] * normal[:, None]
        with np.errstate(divide="ignore"):
            largest = ((_ROOM - np.sign(moves) * feet) / np.abs(moves)).min(axis=(1, 2))
        runs.append((exists, distance, normal, centre, across, largest))

    comparable = [run[-1] for run, r in zip(runs, readings, strict=True) if r.track.has_planes]
    scales = np.concatenate([[], *comparable])
    scales = scales[np.isfinite(scales)]
    common = np.quantile(scales, _ZOOMED_OUT) if len(scales) else np.inf
    drawings = []
    for (track, *_), run in zip(readings, runs, strict=True):
        exists, distance, normal, centre, across, largest = run
        # Scores have no unit in common, so each such frame fills its panel.
        scale = np.minimum(largest, common if track.has_planes else np.inf)
        scale = np.where(np.isfinite(scale), scale, _RADIUS) * exists
        shifts = (distance - centre[:, None]) * scale[:, None] - across * exists[:, None]
        lines = np.column_stack([normal, -centre * scale, scale])
        drawings.append({"shifts": as_positions(shifts), "lines": packed(lines, "f4")})
    return drawings
