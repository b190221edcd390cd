"""The training loop, mapped over several runs by `jax.vmap` and compiled ahead of its use."""

import functools
import gc
import hashlib
import math
import re
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from ..cpu.options import FOR_ONE_CORE, UNOPTIMISED, Options, as_dict, known
from ..precision import float_type, local_precision
from ..tracing.flops import count_flops
from ..training.advance import advance
from ..training.batches import Batches, Examples, Split, order_rows
from ..training.compiling import jitted
from ..training.evaluation import Observer, evaluate, observe
from ..training.frames import Trajectory
from ..training.key_data import as_keys
from ..training.learner import Learner
from ..training.loop import (
    Given,
    Loop,
    RunResult,
    concatenated,
    draw_params,
    end_task,
    init_state,
    on_host,
)
from ..training.overrides import with_settings
from ..training.state import State
from ..training.task_sequences import train_in_turn

Config = Mapping[str, Any]  # A value for each of some settings.
T = TypeVar("T")

_FEW_FLOPS = 5e8  # Unoptimised, they take about as long as optimising would.
_MOST_KEPT_PROGRAMS = 150
_CALLBACK = re.compile(r"custom_call @\w*callback")


class RunSpec(NamedTuple):
    """One run to train. Runs with the very same learner and data can share a program."""

    learner: Learner
    config: Config
    data: tuple[Examples, Examples | None]  # To train on, and to hold out.
    split: Split
    start: Any = None  # Weights or a state, in place of what the split's seed draws.
    observer: Observer | None = None
    is_observed: bool = True  # Runs with and without can share a program.
    frames: int = 0  # How many to take, at most.
    progress: float = 1.0  # The share of its epochs after which it pauses.
    name: str = ""  # Of its method.
    key: Any = None  # Among its method's runs, it is known by `str(key)`.
    tasks: tuple[Split, ...] = ()  # Parts of its split, to train on one after another.
    scores_often: bool = False  # As for `Loop`.

    def steps(self, progress: float) -> int:
        """How many steps it takes in that share of its epochs."""
        epochs = self.config.get("epochs", self.learner.epochs)
        batch_size = self.config.get("batch_size", self.learner.batch_size)
        rows = int(self.split.training.count)
        return math.ceil(progress * epochs - 1e-9) * math.ceil(rows / (batch_size or rows))


class Layout(NamedTuple):
    width: int  # How many runs train together.
    maps_splits: bool = False  # Otherwise they have one split, and so share their batches.
    is_for_one_core: bool = False  # XLA then divides no operation among a CPU's cores.
    options_of_steps: Options = ()
    starts_are_cheap: bool = False  # Whether all its runs together have few weights to draw.


class Digests(NamedTuple):
    """These change with whatever is computed, a user's code and constants too."""

    training: str
    start: str = ""  # Of the starting weights.
    calls_back: bool = False  # To Python, whose answers no digest can know.


def _axes(function: Any, learner: Any, split: Any, params: Any) -> tuple[Any, Any]:
    """Where runs lie in a function's arguments and in its results, as `jax.vmap` takes them.

    `split` and `params` are 0 where each run has its own, and else None. Counters stay unmapped, so
    that all runs take one loop and one branch. In what is stacked by segment, runs come second, as
    the scan leaves them, since each transpose would be a kernel.
    """
    unmapped: Any = None
    state = State(0, 0, 0, seed=split, step=unmapped, epoch=unmapped, rate=0)  # type: ignore[arg-type]
    state = learner.marked(state) if isinstance(learner, Learner) else state
    batches = Batches(
        examples=unmapped, split=split, rows=split, segments=unmapped, final_step=unmapped
    )
    return {
        draw_params: ((split, None), params),
        init_state: ((params, None, split), state),
        end_task: ((state, None, split), state),
        order_rows: ((split, None), split),
        advance: ((state, batches, None), ((state, 0), 1)),
        evaluate: ((1, None, split, None, None), (0, 1)),
        observe: ((1, None, split, None), 1),
    }[function]


def _configured(first: Any, config: Config) -> Any:
    """The first argument of a function of the loop, with these settings in its learner."""
    if isinstance(first, tuple):
        return tuple(_configured(part, config) for part in first)
    return with_settings(first, config) if isinstance(first, Learner) else first


def _along(change: Callable[..., Any], axes: Any, tree: Any) -> Any:
    """`change(leaf, axis)` for each leaf that has an axis, where `axes` are as for `jax.vmap`."""

    def changed(axis: int | None, part: Any) -> Any:
        return part if axis is None else jax.tree.map(lambda leaf: change(leaf, axis), part)

    return jax.tree.map(changed, axes, tree, is_leaf=lambda axis: axis is None)


