"""Counting the arithmetic of a trace. XLA's own count takes a loop's body only once."""

import math
from typing import Any

from jax.extend.core import JaxprEqn, jaxprs_in_params

# These copy or label numbers, and compute none.
MOVING = frozenset(
    {"broadcast_in_dim", "concatenate", "convert_element_type", "copy", "dynamic_slice"}
    | {"dynamic_update_slice", "gather", "iota", "name", "pad", "reshape", "rev", "slice", "split"}
    | {"squeeze", "stack", "stop_gradient", "tile", "transpose", "unstack"}
)


def count_flops(jaxpr: Any) -> int:
    """A product counts two for each term, and any other operation one for each number.

    A scan counts at every step, and a branch as its dearest. A `while_loop` counts once, since its
    length is not in the trace.
    """
    return sum(map(_of_equation, jaxpr.eqns))


def _of_equation(equation: JaxprEqn) -> int:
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
    if inner := list(map(count_flops, jaxprs_in_params(settings))):
        return max(inner) if name == "cond" else sum(inner) * settings.get("length", 1)
    return (
        0 if name in MOVING else max((getattr(a, "size", 0) for a in inputs + outputs), default=0)
    )
