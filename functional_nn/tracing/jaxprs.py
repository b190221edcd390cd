"""From a jaxpr to nodes, with every call that holds weights opened up."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import JaxprEqn, Literal, jaxpr_as_fun, jaxprs_in_params

from .marks import is_mark
from .nodes import PRODUCTS, Loop, Node, Value, flattened, needed

_CALLS = "jit", "remat2", "closed_call"


def walk(
    closed: Any,
    arguments: Sequence[Any],
    apply: Callable[[JaxprEqn, list[Any]], Sequence[Any]],
    constant: Callable[[Any, Any], Any] = lambda array, aval: array,
) -> list[Any]:
    """A jaxpr's results, where `apply` stands for each equation and `constant` for each array."""
    jaxpr, arrays = getattr(closed, "jaxpr", closed), getattr(closed, "consts", ())
    constants = map(constant, arrays, [var.aval for var in jaxpr.constvars])
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *arguments], strict=True))

    def read(atoms: Sequence[Any]) -> list[Any]:
        return [constant(a.val, a.aval) if isinstance(a, Literal) else known[a] for a in atoms]

    for equation in jaxpr.eqns:
        known.update(zip(equation.outvars, apply(equation, read(equation.invars)), strict=True))
    return read(jaxpr.outvars)


def bind(equation: JaxprEqn, *inputs: Any) -> list[Any]:
    primitive = equation.primitive
    with equation.ctx.manager:
        found = primitive.bind(*inputs, **primitive.get_bind_params(equation.params))
    return found if primitive.multiple_results else [found]


def equations_in(*jaxprs: Any) -> Iterator[JaxprEqn]:
    """However deep. What is no jaxpr, as most of a primitive's settings are not, has none."""
    for jaxpr in jaxprs_in_params(dict(enumerate(jaxprs))):
        for equation in jaxpr.eqns:
            yield equation
            yield from equations_in(*equation.params.values())


