"""The player's HTML, with its style, script and numbers inside."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from ...comparison.comparison import Comparison
from ...errors import InputError
from ...storage.atomic import write_atomically
from . import distance_views, feature_views
from .drawing import SIZE, View, as_positions, packed
from .marks import Marks, Problem
from .readings import ClassPair, Reading, confused_pairs, read
from .slow_motion import slowed
from .timeline import timeline
from .track import Track

MOST_RUNS = 30

_MOST_FRAMES = 500  # Of all runs together.
_MOST_MARKS = 600
_MOST_BYTES = 400_000  # About the marks, over all frames and views.
_MOST_PAIRS = 3


@dataclass(frozen=True, repr=False)
class Player:
    """Runs side by side as they learn. A notebook shows it, and `html` fits into any page."""

    html: str

    def _repr_html_(self) -> str:
        return self.html

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write it as a page that opens offline. The folder is made if need be."""
        path, page = Path(path).expanduser(), _template("page.html").render(player=self.html)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, page.encode(errors="backslashreplace"))
        except OSError as error:
            raise InputError(
                f"Cannot write {path} ({error.strerror}). Name another file."
            ) from error
        return path

    def __repr__(self) -> str:
        return "Player(to be shown in a notebook, or written with .save(path))"


def of_comparison(comparison: Comparison, show_rows: bool = True) -> Player:
    """The comparison must have `replays`."""
    assert comparison.data is not None
    data = comparison.data.training_part()
    classes, features = list(map(str, data.classes)), data.encoding.features
    problem = Problem(data.x, data.y[:, None], classes, features, data.target, data.lines)
    tracks = [Track(name, *replay) for name, replay in comparison.replays.items()]
    return of_tracks(problem, tracks[:MOST_RUNS], len(comparison.results), show_rows)


def of_tracks(problem: Problem, tracks: Sequence[Track], total: int, show_rows: bool) -> Player:
    """`tracks` are some of a `total`. Without `show_rows`, the HTML has nothing about any row."""
    tracks = [track.thinned(_MOST_FRAMES // len(tracks)) for track in tracks]
    tracks = list(map(slowed, tracks)) if problem.classes else tracks
    has_axes = problem.y.shape[1] == 1 and all(t.network.scaling is not None for t in tracks)
    has_axes &= problem.x.shape[1] <= (2 if problem.classes else 1)
    # At each frame a mark has a byte for its answer, and two for each view that it is in.
    classes = 0 if has_axes else len(problem.classes)
    each = 3 + (4 * _MOST_PAIRS / classes if classes > 2 else 0)
    frames = sum(len(track.frames) for track in tracks)
    marks = Marks.of(problem, tracks, min(_MOST_MARKS, int(_MOST_BYTES / each / frames)))
    pairs = confused_pairs(tracks[0], marks, _MOST_PAIRS) if classes and show_rows else []
    readings = [read(track, marks, pairs) for track in tracks]
    if has_axes and problem.classes:
        views = [feature_views.regions(marks, readings, show_rows)]
    elif has_axes:
        views = [feature_views.fitted_curves(marks, readings)]
    else:
        views = _views_of_rows(marks, readings, pairs) if show_rows else []

    moments = timeline(problem, readings)
    numbers = {
        "size": SIZE.tolist(),
        "epochs": moments.epochs.tolist(),
        "classes": problem.classes,
        "isLabelled": problem.is_labelled,
        "noun": "row" if problem.y.shape[1] == 1 else "target",
        "isFromFile": problem.lines is not None,
        "numbers": problem.numbers(marks.rows).tolist() if show_rows else [],
        "labels": marks.y.tolist() if show_rows else [],
        "runs": [_about_run(r, problem, moments.epochs, show_rows) for r in readings],
        "views": [_about_view(view, show_rows) for view in views],
    }
    html = _template("player.html").render(
        problem=problem,
        tracks=tracks,
        total=total,
        views=views,
        timeline=moments,
        numbers=numbers,
        show_rows=show_rows,
        counted=len(marks.y),
        targets=int((~np.isnan(problem.y)).sum()),
        style=_text("player.css"),
        script=_text("shapes.js") + _text("panels.js") + _text("controls.js"),
    )
    return Player(html)


def _views_of_rows(marks: Marks, readings: list[Reading], pairs: list[ClassPair]) -> list[View]:
    if not marks.problem.classes:
        return [feature_views.answers_against_truth(marks, readings)]
    views = [distance_views.between(marks, readings, p, place) for place, p in enumerate(pairs)]
    if len(marks.problem.classes) > 2:
        # Pairs come first if there is a plane to see swing into place, and a cloud to cut.
        place = len(views) * (readings[0].track.has_planes and len(marks.y) > 10)
        views.insert(place, distance_views.all_classes(marks, readings))
    return views


def _about_run(
    reading: Reading, problem: Problem, epochs: np.ndarray, show_rows: bool
) -> dict[str, Any]:
    track, causes = reading.track, reading.track.trajectory.causes
    measure = "distance of {}" if track.is_one_layer else "{} in the last hidden layer"
    about = {
        "steps": track.trajectory.steps.tolist(),
        "moments": np.searchsorted(epochs, track.epochs).tolist(),
        "errors": [float(f"{e:.4g}") if np.isfinite(e) else None for e in reading.errors],
        "measure": measure if track.has_planes else "lead of {} in score",
    }
    if show_rows:
        about["causes"] = np.where(causes < 0, -1, problem.numbers(causes)).tolist()
    if show_rows and problem.classes:
        width = "u2" if len(problem.classes) > 256 else "u1"
        about["answers"] = packed(np.nan_to_num(reading.answers), width)
    return about


def _about_view(view: View, show_rows: bool) -> dict[str, Any]:
    shown = slice(None if show_rows else 0)
    return {
        "marks": packed(view.marks[shown], "u2"),
        "positions": as_positions(view.positions[shown]),
        "sides": view.sides,
        "drawings": view.drawings,
    }


@cache
def _text(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text("utf-8")


@cache
def _template(name: str) -> jinja2.Template:
    templates = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates.from_string(_text(name))
