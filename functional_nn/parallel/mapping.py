"""The functions of the training loop, mapped over several runs by `jax.vmap`."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ..cpu.options import CompilerOptions
from ..training.advance import advance, end_task
from ..training.batches import Batches, order_rows
from ..training.calling import Function
from ..training.compiling import jitted
from ..training.evaluation import evaluate, observe
from ..training.learner import Learner
from ..training.overrides import with_settings
from ..training.starting import draw_params, init_state
from ..training.state import State
from .spec import Config


class RunAxes(NamedTuple):
    """Each is 0 where every run has its own, and None where the runs share one."""

    split: int | None
    params: int | None  # The starting weights.


def mapped(function: Function, width: int, axes: RunAxes, options: CompilerOptions) -> Any:
    """`function` under `jit`, for `width` runs. Its second argument is then their configs."""
    # What all runs share is computed once, so one program serves every width.
    is_shared = _axes(function, None, axes)[1] is None
    return _mapped(function, 0 if is_shared else width, axes, options)


@functools.cache
def _mapped(function: Function, width: int, axes: RunAxes, options: CompilerOptions) -> Any:
    def of_runs(first: Any, configs: Config, *arrays: Any) -> Any:
        def of_run(config: Config, *arrays: Any) -> Any:
            return function(_configured(first, config), *arrays)

        if not width:
            return function(first, *arrays)
        one = _configured(first, {name: values[0] for name, values in configs.items()})
        in_axes, out_axes = _axes(function, one, axes)
        if width > 1:
            return jax.vmap(of_run, (0, *in_axes), out_axes, axis_size=width)(configs, *arrays)
        # A map over one run would only trace every loop several times more.
        lone = _along(jnp.squeeze, (0, *in_axes), (configs, *arrays))
        return _along(jnp.expand_dims, out_axes, of_run(*lone))

    of_runs.__name__ = function.__name__
    return jitted(of_runs, options)


def _axes(function: Function, learner: Any, axes: RunAxes) -> tuple[Any, Any]:
    """Where runs lie in a function's arguments and in its results, as `jax.vmap` takes them.

    Counters stay unmapped, so that all runs take one loop and one branch. In what is stacked by
    segment, runs come second, as the scan leaves them, since each transpose would be a kernel.
    """
    split: Any
    split, params = axes
    unmapped: Any = None
    state = State(0, 0, 0, seed=split, step=unmapped, epoch=unmapped, rate=0)  # type: ignore[arg-type]
    state = learner.marked(state) if isinstance(learner, Learner) else state
    batches = Batches(
        examples=unmapped, split=split, rows=split, segments=unmapped, final_step=unmapped
    )
    by_function: dict[Function, tuple[Any, Any]] = {
        draw_params: ((split, None), params),
        init_state: ((params, None, split), state),
        end_task: ((state, None, split), state),
        order_rows: ((split, None), split),
        advance: ((state, batches, None), ((state, 0), 1)),
        evaluate: ((1, None, split, None, None), (0, 1)),
        observe: ((1, None, split, None), 1),
    }
    return by_function[function]


def _configured(first: Any, config: Config) -> Any:
    """The first argument of a function of the loop, with these settings in its learner."""
    if isinstance(first, tuple):
        return tuple(_configured(part, config) for part in first)
    return with_settings(first, config) if isinstance(first, Learner) else first


def _along(change: Callable[..., Any], axes: Any, tree: Any) -> Any:
    """`change(leaf, axis)` for each leaf that has an axis, where `axes` are as for `jax.vmap`."""

    def changed(axis: int | None, part: Any) -> Any:
        return part if axis is None else jax.tree.map(lambda leaf: change(leaf, axis), part)

    return jax.tree.map(changed, axes, tree, is_leaf=lambda axis: axis is None)
