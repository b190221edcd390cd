"""`fit` trains one model."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from ..errors import InputError
from ..models import Params
from ..objective import Objective, decide
from ..precision import local_precision
from ..rules.rule import RuleLike
from . import checks
from .compiling import compiled, is_traced
from .examples import Examples, Split
from .learner import Learner
from .loop import End, Job, Records, Snapshot, outcome, train
from .optimizers import LearningRate, Optimizer
from .run import Origin, Run
from .schedules import Schedule
from .state import State, restore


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
    observe: Callable[[Snapshot], Any] | None = None,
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
    job, training, held_out = prepare(learner, data, validation, observe)
    split = Split.whole(checks.seed_of(seed), training, held_out)
    like = checks.starting_shapes(job, training, held_out, split)
    if state is not None and params is not None:
        raise InputError("Pass params or state, not both: a state has its own weights.")
    start = None if params is None else checks.params_like(like.params, params)
    if state is not None:
        start = restore(state, like, given, learner.rate)

    arguments = job, training, held_out, split, start
    with nullcontext() if is_traced(arguments) else local_precision():
        trained = compiled(_train_and_settle, *arguments)
    records, end, settled = trained if is_traced(trained) else jax.device_get(trained)
    return Run.of(job.learner, Origin.of(start, training), outcome(records, end), settled)


def prepare(
    learner: Learner, data: Any, validation: Any, observe: Any
) -> tuple[Job, Examples, Examples | None]:
    """Checked data, and the learner with the task that their targets imply."""
    training = checks.examples_of(data, "training")
    held_out = None if validation is None else checks.examples_of(validation, "validation")
    learner = replace(learner, objective=learner.objective.for_targets(training.y))
    return Job(learner, observe), training, held_out


def _train_and_settle(job: Job, data: Examples, *rest: Any) -> tuple[Records, End, Any]:
    """Also whether the last epoch made no update, and a readout such as a mean has caught up."""
    records, end = train(job, data, *rest)
    if "updates" not in records.training:
        return records, end, None
    settled = jnp.all(records.training["updates"][-1] == 0)
    if jax.tree.all(jax.tree.map(lambda a, b: a is b, end.params, end.state.params)):
        return records, end, settled
    raw, read_out = (
        job.learner.objective.scores(p, data.x) for p in (end.state.params, end.params)
    )
    return records, end, settled & jnp.all(decide(raw) == decide(read_out))
