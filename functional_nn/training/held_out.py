"""Scoring held-out rows after each epoch.

The device only counts; the host divides. Every further operation on the device is a kernel to
compile, and compiling is most of a small job.
"""

from typing import Any

import chex
import jax
import jax.numpy as jnp
from jax import Array

from ..losses import is_labels
from ..models.model import per_row
from ..objective import decide
from ..rules.rule import Info
from ..sparse.filled import take
from ..sparse.rows import rows_at_once
from ..sparse.tracing import sparsely
from .examples import Examples, Split
from .learner import Learner
from .state import State


def tally(
    learner: Learner, state: State, held_out: Examples, split: Split, with_loss: bool
) -> tuple[Array, Info]:
    """Each row's scores, and sums: the loss, and each class's right answers and labels.

    Where losses differ between runs they cannot be compared, so without the loss, real targets get
    their squared error.
    """
    subset = split.held_out
    assert subset is not None

    def evaluate(positions: Array, real: Array) -> tuple[Array, Info]:
        batch = split.batch(held_out, take(subset.ids, positions), real)
        scores = sparsely(learner.scores, state, batch.x)
        mean = batch.weight / subset.rows
        sums = {}
        if with_loss:
            sums["validation_loss"] = mean @ learner.objective.losses(scores, batch.y)
        elif not is_labels(batch.y):
            sums["validation_squared_error"] = mean @ jnp.square(scores - batch.y).sum(axis=-1)
        if is_labels(batch.y):
            chex.assert_shape(batch.y, scores.shape[:-1])
            right = jnp.isfinite(scores).all(axis=-1) & (decide(scores) == batch.y)
            labels = jnp.where(per_row(real, batch.y), batch.y, -1).reshape(-1)
            members = jax.nn.one_hot(labels, max(2, scores.shape[-1]))
            counted = jnp.stack([right.reshape(-1), labels >= 0]).astype(members.dtype)
            sums["counts"] = counted @ members
        return scores, sums

    length = len(subset.ids)
    scores, sums = subset.map_blocks(evaluate, length, rows_at_once(held_out.x))
    return jax.lax.collapse(scores, 0, 2)[:length], {n: sums[n].sum(axis=0) for n in sums}


def metrics(sums: dict[str, Any]) -> dict[str, Any]:
    """The history's entries, from stacked tallies in NumPy or JAX."""
    found = {name: values for name, values in sums.items() if name != "counts"}
    if "counts" in sums:
        hits, sizes = (sums["counts"][..., row, :].astype(float) for row in (0, 1))
        recalls, classes = hits / sizes.clip(1), (sizes > 0).sum(-1)
        found["validation_accuracy"] = hits.sum(-1) / sizes.sum(-1).clip(1)
        found["validation_balanced_accuracy"] = recalls.sum(-1) / classes.clip(1)
    return found
