"""Labelled rows, and how they are marked: by class, as mistakes, as support."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from ..geometry.hyperplane import Hyperplane
from ..geometry.validation import Floats, Integers, as_labels, as_matrix, as_names
from ..sparse.matrices import Matrix
from . import canvas, style

Names = Iterable[object] | None

_CROWDED = 2000  # Past this many rows the classes are drawn in turns, so none hides another.


@dataclass(frozen=True)
class Points:
    """What a picture shows: the data, their names, and the class that the model gives each row."""

    x: Matrix
    y: Integers
    predicted: Integers
    features: list[str]
    classes: list[str]

    @classmethod
    def checked(
        cls, x: ArrayLike, y: ArrayLike, feature_names: Names, class_names: Names, classes: int = 2
    ) -> "Points":
        """Validate a caller's data. `predicted` starts as `y`, so no row is yet a mistake."""
        table = as_matrix(x)
        labels = as_labels(y, table.shape[0], classes)
        if class_names is None:
            class_names = [f"class {label}" for label in range(classes)]
        if feature_names is None:
            feature_names = getattr(x, "columns", None)
        features = as_names(feature_names, table.shape[1])
        return cls(table, labels, labels, features, as_names(class_names, classes))

    def judged_by(self, plane: Hyperplane) -> "Points":
        """The same rows, with the classes that `plane` predicts."""
        return replace(self, predicted=plane.classify(self.x))

    def only(self, chosen: Integers) -> "Points":
        """The rows at the indices `chosen`."""
        return replace(self, x=self.x[chosen], y=self.y[chosen], predicted=self.predicted[chosen])

    @property
    def wrong(self) -> Integers:
        """The indices of the misclassified rows."""
        return np.flatnonzero(self.predicted != self.y)

    @property
    def tally(self) -> str:
        return f"{len(self.wrong):,} of {len(self.y):,} rows wrong"

    def flat(self) -> Floats:
        """Rows of one or two columns as 2-D points. With one column, the height is the class."""
        if self.x.shape[1] == 2:
            return self.x
        jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(self.y))
        return np.column_stack([self.x, self.y + jitter * (len(self.y) > 30)])

    def label_flat(self, ax: Axes) -> None:
        """Label the axes of `flat`."""
        ax.set_xlabel(canvas.name(self.features[0]))
        if self.x.shape[1] == 2:
            ax.set_ylabel(canvas.name(self.features[1]))
        else:
            ax.set_yticks(range(len(self.classes)), canvas.listed(self.classes)[0])
            ax.set_ylabel("true class")
            ax.grid(axis="y", color=style.MUTED, linewidth=0.5)
            ax.set_axisbelow(True)

    def draw(self, ax: Axes, points: Floats, scale: float = 1) -> list[Artist]:
        """Mark each row at its point, cross out the mistakes, and return the legend's entries."""
        count = len(self.y)
        area = scale * _area(count)
        crowded = count > _CROWDED
        order = np.random.default_rng(0).permutation(count) if crowded else np.arange(count)
        for batch in np.array_split(order, min(math.ceil(count / _CROWDED), 10)):
            for label in np.unique(self.y[batch]):
                look = style.look(label)
                _scatter(
                    ax,
                    points[batch[self.y[batch] == label]],
                    color=look.color,
                    marker=look.marker,
                    gid=f"class-{label}",
                    s=area,
                    linewidths=0,
                    alpha=0.6 if crowded else 0.85,
                    rasterized=crowded,
                    zorder=2,
                )
        if self.wrong.size:
            # A few mistakes stand out in a table of any size; thousands must not hide the rows.
            cross_area = min(1.5 * scale * _area(len(self.wrong)), max(1.5 * area, 26))
            _scatter(
                ax,
                points[self.wrong],
                color=style.INK,
                marker="x",
                gid="mistakes",
                s=cross_area,
                linewidths=math.sqrt(cross_area) / 7,
                alpha=_opacity(len(self.wrong)),
                rasterized=crowded,
                zorder=3,
            )
        return self.entries()

    def entries(self) -> list[Artist]:
        """The legend's entries for the classes that are present, and for mistakes."""
        present = np.union1d(self.y, self.predicted)
        entries: list[Artist] = [
            _entry(canvas.name(self.classes[label]), *style.look(label)[:2])
            for label in present[: canvas.MOST_LISTED]
        ]
        if unlisted := len(present) - len(entries):
            entries.append(_entry(f"and {unlisted} more", "none", ""))
        if self.wrong.size:
            entries.append(_entry("mistake", style.INK, "x", edge=1))
        return entries

    def ring(self, ax: Axes, points: Floats, scale: float = 1) -> Artist:
        """Ring the support points, and return the legend's entry."""
        area = scale * max(3.5 * _area(len(self.y)), 25)
        _scatter(
            ax,
            points,
            gid="support",
            facecolors="none",
            edgecolors=style.INK,
            zorder=3,
            s=area,
            linewidths=0.7 * _opacity(5 * len(points)),
        )
        entry = _entry("support", style.INK, "o", edge=0.7)
        entry.set(markerfacecolor="none", markersize=9)
        return entry


def _opacity(count: int) -> float:
    """How opaque `count` black marks can be without hiding the rows."""
    return float(np.clip(500 / count, 0.08, 1))


def _scatter(ax: Axes, points: Floats, **options: Any) -> None:
    """Scatter points of two or three coordinates."""
    ax.scatter(*points.T, **options)


def _area(count: int) -> float:
    """A marker's area in square points, when there are `count` of them."""
    return float(np.clip(280 / math.sqrt(count), 1.2, 50))


def _entry(label: str, color: str, marker: str, edge: float = 0) -> Line2D:
    return Line2D([], [], label=label, color=color, marker=marker, ls="", markeredgewidth=edge)
