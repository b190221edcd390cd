"""One compiled program: the training loop, mapped over float settings and called in waves."""

import functools
import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ..models import Model, Params
from ..precision import float_type, local_precision
from ..sparse.rows import SparseRows
from ..training.compiling import Sealed, sealed
from ..training.examples import Examples, Split
from ..training.keys import as_keys, as_words
from ..training.learner import draw
from ..training.loop import Job, Outcome, begin, outcome, train
from ..training.overrides import with_settings
from ..training.spans import Span
from ..training.state import State
from . import devices, tiling
from .threads import in_background, pool

Data = tuple[Examples, Examples | None]  # to train on, and to hold out
Cell = Mapping[str, Any]  # a value for each of some settings

_SHARED, _DIVIDED = PartitionSpec(), PartitionSpec(devices.AXIS)
_FOR_ONE_CORE: dict[str, Any] = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    # Level 3 unrolls a loop over 10 to 50 columns where it should vectorise it, at twice the cost.
    "xla_backend_optimization_level": 2,
}


_CALLBACK = re.compile(r"custom_call @\w*callback")


class Fingerprint(NamedTuple):
    """Digests that change with whatever is computed, the code and constants of a user's too."""

    training: str
    start: str = ""  # of the starting weights
    calls_back: bool = False  # to Python, whose answers no digest can know


class Order(NamedTuple):
    """A run to train, or with a `span` a part of one."""

    split: Split
    cell: Cell
    span: Span | None = None
    paused: State | None = None  # where the span before this one ended


def place(arrays: Any, runs: int | None = None) -> Any:
    """Send data to the devices that `runs` can keep busy, once for all that index into it."""
    return jax.device_put(arrays, NamedSharding(devices.local_mesh(runs), _SHARED))


@jax.jit
def _draw(model: Sealed[Model], seed: Any, example: Any) -> Params:
    return draw(model.open(), seed, example)


@jax.jit
def _begin(job: Sealed[Job], data: Examples, split: Split, start: Any) -> State:
    return as_words(begin(job.open().learner, split.prepared(data), split, as_keys(start))[1])


@functools.partial(jax.jit, static_argnums=(0, 1))
def _wave(mesh: Mesh, cells: int, job: Sealed[Job], data: Data, tiles: Any) -> Any:
    def train_tiles(job: Sealed[Job], data: Data, tiles: Any) -> Any:
        def train_cell(split: Split, start: Any, span: Span, settings: Cell, paused: State) -> Any:
            learner, *keeping = job.open()
            cell = Job(with_settings(learner, settings), *keeping)  # type: ignore[arg-type]
            return as_words(train(cell, *data, split, as_keys(start), span, as_keys(paused)))

        # Records stay (epoch, cell) as the scan stacks them: each transpose would be a kernel.
        axes = (1 if tiles[2] is None else 0), 0
        train_tile = jax.vmap(train_cell, (None, None, None, 0, 0), axes, axis_size=cells)
        if len(tiles[0].seed) > 1:
            return jax.vmap(train_tile)(*tiles)
        # Tracing a map over one tile would cost time, and leave axes of size 1 for XLA to copy.
        trained = train_tile(*jax.tree.map(lambda leaf: leaf[0], tiles))
        return jax.tree.map(lambda leaf: leaf[None], trained)

    if mesh.size == 1:
        return train_tiles(job, data, tiles)
    specs = _SHARED, _SHARED, _DIVIDED
    return jax.shard_map(
        train_tiles, mesh=mesh, in_specs=specs, out_specs=_DIVIDED, check_vma=False
    )(job, data, tiles)


