"""The devices of this process."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import jax

from ..errors import InputError, unknown
from ..precision import float_type

_HOST_BUDGET = 2 << 30
_EXTRAS = {"cpu": "", "gpu": "cuda", "tpu": "tpu"}
_PRECISIONS = ("float32", "tensorfloat32", "bfloat16")


@contextmanager
def using(device: str | None, precision: str | None) -> Iterator[None]:
    """Set JAX's own switches for the kind of device and the precision of products."""
    with ExitStack() as stack:
        if device is not None:
            _require_device(device)
            stack.enter_context(jax.default_device(device))
        if precision is not None:
            if precision not in _PRECISIONS:
                raise unknown("precision", precision, _PRECISIONS)
            stack.enter_context(jax.default_matmul_precision(precision))
        yield


def _require_device(device: str) -> None:
    if device not in _EXTRAS:
        raise unknown("device", device, _EXTRAS)
    try:
        jax.local_devices(backend=device)
    except RuntimeError as error:
        raise InputError(
            f"JAX finds no {device.upper()}. On a machine that has one, run this in the "
            f'functional_nn checkout: pip install ".[{_EXTRAS[device]}]"'
        ) from error


def local_devices() -> list[Any]:
    """This process's devices, or those that `jax.default_device` names."""
    chosen = jax.default_device.value
    return jax.local_devices(backend=chosen) if isinstance(chosen, str | None) else [chosen]


def is_cpu(device: Any) -> bool:
    return device.platform == "cpu"


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def memory_budget(device: Any) -> int:
    """The bytes that the runs on one device may take at a time, beside the data."""
    stats = device.memory_stats()
    return stats["bytes_limit"] // 2 if stats else _HOST_BUDGET // len(local_devices())


@contextmanager
def in_float64() -> Iterator[None]:
    """On the CPU, since a TPU only imitates float64; but JAX may have been started without one."""
    try:
        device = jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        device = jax.local_devices()[0]
    with jax.enable_x64(True), jax.default_device(device):
        yield


def _true_precision(device: Any) -> str:
    """What `jax.lax.Precision` says that this device makes of the precision that was asked for."""
    asked = jax.default_matmul_precision.value or "float32"
    if device.platform == "cpu" or asked in ("float32", "highest"):
        return "float32"
    if asked.isupper():  # One of JAX's dot algorithms runs as named, or not at all.
        return asked
    if device.platform == "tpu":
        return "bfloat16" if asked in ("bfloat16", "default") else "three passes of bfloat16"
    generation = str(getattr(device, "compute_capability", "8")).partition(".")[0]
    return "float32" if generation.isdigit() and int(generation) < 8 else "tensorfloat32"


def described() -> dict[str, Any]:
    """What a result was computed on."""
    found = local_devices()
    return {
        "platform": found[0].platform,
        "kind": found[0].device_kind,
        "count": len(found),
        "processes": jax.process_count(),
        "dtype": float_type().name,
        "precision": _true_precision(found[0]),
    }
