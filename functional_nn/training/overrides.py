"""A learner's settings by name, such as "rule.nudge" or "optimizer.b1"."""

import copy
import dataclasses
import functools
import inspect
from collections.abc import Mapping
from typing import Any

import jax

from ..errors import unknown
from ..rules import Rule
from .learner import Learner

_DEEPEST = 6
# How many of a function's arguments training fills.
_POSITIONAL = {"loss": 2, "rule": 4, "optimizer": 1, "schedule": 2, "augment": 2}


def _fields(owner: Any, name: str) -> dict[str, Any]:
    """What can be set on `owner`, which is itself known as `name`."""
    if isinstance(owner, Learner):
        fields = {"model": owner.objective.model, "loss": owner.objective.loss, **vars(owner)}
        return {field: value for field, value in fields.items() if field != "objective"}
    if inspect.isfunction(owner) or isinstance(owner, functools.partial):
        taken = list(inspect.signature(owner).parameters.values())[_POSITIONAL.get(name, 1) :]
        return {p.name: p.default for p in taken if p.default is not p.empty}
    if isinstance(owner, tuple):
        return dict(zip(getattr(owner, "_fields", map(str, range(len(owner)))), owner, strict=True))
    if dataclasses.is_dataclass(owner):
        names = [field.name for field in dataclasses.fields(owner)]
    elif type(owner).__module__.startswith("jax") or isinstance(owner, type):
        names = []
    else:  # The defaults that stand in its class count too.
        names = [n for n in dir(owner) if isinstance(inspect.getattr_static(owner, n), int | float)]
        names += list(getattr(owner, "__dict__", ()))
    skipped = ("_", *Rule.__annotations__)  # What a rule declares is no setting.
    return {field: getattr(owner, field) for field in names if not field.startswith(skipped)}


def settings_of(owner: Any, prefix: str = "") -> dict[str, Any]:
    """Every setting, with its value."""
    found = {}
    for name, value in _fields(owner, prefix.removesuffix(".")).items():
        found[prefix + name] = value
        if prefix.count(".") < _DEEPEST and not isinstance(value, str | int | float | None):
            found |= settings_of(value, f"{prefix}{name}.")
    return found


def _with_field(owner: Any, name: str, value: Any) -> Any:
    if isinstance(owner, Learner) and name in ("model", "loss"):
        return _with_field(owner, "objective", _with_field(owner.objective, name, value))
    if isinstance(owner, functools.partial):
        return jax.tree_util.Partial(owner.func, *owner.args, **owner.keywords | {name: value})
    if inspect.isfunction(owner):
        return jax.tree_util.Partial(owner, **{name: value})
    if isinstance(owner, tuple) and name.isdigit():
        return (*owner[: int(name)], value, *owner[int(name) + 1 :])
    if isinstance(owner, tuple):
        return owner._replace(**{name: value})  # type: ignore[attr-defined]
    if dataclasses.is_dataclass(owner) and not isinstance(owner, type):
        return dataclasses.replace(owner, **{name: value})
    changed = copy.copy(owner)
    setattr(changed, name, value)
    return changed


def with_settings(learner: Learner, settings: Mapping[str, Any]) -> Learner:
    """A copy with other values, which may be traced. "rule" is set before "rule.nudge"."""

    def changed(owner: Any, parent: str, path: list[str], value: Any) -> Any:
        fields = _fields(owner, parent)
        if path[0] not in fields:
            raise unknown("setting", name, settings_of(learner))
        inner = changed(fields[path[0]], path[0], path[1:], value) if path[1:] else value
        return _with_field(owner, path[0], inner)

    for name in sorted(settings, key=len):
        learner = changed(learner, "", name.split("."), settings[name])
    return learner
