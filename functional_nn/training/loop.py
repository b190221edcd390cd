"""The training loop: it calls `advance` on chunk after chunk, and measures in between.

A chunk is several segments, so that short epochs do not each pay for a call.
"""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from operator import itemgetter
from typing import Any, Literal, NamedTuple, Self

import jax
import numpy as np

from ..cpu.options import Options
from ..errors import InputError
from ..models import Params
from ..models.model import trainable
from ..objective import Objective
from ..rules.rule import Info, notes_tasks, predicts_itself
from ..rules.wrapper import without_memory
from ..sparse.dense_code import sparsely
from .advance import Keep, Kept, advance
from .batches import Batches, Examples, Segments, Split, order_rows
from .compiling import (
    NEEDS_VALUE,
    Partitioned,
    ignore_side_effects,
    is_traced,
    jitted,
    partition,
    shapes,
)
from .evaluation import Observer, evaluate, metrics, observe
from .frames import Trajectory, frame_steps
from .key_data import as_key_data, as_keys
from .learner import Learner, Readout, draw
from .optimizers import require_batches_suit, require_schedule_suits
from .state import State

Given = Literal["learner", "observer", "model", "order"]
Caller = Callable[..., Any]  # It takes a function, a `Given` and arrays.

_CHUNK_BYTES = 1 << 24  # For a chunk's row numbers and kept states.
_SEGMENTS_OF_PADDED = 64  # A fixed number, so that a padded program serves any number of epochs.
_MOST_SEGMENTS = 1024
_ROWS_OF_A_TASK = 1024  # That a rule is shown at its end.
_EVERY_TENTH = np.unique(np.floor(1.1 ** np.arange(220))).astype(int)


class RunResult(NamedTuple):
    history: dict[str, Any]
    diverged: Any
    params: Params  # To predict with.
    state: Any
    held_out_outputs: Any = None
    trajectory: Trajectory | None = None


class Chunk(NamedTuple):
    """What one call of `advance` left. The last four have a row for each segment."""

    state: State
    readout: Readout
    held_out_outputs: Any
    ends_epoch: Any
    kept: Kept
    measured: tuple[Info, dict[str, Any]]  # The sums of `evaluate`, and what was observed.
    scored_at: Any = None  # In a run that `scores_often`, the step, or 0 if it was not scored.


def draw_params(learner: Learner, seed: Any, example: Any) -> Params:
    return draw(learner.objective.model, seed, example)


def weight_shapes(learner: Learner, shape: tuple[int, ...], dtype: Any) -> Params:
    """For examples of this shape and type."""
    model_alone = Learner(Objective(learner.objective.model))
    return shapes(draw_params, model_alone, np.uint32(0), np.zeros(shape, dtype))


def init_state(learner: Learner, params: Params, examples: Examples, split: Split) -> State:
    batch = split.sample(examples, learner.batch_size)
    state = sparsely(learner.ending_at(1).init, split.seed, batch, params)
    steps, weights = split.batch_shape(learner.batch_size)[0], trainable(state.params)
    require_batches_suit(learner.optimizer, state.optimizer_state, weights, steps)
    if learner.schedule is not None:
        require_schedule_suits(state.optimizer_state)
    if any(jax.typeof(leaf).weak_type for leaf in jax.tree.leaves(state)):
        # A state that starts as a plain 0 must have its final type, to pass from call to call.
        after = jax.eval_shape(lambda: sparsely(learner.ending_at(1).step, state, batch)[0])
        state = jax.tree.map(_with_type_of, state, after)
    return state


def end_task(learner: Learner, state: State, examples: Examples, split: Split) -> State:
    return sparsely(learner.end_task, state, split.sample(examples, _ROWS_OF_A_TASK))


def _with_type_of(leaf: Any, other: Any) -> Any:
    return jax.lax.convert_element_type(leaf, other.dtype) if jax.typeof(leaf).weak_type else leaf


