"""The mark by which a model says where its blocks end."""

from collections.abc import Mapping
from typing import Any

from jax import Array
from jax.ad_checkpoint import checkpoint_name

_NAME = "functional_nn.cut"


def cut(x: Array) -> Array:
    """The identity, which marks the end of a block. A model that has marks is cut at those alone.

    Args:
        x: an array through which all the model's activities pass.

    Returns:
        `x`.

    Example:
        >>> model = fnn.Sequential([fnn.mlp(8, 8), fnn.models.cut, fnn.mlp(8, 3)])
        >>> x = jnp.ones((2, 5))
        >>> params = model.init(jax.random.key(0), x[0])
        >>> [block.paths for block in fnn.rules.blocks(fnn.Objective(model), params, x)]
        [['0/w', '0/b', '2/w', '2/b'], ['4/w', '4/b', '6/w', '6/b']]
    """
    return checkpoint_name(x, _NAME)


def is_mark(primitive: str, settings: Mapping[str, Any]) -> bool:
    return primitive == "name" and settings["name"] == _NAME
