"""The player's HTML, with its style, script and numbers inside."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from pathlib import Path

import jinja2
import numpy as np

from ...comparison.comparison import Comparison
from ...errors import InputError
from ...storage.atomic import write_atomically
from .contents import contents, views_of
from .marks import Marks, Problem
from .readings import confused_pairs, read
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
    problem = replace(problem, confusion=comparison.results[0].confusion)
    tracks = [Track(name, *replay) for name, replay in comparison.replays.items()]
    return of_tracks(problem, tracks[:MOST_RUNS], len(comparison.results), show_rows)


def of_tracks(problem: Problem, tracks: Sequence[Track], total: int, show_rows: bool) -> Player:
    """`tracks` are some of a `total`. Without `show_rows`, the HTML has nothing about any row."""
    tracks = [track.thinned(_MOST_FRAMES // len(tracks)) for track in tracks]
    tracks = list(map(slowed, tracks)) if problem.classes else tracks
    has_axes = problem.fits_axes and all(t.network.scaling is not None for t in tracks)
    # At each frame a mark has a byte for its answer, and two for each view that it is in.
    classes = 0 if has_axes else len(problem.classes)
    each = 3 + (4 * _MOST_PAIRS / classes if classes > 2 else 0)
    frames = sum(len(track.frames) for track in tracks)
    marks = Marks.of(problem, tracks, min(_MOST_MARKS, int(_MOST_BYTES / each / frames)))
    pairs = confused_pairs(tracks[0], marks, _MOST_PAIRS) if classes and show_rows else []
    readings = [read(track, marks, pairs) for track in tracks]
    views = views_of(marks, readings, pairs, has_axes, show_rows=show_rows)
    moments = timeline(problem, readings)
    numbers = contents(marks, readings, views, moments.epochs, show_rows)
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
        style=asset("player.css"),
        script=asset("shapes.js") + asset("panels.js") + asset("controls.js"),
    )
    return Player(html)


@cache
def asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text("utf-8")


@cache
def _template(name: str) -> jinja2.Template:
    templates = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates.from_string(asset(name))
