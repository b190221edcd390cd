"""`fit` trains one model."""

import math
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from ..errors import InputError, require_count
from ..models import Params
from ..objective import Objective, decide
from ..precision import local_precision
from ..rules.rule import RuleLike
from . import checks, sharding
from .batches import Examples, Split
from .calling import Caller, Function
from .compiling import compiled, is_inside_jit, is_traced
from .evaluation import Observer
from .history import RunResult
from .key_data import as_keys
from .learner import Learner
from .loop import Loop
from .optimizers import LearningRate, Optimizer
from .run import Origin, Run
from .schedules import Schedule
from .state import State, restore
from .streaming import BatchStream, is_stream

_COMPILING_THREADS = 3


def fit(
    objective: Objective,
    data: tuple[Any, ...] | Iterable[Any],
    *,
    rule: RuleLike | None = None,
    optimizer: Optimizer | None = None,
    learning_rate: LearningRate = None,
    schedule: str | Schedule | None = None,
    epochs: int | None = None,
    steps: int | None = None,
    steps_per_epoch: int | None = None,
    patience: int | None = None,
    batch_size: int | None = 32,
    seed: ArrayLike = 0,
    shuffle: bool = True,
    weight_decay: ArrayLike = 0,
    augment: Any = None,
    validation: tuple[Any, ...] | None = None,
    observe: Observer | None = None,
    params: Params = None,
    state: State | str | os.PathLike[str] | None = None,
) -> Run:
    """Train one model. It is pure, so `jax.grad`, `jax.vmap` and `jax.jit` pass through it.

    Args:
        objective: the model and its loss.
        data: `(x, y)` or `(x, y, weight)`; y is None for a rule that needs no labels, and x may
            be a SciPy sparse matrix. Or any iterable of such dense batches, which are trained on
            as they come, whatever `batch_size` and `shuffle` say.
        rule: a rule, or a function `(key, objective, params, batch) -> grads`; by default backprop.
        optimizer: a function of the rate, such as `optax.adam`, or a ready-made one; else SGD.
        learning_rate: a number or an optax schedule; by default the optimizer's own, or 0.01.
        schedule: "cosine", or a function `(rate, steps)` that gives an optax schedule.
        epochs: passes over the data; by default 100, or one over batches that have no length.
        steps: how many updates to make, in place of `epochs`.
        steps_per_epoch: of an iterable, the batches between two rows of the history; by default
            its length, or else 100.
        patience: stop once so many epochs in a row have not lowered the validation loss. The
            run's weights and state are then those of the best epoch.
        batch_size: 1 trains online, and None on the full batch.
        seed: decides the starting weights, the order of rows and all noise.
        shuffle: whether each epoch has a new order of rows.
        weight_decay: adds `weight_decay * w` to the gradient of each weight, but not of biases.
        augment: a pure function `(key, x) -> x` of one training example; or for images "flip",
            "flip-vertical" and "shift", several of them between commas.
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
    given = dict(locals())
    counts = {name: given[name] for name in ("steps", "steps_per_epoch", "patience")}
    _require_usable(counts, epochs, validation, is_stream(data))
    how = {field.name: given[field.name] for field in fields(Learner) if field.name in given}
    how["epochs"] = Learner.epochs if epochs is None else epochs
    learner = Learner(**how).checked()

    stream = BatchStream(data, epochs, steps, steps_per_epoch) if is_stream(data) else None
    learner, training, held_out = with_data(
        learner, stream.first[:2] if stream else data, validation
    )
    split = Split.whole(checks.seed_of(seed), training, held_out)
    if stream:
        learner, split = stream.suited(learner, split)
    elif steps and not is_traced(split.training):
        per_epoch = int(split.steps_per_epoch(learner.batch_size))
        learner = replace(learner, epochs=math.ceil(steps / per_epoch))
    steps = stream.steps if stream else steps
    timed = learner.for_steps(steps) if steps else learner.for_rows(len(training.x))
    caller = Caller(timed, observe)

    like = checks.starting_shapes(caller, training, held_out, split)
    start = starting_point(like, learner, given)
    split = split._replace(seed=checks.seed_of(start.seed)) if isinstance(start, State) else split
    if caller.is_traced or is_traced((training, held_out, split, start)) or is_inside_jit():
        if stream or steps or patience:
            raise InputError(
                "Under jit, grad or vmap a run's length must be known, and its data be arrays. "
                "Pass (x, y) and epochs=, without steps= or patience=."
            )
        result = compiled(_train_traced, (timed, observe), training, held_out, split, start)
    else:
        with sharding.over_mesh(None if stream else data[0]), local_precision():  # type: ignore[index]
            loop = Loop.of(caller, *sharding.on_devices((training, held_out)))
            loop = replace(loop, patience=patience)
            result = _train(loop, caller, split, sharding.on_devices(start), steps, stream)
    origin = Origin.of(start, training)._replace(steps=steps, is_streamed=bool(stream) or None)
    return Run.of(learner, origin, result, _has_settled(learner, training, result))


def _require_usable(counts: dict[str, Any], epochs: Any, validation: Any, streams: bool) -> None:
    for name, count in counts.items():
        if count is not None:
            require_count(name, count)
    if counts["steps"] and epochs is not None:
        raise InputError("Pass epochs or steps, not both.")
    if counts["steps_per_epoch"] and not streams:
        raise InputError("steps_per_epoch is for an iterable of batches. Arrays have batch_size.")
    if counts["patience"] and validation is None:
        raise InputError("patience watches the validation loss, so pass validation=(x, y) too.")


def with_data(
    learner: Learner, data: Any, validation: Any
) -> tuple[Learner, Examples, Examples | None]:
    """Checked data, and the learner with the task that their targets imply."""
    training = checks.examples_of(data, "training")
    held_out = None if validation is None else checks.examples_of(validation, "validation")
    return replace(learner, objective=learner.objective.for_targets(training.y)), training, held_out


def starting_point(like: State, learner: Learner, given: dict[str, Any]) -> Any:
    """The `given` "params" or "state", if it suits a run whose state is `like` this; or None."""
    params, state = given["params"], given["state"]
    if state is not None and params is not None:
        raise InputError("Pass params or state, not both: a state has its own weights.")
    if state is not None:
        return restore(state, like, given, learner.rate)
    return None if params is None else checks.params_like(like.params, params)


def _train(
    loop: Loop,
    caller: Caller,
    split: Split,
    start: Any,
    steps: int | None,
    stream: BatchStream | None,
) -> RunResult:
    if stream:
        state = loop.start(split, start)
        scores_of = partial(checks.shape_of_scores, caller, state)
        source = stream.source(split, int(state.step), loop.learner.objective, scores_of)
        return as_keys(loop.train_on(state, source))
    if caller.has_traced:
        _compile_side_by_side(loop, caller, split, start)
    length = steps or loop.learner.epochs * loop.steps_per_epoch(split)
    return as_keys(loop.train(loop.start(split, start), split, range(length), length))


def _compile_side_by_side(loop: Loop, caller: Caller, split: Split, start: Any) -> None:
    def lower(function: Function, *arrays: Any) -> Any:
        lowered = caller.lower(function, *arrays)
        threads.submit(lowered.compile)  # JAX keeps the program for the call that follows.
        return lowered.out_info

    with ThreadPoolExecutor(_COMPILING_THREADS) as threads:
        replace(loop, call=lower).call_each_once(split, start)


def _train_traced(
    how: tuple[Learner, Observer | None], examples: Any, held_out: Any, split: Split, start: Any
) -> RunResult:
    loop = Loop.of(Caller(*how), examples, held_out)
    return loop.train_traced(loop.start(split, start), split)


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
