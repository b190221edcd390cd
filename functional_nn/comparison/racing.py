"""Racing settings: those that lag behind are stopped early.

It is gentle, since harsher races favour high rates. docs/studies.md has what it loses.
"""

import math
from collections.abc import Hashable, Sequence

import jax

from ..parallel.program import Order
from ..rules.rule import as_rule
from ..training.learner import Learner
from ..training.schedules import as_schedule
from ..training.state import State
from .metrics import Metric
from .scores import Record, setting_key
from .search import Space, preferences

# After each share of the epochs, the share of the field that goes on.
HEATS = {0.2: 0.5, 0.5: 0.25}
FEWEST = 2

_LEAST_EPOCHS = 5
# Below these, runs cost little, or gain more from sharing their batches than from stopping.
_LEAST_WEIGHTS, _LEAST_WORK = 2000, 1e9
_MOST_PAUSED_BYTES = 1 << 30


def pays(learner: Learner, space: Space, weights: int, work: int) -> bool:
    """For a dense network. The machine has no say, since it must not change a result.

    Under a schedule an early score says little, as the rate is yet to fall.
    """
    rules, schedules, epochs = (
        space.axes.get(name, [getattr(learner, name)]) for name in ("rule", "schedule", "epochs")
    )
    is_safe = all(as_rule(rule).ranks_early for rule in rules) and not any(
        map(as_schedule, schedules)
    )
    is_large = weights >= _LEAST_WEIGHTS and work >= _LEAST_WORK
    return is_safe and is_large and min(epochs) >= _LEAST_EPOCHS


def length_of(progress: float) -> float:
    """The share of the epochs in the heat that ends there."""
    return progress - max((end for end in HEATS if end < progress), default=0)


def share_of_grid() -> float:
    """That a race trains."""
    return sum(
        length_of(end) * on for end, on in zip([*HEATS, 1], [1, *HEATS.values()], strict=True)
    )


def epochs_by(progress: float, epochs: int) -> int:
    return math.ceil(progress * epochs - 1e-9)


def leaders(heat: Sequence[Record], field: int, metric: Metric) -> list[str]:
    """The keys of the settings that go on, after one cut's heat in a race of `field` settings."""
    count = max(FEWEST, math.ceil(HEATS[heat[0].progress] * field))
    return list(map(setting_key, preferences(heat, metric)[:count]))


class Pauses:
    """Runs between two heats. One that finds no room, or is interrupted, starts again."""

    def __init__(self) -> None:
        self._paused: dict[Hashable, tuple[int, State]] = {}

    def keep(self, run: Hashable, order: Order, state: State) -> None:
        assert order.span is not None
        size = sum(leaf.nbytes for leaf in jax.tree.leaves(state))
        if size * (len(self._paused) + 1) <= _MOST_PAUSED_BYTES:
            self._paused[run] = order.span.last, state

    def resumed(self, run: Hashable, order: Order) -> Order:
        assert order.span is not None
        steps, state = self._paused.pop(run, (0, None))
        if steps == order.span.last:  # with so few epochs that two heats end together
            return order
        return order._replace(span=order.span._replace(first=steps), paused=state)

    def clear(self) -> None:
        self._paused.clear()
