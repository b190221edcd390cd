"""Running code that was written for arrays on values of another kind, such as sparse ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax

from .jaxprs import bind, walk


@dataclass(frozen=True)
class Replay:
    """Each of the `operations` takes the arguments of JAX's primitive of that name.

    It gives None where it has no answer. The primitive is then applied to the values `as_array`.
    """

    kind: type
    operations: Mapping[str, Callable[..., Any]]
    as_array: Callable[[Any], Any]

    def __call__(self, function: Callable[..., Any], likes: Any, values: Sequence[Any]) -> Any:
        """`function(likes)` is traced, and its trace is run with these values for their leaves."""
        jaxpr, shapes = jax.make_jaxpr(function, return_shape=True)(likes)
        return jax.tree.unflatten(jax.tree.structure(shapes), self._to_arrays(jaxpr, *values))

    def _arrays(self, values: Sequence[Any]) -> list[Any]:
        return [self.as_array(v) if isinstance(v, self.kind) else v for v in values]

    def _to_arrays(self, jaxpr: Any, *arguments: Any) -> list[Any]:
        return self._arrays(walk(jaxpr, arguments, self._apply))

    def _apply(self, equation: Any, inputs: list[Any]) -> list[Any]:
        nested: dict[str, Any] = {"jit": self._call, "while": self._loop, "cond": self._branch}
        operation = {**self.operations, **nested}.get(equation.primitive.name)
        is_other = any(isinstance(value, self.kind) for value in inputs)
        if is_other and operation and (found := operation(*inputs, **equation.params)) is not None:
            return found if equation.primitive.multiple_results else [found]
        return bind(equation, *self._arrays(inputs))

    def _call(self, *inputs: Any, jaxpr: Any, **_: Any) -> list[Any]:
        return walk(jaxpr, inputs, self._apply)

    def _loop(
        self, *inputs: Any, cond_jaxpr: Any, body_jaxpr: Any, cond_nconsts: int, body_nconsts: int
    ) -> list[Any]:
        """A line search, such as that of L-BFGS, scores the batch inside a loop."""
        fixed = cond_nconsts + body_nconsts
        return jax.lax.while_loop(
            lambda carry: self._to_arrays(cond_jaxpr, *inputs[:cond_nconsts], *carry)[0],
            lambda carry: self._to_arrays(body_jaxpr, *inputs[cond_nconsts:fixed], *carry),
            self._arrays(inputs[fixed:]),
        )

    def _branch(self, choice: Any, *inputs: Any, branches: Sequence[Any], **others: Any) -> Any:
        if others:  # The platform chooses, when the program is compiled.
            return None
        return jax.lax.switch(choice, [partial(self._to_arrays, b, *inputs) for b in branches])
