"""A function with the same results, in the operations that XLA runs fastest on a CPU."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import jax

from ..tracing.rewriting import Rewrite
from . import convolutions
from .options import WITH_FEW_KERNELS, WITHOUT_LIBRARY_CALLS, CompilerOptions, is_on_cpu
from .small_loops import as_one_kernel
from .sparse_weights import columns_first

T = TypeVar("T")


def for_cpu(function: Callable[[], T], options: CompilerOptions) -> T:
    """`function()`, inside a program that is compiled with these options."""
    if not is_on_cpu() or jax.config.values["jax_disable_jit"]:
        return function()
    operations = dict(convolutions.OPERATIONS)
    if set(WITHOUT_LIBRARY_CALLS) <= set(options):
        operations["while"] = as_one_kernel
    # Under `jit` it is one equation, which costs nothing to replay if it needs no change.
    jaxpr, shapes = jax.make_jaxpr(jax.jit(function), return_shape=True)()
    if set(WITH_FEW_KERNELS) <= set(options) and (rewrite := columns_first(jaxpr)):
        jaxpr = jax.make_jaxpr(partial(rewrite, jaxpr, ()))()
    return jax.tree.unflatten(jax.tree.structure(shapes), Rewrite(operations)(jaxpr, ()))
