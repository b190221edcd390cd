"""From one copy of the data to the batches of a run."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.typing import ArrayLike

from ..objective import Batch
from ..precision import float_type
from ..sparse.filled import take
from ..sparse.rows import SparseRows
from .augmentation import Augmentation, Units, augmented
from .randomness import shuffled

_BLOCKS, _SMALLEST_BLOCK = 4, 512


def _block_size(rows: int) -> int:
    """A loop over blocks can skip those that hold only padding. Few rows are not worth a loop."""
    return min(rows, max(_SMALLEST_BLOCK, math.ceil(rows / _BLOCKS)))


def shapes_of_one(stacked: Any) -> Any:
    return jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape[1:], leaf.dtype), stacked)


def map_where(is_wanted: Array, function: Callable[[Any], Any], items: Any) -> Any:
    """`jax.lax.map`, which skips the items that are not wanted and gives zeros for them."""
    traced_once = jax.jit(function)
    like = traced_once.eval_shape(shapes_of_one(items))

    def if_wanted(pair: tuple[Array, Any]) -> Any:
        return jax.lax.cond(pair[0], traced_once, lambda _: optax.tree.zeros_like(like), pair[1])

    return jax.lax.map(if_wanted, (is_wanted, items))


class TaskOfRows(NamedTuple):
    """With `permutations`, the rows of `x` are stored once, and numbered again for each task."""

    members: Any  # (row, task), True at the row's own.
    permutations: Any = None  # The order of the features in each task.

    def permuted(self, x: Array, rows: Array) -> Array:
        orders = take(self.permutations, take(self.members, rows).argmax(axis=1))
        flat = jnp.take_along_axis(x.reshape(len(x), -1), orders, 1, mode="promise_in_bounds")
        return flat.reshape(x.shape)


class Examples(NamedTuple):
    x: Any  # An array, or `SparseRows`.
    y: Any
    weight: Any = None
    units: Units | None = None  # Where `x` is not stored as it was given.
    tasks: TaskOfRows | None = None


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Subset:
    """The first `count` of these `rows`. The rest are padding, so that folds share a shape.

    If it `is_padded`, loops test each block of rows, and skip those that are all padding.
    """

    rows: Any
    count: Any
    is_padded: bool = field(default=False, metadata={"static": True})

    @staticmethod
    def of(examples: Examples) -> "Subset":
        """All rows that weigh anything."""
        if examples.weight is None:
            return Subset(np.arange(len(examples.x), dtype=np.int32), np.int32(len(examples.x)))
        absent = examples.weight == 0
        return Subset(absent.argsort(stable=True).astype(np.int32), (~absent).sum(dtype=np.int32))

    @staticmethod
    def padded(rows: np.ndarray, length: int) -> "Subset":
        return Subset(np.resize(rows, length).astype(np.int32), np.int32(len(rows)), True)

    def map_blocks(self, function: Callable[[Array, Array], Any], most: int) -> Any:
        """Stack `function(positions, which are real)` over blocks of at most `most` positions.

        A position past the count is given as 0, and a block of only those may give zeros.
        """
        most = min(most, _block_size(len(self.rows))) if self.is_padded else most
        blocks = math.ceil(len(self.rows) / most)
        size = math.ceil(len(self.rows) / blocks)

        def of_block(first: Array) -> Any:
            positions = first + jnp.arange(size, dtype=jnp.int32)
            is_real = positions < self.count
            return function(jnp.where(is_real, positions, 0), is_real)

        firsts = np.arange(blocks, dtype=np.int32) * size
        if self.is_padded and blocks > 1:
            return map_where(firsts < self.count, of_block, firsts)
        return jax.lax.map(of_block, firsts)


class Rescaling(NamedTuple):
    """Values are clipped and become (x - shift) * factor. A gap becomes 0."""

    shift: Any
    factor: Any
    low: Any
    high: Any

    def apply(self, x: Array) -> Array:
        return _rescaled(x, *(part[None] for part in self))

    def apply_to_cells(self, values: Array, columns: Array) -> Array:
        return _rescaled(values, *(take(part, columns) for part in self))


def _rescaled(x: Array, shift: Array, factor: Array, low: Array, high: Array) -> Array:
    return jnp.where(jnp.isnan(x), 0, (jnp.clip(x, low, high) - shift) * factor)


class Split(NamedTuple):
    """A run's seed, the rows that it trains on and is scored on, and how it scales them."""

    seed: Any
    training: Subset
    held_out: Subset | None = None
    scaling: Rescaling | None = None
    target_scaling: Rescaling | None = None
    class_weights: Any = None

    @staticmethod
    def whole(seed: Any, training: Examples, held_out: Examples | None = None) -> "Split":
        return Split(seed, Subset.of(training), held_out and Subset.of(held_out))

    def prepared(self, examples: Examples) -> Examples:
        """Sparse rows are scaled all at once, since scaling each batch would double a step."""
        if self.scaling is None or not isinstance(examples.x, SparseRows):
            return examples
        return examples._replace(x=examples.x.mapped(self.scaling.apply_to_cells))

    def batch(
        self,
        examples: Examples,
        rows: Array,
        is_real: Array,
        augment: tuple[Augmentation, Array] | None = None,
    ) -> Batch:
        """Rows of `prepared` examples, as the model sees them. `augment` is a function and its key.

        Padding weighs nothing. Sparse rows come as `Cells`, to be passed on through `sparsely`.
        """
        is_sparse = isinstance(examples.x, SparseRows)
        is_permuted = examples.tasks and examples.tasks.permutations is not None
        tasks = examples.tasks if is_permuted else None
        stored = rows % len(examples.x) if tasks else rows
        x = examples.x.batch(stored, is_real) if is_sparse else take(examples.x, stored)
        x = augmented(*augment, x, examples.units) if augment else x
        x = self.scaling.apply(x) if self.scaling and not is_sparse else x
        x = tasks.permuted(x, rows) if tasks else x
        y = None if examples.y is None else take(examples.y, rows)
        weight = is_real.astype(float_type())
        if examples.weight is not None:
            weight *= take(examples.weight, rows)
        if self.class_weights is not None:
            weight *= take(self.class_weights, y)
        if self.target_scaling is not None and y is not None:
            y = self.target_scaling.apply(y)
        return Batch(x, y, weight)

    def sample(self, examples: Examples, batch_size: int | None) -> Batch:
        """A batch spread evenly over the training rows, which may be sorted by class."""
        size, count = self.batch_shape(batch_size)[1], self.training.count
        spread = np.linspace(0.5, size - 0.5, size, dtype=np.float32) / size * count
        rows = take(self.training.rows, jnp.minimum(spread.astype(np.int32), count - 1))
        return self.batch(self.prepared(examples), rows, jnp.ones(size, bool))

    def batch_shape(self, batch_size: int | None) -> tuple[int, int]:
        """How many batches an epoch has room for, and how many rows each has room for."""
        room = self.training.rows.shape[-1]
        size = min(batch_size or room, room)
        return math.ceil(room / size), size

    def steps_per_epoch(self, batch_size: int | None) -> Any:
        return -(-self.training.count // self.batch_shape(batch_size)[1])


class Segments(NamedTuple):
    """Stretches of a run. Each takes the steps from `first` up to `last` of its `epoch`.

    Without `first` and `last`, each is a whole epoch. Only such a loop has a gradient.
    """

    epoch: Any
    first: Any
    last: Any
    ends_epoch: Any

    @staticmethod
    def up_to(stops: np.ndarray, start: int, steps_per_epoch: int, first_epoch: int) -> "Segments":
        """From step `start` to each of the sorted `stops`, which include the ends of epochs."""
        epoch, first = np.divmod(np.append(start, stops[:-1]), steps_per_epoch)
        last = stops - epoch * steps_per_epoch
        ends_epoch = (last == steps_per_epoch) | (stops == stops[-1])
        epoch, first, last = np.array([first_epoch + epoch, first, last], np.int32)
        return Segments(epoch, first, last, ends_epoch)

    def in_chunks(self, size: int) -> Iterator["Segments"]:
        """The last is filled up with empty segments, so that all have one shape."""
        empty = -len(self.epoch) % size
        parts = (np.append(part, np.zeros(empty, part.dtype)).reshape(-1, size) for part in self)
        return map(Segments, *parts)


class Batches(NamedTuple):
    """What one call of `advance` trains on."""

    examples: Examples
    split: Split
    rows: Any  # Of the examples: (segment, step, place in the batch), with -1 for padding.
    segments: Segments
    final_step: ArrayLike  # Of the whole run, where a schedule ends.


def order_rows(how: tuple[int | None, bool], split: Split, segments: Segments) -> Array:
    """The `rows` of `Batches`. `how` is the batch size, and whether to shuffle."""
    (batch_size, shuffle), subset = how, split.training
    steps, size = split.batch_shape(batch_size)
    length = _block_size(steps * size)
    blocks = math.ceil(steps * size / length)

    def of_segment(segment: Segments) -> Array:
        def fill(block: Array, rows: Array) -> Array:
            positions = block * length + jnp.arange(length, dtype=jnp.int32)
            is_real = positions < subset.count
            positions = jnp.where(is_real, positions, 0)
            if shuffle and steps > 1:
                count = jnp.asarray(subset.count)
                positions = shuffled(positions, count, split.seed, segment.epoch)
            found = jnp.where(is_real, take(subset.rows, positions), -1)
            at = (block * length,)
            return jax.lax.dynamic_update_slice(rows, found, at, allow_negative_indices=False)

        # Only blocks that some step will read are filled.
        read = steps * size if segment.last is None else segment.last * size
        filled = jax.lax.div(jnp.int32(read + length - 1), jnp.int32(length))
        unfilled = jnp.full(blocks * length, -1, jnp.int32)
        rows = jax.lax.fori_loop(jnp.int32(0), filled, fill, unfilled)
        return rows[: steps * size].reshape(steps, size)

    return jax.lax.map(of_segment, segments)
