"""Training every cell of a grid of settings on every split."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from ..storage.provenance import digest
from ..training.compiling import NEEDS_VALUE
from ..training.examples import Split
from ..training.keys import as_keys
from ..training.loop import Job, Outcome
from ..training.overrides import with_settings
from . import processes
from .program import Cell, Data, Fingerprint, Order, Program
from .tiling import Demand

Advance = Callable[[float], None]  # is told each share of the work that is done


def unseen(share: float) -> None:
    """For work whose progress nobody watches."""


def fixed_part(cell: Cell, traces_floats: bool = True) -> Hashable:
    """Equal for cells that can share a program."""
    fixed = {n: v for n, v in cell.items() if not (traces_floats and isinstance(v, float))}
    return tuple(
        (name, value if np.isscalar(value) else id(value)) for name, value in fixed.items()
    )


class Grid:
    """Cells that differ only in floats share a program, and the programs run one after another.

    Making one traces the programs, so that they can be compiled ahead of their use. They are laid
    out for orders `like` these on each of so many `splits`, but take any of the same shapes.
    `start` is weights or a state, in place of what each split's seed draws.
    """

    def __init__(
        self, job: Job, data: Data, like: Sequence[Order], splits: int, start: Any = None
    ) -> None:
        self._job, self._data, self._splits, self._start = job, data, splits, start
        self._programs: dict[Hashable, Program] = {}
        self._trace_floats = True
        try:
            self._grouped(like)
        except NEEDS_VALUE:  # some code tests a setting in Python, so each value is a program
            self._trace_floats = False
            self._programs.clear()
            self._grouped(like)

    def _floats(self, cell: Cell) -> Cell:
        return {n: v for n, v in cell.items() if self._trace_floats and isinstance(v, float)}

    def _grouped(self, orders: Sequence[Order]) -> list[tuple[Program, list[int]]]:
        """The numbers of orders that have one program, and histories of one length."""
        groups, fixed = defaultdict(list), {}
        for number, (_, cell, span, _) in enumerate(orders):
            floats = self._floats(cell)
            others = {name: value for name, value in cell.items() if name not in floats}
            key = *floats, fixed_part(cell, self._trace_floats)
            groups[key, span and span.finished_epochs].append(number)
            fixed[key] = others
        for (key, _), numbers in groups.items():
            if key not in self._programs:
                learner = with_settings(self._job.learner, fixed[key]).checked()
                first = orders[numbers[0]]
                cells = sum(orders[number].split is first.split for number in numbers)
                self._programs[key] = Program(
                    self._job._replace(learner=learner),
                    self._data,
                    first._replace(cell=self._floats(first.cell)),
                    Demand(self._splits, cells).shared_by(jax.process_count()),
                    self._start,
                    self._trace_floats,
                )
        return [(self._programs[key], numbers) for (key, _), numbers in groups.items()]

    def fingerprint(self) -> Fingerprint:
        training, start, calls_back = zip(
            *(p.fingerprint() for p in self._programs.values()), strict=True
        )
        return Fingerprint(digest(training), digest(start), any(calls_back))

    def compile(self) -> None:
        for program in self._programs.values():
            program.compile()

    def _trained(
        self, orders: Sequence[Order], advance: Advance, keeps_weights: bool
    ) -> Iterator[tuple[list[int], Outcome]]:
        for program, numbers in self._grouped(orders):
            mine = [orders[number] for number in processes.own_part(numbers)]
            part = program.run(mine, scaled(advance, len(numbers) / len(orders)), keeps_weights)
            yield numbers, processes.joined(part, len(numbers))

    def run(
        self, orders: Sequence[Order], advance: Advance = unseen, keeps_weights: bool = True
    ) -> list[Outcome]:
        found: dict[int, Outcome] = {}
        for numbers, part in self._trained(orders, advance, keeps_weights):
            leaves, structure = jax.tree.flatten(part)
            for number, *row in zip(numbers, *leaves, strict=True):
                found[number] = jax.tree.unflatten(structure, row)
        runs = [found[number] for number in range(len(orders))]
        return as_keys(runs) if keeps_weights else runs

    def run_all(self, splits: Sequence[Split], cells: Sequence[Cell]) -> Outcome:
        """Every cell on every split, as NumPy leaves of shape (cell, split, ...)."""

        def as_grid(leaf: np.ndarray) -> np.ndarray:
            cells = len(leaf) // len(splits)
            return leaf.reshape(len(splits), cells, *leaf.shape[1:]).swapaxes(0, 1)

        orders = [Order(split, cell) for split in splits for cell in cells]
        parts = [
            ([number for number in numbers if number < len(cells)], jax.tree.map(as_grid, part))
            for numbers, part in self._trained(orders, unseen, keeps_weights=True)
        ]
        return as_keys(parts[0][1] if len(parts) == 1 else _merged(parts))


def scaled(advance: Advance, weight: float) -> Advance:
    return lambda share: advance(share * weight)


def _merged(parts: list[tuple[list[int], Outcome]]) -> Outcome:
    """One grid from several programs' cells."""
    by_number = {
        number: jax.tree.map(lambda leaf, place=place: leaf[place], part)
        for numbers, part in parts
        for place, number in enumerate(numbers)
    }
    histories, *others = zip(*(by_number[number] for number in sorted(by_number)), strict=True)
    names = dict.fromkeys(name for history in histories for name in history)
    splits = len(others[0][0])
    history = {n: _stacked(_padded([h.get(n) for h in histories]), splits) for n in names}
    return Outcome(history, *(_stacked(field, splits) for field in others))


def _padded(curves: list[Any]) -> list[Any]:
    """With NaN where a cell has fewer epochs or layers than another, or lacks the entry."""
    present = [curve for curve in curves if curve is not None]
    if not all(isinstance(c, np.ndarray) and c.ndim == present[0].ndim for c in present):
        return curves
    shape = tuple(np.max([curve.shape for curve in present], axis=0))

    def pad(curve: np.ndarray | None) -> np.ndarray:
        if curve is None:
            return np.full(shape, np.nan)
        room = [(0, most - size) for most, size in zip(shape, curve.shape, strict=True)]
        return np.pad(curve * 1.0, room, constant_values=np.nan) if np.any(room) else curve

    return list(map(pad, curves))


def _stacked(cells: Sequence[Any], splits: int) -> Any:
    """Leaf by leaf if the cells have one shape; else an array of objects, a pytree for each run."""
    forms = [(jax.tree.structure(c), [a.shape for a in jax.tree.leaves(c)]) for c in cells]
    if all(form == forms[0] for form in forms):
        return jax.tree.map(lambda *leaves: np.stack(leaves), *cells)
    runs = np.empty((len(cells), splits), object)
    for cell, split in np.ndindex(runs.shape):
        runs[cell, split] = as_keys(jax.tree.map(lambda leaf, s=split: leaf[s], cells[cell]))
    return runs
