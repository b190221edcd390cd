"""The training loop: it calls `advance` on chunk after chunk, and measures in between.

A chunk is several segments, so that short epochs do not each pay for a call.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

import jax
import numpy as np

from ..models import Params
from ..rules.rule import notes_tasks, predicts_itself
from ..rules.wrapper import without_memory
from .advance import Keep, advance, end_task
from .batches import Batches, Examples, Segments, Split, order_rows
from .calling import Caller, Function
from .evaluation import evaluate, observe
from .frames import Trajectory, frame_steps
from .history import Chunk, History, RunResult, has_diverged, history_of
from .learner import Learner
from .starting import draw_params, init_state
from .state import State
from .trees import concatenated, on_host, size_in_bytes, tree_size

_CHUNK_BYTES = 1 << 24  # For a chunk's row numbers and kept states.
_SEGMENTS_OF_PADDED = 64  # A fixed number, so that a padded program serves any number of epochs.
_MOST_SEGMENTS = 1024
_EVERY_TENTH = np.unique(np.floor(1.1 ** np.arange(220))).astype(int)


@dataclass(frozen=True, eq=False)
class Loop:
    """The order in which a learner's compiled functions are called. Make one with `Loop.of`."""

    learner: Learner
    examples: Examples
    held_out: Examples | None
    call: Function  # As `Caller.call`. The runner puts one here that maps over several runs.
    keep: Keep
    is_observed: bool
    run_shape: tuple[int, ...] = ()  # The leading axes of a state, where runs are mapped.
    patience: int | None = None  # Stop after so many epochs without a lower validation loss.
    # Whether to score whenever the steps have grown by a tenth too, for the history's "by_step".
    scores_often: bool = False

    @staticmethod
    def of(caller: Caller, examples: Examples, held_out: Examples | None = None) -> "Loop":
        is_observed = caller.observer is not None
        has_readouts = caller.outputs_only or held_out is not None
        keep = Keep(counts=not caller.outputs_only, readouts=has_readouts, states=is_observed)
        return Loop(caller.learner, examples, held_out, caller.call, keep, is_observed)

    def draw(self, seed: Any) -> Params:
        x = self.examples.x
        return self.call(draw_params, seed, np.zeros(x.shape[1:], x.dtype))

    def start(self, split: Split, start: Any = None) -> State:
        """The state to train from. `start` is one, or weights, or None for those of the seed."""
        if isinstance(start, State):
            return replace(start, seed=split.seed)
        params = self.draw(split.seed) if start is None else start
        return self.call(init_state, params, self.examples, split)

    def train(self, state: State, split: Split, steps: range, length: int) -> RunResult:
        """Take these `steps` of a run of this `length`. `state` has taken those before them."""
        stops = self._stops(split, steps)
        return self.train_on(state, self._source(state, split, steps.start, stops, length))

    def train_on(self, state: State, source: Iterable[Batches]) -> RunResult:
        """With `patience`, the weights are those of the epoch with the least validation loss."""
        history, best, least, waited = History(), None, math.inf, 0
        for chunk in self._chunks(state, source):
            history.add(chunk)
            if self.patience and chunk.ends_epoch[0]:
                loss = np.asarray(chunk.measured[0]["validation_loss"])[0]
                waited += 1
                if loss < least:
                    best, least, waited = chunk, loss, 0
                if waited == self.patience:
                    break
        result = history.result(best or chunk, self.run_shape)
        # What overflows after the best epoch does no harm to the weights that are kept.
        return result._replace(diverged=has_diverged(result.state, {})) if best else result

    def train_chunk(self, state: State, batches: Batches) -> Chunk:
        """Advance, and then measure the weights that each finished epoch left."""
        (state, readout), kept = self.call(advance, state, batches, self.keep)
        split, ends = batches.split, batches.segments.ends_epoch
        scored_at = self._scored_at(batches)
        outputs, sums, seen = None, {}, {}
        if self.held_out:
            is_due = ends if scored_at is None else scored_at > 0
            outputs, sums = self.call(
                evaluate, kept.readout, self.held_out, split, is_due, self.keep
            )
        if self.is_observed:
            seen = self.call(observe, kept.state, self.examples, split, ends)
        return Chunk(state, readout, outputs, ends, kept, (sums, seen), scored_at)

    def film(
        self, state: State, split: Split, steps: int, length: int, most_frames: int
    ) -> RunResult:
        """Take the first `steps` of a run, and keep frames of its weights."""
        has_own_state = predicts_itself(self.learner.rule)
        readout = state.params, without_memory(state.rule_state) if has_own_state else None
        shown = frame_steps(steps, tree_size(readout) // math.prod(self.run_shape), most_frames)
        # To know what one row changed, training stops before its step too.
        is_online = split.batch_shape(self.learner.batch_size)[1] == 1
        pauses = np.append(shown, np.maximum(shown - is_online, 0))
        stops = np.union1d(self._stops(split, range(steps)), pauses)
        history, frames, ahead = History(), [], stops
        for chunk in self._chunks(state, self._source(state, split, 0, stops, length)):
            history.add(chunk)
            own, ahead = np.split(ahead, [len(chunk.ends_epoch)])
            if len(at := np.flatnonzero(np.isin(own, shown))):
                kept = on_host((chunk.kept.readout, chunk.kept.cause))
                frames.append(jax.tree.map(itemgetter(at), kept))
        (params, rule_state), causes = concatenated(frames)
        causes = causes if is_online else np.full((len(shown), *self.run_shape), -1)
        trajectory = Trajectory(shown, self.steps_per_epoch(split), params, rule_state, causes)
        return history.result(chunk, self.run_shape)._replace(trajectory=trajectory)

    def train_traced(self, state: State, split: Split) -> RunResult:
        """`train` as a scan over whole epochs, which `jit`, `vmap` and `grad` pass through."""
        epochs = self.learner.epochs
        final_step = state.step + epochs * split.steps_per_epoch(self.learner.batch_size)

        def train_epoch(state: State, _: None) -> tuple[State, Any]:
            whole = Segments(state.epoch[None], None, None, np.ones(1, bool))
            chunk = self.train_chunk(state, self._batches(split, whole, final_step))
            return chunk.state, jax.tree.map(itemgetter(0), (*chunk.kept.sums, *chunk.measured))

        state, measured = jax.lax.scan(train_epoch, state, length=epochs)
        history = history_of(*measured)
        params = self.learner.readout(state).params
        return RunResult(history, has_diverged(state, history), params, state)

    def end_task(self, state: State, split: Split) -> State:
        if not notes_tasks(self.learner.rule):
            return state
        return self.call(end_task, state, self.examples, split)

    def call_each_once(self, split: Split, start: Any, has_tasks: bool = False) -> None:
        """With a `call` that only lowers and returns shapes, this compiles ahead of training."""
        state, one_epoch = self.start(split, start), Segments.up_to(np.ones(1, int), 0, 1, 0)
        (segments,) = one_epoch.in_chunks(self._segments_per_chunk(state, split))
        self.train_chunk(state, self._batches(split, segments, np.int32(1)))
        if has_tasks:
            self.end_task(state, split)

    def steps_per_epoch(self, split: Split) -> int:
        rows = int(np.asarray(split.training.count).max())
        return math.ceil(rows / split.batch_shape(self.learner.batch_size)[1])

    def _chunks(self, state: State, source: Iterable[Batches]) -> Iterator[Chunk]:
        """JAX's calls return at once, so the next batches are fetched while the device trains."""
        chunk = None
        for batches in source:
            if chunk is not None:
                yield chunk
            chunk = self.train_chunk(chunk.state if chunk else state, batches)
        if chunk is not None:
            yield chunk

    def _stops(self, split: Split, steps: range) -> np.ndarray:
        """The steps after which a segment ends: each epoch's last, and any that is scored."""
        per_epoch = self.steps_per_epoch(split)
        scored = [step for step in self._steps_to_score(per_epoch).tolist() if step - 1 in steps]
        return np.unique([*steps[per_epoch::per_epoch], steps.stop, *scored])

    def _source(
        self, state: State, split: Split, first: int, stops: np.ndarray, length: int
    ) -> Iterator[Batches]:
        """The batches from the `first` step to each of the `stops`, in a run of this `length`."""
        per_epoch = self.steps_per_epoch(split)
        first_epoch = int(state.epoch) - first // per_epoch
        final_step = np.int32(int(state.step) - first + length)
        segments = Segments.up_to(stops, first, per_epoch, first_epoch)
        for chunk in segments.in_chunks(self._segments_per_chunk(state, split)):
            yield self._batches(split, chunk, final_step)

    def _batches(self, split: Split, segments: Segments, final_step: Any) -> Batches:
        rows = self.call(order_rows, split, segments)
        return Batches(self.examples, split, rows, segments, final_step)

    def _segments_per_chunk(self, state: State, split: Split) -> int:
        copies = self.keep.readouts + self.keep.states
        size = 4 * split.training.rows.size + copies * size_in_bytes(state)
        is_one_by_one = self.patience or self.learner._predicts_first
        most = int(np.clip(_CHUNK_BYTES // size, 1, 1 if is_one_by_one else _MOST_SEGMENTS))
        if split.training.is_padded:
            # A power of two, so that rules with states of about one size share their scoring.
            return min(1 << most.bit_length() - 1, _SEGMENTS_OF_PADDED)
        return math.ceil(self.learner.epochs / math.ceil(self.learner.epochs / most))

    def _steps_to_score(self, per_epoch: int) -> np.ndarray:
        """From the tenth epoch on, the epochs' own ends are close enough together."""
        return _EVERY_TENTH[10 * per_epoch * self.scores_often > _EVERY_TENTH]

    def _scored_at(self, batches: Batches) -> np.ndarray | None:
        if not self.scores_often:
            return None
        segments, per_epoch = batches.segments, self.steps_per_epoch(batches.split)
        steps = segments.epoch * per_epoch + segments.last
        return steps * (segments.ends_epoch | np.isin(steps, self._steps_to_score(per_epoch)))
