"""`fit` trains one model."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from ..errors import InputError
from ..models import Params
from ..objective import Objective, decide
from ..precision import local_precision
from ..rules.rule import RuleLike
from . import checks
from .batches import Examples, Split
from .compiling import compiled, is_traced
from .evaluation import Observer
from .key_data import as_keys
from .learner import Learner
from .loop import Loop, RunResult
from .optimizers import LearningRate, Optimizer
from .run import Origin, Run
from .schedules import Schedule
from .state import State, restore

_COMPILING_THREADS = 3


def fit(
    objective: Objective,
    data: tuple[Any, ...],
    *,
    rule: RuleLike | None = None,
    optimizer: Optimizer | None = None,
    learning_rate: LearningRate = None,
    schedule: str | Schedule | None = None,
    epochs: int = 100,
    batch_size: int | None = 32,
    seed: ArrayLike = 0,
    shuffle: bool = True,
    weight_decay: ArrayLike = 0,
    validation: tuple[Any, ...] | None = None,
    observe: Observer | None = None,
    params: Params = None,
    state: State | str | os.PathLike[str] | None = None,
) -> Run:
    """Train one model. It is pure, so `jax.grad`, `jax.vmap` and `jax.jit` pass through it.

    Args:
        objective: the model and its loss.
        data: `(x, y)` or `(x, y, weight)`; y is None for a rule that needs no labels, and x may
            be a SciPy sparse matrix.
        rule: a rule, or a function `(key, objective, params, batch) -> grads`; by default backprop.
        optimizer: a function of the rate, such as `optax.adam`, or a ready-made one; else SGD.
        learning_rate: a number or an optax schedule; by default the optimizer's own, or 0.01.
        schedule: "cosine", or a function `(rate, steps)` that gives an optax schedule.
        epochs: passes over the data.
        batch_size: 1 trains online, and None on the full batch.
        seed: decides the starting weights, the order of rows and all noise.
        shuffle: whether each epoch has a new order of rows.
        weight_decay: adds `weight_decay * w` to the gradient of each weight, but not of biases.
        validation: `(x, y)` to score after each epoch.
        observe: a pure function of a `Snapshot`, called after each epoch. The dict that it
            returns is stacked into the history; any other value goes under "observed".
        params: weights to start from, in place of those that `seed` draws.
        state: a `run.state`, or its file, to go on from for `epochs` more. It brings its seed.

    Returns:
        A `Run`, with `params`, `history` and `predict`. Its arrays are NumPy unless traced.

    Example:
        >>> neuron, data = fnn.Objective(fnn.linear()), ([[-1.0], [1.0]], [0, 1])
        >>> fnn.fit(neuron, data, learning_rate=0.5).predict([[-2.0], [3.0]]).tolist()
        [0, 1]
        >>> last_loss = lambda rate: fnn.fit(neuron, data, learning_rate=rate).history["loss"][-1]
        >>> bool(jax.grad(last_loss)(0.5) < 0)  # a higher rate would end lower
        True
    """
    given = {"rule": rule, "optimizer": optimizer, "learning_rate": learning_rate}
    how = schedule, weight_decay, epochs, batch_size, shuffle
    learner = Learner(objective, rule, optimizer, learning_rate, *how).checked()
    learner, training, held_out = with_data(learner, data, validation)
    split = Split.whole(checks.seed_of(seed), training, held_out)
    loop = Loop(learner.for_rows(len(training.x)), training, held_out, observe)
    like = checks.starting_shapes(loop, split)
    if state is not None and params is not None:
        raise InputError("Pass params or state, not both: a state has its own weights.")
    start = None if params is None else checks.params_like(like.params, params)
    if state is not None:
        start = restore(state, like, given, learner.rate)
        split = split._replace(seed=start.seed)
    result = _train(loop, split, start)
    return Run.of(
        learner, Origin.of(start, training), result, _has_settled(learner, training, result)
    )


def with_data(
    learner: Learner, data: Any, validation: Any
) -> tuple[Learner, Examples, Examples | None]:
    """Checked data, and the learner with the task that their targets imply."""
    training = checks.examples_of(data, "training")
    held_out = None if validation is None else checks.examples_of(validation, "validation")
    return replace(learner, objective=learner.objective.for_targets(training.y)), training, held_out


def _train(loop: Loop, split: Split, start: Any) -> RunResult:
    arguments = loop.examples, loop.held_out, split, start
    is_transformed = loop.is_traced or is_traced(arguments)
    with nullcontext() if is_transformed else local_precision():
        loop.examples, loop.held_out = jax.device_put(arguments[:2])
        if loop.has_traced and not (is_transformed or is_traced(loop.examples)):
            _compile_side_by_side(loop, split, start)
        state = loop.start(split, start)
        if is_transformed or is_traced(state):  # Inside `jit`, even constants give a traced state.
            return compiled(_train_traced, (loop.learner, loop.observer), *arguments[:3], state)
        length = loop.learner.epochs * int(split.steps_an_epoch(loop.learner.batch_size))
        return as_keys(loop.train(state, split, range(length), length))


def _compile_side_by_side(loop: Loop, split: Split, start: Any) -> None:
    with ThreadPoolExecutor(_COMPILING_THREADS) as threads:
        loop.compile_ahead(split, start, threads.submit)


def _train_traced(
    how: tuple[Learner, Observer | None], examples: Any, held_out: Any, split: Split, state: State
) -> RunResult:
    return Loop(how[0], examples, held_out, how[1]).train_traced(state, split)


def _has_settled(learner: Learner, examples: Examples, result: RunResult) -> Any:
    """Whether the last epoch made no update, and a readout such as a mean has caught up."""
    if "updates" not in result.history:
        return None
    is_still = (result.history["updates"][-1] == 0).all()
    both = result.state.params, result.params
    if not is_traced(result) and (
        not is_still or jax.tree.all(jax.tree.map(np.array_equal, *both))
    ):
        return is_still
    return is_still & compiled(_answer_alike, learner.objective, *both, examples.x)


def _answer_alike(objective: Objective, first: Params, second: Params, x: Any) -> jax.Array:
    return jnp.all(decide(objective.scores(first, x)) == decide(objective.scores(second, x)))
