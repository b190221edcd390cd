"""One copy of the data, and the splits that index into it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..objective import Batch
from ..precision import float_type
from ..sparse.filled import take
from ..sparse.rows import SparseRows
from .spans import parts_in, scan_part

_LEAST_BLOCKS = 4


class Examples(NamedTuple):
    x: Any  # an array, or `SparseRows`
    y: Any
    weight: Any = None


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Subset:
    """The first `rows` entries of `ids`. The rest is padding, so that folds share a shape."""

    ids: Any
    # A value even where it is known: with a constant here, two threads' sweeps are a tenth slower.
    rows: Any
    is_padded: bool = field(default=False, metadata={"static": True})  # so much, it pays to skip

    @staticmethod
    def of(examples: Examples) -> "Subset":
        """All rows that weigh anything."""
        if examples.weight is None:
            rows = len(examples.x)
            return Subset(np.arange(rows, dtype=np.int32), np.int32(rows))
        absent = examples.weight == 0
        return Subset(absent.argsort(stable=True).astype(np.int32), (~absent).sum(dtype=np.int32))

    @staticmethod
    def padded(rows: np.ndarray, length: int) -> "Subset":
        return Subset(np.resize(rows, length).astype(np.int32), np.int32(len(rows)), True)

    @property
    def real(self) -> np.ndarray:
        return self.ids[: self.rows]

    def map_blocks(self, function: Callable[[Array, Array], Any], length: int, most: int) -> Any:
        """Stack `function(positions, which are real)` over blocks that cover `length` positions.

        A position past the rows is given as 0, and a block of only those may be left as zeros.
        """
        blocks = max(math.ceil(length / most), _LEAST_BLOCKS * self.is_padded)
        size = math.ceil(length / blocks)

        def of_block(_: None, number: Array) -> tuple[None, Any]:
            positions = number * size + jnp.arange(size, dtype=jnp.int32)
            real = positions < self.rows
            return None, function(jnp.where(real, positions, 0), real)

        filled = (0, parts_in(self.rows, size)) if self.is_padded else None
        return scan_part(of_block, None, blocks, filled)[1]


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
    """What a run trains on and is scored on, and its seed."""

    seed: Any
    training: Subset
    held_out: Subset | None = None
    scaling: Rescaling | None = None
    target_scaling: Rescaling | None = None
    class_weights: Any = None

    @staticmethod
    def whole(seed: Any, training: Examples, held_out: Examples | None) -> "Split":
        return Split(seed, Subset.of(training), held_out and Subset.of(held_out))

    def prepared(self, examples: Examples) -> Examples:
        """Sparse rows are scaled once: looking up each cell's scaling would double a step."""
        if self.scaling is None or not isinstance(examples.x, SparseRows):
            return examples
        return examples._replace(x=examples.x.mapped(self.scaling.apply_to_cells))

    def batch(self, examples: Examples, index: Array, real: Array) -> Batch:
        """The rows at `index`, as the model sees them. Those that are not `real` weigh nothing.

        Sparse rows come as `Cells`, so the batch is to be passed on through `sparsely`.
        """
        x, y = self._inputs(examples.x, index, real), examples.y
        y = None if y is None else take(y, index)
        if self.target_scaling is not None and y is not None:
            y = self.target_scaling.apply(y)
        weight = real.astype(float_type())
        if examples.weight is not None:
            weight *= take(examples.weight, index)
        if self.class_weights is not None:
            weight *= take(self.class_weights, take(examples.y, index))
        return Batch(x, y, weight)

    def _inputs(self, x: Any, index: Array, real: Array) -> Any:
        if isinstance(x, SparseRows):
            return x.batch(index, real)  # which `prepared` has scaled
        return self.scaling.apply(take(x, index)) if self.scaling else take(x, index)

    def sample(self, examples: Examples, size: int) -> Batch:
        """A batch spread evenly over the training rows, which may be sorted by class."""
        rows = self.training.rows
        spread = np.linspace(0.5, size - 0.5, size, dtype=np.float32) / size * rows
        index = take(self.training.ids, jnp.minimum(spread.astype(np.int32), rows - 1))
        return self.batch(examples, index, jnp.ones(size, bool))
