"""The table that the runs learned from, and the part of it that the player draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...sparse.matrices import Matrix
from ..scene import drawn_rows
from .track import Track


@dataclass(frozen=True)
class Problem:
    """Flat rows in the table's units, and what to call things.

    Args:
        x: a row for each example.
        y: (rows, targets), since a sequence has several. NaN where there is nothing to learn.
        classes: none in a regression.
        features: the names of the columns of `x`, if there are only one or two.
        target: the name of `y`.
        lines: each row's line in its file. Without them a row goes by its index.
        is_labelled: if not, `y` is 0, and the classes are the two sides of the first output.
        confusion: counts of (true class, answer) on held-out rows, if there were any.
    """

    x: Matrix
    y: np.ndarray
    classes: Sequence[str]
    features: Sequence[str]
    target: str
    lines: np.ndarray | None = None
    is_labelled: bool = True
    confusion: np.ndarray | None = None

    @property
    def fits_axes(self) -> bool:
        """Whether two axes can hold the features, with a regression's target on one of them."""
        return self.y.shape[1] == 1 and self.x.shape[1] <= (2 if self.classes else 1)

    def numbers(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.lines is None else self.lines[rows]


class Marks(NamedTuple):
    """The targets that are drawn. Each has its row's `x`."""

    problem: Problem
    rows: np.ndarray
    places: np.ndarray  # among the targets of the row
    x: Matrix
    y: np.ndarray

    @staticmethod
    def of(problem: Problem, tracks: Sequence[Track], most: int) -> "Marks":
        """A sample, with the rows that caused the updates of the frames."""
        known, width = np.flatnonzero(~np.isnan(problem.y)), problem.y.shape[1]
        y = problem.y.ravel()[known]
        causes = np.concatenate([track.trajectory.causes for track in tracks]).tolist()
        causes = np.array([row for row in dict.fromkeys(causes) if row >= 0][: most // 2], int)
        room = most if len(y) <= most else most - len(causes)
        chosen = drawn_rows(problem.x, y if problem.classes else np.zeros(len(y), bool), room)
        chosen = np.union1d(chosen, np.searchsorted(known[:-1], causes * width))
        rows, places = np.divmod(known[chosen], width)
        y = y[chosen].astype(int if problem.classes else float)
        return Marks(problem, rows, places, problem.x[rows], y)

    def own(self, scores: np.ndarray) -> np.ndarray:
        """Each mark's part of its row's scores. A model may have outputs that are no answers."""
        by_target = scores.reshape(len(scores), self.problem.y.shape[1], -1)
        return self.answering(by_target[np.arange(len(scores)), self.places])

    def answering(self, scores: np.ndarray) -> np.ndarray:
        """Those of the outputs, along the last axis, that count."""
        return scores[..., : self.problem.is_labelled * len(self.problem.classes) or 1]

    def scattered(self) -> np.ndarray:
        """A height from 0 to 1 for each mark: in a band for its class, and at random within it."""
        labels, bands = np.unique(self.y, return_inverse=True)
        within = np.random.default_rng(0).uniform(0.2, 0.8, len(self.y))
        return 1 - (bands + within) / len(labels)
