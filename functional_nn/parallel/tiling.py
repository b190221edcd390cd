"""Cutting a grid of splits by cells into calls.

A tile is one split with a block of cells. Its runs share their batches, so a layer is one matrix
product. A wave is the tiles that one call takes, spread over the devices.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from jax.sharding import Mesh

from . import devices

T = TypeVar("T")

# On a CPU, more cells in a tile gain nothing once their weights have left the cache.
_CPU_TILE_BYTES = 1 << 19
# A step on sparse rows touches few of the weights.
_CPU_SPARSE_TILE_BYTES = 1 << 22
# A first guess at optimizer state, gradients and activities; the compiler then gives the truth.
_COPIES_OF_WEIGHTS = 16


class Demand(NamedTuple):
    """How many runs a program will usually be given at once."""

    splits: int
    cells: int  # on each split

    def shared_by(self, processes: int) -> "Demand":
        runs = math.ceil(self.splits * self.cells / processes)
        return Demand(math.ceil(runs / self.cells), min(self.cells, runs))


class Tiling(NamedTuple):
    cells: int  # in a tile
    tiles: int  # on one device, in one wave
    threads: int  # waves under way at once
    shares_kernels: bool = True  # whether XLA may divide one operation among a CPU's cores

    def shrunk(self, factor: float) -> "Tiling":
        """One that takes about `factor` times less memory, or this one if none is smaller."""
        for name in ("tiles", "cells", "threads"):
            if (count := getattr(self, name)) > 1:
                fewer: dict[str, Any] = {name: max(1, int(count / factor))}
                return self._replace(**fewer)
        return self


def _even_part(total: int, most: int) -> int:
    """The size of equal parts of `total` that are no larger than `most`."""
    return math.ceil(total / math.ceil(total / max(1, most)))


def parts(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[first : first + size] for first in range(0, len(items), size)]


def plan(mesh: Mesh, demand: Demand, weight_bytes: int, is_sparse: bool = False) -> Tiling:
    cpu, (splits, cells) = devices.is_cpu(mesh), demand
    # A scan of small steps keeps one core busy, so each core is sent waves of its own.
    threads = max(1, devices.cores() // mesh.size) if cpu else 1
    workers = threads * mesh.size
    cached = _CPU_SPARSE_TILE_BYTES if is_sparse else _CPU_TILE_BYTES
    room = cached if cpu else devices.memory_budget(mesh) // _COPIES_OF_WEIGHTS
    runs = room // max(1, weight_bytes)
    block = _even_part(cells, min(runs, math.ceil(cells / math.ceil(workers / splits))))
    if cpu:  # whose batched products are several times slower than plain ones
        # Sharing costs more than it gives if every core has a wave, or a step is a few gathers.
        is_busy = splits * math.ceil(cells / block) >= workers
        return Tiling(block, 1, threads, shares_kernels=not (is_busy or is_sparse))
    tiles = math.ceil(splits * math.ceil(cells / block) / workers)
    return Tiling(block, _even_part(tiles, runs // block), threads)
