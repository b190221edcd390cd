"""A call from Python, written as the code that repeats it."""

import dataclasses
import functools
import keyword
import math
import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..storage.provenance import without_home

# Where to look for a public name of a function or class.
_MODULES = (
    *("functional_nn.rules", "functional_nn.losses", "functional_nn.models", "functional_nn"),
    *("optax", "optax.contrib", "jax.nn", "jax.numpy"),
)
_MOST_ITEMS = 200
_OF_ROWS = ("data", "test", "groups")  # The command goes into a page, which may be sent to others.


def as_call(function: str, data: Any, options: Mapping[str, Any]) -> str:
    """With its imports. What code cannot spell is given a name, and a comment asks for it."""
    code = _Script()
    call = code.call(f"functional_nn.{function}", [data], options, "data")
    needs = [f"# This needs your own code or data for: {', '.join(code.own)}."] if code.own else []
    return "\n".join([*(f"import {name}" for name in sorted(code.imports)), *needs, call])


class _Script:
    def __init__(self) -> None:
        self.imports = {"functional_nn"}
        self.own: dict[str, Any] = {}

    def call(self, name: str, args: Iterable[Any], keywords: Mapping[str, Any], role: str) -> str:
        given = [self.spelt(value, role) for value in args]
        given += [f"{key}={self.spelt(value, key)}" for key, value in keywords.items()]
        return f"{name}({', '.join(given)})"

    def spelt(self, value: Any, role: str) -> str:
        """`role` is the name for a value that has none."""
        if role in _OF_ROWS and not _holds_no_rows(value, role):
            return self._own(value, role)
        if isinstance(value, np.generic) or _is_short_grid(value):
            value = value.tolist()
        if isinstance(value, str | os.PathLike):
            return repr(without_home(os.fspath(value)))
        if type(value) is float and not math.isfinite(value):
            return f"float('{value}')"
        if value is None or type(value) in (bool, int, float, range):
            return repr(value)
        if isinstance(value, dict):
            is_task = "data" in value  # whose keys are the names of options
            items = (
                f"{self.spelt(key, 'key')}: {self.spelt(item, key if is_task else role)}"
                for key, item in value.items()
            )
            return f"{{{', '.join(items)}}}"
        if type(value) in (list, tuple) and len(value) <= _MOST_ITEMS:
            listed = ", ".join(self.spelt(item, role) for item in value)
            return f"[{listed}]" if type(value) is list else f"({listed}{',' * (len(value) == 1)})"
        return self._public(value) or self._built(value, role) or self._own(value, role)

    def _public(self, value: Any) -> str | None:
        """Its own name, or else any: `optax.nadam` is a partial, which has none."""
        for module in filter(None, map(sys.modules.get, _MODULES)):
            aliases = (name for name, known in vars(module).items() if known is value)
            for name in (getattr(value, "__name__", "_"), *aliases):
                if not name.startswith("_") and getattr(module, name, None) is value:
                    self.imports.add(module.__name__.partition(".")[0])
                    return f"{module.__name__}.{name}"
        return None

    def _built(self, value: Any, role: str) -> str | None:
        """A rule, layer or method, from the fields in which it differs from the default."""
        if isinstance(value, functools.partial):
            self.imports.add("functools")
            return self.call("functools.partial", [value.func, *value.args], value.keywords, role)
        if not (dataclasses.is_dataclass(value) and (name := self._public(type(value)))):
            return None
        fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
        for field in dataclasses.fields(value):
            if repr(fields.get(field.name)) == repr(field.default):
                fields.pop(field.name, None)
        return self.call(name, [], fields, role)

    def _own(self, value: Any, role: str) -> str:
        stem = getattr(value, "__name__", "") if callable(value) else ""
        name = stem = stem if stem.isidentifier() and not keyword.iskeyword(stem) else role
        while self.own.setdefault(name, value) is not value:
            name = f"{stem}_{len(self.own) + 1}"
        return name


def _is_short_grid(value: Any) -> bool:
    """Such as rates from `np.logspace`."""
    is_floats = isinstance(value, np.ndarray) and value.dtype.kind == "f"
    return is_floats and value.ndim == 1 and len(value) <= _MOST_ITEMS


def _holds_no_rows(value: Any, role: str) -> bool:
    """A name, a position or a path; or a benchmark's tasks, each of which is looked at in turn."""
    is_name = isinstance(value, str | os.PathLike | int | None)
    is_listing = isinstance(value, list | tuple) and all(
        isinstance(v, str | os.PathLike) for v in value
    )
    return is_name or (role == "data" and (is_listing or isinstance(value, dict)))
