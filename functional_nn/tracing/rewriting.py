"""Running a trace with some of JAX's primitives computed in another way, however deep they lie."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax.extend.core import JaxprEqn

from .jaxprs import bind, equations_in, walk

_CALLS = "jit", "remat2", "closed_call", "custom_jvp_call", "custom_vjp_call"
_CONTROL_FLOW = "scan", "while", "cond"


def _as_it_is(array: Any) -> Any:
    return array


@dataclass(frozen=True)
class Rewrite:
    """Each of the `operations` takes the arguments of JAX's primitive of that name.

    It gives None to leave the primitive as it is. Arrays go into and out of loops and branches as
    `pack` makes them, and `unpack` undoes that.
    """

    operations: Mapping[str, Callable[..., Any]]
    pack: Callable[[Any], Any] = _as_it_is
    unpack: Callable[[Any, tuple[int, ...]], Any] = lambda array, shape: array

    def __call__(self, jaxpr: Any, arguments: Sequence[Any]) -> list[Any]:
        return walk(jaxpr, arguments, self._apply)

    def _apply(self, equation: JaxprEqn, inputs: list[Any]) -> list[Any]:
        name, settings = equation.primitive.name, equation.params
        operation = self.operations.get(name)
        if operation and (found := operation(*inputs, **settings)) is not None:
            return found if equation.primitive.multiple_results else [found]
        inside = (inner.primitive.name for inner in equations_in(*settings.values()))
        if name not in (*_CALLS, *_CONTROL_FLOW) or self.operations.keys().isdisjoint(inside):
            return bind(equation, *inputs)
        edge = self if name in _CONTROL_FLOW else Rewrite({})
        changed = {key: self._inner(value, edge) for key, value in settings.items()}
        found = bind(equation.replace(params=changed), *map(edge.pack, inputs))
        return list(map(edge.unpack, found, _shapes(equation.outvars)))

    def _inner(self, setting: Any, edge: "Rewrite") -> Any:
        """A primitive's setting, rewritten if it is a jaxpr or a tuple of them."""
        if type(setting) is tuple:
            return tuple(self._inner(part, edge) for part in setting)
        if not hasattr(setting, "eqns"):
            return setting
        variables = getattr(setting, "jaxpr", setting).invars

        def run(*packed: Any) -> list[Any]:
            arguments = list(map(edge.unpack, packed, _shapes(variables)))
            return list(map(edge.pack, self(setting, arguments)))

        likes = jax.eval_shape(lambda *a: list(map(edge.pack, a)), *(v.aval for v in variables))
        traced = jax.make_jaxpr(run)(*likes)
        return traced if isinstance(setting, type(traced)) else traced.jaxpr


def _shapes(variables: Sequence[Any]) -> list[tuple[int, ...]]:
    return [variable.aval.shape for variable in variables]
