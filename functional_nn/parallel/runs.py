"""What `sweep` gives back."""

import functools
import numbers
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from ..errors import InputError
from ..models import Params
from ..training.compiling import Partitioned
from ..training.history import RunResult
from ..training.learner import Learner
from ..training.overrides import with_settings
from ..training.run import Origin, Run, curves

if TYPE_CHECKING:
    import pandas as pd


def label(value: Any) -> Any:
    """A setting's value as a table or a legend can show it."""
    if isinstance(value, numbers.Number | str):
        return value
    if isinstance(value, functools.partial):  # Its repr has an address, new in every process.
        keywords = [f"{name}={label(given)}" for name, given in value.keywords.items()]
        arguments = [*map(str, map(label, value.args)), *keywords]
        return f"{label(value.func)}({', '.join(arguments)})"
    return getattr(value, "__name__", None) or repr(value)


@dataclass(frozen=True, repr=False)
class Runs:
    """A grid of trained models. Every array starts with the axes (rate, *grid, seed).

    Where the grid changes their shapes, `params` and `state` are arrays of objects, one for each
    run, and `history` is filled up with NaN.
    """

    params: Params
    history: dict[str, Any]
    diverged: np.ndarray
    state: Any
    learning_rates: tuple[float, ...]
    grid: dict[str, tuple[Any, ...]]
    seeds: tuple[int, ...]
    epochs: int  # Of the longest run.
    _learner: Partitioned[Learner]
    _origin: Origin

    def __getitem__(self, index: tuple[int, ...]) -> Run:
        """The run at a position on every axis."""
        axes = {"learning_rate": self.learning_rates, **self.grid}
        if np.shape(index) != (len(axes) + 1,) or np.asarray(index).dtype.kind != "i":
            raise InputError(f"Give a position on each axis: {', '.join(axes)}, seed.")
        settings = {name: axes[name][at] for name, at in zip(axes, index, strict=False)}
        learner = with_settings(self._learner.combine(), settings).checked()
        every = RunResult(self.history, self.diverged, self.params, self.state)
        run = jax.tree.map(lambda leaf: leaf[tuple(index)], every)
        history = jax.tree.map(lambda leaf: leaf[: learner.epochs], run.history)
        return Run.of(learner, self._origin, run._replace(history=history))

    def to_frame(self) -> "pd.DataFrame":
        """The history as a long table: a row for each rate, setting, seed and epoch."""
        import pandas as pd

        settings = {name: list(map(label, values)) for name, values in self.grid.items()}
        axes = {"learning_rate": self.learning_rates, **settings, "seed": self.seeds}
        index = pd.MultiIndex.from_product(
            [*axes.values(), self._origin.first_epoch + np.arange(self.epochs)],
            names=[*axes, "epoch"],
        )
        frame = pd.DataFrame(curves(self.history, len(axes) + 1), index)
        return frame.dropna(how="all") if "epochs" in self.grid else frame

    def __repr__(self) -> str:
        sizes = zip(self.diverged.shape, ["rates", *self.grid, "seeds"], strict=True)
        axes = " x ".join(f"{size} {name}" for size, name in sizes)
        epochs = f"{self.epochs} epoch{'s' * (self.epochs != 1)}"
        return f"Runs({axes}, {epochs}, {self.diverged.sum()} diverged)"

    def _repr_html_(self) -> str:
        frame = self.to_frame()
        last = frame.groupby(level=frame.index.names[:-1], sort=False).tail(1)
        return f"<p>{self!r}</p>{last.to_html(max_rows=20)}"
