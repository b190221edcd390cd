"""A value's present content, with all the user's code and data that it can reach.

`jax.jit` knows a function by its identity, and so misses a redefined helper or a changed global.
Installed packages are taken not to change while Python runs.
"""

import dis
import functools
import hashlib
import sys
import sysconfig
import weakref
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import jax
import numpy as np

_ATOMS = frozenset({type(None), bool, int, str, bytes, CodeType})
# These count as installed wherever they lie, as in a checkout or under `pip install --target`.
_LIBRARIES = {"functional_nn", "jax", "jaxlib", "optax", "chex", "numpy", "flax", "equinox"}
# JAX keeps its 32-bit copy of a 64-bit array for as long as any program holds it, and would go on
# using that copy after the array is changed in place. These are such arrays' digests, by id.
_CONVERTED: dict[int, bytes] = {}


class Fingerprint:
    """Equal for values that behave alike. Types count, though `==` takes two tuples for one."""

    def __init__(self, root: Any) -> None:
        self.has_users_code = self.has_tracer = False
        found: list[Any] = []
        seen: dict[int, tuple[int, Any]] = {}  # It holds each value, so that no id is used twice.
        pending = [root]
        while pending:
            value = pending.pop()
            if type(value) in _ATOMS:
                found.append((type(value), value))
            elif type(value) is float:
                found.append((float, value.hex()))
            elif id(value) in seen:
                found.append(seen[id(value)][0])
            else:
                seen[id(value)] = len(seen), value
                itself, parts = _describe(value)
                pending += (parts := list(parts))
                found.append((itself, len(parts)))
                self.has_users_code |= type(value) is FunctionType and _is_users_function(value)
                self.has_tracer |= isinstance(value, jax.core.Tracer)
        self._content = tuple(found)
        self._hash = hash(self._content)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fingerprint) and other._content == self._content

    def __hash__(self) -> int:
        return self._hash


class _ByIdentity:
    """Equal only for the same object, which it keeps alive so that its id is not used again."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


def identity_and_content(*values: Any) -> Hashable:
    """Equal for the very same values while nothing in them has changed.

    It is far cheaper than a `Fingerprint`, since what cannot change is read only once.
    """
    identities = tuple(map(_ByIdentity, values))
    changeable = _changeable_parts(identities)
    return identities, Fingerprint(changeable) if changeable else None


@functools.lru_cache(16)
def _changeable_parts(roots: tuple[_ByIdentity, ...]) -> list[Any]:
    found, pending = [], [root.value for root in roots]
    for value in pending:  # The list grows as frozen values are opened.
        kind = type(value)
        is_frozen = getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)
        if kind is tuple or (is_frozen and not _is_users(kind.__module__)):
            pending += value if kind is tuple else vars(value).values()
        elif not (kind in _ATOMS or kind is float or _is_installed(value)):
            found.append(value)
    return found


def _is_installed(value: Any) -> bool:
    """Whether it is a function or class that an installed module has under its name."""
    module, name = getattr(value, "__module__", None), getattr(value, "__name__", "")
    return not _is_users(module) and getattr(sys.modules.get(module or ""), name, None) is value


@functools.cache
def _is_users(module: str | None) -> bool:
    if module in sys.builtin_module_names or str(module).partition(".")[0] in _LIBRARIES:
        return False
    file = Path(getattr(sys.modules.get(module or ""), "__file__", None) or "")
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    is_standard = file.is_relative_to(sysconfig.get_path("stdlib"))
    return module == "__main__" or not (is_installed or is_standard)


def _is_users_function(function: FunctionType) -> bool:
    return _is_users(function.__globals__.get("__name__"))


def _names_in(code: CodeType) -> list[str]:
    nested = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *(name for inner in nested for name in _names_in(inner))]


def _reached_by(function: FunctionType) -> Iterator[Any]:
    """Its closure and, in a user's function, the globals and modules' attributes that it names."""
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
    # An empty cell cannot be read. It alone sorts no higher than a new one.
    cells: Iterable[Any] = function.__closure__ or ()
    values = [cell.cell_contents for cell in cells if cell > CellType()]
    if not _is_users_function(function):
        yield from values
        return
    yield vars(function)
    names, modules = dict.fromkeys(_names_in(function.__code__)), set()
    values += map(function.__globals__.get, _globals_in(function.__code__))
    values += [sys.modules[name] for name in names if name in sys.modules and _is_users(name)]
    for value in values:  # The list grows as modules are met.
        if not isinstance(value, ModuleType):
            yield value
        elif value not in modules:
            modules.add(value)
            values += [vars(value)[name] for name in names if name in vars(value)]


@functools.lru_cache(4096)
def _globals_in(code: CodeType) -> list[str]:
    """A name that is only an attribute, as in `batch.x`, must not bring in a global `x`."""
    own = [op.argval for op in dis.get_instructions(code) if op.opname == "LOAD_GLOBAL"]
    nested = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*own, *(name for inner in nested for name in _globals_in(inner))]


def _attributes(owner: type | ModuleType) -> list[Any]:
    """Without the bookkeeping that Python adds to classes and modules as they are used."""
    return [
        (name, value)
        for name, value in vars(owner).items()
        if isinstance(value, FunctionType) or not name.startswith(("__", "_abc_"))
    ]


def _digest(array: Any) -> bytes:
    digest = hashlib.sha256(np.asarray(array).tobytes()).digest()
    if array.dtype != jax.dtypes.canonicalize_dtype(array.dtype):
        if id(array) not in _CONVERTED:
            weakref.finalize(array, _CONVERTED.pop, id(array))
        elif _CONVERTED[id(array)] != digest:
            jax.clear_caches()
        _CONVERTED[id(array)] = digest
    return digest


def _describe(value: Any) -> tuple[Any, Iterable[Any]]:
    """What stands for the value itself, and the values that it holds."""
    kind = type(value)
    if kind in (tuple, list):
        return kind, value
    if kind is dict:
        return kind, [*value, *value.values()]
    if kind is FunctionType:
        return kind, _reached_by(value)
    if kind is MethodType:
        return kind, (value.__func__, value.__self__)
    if kind in (staticmethod, classmethod, property):
        return kind, [value.fget if kind is property else value.__func__]
    if isinstance(value, jax.tree_util.PyTreeDef):
        return kind, [value.node_data(), *value.children()]
    if isinstance(value, type):
        users = _is_users(value.__module__)
        return _ByIdentity(value), [*value.__bases__, *_attributes(value)] if users else ()
    if isinstance(value, ModuleType):
        return value, _attributes(value) if _is_users(value.__name__) else ()
    if isinstance(value, jax.core.Tracer):
        return _ByIdentity(value), ()
    if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        return str(value.dtype), [jax.random.key_data(value)]
    if isinstance(value, jax.Array) or (kind is np.ndarray and not value.dtype.hasobject):
        return (value.shape, value.dtype, _digest(value)), ()
    try:
        # How pickle would rebuild it lists all its state. A jitted function only wraps its code.
        recipe = "" if kind.__module__.startswith("jaxlib") else value.__reduce_ex__(4)
    except Exception:  # A file, a lock and the like each refuse in their own way.
        return _ByIdentity(value), [kind, getattr(value, "__dict__", None)]
    if isinstance(recipe, str):
        wrapped = getattr(value, "__wrapped__", None)
        is_users = _is_users(getattr(wrapped, "__module__", "builtins"))
        return _ByIdentity(value), [wrapped] * is_users
    return "object", [kind, *recipe[1:3], *(list(items or ()) for items in recipe[3:5])]
