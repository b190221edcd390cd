"""Whether a table's two classes can be separated, in its own columns and units."""

import shlex
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .. import geometry
from ..data import Dataset, Scaling
from ..errors import InputError
from ..geometry import Hyperplane
from ..models import linear
from ..sparse.matrices import dense, is_sparse
from ..storage import provenance
from .classifier import Classifier

_CELLS_AT_ONCE = 1 << 20
_MOST_SPARSE_CELLS = 5_000_000  # zeros included

MOST_TERMS_SHOWN = 200  # Of an equation, in a terminal or a page.


@dataclass(frozen=True, eq=False)
class TableSeparation:
    """`plane` is over `scaling.apply(data.x)`: of largest margin if one exists, else soft."""

    data: Dataset
    raw: bool
    scaling: Scaling
    found: "geometry.Separation"  # quoted, so that the solvers load only when they are used
    plane: Hyperplane
    provenance: dict[str, Any]

    @property
    def units(self) -> str:
        return "the table's units" if self.raw else "standard deviations"

    @property
    def table_plane(self) -> Hyperplane:
        """The same plane over the table's own columns."""
        return self.plane.in_original_units(self.scaling.mean, self.scaling.scale)

    @cached_property
    def confusion(self) -> np.ndarray:
        """Counts of (true, predicted) over all rows, without a copy of the table."""
        x = self.data.x
        parts = np.array_split(x, min(len(x), x.size // _CELLS_AT_ONCE + 1))
        answers = np.concatenate([self.plane.classify(self.scaling.apply(part)) for part in parts])
        return np.bincount(2 * self.data.y + answers, minlength=4).reshape(2, 2)

    @property
    def mistakes(self) -> int:
        return int(self.confusion[0, 1] + self.confusion[1, 0])

    @cached_property
    def equation(self) -> str | None:
        """The condition for the second class, with enough digits to be true of every row."""
        if not self.plane.has_boundary:
            return None
        filled = self.scaling.fill(self.data.x)
        return self.table_plane.equation(self.data.encoding.features, exact_on=filled)

    @cached_property
    def fills(self) -> dict[str, float]:
        """What a gap counts as, for each feature that has one."""
        features, mean = self.data.encoding.features, self.scaling.mean.tolist()
        return {features[k]: mean[k] for k in np.flatnonzero(np.isnan(self.data.x.sum(axis=0)))}

    @property
    def fills_in_words(self) -> str:
        listed = ", ".join(f"{name} = {value!r}" for name, value in self.fills.items())
        return f"A gap counts as its column's mean: {listed}."

    @property
    def proof_rows(self) -> np.ndarray:
        """The indices of the support rows, or of those that the witness weighs."""
        witness = self.found.witness
        return self.found.support if witness is None else np.flatnonzero(witness)

    @property
    def verdict(self) -> str:
        (negative, positive), rows = self.data.classes, len(self.data.y)
        if not self.found.separable:
            best = "The soft-margin plane"
            if not self.plane.has_boundary:
                answer = self.data.classes[self.plane.threshold <= 0]
                best = f"No direction helps, so the soft margin calls every row {answer}, and"
            return (
                f"Not separable: no hyperplane divides {positive} from {negative}, because a "
                "weighted mean of one class's rows is also a weighted mean of the other's. "
                f"{best} gets {self.mistakes:,} of the {rows:,} rows wrong."
            )
        words = (
            f"Separable: a hyperplane divides {positive} from {negative} in all {rows:,} rows. The "
            f"largest margin is {self.found.margin:.6g} in {self.units}, and "
            f"{len(self.found.support):,} rows lie on it."
        )
        if rows <= 2 * self.data.x.shape[1]:  # Cover's theorem
            words += " With so few rows per feature, random labels would often be separable too."
        return words

    @property
    def model(self) -> Classifier:
        params = ({"w": self.plane.weights[None], "b": np.array([-self.plane.threshold])},)
        method = "largest-margin" if self.found.separable else "soft-margin"
        about: dict[str, Any] = {"encoding": self.data.encoding, "method": method}
        return Classifier(linear(), params, self.scaling, **about, has_probabilities=False)

    def to_json(self) -> dict[str, Any]:
        """What `results.json` holds. Rows are numbered from 0, and "lines" finds them."""
        plane, witness = self.table_plane, self.found.witness
        return {
            "verdict": self.verdict,
            "data": self.data.summary(),
            "separable": self.found.separable,
            "margin": self.found.margin,
            "standardised": not self.raw,
            "positive": self.data.classes[1],
            "weights": dict(zip(self.data.encoding.features, plane.weights.tolist(), strict=True)),
            "threshold": plane.threshold,
            "equation": self.equation,
            "fills": self.fills,
            "mistakes": self.mistakes,
            "support": self.found.support.tolist(),
            "witness": None
            if witness is None
            else {str(row): witness[row] for row in self.proof_rows},
            "lines": {str(row): int(self.data.lines[row]) for row in self.proof_rows},
            **self.provenance,
        }


def _as_dense(data: Dataset) -> Dataset:
    rows, width = data.x.shape
    if is_sparse(data.x) and rows * width > _MOST_SPARSE_CELLS:
        raise InputError(
            f"{data.source} has {rows:,} rows of {width:,} features. The exact solver needs every "
            f"zero written out, and its limit for sparse data is {_MOST_SPARSE_CELLS:,} cells. Use "
            "a sample of the rows, or compare --rules hinge for a plane with a soft margin."
        )
    return replace(data, x=dense(data.x))


def two_classes(data: Dataset, positive: str | None) -> Dataset:
    """Every row, since a plane that is found is tested on none."""
    data = _as_dense(data.pooled())
    data.require_classes("a separating hyperplane")
    if positive is not None:
        return data.against_rest(positive)
    if len(data.classes) > 2:
        raise InputError(
            f"A hyperplane divides two classes, and {data.target!r} has {len(data.classes)}. Set "
            f"one against the rest, as in --positive {shlex.quote(str(data.classes[0]))}."
        )
    return data


def separate_table(data: Dataset, raw: bool, command: str) -> TableSeparation:
    """Exact on `data.x`, which `load(..., exact=True)` gives as the table has it."""
    scaling = Scaling.fit(data.x, data.encoding.numeric, clip=False)
    if raw:  # Centring changes no margin, and it is what fills the gaps.
        scaling = Scaling(scaling.mean, np.ones_like(scaling.scale))
    x = scaling.apply(data.x)
    found = geometry.separate(x, data.y)
    plane = found.plane or geometry.soft_margin(x, data.y)
    return TableSeparation(data, raw, scaling, found, plane, provenance.record(command))
