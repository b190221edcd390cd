"""What a run's model makes of the drawn rows, frame by frame."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...objective import decide
from .marks import Marks
from .track import Track

ClassPair = tuple[int, int]


class Reading(NamedTuple):
    """Arrays whose first axis is the frame. They are NaN at a frame that has diverged.

    Distances are from the output layer's planes, and are not finite where there is no plane. For a
    model without planes they are differences of scores.
    """

    track: Track
    errors: np.ndarray
    answers: np.ndarray  # a class or a value for each mark
    margins: (
        np.ndarray
    )  # each mark's least distance on its own side of a plane, of three classes up
    distances: np.ndarray  # (frames, pairs, marks), positive on the second class's side


def read(track: Track, marks: Marks, pairs: Sequence[ClassPair]) -> Reading:
    """One frame at a time, since the scores of all would grow with the classes."""
    shape, y, problem = (len(track.frames), len(marks.y)), marks.y, marks.problem
    errors = np.full(shape[0], np.nan)
    answers, margins = np.full((2, *shape), np.nan)
    distances = np.full((shape[0], len(pairs), shape[1]), np.nan)
    scores_at, each = track.scorer(marks.x), np.arange(len(y))
    for frame in track.frames:
        if (scores := scores_at(frame)) is None:
            continue
        scores = marks.own(scores)
        if not problem.classes:
            answers[frame], errors[frame] = scores[:, 0], root_mean_square(scores[:, 0] - y)
            continue
        answers[frame] = decide(scores)
        wrong = answers[frame] != y
        errors[frame] = wrong.mean() if problem.is_labelled else root_mean_square(scores)
        if not pairs:
            continue
        with np.errstate(all="ignore"):
            lengths, scores = _lengths(track, marks, frame), for_each_class(scores)
            for place, (first, second) in enumerate(pairs):
                lead = scores[:, second] - scores[:, first]
                distances[frame, place] = lead / lengths[first, second]
            if len(lengths) > 2:
                leads = (scores[each, y] - scores.T) / lengths[:, y]
                leads[y, each] = np.nan
                margins[frame] = np.fmin.reduce(leads)
    return Reading(track, errors, answers, margins, distances)


def for_each_class(outputs: np.ndarray) -> np.ndarray:
    """A lone output, along the last axis, is the second class's lead over the first."""
    if outputs.shape[-1] > 1:
        return outputs
    return np.concatenate([np.zeros_like(outputs), outputs], axis=-1)


def root_mean_square(values: np.ndarray) -> float:
    return np.hypot.reduce(values, axis=None, initial=0) / np.sqrt(values.size)


def _lengths(track: Track, marks: Marks, frame: int) -> np.ndarray:
    """For each two classes, how fast one's lead grows with the distance from their plane."""
    if not track.has_planes:
        return np.ones((len(marks.problem.classes),) * 2)
    weights = for_each_class(marks.answering(track.output_layer(frame)["w"].T))
    weights = weights - weights[:, :1]  # What all have in common would only cancel.
    products = weights.T @ weights
    squares = products.diagonal()
    return np.sqrt(np.maximum(squares + squares[:, None] - 2 * products, 0))


def confused_pairs(track: Track, marks: Marks, most: int) -> list[ClassPair]:
    """Those that are mixed up most on held-out rows, then on the marks, then the closest rivals."""
    classes, y, held_out = len(marks.problem.classes), marks.y, marks.problem.confusion
    if classes == 2:
        return [(0, 1)]
    confusion = np.zeros((classes, classes))
    if (scores := track.scorer(marks.x)(track.frames[-1])) is not None:
        scores = marks.own(scores)
        rivals = np.where(np.arange(classes) == y[:, None], -np.inf, scores).argmax(axis=1)
        np.add.at(confusion, (y, rivals), 1 + len(y) * (decide(scores) != y))
    labels = np.unique(y) if np.ptp(y) else np.union1d(y, (y + 1) % classes)
    pairs = itertools.combinations(labels.tolist(), 2)
    counts = [each + each.T for each in (held_out, confusion) if each is not None]
    return sorted(pairs, key=lambda pair: [-each[pair] for each in counts])[:most]
