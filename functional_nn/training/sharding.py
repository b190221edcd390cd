"""Spreading each batch of one run over the devices of a JAX mesh."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

_AXIS = "functional_nn_batch"


@contextmanager
def over_mesh(x: Any) -> Iterator[None]:
    """Train on the devices that `x` is sharded over, or else on those of `jax.set_mesh`."""
    devices: list[Any] = [s.device for s in x.addressable_shards] if isinstance(x, Array) else []
    if len(devices) < 2 and not (mesh := jax.sharding.get_mesh()).empty:
        devices = list(mesh.devices.flat)
    elif len(devices) < 2:
        yield
        return
    # On a mesh of our own, the compiler and not the user's types decides where the rest lies.
    with jax.set_mesh(Mesh(np.array(devices), _AXIS)):
        yield


def _is_spreading() -> bool:
    return _AXIS in jax.sharding.get_abstract_mesh().axis_names


def on_devices(arrays: Any) -> Any:
    """Each device gets a whole copy, so that any of them can gather any row."""
    copies = NamedSharding(jax.sharding.get_mesh(), PartitionSpec()) if _is_spreading() else None
    return jax.device_put(arrays, copies)


def spread(rows: Array) -> Array:
    """The compiler follows these row numbers through the step, and sums the devices' gradients."""
    return jax.lax.with_sharding_constraint(rows, PartitionSpec(_AXIS)) if _is_spreading() else rows
