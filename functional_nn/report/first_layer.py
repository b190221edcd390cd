"""`filters.png`, for a model whose first weights look at an image."""

import math
from functools import partial

import jax

from .. import plots
from ..models import Conv, Dense, Sequential
from ..trained.network import Network
from .pictures import Drawings


def of_images(network: Network, shape: tuple[int, ...]) -> Drawings:
    """Nothing for a table or a signal, or for a first layer that is neither Dense nor Conv."""
    is_image = len(shape) in (2, 3) and min(shape[:2]) > 1
    if not (is_image and isinstance(network.model, Sequential)):
        return {}
    for layer, weights in zip(network.model.layers, network.params, strict=True):
        sees_all_pixels = isinstance(layer, Dense) and weights["w"].shape[1] == math.prod(shape)
        if sees_all_pixels or isinstance(layer, Conv):
            return {"filters.png": partial(plots.filters, network.params, shape)}
        if jax.tree.leaves(weights):
            break
    return {}
