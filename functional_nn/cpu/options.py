"""Options for XLA's CPU compiler. Those that this release of it does not know are left out."""

import functools
from typing import Any

import jax

CompilerOptions = tuple[tuple[str, Any], ...]

_WITHOUT_PASS = "xla_disable_hlo_passes"

FOR_ONE_CORE: CompilerOptions = (
    (_WITHOUT_PASS, "cpu-parallel-task-assigner"),
    # Level 3 unrolls a loop over 10 to 50 columns where it should vectorise it, at twice the cost.
    ("xla_backend_optimization_level", 2),
)
# It compiles in a quarter of the time, which pays for a program that has little to compute.
UNOPTIMISED: CompilerOptions = (
    ("xla_backend_optimization_level", 0),
    ("xla_cpu_use_fusion_emitters", False),
)
WITHOUT_LIBRARY_CALLS: CompilerOptions = (("xla_cpu_experimental_ynn_fusion_type", ""),)
# Beyond eight kernels a step is scheduled as a graph, which doubles the time of a short one. These
# keep a sum in one kernel, and save the copies of a loop's counters.
WITH_FEW_KERNELS: CompilerOptions = (
    (_WITHOUT_PASS, "tree_reduction_rewriter"),
    ("xla_cpu_copy_insertion_use_region_analysis", True),
    ("xla_cpu_prefer_vector_width", 512),
)


def is_on_cpu() -> bool:
    """Whether JAX would now compile for one."""
    chosen = jax.default_device.value or jax.default_backend()
    return getattr(chosen, "platform", chosen) == "cpu"


def known(options: CompilerOptions) -> CompilerOptions:
    return tuple(filter(_is_known, options)) if is_on_cpu() else ()


def as_dict(options: CompilerOptions) -> dict[str, Any] | None:
    """As JAX takes them. Of two values for one option the later counts, but passes add up."""
    passes = [value for name, value in options if name == _WITHOUT_PASS]
    return dict([*options, *[(_WITHOUT_PASS, ",".join(passes))] * bool(passes)]) or None


@functools.cache
def _is_known(option: tuple[str, Any]) -> bool:
    try:
        jax.jit(lambda: None).lower().compile(dict([option]))
    except jax.errors.JaxRuntimeError:
        return False
    return True
