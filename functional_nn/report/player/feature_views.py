"""Views whose axes stand still: regions over one or two features, and a regression's fit."""

from collections.abc import Sequence

import numpy as np

from ...geometry.outlines import Box
from ...sparse.matrices import dense
from ..scene import in_table_units
from .drawing import SIZE, Ruler, View, as_positions, packed, placed, ruler
from .marks import Marks
from .rasters import rasters
from .readings import Reading, for_each_class
from .track import Track

_MOST_PLANES = 12  # Beyond it, a raster is the smaller.
_CURVE_POINTS = 101


def regions(marks: Marks, readings: Sequence[Reading], shows_rows: bool, box: Box | None) -> View:
    problem, x = marks.problem, _features(marks, readings)
    box = box or Box.around(x)
    rulers = list(map(ruler, problem.features, *box))
    if x.shape[1] == 1:
        x, box = np.column_stack([x, marks.scattered()]), Box(*np.column_stack([box, [0, 1]]))
        rulers.append(Ruler("a band for each class" * shows_rows))
    positions, drawings = placed(x, box), []
    for track, _, answers, *_ in readings:
        if track.is_one_layer and len(problem.classes) <= _MOST_PLANES:
            drawings.append({"planes": _planes(track, marks, box)})
        else:
            known = slice(None if shows_rows else 0)
            runs = rasters(track, marks, box, positions[known], answers[:, known], len(readings))
            drawings.append({"runs": runs})
    note = "Each shade is where the model gives that class."
    return View("", note, np.arange(len(x)), positions, drawings, (rulers[0], rulers[1]))


def fitted_curves(marks: Marks, readings: Sequence[Reading]) -> View:
    points = np.column_stack([_features(marks, readings), marks.y])
    box, drawings = Box.around(points), []
    grid = np.linspace(box.low[:1], box.high[:1], _CURVE_POINTS)
    for track, *_ in readings:
        found = map(track.scorer(grid), track.frames)
        curves = np.array([0 * grid if scores is None else scores[:, :1] for scores in found])
        drawings.append({"curves": as_positions(placed(curves, box)[..., 1])})
    across, up = map(ruler, [*marks.problem.features, marks.problem.target], *box)
    note = "The line among the rows is the model's answer."
    return View("", note, np.arange(len(points)), placed(points, box), drawings, (across, up))


def answers_against_truth(marks: Marks, readings: Sequence[Reading]) -> View:
    truth = np.column_stack([marks.y, marks.y])
    # A model starts near 0, which the targets of a `fit` may be far from.
    typical = np.nan_to_num(np.quantile(readings[0].answers[0], [0.05, 0.95]), nan=marks.y[0])
    across, up = Box.around(truth[:, :1]), Box.around(np.append(marks.y, typical)[:, None])
    box = Box(*np.hstack([across, up]))
    positions = placed(truth, box)
    diagonal = placed(np.array(across), box)[:, 1]
    drawings = [
        {
            "shifts": as_positions(placed(answers[..., None], box)[..., 1] - positions[:, 1]),
            "curves": as_positions(np.tile(diagonal, (len(answers), 1))),
        }
        for _, _, answers, *_ in readings
    ]
    rulers = list(map(ruler, [marks.problem.target, "the model's answer"], *box))
    note = "On the line, the model's answer is exact."
    return View("", note, np.arange(len(truth)), positions, drawings, (rulers[0], rulers[1]))


def _features(marks: Marks, readings: Sequence[Reading]) -> np.ndarray:
    """A gap or a wild cell is drawn where the models take it to be."""
    scaling = readings[0].track.network.scaling
    assert scaling is not None
    return scaling.fill(dense(marks.x))


def _planes(track: Track, marks: Marks, box: Box) -> str:
    """Each class's score as `a * across + b * up + c`, at each frame."""
    scaling, found = track.network.scaling, []
    assert scaling is not None
    with np.errstate(all="ignore"):
        for frame in track.frames:
            layer = in_table_units(track.output_layer(frame), scaling)
            weights = layer["w"] @ np.eye(len(scaling.mean), 2)
            planes = marks.answering(
                np.vstack([(weights * box.size / SIZE).T, layer["b"] + weights @ box.low])
            )
            if planes.shape[1] == 1 and not planes.any():
                planes[2] = 1  # A lone score of 0 is the second class, and a tie is the first's.
            found.append(for_each_class(planes / (np.abs(planes).max() or 1)).T)
    return packed(np.array(found), "f4")
