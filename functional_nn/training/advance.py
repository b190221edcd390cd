"""`advance` takes some steps. It is the only loop that is compiled for each rule."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from ..cpu.options import WITH_FEW_KERNELS, WITHOUT_LIBRARY_CALLS, CompilerOptions, known
from ..rules.rule import Info
from ..sparse.dense_code import sparsely
from ..sparse.filled import take
from ..sparse.rows import SparseRows
from . import sharding
from .batches import Batches, Examples, Segments, Split
from .learner import Learner, Readout
from .randomness import RandomStream
from .state import State
from .trees import tree_size

_TINY_STEP = 8192  # In weights times rows.
_MOST_SUMMED_ROWS = 256  # A longer sum loses digits in one kernel.
_ROWS_OF_A_TASK = 1024  # That a rule is shown at its end.


@jax.tree_util.register_static
@dataclass(frozen=True)
class Keep:
    """What to keep of each segment. What is not kept is not computed."""

    counts: bool = True  # The loss, and what the rule counts, such as its mistakes.
    readouts: bool = False
    states: bool = False


class Kept(NamedTuple):
    """Each leaf has a row for each segment."""

    counts: Info  # The rule's counts and the loss, summed over the segment's rows.
    rows_seen: Any = None
    state: Any = None
    readout: Any = None
    cause: Any = None  # In online training, the last step's row if the weights moved, or else -1.

    @property
    def sums(self) -> tuple[Info, Any]:
        return self.counts, self.rows_seen


def advance(
    learner: Learner, state: State, batches: Batches, keep: Keep = Keep()
) -> tuple[tuple[State, Readout], Kept]:
    """The state after these batches, with its weights to predict with. It is pure."""
    learner, split = learner.ending_at(batches.final_step), batches.split
    examples, (_, steps, size) = split.prepared(batches.examples), batches.rows.shape
    # A loop of unknown length has no gradient, so one of fixed length skips its empty batches.
    skips = batches.segments.last is None and examples.weight is not None

    @jax.jit  # It is traced once, for the shapes of its counts and for the loop.
    def step(state: State, rows: Array) -> tuple[State, Info, Any]:
        rows, augment = sharding.spread(rows), None
        if learner.augment is not None:
            augment = learner.augment, RandomStream.AUGMENTATION.key(state.seed, state.step)
        if size == 1 and not skips:  # A lone row is never padding, so its step needs no mask.
            batch = split.batch(examples, rows, jnp.ones(1, bool), augment)
        else:
            batch = split.batch(examples, jnp.maximum(rows, 0), rows >= 0, augment)
        scores = None
        if learner._predicts_first:
            scores = sparsely(learner.scores, learner.readout(state), batch.x)
        # On dense rows, `sparsely` is a plain call.
        state, counts = sparsely(learner.step_unless_empty if skips else learner.step, state, batch)
        if "loss" in counts:
            counts["loss"] *= batch.rows
        return state, counts if keep.counts else {}, scores

    def train_segment(state: State, item: tuple[Array, Segments]) -> tuple[State, Kept]:
        (rows, segment), before = item, state.params
        first, last = (0, steps) if segment.last is None else (segment.first, segment.last)

        def add_step(number: Array, carry: tuple[State, Info, Any]) -> tuple[State, Info, Any]:
            state, counts, scores = step(carry[0], take(rows, number))
            put = partial(jax.lax.dynamic_update_index_in_dim, index=number, axis=0)
            return state, optax.tree.add(carry[1], counts), jax.tree.map(put, carry[2], scores)

        zeros, scores = optax.tree.zeros_like(step.eval_shape(state, rows[0])[1:])
        scores = jax.tree.map(lambda one: jnp.zeros_like(one, shape=(steps, *one.shape)), scores)
        state, counts, scores = jax.lax.fori_loop(first, last, add_step, (state, zeros, scores))
        # They are 0 at other segments' steps, so they add up over an epoch as counts do.
        counts |= {} if scores is None else {"predictions": scores}
        state, kept = replace(state, epoch=state.epoch + segment.ends_epoch), Kept(counts)
        if "loss" in counts:
            numbers = jnp.arange(steps)[:, None]
            is_seen = (rows >= 0) & (first <= numbers) & (numbers < last)
            kept = kept._replace(rows_seen=is_seen.sum(dtype=counts["loss"].dtype))
        if keep.readouts:
            kept = kept._replace(readout=learner.readout(state))
        if keep.readouts and size == 1:
            differs = jax.tree.map(lambda a, b: jnp.any(abs(a - b) > 0), before, state.params)
            has_moved = jnp.stack(jax.tree.leaves(differs)).any()
            kept = kept._replace(cause=jnp.where(has_moved, rows[last - 1, 0], -1))
        return state, kept._replace(state=state if keep.states else None)

    state, kept = jax.lax.scan(train_segment, state, (batches.rows, batches.segments))
    return (state, learner.readout(state)), kept


def end_task(learner: Learner, state: State, examples: Examples, split: Split) -> State:
    """The state once the rule has seen a sample of the task that has just been learned."""
    return sparsely(learner.end_task, state, split.sample(examples, _ROWS_OF_A_TASK))


def compiler_options(state: State, batches: Batches) -> CompilerOptions:
    """Those that suit `advance` on these arguments, which may be of several runs."""
    batch_size = batches.rows.shape[-1]
    if isinstance(batches.examples.x, SparseRows):
        return known(WITH_FEW_KERNELS * (batch_size <= _MOST_SUMMED_ROWS))
    return known(WITHOUT_LIBRARY_CALLS * (tree_size(state.params) * batch_size <= _TINY_STEP))
