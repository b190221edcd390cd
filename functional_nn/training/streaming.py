"""Training on any iterable of batches, of which only two chunks are in memory at a time."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, cast

import jax
import numpy as np

from ..errors import InputError
from ..objective import Objective
from ..sparse.matrices import is_sparse
from . import checks
from .batches import Batches, Examples, Segments, Split, Subset
from .learner import Learner
from .sharding import on_devices
from .trees import size_in_bytes

_STEPS_PER_EPOCH = 100  # Of a stream that has no length.
_CHUNK_BYTES, _MOST_STEPS_PER_CHUNK = 1 << 24, 256


def is_stream(data: Any) -> bool:
    """Whether it is batches, and not `(x, y)` or `(x, y, weight)`."""
    if not isinstance(data, tuple | list):
        is_other = isinstance(data, str | Mapping) or hasattr(data, "shape")
        return isinstance(data, Iterable) and not is_other
    first = next(iter(data), None)
    if not (
        isinstance(first, tuple | list) and len(first) in (2, 3) and hasattr(first[0], "shape")
    ):
        return False
    # An x of two or three rows looks like a batch, but its rows have one shape and its own type.
    are_rows = first[0].shape == getattr(first[1], "shape", None) and type(first) is type(data)
    return not (len(data) in (2, 3) and are_rows)


def _length(batches: Any) -> int | None:
    try:
        length = len(batches)
    except TypeError:
        return None
    return length if length < sys.maxsize else None  # Grain gives that for an endless one.


def _copied(batch: Any) -> Examples:
    """A loader may fill the same arrays again for its next batch."""
    if not isinstance(batch, tuple | list) or len(batch) not in (2, 3):
        raise InputError(
            f"Each batch must be (x, y) or (x, y, weight), not a {type(batch).__name__}. Map a "
            'dict as in ((batch["image"], batch["label"]) for batch in loader).'
        )
    if is_sparse(batch[0]):
        raise InputError("A stream's batches are dense. Give fit the whole sparse matrix instead.")
    x, y, weight = (
        None if part is None else checks.as_array("A batch", part).copy()
        for part in (*batch, None)[:3]
    )
    lengths = {len(part) if part.ndim else 0 for part in (x, y, weight) if part is not None}
    if x is None or len(lengths) > 1 or 0 in lengths:
        raise InputError(f"A batch needs x and y of one length, at least 1, and one has {lengths}.")
    return Examples(x, y, weight)


class BatchStream:
    """Gives `steps` batches, and starts again where `data` can be iterated again.

    An epoch is `steps_per_epoch` batches. Without `steps` or a length, it goes once through `data`.
    """

    def __init__(
        self, data: Any, epochs: int | None, steps: int | None, steps_per_epoch: int | None
    ) -> None:
        known = steps_per_epoch or _length(data)
        if epochs and not known:
            raise InputError("These batches have no length. Give steps=, or steps_per_epoch= too.")
        self.steps_per_epoch = known or _STEPS_PER_EPOCH
        epochs = epochs or (Learner.epochs if _length(data) else None)
        self.steps = steps or (epochs and epochs * self.steps_per_epoch)
        self._batches = islice(map(_copied, self._passes(data)), self.steps)
        if (first := next(self._batches, None)) is None:
            raise InputError("The stream has no batches.")
        self._next: Examples | None = first
        self.first = checks.examples_of(first[:2], "first batch's")

    def suited(self, learner: Learner, split: Split) -> tuple[Learner, Split]:
        """The first batch stands in for the training rows, wherever a sample is needed."""
        if learner.schedule is not None and not self.steps:
            raise InputError("A schedule needs the run's length. Give steps=.")
        rows = len(self.first.x)
        steps = min(self.steps_per_epoch, 2)  # Some optimizers refuse more than one an epoch.
        training = Subset(np.resize(split.training.rows, steps * rows), np.int32(rows))
        return replace(learner, batch_size=rows), split._replace(training=training)

    def _passes(self, data: Any) -> Iterator[Any]:
        while True:
            batch = nothing = object()
            for batch in data:
                yield batch
            if batch is nothing or not self.steps or isinstance(data, Iterator):
                return

    def _take(self, most: int, rows: int) -> list[Examples]:
        """Up to a batch that does not fit the others' room."""
        taken: list[Examples] = []
        while self._next is not None and len(taken) < most:
            if taken and (len(self._next.x) > rows or _layout(self._next) != _layout(taken[0])):
                break
            taken.append(self._next)
            self._next = next(self._batches, None)
        return taken

    def source(
        self,
        split: Split,
        first_step: int,
        objective: Objective,
        scores_of: Callable[[Any], tuple[int, ...]],
    ) -> Iterator[Batches]:
        """Chunks of one shape while the batches allow it, so that they share a program.

        `scores_of` gives the shape of one example's scores, or refuses examples of that shape.
        """
        done, rows, final_step = 0, 0, np.int32(first_step + (self.steps or 1))
        while self._next is not None:
            rows = max(rows, len(self._next.x))
            size = size_in_bytes(self._next) * rows // len(self._next.x)
            room = max(1, min(_CHUNK_BYTES // size, _MOST_STEPS_PER_CHUNK, self.steps_per_epoch))
            taken = self._take(min(room, self.steps_per_epoch - done % self.steps_per_epoch), rows)
            try:
                examples, places = _joined(taken, room, rows)
                checks.require_suited(objective, examples, scores_of(examples.x))
            except InputError as error:
                raise InputError(f"In batches {done + 1} to {done + len(taken)}: {error}") from None
            done += len(taken)
            ends_epoch = done % self.steps_per_epoch == 0 or self._next is None
            zero, last = np.zeros(1, np.int32), np.full(1, len(places), np.int32)
            places = np.pad(places, [(0, room - len(places)), (0, 0)], constant_values=-1)
            segment = Segments(zero, zero, last, np.array([ends_epoch]))
            yield Batches(on_devices(examples), split, places[None], segment, final_step)
        if self.steps and done < self.steps:
            message = f"The batches ran out after {done:,} of {self.steps:,} steps."
            warnings.warn(message, stacklevel=6)


def _layout(batch: Examples) -> list[Any]:
    return [None if part is None else part.shape[1:] for part in batch[:3]]


def _joined(batches: list[Examples], room: int, rows: int) -> tuple[Examples, np.ndarray]:
    """Checked examples with `room` batches of `rows`, and each step's rows among them."""
    parts = (None if p[0] is None else np.concatenate(p) for p in zip(*batches, strict=True))
    x, y, weight, *_ = cast(Iterable[Any], parts)
    examples = checks.examples_of((x, y), "training")._replace(
        weight=checks.weights_of(weight, len(x))
    )
    places = np.full((len(batches), rows), -1, np.int32)
    places[np.arange(rows) < np.array([[len(batch.x)] for batch in batches])] = range(len(x))
    if weight is not None:  # A batch that weighs nothing takes no step.
        places = np.where(examples.weight[places] > 0, places, -1)
        places = places[places.max(axis=1) >= 0]
        places = np.take_along_axis(places, np.argsort(places < 0, stable=True), axis=1)

    def padded(part: np.ndarray) -> np.ndarray:
        return part if len(part) == room * rows else np.resize(part, (room * rows, *part.shape[1:]))

    return jax.tree.map(padded, examples), places
