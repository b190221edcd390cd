"""The present moment of a race in the form that the player's script draws, and its error curves."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from ..objective import decide
from ..report.player.contents import contents, views_of
from ..report.player.drawing import ruler
from ..report.player.marks import Marks, Problem
from ..report.player.readings import read, root_mean_square
from ..report.player.track import Track
from ..trained.network import Network
from ..training.frames import Trajectory
from .points import Points
from .race import Errors, Race

_MOST_MARKS = 400


def _track(network: Network, step: int, cause: int) -> Track:
    stacked = jax.tree.map(lambda leaf: leaf[None], (network.params, network.rule_state))
    return Track("", network, Trajectory(np.array([step]), 1, *stacked, np.array([cause])))  # type: ignore[call-arg]


def _errors(track: Track, points: Points) -> tuple[Errors, list[str]]:
    """Over all the points, whether they are drawn or not, as numbers and in words."""
    if (scores := track.scorer(points.x)(0)) is None:
        return (None, None), ["diverged", ""]
    each = decide(scores) != points.y if points.classes else scores[:, 0] - points.y
    numbers, words = list[float | None](), []
    for name, own in (("training", each[points.training]), ("held out", each[points.is_held_out])):
        if not len(own):
            number, shown = None, "none"
        elif points.classes:
            number, shown = float(own.mean()), f"{own.sum():,} of {len(own):,} wrong"
        else:
            number = float(root_mean_square(own))
            shown = f"RMSE {number:.3g}"
        numbers.append(number)
        words.append(f"{name}: {shown}")
    return (numbers[0], numbers[1]), words


def drawn(race: Race) -> tuple[dict[str, Any], Sequence[Errors]]:
    """A panel for the start and one for each racer, and the racers' errors that they show."""
    points, now, step, cause = race.points, race.now, race.single_step, -1
    if step and race.settings.batch_size == 1 and step.conditions.points is points:
        cause = race.rows_of(step).item()
    tracks = [_track(race.first_model(), 0, -1)]
    tracks += [_track(race.trained_model(k), now.step, cause) for k in range(len(race.methods))]
    features, target = points.encoding.features, points.encoding.target
    problem = Problem(points.x, points.y[:, None], points.classes, features, target)
    rows = np.arange(len(points.y))[-_MOST_MARKS:]
    marks = Marks(problem, rows, 0 * rows, points.x[rows], points.y[rows])
    has_axes = problem.fits_axes
    pairs = [(0, 1)] if points.classes and not has_axes else []
    readings = [read(track, marks, pairs) for track in tracks]
    # Of more than two classes, the one view is that of them all.
    (view,) = views_of(marks, readings, pairs * (len(points.classes) == 2), has_axes, points.box)
    errors, words = zip(*(_errors(track, points) for track in tracks), strict=True)
    panels: dict[str, Any] = contents(marks, readings, [view], np.array([now.step])) | {
        "isHeldOut": points.is_held_out[rows].tolist(),
        "places": marks.x.tolist() if points.box else [],
        "rulers": view.rulers,
        "note": view.note + f" {len(rows)} of the rows are drawn." * (len(rows) < len(points.y)),
        "tallies": words,
    }
    return panels, errors[1:]


def curves(race: Race) -> dict[str, Any]:
    """Each racer's two errors at each moment, from 0 to 1. The steps' start is stretched."""
    moments = [moment for moment in race.moments if moment.errors]
    errors = np.array([moment.errors for moment in moments], float)
    last, is_share = max(1, race.moments[-1].step), bool(race.points.classes)
    top = 1.1 * np.nanmax(errors if is_share else errors[0], initial=0) or 1

    def across(steps: Any) -> Any:
        return np.sqrt(steps / last)

    shares = across(np.array([moment.step for moment in moments]))
    steps: Sequence[int] = np.unique([0, round(last / 10), round(last / 2), last]).tolist()
    return {
        "lines": [
            [_polyline(shares, np.minimum(own / top, 1)) for own in racer]
            for racer in errors.transpose(1, 2, 0)
        ],
        "now": across(race.now.step),
        "rulers": [
            ("step", [(across(step), f"{step:,}") for step in steps]),
            ruler("wrong", 0, 100 * top, "%") if is_share else ruler("RMSE", 0, top),
        ],
    }


def _polyline(across: np.ndarray, up: np.ndarray) -> str:
    pairs = np.column_stack([across, up])[np.isfinite(up)].tolist()
    return " ".join(f"{x:.3f},{-y:.3f}" for x, y in pairs)
