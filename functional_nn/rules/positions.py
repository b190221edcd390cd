"""A `Sequential`'s parameters by the position of their layer.

A layer's position is its index in the `Sequential`. The layers of a `Residual` are counted in its
place, the body and then the shortcut.
"""

from collections.abc import Mapping

import jax
from jax import Array

from ..models import Params


def _is_one_layers(params: Params) -> bool:
    return not (type(params) is tuple and params)


def by_position(params: Params) -> list[Params]:
    """Each layer's parameters."""
    return jax.tree.leaves(params, is_leaf=_is_one_layers)


def replaced(params: Params, changes: Mapping[int, Params]) -> Params:
    """`params`, with other parameters for the layers at some positions."""
    layers, structure = jax.tree.flatten(params, is_leaf=_is_one_layers)
    return jax.tree.unflatten(structure, [changes.get(i, old) for i, old in enumerate(layers)])


def weighted(params: Params) -> list[int]:
    """The positions of the layers that have parameters."""
    return [index for index, layer in enumerate(by_position(params)) if jax.tree.leaves(layer)]


def matrices(params: Params) -> dict[int, Array]:
    """W by position, for the layers that have one. Normalisation has none."""
    layers = enumerate(by_position(params))
    return {i: layer["w"] for i, layer in layers if isinstance(layer, dict) and "w" in layer}
