"""The compiled step, for those who write their own loop."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jax.typing import ArrayLike

from ..errors import InputError
from ..models import Params
from ..objective import Batch, Objective
from ..rules.rule import Info, RuleLike
from ..sparse.matrices import is_sparse
from . import checks
from .batches import Split
from .calling import Caller
from .compiling import Partitioned, compiled, partition
from .fingerprint import identity_and_content
from .learner import Learner, checked_amount
from .optimizers import LearningRate, Optimizer
from .run import answers_of
from .state import State, require_given

_MOST_REMEMBERED = 16
_ANY_RATE = 1.0
# Checking the arguments takes five times as long as a small step, so it is done once for each.
_CHECKED: dict[Hashable, Partitioned[Any]] = {}


def _require_batch(batch: Batch) -> None:
    if not isinstance(batch, Batch) or np.shape(batch.weight) != np.shape(batch.x)[:1]:
        raise InputError("Give a Batch(x, y, weight) with one weight a row, such as np.ones(rows).")
    if is_sparse(batch.x):
        raise InputError("A Batch is dense: pass x[rows].toarray(). fit takes sparse rows.")


def _learner(batch: Batch, objective: Objective, **given: Any) -> Learner:
    learner = Learner(objective, **given).checked()
    return replace(learner, objective=objective.for_targets(batch.y))


def start(
    objective: Objective,
    batch: Batch,
    *,
    rule: RuleLike | None = None,
    optimizer: Optimizer | None = None,
    learning_rate: LearningRate = None,
    seed: ArrayLike = 0,
    params: Params = None,
) -> State:
    """The state that `fit` starts from with the same arguments.

    Args:
        objective: the model and its loss.
        batch: gives the shapes, and has its labels checked.
        rule: as for `fit`. Give it to each `step` too, and so the next two.
        optimizer: as for `fit`.
        learning_rate: as for `fit`.
        seed: decides the starting weights and all noise.
        params: weights to start from, in place of those that `seed` draws.

    Returns:
        A pytree with `params`, `optimizer_state`, `rule_state` and `step`.

    Example:
        >>> batch = fnn.Batch(np.ones((4, 2)), np.array([0, 1, 0, 1]), np.ones(4))
        >>> fnn.start(fnn.Objective(fnn.linear()), batch).params[0]["w"].shape
        (1, 2)
    """
    _require_batch(batch)
    learner = _learner(
        batch, objective, rule=rule, optimizer=optimizer, learning_rate=learning_rate
    )
    examples, seed = checks.examples_of(batch[:2], "batch's"), checks.seed_of(seed)
    checks.starting_shapes(Caller(learner), examples, None, Split.whole(seed, examples))
    return compiled(Learner.init, learner, seed, batch, params)


def _checked_step(how: tuple[Any, Learner], state: State, batch: Batch) -> tuple[State, Info]:
    rate, learner = how
    learner = learner if rate is None else replace(learner, learning_rate=rate)
    wanted = jax.eval_shape(learner.init, state.seed, batch, state.params)
    for part in ("rule_state", "optimizer_state", "rate"):
        if len({jax.tree.structure(getattr(each, part)) for each in (state, wanted)}) > 1:
            raise InputError(
                f"This state's {part} was made for another rule, optimizer or kind of rate. Give "
                "start and step the same."
            )
    return learner.step_unless_empty(state, batch)


def step(
    objective: Objective,
    state: State,
    batch: Batch,
    *,
    rule: RuleLike | None = None,
    optimizer: Optimizer | None = None,
    learning_rate: LearningRate = None,
    weight_decay: ArrayLike = 0,
) -> tuple[State, Info]:
    """One compiled update. It checks no data, and can go inside `jit` or `scan`.

    Args:
        objective: the model and its loss.
        state: from `start`, an earlier step or `run.state`.
        batch: the rows to learn from.
        rule: as for `fit`. If the state was made with one, leaving it out is an error; and so
            for the next two.
        optimizer: as for `fit`.
        learning_rate: as for `fit`. It may change from step to step.
        weight_decay: as for `fit`.

    Returns:
        The next state, and the rule's counts with the "loss" before the update.

    Example:
        >>> neuron = fnn.Objective(fnn.linear(initializer="zeros"))
        >>> batch = fnn.Batch(np.ones((1, 1)), np.array([1]), np.ones(1))
        >>> state, info = fnn.step(neuron, fnn.start(neuron, batch), batch, learning_rate=1.0)
        >>> state.params[0]["w"].item(), round(info["loss"].item(), 3)
        (0.5, 0.693)
    """
    given = {"rule": rule, "optimizer": optimizer, "learning_rate": learning_rate}
    require_given(state.arguments, given)
    _require_batch(batch)
    # A number is passed beside the learner, so that it can change without another check.
    rate = None if callable(learning_rate) else checked_amount("Learning rates", learning_rate)
    given["learning_rate"] = learning_rate if rate is None else _ANY_RATE
    key = identity_and_content(objective, weight_decay, *given.values())
    key = key, getattr(batch.y, "dtype", None), rate is None
    if (checked := _CHECKED.get(key)) is None:
        learner = _learner(batch, objective, weight_decay=weight_decay, **given)
        if len(_CHECKED) >= _MOST_REMEMBERED:
            _CHECKED.clear()
        checked = _CHECKED[key] = partition((None if rate is None else _ANY_RATE, learner))
    if rate is not None:
        checked = Partitioned(checked.dynamic | {0: rate}, checked.static)
    return compiled(_checked_step, checked, state, batch)


def predict(objective: Objective, state: State, x: Any, *, rule: RuleLike | None = None) -> Any:
    """What `run.predict` gives, from the state of a loop of your own.

    Args:
        objective: as for `step`.
        state: from `start` or `step`.
        x: the rows to answer for.
        rule: as for `step`. It may predict in its own way, or with averaged weights.

    Returns:
        Each row's class, or its value in a regression.

    Example:
        >>> neuron, rule = fnn.Objective(fnn.linear()), fnn.rules.AveragedPerceptron()
        >>> batch = fnn.Batch(np.array([[-1.0], [1.0]]), np.array([0, 1]), np.ones(2))
        >>> state = fnn.start(neuron, batch, rule=rule)
        >>> for _ in range(20):
        ...     state, _ = fnn.step(neuron, state, batch, rule=rule, learning_rate=1.0)
        >>> fnn.predict(neuron, state, [[-2.0], [3.0]], rule=rule).tolist()
        [0, 1]
    """
    if not isinstance(state, State):
        raise InputError("Give the state from start or step. A run has its own run.predict(x).")
    require_given(state.arguments, {"rule": rule})
    learner = Learner(objective, rule).checked()
    learner = replace(learner, objective=replace(objective, task=objective.task or state.task))
    return answers_of(Learner.predict, learner, state, x)