class Reader:
    """`call` gives a jaxpr's results as values. `constants` has the arrays that it closed over."""

    def __init__(self) -> None:
        self.constants: dict[Value, Any] = {}
        self._depth = 0

    def call(self, jaxpr: Any, arguments: Sequence[Value]) -> list[Value]:
        return walk(jaxpr, arguments, self._equation, self._constant)

    def _constant(self, array: Any, aval: Any) -> Value:
        self.constants[value := Value(aval.shape, aval.dtype)] = array
        return value

    def _equation(self, equation: JaxprEqn, inputs: list[Value]) -> list[Value]:
        name, settings = equation.primitive.name, equation.params
        inside = list(equations_in(*settings.values()))
        node = Node(name, partial(bind, equation), inputs, settings)
        likes = [var.aval for var in equation.outvars]
        has_mark = any(is_mark(inner.primitive.name, inner.params) for inner in inside)
        if name in _CALLS and (node.weights or has_mark):
            return self.call(settings.get("jaxpr") or settings["call_jaxpr"], inputs)
        if name == "scan" and (node.is_weighted or has_mark):
            return self._scan(equation, inputs, has_mark)
        if name == "cond" and "branches_platforms" not in settings and node.is_weighted:
            # All branches are taken, as under `jax.vmap`.
            cases = zip(
                *(self.call(each, inputs[1:]) for each in settings["branches"]), strict=True
            )
            return [_derived(jax.lax.select_n, [inputs[0], *case], case[0]) for case in cases]
        if name == "cond" and node.is_weighted:
            node.product = self._sole_product(settings["branches"][-1], node)
        if name in PRODUCTS and node.is_weighted:
            node.product = node
        holds_product = any(inner.primitive.name in PRODUCTS for inner in inside)
        node.hides_product = holds_product and node.is_weighted and node.product is None
        return _outputs(node, likes)

    def _sole_product(self, branch: Any, node: Node) -> Node | None:
        """`lax.platform_dependent` computes one thing in several ways, so any one tells what."""
        inner = needed(self.call(branch, node.inputs[1:]), node.inputs.__contains__)
        steps = [each for each in inner if not each.rearranges]
        is_simple = len(steps) == len(node.weights) == len(node.data) == 1
        return steps[0].product if is_simple else None

    def _scan(self, equation: JaxprEqn, inputs: list[Value], has_mark: bool) -> list[Value]:
        """A scan over layers is unrolled, so that cuts can lie inside it. Any other is a `Loop`."""
        step = equation.params["jaxpr"]
        likes: list[Any] = [var.aval for var in equation.outvars]
        # JAX's releases list these counts in different ways. What is scanned has an extra axis.
        carried = sum(a.ndim == b.ndim for a, b in zip(likes, step.out_avals, strict=True))
        unscanned = sum(len(v.shape) == a.ndim for v, a in zip(inputs, step.in_avals, strict=True))
        constants, start = inputs[: unscanned - carried], inputs[unscanned - carried : unscanned]
        loop = self._loop(equation, constants, start, inputs[unscanned:])
        changing = [node for node in flattened(loop.body) if node.product]
        if has_mark or any(node.weights[0].depth > self._depth for node in changing):
            return self._unrolled(step, loop, likes)
        return _outputs(loop, likes)

    def _loop(
        self, equation: JaxprEqn, constants: list[Value], start: list[Value], xs: list[Value]
    ) -> Loop:
        step, outer = equation.params["jaxpr"], self._depth
        self._depth += 1
        carry = [replace(value, depth=self._depth, node=None) for value in start]
        items = [replace(x, shape=x.shape[1:], depth=self._depth, node=None) for x in xs]
        has_grown = True
        while has_grown:  # What a step's results depend on, the next step's carry does too.
            results, has_grown = self.call(step, [*constants, *carry, *items]), False
            for old, new in zip(carry, results, strict=False):
                has_grown |= not new.leaves <= old.leaves or new.has_data > old.has_data
                old.leaves, old.has_data = old.leaves | new.leaves, old.has_data or new.has_data
        self._depth = outer
        body = needed(results, lambda value: value.depth <= outer)
        used = [*start, *xs, *results, *(value for node in body for value in node.inputs)]
        inputs = list(dict.fromkeys(value for value in used if value.depth <= outer))
        parts = {"constants": constants, "start": start, "xs": xs, "carry": carry, "items": items}
        parts |= {"results": results}
        return Loop("scan", jaxpr_as_fun(step), inputs, equation.params, body=body, **parts)  # type: ignore[arg-type]

    def _unrolled(self, step: Any, loop: Loop, likes: list[Any]) -> list[Value]:
        carry, ys = loop.start, {}
        for index in range(loop.settings["length"])[:: -1 if loop.settings["reverse"] else 1]:
            item = partial(jax.lax.index_in_dim, index=index, keepdims=False)
            pairs = zip(loop.xs, loop.items, strict=True)
            items = [_derived(item, [x], like, "index") for x, like in pairs]
            results = self.call(step, [*loop.constants, *carry, *items])
            carry, ys[index] = results[: len(carry)], results[len(carry) :]
        by_output = zip(*map(ys.get, sorted(ys)), strict=True)
        stacks = zip(by_output, likes[len(carry) :], strict=True)
        return [*carry, *(_derived(lambda *y: jnp.stack(y), y, like) for y, like in stacks)]


def _outputs(node: Node, likes: Sequence[Any]) -> list[Value]:
    leaves = frozenset[int]().union(*(value.leaves for value in node.inputs))
    depth = max((value.depth for value in node.inputs), default=0)
    node.outputs = [Value(a.shape, a.dtype, leaves, bool(node.data), depth, node) for a in likes]
    return node.outputs


def _derived(
    function: Callable[..., Any], inputs: Sequence[Value], like: Any, name: str = "derived"
) -> Value:
    """The output of a node that the jaxpr does not have."""
    return _outputs(Node(name, lambda *arrays: [function(*arrays)], list(inputs)), [like])[0]
