"""The training loop, mapped over several runs by `jax.vmap` and compiled ahead of its use."""

import copy
import functools
import hashlib
import math
import re
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, NamedTuple, Self, TypeVar

import jax
import numpy as np

from ..precision import float_type, local_precision
from ..training.advance import advance
from ..training.batches import Batches, Examples, Split, order_rows
from ..training.compiling import ignore_side_effects, jitted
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
    init_state,
    on_host,
)
from ..training.overrides import with_settings
from ..training.state import State

Config = Mapping[str, Any]  # A value for each of some settings.
Axis = int | None
T = TypeVar("T")

_FOR_ONE_CORE: dict[str, Any] = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    # Level 3 unrolls a loop over 10 to 50 columns where it should vectorise it, at twice the cost.
    "xla_backend_optimization_level": 2,
}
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
    key: Any = None  # Its text tells it from the method's other runs.

    def steps(self, progress: float) -> int:
        """By that share of its epochs."""
        epochs = self.config.get("epochs", self.learner.epochs)
        batch_size = self.config.get("batch_size", self.learner.batch_size)
        rows = int(self.split.training.count)
        return math.ceil(progress * epochs - 1e-9) * math.ceil(rows / (batch_size or rows))


class Layout(NamedTuple):
    width: int  # How many runs one call trains.
    maps_splits: bool = False  # Otherwise they have one split, and so share their batches.
    is_for_one_core: bool = False  # XLA then divides no operation among a CPU's cores.


class Digests(NamedTuple):
    """These change with whatever is computed, a user's code and constants too."""

    training: str
    start: str = ""  # Of the starting weights.
    calls_back: bool = False  # To Python, whose answers no digest can know.


