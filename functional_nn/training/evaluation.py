"""Measuring a run after each epoch: its scores on held-out rows, and what an observer sees."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from ..errors import require_shape
from ..losses import is_labels
from ..models import Params
from ..models.model import per_row
from ..objective import Batch, Objective, decide
from ..precision import full_precision
from ..rules.rule import Info, Rule, as_rule
from ..sparse.dense_code import sparsely
from ..sparse.filled import take
from ..sparse.rows import SparseRows, rows_at_once
from . import sharding
from .advance import Keep
from .batches import Examples, Split, map_where, shapes_of_one
from .learner import Learner, Readout
from .randomness import RandomStream
from .state import State

_SAMPLE_ROWS = 256


@dataclass(frozen=True)
class Snapshot:
    """What `observe` is shown after each epoch."""

    params: Params  # The weights to predict with.
    state: State
    objective: Objective
    rule: Rule
    batch: Batch  # One batch of training rows, the same at every epoch.
    key: Array  # From a stream of its own, so that observing never changes a run.
    learner: Learner | None = None  # To try a step with. Any schedule is at its midpoint.
    sample: Batch | None = None  # A few hundred training rows, however small a batch is.


Observer = Callable[[Snapshot], Any]


def observe(
    how: tuple[Learner, Observer], states: State, examples: Examples, split: Split, is_due: Array
) -> dict[str, Any]:
    """What the observer makes of each of these stacked states that is due."""
    learner, observer = how

    def look(state: State, batch: Batch, sample: Batch | None) -> dict[str, Any]:
        key, rule = RandomStream.OBSERVER.key(state.seed, state.step), as_rule(learner.rule)
        params = learner.readout(state).params
        more = learner.ending_at(2 * state.step + 1), sample or batch
        seen = observer(Snapshot(params, state, learner.objective, rule, batch, key, *more))
        return seen if isinstance(seen, dict) else {"observed": seen}

    with full_precision():
        batch = split.sample(examples, learner.batch_size)
        is_sparse = isinstance(examples.x, SparseRows)
        sample = None if is_sparse else split.sample(examples, _SAMPLE_ROWS)
        return map_where(is_due, lambda state: sparsely(look, state, batch, sample), states)


def evaluate(
    learner: Learner, readouts: Readout, examples: Examples, split: Split, is_due: Array, keep: Keep
) -> tuple[Any, Info]:
    """Sums over the held-out rows, for each of these stacked readouts that is due.

    The device only sums, and `metrics` divides, since each further operation is a kernel to
    compile. Where counts are not kept, losses may differ between runs and cannot be compared. The
    last readout's scores then come too, and real targets get their squared error. Rows of several
    tasks are summed task by task.
    """
    subset, examples = split.held_out, split.prepared(examples)
    assert subset is not None

    def task_sizes(members: Array) -> Array:
        is_real = jnp.arange(len(subset.rows)) < subset.count
        return jnp.sum(take(members, subset.rows), axis=0, where=is_real[:, None])

    def sums_of(scores: Array, batch: Batch, rows: Array, is_real: Array) -> Info:
        share, sums = batch.weight / subset.count, {}
        if examples.tasks:
            tasks = take(examples.tasks.members, rows).T
            share = tasks * batch.weight[None] / task_sizes(examples.tasks.members)[:, None]
        if keep.counts:
            sums["validation_loss"] = share @ learner.objective.losses(scores, batch.y)
        elif not is_labels(batch.y):
            sums["validation_squared_error"] = share @ jnp.square(scores - batch.y).sum(axis=-1)
        if is_labels(batch.y):
            require_shape("A batch's labels", batch.y.shape, scores.shape[:-1])
            is_right = jnp.isfinite(scores).all(axis=-1) & (
                decide(learner.objective.within_head(scores, batch.y)) == batch.y
            )
            labels = jnp.where(per_row(is_real, batch.y), batch.y, -1).reshape(-1)
            members = jax.nn.one_hot(labels, max(2, scores.shape[-1]))
            counted = jnp.stack([is_right.reshape(-1), labels >= 0]).astype(members.dtype)
            if examples.weight is not None:
                weight = per_row(take(examples.weight, rows), batch.y)
                counted *= jnp.broadcast_to(weight, batch.y.shape).reshape(1, -1)
            counted = counted[None] * tasks[:, None] if examples.tasks else counted
            sums["by_class"] = jnp.tensordot(counted, members, 1)
        return sums

    def of_block(positions: Array, is_real: Array) -> tuple[Any, Info]:
        """Its rows are gathered and scaled once, for all the readouts."""
        rows = sharding.spread(take(subset.rows, positions))
        batch = split.batch(examples, rows, is_real)

        @jax.jit  # It is traced once, for its shapes and for the loop.
        def score(readout: Readout) -> tuple[Any, Info]:
            scores = sparsely(learner.scores, readout, batch.x)
            return None if keep.counts else scores, sums_of(scores, batch, rows, is_real)

        def score_if_due(scores: Any, item: tuple[Array, Readout]) -> tuple[Any, Info]:
            return jax.lax.cond(item[0], score, lambda _: (scores, no_sums), item[1])

        no_scores, no_sums = optax.tree.zeros_like(score.eval_shape(shapes_of_one(readouts)))
        return jax.lax.scan(score_if_due, no_scores, (is_due, readouts))

    with full_precision():
        scores, sums = subset.map_blocks(of_block, rows_at_once(examples.x))
    scores = None if scores is None else jax.lax.collapse(scores, 0, 2)
    return scores, {name: sums[name].sum(axis=0) for name in sums}


def metrics(sums: dict[str, Any]) -> dict[str, Any]:
    """The history's entries, from the sums of `evaluate` in NumPy or JAX."""
    found = {name: values for name, values in sums.items() if name != "by_class"}
    if "by_class" in sums:
        hits, sizes = (sums["by_class"][..., row, :].astype(float) for row in (0, 1))
        recalls, classes = hits / (sizes + (sizes == 0)), (sizes > 0).sum(-1)
        found["validation_accuracy"] = hits.sum(-1) / sizes.sum(-1).clip(1e-30)
        found["validation_balanced_accuracy"] = recalls.sum(-1) / classes.clip(1)
    return found
