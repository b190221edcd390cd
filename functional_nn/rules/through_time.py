"""Rules for a recurrent layer, which is any scan over the data whose steps share their weights.

`Backprop` is backpropagation through time, and `Frozen` a reservoir. With the state h, a step has
the Jacobian `J = dh'/dh`, and q is the gradient at h of the loss of the step that reads it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.flatten_util import ravel_pytree

from ..errors import InputError, require_count
from ..models import Params
from ..objective import Batch, Objective
from ..tracing.graph import Graph
from ..tracing.nodes import Changes
from ..tracing.products import Name, with_feedback, without_feedback
from ..tracing.recurrence import (
    Arrays,
    Example,
    Recurrence,
    floats_in,
    has_weights_below,
    loops_of,
    with_floats,
)
from .feedback import random_feedback
from .gradient import Descending
from .rule import RuleState, Step, rule_class, static
from .structure import (
    by_leaf,
    gradient_under,
    graph_of,
    loss_of_scores,
    products_in,
    require_products,
)

NextState = Callable[[Arrays, Array], Array]  # Of the weights and the state, as one vector.


def _require_loops(rule: object, graph: Graph) -> None:
    if not loops_of(graph):
        raise InputError(
            f"{type(rule).__name__} learns through time, so it needs a recurrent layer, as in "
            "Sequential([Recurrent(16), Dense(2)]) or --model rnn. Backprop trains any model."
        )


def _require_one_loop(rule: object, graph: Graph) -> None:
    _require_loops(rule, graph)
    if len(loops_of(graph)) > 1 or has_weights_below(loops_of(graph)[0]):
        raise InputError(
            f"{type(rule).__name__} trains one recurrent layer, with no weights below it or in "
            "its initial state. Backprop and TruncatedBPTT train those, and stacks of layers."
        )


@rule_class
class TruncatedBPTT(Descending):
    """Backpropagation through time, cut every `steps` steps (Williams and Peng, 1990).

    The state of the layer carries on across a cut, and only the gradient stops.

    Args:
        steps: between cuts, counted from the start of the sequence.

    Example:
        Each step has an input of its own, and only those after the last cut get an update.

        >>> model = fnn.Sequential([fnn.models.Recurrent(1), fnn.models.LastStep()])
        >>> objective, one = fnn.Objective(model), jnp.ones(1)
        >>> batch = fnn.Batch(jnp.eye(4)[None], one, one)
        >>> params = model.init(jax.random.key(0), batch.x[0])
        >>> grads = fnn.rules.TruncatedBPTT(2).grad(None, objective, params, (), batch)[0]
        >>> (grads[0]["w"][0, 1:] != 0).tolist()
        [False, False, True, True]
    """

    steps: int = static(4)

    tunable: ClassVar = {"steps": (1, 2, 4, 8)}

    def __post_init__(self) -> None:
        require_count("steps", self.steps)

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        _require_loops(self, graph_of(objective, params, batch.x))
        return ()

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        graph, changes = graph_of(objective, params, batch.x), Changes(truncation=self.steps)
        return gradient_under(changes, graph, objective, params, batch), state, {}


class _Forward(Descending):
    """Carries a trace of dh/dW forward in time, and adds up one update for the whole sequence."""

    def blank(self, state: Array, weights: Arrays) -> Any:
        """An example's trace before its first step."""
        raise NotImplementedError

    def advance(
        self, trace: Any, step: NextState, weights: Arrays, state: Array, noise: Array
    ) -> Any:
        """The trace of the next state."""
        raise NotImplementedError

    def credit(self, trace: Any, q: Array) -> Arrays:
        """`q . dh/dW`."""
        raise NotImplementedError

    def draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        """Noise for each row, step and number of the state."""
        return jnp.zeros(shape)

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        _require_one_loop(self, graph_of(objective, params, batch.x))
        return {}

    def _of_example(self, example: Example, noise: Array) -> Arrays:
        weights, (start, unravel) = example.weights, ravel_pytree(floats_in(example.start))

        def one_step(carried: tuple[Arrays, Any, Arrays], seen: Any) -> tuple[Any, None]:
            (carry, trace, total), (item, errors, noise) = carried, seen

            def results(weights: Arrays, state: Array) -> tuple[Array, Arrays]:
                after, outputs = example.step(weights, with_floats(carry, unravel(state)), item)
                return ravel_pytree(floats_in(after))[0], floats_in(outputs)

            state = ravel_pytree(floats_in(carry))[0]
            direct, q = jax.vjp(lambda *at: results(*at)[1], weights, state)[1](errors)
            total = optax.tree.add(total, direct, self.credit(trace, q))
            trace = self.advance(trace, lambda *at: results(*at)[0], weights, state, noise)
            return (example.step(weights, carry, item)[0], trace, total), None

        first = example.start, self.blank(start, weights), optax.tree.zeros_like(weights)
        seen = example.xs, example.errors, noise
        (_, trace, total), _ = jax.lax.scan(one_step, first, seen, reverse=example.is_reversed)
        return optax.tree.add(total, self.credit(trace, ravel_pytree(example.final_errors)[0]))

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        layer = Recurrence(graph_of(objective, params, batch.x))
        noise = self.draw(key, (len(batch.x), layer.length, layer.state_size))
        loss = loss_of_scores(objective, batch)
        return layer.gradient(params, loss, self._of_example, noise), state, {}


