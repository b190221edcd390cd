"""The settings of a comparison, with the defaults that depend on the table."""

import math
from dataclasses import dataclass, replace
from typing import Any

from ..errors import InputError, is_amount, numbers_in, require_count
from ..trained.network import activation_name
from ..training.checks import rates_of, seed_of
from ..training.schedules import as_schedule
from .listing import listed
from .metrics import metric_named

_COUNTS = {
    "folds": (2, 100),
    "repeats": (1, 100),
    "seeds": (1, 1000),
    "budget": (1, 1000),
    "epochs": (1, 100_000),
    "batch_size": (1, math.inf),
}

# Rows, at most, and what a table of that size gets.
_REPEATS = ((2_000, 5), (5_000, 3), (10_000, 2), (math.inf, 1))
_BATCH_SIZES = ((20_000, 32), (200_000, 128), (math.inf, 512))
# A small table needs a least number of steps: its epochs are only a few steps long.
_LEAST_STEPS, _LEAST_STEPS_OF_NETWORKS, _LEAST_EPOCHS = 1000, 2500, 10


@dataclass(frozen=True)
class Settings:
    """0 for a count, or "" for a name, stands for what suits the table."""

    hidden: tuple[int, ...] = ()
    activation: str = "tanh"
    metric: str = ""
    split: str = ""
    folds: int = 5
    repeats: int = 0
    seeds: int = 0  # which stays 0 where each method gets as many as its noise calls for
    budget: int = 0
    epochs: int = 0
    network_epochs: int = 0  # of a method that brings a network to a comparison of one layer
    batch_size: int = 0
    learning_rates: tuple[float, ...] | None = None
    schedule: str = "constant"
    weight_decay: float = 0.0
    seed: int = 0
    diagnostics: bool = True
    race: bool | None = None  # None is for the methods whose runs are long

    @staticmethod
    def checked(**given: Any) -> "Settings":
        """From a user's options, where None stands for the default."""
        given = {name: value for name, value in given.items() if value is not None}
        for name in given.keys() & _COUNTS.keys():
            least, most = _COUNTS[name]
            require_count(name, given[name], least)
            if given[name] > most:
                raise InputError(f"The limit for {name} is {most:,}, not {given[name]:,}.")
            given[name] = int(given[name])
        for name, kind in (("hidden", int), ("learning_rates", float)):
            if isinstance(given.get(name), str):
                given[name] = numbers_in(name, given[name], kind)
        asked = Settings(**given)
        if not is_amount(asked.weight_decay):
            raise InputError(
                f"The weight decay must be finite and from 0, not {asked.weight_decay}."
            )
        as_schedule(str(asked.schedule))
        if asked.race not in (None, True, False):
            raise InputError(f"race must be True or False, not {asked.race!r}.")
        for width in listed(asked.hidden):
            require_count("A hidden layer's width", width)
        return replace(
            asked,
            hidden=tuple(map(int, listed(asked.hidden))),
            activation=activation_name(asked.activation),
            metric=metric_named(asked.metric).name if "metric" in given else "",
            learning_rates=None if asked.learning_rates is None else grid_of(asked.learning_rates),
            weight_decay=float(asked.weight_decay),
            seed=int(seed_of(asked.seed)),
        )

    def for_table(self, rows: int, trained_on: int, is_network: bool) -> "Settings":
        batch_size = self.batch_size or next(size for most, size in _BATCH_SIZES if rows <= most)
        of_layer, of_network = (
            self.epochs or max(_LEAST_EPOCHS, math.ceil(steps / math.ceil(trained_on / batch_size)))
            for steps in (_LEAST_STEPS, _LEAST_STEPS_OF_NETWORKS)
        )
        return replace(
            self,
            epochs=of_network if is_network else of_layer,
            network_epochs=of_network,
            batch_size=min(batch_size, trained_on),
        )

    @property
    def protocol(self) -> dict[str, Any]:
        """What results must share to stand side by side. The other settings only add runs."""
        growing = "seeds", "budget", "diagnostics"
        return {name: value for name, value in vars(self).items() if name not in growing}

    def repeats_for(self, rows: int) -> int:
        return self.repeats or next(count for most, count in _REPEATS if rows <= most)


def grid_of(rates: Any) -> tuple[float, ...]:
    grid = tuple(sorted(set(rates_of(listed(rates)))))
    if grid[0] == 0:
        raise InputError("Nothing is learned at a rate of 0. Give rates above 0.")
    return grid
