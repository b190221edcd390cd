"""A trace as nodes and the values between them, and how to evaluate any part of it."""

import itertools
import math
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import zero_from_primal

PRODUCTS = "dot_general", "conv_general_dilated"
_REARRANGING = (
    *("broadcast_in_dim", "convert_element_type", "copy", "name", "reshape", "slice", "squeeze"),
    "transpose",
)


@dataclass(eq=False)
class Value:
    """An array of the trace. Values sort in the order in which the model computes them."""

    shape: tuple[int, ...]
    dtype: Any
    leaves: frozenset[int] = frozenset()  # The trained parameters that it depends on, by number.
    has_data: bool = False  # Whether it depends on the examples.
    depth: int = 0  # How many loops it changes in.
    node: "Node | None" = field(default=None, repr=False)
    _number: int = field(default_factory=itertools.count().__next__, init=False, repr=False)

    def __lt__(self, other: "Value") -> bool:
        return self._number < other._number

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_float(self) -> bool:
        return jnp.issubdtype(self.dtype, jnp.inexact)

    @property
    def is_weights(self) -> bool:
        """Whether it is computed from parameters alone."""
        return bool(self.leaves) and not self.has_data

    @property
    def is_learned(self) -> bool:
        """Whether it is an activity, computed from both examples and parameters."""
        return bool(self.leaves) and self.has_data


@dataclass(eq=False)
class Node:
    name: str  # Of JAX's primitive.
    apply: Callable[..., list[Any]]
    inputs: list[Value]
    settings: Mapping[str, Any] = field(default_factory=dict)
    outputs: list[Value] = field(default_factory=list)
    # Itself if it multiplies data by weights, or the product inside it if it does nothing else.
    product: "Node | None" = field(default=None, repr=False)
    hides_product: bool = False  # Whether it has one inside that cannot be taken out.

    @property
    def weights(self) -> list[Value]:
        return [value for value in self.inputs if value.is_weights]

    @property
    def data(self) -> list[Value]:
        return [value for value in self.inputs if value.has_data]

    @property
    def is_weighted(self) -> bool:
        """Whether examples meet parameters here."""
        return bool(self.weights and self.data)

    @property
    def is_lookup(self) -> bool:
        is_indexing = self.name in ("gather", "dynamic_slice")
        return is_indexing and self.is_weighted and self.inputs[0].is_weights

    @property
    def rearranges(self) -> bool:
        return self.name in _REARRANGING and self.inputs[0].size == self.outputs[0].size

    @property
    def adds_bias(self) -> bool:
        return self.name == "add" and len(self.data) == 1


@dataclass(eq=False, kw_only=True)
class Loop(Node):
    """A scan whose steps share their weights, as a recurrent layer's do.

    `apply` is one step, as the model wrote it: from the `constants`, a carry and an item of each of
    the `xs` to the next carry and the step's outputs. `body` is the same step as nodes, from
    `carry` and `items` to `results`, without what is the same at every step.
    """

    constants: list[Value]
    start: list[Value]
    xs: list[Value]
    carry: list[Value]
    items: list[Value]
    results: list[Value]
    body: list[Node]


def needed(wanted: Iterable[Value], is_known: Callable[[Value], bool]) -> list[Node]:
    """The nodes that compute the `wanted` values from the known ones, in order."""
    found, pending = set[Node](), list(wanted)
    while pending:
        value = pending.pop()
        if value.node is not None and value.node not in found and not is_known(value):
            found.add(value.node)
            pending += value.node.inputs
    return sorted(found, key=lambda node: node.outputs[0])


def flattened(nodes: Iterable[Node]) -> Iterator[Node]:
    """With the nodes of each loop's body in its place."""
    for node in nodes:
        yield from flattened(node.body) if isinstance(node, Loop) else [node]


def loop_lengths(nodes: Iterable[Node], outer: tuple[int, ...] = ()) -> dict[Node, tuple[int, ...]]:
    """For each of the `flattened` nodes, the lengths of the loops around it."""
    found: dict[Node, tuple[int, ...]] = {}
    for node in nodes:
        if isinstance(node, Loop):
            found |= loop_lengths(node.body, (*outer, node.settings["length"]))
        else:
            found[node] = outer
    return found


def rearranged_from(value: Value, stop: Container[Value]) -> Value:
    """The earliest value that holds the same numbers in another arrangement, back to any `stop`."""
    while value not in stop and value.node and value.node.rearranges:
        value = value.node.inputs[0]
    return value


@jax.custom_jvp
def held_fixed(x: Array) -> Array:
    """`stop_gradient` for a rule's own derivative alone, and not for `jax.grad` through training.

    It is for floats that depend on what the rule differentiates by.
    """
    return x


held_fixed.defjvp(lambda at, change: (at[0], zero_from_primal(at[0], symbolic_zeros=True)), True)


@dataclass(frozen=True)
class Changes:
    """How an evaluation departs from the model. A value in a loop has a leading axis for it."""

    operations: Mapping[Node, Callable[..., list[Any]]] = field(default_factory=dict)
    added: Mapping[Value, Array] = field(default_factory=dict)
    recorded: Collection[Value] = ()  # Each is given back, and no gradient goes on from it.
    truncation: int | None = None  # After so many steps of a loop, no gradient goes further back.


def evaluate(
    wanted: list[Value], known: Mapping[Value, Any], changes: Changes = Changes()
) -> tuple[list[Any], dict[Value, Array]]:
    """The `wanted` values, and those that are recorded."""
    values, recorded = dict(known), dict[Value, Array]()
    for node in needed(wanted, known.__contains__):
        if isinstance(node, Loop):
            results, inside = _scan(node, values, changes)
            recorded |= inside
        else:
            results = changes.operations.get(node, node.apply)(*map(values.get, node.inputs))
        for value, result in zip(node.outputs, results, strict=True):
            if value in changes.added:
                result += changes.added[value].astype(value.dtype)
            if value in changes.recorded:
                recorded[value], result = result, held_fixed(result)
            values.setdefault(value, result)
    return [values[value] for value in wanted], recorded


def _scan(loop: Loop, values: Mapping[Value, Any], changes: Changes) -> tuple[list[Any], Any]:
    def step(carry: list[Any], item: Any) -> tuple[list[Any], Any]:
        items, added, is_cut = item
        if is_cut is not None:
            carry = [
                jax.lax.select(is_cut, held_fixed(part), part) if like.is_float else part
                for part, like in zip(carry, loop.carry, strict=True)
            ]
        own = dict(zip([*loop.carry, *loop.items], [*carry, *items], strict=True))
        results, recorded = evaluate(loop.results, {**values, **own}, replace(changes, added=added))
        return results[: len(carry)], (results[len(carry) :], recorded)

    length, reverse = loop.settings["length"], loop.settings["reverse"]
    inside = {value for node in flattened(loop.body) for value in node.outputs}
    added = {value: array for value, array in changes.added.items() if value in inside}
    steps = jnp.arange(length)[:: -1 if reverse else 1]
    is_cut = steps % changes.truncation == 0 if changes.truncation else None
    start, xs = ([values[value] for value in part] for part in (loop.start, loop.xs))
    carry, (ys, recorded) = jax.lax.scan(step, start, (xs, added, is_cut), length, reverse)
    return [*carry, *ys], recorded
