"""Compiling a loop of tiny steps as one kernel, where XLA would call one for each operation."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jax.experimental import scheduling_groups

from ..tracing.flops import MOVING, count_flops
from ..tracing.jaxprs import equations_in

# One kernel has no fast matrix product, and beyond this that costs more than the calls.
_MOST_FLOPS = 60_000
# XLA aborts on a kernel that scatters, sorts or calls a library, so only these are let in.
_PLAIN = MOVING | {
    *("abs", "add", "add_any", "div", "max", "min", "mul", "neg", "rem", "sign", "square", "sub"),
    *("exp", "expm1", "integer_pow", "log", "log1p", "logistic", "pow", "rsqrt", "sqrt", "tanh"),
    *("and", "clamp", "eq", "ge", "gt", "is_finite", "le", "lt", "ne", "not", "or", "select_n"),
    *("argmax", "argmin", "reduce_and", "reduce_max", "reduce_min", "reduce_or", "reduce_sum"),
    *("random_bits", "random_fold_in", "random_seed", "random_split", "random_wrap"),
    *("bitcast_convert_type", "erf_inv", "floor", "shift_right_logical", "dot_general"),
    *("cond", "custom_jvp_call", "jit", "scan", "while"),
}


def _is_plain(equation: Any) -> bool:
    types = {variable.aval.dtype.name for variable in equation.invars}
    is_product = equation.primitive.name == "dot_general"
    return types in ({"float32"}, {"float64"}) if is_product else equation.primitive.name in _PLAIN


def as_one_kernel(*inputs: Array, body_jaxpr: Any, **rest: Any) -> Sequence[Array] | None:
    """A `while`, with the mark that XLA gives by itself to loops over less than a kilobyte.

    Its program must be compiled `WITHOUT_LIBRARY_CALLS`.
    """
    marked = getattr(scheduling_groups, "xla_metadata_call", None)  # It is experimental.
    is_plain = all(map(_is_plain, equations_in(body_jaxpr, rest["cond_jaxpr"])))
    if marked is None or not is_plain or count_flops(body_jaxpr) > _MOST_FLOPS:
        return None

    def loop(*inputs: Array) -> Any:
        return lax.while_p.bind(*inputs, body_jaxpr=body_jaxpr, **rest), inputs

    # XLA also aborts on a kernel with an unused argument. So all are returned, and the barrier
    # keeps JAX from dropping them.
    kernel = marked(loop, xla_cpu_small_call="true", inlineable="false")
    return lax.optimization_barrier(kernel(*map(jnp.asarray, inputs)))[0]
