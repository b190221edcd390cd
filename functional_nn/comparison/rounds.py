"""A team's evaluations, side by side: what they ask for at one stage is trained together."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..parallel.grid import Advance, scaled
from . import racing
from .evaluation import Evaluation
from .requests import Request
from .scores import Record, RunKey
from .trainer import Trainer

_STAGES = ("tuning", "test", "final")
_LEAST_AHEAD = 0.1  # More may be asked for than was foreseen.


class Evaluated(NamedTuple):
    records: list[Record]  # the last is that of the final run
    final: Request


def evaluate(trainer: Trainer, advance: Advance) -> dict[str, Evaluated]:
    asking = {name: Evaluation(name, trainer).records() for name in trainer.team.setups}
    asked, done = {name: next(asking[name]) for name in asking}, {}
    ahead, share_left = cost_ahead(trainer), 1.0
    while asked:
        # Those who are ahead wait, so that they have company.
        turn = min(map(_turn, asked.values()))
        served = [name for name in asked if _turn(asked[name]) == turn]
        if missing := trainer.missing([request for name in served for request in asked[name]]):
            cost = _cost(map(trainer.key, missing), trainer)
            ahead = max(ahead - cost, _LEAST_AHEAD)
            share = share_left * cost / (cost + ahead)
            trainer.train(missing, scaled(advance, share))
            share_left -= share
        for name in served:
            try:
                asked[name] = asking[name].send(trainer.records(asked[name]))
            except StopIteration as end:
                done[name] = Evaluated(*end.value)
                del asked[name]
    advance(share_left)
    return {name: done[name] for name in asking}


def _turn(requests: Sequence[Request]) -> tuple[int, float]:
    return (_STAGES.index(requests[0].stage), requests[0].progress) if requests else (0, 0)


def _cost(runs: Iterable[RunKey], trainer: Trainer) -> float:
    """Roughly, in lone runs. Those on one split share their batches, unless they race."""
    if not trainer.team.lead.races:
        return sum(
            map(math.sqrt, Counter((run.stage, run.split, run.seed) for run in runs).values())
        )
    return sum(racing.length_of(run.progress) if run.stage == "tuning" else 1 for run in runs)


def cost_ahead(trainer: Trainer) -> float:
    """As `_cost` counts, without wider grids or more seeds."""
    team, task = trainer.team, trainer.task
    cells = sum(len(cells) for cells in team.cells.values() if len(cells) > 1)
    tuning = racing.share_of_grid() * cells if team.lead.races else math.sqrt(cells)
    others = len(task.folds) * max(1, trainer.seeds) + (not task.tests_whole_runs)
    whole = tuning * len(trainer.tuning_cuts) + others * math.sqrt(len(team.setups))
    saved = (run for pieces in trainer.pieces.values() for run in pieces.records)
    return max(whole - _cost(saved, trainer), _LEAST_AHEAD)
