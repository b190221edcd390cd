"""The one training loop: a learner's step over each epoch's batches, scanned over epochs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from ..errors import InputError
from ..models import Params
from ..models.model import trainable
from ..objective import Batch, Objective
from ..precision import full_precision
from ..rules.rule import Info, Rule, as_rule
from ..sparse.filled import take
from ..sparse.tracing import sparsely
from .examples import Examples, Split
from .held_out import metrics, tally
from .learner import Learner
from .optimizers import require_batches_suit
from .spans import Span, parts_in, scan_part
from .state import State
from .streams import Stream, shuffled


@dataclass(frozen=True)
class Snapshot:
    """What `observe` is shown after each epoch."""

    params: Params  # the weights to predict with
    state: State
    objective: Objective
    rule: Rule
    batch: Batch  # one batch of training rows, the same at every epoch
    key: Array  # from a stream of its own, so that observing never changes a run


class Job(NamedTuple):
    """A learner, and what to keep of its training."""

    learner: Learner
    observe: Callable[[Snapshot], Any] | None = None
    scores_only: bool = False  # keep held-out scores, but no losses


class Records(NamedTuple):
    """What the device keeps of each epoch."""

    training: Info
    held_out: Info
    observed: dict[str, Any]


class End(NamedTuple):
    params: Params  # the weights to predict with
    state: State
    held_out_scores: Any


class Outcome(NamedTuple):
    history: dict[str, Any]
    diverged: Any
    params: Params
    state: Any
    held_out_scores: Any


def batch_size(learner: Learner, split: Split) -> int:
    room = len(split.training.ids)
    return min(learner.batch_size or room, room)


def begin(
    learner: Learner, data: Examples, split: Split, start: Any, span: Span | None = None
) -> tuple[Learner, State]:
    """The learner with its schedule laid out, and its state. `start` is one, weights or None."""
    size = batch_size(learner, split)
    batches = math.ceil(len(split.training.ids) / size)
    # Padding takes no steps, and a resumed run has taken some: either way the schedule must end.
    taken = start.step if isinstance(start, State) else 0
    last_step = taken + (span or learner).epochs * -(-split.training.rows // size)
    learner = learner.lasting(learner.epochs * batches, learner.epochs * batches / last_step)
    if not isinstance(start, State):
        start = sparsely(learner.init, split.seed, split.sample(data, size), start)
    require_batches_suit(learner.optimizer, start.optimizer_state, trainable(start.params), batches)
    return learner, start


def train(
    job: Job,
    data: Examples,
    held_out: Examples | None,
    split: Split,
    start: Any,
    span: Span | None = None,
    paused: State | None = None,
) -> tuple[Records, End]:
    """Pure, so `jit`, `vmap` and `grad` pass through it.

    With a `span`, it takes those steps alone, going on from `paused` unless the first is step 0.
    The learner's epochs are then only the room for records, and `grad` no longer passes.
    """
    data, held_out = split.prepared(data), held_out and split.prepared(held_out)
    learner, state = begin(job.learner, data, split, start, span)
    part = None
    if span is not None:
        part = (
            jax.lax.div(span.first, span.steps_an_epoch),
            parts_in(span.last, span.steps_an_epoch),
        )
        state = _resumed(state, paused, span.first, part[0])

    @jax.jit  # traced once, for the shape of the scores and for the loop
    def score(state: State, is_due: Any) -> tuple[Any, Info]:
        if held_out is None or split.held_out is None:
            return None, {}
        due = split._replace(held_out=replace(split.held_out, rows=split.held_out.rows * is_due))
        scores, sums = tally(learner, state, held_out, due, with_loss=not job.scores_only)
        return scores if job.scores_only else None, sums

    @jax.jit
    def observe(state: State) -> Any:
        return _observed(job, learner, state, data, split)

    def epoch(end: End, number: Array) -> tuple[End, Records]:
        steps, is_finished = (None, True) if span is None else _within_epoch(span, number)
        state, totals = _train_epoch(learner, data, split, end.state, steps, not job.scores_only)
        scores, sums = score(state, is_finished)
        if span is None or job.observe is None:
            observed = observe(state)
        else:
            blank = optax.tree.zeros_like(observe.eval_shape(state))
            observed = jax.lax.cond(span.observes & is_finished, observe, lambda _: blank, state)
        return End(None, state, scores), Records(totals, sums, observed)

    unscored = optax.tree.zeros_like(score.eval_shape(state, True)[0])
    end, records = scan_part(epoch, End(None, state, unscored), learner.epochs, part)
    return records, end._replace(params=learner.readout(end.state))


def _resumed(start: State, paused: State | None, steps: Array, epochs: Array) -> State:
    """The counters come from the span, so that runs which are mapped together share batches."""
    return replace(
        optax.tree.where(steps > 0, paused, start),
        seed=start.seed,
        step=start.step + steps,
        epoch=start.epoch + epochs,
    )


def _within_epoch(span: Span, number: Array) -> tuple[tuple[Array, Array], Array]:
    """The range of this epoch's steps that lie in the span, and whether it ends with them."""
    before, steps = number * span.steps_an_epoch, span.steps_an_epoch
    first, last = jnp.maximum(span.first - before, 0), jnp.minimum(span.last - before, steps)
    return (first, last), last == steps


