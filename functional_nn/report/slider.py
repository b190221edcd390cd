"""The frames of the page's slider: the output layer's plane after each epoch.

In every frame each row is at its true side and distance, and is marked by the model's own answer.
"""

import math
from typing import Any

import jax
import numpy as np

from ..geometry import Hyperplane
from ..geometry.outlines import Box
from ..geometry.views import Frame, frames
from ..models import Params, Sequential
from ..objective import Objective
from ..parallel.devices import in_float64
from ..parallel.trajectory import Trajectory
from ..plots import boundary, canvas, style
from ..plots.points import Points
from ..sparse.matrices import Matrix
from .scene import Scene

SIZE = np.array([4000, 3000])  # Of the drawing, in which positions are whole numbers.

_MOST_ROWS = 1200  # Of all the views together.
_MOST_PAIRS = 3


def slider(scene: Scene, trajectory: Trajectory, confusion: np.ndarray) -> dict[str, Any]:
    """The epochs that are shown, and a view for each of the most confused pairs of classes."""
    history = [
        scene.params(jax.tree.map(lambda leaf, frame=frame: leaf[frame], trajectory.params))
        for frame in range(len(trajectory.steps))
    ]
    pairs = np.transpose(np.triu_indices(len(confusion), 1))
    confused = np.argsort(-(confusion + confusion.T)[*pairs.T], kind="stable")[:_MOST_PAIRS]
    most = _MOST_ROWS // len(confused)
    return {
        "epochs": (trajectory.steps / trajectory.steps_an_epoch).round(2).tolist(),
        "size": SIZE.tolist(),
        "views": [_view(scene, history, most, *pair) for pair in pairs[confused].tolist()],
    }


def _view(
    scene: Scene, history: list[Params], most: int, first: int, second: int
) -> dict[str, Any]:
    drawn = scene.sample(most, (first, second))
    x, y = scene.x(drawn), (scene.data.y[drawn] == second).astype(np.intp)
    classes = [str(scene.data.classes[label]) for label in (first, second)]
    planes, seen = [], []
    for params in history:
        layer, inputs = params[-1], _last_inputs(scene, params, x)
        if len(layer["w"]) == 1:
            planes.append(Hyperplane.from_neuron(layer))
            answers = planes[-1].classify(inputs)
        else:
            planes.append(Hyperplane.from_neuron(layer, second, against=first))
            winners = np.argmax(inputs @ layer["w"].T + layer["b"], axis=1)
            answers = np.select([winners == first, winners == second], [0, 1], 2)
        seen.append(Points(inputs, y, answers, [], classes))

    views = _frames(planes, seen)
    box = Box.around(np.vstack([view.points for view in views]), views[-1].line)
    dimension = planes[0].dimension
    box = canvas.evened(box) if dimension > 1 else box
    colours = [style.look(label).color for label in (first, second)]
    if colours[0] == colours[1]:  # There are more classes than colours.
        colours[1] = style.look(second + 1).color
    return {
        "classes": classes,
        "colours": colours,
        "axes": _axes(scene, box, dimension),
        "tilts": dimension > 2,
        "rows": int(np.isin(scene.data.y, (first, second)).sum()),
        "drawing": {
            "labels": y.tolist(),
            "frames": [_placed(view, rows, box) for view, rows in zip(views, seen, strict=True)],
        },
    }


def _last_inputs(scene: Scene, params: Params, x: Matrix) -> Matrix:
    """What the output layer is given: the rows, or a network's last hidden layer."""
    if len(params) == 1:
        return x
    network = scene.model.objective.model
    assert isinstance(network, Sequential)
    with in_float64():
        return np.asarray(Objective(Sequential(network.layers[:-1])).scores(params[:-1], x))


def _frames(planes: list[Hyperplane], seen: list[Points]) -> list[Frame]:
    if planes[0].dimension <= 2:
        return list(map(boundary.flat_frame, planes, seen))
    views = []
    for plane, rows, (points, line) in zip(planes, seen, frames(planes, seen[-1].x), strict=True):
        if plane.has_boundary:  # A hidden layer moves too, so each row goes to its distance then.
            points = points + np.outer(plane.distance(rows.x) - line.distance(points), line.normal)
        views.append(Frame(points, line))
    return views


def _axes(scene: Scene, box: Box, dimension: int) -> list[dict[str, str]]:
    """The name and the two ends of each axis, across and then up."""
    if dimension > 2:
        names = ["across the last plane", "along the last plane"]
    elif len(scene.model.params) > 1:
        names = [f"hidden unit {number + 1}" for number in range(dimension)]
    else:
        names = scene.features
    axes = []
    for name, low, high in zip(names, *box, strict=False):
        digits = 3 + max(0, math.ceil(math.log10(max(-low, high) / (high - low))))
        axes.append({"name": name, "low": f"{low:.{digits}g}", "high": f"{high:.{digits}g}"})
    return [*axes, {"name": "true class", "low": "", "high": ""}][:2]


def _placed(frame: Frame, rows: Points, box: Box) -> dict[str, Any]:
    """`answers` has a digit a row: 0 or 1 for a class of the pair, 2 for any other."""

    def place(points: np.ndarray) -> list[list[int]]:
        return (
            (((points - box.low) / box.size * [1, -1] + [0, 1]) * SIZE).round().astype(int).tolist()
        )

    line = frame.line
    ends = box.section(line)
    absence = ", the plane is out of view" if line.has_boundary else ", every weight is 0"
    return {
        "points": place(frame.points),
        "answers": "".join(map(str, rows.predicted)),
        "line": place(ends),
        "sides": [place(side) for side in box.sides(line)],
        "status": rows.tally + ("" if ends.size else absence),
    }
