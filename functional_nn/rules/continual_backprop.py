"""Continual backprop: the least useful units are drawn again, so that a network keeps learning."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from ..errors import InputError, require_count, require_fraction
from ..models import Params
from ..objective import Batch, Objective
from ..tracing.blocks import Block
from ..tracing.graph import paths_in, with_leaves
from ..tracing.products import Product
from .gradient import Backprop
from .rule import RuleLike, RuleState, Step, rule_class, static
from .structure import blocks
from .wrapper import Wrapped, Wrapper


class _Dense(NamedTuple):
    product: Product
    bias: int | None  # The number of its leaf.

    def w(self, params: Params) -> Array:
        """With a row for each neuron."""
        return self.product.outputs_first(self.product.weights(params))


def _as_dense(block: Block, params: Params) -> _Dense | None:
    """If all its weights up to its preactivation are one matrix on vectors, and a bias."""
    if len(block.products) != 1 or not (product := block.products[0]).is_plain:
        return None
    paths = [path for path in block.paths_between("input", "preactivation") if path != product.path]
    others = [paths_in(params).index(path) for path in paths]
    shapes = [jax.tree.leaves(params)[leaf].shape for leaf in others]
    is_layer = [block.shape("input"), block.shape("preactivation")] == [
        (product.fan_in,),
        (product.fan_out,),
    ]
    is_layer &= sum(bool(node.product) for node in block.nodes()) == 1 and len(product.shape) == 2
    return (
        _Dense(product, next(iter(others), None))
        if is_layer and shapes in ([], [(product.fan_out,)])
        else None
    )


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Between:
    """The layers on either side of some hidden units, and the number of the lower one's block."""

    below: _Dense
    above: _Dense
    block: int


class _Units(NamedTuple):
    between: _Between
    reach: Array  # Of uniform weights that are as large as the starting ones.
    age: Array
    activity: Array  # This and the utility are running means that start at 0.
    utility: Array
    due: Array  # How many replacements have accrued.
    is_new: Array  # Whether the last step replaced each.


