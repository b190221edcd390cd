"""`sweep` trains a grid of models."""

import itertools
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import jax

from ..errors import InputError
from ..models import Params
from ..objective import Objective
from ..rules.rule import RuleLike
from ..training import checks
from ..training.compiling import is_traced, seal
from ..training.examples import Split
from ..training.fitting import prepare
from ..training.learner import Learner
from ..training.loop import Snapshot
from ..training.optimizers import Optimizer
from ..training.overrides import settings_of, with_settings
from ..training.run import Origin
from ..training.schedules import Schedule
from .grid import Grid
from .program import Order, place
from .runs import Runs


def sweep(
    objective: Objective,
    data: tuple[Any, ...],
    *,
    learning_rates: Iterable[float],
    seeds: Iterable[int] = (0,),
    grid: Mapping[str, Iterable[Any]] | None = None,
    rule: RuleLike | None = None,
    optimizer: Optimizer | None = None,
    schedule: str | Schedule | None = None,
    epochs: int = 100,
    batch_size: int | None = 32,
    shuffle: bool = True,
    weight_decay: float = 0,
    validation: tuple[Any, ...] | None = None,
    observe: Callable[[Snapshot], Any] | None = None,
    params: Params = None,
) -> Runs:
    """`fit` at every rate, setting and seed, on all cores and devices.

    Args:
        objective: as for `fit`, and so are `data`, `rule`, `optimizer`, `schedule`, `epochs`,
            `batch_size`, `shuffle`, `weight_decay`, `validation`, `observe` and `params`.
        learning_rates: the first axis of the result.
        seeds: its last axis.
        grid: the axes between, as values by the setting's name: "weight_decay", "batch_size",
            "rule.nudge", "optimizer.b1", "model.layers.2.rate", or a whole "rule" or "model".
            Floats share one compiled program, and other values run one after another.

    Returns:
        `Runs`, whose arrays start with the axes `(rate, *grid, seed)`. An index gives one `Run`.

    Example:
        >>> neuron, data = fnn.Objective(fnn.linear()), ([[-1.0], [1.0]], [0, 1])
        >>> grid = {"optimizer.momentum": [0.0, 0.5, 0.9]}
        >>> runs = fnn.sweep(neuron, data, learning_rates=[0.1, 1], grid=grid, seeds=range(4))
        >>> runs.history["loss"].shape, runs[1, 2, 0].predict([[3.0]]).tolist()
        ((2, 3, 4, 100), [1])
    """
    if is_traced((objective, data, learning_rates, seeds, rule, weight_decay, validation, params)):
        raise InputError("sweep cannot be traced. Under jit or grad, use jax.vmap over fit.")
    rates, seeds = checks.rates_of(learning_rates), _listed("seeds", seeds)
    how = schedule, weight_decay, epochs, batch_size, shuffle
    learner = Learner(objective, rule, optimizer, rates[0], *how).checked()
    job, training, held_out = prepare(learner, data, validation, observe)
    axes = axes_of(job.learner, {} if grid is None else grid)
    if "learning_rate" in axes:
        raise InputError("The rates are an axis already. Give them as learning_rates.")
    whole = Split.whole(None, training, held_out)
    splits = [whole._replace(seed=checks.seed_of(seed)) for seed in seeds]

    def floats_aside(values: list[Any]) -> list[Any]:
        return values[:1] if all(isinstance(value, float) for value in values) else values

    for cell in cells_of({name: floats_aside(values) for name, values in axes.items()}):
        variant = job._replace(learner=with_settings(job.learner, cell).checked())
        like = checks.starting_shapes(variant, training, held_out, splits[0])
        params = None if params is None else checks.params_like(like.params, params)

    cells = cells_of({"learning_rate": rates, **axes})
    placed = place((training, held_out), runs=len(splits) * len(cells))
    like_these = [Order(splits[0], cell) for cell in cells]
    found = Grid(job, placed, like_these, len(splits), params).run_all(splits, cells)
    shape = len(rates), *map(len, axes.values()), len(seeds)
    found = jax.tree.map(lambda leaf: leaf.reshape(*shape, *leaf.shape[2:]), found)
    named = tuple(rates), {name: tuple(axes[name]) for name in axes}, tuple(map(int, seeds))
    longest = max(axes.get("epochs", [job.learner.epochs]))
    kept = seal(job.learner), Origin.of(params, training)
    return Runs(found.params, found.history, found.diverged, found.state, *named, longest, *kept)


def _listed(name: str, values: Any) -> list[Any]:
    is_list = isinstance(values, Iterable) and not isinstance(values, str)
    if not (listed := list(values) if is_list else []):
        raise InputError(f"{name} must list at least one value, not {values!r}.")
    # NumPy's and JAX's scalars become Python's.
    return [value.item() if getattr(value, "shape", None) == () else value for value in listed]


def cells_of(axes: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def axes_of(learner: Learner, grid: Mapping[str, Iterable[Any]]) -> dict[str, list[Any]]:
    """Checked values for each setting. Those of a float setting become floats, to be mapped."""
    if not isinstance(grid, Mapping):
        raise InputError("grid maps names to values, as in grid={'weight_decay': [0, 1e-3]}.")
    axes = {str(name): _listed(f"The setting {name!r}", values) for name, values in grid.items()}
    first = {name: values[0] for name, values in axes.items()}
    for name, values in axes.items():
        above = {other: value for other, value in first.items() if name.startswith(f"{other}.")}
        default = settings_of(with_settings(learner, above).checked()).get(name)
        is_float = name == "weight_decay" or any(isinstance(v, float) for v in (default, *values))
        if isinstance(default, float) and (words := [v for v in values if isinstance(v, str)]):
            raise InputError(f"{name} takes numbers, not {words[0]!r}.")
        if is_float:
            axes[name] = [float(v) if _is_number(v) else v for v in values]
        for value in axes[name]:
            with_settings(learner, above | {name: value}).checked()
    return axes


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)