@rule_class
class RTRL(_Forward):
    """`M = J M + dh/dW`, `g += q . M`: real-time recurrent learning (Williams and Zipser, 1989).

    It is the true gradient with no pass backward in time, for a row's state times its weights.

    Example:
        >>> model = fnn.Sequential([fnn.models.Recurrent(3), fnn.models.LastStep(), fnn.linear()])
        >>> objective, one = fnn.Objective(model), jnp.ones(1)
        >>> batch = fnn.Batch(jnp.eye(4)[None], one, one)
        >>> params = model.init(jax.random.key(0), batch.x[0])
        >>> found = fnn.rules.RTRL().grad(None, objective, params, {}, batch)[0]
        >>> np.allclose(found[0]["w"], jax.grad(objective.value)(params, batch)[0]["w"], atol=1e-6)
        True
    """

    def blank(self, state: Array, weights: Arrays) -> Any:
        return [jnp.zeros((len(state), *w.shape), w.dtype) for w in weights]

    def advance(
        self, trace: Any, step: NextState, weights: Arrays, state: Array, noise: Array
    ) -> Any:
        direct, jacobian = jax.jacrev(step, (0, 1))(weights, state)
        return jax.tree.map(lambda d, m: d + _dot(jacobian, m), direct, trace)

    def credit(self, trace: Any, q: Array) -> Arrays:
        return [_dot(q, m) for m in trace]


def _dot(left: Array, trace: Array) -> Array:
    return jnp.tensordot(left, trace, axes=1).astype(trace.dtype)


def _balance(top: Any, bottom: Any) -> Array:
    """`sqrt(|top| / |bottom|)`. A trace starts at zero, where this and its slope must be finite."""
    squares = [optax.tree.norm(part, squared=True) + 1e-14 for part in (top, bottom)]
    return (squares[0] / squares[1]) ** 0.25


@rule_class
class UORO(_Forward):
    """`g += (q . a) b`, where `a b` is RTRL's M on average (Tallec and Ollivier, 2018).

    Random signs keep M at rank one, so the update is unbiased, cheap and noisy.

    Example:
        One draw misses the gradient, and the mean of many does not.

        >>> model = fnn.Sequential([fnn.models.Recurrent(3), fnn.models.LastStep(), fnn.linear()])
        >>> objective, one = fnn.Objective(model), jnp.ones(1)
        >>> batch = fnn.Batch(jnp.eye(4)[None], one, one)
        >>> params, rule = model.init(jax.random.key(0), batch.x[0]), fnn.rules.UORO()
        >>> keys = jax.random.split(jax.random.key(1), 10_000)
        >>> draws = jax.vmap(lambda k: rule.grad(k, objective, params, {}, batch)[0][0]["w"])(keys)
        >>> true = jax.grad(objective.value)(params, batch)[0]["w"]
        >>> [np.allclose(found, true, atol=0.01) for found in (draws[0], draws.mean(axis=0))]
        [False, True]
    """

    def blank(self, state: Array, weights: Arrays) -> Any:
        return jnp.zeros_like(state), optax.tree.zeros_like(weights)

    def draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        return jax.random.rademacher(key, shape, float)

    def advance(
        self, trace: Any, step: NextState, weights: Arrays, state: Array, noise: Array
    ) -> Any:
        a, b = jax.jvp(partial(step, weights), (state,), (trace[0],))[1], trace[1]
        (m,) = jax.vjp(lambda moved: step(moved, state), weights)[1](noise)
        # Any r and s leave the mean as it is. These make the variance least.
        r, s = _balance(b, a), _balance(m, noise)
        return r * a + s * noise, optax.tree.add_scale(optax.tree.scale(1 / r, b), 1 / s, m)

    def credit(self, trace: Any, q: Array) -> Arrays:
        return optax.tree.cast_like(optax.tree.scale(q @ trace[0], trace[1]), trace[1])


