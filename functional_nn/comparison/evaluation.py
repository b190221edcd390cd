"""One method's protocol: tune in each fold, test the choice, and add seeds if it is erratic."""

import math
from collections import defaultdict
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import TypeAlias, TypeVar

import numpy as np

from ..parallel.program import Cell
from . import racing
from .requests import Request
from .scores import Record, setting_key
from .search import RATE, choices_of, edge_of, preferences, typical
from .trainer import Trainer

T = TypeVar("T")
# Yields what it needs trained, and is sent the records, so that a team can train side by side.
Asking: TypeAlias = Generator[list[Request], list[Record], T]

_MOST_EXTENSIONS = 3
_PILOT_FOLDS = 5  # that get a second seed, to show how much seeds matter
# Seeds are added until their noise is this share of the test rows' own, in variance.
_TOLERATED_NOISE = 0.25
_NEGLIGIBLE_NOISE = 0.005**2
_MOST_TEST_RUNS, _SEED_LIMITS = 100, (4, 8)


class Evaluation:
    """With the trainer's `seeds` in each fold; or with 0, as many as the method's noise calls for.

    Where a fold has several cuts for tuning, its seeds take turns at their choices, so that the
    luck of tuning shows in the spread of the seeds.
    """

    def __init__(self, name: str, trainer: Trainer) -> None:
        self._name, self._trainer, self._setup = name, trainer, trainer.team.setups[name]
        self._space, self._metric = self._setup.space, trainer.task.metric
        self._folds = range(len(trainer.task.folds))
        self._ranked: dict[tuple[int, int], list[Cell]] = {}  # by fold and cut, best first
        self._cells: dict[str, Cell] = {}  # all that were tried, by key

    def records(self) -> Asking[tuple[list[Record], Request]]:
        """Also the final run, which comes last among them."""
        tuning = yield from self._tune()
        replaced = yield from self._replace_diverged()
        seeds = self._trainer.seeds
        tested = (
            yield from self._test([seeds for _ in self._folds]) if seeds else self._test_enough()
        )
        for final in self._finals(tested):
            (kept,) = yield [final]
            if not kept.diverged:
                break
        return [*tuning, *replaced, *tested, kept], final

    def _finals(self, tested: Sequence[Record]) -> list[Request]:
        """The run to keep, and others in case it diverges: at settings and seeds that did not."""
        trainer, sound = self._trainer, [run for run in tested if not run.diverged]
        usual = typical(choices_of(tested))
        if trainer.task.tests_whole_runs:
            first = next((run for run in sound if run.setting == usual), (sound or tested)[0])
            runs = [(first.setting, first.seed)]
        else:
            slowest = min(choices_of(tested), key=lambda setting: setting[RATE])
            runs = [(usual, 0), (usual, 1), (slowest, 2)][: None if sound else 1]
        return [trainer.final(self._name, self._cell_of(setting), seed) for setting, seed in runs]

    def _test_enough(self) -> Asking[list[Record]]:
        tested = yield from self._test([1 for _ in self._folds])
        # The spread between folds holds that between seeds, so if it is small there is no question.
        if self._seeds_for([tested]) > 1:
            tested = yield from self._test([2 if k < _PILOT_FOLDS else 1 for k in self._folds])
            by_fold = [[run for run in tested if run.split == fold] for fold in self._folds]
            if (needed := self._seeds_for(by_fold[:_PILOT_FOLDS])) > 1:
                tested = yield from self._test([needed for _ in self._folds])
        return tested

    def _test(self, seeds: Sequence[int]) -> Asking[list[Record]]:
        """`seeds` is how many each fold gets."""
        requests = []
        for fold, count in enumerate(seeds):
            cuts = len(self._trainer.task.folds[fold].tuning)
            requests += [
                Request(self._name, "test", fold, k, self._ranked[fold, k % cuts][0])
                for k in range(count)
            ]
        return (yield requests)

    def _tune(self) -> Asking[list[Record]]:
        """A grid grows past a chosen edge."""
        cells = self._trainer.team.cells[self._name]
        self._note(cells)
        self._rank(records := (yield from self._try(cells)) if len(cells) > 1 else [])
        if not records:
            return []
        for _ in range(_MOST_EXTENSIONS * self._space.is_open):
            usual = self._usual()
            if not (edge := edge_of(usual[RATE], (cell[RATE] for cell in self._cells.values()))):
                break
            self._note(cells := self._space.beyond(usual, edge))
            records += yield from self._try(cells)
            self._rank(records)
        probes = yield self._on_every_cut(self._probes(self._usual()))
        return [*records, *(replace(record, stage="probe") for record in probes)]

    def _on_every_cut(self, cells: Sequence[Cell]) -> list[Request]:
        cuts = self._trainer.tuning_cuts
        return [Request(self._name, "tuning", *cut, cell) for cut in cuts for cell in cells]

    def _try(self, cells: Sequence[Cell]) -> Asking[list[Record]]:
        """Each cut has a race of its own, if there is one. A run's last record stands for it."""
        entered, last = self._on_every_cut(cells), dict[tuple[int, int, str], Record]()
        for progress in [*racing.HEATS, 1.0] if self._setup.races else [1.0]:
            heat = yield [request._replace(progress=progress) for request in entered]
            for record in heat:
                run = record.split, record.seed, record.key.setting
                seconds = record.seconds + (last[run].seconds if run in last else 0)
                last[run] = replace(record, seconds=seconds) if run in last else record
            if progress < 1:
                entered = [
                    Request(self._name, "tuning", *cut, self._cells[key])
                    for cut, runs in _by_cut(heat).items()
                    for key in racing.leaders(runs, len(cells), self._metric)
                ]
        return list(last.values())

    def _usual(self) -> Cell:
        return self._cell_of(typical([self._space.described(c[0]) for c in self._ranked.values()]))

    def _probes(self, usual: Cell) -> list[Cell]:
        """The usual choice with one setting changed: a sample may try a value at bad rates only."""
        others = {name: values for name, values in self._space.axes.items() if name != RATE}
        cells = [{**usual, name: value} for name in others for value in others[name]]
        return [cell for cell in cells if self._space.key(cell) not in self._cells]

    def _note(self, cells: Sequence[Cell]) -> None:
        self._cells |= {self._space.key(cell): cell for cell in cells}

    def _cell_of(self, setting: dict[str, object]) -> Cell:
        return self._cells[setting_key(setting)]

    def _rank(self, records: Sequence[Record]) -> None:
        """A cut on which everything diverged is left with the lowest rate."""
        by_cut, lowest = _by_cut(records), min(self._cells.values(), key=lambda cell: cell[RATE])
        for cut in self._trainer.tuning_cuts:
            ranked = preferences(by_cut[cut], self._metric)
            self._ranked[cut] = list(map(self._cell_of, ranked)) or [lowest]

    def _replace_diverged(self) -> Asking[list[Record]]:
        """A setting may diverge only on all of a fold's rows. Then the next best takes its place.

        Divergence shows in the weights and the answers, so the test rows' targets have no say.
        """
        replaced: list[Record] = []
        while True:
            runs = yield from self._test([max(1, self._trainer.seeds) for _ in self._folds])
            failed = [r for r in runs if r.diverged and self._ranked.get((r.split, r.seed), [])[1:]]
            if not failed:
                return replaced
            for record in failed:
                del self._ranked[record.split, record.seed][0]
                replaced.append(replace(record, stage="replaced", arrays={}))

    def _seeds_for(self, samples: Sequence[Sequence[Record]]) -> int:
        """How many would make the variance within these samples of runs tolerable."""
        key = self._metric.key
        scores = [[s for run in runs if (s := run.scores[key]) is not None] for runs in samples]
        noise = [np.var(sample, ddof=1) for sample in scores if len(sample) > 1]
        row_noise = np.median([run.row_error for runs in samples for run in runs]) ** 2
        tolerated = max(_TOLERATED_NOISE * float(row_noise), _NEGLIGIBLE_NOISE)
        most = int(np.clip(_MOST_TEST_RUNS // len(self._folds), *_SEED_LIMITS))
        return min(most, math.ceil(sum(noise) / max(1, len(noise)) / tolerated))


def _by_cut(records: Sequence[Record]) -> dict[tuple[int, int], list[Record]]:
    by_cut = defaultdict(list)
    for record in records:
        by_cut[record.split, record.seed].append(record)
    return by_cut