@rule_class
class ContinualBackprop(Wrapper):
    """Any rule, while a few of the least useful hidden units are replaced (Dohare et al., 2024).

    A unit's utility is a running mean of `|h - mean h| * mean|w_out| / mean|w_in|`. A replaced unit
    gets new incoming weights and outgoing ones of 0, and the next bias takes over its mean
    contribution. It acts on the units between two dense layers, in any model that has such.

    Args:
        rule: the rule that learns.
        replacement_rate: the share of the mature units that each step replaces.
        maturity: the steps for which a new unit is spared.
        decay: of the running means.

    Example:
        Ten units at a rate of 0.01 lose one in every ten steps, once they are mature.

        >>> rule = fnn.rules.ContinualBackprop(replacement_rate=0.01, maturity=1)
        >>> data, network = ([[-1.0], [1.0]], [0, 1]), fnn.Objective(fnn.mlp(10, 1))
        >>> fnn.fit(network, data, rule=rule, epochs=110).history["replaced"].sum().item()
        10
    """

    rule: RuleLike = field(default_factory=Backprop)
    replacement_rate: float = 1e-4
    maturity: int = static(100)
    decay: float = 0.99

    _own_settings: ClassVar = {"replacement_rate": (1e-5, 1e-4, 1e-3, 1e-2)}

    def __post_init__(self) -> None:
        super().__post_init__()
        require_fraction("replacement_rate", self.replacement_rate)
        require_count("maturity", self.maturity, least=0)
        require_fraction("decay", self.decay)

    def _first_memory(self, objective: Objective, params: Params, batch: Batch) -> Any:
        layers, found = [_as_dense(b, params) for b in blocks(objective, params, batch.x)], []
        for number, (below, above) in enumerate(pairwise(layers)):
            if below and above and (width := below.product.fan_out) == above.product.fan_in:
                reach = jnp.sqrt(3 * jnp.mean(below.w(params).astype(float) ** 2))
                zeros = jnp.zeros(width)
                between = _Between(below, above, number)
                found.append(_Units(between, reach, zeros, zeros, zeros, zeros[0], zeros > 0))
        if not found:
            raise InputError(
                "ContinualBackprop replaces the units between two dense layers, and this model has "
                "none. Add a hidden layer, as with --hidden (hidden= in Python)."
            )
        return found

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        grads, inner, counts = self._inner.grad(key, objective, params, state.inner, batch)
        outputs = [batch.x]
        for block in blocks(objective, params, batch.x)[: state.memory[-1].between.block + 1]:
            outputs.append(block(params, outputs[-1]))
        share = (batch.weight > 0) / jnp.maximum(batch.rows, 1)
        memory = [
            self._chosen(self._aged(units, params, outputs[units.between.block + 1], share))
            for units in state.memory
        ]
        replaced = jnp.concatenate([units.is_new for units in memory]).sum()
        return grads, Wrapped(inner, memory), counts | {"replaced": replaced}

    def _unbiased(self, running: Array, age: Array) -> Array:
        return running / (1 - self.decay ** jnp.maximum(age, 1))

    def _aged(self, units: _Units, params: Params, h: Array, share: Array) -> _Units:
        age, activity = units.age + 1, self.decay * units.activity + (1 - self.decay) * (share @ h)
        incoming = jnp.abs(units.between.below.w(params)).mean(axis=1)
        outgoing = jnp.abs(units.between.above.w(params)).mean(axis=0)
        now = (
            share @ jnp.abs(h - self._unbiased(activity, age)[None]) * outgoing / (incoming + 1e-30)
        )
        utility = self.decay * units.utility + (1 - self.decay) * now
        return units._replace(age=age, activity=activity, utility=utility)

    def _chosen(self, units: _Units) -> _Units:
        """With the mature units of least utility marked as new, as many as are due."""
        is_mature = units.age > self.maturity
        due = units.due + self.replacement_rate * is_mature.sum()
        utility = jax.lax.stop_gradient(self._unbiased(units.utility, units.age))

        def choose(is_new: Array) -> Array:
            least = jnp.argmin(jnp.where(is_mature & ~is_new, jnp.nan_to_num(utility), jnp.inf))
            return is_new | (jnp.arange(len(is_new)) == least)

        count = jnp.minimum(jnp.floor(due), is_mature.sum()).astype(int)
        is_new = jax.lax.fori_loop(0, count, lambda _, new: choose(new), jnp.zeros_like(is_mature))
        return units._replace(due=due - count, is_new=is_new)

    def after_update(  # type: ignore[override]
        self, before: Params, after: Params, state: RuleState, key: Array
    ) -> tuple[Params, RuleState]:
        after, state = super().after_update(before, after, state, key)

        def renewed(params: Params) -> Params:
            # From the top down, so that a new unit's incoming weights from another are 0 too.
            for number, units in reversed(list(enumerate(state.memory))):
                params = self._renewed(
                    jax.random.fold_in(self._own_key(key), number), params, units
                )
            return params

        def cleared(units: _Units) -> _Units:
            running = units.age, units.activity, units.utility
            age, activity, utility = (jnp.where(units.is_new, 0, part) for part in running)
            return units._replace(age=age, activity=activity, utility=utility)

        is_any_new = jnp.stack([units.is_new.any() for units in state.memory]).any()
        after = jax.lax.cond(is_any_new, renewed, lambda params: params, after)
        return after, state._replace(memory=list(map(cleared, state.memory)))

    def _renewed(self, key: Array, params: Params, units: _Units) -> Params:
        below, above, is_new = units.between.below, units.between.above, units.is_new
        incoming, outgoing, leaves = below.w(params), above.w(params), jax.tree.leaves(params)
        drawn = units.reach * jax.random.uniform(key, incoming.shape, minval=-1)
        changes = {
            below.product.leaf: below.product.as_stored(
                jnp.where(is_new[:, None], drawn, incoming)
            ),
            above.product.leaf: above.product.as_stored(jnp.where(is_new[None], 0, outgoing)),
        }
        if below.bias is not None:
            changes[below.bias] = jnp.where(is_new, 0, leaves[below.bias])
        if above.bias is not None:
            means = jnp.where(is_new, self._unbiased(units.activity, units.age), 0)
            changes[above.bias] = leaves[above.bias] + outgoing @ means
        return optax.tree.cast_like(with_leaves(params, changes), params)

    def redrawn(self, params: Params, state: RuleState) -> Params:
        nothing = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, bool), params)
        inner = super().redrawn(params, state)
        marks = jax.tree.leaves(nothing if inner is None else inner)
        for units in state.memory:
            below, above, is_new = units.between.below, units.between.above, units.is_new
            for layer, lines in ((below, is_new[:, None]), (above, is_new[None])):
                whole = jnp.broadcast_to(lines, layer.w(params).shape)
                marks[layer.product.leaf] |= layer.product.as_stored(whole)
            if below.bias is not None:
                marks[below.bias] |= is_new
        return with_leaves(params, dict(enumerate(marks)))
