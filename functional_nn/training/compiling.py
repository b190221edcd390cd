"""`jax.jit` for values that hold code, such as a learner.

Their arrays and floats are traced. A program is used again while all the rest, and all that it can
reach, has the same `Fingerprint`.
"""

import functools
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import jax
import numpy as np

from ..cpu.memory_maps import make_room_to_compile
from ..cpu.options import CompilerOptions, as_dict
from ..cpu.rewriting import for_cpu
from .fingerprint import Fingerprint

T = TypeVar("T")

# JAX raises these when Python asks for the value of a traced number, as in `if rate == 0`.
NEEDS_VALUE = (
    jax.errors.ConcretizationTypeError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)

# JAX caches the bodies of `scan`, `cond` and the like by identity. This joins those caches' keys.
_CODE_BEING_TRACED = jax.make_user_context(None)
# Code that changes what it reaches while it is traced, a counter say, is still the same program.
_BEFORE_TRACING: dict[Fingerprint, Fingerprint] = {}


def is_traced(tree: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def is_inside_jit() -> bool:
    """There even a constant is traced."""
    return is_traced(jax.device_put(np.False_))


class _Static:
    def __init__(self, structure: Any, leaves: dict[int, Any]) -> None:
        self.structure, self.leaves, self.was_traced = structure, leaves, False

    @functools.cached_property
    def fingerprint(self) -> Fingerprint:
        now = Fingerprint((self.structure, self.leaves))
        return _BEFORE_TRACING.get(now, now)

    def __eq__(self, other: object) -> bool:
        return other is self or (
            isinstance(other, _Static) and other.fingerprint == self.fingerprint
        )

    def __hash__(self) -> int:
        return hash(self.fingerprint)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Partitioned(Generic[T]):
    """Any pytree, as an argument for `jit`: `dynamic` is traced, and `static` keys the cache."""

    dynamic: dict[int, Any]
    static: _Static = field(metadata={"static": True})

    def combine(self) -> T:
        leaves = self.dynamic | self.static.leaves
        return self.static.structure.unflatten(leaves[index] for index in range(len(leaves)))

    @contextmanager
    def tracing(self) -> Iterator[T]:
        """The value, in a block that traces the user's code as it now reads."""
        self.static.was_traced, fingerprint = True, self.static.fingerprint
        with _CODE_BEING_TRACED(fingerprint if fingerprint.has_users_code else None):
            yield self.combine()

    def __reduce__(self) -> Any:
        import cloudpickle  # Unlike pickle, it takes lambdas and JAX's activations.

        return _unpickled, (cloudpickle.dumps(self.combine()),)


def _unpickled(content: bytes) -> Partitioned[Any]:
    return partition(pickle.loads(content))


def partition(tree: T, traces_floats: bool = True) -> Partitioned[T]:
    """Without `traces_floats`, plain floats become constants of the program."""
    leaves, structure = jax.tree.flatten(tree)
    traced = (np.ndarray, jax.Array, *((float, np.floating) if traces_floats else ()))
    dynamic = {index: leaf for index, leaf in enumerate(leaves) if isinstance(leaf, traced)}
    others = {index: leaf for index, leaf in enumerate(leaves) if index not in dynamic}
    return Partitioned(dynamic, _Static(structure, others))


def after_call(*values: Partitioned[Any]) -> bool:
    """Whether one of these arguments was just traced.

    If tracing changed what they reach, as appending to a list does, their new fingerprints are
    noted as meaning the old ones, so that the next call does not compile again.
    """
    if not any(value.static.was_traced for value in values):
        return False
    for static in (value.static for value in values):
        static.was_traced = False
        if (now := Fingerprint((static.structure, static.leaves))) != static.fingerprint:
            _BEFORE_TRACING[now] = static.fingerprint
    make_room_to_compile()
    return True


@functools.cache
def jitted(function: Callable[..., Any], options: CompilerOptions = ()) -> Any:
    """`function` under `jit`, with its first argument partitioned.

    With `options` for the compiler, it cannot be called inside another `jit`.
    """

    def call(first: Partitioned[Any], *arrays: Any) -> Any:
        with first.tracing() as value:
            return for_cpu(lambda: function(value, *arrays), options)

    call.__name__ = function.__name__  # JAX's logs and profiles show this name.
    return jax.jit(call, compiler_options=as_dict(options))


def _with_partition(call: Callable[..., Any], first: Any, arrays: tuple[Any, ...]) -> Any:
    argument = first if isinstance(first, Partitioned) else partition(first)
    try:
        result = call(argument, *arrays)
    except NEEDS_VALUE:
        result = call(argument := partition(argument.combine(), traces_floats=False), *arrays)
    after_call(argument)
    return result


def compiled(function: Callable[..., T], first: Any, *arrays: Any) -> T:
    """`function(first, *arrays)` under `jit`. `first` is any pytree, or one that is partitioned."""
    return _with_partition(jitted(function), first, arrays)


def shapes(function: Callable[..., T], first: Any, *arrays: Any) -> T:
    """The shapes of what `compiled` would give, without computing it."""
    return _with_partition(jitted(function).eval_shape, first, arrays)
