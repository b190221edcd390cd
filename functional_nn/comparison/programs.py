"""The compiled programs of a team: one for all its runs, or one to tune and one to test."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial

from .. import diagnostics
from ..parallel.grid import Grid, fixed_part
from ..parallel.program import Cell, Fingerprint
from ..training.loop import Job
from . import racing
from .requests import Request
from .search import RATE, is_plain
from .task import Task
from .teams import Team

# In weights times rows trained on. Beyond this, compiling is cheap beside training, so test runs
# get a program of their own, and do not fill up the tiles of the one that tunes.
_OWN_PROGRAM_WORK = 1e9
# Where one program serves both, wider tiles waste more in testing than they save in tuning.
_SHARED_TILE = 24


class Programs:
    """For so many `cuts` to tune on and `tests` to run. Each is traced when first needed."""

    def __init__(self, team: Team, task: Task, cuts: int, tests: int, diagnoses: bool) -> None:
        self._team, self._task, self._diagnoses = team, task, diagnoses
        self._cuts, self._tests = cuts, tests
        self._tunes = any(len(cells) > 1 for cells in team.cells.values())
        self._is_small = team.lead.work * tests < _OWN_PROGRAM_WORK
        self.seconds = 0.0  # spent tracing and compiling

    @contextmanager
    def _timed(self) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - began

    def _grid(self, cells: Mapping[str, Sequence[Cell]], splits: int, diagnoses: bool) -> Grid:
        team, task = self._team, self._task
        job = Job(team.learner, diagnostics.everything if diagnoses else None, scores_only=True)
        requests = [Request(name, "test", 0, 0, cell) for name in cells for cell in cells[name]]
        like, examples = [r.order(team, task) for r in requests], task.examples(team.form)
        with self._timed():
            return Grid(job, (examples, examples), like, splits)

    @cached_property
    def testing(self) -> Grid:
        cells, splits, most = self._team.cells, self._tests, 1
        if self._team.lead.races:  # whose runs go their own ways
            splits = max(splits, racing.FEWEST * self._cuts)
        elif self._is_small and self._tunes:
            splits, most = self._cuts, max(1, _SHARED_TILE // len(cells))
        return self._grid(
            {name: _first_of_each_program(cells[name], most) for name in cells},
            splits,
            self._diagnoses,
        )

    @cached_property
    def tuning(self) -> Grid:
        if self._team.lead.races or self._is_small or not self._tunes:
            return self.testing
        return self._grid(self._team.cells, self._cuts, diagnoses=False)

    def traced(self) -> list[Callable[[], None]]:
        """Trace them now. What this gives compiles them, from any thread."""

        def compile(grid: Grid) -> None:
            with self._timed():
                grid.compile()

        return [partial(compile, grid) for grid in {self.testing, self.tuning}]

    def fingerprint(self, method: str) -> Fingerprint:
        cells = [
            {RATE: 1.0, name: value}
            for name, values in self._team.setups[method].space.axes.items()
            for value in values
            if not is_plain(value)
        ]
        return self._grid({method: [{RATE: 1.0}, *cells]}, 1, diagnoses=False).fingerprint()


def _first_of_each_program(cells: Sequence[Cell], most: int) -> list[Cell]:
    """Cells that differ only in floats have one program."""
    by_program = defaultdict(list)
    for cell in cells:
        by_program[fixed_part(cell)].append(cell)
    return [cell for alike in by_program.values() for cell in alike[:most]]
