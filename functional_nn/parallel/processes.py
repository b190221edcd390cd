"""Sharing a grid between machines that `jax.distributed` has joined.

Each process trains its part on its own devices, and only results cross the network.
"""

import json
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, TypeVar

import jax
import numpy as np
import safetensors.numpy
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ..errors import InputError

T = TypeVar("T")


def join(coordinator: str, processes: int, process_id: int) -> None:
    """Wait for the other processes. Process 0 listens, at `coordinator` alone."""
    host, _, port = coordinator.rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 2**16:
        raise InputError(f"Give the coordinator as HOST:PORT, not {coordinator!r}.")
    if not 0 <= process_id < processes:
        raise InputError(f"With {processes} processes, ids run from 0 to {processes - 1}.")
    # That service catches SIGTERM and leaves stopping to its caller, so the process would go on.
    jax.config.update("jax_enable_preemption_service", False)
    jax.distributed.initialize(
        coordinator,
        processes,
        process_id,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator,
    )


def is_first() -> bool:
    return jax.process_index() == 0


def _same(arrays: Any) -> Any:
    return arrays


def gather(tree: Any) -> Any:
    """Every process's arrays, stacked. Each lends one device, as their counts may differ."""
    firsts = {device.process_index: device for device in reversed(jax.devices())}
    mesh = Mesh(np.array([firsts[index] for index in sorted(firsts)]), "processes")
    divided = NamedSharding(mesh, PartitionSpec("processes"))

    def gathered(leaf: np.ndarray) -> np.ndarray:
        # As bytes, because JAX would round float64 to float32 on the way.
        raw = np.frombuffer(leaf.tobytes(), np.uint8)[None]
        spread = jax.make_array_from_process_local_data(divided, raw, (mesh.size, raw.size))
        whole = jax.jit(_same, out_shardings=NamedSharding(mesh, PartitionSpec()))(spread)
        return np.array(whole.addressable_data(0)).view(leaf.dtype).reshape(mesh.size, *leaf.shape)

    return jax.tree.map(gathered, tree)


def from_first(content: bytes) -> bytes:
    """The first process's bytes, in every process."""
    if jax.process_count() == 1:
        return content
    length = gather(np.array(len(content)))[0]
    sent = np.frombuffer(content, np.uint8) if is_first() else np.zeros(length, np.uint8)
    return gather(sent)[0].tobytes() if length else b""


def archive_from_first(arrays: dict[str, Any], description: Any) -> tuple[dict[str, Any], Any]:
    """Likewise named arrays, and what JSON can hold. A pickle could run a stranger's code."""
    if jax.process_count() == 1:
        return arrays, description
    content = safetensors.numpy.save({name: np.array(a, order="C") for name, a in arrays.items()})
    text = json.dumps(description).encode()
    return safetensors.numpy.load(from_first(content)), json.loads(from_first(text))


def all_agree(digest: str) -> bool:
    """Whether every process has the same digest."""
    everyone = gather(np.frombuffer(digest.encode(), np.uint8))
    return bool((everyone == everyone[0]).all())


def least(number: float) -> float:
    """The smallest that any process has, so that all of them decide alike."""
    return number if jax.process_count() == 1 else float(gather(np.array(float(number))).min())


def own(items: Sequence[T]) -> T:
    """This process's, of up to one for each. One that has none repeats the last."""
    return items[min(jax.process_index(), len(items) - 1)]


def from_each(tree: T) -> list[T]:
    """Every process's arrays, which have the same shapes."""
    if jax.process_count() == 1:
        return [tree]
    every = gather(tree)
    return [jax.tree.map(itemgetter(index), every) for index in range(jax.process_count())]
