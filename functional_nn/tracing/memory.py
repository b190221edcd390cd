"""The memory that a trace needs, whichever device and compiler run it."""

from typing import Any

from jax.extend.core import Var, jaxprs_in_params

from .flops import needed_equations


def peak_bytes(jaxpr: Any) -> int:
    """The most that is held at once, if each array is freed after its last use.

    A compiler that fuses operations needs less, so this compares methods and is no exact size.
    """
    jaxpr = getattr(jaxpr, "jaxpr", jaxpr)
    live = {variable for variable in jaxpr.outvars if isinstance(variable, Var)}
    held = peak = _bytes(live)
    for equation, _ in reversed(needed_equations(jaxpr)):
        inputs = {variable for variable in equation.invars if isinstance(variable, Var)}
        outputs = live.intersection(equation.outvars)
        # An inner trace's own arguments and results are counted out here.
        inner = (
            peak_bytes(each) - _bytes([*each.invars, *each.outvars])
            for each in jaxprs_in_params(equation.params)
        )
        held += _bytes(inputs - live)
        peak = max(peak, held + max([0, *inner]))
        held -= _bytes(outputs)
        live |= inputs
        live -= outputs
    return peak


def _bytes(variables: Any) -> int:
    arrays = (variable.aval for variable in variables if hasattr(variable.aval, "dtype"))
    return sum(array.size * array.dtype.itemsize for array in arrays)
