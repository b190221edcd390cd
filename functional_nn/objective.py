"""What training minimises: a model's loss, averaged over a batch."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self, TypeVar, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from .errors import InputError, require_shape, unknown
from .losses import FOR_CLASSES, FOR_VALUES, Loss, cross_entropy, is_labels
from .models import Model, Params
from .models.adapters import as_model
from .models.model import apply_training, has_training_mode, per_row
from .precision import full_precision
from .sparse.rows import by_rows

Task = Literal["classification", "regression"]
_Scores = TypeVar("_Scores", Array, np.ndarray)
_RULED_OUT = -1e30


def decide(scores: _Scores) -> _Scores:
    """Class 1 where a lone score is at least 0; of several, the first highest."""
    if scores.shape[-1] == 1:
        return (scores[..., 0] >= 0).astype(jnp.int32)
    return scores.argmax(axis=-1).astype(jnp.int32)


def answers(task: Task | None, scores: Array, x: Array) -> Array:
    """Classes, or values for regression. A row with a NaN gets the class -1, or the value NaN."""
    # Some activations, such as a threshold, would turn a NaN into a confident score.
    # A sum keeps it, and needs only the filled cells of sparse rows.
    has_gap = jnp.isnan(jnp.abs(x).sum(axis=tuple(range(1, x.ndim))))
    scores = jnp.where(per_row(has_gap, scores), jnp.nan, scores)
    if task == "regression":
        return scores[..., 0] if scores.shape[-1] == 1 else scores
    return jnp.where(jnp.isnan(scores).any(axis=-1), -1, decide(scores))


class Batch(NamedTuple):
    """Rows to take one step on.

    Args:
        x: the examples, along the first axis.
        y: their targets, or None.
        weight: one per row, averaging 1 over the training set. A weight of 0 marks padding.

    Example:
        >>> batch = fnn.Batch(jnp.zeros((3, 1)), jnp.zeros(3), jnp.array([1.0, 1.0, 0.0]))
        >>> batch.mean(jnp.array([2.0, 4.0, 99.0])).item()
        3.0
    """

    x: Any
    y: Any
    weight: Any

    @property
    def rows(self) -> Array:
        """How many rows are not padding."""
        return jnp.sum(self.weight > 0, dtype=self.weight.dtype)

    @property
    def share(self) -> Array:
        """Each row's part in the mean.

        Dividing by the batch's total weight instead would cancel class weights in small batches.
        """
        return self.weight / jnp.maximum(self.rows, 1)

    def mean(self, values: Array) -> Array:
        """The weighted mean of one value per row."""
        require_shape("One value per row", jnp.shape(values), jnp.shape(self.weight))
        return jnp.sum(self.share * values)


class TrainingMode(NamedTuple):
    """What dropout and batch statistics need: a key, and which rows are padding."""

    key: Array
    weight: Array

    def weight_of(self, x: Array) -> Array:
        """A rule may score other rows than the batch's, and those are all real."""
        return self.weight if len(x) == len(self.weight) else jnp.ones(len(x), self.weight.dtype)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Objective:
    """A model and its loss.

    Args:
        model: anything with `init` and `apply`, such as `mlp(8, 3)`.
        loss: a function of one example's scores and target.
        task: whether `predict` gives classes ("classification") or values ("regression").
            Without it, the losses for amounts give values. A run goes by its targets.
        ignore: a negative target, such as -1, that marks the steps of a sequence that have none.
            They add nothing to the loss or the accuracy.
        heads: for each class, the number of its task. In the loss and the validation scores, a
            row's class then competes only with the others of its task.
        mode: set by `in_training`, for the rules.

    Example:
        >>> objective = fnn.Objective(fnn.linear(), fnn.losses.hinge)
        >>> params = ({"w": jnp.array([[1.0]]), "b": jnp.array([-2.0])},)
        >>> objective.predict(params, [[1.0], [3.0], [np.nan]]).tolist()
        [0, 1, -1]
    """

    model: Model = field(metadata={"static": True})
    loss: Loss = field(default=cross_entropy, metadata={"static": True})
    task: Task | None = field(default=None, kw_only=True, metadata={"static": True})
    ignore: int | None = field(default=None, kw_only=True, metadata={"static": True})
    heads: tuple[int, ...] | None = field(
        default=None, kw_only=True, repr=False, metadata={"static": True}
    )
    mode: TrainingMode | None = field(default=None, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "model", as_model(self.model))
        if self.task not in (None, *get_args(Task)):
            raise unknown("task", str(self.task), get_args(Task))
        if self.ignore is not None and not (isinstance(self.ignore, int) and self.ignore < 0):
            raise InputError(f"ignore must be a negative whole number, not {self.ignore!r}.")
        if self.heads is not None:
            object.__setattr__(self, "heads", tuple(map(int, self.heads)))

    def for_targets(self, y: Any) -> Self:
        """A copy whose task suits `y`, unless one was declared."""
        is_classes = y is not None and (is_labels(y) or self.loss in FOR_CLASSES)
        return replace(self, task=self.task or ("classification" if is_classes else "regression"))

    @property
    def predicted_task(self) -> Task:
        """Weights do not say what they were trained on, so without a task the loss decides."""
        return self.task or ("regression" if self.loss in FOR_VALUES else "classification")

    def in_training(self, key: Array, weight: Array) -> Self:
        """A copy that scores with dropout and batch statistics. Each call drops the same units."""
        if not has_training_mode(self.model):
            return self
        return replace(self, mode=TrainingMode(key, weight))

    def forward(self, params: Params, x: ArrayLike) -> tuple[Array, Params]:
        """The scores, and the parameters with the statistics that these rows leave."""
        x, mode = jnp.asarray(x), self.mode
        with full_precision():
            if mode is None:
                scores = jax.vmap(self.model.apply, (None, 0))(params, x)
            else:
                scores, params = apply_training(self.model, params, x, mode.weight_of(x), mode.key)
        return scores[:, None] if scores.ndim == 1 else scores, params

    def scores(self, params: Params, x: ArrayLike) -> Array:
        """The model's outputs, (rows, outputs), or (rows, steps, outputs) for sequences."""
        return by_rows(lambda rows: self.forward(params, rows)[0], x)

    def predict(self, params: Params, x: ArrayLike) -> Array:
        """Each row's class, or its value in a regression. A row with a NaN gets -1, or NaN."""
        task = self.predicted_task
        return by_rows(lambda rows: answers(task, self.scores(params, rows), jnp.asarray(rows)), x)

    def within_head(self, scores: Array, y: Any, others: float = _RULED_OUT) -> Array:
        """With `others` as the scores of the classes that are not of the label's task."""
        if self.heads is None:
            return scores
        if not is_labels(y) or scores.shape[-1] != len(self.heads):
            raise InputError(
                f"heads= names the tasks of {len(self.heads)} classes, so it needs integer labels "
                "and as many outputs."
            )
        heads = jnp.array(self.heads)
        return jnp.where(
            heads[y][..., None] == jnp.expand_dims(heads, range(y.ndim)), scores, others
        )

    def losses(self, scores: Array, y: Array | None) -> Array:
        """Each row's loss; for a sequence, the sum over its steps."""
        # A loss of amounts asks for 0 at every wrong class.
        scores = self.within_head(scores, y, _RULED_OUT if self.loss in FOR_CLASSES else 0)
        if self.ignore is None or y is None:
            return jax.vmap(lambda *row: jnp.sum(self.loss(*row)))(scores, y)
        if scores.ndim != 3 or y.shape[:2] != scores.shape[:2]:
            raise InputError(
                f"ignore= is for a target at each step, and these scores have shape {scores.shape} "
                f"and the targets {y.shape}. To leave out a whole row, give it a weight of 0."
            )
        scored = (y != self.ignore).reshape(*y.shape[:2], -1).any(axis=-1)
        # The loss never sees the mark: a NaN from it would survive the mask in the gradient.
        y = jnp.where(scored.reshape(*y.shape[:2], *[1] * (y.ndim - 2)), y, 0)
        by_step = jax.vmap(jax.vmap(lambda *step: jnp.sum(self.loss(*step))))(scores, y)
        return jnp.sum(by_step, axis=1, where=scored)

    def value(self, params: Params, batch: Batch) -> Array:
        """The weighted mean loss."""
        return batch.mean(self.losses(self.scores(params, batch.x), batch.y))