class Loop:
    """One learner's compiled functions, and the order in which they are called.

    With `outputs_only` it keeps the model's outputs for the held-out rows, and no losses or counts.
    """

    run_shape: tuple[int, ...] = ()  # The leading axes of a state, where runs are mapped.
    patience: int | None = None  # Stop after so many epochs without a lower validation loss.
    # Whether to score whenever the steps have grown by a tenth too, for the history's "by_step".
    scores_often = False
    options: Options = ()  # For compiling `advance`, where it is called from the host.

    def __init__(
        self,
        learner: Learner,
        examples: Examples,
        held_out: Examples | None = None,
        observer: Observer | None = None,
        outputs_only: bool = False,
        traces_floats: bool = True,
    ) -> None:
        self.learner, self.examples, self.held_out = learner, examples, held_out
        self.observer, self._traces_floats = observer, traces_floats
        has_readouts = outputs_only or held_out is not None
        self.keep = Keep(
            counts=not outputs_only, readouts=has_readouts, states=observer is not None
        )
        self.own_rule = learner.rule if predicts_itself(learner.rule) else None
        objective = (
            Objective(learner.objective.model, heads=learner.objective.heads)
            if outputs_only
            else learner.objective
        )
        # Each function is given only what it needs, so that other learners can use its program.
        self._given: dict[Given, Any] = {
            "learner": replace(learner, epochs=1),
            "observer": (replace(learner, epochs=1), observer),
            "model": Learner(objective, self.own_rule),
            "order": (learner.batch_size, learner.shuffle),
        }
        self._partitions: dict[Given, Partitioned[Any]] = {}
        self.has_traced = False  # Whether anything was new to JAX, and so is yet to be compiled.

    def using(self, call: Caller) -> Self:
        """A copy that calls its functions in another way, such as mapped over runs."""
        other = copy.copy(self)
        vars(other)["call"] = call
        return other

    def partitioned(self, given: Given) -> Partitioned[Any]:
        if given not in self._partitions:
            self._partitions[given] = partition(self._given[given], self._traces_floats)
        return self._partitions[given]

    @property
    def is_traced(self) -> bool:
        """Whether a setting is traced, or something that the code closes over."""
        code = self.partitioned("learner" if self.observer is None else "observer")
        return is_traced(code) or code.static.fingerprint.has_tracer

    def jitted(self, function: Any) -> Any:
        return jitted(function, self.options if function is advance else ())

    def call(self, function: Any, given: Given, *arrays: Any) -> Any:
        return self.apply(self.jitted(function), given, *arrays)

    def apply(self, function: Callable[..., Any], given: Given, *arrays: Any) -> Any:
        """Call, or lower, a jitted `function`. `given` names its first argument."""
        try:
            result = function(self.partitioned(given), *arrays)
        except NEEDS_VALUE:  # Some code tests a float in Python, so floats become constants.
            self._traces_floats = False
            self._partitions.clear()
            result = function(self.partitioned(given), *arrays)
        self.note_traces()
        return result

    def note_traces(self) -> None:
        self.has_traced |= ignore_side_effects(*self._partitions.values())

    def call_each_once(self, split: Split, start: Any, has_tasks: bool = False) -> None:
        """With a `call` that only lowers and returns shapes, this compiles ahead of training."""
        state, one_epoch = self.start(split, start), Segments.up_to(np.ones(1, int), 0, 1, 0)
        (segments,) = one_epoch.in_chunks(self.segments_a_chunk(state, split))
        self.train_chunk(state, self.batches(split, segments, np.int32(1)))
        if has_tasks:
            self.end_task(state, split)

    def draw(self, seed: Any) -> Params:
        x = self.examples.x
        return self.call(draw_params, "model", seed, np.zeros(x.shape[1:], x.dtype))

    def start(self, split: Split, start: Any = None) -> State:
        """The state to train from. `start` is one, or weights, or None for those of the seed."""
        if isinstance(start, State):
            return replace(start, seed=split.seed)
        params = self.draw(split.seed) if start is None else start
        return self.call(init_state, "learner", params, self.examples, split)

    def end_task(self, state: State, split: Split) -> State:
        if not notes_tasks(self.learner.rule):
            return state
        return self.call(end_task, "learner", state, self.examples, split)

    def segments_a_chunk(self, state: State, split: Split) -> int:
        copies = self.keep.readouts + self.keep.states
        size = 4 * split.training.rows.size + copies * size_in_bytes(state)
        is_one_by_one = self.patience or self.learner._predicts_first
        most = int(np.clip(_CHUNK_BYTES // size, 1, 1 if is_one_by_one else _MOST_SEGMENTS))
        if split.training.is_padded:
            # A power of two, so that rules with states of about one size share their scoring.
            return min(1 << most.bit_length() - 1, _SEGMENTS_OF_PADDED)
        return math.ceil(self.learner.epochs / math.ceil(self.learner.epochs / most))

    def batches(self, split: Split, segments: Segments, final_step: Any) -> Batches:
        rows = self.call(order_rows, "order", split, segments)
        return Batches(self.examples, split, rows, segments, final_step)

    def train_chunk(self, state: State, batches: Batches) -> Chunk:
        """Advance, and then measure the weights that each finished epoch left."""
        split, ends = batches.split, batches.segments.ends_epoch
        (state, readout), kept = self.call(advance, "learner", state, batches, self.keep)
        scores, sums, seen, scored_at = None, {}, {}, self._scored_at(batches)
        if self.held_out:
            is_due = ends if scored_at is None else scored_at > 0
            arguments = kept.readout, self.held_out, split, is_due, self.keep
            scores, sums = self.call(evaluate, "model", *arguments)
        if self.observer is not None:
            seen = self.call(observe, "observer", kept.state, self.examples, split, ends)
        return Chunk(state, readout, scores, ends, kept, (sums, seen), scored_at)

    def _steps_to_score(self, an_epoch: int) -> np.ndarray:
        """From the tenth epoch on, the epochs' own ends are close enough together."""
        return _EVERY_TENTH[10 * an_epoch * self.scores_often > _EVERY_TENTH]

    def _scored_at(self, batches: Batches) -> np.ndarray | None:
        if not self.scores_often:
            return None
        segments, an_epoch = batches.segments, self.steps_an_epoch(batches.split)
        steps = segments.epoch * an_epoch + segments.last
        return steps * (segments.ends_epoch | np.isin(steps, self._steps_to_score(an_epoch)))

    def chunks(self, state: State, source: Iterable[Batches]) -> Iterator[Chunk]:
        """JAX's calls return at once, so the next batches are fetched while the device trains."""
        chunk = None
        for batches in source:
            if chunk is not None:
                yield chunk
            chunk = self.train_chunk(chunk.state if chunk else state, batches)
        if chunk is not None:
            yield chunk

    def source(
        self, state: State, split: Split, steps: range, length: int, pauses: Any = ()
    ) -> tuple[np.ndarray, Iterator[Batches]]:
        """Where each segment stops, and the batches, for these `steps` of a run of this `length`.

        `state` has taken the steps before them. Segments stop at each epoch's end, and at `pauses`.
        """
        an_epoch = self.steps_an_epoch(split)
        scored = [step for step in self._steps_to_score(an_epoch).tolist() if step - 1 in steps]
        stops = np.union1d([*steps[an_epoch::an_epoch], steps.stop, *scored], pauses).astype(int)
        first_epoch = int(state.epoch) - steps.start // an_epoch
        final_step = np.int32(int(state.step) - steps.start + length)
        segments = Segments.up_to(stops, steps.start, an_epoch, first_epoch)
        chunks = segments.in_chunks(self.segments_a_chunk(state, split))
        return stops, (self.batches(split, chunk, final_step) for chunk in chunks)

    def steps_an_epoch(self, split: Split) -> int:
        rows = int(np.asarray(split.training.count).max())
        return math.ceil(rows / split.batch_shape(self.learner.batch_size)[1])

    def train(self, state: State, source: Iterable[Batches]) -> RunResult:
        """With `patience`, the weights are those of the epoch with the least validation loss."""
        history, best, least, waited = History(), None, math.inf, 0
        for chunk in self.chunks(state, source):
            history.add(chunk)
            if self.patience and chunk.ends_epoch[0]:
                loss = np.asarray(chunk.measured[0]["validation_loss"])[0]
                best, least, waited = (
                    (chunk, loss, 0) if loss < least else (best, least, waited + 1)
                )
                if waited == self.patience:
                    break
        result = self.result(best or chunk, history)
        # What overflows after the best epoch does no harm to the weights that are kept.
        return result._replace(diverged=has_diverged(result.state, {})) if best else result

    def film(
        self, state: State, split: Split, steps: int, length: int, most_frames: int
    ) -> RunResult:
        """Take the first `steps` of a run, and keep frames of its weights."""
        readout = state.params, self.own_rule and without_memory(state.rule_state)
        numbers = tree_size(readout) // math.prod(self.run_shape)
        shown = frame_steps(steps, numbers, most_frames)
        # To know what one row changed, training stops before its step too.
        is_online = split.batch_shape(self.learner.batch_size)[1] == 1
        pauses = np.append(shown, np.maximum(shown - is_online, 0))
        stops, source = self.source(state, split, range(steps), length, pauses)
        history, frames = History(), []
        for chunk in self.chunks(state, source):
            history.add(chunk)
            own, stops = np.split(stops, [len(chunk.ends_epoch)])
            if len(at := np.flatnonzero(np.isin(own, shown))):
                kept = on_host((chunk.kept.readout, chunk.kept.cause))
                frames.append(jax.tree.map(itemgetter(at), kept))
        readouts, causes = concatenated(frames)
        causes = causes if is_online else np.full((len(shown), *self.run_shape), -1)
        trajectory = Trajectory(shown, self.steps_an_epoch(split), *readouts, causes)  # type: ignore[call-arg]
        return self.result(chunk, history)._replace(trajectory=trajectory)

    def train_traced(self, state: State, split: Split) -> RunResult:
        """`train` as a scan over whole epochs, which `jit`, `vmap` and `grad` pass through."""
        epochs = self.learner.epochs
        final_step = state.step + epochs * split.steps_an_epoch(self.learner.batch_size)

        def train_epoch(state: State, _: None) -> tuple[State, Any]:
            whole = Segments(state.epoch[None], None, None, np.ones(1, bool))
            chunk = self.train_chunk(state, self.batches(split, whole, final_step))
            return chunk.state, jax.tree.map(itemgetter(0), (*chunk.kept.sums, *chunk.measured))

        state, measured = jax.lax.scan(train_epoch, state, length=epochs)
        history, params = history_of(*measured), self.learner.readout(state).params
        return RunResult(history, has_diverged(state, history), params, state)

    def result(self, last: Chunk, history: "History") -> RunResult:
        """In NumPy, with random keys as their data."""
        state, params, scores = on_host((last.state, last.readout.params, last.held_out_outputs))
        entries = jax.tree.map(lambda a: a.swapaxes(0, len(self.run_shape)), history.entries())
        return RunResult(
            entries, has_diverged(state, entries, self.run_shape), params, state, scores
        )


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
        self._measured.append(jax.tree.map(lambda leaf: leaf[chunk.ends_epoch], measured))
        if chunk.scored_at is not None:
            scored = chunk.scored_at, measured[0]
            self._by_step.append(jax.tree.map(itemgetter(chunk.scored_at > 0), scored))

    def entries(self) -> dict[str, Any]:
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


def on_host(tree: Any) -> Any:
    return jax.tree.map(np.asarray, as_key_data(tree))


def concatenated(trees: list[Any], join: Callable[..., Any] = np.concatenate) -> Any:
    return jax.tree.map(lambda *leaves: join(leaves), *trees)


def tree_size(tree: Any) -> int:
    return sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(tree))


def size_in_bytes(tree: Any) -> int:
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))