class Program:
    """Trains orders `like` this one, whose cell holds floats alone, on data from `place`.

    Making one traces it, under this thread's JAX settings. The rest works from any thread.
    """

    def __init__(
        self,
        job: Job,
        data: Data,
        like: Order,
        demand: tiling.Demand,
        start: Any,
        trace_floats: bool,
    ) -> None:
        self._job, self._data, self._trace_floats = job, data, trace_floats
        self._shared = jax.tree.leaves(data)[0].sharding
        self._mesh, self._names = self._shared.mesh, list(like.cell)
        self._start_of: Callable[[Any], Any] = lambda seed: as_words(start)
        example, like_start = np.zeros(data[0].x.shape[1:], data[0].x.dtype), as_words(start)
        with sealed(job), sealed(job.learner.objective.model, trace_floats) as model:
            # Starting weights are a program of their own, which every rule shares.
            self._drawing = drawing = _draw.lower(model, like.split.seed, example)
            if start is None and not any(name.startswith("model") for name in self._names):
                ready = in_background(drawing.compile)  # one core compiles while the other traces
                self._start_of = lambda seed: ready.result()(model, seed, example)
                like_start = drawing.out_info
            self._like = like.split, like_start, _in_32_bits(like.span)
            self._unpaused = None
            if like.span is not None:
                with sealed(job, trace_floats) as whole:
                    state = _begin.eval_shape(whole, data[0], like.split, like_start)
                self._unpaused = jax.tree.map(lambda a: np.zeros(a.shape, a.dtype), state)
            weights = jax.tree.leaves(drawing.out_info)
            size = sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in weights)
            self._trace(tiling.plan(self._mesh, demand, size, isinstance(data[0].x, SparseRows)))

    def _trace(self, chosen: tiling.Tiling) -> None:
        self.tiling, self._wave_size = chosen, chosen.tiles * self._mesh.size
        self._divided = NamedSharding(self._mesh, _DIVIDED)
        block = {name: np.zeros(chosen.cells, float_type()) for name in self._names}
        self._fresh = jax.tree.map(lambda a: np.stack([a] * chosen.cells), self._unpaused)
        tiles = jax.tree.map(
            lambda a: jax.ShapeDtypeStruct(
                (self._wave_size, *a.shape), a.dtype, sharding=self._divided
            ),
            (*self._like, block, self._fresh),
        )
        with sealed(self._job, self._trace_floats) as job, local_precision():
            self._sealed = jax.device_put(job, self._shared)
            self._lowered = _wave.lower(self._mesh, chosen.cells, self._sealed, self._data, tiles)

    def fingerprint(self) -> Fingerprint:
        training, start = self._lowered.as_text(), self._drawing.as_text()
        weights = self._start_of(self._like[0].seed)
        calls_back = _CALLBACK.search(training + start) is not None
        return Fingerprint(_digest(training, self._sealed), _digest(start, weights), calls_back)

    def compile(self) -> None:
        self._compiled = self._lowered.compile(
            None if self.tiling.shares_kernels else _FOR_ONE_CORE
        )

    def bytes_needed(self) -> int:
        """On each device, for all the waves under way, beside the data."""
        use = self._compiled.memory_analysis()
        return (
            (use.temp_size_in_bytes + use.output_size_in_bytes) * self.tiling.threads if use else 0
        )

    @functools.cached_property
    def _within_memory(self) -> tiling.Tiling:
        while True:
            self.compile()
            excess = self.bytes_needed() / devices.memory_budget(self._mesh)
            if excess <= 1 or self.tiling.shrunk(excess) == self.tiling:
                return self.tiling
            self._trace(self.tiling.shrunk(excess))

    def _inputs(self, tile: Sequence[Order]) -> Any:
        """A short tile is filled up with repeats."""
        split, _, span, paused = tile[0]
        tile = [tile[place % len(tile)] for place in range(self.tiling.cells)]
        block = {n: np.array([order.cell[n] for order in tile], float_type()) for n in self._names}
        states = self._fresh if paused is None else _stacked([as_words(o.paused) for o in tile])
        return split, self._start_of(split.seed), _in_32_bits(span), block, states

    def _run_wave(self, tiles: Sequence[Sequence[Order]], keeps_weights: bool) -> list[Outcome]:
        inputs = list(map(self._inputs, tiles))
        inputs += inputs[-1:] * (self._wave_size - len(tiles))  # a short wave is filled up
        records, ends = jax.device_get(self._compiled(self._sealed, self._data, _stacked(inputs)))

        def of_tile(index: int) -> Outcome:
            span, runs = tiles[index][0].span, slice(len(tiles[index]))

            def by_run(leaf: np.ndarray) -> np.ndarray:
                if span is None:
                    return leaf[index].swapaxes(0, 1)[runs]
                return leaf[index, runs, slice(*span.finished_epochs)]

            end = jax.tree.map(lambda leaf: leaf[index, runs], ends)
            found = outcome(jax.tree.map(by_run, records), end)
            return found if keeps_weights else found._replace(params=None, state=None)

        return list(map(of_tile, range(len(tiles))))

    def run(
        self, orders: Sequence[Order], advance: Callable[[float], None], keeps_weights: bool
    ) -> Outcome:
        """Leaves are NumPy, with a row for each order. `advance` is told each wave's share.

        Orders with the very same split, and equal spans, share their batches.
        """
        width, together = self._within_memory.cells, defaultdict(list)
        for number, order in enumerate(orders):
            together[id(order.split), order.span].append(number)
        numbers = [tile for group in together.values() for tile in tiling.parts(group, width)]
        waves = tiling.parts([[orders[n] for n in tile] for tile in numbers], self._wave_size)
        done = []
        with pool(self.tiling.threads) as submit:
            for future in [submit(self._run_wave, wave, keeps_weights) for wave in waves]:
                done.extend(future.result())
                advance(1 / len(waves))
        places = np.argsort(np.concatenate(numbers))
        return jax.tree.map(lambda *leaves: np.concatenate(leaves)[places], *done)


def _digest(program: str, arrays: Any) -> str:
    digest = hashlib.sha256(program.encode())
    for leaf in jax.tree.leaves(as_words(arrays)):
        digest.update(np.asarray(leaf).tobytes())
    return digest.hexdigest()


def _in_32_bits(span: Span | None) -> Span | None:
    return span and Span(*map(np.int32, span[:-1]), np.bool_(span.observes))  # type: ignore[call-arg]


def _stacked(trees: Sequence[Any]) -> Any:
    if len(trees) == 1:
        return jax.tree.map(lambda leaf: np.asarray(leaf)[None], trees[0])
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)
