"""Choosing where a model is cut into blocks, without changing its code."""

from collections.abc import Iterable
from dataclasses import dataclass

from jax import Array

from ..errors import InputError, require_count
from .adapters import as_model
from .model import Model, Params, apply_training, has_training_mode, require_model


@dataclass(frozen=True, init=False)
class WithCuts:
    """The same model with the same parameters, which the rules see as fewer and larger blocks.

    Args:
        model: any model.
        before: the blocks whose cuts stay, by the numbers that `fnn.summary` prints for `model`.

    Example:
        >>> model, x = fnn.models.WithCuts(fnn.mlp(8, 8, 3), before=[2]), jnp.ones((2, 5))
        >>> params = model.init(jax.random.key(0), x[0])
        >>> fnn.rules.blocks(fnn.Objective(model), params, x)
        [Block((5,) -> (8,): 0/w, 0/b, 2/w, 2/b), Block((8,) -> (3,): 4/w, 4/b)]
    """

    model: Model
    before: tuple[int, ...]

    def __init__(self, model: Model, before: Iterable[int]) -> None:
        require_model(model)
        if not (numbers := tuple(before) if isinstance(before, Iterable) else ()):
            raise InputError("before lists the blocks whose cuts stay, as in before=[2, 4].")
        for number in numbers:
            require_count("A block after a cut", number)
        object.__setattr__(self, "model", as_model(model))
        object.__setattr__(self, "before", tuple(map(int, numbers)))

    @property
    def has_training_mode(self) -> bool:
        return has_training_mode(self.model)

    def init(self, key: Array, x: Array) -> Params:
        return self.model.init(key, x)

    def apply(self, params: Params, x: Array) -> Array:
        return self.model.apply(params, x)

    def apply_training(
        self, params: Params, x: Array, weight: Array, key: Array
    ) -> tuple[Array, Params]:
        return apply_training(self.model, params, x, weight, key)
