"""The training loop of a group of runs, compiled ahead of its use."""

import functools
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from ..cpu.options import FOR_ONE_CORE, UNOPTIMISED, CompilerOptions, as_dict, known
from ..precision import float_type, local_precision
from ..rules.rule import predicts_itself
from ..tracing.flops import count_flops
from ..training.batches import Split, order_rows
from ..training.calling import Caller, Function, options_for
from ..training.evaluation import evaluate, observe
from ..training.frames import Trajectory
from ..training.history import RunResult
from ..training.key_data import as_keys
from ..training.loop import Loop
from ..training.starting import draw_params, init_state
from ..training.state import State
from ..training.task_sequences import train_in_turn
from ..training.trees import concatenated, on_host
from .mapping import RunAxes, mapped
from .spec import Config, RunSpec

T = TypeVar("T")

_FEW_FLOPS = 5e8  # Unoptimised, they take about as long as optimising would.


class Layout(NamedTuple):
    width: int  # How many runs train together.
    maps_splits: bool = False  # Otherwise they have one split, and so share their batches.
    is_for_one_core: bool = False  # XLA then divides no operation among a CPU's cores.
    starts_are_cheap: bool = False  # Whether all its runs together have few weights to draw.


class Program:
    """Trains groups of runs `like` this one, whose config holds floats alone.

    `compile` traces, under this thread's JAX settings. `run` then works from any thread.
    """

    def __init__(
        self, like: RunSpec, layout: Layout, outputs_only: bool, traces_floats: bool
    ) -> None:
        self.layout, self._like = layout, like
        learner = like.learner.for_rows(len(like.split.training.rows))
        self.caller = Caller(learner, like.observer, outputs_only, traces_floats)
        split_axis = 0 if layout.maps_splits else None
        has_own_model = any(name.startswith("model") for name in like.config)
        params_axis = None if like.start is not None else 0 if has_own_model else split_axis
        self._axes = RunAxes(split_axis, params_axis)
        self.seconds: list[float] = []  # Spent on each trace and each compilation.
        # Both are by the function and the device.
        self.lowered: dict[tuple[Function, Any], Any] = {}
        self._compiled: dict[tuple[Function, Any], Future[Any]] = {}

    def run(
        self, device: Any, data: Any, specs: Sequence[RunSpec], paused: Sequence[State]
    ) -> RunResult:
        """Train runs that take the same steps. Each leaf of the result has a row for each run."""

        def call(function: Function, *arrays: Any) -> Any:
            compiled = self._compiled[function, device].result()
            return compiled(self.caller.first_argument(function), *arrays)

        first = specs[0]
        loop = self._loop(data, specs, call)
        loop = replace(loop, is_observed=loop.is_observed and first.is_observed)
        split = self._split(device, [spec.split for spec in specs])
        state = self._stacked(paused) if paused else loop.start(split, self._start(first))
        steps = range(int(state.step) if paused else 0, first.steps(first.progress))
        if first.tasks:
            by_task = zip(*(spec.tasks for spec in specs), strict=True)
            tasks = [self._split(device, splits) for splits in by_task]
            result = train_in_turn(loop, state, tasks, bool(first.frames))
        elif first.frames:
            result = loop.film(state, split, steps.stop, first.steps(1), first.frames)
        else:
            result = loop.train(state, split, steps, first.steps(1))
        return _with_runs_first(result, self.layout.width)

    def compile(self, device: Any, data: Any, submit: Callable[..., Any]) -> None:
        """Lower each of the loop's functions, and `submit` it to be compiled."""

        def lower(function: Function, configs: Config, *arrays: Any) -> Any:
            if (key := (function, device)) not in self.lowered:
                began, options = time.perf_counter(), options_for(function, arrays)
                of_runs = mapped(function, self.layout.width, self._axes, options)
                traced = of_runs.trace(self.caller.first_argument(function), configs, *arrays)
                self.lowered[key] = traced.lower()
                self.caller.note_traces()
                self.seconds.append(time.perf_counter() - began)
                options = self._options(function, traced) + options
                self._compiled[key] = submit(self._compile, self.lowered[key], options)
            return self.lowered[key].out_info

        like = self._like
        loop, split = self._loop(data, [like], lower), self._split(device, [like.split])
        with local_precision():
            loop.call_each_once(split, self._start(like), bool(like.tasks))

    def bytes_needed(self) -> float:
        """What one group takes on its device, apart from the data. It waits for the compiler."""
        try:
            executables = [each.result().runtime_executable() for each in self._compiled.values()]
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" not in str(error) or self.layout.width == 1:
                raise
            return math.inf  # A TPU refuses to compile what does not fit.
        uses = list(filter(None, map(_memory_use, executables)))
        devices = {device for _, device in self._compiled}
        outputs = sum(use.output_size_in_bytes for use in uses) / len(devices)
        return outputs + max((use.temp_size_in_bytes for use in uses), default=0)

    def _loop(self, data: Any, specs: Sequence[RunSpec], call: Function) -> Loop:
        """It gives `call` these runs' configs too, before each function's own arrays."""
        configs = {
            name: np.array([spec.config[name] for spec in self._filled(specs)], float_type())
            for name in self._like.config
        }
        # A function takes the settings of what its first argument holds, and no others.
        parts = ["model"] if self.caller.outputs_only else ["model", "loss"]
        parts += ["rule"] if predicts_itself(self.caller.learner.rule) else []
        to_predict = {name: configs[name] for name in configs if name.startswith(tuple(parts))}
        needs: dict[Function, Config] = {
            order_rows: {},
            draw_params: to_predict,
            evaluate: to_predict,
        }
        return replace(
            Loop.of(self.caller, *data),
            call=lambda function, *arrays: call(function, needs.get(function, configs), *arrays),
            run_shape=(self.layout.width,),
            scores_often=specs[0].scores_often,
        )

    def _filled(self, items: Sequence[T]) -> list[T]:
        """A group that is too small is filled up with copies, whose results are not used."""
        return [items[place % len(items)] for place in range(self.layout.width)]

    def _split(self, device: Any, splits: Sequence[Split]) -> Split:
        is_mapped = self.layout.maps_splits
        split = concatenated(self._filled(splits), np.stack) if is_mapped else splits[0]
        # JAX runs a function where its arguments are, and each of the loop's is given the seed.
        return split._replace(seed=jax.device_put(split.seed, device))

    def _start(self, spec: RunSpec) -> Any:
        is_state = isinstance(spec.start, State)
        return self._stacked([on_host(spec.start)]) if is_state else spec.start

    def _stacked(self, states: Sequence[State]) -> State:
        state = concatenated(self._filled(states), np.stack)
        seed = state.seed if self.layout.maps_splits else state.seed[0]
        return as_keys(replace(state, seed=seed, step=state.step[0], epoch=state.epoch[0]))

    def _options(self, function: Function, traced: Any) -> CompilerOptions:
        """A comparison draws weights once a run, and observes only one run of each method."""
        is_rare = self.layout.starts_are_cheap and function in (draw_params, init_state, observe)
        is_brief = is_rare and count_flops(traced.jaxpr) < _FEW_FLOPS
        return known(FOR_ONE_CORE * self.layout.is_for_one_core + UNOPTIMISED * is_brief)

    def _compile(self, lowered: Any, options: CompilerOptions) -> Any:
        began = time.perf_counter()
        compiled = lowered.compile(as_dict(options))
        self.seconds.append(time.perf_counter() - began)
        return compiled


@functools.lru_cache(64)
def _memory_use(executable: Any) -> Any:
    """JAX keeps a program for the next sweep, and measuring it takes as long as a short run."""
    try:
        return executable.get_compiled_memory_stats()
    except jax.errors.JaxRuntimeError:  # A backend need not say.
        return None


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
        frames = Trajectory(repeated(frames.steps), repeated(frames.steps_per_epoch), *weights)
    return result._replace(state=state, trajectory=frames)
