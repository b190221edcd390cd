"""Random changes to training examples. Each is a pure function `(key, x) -> x` of one example."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array

from ..errors import InputError, unknown

Augmentation: TypeAlias = Callable[[Array, Array], Array]


def _require_image(name: str, x: Array) -> None:
    if x.ndim not in (2, 3):
        raise InputError(
            f"{name} takes images of shape (height, width) or (height, width, channels), and these "
            f"examples have the shape {x.shape}. Give x as (rows, height, width)."
        )


def flip(key: Array, x: Array) -> Array:
    """Mirrors half of the images from left to right."""
    _require_image("flip", x)
    return jnp.where(jax.random.bernoulli(key), x[:, ::-1], x)


def flip_vertical(key: Array, x: Array) -> Array:
    """Mirrors half of the images from top to bottom."""
    _require_image("flip-vertical", x)
    return jnp.where(jax.random.bernoulli(key), x[::-1], x)


def shift(key: Array, x: Array, most: float = 0.1) -> Array:
    """Moves an image by whole pixels, up to `most` of each side or one pixel. Edges repeat."""
    _require_image("shift", x)
    sides = jnp.array(x.shape[:2])
    reach = jnp.maximum(jnp.floor(most * sides), most > 0).astype(int)
    down, right = jax.random.randint(key, (2,), -reach, reach + 1)
    x = jnp.take(x, jnp.arange(x.shape[0]) - down, axis=0, mode="clip")
    return jnp.take(x, jnp.arange(x.shape[1]) - right, axis=1, mode="clip")


NAMED: dict[str, Any] = {"flip": flip, "flip-vertical": flip_vertical, "shift": shift, "none": None}


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _InTurn:
    functions: tuple[Augmentation, ...]

    def __call__(self, key: Array, x: Array) -> Array:
        for number, function in enumerate(self.functions):
            x = function(jax.random.fold_in(key, number), x)
        return x


def as_augmentation(given: Any) -> Augmentation | None:
    """From a function, names between commas, or a list of either."""
    if given is None or callable(given):
        return given
    items = given.split(",") if isinstance(given, str) else given
    if not isinstance(items, Sequence) or not all(isinstance(i, str) or callable(i) for i in items):
        raise InputError(f"augment takes names or a function (key, x) -> x, not {given!r}.")
    functions: list[Any] = []
    for item in items:
        name = item.strip().casefold().replace("_", "-") if isinstance(item, str) else None
        if name is not None and name not in NAMED:
            raise unknown("augmentation", item, NAMED)
        functions += filter(None, [item if name is None else NAMED[name]])
    return _InTurn(tuple(functions)) if functions[1:] else next(iter(functions), None)


class Units(NamedTuple):
    """A stored example is `x * scale + offset` as its user gave it. Both have its own shape."""

    offset: Any
    scale: Any


def applied(function: Augmentation, key: Array, x: Array) -> Array:
    try:
        changed = jnp.asarray(function(key, x))
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        # A setting that is tested in Python is traced again as a constant.
        if isinstance(error, jax.errors.ConcretizationTypeError):
            raise
        raise InputError(
            f"augment is called as augment(key, x) on one example, and must compute with jax.numpy "
            f"and return it. This one failed: {error}"
        ) from error
    if changed.shape != x.shape:
        raise InputError(
            f"augment must keep an example's shape {x.shape}, and gave {changed.shape}."
        )
    return changed


def augmented(function: Augmentation, key: Array, x: Any, units: Units | None) -> Array:
    """A batch. A row's key depends only on its place, so that padding changes nothing."""
    if not isinstance(x, jax.Array):
        raise InputError("augment takes dense examples, and these are sparse. Pass x.toarray().")

    def of_example(place: Array, stored: Array) -> Array:
        given = stored
        if units is not None:
            given = stored.reshape(units.offset.shape) * units.scale + units.offset
        changed = applied(function, jax.random.fold_in(key, place), given)
        if units is None:
            return changed
        # A value that is left alone keeps the digits that the way there and back would lose.
        restored = ((changed - units.offset) / units.scale).astype(stored.dtype)
        return jnp.where(
            (changed == given).reshape(stored.shape), stored, restored.reshape(stored.shape)
        )

    return jax.vmap(of_example)(jnp.arange(len(x)), x)
