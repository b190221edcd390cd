"""What `fit` gives back."""

import zlib
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from ..errors import InputError
from ..models import Params
from ..precision import local_precision
from ..rules.structure import measured_paths
from ..sparse.matrices import is_sparse
from ..sparse.rows import SparseRows, by_rows
from .batches import Examples, Split
from .calling import Caller
from .checks import examples_of, given_to_model, new_rows
from .compiling import Partitioned, compiled, is_inside_jit, is_traced, partition
from .frames import MOST_FRAMES, Trajectory
from .history import RunResult
from .key_data import as_keys
from .learner import Learner
from .loop import Loop
from .predicting import in_blocks, of_sparse
from .state import State

if TYPE_CHECKING:
    import pandas as pd

_CHECKED_ROWS = 256


def curves(history: dict[str, Any], axes: int) -> dict[str, np.ndarray]:
    """The entries that have one number an epoch, flattened."""
    return {
        name: np.asarray(values).reshape(-1)
        for name, values in history.items()
        if isinstance(values, np.ndarray | jax.Array) and values.ndim == axes
    }


def _answers(how: tuple[Any, Learner], state: State, x: Any) -> Any:
    method, learner = how
    return by_rows(lambda rows: method(learner, learner.readout(state), rows), x)


def answers_of(method: Any, learner: Learner, state: State, x: Any) -> Any:
    """`method` is `Learner.predict` or `Learner.scores`."""
    x = new_rows(x)
    answer = partial(compiled, _answers, partition((method, learner)), state)
    with given_to_model(x):
        if is_traced((learner, state, x)) or is_inside_jit():
            return answer(SparseRows.of(x) if is_sparse(x) else x)
        with local_precision():
            return of_sparse(answer, x) if is_sparse(x) else in_blocks(answer, x)


class Origin(NamedTuple):
    """What it takes, beside the learner and the data, to train a run again."""

    start: Any  # The weights or the state that it was given, if any.
    checksum: Any  # Of the targets and a sample of the rows, unless they were traced.
    no_rows: Any  # An empty batch, for the shape and type of the examples.
    steps: int | None = None  # As many as it was asked to take, if it was.
    is_streamed: bool | None = None

    @property
    def first_epoch(self) -> int:
        return int(self.start.epoch) + 1 if isinstance(self.start, State) else 1

    @staticmethod
    def of(start: Any, data: Examples) -> "Origin":
        no_rows = np.zeros((0, *data.x.shape[1:]), data.x.dtype)
        if is_traced(data):
            return Origin(start, None, no_rows)
        inputs = map(np.asarray, jax.tree.leaves(data.x))
        arrays = [*(a[:: 1 + len(a) // _CHECKED_ROWS] for a in inputs), *jax.tree.leaves(data[1:])]
        sample = b"".join(np.asarray(array).tobytes() for array in arrays)
        return Origin(start, np.uint32(zlib.crc32(sample, len(data.x))), no_rows)


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False)
class Run:
    """One trained model. Each entry of `history` has a row per epoch."""

    params: Params
    history: dict[str, Any]
    diverged: Any
    converged: Any  # None for a rule that does not count its updates
    state: State
    _learner: Partitioned[Learner]  # So that a transformed function can return the whole run.
    _origin: Origin

    @staticmethod
    def of(learner: Learner, origin: Origin, result: RunResult, settled: Any = None) -> "Run":
        diverged = result.diverged
        converged = None if settled is None else settled & ~diverged
        if not is_traced(result):
            diverged, converged = jax.tree.map(bool, (diverged, converged))
        kept = result.state, partition(learner), origin
        return Run(result.params, result.history, diverged, converged, *kept)

    def predict(self, x: Any) -> Any:
        """Each row's class, or its value in a regression. A row with a NaN gets -1, or NaN."""
        return self._answer(Learner.predict, x)

    def scores(self, x: Any) -> Any:
        """The raw scores that `predict` decides from, (rows, outputs)."""
        return self._answer(Learner.scores, x)

    @property
    def weight_paths(self) -> list[str]:
        """The arrays of weights that the columns of each diagnostic are of, such as "2/w"."""
        self.require_one()
        like = self._origin.no_rows
        x = jax.ShapeDtypeStruct((1, *like.shape[1:]), like.dtype)
        return measured_paths(self._learner.combine().objective, self.params, x)

    def require_one(self) -> None:
        """A layer would take the mapped axis for one of its own, and answer without an error."""
        if np.ndim(self.state.step):
            raise InputError(
                "This holds several runs, from jax.vmap. Take one with "
                "jax.tree.map(lambda leaf: leaf[0], run), or map the call too."
            )

    def _answer(self, method: Any, x: Any) -> Any:
        self.require_one()
        return answers_of(method, self._learner.combine(), self.state, x)

    def _replay(self, data: Any) -> Trajectory:
        """The weights as they learned, from training again on the same data."""
        self.require_one()
        learner, (start, checksum, _, steps, is_streamed) = self._learner.combine(), self._origin
        if is_streamed:
            raise InputError("A run on a stream cannot be trained again. To watch it, fit arrays.")
        examples = examples_of(data, "given")
        if checksum not in (None, Origin.of(None, examples).checksum):
            raise InputError("These are not the data that the run was trained on. Give the same.")
        split = Split.whole(np.uint32(self.state.seed), examples)
        learner = learner.for_steps(int(steps)) if steps else learner.for_rows(len(examples.x))
        loop = Loop.of(Caller(learner, outputs_only=True), jax.device_put(examples))
        length = int(steps or learner.epochs * loop.steps_per_epoch(split))
        with local_precision():
            state = loop.start(split, start)
            taken = int(self.state.step) - int(state.step)
            again = loop.film(state, split, taken, length, MOST_FRAMES)
        assert again.trajectory is not None
        # Another program rounds otherwise, and the last frame must be the very model.
        both = again.trajectory.params, self.params
        for frames, last in zip(*map(jax.tree.leaves, both), strict=True):
            frames[-1] = last
        return as_keys(again.trajectory)

    @property
    def _last_epoch(self) -> int:
        """After early stopping, the history goes on past the state's."""
        lengths = [len(entry) for entry in jax.tree.leaves(self.history)]
        return self._origin.first_epoch - 1 + lengths[0] if lengths else int(self.state.epoch)

    def to_frame(self) -> "pd.DataFrame":
        """The history, a row per epoch."""
        import pandas as pd

        self.require_one()
        index = pd.RangeIndex(self._origin.first_epoch, self._last_epoch + 1, name="epoch")
        return pd.DataFrame(curves(self.history, 1), index)

    def __repr__(self) -> str:
        if not isinstance(self.diverged, bool):
            return f"Run(traced or mapped, with {', '.join(self.history)})"
        last, kept = self._last_epoch, int(self.state.epoch) - self._origin.first_epoch
        loss = f", loss {self.history['loss'][kept]:.4g}" if "loss" in self.history else ""
        status = {None: "", True: ", converged", False: ", not converged"}[self.converged]
        epochs = f"{self.state.epoch} epoch{'s' * int(self.state.epoch != 1)}"
        epochs += f", the best of {last}" * (last > int(self.state.epoch))
        return f"Run({epochs}{loss}{', diverged' if self.diverged else status})"

    def _repr_html_(self) -> str:
        is_one = not np.ndim(self.state.step)
        return f"<p>{self!r}</p>{self.to_frame().to_html(max_rows=10) if is_one else ''}"
