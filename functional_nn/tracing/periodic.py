"""Work that is done at only some steps, in a form whose period can be read from a trace."""

import re
from collections.abc import Callable
from typing import TypeVar

import jax
from jax import Array

T = TypeVar("T")


def periodically(period: int, step: Array, compute: Callable[[], T], otherwise: T) -> T:
    """`compute()` at every so many steps, from the first. Each step counts its share of it."""

    def choose(step: Array, otherwise: T) -> T:
        return jax.lax.cond(step % period == 0, compute, lambda: otherwise)

    choose.__name__ = f"every_{period}_steps"
    return jax.jit(choose)(step, otherwise)


def period_of(name: str) -> int:
    """Of a jitted function with this name. It is 1 unless `periodically` made the function."""
    found = re.fullmatch(r"every_(\d+)_steps", name)
    return int(found[1]) if found else 1
