"""What reading a table gives."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..errors import InputError, unknown
from ..sparse.matrices import Matrix
from ..storage import provenance
from . import leaks
from .columns.categories import match_levels
from .columns.features import dense_part
from .columns.groups import GroupNames
from .encoding import Encoding, Label
from .options import remedy


@dataclass(frozen=True, eq=False)
class Dataset:
    """A labelled table, as `load` gives it.

    Args:
        x: float64 in the table's own units, with categories one-hot and NaN for a gap in numbers.
            With text or sparse columns it is a SciPy CSR array.
        y: int32, indexing `classes`; in a regression, float64 in the table's own units.
        source: what messages call the table.
        encoding: how its columns became features and classes.
        dropped: each column that was left out, with the reason.
        gaps: the number of gaps in each column that has any, among the training rows.
        notices: what was guessed or left out, in sentences.
        lines: the line of its file on which each row starts, or its row in a sheet. Where the
            source has neither, its position from 1. A test table's rows have that table's lines.
        is_images: whether the features are the pixels of pictures.
        groups: who or what each row measures, as numbers from 0, if that is known.
        group_column: the column that `groups` came from, unless they were given as an array.
        times: when each row was measured, if a column says so, be it a feature or not.
        time_column: the column that `times` came from.
        entity_column: of a panel, the column that together with the time names each row.
        test_rows: how many of the last rows are test rows. The encoding learned nothing from them.
        group_names: what the table calls each group.

    Example:
        >>> data = fnn.data.load(([[1.5], [0.5], [2.0]], ["yes", "no", "yes"]))
        >>> data.classes, data.y.tolist()
        (('no', 'yes'), [1, 0, 1])
    """

    x: Matrix
    y: np.ndarray
    source: str
    encoding: Encoding
    dropped: dict[str, str]
    gaps: dict[str, int]
    notices: tuple[str, ...]
    lines: np.ndarray
    is_images: bool = False
    groups: np.ndarray | None = None
    group_column: str | None = None
    times: np.ndarray | None = None
    time_column: str | None = None
    test_rows: int = 0
    group_names: GroupNames | None = None
    entity_column: str | None = None

    @property
    def target(self) -> str:
        return self.encoding.target

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.encoding.classes

    @property
    def task(self) -> str:
        """Either "classification" or "regression"."""
        return self.encoding.task

    @property
    def shape(self) -> tuple[int, ...]:
        """One example's shape: `x.reshape(-1, *shape)` gives pictures back."""
        return self.encoding.shape

    @property
    def as_ids(self) -> bool:
        """Whether `x` holds token ids, for a model that starts with an `Embedding`."""
        return self.encoding.as_ids

    def training_part(self) -> Self:
        """Without the test rows. The arrays are shared, not copied."""
        if not self.test_rows:
            return self
        rows = slice(-self.test_rows)
        groups = None if self.groups is None else self.groups[rows]
        names = self.group_names
        if names and groups is not None:
            names = replace(names, names=names.names[: groups.max() + 1])
        times = None if self.times is None else self.times[rows]
        part = {"x": self.x[rows], "y": self.y[rows], "lines": self.lines[rows]}
        return replace(self, **part, groups=groups, group_names=names, times=times, test_rows=0)

    def pooled(self) -> Self:
        """All the rows, with none set apart for testing. The encoding stays the training rows'."""
        return replace(self, test_rows=0) if self.test_rows else self

    @cached_property
    def giveaway(self) -> str | None:
        """The column that alone gives nearly the whole answer in the training rows, if any."""
        training = self.training_part()
        x, encoding = dense_part(training.x, self.encoding)
        return leaks.giveaway(x, training.y, encoding) if encoding.columns else None

    def digest(self) -> str:
        """Equal only for the same rows, read the same way."""
        dependence = self.group_column, self.groups, self.time_column, self.times
        reading = self.encoding.to_json(), self.is_images, self.test_rows
        return provenance.digest(*reading, self.x, self.y, *dependence)

    def summary(self) -> dict[str, Any]:
        """What was read, ready for JSON. "rows" and "class_counts" are of the training rows."""
        y = self.training_part().y
        counts = np.bincount(y, minlength=len(self.classes)).tolist() if self.classes else []
        return {
            "source": self.source,
            "rows": len(y),
            "test_rows": self.test_rows,
            "task": self.task,
            "target": self.target,
            "classes": list(self.classes),
            "class_counts": counts,
            "features": self.x.shape[1],
            "dropped": dict(self.dropped),
            "gaps": dict(self.gaps),
            "notices": list(self.notices),
        }

    def require_classes(self, purpose: str) -> None:
        """Refuse a regression for a `purpose` that only classes serve."""
        if not self.classes:
            raise InputError(
                f"The target, {self.target!r}, is read as continuous, and {purpose} needs classes. "
                "Name a column of classes with --target (target= in Python). If each value is a "
                f"class, pass {remedy('task', 'classification')}."
            )

    def against_rest(self, label: Label) -> Self:
        """The same rows with `label` as class 1 and every other label as class 0."""
        self.require_classes("setting one label against the rest")
        (chosen,) = match_levels([str(label)], list(map(str, self.classes)))
        if chosen < 0:
            raise unknown("label", str(label), map(str, self.classes))
        return replace(
            self,
            y=(self.y == chosen).astype(np.int32),
            encoding=replace(self.encoding, positive=self.classes[chosen]),
        )


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows for a trained model, laid out as its `Dataset` was.

    Args:
        x: the features, in the table's own units.
        y: each row's class, or -1 for a row without a label; in a regression its value, or NaN.
            None without a target column.
        notices: what was guessed or unexpected, in sentences.

    Example:
        >>> data = fnn.data.load(([[1.5], [0.5], [2.0]], ["yes", "no", "yes"]))
        >>> rows = fnn.data.load_rows([[1.0]], data.encoding)
        >>> rows.x.tolist(), rows.y
        ([[1.0]], None)
    """

    x: Matrix
    y: np.ndarray | None
    notices: tuple[str, ...]
