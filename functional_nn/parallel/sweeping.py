"""`sweep` trains a grid of models."""

import itertools
import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any

import jax
import numpy as np

from ..errors import InputError, unknown
from ..models import Params
from ..objective import Objective
from ..training import checks
from ..training.batches import Split
from ..training.calling import Caller
from ..training.compiling import is_traced, partition
from ..training.evaluation import Observer
from ..training.fitting import starting_point, with_data
from ..training.history import RunResult
from ..training.key_data import as_keys
from ..training.learner import Learner
from ..training.overrides import settings_of, with_settings
from ..training.run import Origin
from ..training.state import State
from ..training.streaming import is_stream
from ..training.trees import concatenated
from .runner import Runner
from .runs import Runs
from .spec import Config, RunSpec

_OPTIONS = [
    f.name for f in fields(Learner) if not f.name.startswith(("_", "objective", "learning"))
]


def sweep(
    objective: Objective,
    data: tuple[Any, ...],
    *,
    learning_rates: Iterable[float],
    seeds: Iterable[int] | None = None,
    grid: Mapping[str, Iterable[Any]] | None = None,
    validation: tuple[Any, ...] | None = None,
    observe: Observer | None = None,
    params: Params = None,
    state: State | str | os.PathLike[str] | None = None,
    **options: Any,
) -> Runs:
    """`fit` at every rate, setting and seed, on all cores and devices.

    Args:
        objective: as for `fit`, and so are `data` as arrays, `validation`, `observe` and `params`.
        learning_rates: the first axis of the result.
        seeds: its last axis; by default 0, or the seed of `state`.
        grid: the axes between, as values by the setting's name: "weight_decay", "batch_size",
            "rule.nudge", "optimizer.b1", "model.layers.2.rate", or a whole "rule" or "model".
            Floats share one compiled program, and other values run one after another.
        state: a `run.state` or its file, from which every run goes on. Another seed gives it
            another order of rows and other noise.
        options: as for `fit`: `rule`, `optimizer`, `schedule`, `epochs`, `batch_size`, `shuffle`,
            `weight_decay` and `augment`.

    Returns:
        `Runs`, whose arrays start with the axes `(rate, *grid, seed)`. An index gives one `Run`.

    Example:
        >>> neuron, data = fnn.Objective(fnn.linear()), ([[-1.0], [1.0]], [0, 1])
        >>> grid = {"optimizer.momentum": [0.0, 0.5, 0.9]}
        >>> runs = fnn.sweep(neuron, data, learning_rates=[0.1, 1], grid=grid, seeds=range(4))
        >>> runs.history["loss"].shape, runs[1, 2, 0].predict([[3.0]]).tolist()
        ((2, 3, 4, 100), [1])
    """
    if is_traced((objective, data, learning_rates, seeds, validation, params, state, options)):
        raise InputError("sweep cannot be traced. Under jit or grad, use jax.vmap over fit.")
    if is_stream(data):
        raise InputError("sweep reads its data once for each run, so give it arrays: (x, y).")
    for name in options.keys() - _OPTIONS:
        raise unknown("option of sweep", name, ["learning_rates", *_OPTIONS])
    rates = checks.rates_of(learning_rates)
    learner = Learner(objective, learning_rate=rates[0], **options).checked()
    learner, training, held_out = with_data(learner, data, validation)
    axes = axes_of(learner, {} if grid is None else grid)
    if "learning_rate" in axes:
        raise InputError("The rates are an axis already. Give them as learning_rates.")

    def floats_aside(values: list[Any]) -> list[Any]:
        return values[:1] if all(isinstance(value, float) for value in values) else values

    whole = Split.whole(np.uint32(0), training, held_out)
    given = {"rule": None, "optimizer": None, "params": params, "state": state} | options | axes
    for config in configs_of({name: floats_aside(values) for name, values in axes.items()}):
        variant = with_settings(learner, config).checked().for_rows(len(training.x))
        like = checks.starting_shapes(Caller(variant), training, held_out, whole)
        start = starting_point(like, variant, given)
    if seeds is None:
        seeds = [int(start.seed) if isinstance(start, State) else 0]
    seeds = _listed("seeds", seeds)
    splits = [whole._replace(seed=checks.seed_of(seed)) for seed in seeds]

    def start_at(config: Config) -> Any:
        return with_settings(learner, config).marked(start) if isinstance(start, State) else start

    configs, examples = configs_of({"learning_rate": rates, **axes}), (training, held_out)
    specs = [RunSpec(learner, c, examples, whole, start_at(c), observe) for c in configs]
    specs = [spec._replace(split=split) for spec in specs for split in splits]
    runs = Runner(lambda spec, result, seconds: result).run(specs)
    found = _as_grid(runs, (len(rates), *map(len, axes.values()), len(seeds)))
    named = tuple(rates), {name: tuple(axes[name]) for name in axes}, tuple(map(int, seeds))
    longest = max(axes.get("epochs", [learner.epochs]))
    kept = partition(learner), Origin.of(start, training)
    return Runs(found.params, found.history, found.diverged, found.state, *named, longest, *kept)


def _as_grid(runs: Sequence[RunResult], shape: tuple[int, ...]) -> RunResult:
    def stacked(parts: Sequence[Any]) -> Any:
        """Leaf by leaf if they have one shape, or else as an array of objects."""
        try:
            whole = concatenated(list(parts), np.array)
        except ValueError:
            return np.fromiter(map(as_keys, parts), object).reshape(shape)
        return as_keys(jax.tree.map(lambda leaf: leaf.reshape(*shape, *leaf.shape[1:]), whole))

    histories, *others = zip(*(run[:4] for run in runs), strict=True)
    names = dict.fromkeys(name for history in histories for name in history)
    history = {name: stacked(_padded([each.get(name) for each in histories])) for name in names}
    return RunResult(history, *map(stacked, others))


def _padded(curves: list[Any]) -> list[Any]:
    """With NaN where a run has fewer epochs or layers than another, or lacks the entry."""
    present = [curve for curve in curves if curve is not None]
    if not all(isinstance(c, np.ndarray) and c.ndim == present[0].ndim for c in present):
        return curves
    shape = tuple(np.max(list({curve.shape for curve in present}), axis=0))

    def pad(curve: np.ndarray | None) -> np.ndarray:
        if curve is None or curve.shape == shape:
            return np.full(shape, np.nan) if curve is None else curve
        room = [(0, most - size) for most, size in zip(shape, curve.shape, strict=True)]
        return np.pad(curve * 1.0, room, constant_values=np.nan)

    return list(map(pad, curves))


def _listed(name: str, values: Any) -> list[Any]:
    is_list = isinstance(values, Iterable) and not isinstance(values, str)
    if not (listed := list(values) if is_list else []):
        raise InputError(f"{name} must list at least one value, not {values!r}.")
    # NumPy's and JAX's scalars become Python's.
    return [value.item() if getattr(value, "shape", None) == () else value for value in listed]


def configs_of(axes: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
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