@functools.cache
def _mapped(function: Any, width: int, split: Any, params: Any, options: Options) -> Any:
    """`function` under `jit`, for `width` runs that each have their own value of each float."""

    def mapped(first: Any, configs: Config, *arrays: Any) -> Any:
        def of_run(config: Config, *arrays: Any) -> Any:
            return function(_configured(first, config), *arrays)

        one = _configured(first, {name: values[0] for name, values in configs.items()})
        in_axes, out_axes = _axes(function, one, split, params)
        if out_axes is None:
            return function(first, *arrays)
        if width > 1:
            return jax.vmap(of_run, (0, *in_axes), out_axes, axis_size=width)(configs, *arrays)
        # A map over one run would only trace every loop several times more.
        lone = _along(jnp.squeeze, (0, *in_axes), (configs, *arrays))
        return _along(jnp.expand_dims, out_axes, of_run(*lone))

    mapped.__name__ = function.__name__
    return jitted.__wrapped__(mapped, options)  # Only this function's cache may keep it alive.


class Program:
    """Trains groups of runs `like` this one, whose config holds floats alone.

    `compile` traces, under this thread's JAX settings. `run` then works from any thread.
    """

    def __init__(
        self, like: RunSpec, layout: Layout, outputs_only: bool, traces_floats: bool
    ) -> None:
        learner = like.learner.for_rows(len(like.split.training.rows))
        self._loop = Loop(learner, *like.data, like.observer, outputs_only, traces_floats)
        self._loop.run_shape, self.layout, self._like = (layout.width,), layout, like
        self.seconds: list[float] = []  # Spent on each trace and each compilation.
        split_axis = 0 if layout.maps_splits else None
        has_own_model = any(name.startswith("model") for name in like.config)
        params_axis = None if like.start is not None else 0 if has_own_model else split_axis
        self._axes = split_axis, params_axis
        # Both are by the function and the device.
        self._lowered: dict[tuple[Any, Any], Any] = {}
        self._compiled: dict[tuple[Any, Any], Future[Any]] = {}

    def _filled(self, items: Sequence[T]) -> list[T]:
        """A group that is too small is filled up with copies, whose results are not used."""
        return [items[place % len(items)] for place in range(self.layout.width)]

    def _stacked(self, states: Sequence[State]) -> State:
        state = concatenated(self._filled(states), np.stack)
        seed = state.seed if self.layout.maps_splits else state.seed[0]
        return as_keys(replace(state, seed=seed, step=state.step[0], epoch=state.epoch[0]))

    def _split(self, device: Any, splits: Sequence[Split]) -> Split:
        split = (
            concatenated(self._filled(splits), np.stack) if self.layout.maps_splits else splits[0]
        )
        # JAX runs a function where its arguments are, and each of the loop's is given the seed.
        return split._replace(seed=jax.device_put(split.seed, device))

    def _loop_for(
        self, device: Any, data: Any, specs: Sequence[RunSpec], call: Callable[..., Any]
    ) -> tuple[Loop, Split, Any]:
        """A loop that adds these runs' configs to each `call`, with their split and their start."""
        specs, start, loop = self._filled(specs), specs[0].start, self._loop
        configs = {
            name: np.array([spec.config[name] for spec in specs], float_type())
            for name in self._like.config
        }
        of_model = "model", *["loss"] * loop.keep.counts, *["rule"] * (loop.own_rule is not None)
        needed = {"order": {}, "model": {n: configs[n] for n in configs if n.startswith(of_model)}}
        loop = loop.using(
            lambda f, given, *arrays: call(f, given, needed.get(given, configs), *arrays)
        )
        loop.examples, loop.held_out = data
        split = self._split(device, [spec.split for spec in specs])
        return loop, split, self._stacked([on_host(start)]) if isinstance(start, State) else start

    def compile(self, device: Any, data: Any, submit: Callable[..., Any]) -> None:
        """Lower each of the loop's functions, and `submit` it to be compiled."""

        def lower(function: Any, given: Given, *arrays: Any) -> Any:
            if (key := (function, device)) not in self._lowered:
                began = time.perf_counter()
                width = self.layout.width * (_axes(function, None, *self._axes)[1] is not None)
                options = self.layout.options_of_steps if function is advance else ()
                mapped = _mapped(function, width, *self._axes, options)
                traced = mapped.trace(self._loop.partitioned(given), *arrays)
                self._lowered[key] = traced.lower()
                self._loop.note_traces()
                self.seconds.append(time.perf_counter() - began)
                self._compiled[key] = submit(
                    self._compile, self._lowered[key], self._options(function, traced)
                )
            return self._lowered[key].out_info

        loop, split, start = self._loop_for(device, data, [self._like], lower)
        with local_precision():
            loop.call_each_once(split, start, bool(self._like.tasks))

    def _options(self, function: Any, traced: Any) -> Options:
        """A comparison draws weights once a run, and observes only one run of each method."""
        is_rare = self.layout.starts_are_cheap and function in (draw_params, init_state, observe)
        is_brief = is_rare and count_flops(traced.jaxpr) < _FEW_FLOPS
        own = self.layout.options_of_steps if function is advance else UNOPTIMISED * is_brief
        return known(FOR_ONE_CORE * self.layout.is_for_one_core + own)

    def _compile(self, lowered: Any, options: Options) -> Any:
        began = time.perf_counter()
        compiled = lowered.compile(as_dict(options))
        self.seconds.append(time.perf_counter() - began)
        return compiled

    def bytes_needed(self) -> float:
        """What one group takes on its device, apart from the data. It waits for the compiler."""
        try:
            uses = [
                _memory_use(each.result().runtime_executable()) for each in self._compiled.values()
            ]
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" not in str(error) or self.layout.width == 1:
                raise
            return math.inf  # A TPU refuses to compile what does not fit.
        uses, devices = list(filter(None, uses)), {device for _, device in self._compiled}
        outputs = sum(use.output_size_in_bytes for use in uses) / len(devices)
        return outputs + max((use.temp_size_in_bytes for use in uses), default=0)

    def digests(self, device: Any) -> Digests:
        self.compile(device, self._like.data, submit=lambda *_: None)
        texts = {function: lowered.as_text() for (function, _), lowered in self._lowered.items()}
        calls_back = any(map(_CALLBACK.search, texts.values()))
        start = _digest(texts.pop(draw_params), self._loop.draw(self._like.split.seed))
        training = _digest("".join(texts.values()), self._loop.partitioned("learner"))
        return Digests(training, start, calls_back)

    def run(
        self, device: Any, data: Any, specs: Sequence[RunSpec], paused: Sequence[State]
    ) -> RunResult:
        """Train runs that take the same steps. Each leaf of the result has a row for each run."""

        def call(function: Any, given: Given, *arrays: Any) -> Any:
            return self._compiled[function, device].result()(self._loop.partitioned(given), *arrays)

        (loop, split, start), first = self._loop_for(device, data, specs, call), specs[0]
        loop.observer = loop.observer if first.is_observed else None
        loop.scores_often = first.scores_often
        state = self._stacked(paused) if paused else loop.start(split, start)
        steps = range(int(state.step) if paused else 0, first.steps(first.progress))
        if first.tasks:
            by_task = zip(*(spec.tasks for spec in specs), strict=True)
            tasks = [self._split(device, splits) for splits in by_task]
            result = train_in_turn(loop, state, tasks, bool(first.frames))
        elif first.frames:
            result = loop.film(state, split, steps.stop, first.steps(1), first.frames)
        else:
            result = loop.train(state, loop.source(state, split, steps, first.steps(1))[1])
        return _with_runs_first(result, self.layout.width)


