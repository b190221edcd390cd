"""Which views a player has, and all the numbers that its script draws them from."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...geometry.outlines import Box
from . import distance_views, feature_views
from .drawing import SIZE, View, as_positions, packed
from .marks import Marks, Problem
from .readings import ClassPair, Reading


def views_of(
    marks: Marks,
    readings: Sequence[Reading],
    pairs: Sequence[ClassPair],
    has_axes: bool,
    box: Box | None = None,
    show_rows: bool = True,
) -> list[View]:
    """If it `has_axes`, they are the features themselves, within the `box` or around the marks."""
    classes = len(marks.problem.classes)
    if has_axes and classes:
        return [feature_views.regions(marks, readings, show_rows, box)]
    if has_axes:
        return [feature_views.fitted_curves(marks, readings)]
    if not (classes and show_rows):
        return [feature_views.answers_against_truth(marks, readings)] if show_rows else []
    views = [distance_views.between(marks, readings, p, place) for place, p in enumerate(pairs)]
    if classes > 2:
        # Pairs come first if there is a plane to see swing into place, and a cloud to cut.
        place = len(views) * (readings[0].track.has_planes and len(marks.y) > 10)
        views.insert(place, distance_views.all_classes(marks, readings))
    return views


def contents(
    marks: Marks,
    readings: Sequence[Reading],
    views: Sequence[View],
    epochs: np.ndarray,
    show_rows: bool = True,
) -> dict[str, Any]:
    """`epochs` are the moments that can be shown. Without `show_rows`, nothing is about a row."""
    problem = marks.problem
    return {
        "size": SIZE.tolist(),
        "epochs": epochs.tolist(),
        "classes": problem.classes,
        "isLabelled": problem.is_labelled,
        "noun": "row" if problem.y.shape[1] == 1 else "target",
        "isFromFile": problem.lines is not None,
        "numbers": problem.numbers(marks.rows).tolist() if show_rows else [],
        "labels": marks.y.tolist() if show_rows else [],
        "runs": [_about_run(reading, problem, epochs, show_rows) for reading in readings],
        "views": [_about_view(view, show_rows) for view in views],
    }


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
