"""The plane of largest margin among the training points, or the proof that there is none."""

from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError, in_words
from ..geometry import Hyperplane, separate
from .points import Points

_MOST_NAMED = 8


class Proof(NamedTuple):
    plane: Hyperplane | None  # In the table's units.
    words: str
    rows: list[int]  # Those that set the margin, or make the witness.
    meeting: Any = None  # The point that lies among the rows of both classes, if it can be drawn.


def proof_for(points: Points) -> Proof:
    if len(points.classes) != 2:
        raise InputError("A plane separates two classes. Set one class against the rest first.")
    rows, inputs = points.training, points.inputs
    found = separate(inputs.apply(points.x[rows]), points.y[rows])
    if found.plane is not None:
        unit = " standard deviations" * points.is_standardised
        words = (
            f"A plane separates the training points. The largest margin is {found.margin:.4g}"
            f"{unit}, and the ringed points set it."
        )
        plane = found.plane.in_original_units(inputs.mean, inputs.scale)
        return Proof(plane, words, rows[found.support].tolist())
    assert found.witness is not None
    rows, weights = rows[found.witness > 0], found.witness[found.witness > 0]
    sides = [points.y[rows] == label for label in (0, 1)]
    meeting = weights[sides[0]] @ points.x[rows[sides[0]]]
    means = f"A weighted mean of {sides[0].sum()} points of one class, and one of the other's,"
    if len(rows) <= _MOST_NAMED:
        terms = np.array([f"{w:.3g} x[{row}]" for w, row in zip(weights, rows, strict=True)])
        means = in_words([" + ".join(terms[side]) for side in sides])
    place = f", ({meeting[0]:.4g}, {meeting[1]:.4g})" if points.box else ""
    words = (
        f"No plane separates the training points. {means} are the same point{place}. It lies among "
        "the ringed points of each class, so a plane would need it on both sides."
    )
    return Proof(None, words, rows.tolist(), meeting.tolist() if points.box else None)
