"""A first layer's weights, drawn as the images that its neurons respond to."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..data.spelling import counted
from ..errors import InputError, require_count
from ..models import Params
from ..rules.positions import by_position
from . import canvas


def filters(
    params: Params,
    shape: Sequence[int] | None = None,
    *,
    most: int = 64,
    ax: Axes | None = None,
    figure: Figure | None = None,
) -> Axes:
    """Draw the weights of each neuron or channel of the first layer as an image.

    Each is scaled by its own largest weight. Red is positive and blue negative. Three channels
    are drawn as colours about grey, and any other number side by side.

    Args:
        params: of a `Sequential` whose first weights are Dense or Conv, such as `run.params`.
        shape: an image's (height, width) or (height, width, channels), for a Dense layer. If
            None, a grey square.
        most: how many filters to draw, from the first.
        ax: axes to draw on, in place of `figure`.
        figure: an empty figure to fill and resize; a new pyplot figure if None.

    Returns:
        The axes, which hold all the filters as one image.

    Example:
        >>> params = fnn.mlp(6, 10).init(jax.random.key(0), jnp.zeros(64))
        >>> fnn.plots.filters(params, figure=fnn.plots.style.figure()).get_title(loc="left")
        '6 filters of 8 x 8'
    """
    require_count("most", most)
    images = _first_layer(params, shape)
    count, height, width, channels = images.shape
    images = images[:most]
    largest = np.abs(images).max(axis=(1, 2, 3), keepdims=True)
    images = images / np.where(largest > 0, largest, 1)
    if ax is None:
        ax = canvas.single(figure, 3.9)[1]
    if channels == 3:
        ax.imshow(np.nan_to_num((_tiled(images) + 1) / 2, nan=1), interpolation="nearest")
    else:
        abreast = np.concatenate(np.split(images, channels, axis=3), axis=2)
        ax.imshow(_tiled(abreast)[..., 0], "RdBu_r", vmin=-1, vmax=1, interpolation="nearest")
    ax.set_axis_off()
    part = f"{len(images)} of " if len(images) < count else ""
    canvas.title(ax, f"{part}{counted(count, 'filter')} of {height} x {width}")
    return ax


def _first_layer(params: Params, shape: Sequence[int] | None) -> np.ndarray:
    """Its weights as (filters, height, width, channels)."""
    layers = (layer for layer in by_position(params) if isinstance(layer, dict))
    first = next((layer for layer in layers if "w" in layer), None)
    if first is None or np.ndim(first["w"]) not in (2, 4):
        raise InputError("Pass one model's weights with a Dense or Conv layer, such as run.params.")
    w = np.asarray(first["w"], float)
    if not np.isfinite(w).all():
        raise InputError("These weights are not finite: the run diverged. Lower its learning rate.")
    if w.ndim == 4:
        return w
    inputs = w.shape[1]
    shape = (math.isqrt(inputs),) * 2 if shape is None else tuple(shape)
    if len(shape) not in (2, 3) or min(shape) < 1 or math.prod(shape) != inputs:
        raise InputError(
            f"The first layer has {inputs} inputs, which are no image of shape {shape}. Pass "
            "shape=(height, width) or (height, width, channels)."
        )
    return w.reshape(len(w), *shape[:2], -1)


def _tiled(images: np.ndarray) -> np.ndarray:
    """In a grid that is about square, with gaps of NaN."""
    count, height, width, channels = images.shape
    columns = min(count, math.ceil(math.sqrt(count * height / width)))
    rows = math.ceil(count / columns)
    grid = np.full((rows, height + 1, columns, width + 1, channels), np.nan)
    for index, image in enumerate(images):
        grid[index // columns, :-1, index % columns, :-1] = image
    return grid.reshape(rows * (height + 1), -1, channels)[:-1, :-1]