def _axes(function: Any, arguments: tuple[str, ...], split: Axis, params: Axis) -> tuple[Any, Any]:
    """Where runs lie in a function's arguments and in its results, as `jax.vmap` takes them.

    Counters stay unmapped, so that all runs take one loop and one branch. In what is stacked by
    segment, runs come second, as the scan leaves them, since each transpose would be a kernel.
    """
    unmapped: Any = None
    state = State(0, 0, 0, split, unmapped, unmapped, 0, arguments)  # type: ignore[arg-type]
    batches = Batches(unmapped, split, split, unmapped, unmapped)  # type: ignore[arg-type]
    return {
        draw_params: ((split, None), params),
        init_state: ((params, None, split), state),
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


@functools.cache
def _mapped(function: Any, width: int, split: Axis, params: Axis) -> Any:
    def mapped(first: Any, configs: Config, *arrays: Any) -> Any:
        def of_run(config: Config, *arrays: Any) -> Any:
            return function(_configured(first, config), *arrays)

        one = _configured(first, {name: values[0] for name, values in configs.items()})
        in_axes, out_axes = _axes(function, getattr(one, "arguments", ()), split, params)
        if out_axes is None:
            return function(first, *arrays)
        return jax.vmap(of_run, (0, *in_axes), out_axes, axis_size=width)(configs, *arrays)

    mapped.__name__ = function.__name__
    return jitted(mapped)


class Program(Loop):
    """Trains runs `like` this one, whose config holds floats alone.

    `compile` traces, under this thread's JAX settings. `run` then works from any thread.
    """

    def __init__(
        self, like: RunSpec, layout: Layout, scores_only: bool, traces_floats: bool
    ) -> None:
        learner = like.learner.for_rows(len(like.split.training.rows))
        super().__init__(learner, *like.data, like.observer, scores_only, traces_floats)
        self.layout, self.run_shape, self._like = layout, (layout.width,), like
        self.seconds: list[float] = []  # Spent on each trace and each compilation.
        self._split_axis = 0 if layout.maps_splits else None
        has_own_model = any(name.startswith("model") for name in like.config)
        is_drawn = like.start is None
        self._params_axis = (0 if has_own_model else self._split_axis) if is_drawn else None
        self._lowered: dict[Any, Any] = {}
        self._compiled: dict[Any, Future[Any]] = {}
        # Each call works on a copy of the program, which has its own values of these two.
        self._configs: Config = {}
        self._device: Any = None

    def _for_call(self, device: Any, data: Any, specs: Sequence[RunSpec]) -> tuple[Self, Split]:
        own, specs = copy.copy(self), self._filled(specs)
        own._device, (own.examples, own.held_out) = device, data
        own._configs = {
            name: np.array([spec.config[name] for spec in specs], float_type())
            for name in self._like.config
        }
        splits = [spec.split for spec in specs]
        split = concatenated(splits, np.stack) if self.layout.maps_splits else splits[0]
        # JAX runs a function where its arguments are, and each of the loop's is given the seed.
        return own, split._replace(seed=jax.device_put(split.seed, device))

    def _filled(self, items: Sequence[T]) -> list[T]:
        """A call with too few runs repeats them."""
        return [items[place % len(items)] for place in range(self.layout.width)]

    def call(self, function: Any, given: Given, *arrays: Any) -> Any:
        first, configs = self.partitioned(given), self._configs
        if given in ("model", "order"):
            parts = "model", *["loss"] * self.keep.counts, *["rule"] * (self._own_rule is not None)
            configs = {n: v for n, v in configs.items() if given == "model" and n.startswith(parts)}
        key = function, given, self._device
        if self._submit is None:
            return self._compiled[key].result()(first, configs, *arrays)
        if key not in self._lowered:
            axes, began = (self._split_axis, self._params_axis), time.perf_counter()
            is_mapped = _axes(function, (), *axes)[1] is not None
            mapped = _mapped(function, self.layout.width * is_mapped, *axes)
            self._lowered[key] = mapped.lower(first, configs, *arrays)
            ignore_side_effects(*self._partitions.values())
            self.seconds.append(time.perf_counter() - began)
            self._compiled[key] = self._submit(self._compile, self._lowered[key])
        return self._lowered[key].out_info

    def _compile(self, lowered: Any) -> Any:
        began = time.perf_counter()
        compiled = lowered.compile(_FOR_ONE_CORE if self.layout.is_for_one_core else None)
        self.seconds.append(time.perf_counter() - began)
        return compiled

    def start(self, split: Split, start: Any = None) -> State:
        start = self._stacked([on_host(start)]) if isinstance(start, State) else start
        return super().start(split, start)

    def _stacked(self, states: Sequence[State]) -> State:
        state = concatenated(self._filled(states), np.stack)
        seed = state.seed if self.layout.maps_splits else state.seed[0]
        return as_keys(replace(state, seed=seed, step=state.step[0], epoch=state.epoch[0]))

    def compile(self, device: Any, data: Any, submit: Callable[..., Any]) -> None:
        own, split = self._for_call(device, data, [self._like])
        with local_precision():
            own.compile_ahead(split, self._like.start, submit)

    def bytes_needed(self) -> float:
        """By one call, beside the data. This waits until all is compiled."""
        try:
            uses = [future.result().memory_analysis() for future in self._compiled.values()]
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" not in str(error) or self.layout.width == 1:
                raise
            return math.inf  # A TPU refuses to compile what does not fit.
        uses = [use for use in uses if use is not None]
        outputs = sum(use.output_size_in_bytes for use in uses)
        outputs /= len({key[2] for key in self._compiled})
        return outputs + max((use.temp_size_in_bytes for use in uses), default=0)

    def digests(self, device: Any) -> Digests:
        self.compile(device, self._like.data, submit=lambda *_: None)
        texts = {key[0]: lowered.as_text() for key, lowered in self._lowered.items()}
        calls_back = any(map(_CALLBACK.search, texts.values()))
        example = np.zeros(self.examples.x.shape[1:], self.examples.x.dtype)
        weights = Loop.call(self, draw_params, "model", self._like.split.seed, example)
        start = _digest(texts.pop(draw_params), weights)
        return Digests(
            _digest("".join(texts.values()), self.partitioned("learner")), start, calls_back
        )

    def run(
        self, device: Any, data: Any, specs: Sequence[RunSpec], paused: Sequence[State]
    ) -> RunResult:
        """These take the same steps. Each leaf has a row for each run, and then for the repeats."""
        (own, split), first = self._for_call(device, data, specs), specs[0]
        state = self._stacked(paused) if paused else own.start(split, first.start)
        steps = range(int(state.step) if paused else 0, first.steps(first.progress))
        own.observer = self.observer if first.is_observed else None
        if first.frames:
            result = own.film(state, split, steps.stop, first.steps(1), first.frames)
        else:
            result = own.train(state, own.source(state, split, steps, first.steps(1))[1])

        def for_each_run(value: Any) -> np.ndarray:
            return np.broadcast_to(value, self.run_shape + np.shape(value))

        counters = {name: for_each_run(getattr(result.state, name)) for name in ("step", "epoch")}
        seeds = np.broadcast_to(result.state.seed, self.run_shape)
        result = result._replace(state=replace(result.state, seed=seeds, **counters))
        if result.trajectory is None:
            return result
        frames = jax.tree.map(lambda leaf: leaf.swapaxes(0, 1), result.trajectory[2:])
        trajectory = Trajectory(*map(for_each_run, result.trajectory[:2]), *frames)  # type: ignore[arg-type]
        return result._replace(trajectory=trajectory)


def _digest(program: str, arrays: Any) -> str:
    digest = hashlib.sha256(program.encode())
    for leaf in jax.tree.leaves(on_host(arrays)):
        digest.update(leaf.tobytes())
    return digest.hexdigest()
