"""The regions of any model over one or two features, from its answers on a grid."""

from dataclasses import replace

import numpy as np

from ...geometry.outlines import Box
from ...objective import decide
from .drawing import SIZE, packed
from .marks import Marks
from .track import Track

_COARSEST = 24, 32  # Cells up and across.
_MOST_RUNS = 150_000  # Of all frames and panels together.
_LARGE_PANELS = 4  # Up to this many are drawn large enough for 256 cells across; more get 128.
_LOOKS = 240  # A class's number must fit a byte, and only its colour is needed.


def rasters(
    track: Track, marks: Marks, box: Box, positions: np.ndarray, answers: np.ndarray, panels: int
) -> str:
    """Bytes for each frame: a row's width less 1, then each run's length less 1 and its class.

    Only cells at a border are asked for again when the grid is made finer. The cell of a row
    at one of `positions` has that row's answer, however narrow its region.
    """
    most, frames = _MOST_RUNS / panels / len(track.frames), []
    track = replace(track, dtype=np.float32)  # Far finer than a cell, and several times as fast.
    for frame in track.frames:
        cells = np.zeros(_COARSEST, np.uint8)
        unsure = np.ones(_COARSEST, bool)
        for _ in range(3 + (panels <= _LARGE_PANELS)):
            if unsure.any():
                cells[unsure] = _classes(track, marks, box, frame, unsure)
            across, up = (positions / SIZE * cells.shape[::-1]).astype(int).T
            cells[up, across] = np.nan_to_num(answers[frame]) % _LOOKS
            runs, width = _runs(cells), cells.shape[1]
            if 2 * len(runs) > most:
                break
            cells, unsure = (a.repeat(2, 0).repeat(2, 1) for a in (cells, _at_borders(cells)))
        frames.append(np.append(width - 1, runs))
    return packed(np.concatenate(frames), "u1")


def _classes(track: Track, marks: Marks, box: Box, frame: int, wanted: np.ndarray) -> np.ndarray:
    centres = (np.argwhere(wanted) + 0.5) / wanted.shape
    points = box.low + centres[:, ::-1] * box.size
    scores = track.scorer(points[:, : marks.x.shape[1]])(frame)
    if scores is None:
        return np.zeros(len(points))
    return decide(marks.answering(scores.reshape(len(points), -1))) % _LOOKS


def _at_borders(cells: np.ndarray) -> np.ndarray:
    found = np.zeros(cells.shape, bool)
    for marked, values in ((found, cells), (found.T, cells.T)):
        differs = values[1:] != values[:-1]
        marked[1:] |= differs
        marked[:-1] |= differs
    return found


def _runs(cells: np.ndarray) -> np.ndarray:
    begins = np.ones(cells.shape, bool)
    begins[:, 1:] = cells[:, 1:] != cells[:, :-1]
    starts = np.flatnonzero(begins)
    return np.column_stack([np.diff(starts, append=cells.size) - 1, cells.ravel()[starts]])
