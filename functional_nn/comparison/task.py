"""Examples, targets and a metric: one copy on the device, and the splits that index into it."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple

import jax
import numpy as np
from numpy.typing import DTypeLike

from .. import diagnostics
from ..data import Scaling
from ..data.scaling import with_one_scale
from ..precision import float_type
from ..sparse.matrices import Matrix, dense, is_sparse, listing_zeros, with_values
from ..sparse.rows import SparseRows
from ..training.augmentation import Units
from ..training.batches import Examples, Rescaling, Split, Subset
from ..training.learner import Learner
from .metrics import Metric
from .splitters import Fold, RowSplit

ScalingKind = Literal["columns", "pixels", "target", "none"]

_ROWS_FOR_CENTRE = 1000
_ROWS_AT_ONCE = 1 << 14
# A small table's sizes are rounded up to multiples of these, so that the next finds its programs
# compiled. Padded rows are skipped, and cost no time.
_ROWS, _HELD_OUT_ROWS, _COLUMNS = 2048, 512, 64
_MOST_ROUNDED_CELLS = 1 << 21


def _rounded_up(count: int, unit: int) -> int:
    return math.ceil(count / unit) * unit


class InputSpec(NamedTuple):
    """How a model takes an example."""

    shape: tuple[int, ...]
    as_ids: bool = False  # Whole numbers as they are, and not scaled floats.
    is_padded: bool = False
    is_augmented: bool = False

    @property
    def dtype(self) -> DTypeLike:
        return np.int32 if self.as_ids else float_type()

    def holding(self, flat: np.ndarray) -> np.ndarray:
        """Features along the last axis, in this shape. Those that it has beyond them are 0."""
        if extra := math.prod(self.shape) - flat.shape[-1]:
            flat = np.pad(flat, [(0, 0)] * (flat.ndim - 1) + [(0, extra)])
        return flat.reshape(*flat.shape[:-1], *self.shape)


class Standardiser:
    """Columns go to the device centred in float64, so that float32 can hold them.

    Each split undoes that centring and applies its own rows' scaling, so no held-out row has a
    say in what a model sees. The centre is a median: one huge value would drag a mean away, and
    the other values' digits with it.
    """

    def __init__(
        self,
        x: Matrix,
        numeric: np.ndarray,
        known: np.ndarray,
        kind: ScalingKind,
        limited: Callable[[Scaling], Scaling] | None = None,
    ) -> None:
        self._limited = limited  # It sets the limits, in place of the rows' own extremes.
        numeric = numeric & (kind != "none")
        self._x, self._numeric, self._kind = x, numeric, kind
        self.whole = self.scaling_of(known)
        sample = x[known[:: max(1, len(known) // _ROWS_FOR_CENTRE)]]
        self._centre = np.zeros(len(numeric))
        self._centre[numeric] = np.median(dense(self.whole.fill(sample)[:, numeric]), axis=0)

    def scaling_of(self, rows: np.ndarray) -> Scaling:
        if self._kind == "none":
            return Scaling(np.zeros(len(self._numeric)), 1)
        clips = self._kind == "columns" and self._limited is None
        found = Scaling.fit(self._x, self._numeric, rows, clip=clips)
        found = with_one_scale(found, self._numeric) if self._kind == "pixels" else found
        return self._limited(found) if self._limited else found

    def _stored(self, values: np.ndarray, columns: Any = slice(None)) -> np.ndarray:
        with np.errstate(over="ignore"):  # A wild value may become infinite, and is clipped.
            return ((values - self._centre[columns]) / self.whole.scale[columns]).astype(
                float_type()
            )

    def stored(self) -> np.ndarray:
        stored = np.empty(self._x.shape, float_type())
        for first in range(0, len(stored), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            stored[rows] = self._stored(self._x[rows])
        return stored

    def stored_sparse(self, repeats: int) -> SparseRows:
        x = listing_zeros(self._x, self._numeric)
        return SparseRows.of(with_values(x, self._stored(x.data, x.indices)), repeats)

    def units(self, shape: tuple[int, ...]) -> Units:
        """From the stored values back to those that were given."""
        parts = self._centre, self.whole.scale
        return Units(*(part.astype(float_type()).reshape(shape) for part in parts))

    def rescaling(self, scaling: Scaling) -> Rescaling:
        """From the stored values to those of `scaling`."""
        shift, low, high = map(self._stored, (scaling.mean, scaling.low, scaling.high))
        return Rescaling(shift, (self.whole.scale / scaling.scale).astype(float_type()), low, high)


class Task:
    """`y` numbers the `classes`, or is real without any. `known` rows are all but a test set.

    A sequence of tasks and a stream are subclasses, which differ in what a run sees, and when.
    """

    # Whether a run sees one sample throughout. Otherwise no plane is solved, an early score says
    # nothing of the last, and the final scaling does not hold for earlier weights.
    is_stationary = True
    has_tasks, keeps_model = False, True
    observer: Any = staticmethod(diagnostics.everything)
    limited: Any = None

    def __init__(
        self,
        x: Matrix,
        y: np.ndarray,
        classes: int,
        metric: Metric,
        folds: Sequence[Fold],
        *,
        known: np.ndarray,
        numeric: np.ndarray,
        shape: tuple[int, ...],
        seed: int,
        standardise: bool = True,
        weight: np.ndarray | None = None,
    ) -> None:
        self._standardise, self.weight = standardise, weight
        self.x, self.y, self.classes, self.metric, self.folds = x, y, classes, metric, folds
        self.known, self.shape, self._numeric, self._seed = known, shape, numeric, seed
        self.is_sparse = is_sparse(x)
        self._row_splits = [(known, known[:0]), *(split for fold in folds for split in fold.splits)]
        self.examples = cache(self._examples)
        # Runs share their batches only where they have the very same split.
        self.split, self.whole_split = cache(self._seeded), cache(self._whole_split)
        self._split = cache(self._unseeded)
        self.input_scaling = cache(self._input_scaling)
        self.target_scaling = cache(self._target_scaling)

    def suited(self, learner: Learner) -> Learner:
        return learner

    def require_tunable(self, settings: Iterable[str]) -> None:
        """Refuse settings that would change what a run sees."""

    def scaled_by(self, rows: np.ndarray) -> np.ndarray:
        """Those of these training rows that decide their scaling."""
        return rows

    def in_turn(self, split: Split) -> tuple[Split, ...]:
        """The parts of a split that come one after another, if any do."""
        return ()

    def held_out(self, inputs: InputSpec) -> Examples | None:
        return self.examples(inputs)

    def padded(self, inputs: InputSpec, widens: bool) -> InputSpec:
        """If the table is small, with room for more rows, and for more columns if it `widens`."""
        shape = (_rounded_up(*inputs.shape, _COLUMNS),) if widens else inputs.shape  # type: ignore[call-arg]
        cells = _rounded_up(len(self.y), _ROWS) * math.prod(shape)
        is_small = not self.is_sparse and cells <= _MOST_ROUNDED_CELLS
        return InputSpec(shape, inputs.as_ids, is_padded=True) if is_small else inputs

    def unpadded(self, inputs: InputSpec) -> InputSpec:
        shape = inputs.shape if inputs.shape[1:] else self.x.shape[1:]
        return inputs._replace(shape=shape, is_padded=False)

    @cached_property
    def inputs(self) -> Standardiser:
        kind: ScalingKind = "columns" if len(self.shape) == 1 else "pixels"
        kind = kind if self._standardise else "none"
        return Standardiser(self.x, self._numeric, self.scaled_by(self.known), kind, self.limited)

    @cached_property
    def targets(self) -> Standardiser:
        return Standardiser(self.y[:, None], np.ones(1, bool), self.scaled_by(self.known), "target")

    def _stored(self, inputs: InputSpec) -> Examples:
        """With flat rows."""
        y = self.targets.stored() if self.metric.is_regression else self.y.astype(np.int32)
        weight = None if self.weight is None else self.weight.astype(float_type())
        if not self.is_sparse:
            return Examples(
                self.x.astype(np.int32) if inputs.as_ids else self.inputs.stored(), y, weight
            )
        # A user's splitter may draw rows with replacement.
        row_lists = (rows for split in self._row_splits for rows in split)
        repeats = max(int(np.bincount(rows).max(initial=1)) for rows in row_lists)
        return Examples(self.inputs.stored_sparse(repeats), y, weight)

    def _examples(self, inputs: InputSpec) -> Examples:
        """The whole table on the device, in the shape that a model takes."""
        examples, rows = self._stored(inputs), _rounded_up(len(self.y), _ROWS)
        if not self.is_sparse:
            examples = examples._replace(x=inputs.holding(examples.x))
        if inputs.is_padded:
            examples = jax.tree.map(lambda a: np.resize(a, (rows, *a.shape[1:])), examples)
        if inputs.is_augmented and not inputs.as_ids:
            examples = examples._replace(units=self.inputs.units(self.shape))
        return jax.device_put(examples)

    def rows(self, fold: int, validation: int | None) -> RowSplit:
        """A fold's training and test rows, or one of its validation splits."""
        return self.folds[fold].splits[0 if validation is None else 1 + validation]

    def _input_scaling(self, fold: int, validation: int | None) -> Scaling:
        return self.inputs.scaling_of(self.scaled_by(self.rows(fold, validation)[0]))

    def _target_scaling(self, fold: int, validation: int | None) -> Scaling:
        return self.targets.scaling_of(self.scaled_by(self.rows(fold, validation)[0]))

    def _seeded(self, inputs: InputSpec, fold: int, validation: int | None, seed: int) -> Split:
        return self._split(inputs, fold, validation)._replace(seed=self.seed_of(fold, seed))

    def seed_of(self, fold: int, seed: int) -> np.uint32:
        """Every method has the same `seed` of a fold: the same start and order of rows."""
        return np.random.SeedSequence([self._seed, fold, seed]).generate_state(1)[0]

    def _unseeded(self, inputs: InputSpec, fold: int, validation: int | None) -> Split:
        targets = None if self.classes else self.target_scaling(fold, validation)
        scaling = None if inputs.as_ids else self.input_scaling(fold, validation)
        return self._scaled(inputs, self.rows(fold, validation), scaling, targets)

    @cached_property
    def tests_whole_runs(self) -> bool:
        """Whether a test run learns from all known rows, and so is a model to keep."""
        return len(self.folds) == 1 and np.array_equal(np.sort(self.folds[0].training), self.known)

    def _whole_split(self, inputs: InputSpec, seed: int) -> Split:
        """All known rows to learn from."""
        scaling = None if inputs.as_ids else self.inputs.whole
        targets = None if self.classes else self.targets.whole
        split = self._scaled(inputs, self._row_splits[0], scaling, targets)
        return split._replace(seed=np.uint32((self._seed + seed) % 2**32))

    def class_weights(self, rows: np.ndarray) -> np.ndarray:
        """These make each class of the rows weigh the same."""
        counts = np.bincount(self.y[rows], self.weights_of(rows), self.classes)
        return counts.sum() / (np.count_nonzero(counts) * np.where(counts > 0, counts, 1))

    def weights_of(self, rows: np.ndarray) -> np.ndarray:
        return np.ones(len(rows)) if self.weight is None else self.weight[rows]

    def _scaled(
        self, inputs: InputSpec, rows: RowSplit, scaling: Scaling | None, targets: Scaling | None
    ) -> Split:
        """Its rows are padded to the lengths that all splits share."""
        units = (_ROWS, _HELD_OUT_ROWS) if inputs.is_padded else (1, 1)
        longest = [max(len(other[side]) for other in self._row_splits) for side in (0, 1)]
        split = Split(None, *map(Subset.padded, rows, map(_rounded_up, longest, units)))  # type: ignore[arg-type]
        if scaling is not None:
            flat = self.inputs.rescaling(scaling)
            split = split._replace(scaling=Rescaling(*map(inputs.holding, flat)))
        if targets is not None:
            split = split._replace(target_scaling=self.targets.rescaling(targets))
        if self.metric.balances_training:
            weights = self.class_weights(rows[0])
            split = split._replace(class_weights=weights.astype(float_type()))
        return split