def positions_at(learner: Learner, split: Split, state: State, positions: Array) -> Array:
    """Which of the training rows come at these positions of the state's epoch."""
    subset = split.training
    if not learner.shuffle or batch_size(learner, split) == len(subset.ids):
        return positions
    return shuffled(positions, jnp.asarray(subset.rows), state.seed, state.epoch)


def _train_epoch(
    learner: Learner,
    data: Examples,
    split: Split,
    state: State,
    steps: tuple[Array, Array] | None,
    counting: bool,
) -> tuple[State, Info]:
    subset, size = split.training, batch_size(learner, split)
    batches = math.ceil(len(subset.ids) / size)
    length = batches * size

    def rows_at(positions: Array, _: Array) -> Array:
        return take(subset.ids, positions_at(learner, split, state, positions))

    ids = subset.map_blocks(rows_at, length, length).reshape(-1)[:length].reshape(batches, size)
    # A loop of unknown length has no gradient, so where weights decide the number of rows, it runs
    # on and skips the empty batches.
    skips = steps is None and data.weight is not None
    step = learner.step_unless_empty if skips else learner.step

    @jax.jit  # traced once, for the shapes of its counts and for the loop
    def advance(state: State, index: Array) -> tuple[State, Info]:
        real = index * size + jnp.arange(size) < subset.rows
        # Only the last batch has padding, and a batch of one never has.
        batch = split.batch(
            data, take(ids, index), real if size > 1 or skips else jnp.ones(1, bool)
        )
        after, info = sparsely(step, state, batch)
        if "loss" in info:
            info["loss"] *= batch.rows / subset.rows
        return after, info if counting else {}

    def add(index: Array, carry: tuple[State, Info]) -> tuple[State, Info]:
        state, info = advance(carry[0], index)
        return state, optax.tree.add(carry[1], info)

    first, last = steps or (0, batches)
    zeros = optax.tree.zeros_like(advance.eval_shape(state, first)[1])
    after, totals = jax.lax.fori_loop(first, last, add, (state, zeros))
    return replace(after, epoch=state.epoch + 1), totals


def _observed(job: Job, learner: Learner, state: State, data: Examples, split: Split) -> Any:
    if (observe := job.observe) is None:
        return {}
    rule, key = as_rule(learner.rule), Stream.OBSERVER.key(state.seed, state.step)

    def look(batch: Batch) -> Any:
        return observe(Snapshot(learner.readout(state), state, learner.objective, rule, batch, key))

    with full_precision():
        seen = sparsely(look, split.sample(data, batch_size(learner, split)))
    return seen if isinstance(seen, dict) else {"observed": seen}


def outcome(records: Records, end: End) -> Outcome:
    """What `train` gave, as results. Leaves are NumPy or traced, and may have leading axes."""
    history: dict[str, Any] = {}
    for entries in (records.training, metrics(records.held_out), records.observed):
        if taken := sorted(entries.keys() & history.keys()):
            raise InputError(f"The history has {taken[0]!r} already. Use another name.")
        history |= entries
    finite: Any = True
    for leaf in jax.tree.leaves((end.state.params, records.training.get("loss"))):
        finite &= (abs(leaf) < math.inf).reshape(*end.state.step.shape, -1).all(axis=-1)
    return Outcome(history, ~finite, *end)
