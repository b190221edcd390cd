"""Convolutions and max pools, in the forms that XLA runs fast on a CPU."""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax


def channels_last(x: Array, kernel: Array, *, dimension_numbers: Any, **rest: Any) -> Array | None:
    """The same convolution, in the one layout for which XLA calls its fast library.

    XLA transposes to that layout by itself, but not inside a loop. There any other layout, as every
    gradient has, is 10 to 30 times slower.
    """
    of_x, of_kernel, of_result = dimension_numbers
    image = (0, x.ndim - 1, *range(1, x.ndim - 1))
    wanted = lax.ConvDimensionNumbers(image, (x.ndim - 1, x.ndim - 2, *range(x.ndim - 2)), image)
    if dimension_numbers == wanted:
        return None
    result = lax.conv_general_dilated_p.bind(
        x.transpose(of_x[0], *of_x[2:], of_x[1]),
        kernel.transpose(*of_kernel[2:], of_kernel[1], of_kernel[0]),
        dimension_numbers=wanted,
        **rest,
    )
    return result.transpose(np.argsort([of_result[0], *of_result[2:], of_result[1]]))


def max_pool_gradient(
    error: Array,
    x: Array,
    *,
    select_prim: Any,
    window_dimensions: tuple[int, ...],
    window_strides: tuple[int, ...],
    padding: Any,
) -> Array | None:
    """Where windows tile the image, each one's error goes to its first maximum, as in XLA.

    XLA's own operation visits one number at a time, and takes a third of a small network's step.
    """
    if select_prim is not lax.ge_p or window_dimensions != window_strides or np.any(padding):
        return None
    pairs = list(zip(error.shape, window_dimensions, strict=True))
    covered = [count * size for count, size in pairs]
    windows = lax.slice(x, [0] * x.ndim, covered).reshape([n for pair in pairs for n in pair])
    within, size = tuple(range(1, windows.ndim, 2)), math.prod(window_dimensions)
    places = jnp.arange(size).reshape([n for side in window_dimensions for n in (1, side)])
    is_largest = windows == windows.max(within, keepdims=True)
    first = jnp.where(is_largest, places, size).min(within, keepdims=True)
    spread = jnp.where(places == first, jnp.expand_dims(error, within), 0).reshape(covered)
    return jnp.pad(spread, [(0, side - used) for side, used in zip(x.shape, covered, strict=True)])


OPERATIONS: dict[str, Callable[..., Any]] = {
    "conv_general_dilated": channels_last,
    "select_and_scatter_add": max_pool_gradient,
}
