"""Telling a rule that a task has ended, in a loop of your own."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..objective import Objective
from ..rules.rule import RuleLike
from ..training.batches import Split
from ..training.calling import Caller
from ..training.fitting import with_data
from ..training.learner import Learner
from ..training.loop import Loop
from ..training.state import State


def end_task(objective: Objective, state: State, data: tuple[Any, ...], *, rule: RuleLike) -> State:
    """The state once a rule such as `EWC` has taken note of a task. `compare` does this itself.

    Args:
        objective: as for `fit`.
        state: from `fit` or `step`, after the task's last update.
        data: the task's `(x, y)`.
        rule: the one that made the state.

    Returns:
        The state to start the next task from.

    Example:
        >>> neuron, data, rule = fnn.Objective(fnn.linear()), ([[1.0]], [1]), fnn.rules.EWC()
        >>> state = fnn.fit(neuron, data, rule=rule).state
        >>> state = fnn.continual.end_task(neuron, state, data, rule=rule)
        >>> bool(state.rule_state.memory.importance[0]["w"] > 0)
        True
    """
    learner, examples, _ = with_data(Learner(objective, rule).checked(), data, None)
    loop = Loop.of(Caller(learner), examples)
    ended = loop.end_task(state, Split.whole(np.uint32(0), examples))
    return replace(state, rule_state=ended.rule_state)