@rule_class
class RFLO(Descending):
    """`P = (1 - leak) P + D u^T`, `g += diag(q) P`: a trace at each synapse (Murray, 2019).

    It leaves out what a weight does through other neurons, so it remembers only as long as the
    leak does. That is the gradient with nothing passed back through the recurrent layer's products,
    which is how it is computed. The state maps the name of each product above that layer to its B.

    Args:
        symmetric: whether the error comes back by the readout's own weights, or by a random B.

    Example:
        Each step has an input of its own. With no leak, only the last one gets an update.

        >>> model = fnn.Sequential([fnn.models.Recurrent(1, leak=1.0), fnn.models.LastStep()])
        >>> objective, one = fnn.Objective(model), jnp.ones(1)
        >>> batch = fnn.Batch(jnp.eye(4)[None], one, one)
        >>> params = model.init(jax.random.key(0), batch.x[0])
        >>> grads = fnn.rules.RFLO().grad(None, objective, params, {}, batch)[0]
        >>> (grads[0]["w"][0, 1:] != 0).tolist()
        [False, False, False, True]
    """

    symmetric: bool = static(False)

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        graph = graph_of(objective, params, batch.x)
        _require_one_loop(self, graph)
        require_products(self, graph)
        within = {leaf for value in loops_of(graph)[0].weights for leaf in value.leaves}
        above = [product for product in products_in(graph, objective) if product.leaf not in within]
        if self.symmetric:
            return {}
        return random_feedback(key, above[:-1]) | {
            last.name: last.glorot(key) for last in above[-1:]
        }

    def feedback(self, key: Array, params: Params, state: RuleState) -> dict[Name, Array]:
        return state

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        graph = graph_of(objective, params, batch.x)
        above = with_feedback(graph, params, by_leaf(params, state)).operations
        changes = Changes({**above, **without_feedback(loops_of(graph))})
        return gradient_under(changes, graph, objective, params, batch), state, {}


@rule_class
class EProp(RFLO):
    """`g += (B e) * a trace of psi u^T` at each synapse of spiking neurons (Bellec et al., 2020).

    A trace follows all of its own neuron's state, so the slow threshold of an adaptive neuron gives
    it a long memory. No error passes from one neuron to another. On tanh neurons that is `RFLO`.

    Args:
        symmetric: whether the error comes back by the readout's own weights, or by a random B.

    Example:
        A neuron spikes at the first step. Its voltage keeps nothing, so at the last step that input
        gets credit only through an adaptive threshold.

        >>> def credits_first_input(adaptation):
        ...     cell = fnn.models.LIFCell(1, decay=0.0, adaptation=adaptation)
        ...     model = fnn.Sequential([fnn.models.Recurrent(cell=cell), fnn.models.LastStep()])
        ...     params = {"w": jnp.array([[0.0, 1.2, 0.0, 1.2]]), "b": jnp.zeros(1)}, ()
        ...     batch = fnn.Batch(jnp.eye(3)[None], jnp.ones(1), jnp.ones(1))
        ...     grads = fnn.rules.EProp().grad(None, fnn.Objective(model), params, {}, batch)[0]
        ...     return bool(grads[0]["w"][0, 1])
        >>> credits_first_input(0.0), credits_first_input(0.5)
        (False, True)
    """
