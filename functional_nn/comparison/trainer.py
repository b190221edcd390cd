"""Training a team's runs as they are asked for, and none of them twice."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import jax

from ..parallel import devices
from ..parallel.grid import Advance, scaled
from ..parallel.tiling import parts
from ..parallel.trajectory import MOST_FRAMES, film
from ..training.loop import Outcome
from . import finals, racing
from .pieces import Pieces
from .programs import Programs
from .requests import Request
from .scores import Record, RunKey
from .scoring import Scorer, Scores
from .settings import Settings
from .task import Task
from .teams import Team

# In weights times rows trained on. This much takes some tens of seconds, and is then saved.
_PIECE_WORK = 2e11


class Trainer:
    """A final run keeps so many `frames`."""

    def __init__(
        self, team: Team, task: Task, scorer: Scorer, settings: Settings, frames: int = MOST_FRAMES
    ) -> None:
        self.team, self.task, self.seeds = team, task, settings.seeds
        self._scorer, self._frames, self._pauses = scorer, frames, racing.Pauses()
        self._diagnoses = team.lead.is_network and settings.diagnostics
        seeds = max(1, self.seeds)
        # Each fold's number with that of each cut that one of its seeds will use.
        self.tuning_cuts = [
            (number, cut)
            for number, fold in enumerate(task.folds)
            for cut in range(min(len(fold.tuning), seeds))
        ]
        counts = len(self.tuning_cuts), len(task.folds) * seeds
        self.programs = Programs(team, task, *counts, self._diagnoses)
        self.pieces = {name: Pieces() for name in team.setups}

    def final(self, method: str, cell: Any, seed: int) -> Request:
        """There is one split, so the split's place says whether it is diagnosed."""
        return Request(method, "final", int(self._diagnoses), seed, cell)

    def key(self, request: Request) -> RunKey:
        setting = self.team.setups[request.method].space.key(request.cell)
        return RunKey(*request.split, setting, request.progress)

    def missing(self, requests: Sequence[Request]) -> list[Request]:
        return [r for r in requests if self.key(r) not in self.pieces[r.method].records]

    def records(self, requests: Sequence[Request]) -> list[Record]:
        return [self.pieces[request.method].records[self.key(request)] for request in requests]

    def train(self, requests: Sequence[Request], advance: Advance) -> None:
        """Of one stage. Each piece of them is saved as it is done."""
        for piece in self._in_pieces(requests):
            train = self._whole if piece[0].is_whole(self.task) else self._held_out
            by_method = defaultdict(list)
            for method, record in train(piece, scaled(advance, len(piece) / len(requests))):
                by_method[method].append(record)
            for method, records in by_method.items():
                self.pieces[method].save(records)

    def _in_pieces(self, requests: Sequence[Request]) -> list[list[Request]]:
        """Whole splits, and enough at a time for every core to have the same amount."""
        by_split, whole = defaultdict[Any, list[Request]](list), list[Request]()
        for request in requests:
            (whole if request.is_whole(self.task) else by_split[request.split]).append(request)
        workers = max(devices.cores(), jax.device_count())
        work = self.team.lead.work * max(map(len, by_split.values()), default=1)
        size = math.ceil(max(1, _PIECE_WORK / max(1, work)) / workers) * workers
        pieces = [
            [r for split in part for r in split] for part in parts([*by_split.values()], size)
        ]
        return [*pieces, whole] if whole else pieces

    def _held_out(self, piece: Sequence[Request], advance: Advance) -> Iterator[tuple[str, Record]]:
        grid = self.programs.tuning if piece[0].stage == "tuning" else self.programs.testing
        orders, began = [r.order(self.team, self.task) for r in piece], time.perf_counter()
        if piece[0].stage != "tuning":
            self._pauses.clear()
        names = [
            (r.method, self.key(r._replace(progress=1))) for r in piece if self.team.lead.races
        ]
        orders = list(map(self._pauses.resumed, names, orders)) or orders
        runs = grid.run(orders, advance, keeps_weights=piece[0].progress < 1)
        seconds = (time.perf_counter() - began) / len(runs)
        for name, order, run in zip(names, orders, runs, strict=False):
            if run.state is not None:
                self._pauses.keep(name, order, run.state)
        for request, run in zip(piece, runs, strict=True):
            yield request.method, self._scored(request, run, seconds)

    def _whole(self, piece: Sequence[Request], advance: Advance) -> Iterator[tuple[str, Record]]:
        grid, learners = self.programs.testing, [request.learner(self.team) for request in piece]
        orders, began = [r.order(self.team, self.task) for r in piece], time.perf_counter()
        filmed = film(grid, orders, learners, advance, self._frames)
        seconds = (time.perf_counter() - began) / len(filmed)
        for request, (run, trajectory) in zip(piece, filmed, strict=True):
            final = self.final(request.method, request.cell, request.seed)
            arrays, test = finals.packed(run, trajectory), None
            if self.task.tests_whole_runs:
                test = self._scored(request._replace(fold=0), run, seconds)
            # Its answers for test rows show a model that has blown up, but is still finite.
            diverged = test.diverged if test else bool(run.diverged)
            yield request.method, self._record(final, diverged, 0, Scores({}, 0, arrays))
            if test and request.stage == "test":
                yield request.method, test

    def _scored(self, request: Request, run: Outcome, seconds: float) -> Record:
        scorer, cut = self._scorer, (request.fold, request.tuning)
        if scorer.has_diverged(run, *cut):
            unscored = Scores({self.task.metric.key: None}, 0, {})
            scores = scorer.test(None, None, request.fold) if cut[1] is None else unscored
            return self._record(request, True, seconds, scores)
        answers, curve = scorer.in_units(run.held_out_scores, *cut), scorer.curve(run, *cut)
        if request.tuning is None:
            return self._record(request, False, seconds, scorer.test(answers, curve, request.fold))
        epochs = request.cell.get("epochs", self.team.lead.learner.epochs)
        # The late epochs are averaged, since one epoch's score is mostly luck at a high rate.
        late = curve[-math.ceil(racing.epochs_by(request.progress, epochs) / 4) :]
        scores = scorer.validation(answers, late, request.fold, request.tuning)
        return self._record(request, False, seconds, scores)

    def _record(self, request: Request, diverged: bool, seconds: float, scores: Scores) -> Record:
        setting = self.team.setups[request.method].space.described(request.cell)
        record = Record(request.stage, request.fold, request.seed, setting, diverged, seconds)
        return replace(record, progress=request.progress, **scores._asdict())
