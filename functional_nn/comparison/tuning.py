"""The `tune` option: which settings to search, and over which values."""

import ast
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import InputError, unknown
from ..parallel.sweeping import axes_of
from ..rules.rule import as_rule
from ..training.learner import Learner
from ..training.overrides import settings_of
from .method import Method
from .options import grid_of
from .search import RATE, Space

ALL = "all"


class Axis(NamedTuple):
    method: str  # It is "" for every method that has the setting.
    setting: str  # It may be ALL.
    values: Any = None


def axes_in(tune: Any) -> list[Axis]:
    """From "all", a dict, or strings such as "rule.nudge=0.1,1". "METHOD:" may precede a name."""
    if isinstance(tune, Mapping):
        return [Axis(*name.rpartition(":")[::2], values) for name, values in _flat(tune).items()]
    axes = []
    for text in tune if isinstance(tune, list | tuple) else [] if tune is None else [tune]:
        name, _, values = str(text).partition("=")
        method, _, setting = map(str.strip, name.rpartition(":"))
        if (setting.casefold() == ALL) == bool(values.strip()):
            raise InputError(
                f'What to tune is "all", or a setting and its values as in rule.nudge=0.1,1 '
                f"(a dict in Python), not {text!r}."
            )
        typed = [_typed(value.strip()) for value in values.split(",")]
        axes.append(Axis(method, setting.replace("-", "_") if values else ALL, typed))
    return axes


def _flat(tune: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """TOML reads `rule.nudge = ...` as a table within a table."""
    flat: dict[str, Any] = {}
    for name, values in tune.items():
        is_table = isinstance(values, Mapping)
        flat |= _flat(values, f"{prefix}{name}.") if is_table else {f"{prefix}{name}": values}
    return flat


def _typed(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def _applies(axis: Axis, method: Method, learner: Learner) -> bool:
    if axis.method:
        return axis.method in (method.name, method.rule_name)
    return axis.setting == ALL or axis.setting in settings_of(learner)


def require_takers(shared: Sequence[Axis], learners: Sequence[tuple[Method, Learner]]) -> None:
    """Refuse what no method would tune."""
    for axis in shared:
        if axis[:2] == ("", ALL) or any(_applies(axis, *pair) for pair in learners):
            continue
        if axis.method:
            raise unknown("method", axis.method, (method.name for method, _ in learners))
        known = {name: None for _, learner in learners for name in settings_of(learner)}
        raise unknown("setting", axis.setting, known)


def space_of(
    method: Method, learner: Learner, shared: Sequence[Axis], rates: Sequence[float] | None
) -> Space:
    """The method's own values come before those for it by name, and those before the rest."""
    optimizer = method.named_optimizer
    asked = [axis for axis in shared if _applies(axis, method, learner)]
    asked = [*sorted(asked, key=lambda axis: bool(axis.method)), *axes_in(method.tune)]
    given = {axis.setting: axis.values for axis in asked if axis.setting != ALL}
    if any(axis.setting == ALL for axis in asked):
        owners = {"rule": as_rule(method.rule).tunable, "optimizer": optimizer.tunable}
        given = {f"{o}.{name}": v for o in owners for name, v in owners[o].items()} | given
    own = given.pop(RATE, rates)
    is_open = own is None and not optimizer.full_batch
    grid = optimizer.rates if own is None or optimizer.full_batch else grid_of(own)
    return Space({RATE: list(grid), **axes_of(learner, given)}, is_open)
