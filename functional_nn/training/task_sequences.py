"""Training on one task after another, and telling the rule where each ends."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .batches import Split
from .history import RunResult
from .key_data import as_keys
from .loop import Loop
from .state import State
from .trees import concatenated


def train_in_turn(loop: Loop, state: State, tasks: Sequence[Split], is_filmed: bool) -> RunResult:
    """The learner's epochs on each task's rows. A schedule spans them all.

    The held-out outputs get an axis for the moments before the first task and after each. If it
    `is_filmed`, its one frame is the last weights.
    """
    lengths = [loop.learner.epochs * loop.steps_per_epoch(task) for task in tasks]
    results = [loop.train(state, tasks[0], range(0), sum(lengths))]
    for number, (task, steps) in enumerate(zip(tasks, lengths, strict=True)):
        results.append(loop.train(state, task, range(steps), sum(lengths[number:])))
        state = loop.end_task(as_keys(results[-1].state), task)
    axis, last = len(loop.run_shape), results[-1]
    if is_filmed:
        last = last._replace(trajectory=loop.film(state, tasks[-1], 0, 1, 1).trajectory)

    def joined(join: Any, parts: list[Any]) -> Any:
        return concatenated(parts, lambda leaves: join(leaves, axis))

    return last._replace(
        history=joined(np.concatenate, [result.history for result in results[1:]]),
        held_out_outputs=joined(np.stack, [result.held_out_outputs for result in results]),
    )