@functools.cache
def _memory_use(executable: Any) -> Any:
    """JAX keeps a program for the next sweep, and measuring it takes as long as a short run."""
    try:
        return executable.get_compiled_memory_stats()
    except jax.errors.JaxRuntimeError:  # A backend need not say.
        return None


def release_programs() -> None:
    """Let JAX free the programs of earlier jobs, if there are many.

    On a CPU each kernel is mapped into memory by itself. Linux allows a process 65,530 such maps,
    and the compiler crashes at the next.
    """
    if _memory_use.cache_info().currsize > _MOST_KEPT_PROGRAMS:
        _mapped.cache_clear()
        _memory_use.cache_clear()
        gc.collect()


def _with_runs_first(result: RunResult, width: int) -> RunResult:
    """What all runs share is repeated for each, so that the result can be taken apart by run."""

    def repeated(value: Any) -> Any:
        return np.broadcast_to(value, (width, *np.shape(value)))

    state, frames = result.state, result.trajectory
    seed: Any = np.broadcast_to(state.seed, width)
    state = replace(state, seed=seed, step=repeated(state.step), epoch=repeated(state.epoch))
    if frames is not None:
        weights = frames.params, frames.rule_state, frames.causes
        weights = jax.tree.map(lambda leaf: leaf.swapaxes(0, 1), weights)
        frames = Trajectory(repeated(frames.steps), repeated(frames.steps_an_epoch), *weights)
    return result._replace(state=state, trajectory=frames)


def _digest(program: str, arrays: Any) -> str:
    digest = hashlib.sha256(program.encode())
    for leaf in jax.tree.leaves(on_host(arrays)):
        digest.update(leaf.tobytes())
    return digest.hexdigest()
