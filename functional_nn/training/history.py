"""From what each chunk of a run left to the run's history and result."""

import math
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np

from ..errors import InputError
from ..models import Params
from ..rules.rule import Info
from .advance import Kept
from .evaluation import metrics
from .frames import Trajectory
from .key_data import as_keys
from .learner import Readout
from .state import State
from .trees import concatenated, on_host


class Chunk(NamedTuple):
    """What one call of `advance` left. The last four have a row for each segment."""

    state: State
    readout: Readout
    held_out_outputs: Any
    ends_epoch: Any
    kept: Kept
    measured: tuple[Info, dict[str, Any]]  # The sums of `evaluate`, and what was observed.
    scored_at: Any = None  # In a run that `scores_often`, the step, or 0 if it was not scored.


class RunResult(NamedTuple):
    history: dict[str, Any]
    diverged: Any
    params: Params  # To predict with.
    state: Any
    held_out_outputs: Any = None
    trajectory: Trajectory | None = None


class History:
    """Gathers what chunks kept and measured into entries with a row for each epoch."""

    def __init__(self) -> None:
        self._ends: list[np.ndarray] = []
        self._sums: list[Any] = []
        self._measured: list[Any] = []
        self._by_step: list[Any] = []

    def add(self, chunk: Chunk) -> None:
        sums, measured = on_host((chunk.kept.sums, chunk.measured))
        self._ends.append(chunk.ends_epoch)
        self._sums.append(sums)
        self._measured.append(jax.tree.map(itemgetter(chunk.ends_epoch), measured))
        if chunk.scored_at is not None:
            scored = chunk.scored_at, measured[0]
            self._by_step.append(jax.tree.map(itemgetter(chunk.scored_at > 0), scored))

    def result(self, last: Chunk, run_shape: tuple[int, ...]) -> RunResult:
        """With the weights of the `last` chunk. It is in NumPy, with random keys as their data."""
        state, params, outputs = on_host((last.state, last.readout.params, last.held_out_outputs))
        entries = jax.tree.map(lambda leaf: leaf.swapaxes(0, len(run_shape)), self._entries())
        return RunResult(entries, has_diverged(state, entries, run_shape), params, state, outputs)

    def _entries(self) -> dict[str, Any]:
        ends = np.flatnonzero(np.concatenate(self._ends)) + 1

        def by_epoch(leaf: np.ndarray) -> np.ndarray:
            return np.add.reduceat(leaf[: ends[-1]], np.append(0, ends[:-1]), dtype=leaf.dtype)

        with np.errstate(all="ignore"):  # A run that diverges is marked, and is no error.
            counts, rows_seen = jax.tree.map(by_epoch, concatenated(self._sums))
            entries = history_of(counts, rows_seen, *as_keys(concatenated(self._measured)))
            if self._by_step:
                steps, sums = concatenated(self._by_step)
                scores = metrics(sums)
                for_each_run = np.broadcast_to(steps, next(iter(scores.values())).T.shape).T
                entries["by_step"] = scores | {"step": for_each_run}
        return entries


def history_of(counts: Info, rows_seen: Any, sums: Info, seen: dict[str, Any]) -> dict[str, Any]:
    history = {name: c / rows_seen.clip(1) if name == "loss" else c for name, c in counts.items()}
    for entries in (metrics(sums), seen):
        if taken := sorted(entries.keys() & history.keys()):
            raise InputError(f"The history has {taken[0]!r} already. Use another name.")
        history |= entries
    return history


def has_diverged(state: State, history: dict[str, Any], run_shape: tuple[int, ...] = ()) -> Any:
    is_finite: Any = np.ones(run_shape, bool)
    for leaf in jax.tree.leaves((state.params, history.get("loss"))):
        is_finite = is_finite & (abs(leaf) < math.inf).reshape(*run_shape, -1).all(axis=-1)
    return ~is_finite
