"""Learning rates that depend on the length of the run."""

from collections.abc import Callable
from typing import TypeAlias

import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from ..errors import InputError, require_fraction, unknown

Schedule: TypeAlias = Callable[..., optax.Schedule]  # It takes the rate and the steps.


def cosine(rate: ArrayLike, steps: int, warmup: float = 0.05) -> optax.Schedule:
    """A straight rise to `rate`, then half a cosine down to 0. Pass it as `schedule="cosine"`.

    Args:
        rate: the peak.
        steps: how many the run takes. `fit` supplies this and `rate`.
        warmup: the share of the steps that the rise takes, rounded down.

    Returns:
        The rate as a function of the step.

    Example:
        >>> [round(float(fnn.cosine(2.0, 100, warmup=0.2)(step)), 3) for step in (10, 20, 60, 100)]
        [1.0, 2.0, 1.0, 0.0]
    """
    require_fraction("warmup", warmup)

    # Written out, because optax's own tests its peak in Python, so that it cannot be traced.
    def rate_at(step: ArrayLike) -> Array:
        step, rising = jnp.asarray(step, float), jnp.floor(warmup * steps + 1e-4)
        fallen = jnp.minimum((step - rising) / (steps - rising), 1)
        falling = (1 + jnp.cos(jnp.pi * fallen)) / 2
        return jnp.where(step < rising, step / jnp.maximum(rising, 1), falling) * rate

    return rate_at


def as_schedule(schedule: str | Schedule | None) -> Schedule | None:
    named = {"constant": None, "cosine": cosine}
    if isinstance(schedule, str):
        if schedule not in named:
            raise unknown("schedule", schedule, named)
        return named[schedule]
    if schedule is not None and not callable(schedule):
        raise InputError(f"A schedule is a name or a function (rate, steps), not {schedule!r}.")
    return schedule
