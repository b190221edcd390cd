"""The rows that a picture of a model shows, and the units that it shows them in."""

from dataclasses import dataclass

import jax
import numpy as np

from ..data import Dataset, Scaling
from ..geometry.validation import as_matrix
from ..models import Params
from ..sparse.matrices import Matrix, cells_per_row, dense, is_sparse
from ..trained.network import Network, outputs_for

_MOST_CELLS = 2_000_000
_LEAST_ROWS = 100
_MOST_NAMED_AXES = 3


def in_table_units(layer: Params, scaling: Scaling) -> Params:
    """A dense layer over `scaling.apply(x)`, as the same layer over `scaling.fill(x)`."""
    weights = np.asarray(layer["w"], float) / scaling.scale
    return {"w": weights, "b": np.asarray(layer["b"], float) - weights @ scaling.mean}


def drawn_rows(x: Matrix, y: np.ndarray, most: int) -> np.ndarray:
    """About `most` places in `y` at random; fewer for a wide `x`. No class is left without one."""
    most = min(most, max(_LEAST_ROWS, _MOST_CELLS // cells_per_row(x)))
    if len(y) <= most:
        return np.arange(len(y))
    drawn = np.random.default_rng(0).choice(len(y), most, replace=False)
    missed = np.flatnonzero(~np.isin(y, y[drawn]))
    return np.union1d(drawn, missed[np.unique(y[missed], return_index=True)[1]])


@dataclass(frozen=True)
class Scene:
    """A model and its table, in the table's `own_units` or else as the model takes it."""

    model: Network
    data: Dataset
    own_units: bool

    @property
    def is_dense(self) -> bool:
        """Whether the model is plain layers of weights and biases, which tables can show."""
        return self.model.is_dense and all("b" in layer for layer in self.model.params if layer)

    @property
    def has_planes(self) -> bool:
        """Whether the model divides scaled rows by its own outputs, one for each class."""
        model, classes = self.model, len(self.data.classes)
        if not classes or model.scaling is None or model.rule is not None:
            return False
        row = model.inputs(dense(self.data.x[:1]))
        scores = jax.eval_shape(model.objective.scores, model.params, row)
        return scores.shape[1] in (classes, outputs_for(classes))

    @property
    def features(self) -> list[str]:
        names, numeric = self.data.encoding.features, self.data.encoding.numeric
        if self.own_units or len(names) > _MOST_NAMED_AXES:
            return list(names)
        return [
            "standardised " * bool(scaled) + name
            for name, scaled in zip(names, numeric, strict=True)
        ]

    def sample(self, most: int) -> np.ndarray:
        return drawn_rows(self.data.x, self.data.y, most)

    def x(self, rows: np.ndarray) -> Matrix:
        """A wild cell is drawn at its limit, where the model takes it to be."""
        x = self.data.x[rows]
        x = self.scaling.fill(x) if self.own_units else self.model.inputs(x)
        return as_matrix(x) if is_sparse(x) else x

    @property
    def scaling(self) -> Scaling:
        assert self.model.scaling is not None
        return self.model.scaling

    def params(self, trained: Params) -> Params:
        """The model's parameters from any epoch, in float64, to go with `x`."""
        if not self.is_dense:
            return trained
        first, *rest = jax.tree.map(lambda leaf: np.asarray(leaf, float), trained)
        return (in_table_units(first, self.scaling) if self.own_units else first, *rest)
