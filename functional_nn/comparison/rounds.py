"""A team's evaluations, side by side: what they ask for at one stage is trained together."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..parallel.grid import Advance, scaled
from . import racing
from .evaluation import Evaluation
from .requests import Request
from .scores import Record
from .trainer import Trainer

_STAGES = ("tuning", "test", "final")


class Evaluated(NamedTuple):
    records: list[Record]  # the last is that of the final run
    final: Request


def evaluate(trainer: Trainer, advance: Advance) -> dict[str, Evaluated]:
    asking = {name: Evaluation(name, trainer).records() for name in trainer.team.setups}
    asked, done = {name: next(asking[name]) for name in asking}, {}
    ahead, share_left = foreseen_cost(trainer), 1.0
    while asked:
        # Those who are ahead wait, so that they have company.
        turn = min(map(_turn, asked.values()))
        served = [name for name in asked if _turn(asked[name]) == turn]
        if missing := trainer.missing([request for name in served for request in asked[name]]):
            cost = _cost(missing, trainer)
            ahead = max(ahead - cost, 1)  # More may be asked for than was foreseen.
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


def _cost(requests: Sequence[Request], trainer: Trainer) -> float:
    """Roughly, in lone runs. Those on one split share their batches, unless they race."""
    if not trainer.team.lead.races:
        return sum(map(math.sqrt, Counter(request.split for request in requests).values()))
    progress = requests[0].progress
    is_heat = requests[0].stage == "tuning"
    return len(requests) * (progress - racing.heat_before(progress) if is_heat else 1)


def foreseen_cost(trainer: Trainer) -> float:
    """As `_cost` counts, without wider grids or more seeds."""
    team, task = trainer.team, trainer.task
    cells = sum(len(cells) for cells in team.cells.values() if len(cells) > 1)
    tuning = racing.SHARE_OF_GRID * cells if team.lead.races else math.sqrt(cells)
    others = len(task.folds) * max(1, trainer.seeds) + (not task.tests_whole_runs)
    return tuning * len(trainer.tuning_cuts) + others * math.sqrt(len(team.setups))
