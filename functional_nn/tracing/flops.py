"""Counting the arithmetic of a trace. XLA's own count takes a loop's body only once."""

import math
from collections.abc import Sequence
from typing import Any

from jax.extend.core import JaxprEqn, jaxprs_in_params

from .periodic import period_of

# These copy or label numbers, and compute none.
MOVING = frozenset(
    {"broadcast_in_dim", "concatenate", "convert_element_type", "copy", "dynamic_slice"}
    | {"dynamic_update_slice", "gather", "iota", "name", "pad", "reshape", "rev", "slice", "split"}
    | {"squeeze", "stack", "stop_gradient", "tile", "transpose", "unstack"}
)
# For each number of the matrix and each of its rows, after Golub and Van Loan.
_DECOMPOSING = {"cholesky": 1 / 3, "lu": 2 / 3, "qr": 4 / 3, "geqrf": 4 / 3, "eigh": 9, "svd": 21}


def needed_equations(
    jaxpr: Any, used: Sequence[bool] | None = None
) -> list[tuple[JaxprEqn, list[bool]]]:
    """The equations that its `used` results need, each with which of its own are used."""
    results = getattr(jaxpr, "jaxpr", jaxpr).outvars
    live = {
        id(v) for v, is_used in zip(results, used or [True] * len(results), strict=True) if is_used
    }
    found = []
    for equation in reversed(jaxpr.eqns):
        if any(own := [id(variable) in live for variable in equation.outvars]):
            found.append((equation, own))
            live.update(map(id, equation.invars))
    return found[::-1]


def count_flops(jaxpr: Any, used: Sequence[bool] | None = None) -> int:
    """A product counts two for each term, and any other operation one for each number.

    What no result needs counts nothing. A scan counts at every step, and a branch as its dearest.
    A `while_loop` counts once, since its length is not in the trace.
    """
    return sum(_of_equation(*pair) for pair in needed_equations(jaxpr, used))


def _of_equation(equation: JaxprEqn, used: list[bool]) -> int:
    name, settings = equation.primitive.name, equation.params
    inputs: list[Any] = [variable.aval for variable in equation.invars]
    outputs: list[Any] = [variable.aval for variable in equation.outvars]
    if name.startswith("scatter"):
        return inputs[2].size
    if name == "dot_general":
        summed = settings["dimension_numbers"][0][0]
        return 2 * outputs[0].size * math.prod(inputs[0].shape[axis] for axis in summed)
    if name == "conv_general_dilated":
        filters = inputs[1].shape[settings["dimension_numbers"].rhs_spec[0]]
        # The gradient of a strided convolution spreads its operands out, with nothing between.
        return (
            2 * outputs[0].size * inputs[1].size // filters // math.prod(settings["lhs_dilation"])
        )
    if name in _DECOMPOSING:
        return round(_DECOMPOSING[name] * inputs[0].size * min(inputs[0].shape[-2:]))
    if name == "triangular_solve":
        return inputs[0].shape[-1] * outputs[0].size
    if name == "custom_linear_solve":
        return count_flops(settings["jaxprs"].solve)
    if name == "jit":
        return count_flops(settings["jaxpr"], used) // period_of(settings["name"])
    if inner := list(map(count_flops, jaxprs_in_params(settings))):
        return max(inner) if name == "cond" else sum(inner) * settings.get("length", 1)
    return (
        0 if name in MOVING else max((getattr(a, "size", 0) for a in inputs + outputs), default=0)
    )
