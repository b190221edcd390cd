"""Rules that estimate the gradient from random probes, with no backward pass."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.flatten_util import ravel_pytree

from ..errors import require_count, require_positive
from ..models import Params
from ..models.model import per_row
from ..objective import Batch, Objective
from ..tracing.neurons import Neurons
from .gradient import Descending
from .rule import RuleState, Step, rule_class, static
from .structure import graph_of

Estimate = Callable[[Params], Params]  # From one probe's noise to its estimate of the gradient.


def _noise_like(key: Array, tree: Params) -> Params:
    """Independent standard normal noise for every entry; one draw compiles faster than many."""
    flat, unravel = ravel_pytree(tree)
    return unravel(jax.random.normal(key, flat.shape, flat.dtype))


@rule_class
class _Probing(Descending):
    """The mean of `probes` estimates, made one after another so that memory does not grow."""

    probes: int = static(1)

    def __post_init__(self) -> None:
        require_count("probes", self.probes)

    def estimator(
        self, objective: Objective, params: Params, batch: Batch
    ) -> tuple[Params, Estimate]:
        """Arrays in the shape of a probe's noise, and what to make of that noise."""
        raise NotImplementedError

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        like, estimate = self.estimator(objective, params, batch)

        def add_probe(index: Array, total: Params) -> Params:
            found = estimate(_noise_like(jax.random.fold_in(key, index), like))
            return optax.tree.add_scale(total, 1 / self.probes, found)

        grads = jax.lax.fori_loop(0, self.probes, add_probe, optax.tree.zeros_like(params))
        return grads, state, {}


@rule_class
class ForwardGradient(_Probing):
    """`(grad . v) v` for a random v, from one forward-mode derivative (Baydin et al., 2022).

    Args:
        probes: estimates to average. The variance falls as 1 / probes.

    Example:
        The gradient here is (1, 0). One probe points elsewhere, and the mean of many does not.

        >>> neuron = fnn.Objective(fnn.linear(bias=False), lambda score, y: score)
        >>> params = ({"w": jnp.ones((1, 2))},)
        >>> batch, key = fnn.Batch(jnp.array([[1.0, 0.0]]), None, jnp.ones(1)), jax.random.key(0)
        >>> for rule in (fnn.rules.ForwardGradient(), fnn.rules.ForwardGradient(probes=10_000)):
        ...     found = rule.grad(key, neuron, params, (), batch)[0][0]["w"]
        ...     print(np.allclose(found, [1, 0], atol=0.05))
        False
        True
    """

    def estimator(
        self, objective: Objective, params: Params, batch: Batch
    ) -> tuple[Params, Estimate]:
        def estimate(noise: Params) -> Params:
            _, slope = jax.jvp(lambda weights: objective.value(weights, batch), (params,), (noise,))
            return optax.tree.scale(slope, noise)

        return params, estimate


@rule_class
class _Differencing(_Probing):
    """Finds the slope along a probe from the loss `sigma` to either side."""

    sigma: float = 1e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive("sigma", self.sigma)

    def slope(self, loss_at: Callable[[float], Array]) -> Array:
        return (loss_at(self.sigma) - loss_at(-self.sigma)) / (2 * self.sigma)


@rule_class
class WeightPerturbation(_Differencing):
    """`v * (L(w + sigma v) - L(w - sigma v)) / (2 sigma)` (Jabri and Flower, 1992).

    A much smaller `sigma` loses the difference to float32 rounding.

    Args:
        probes: estimates to average. The variance falls as 1 / probes.
        sigma: the size of the perturbation.

    Example:
        It needs no derivative, so it trains a threshold, whose gradient is 0.

        >>> model = fnn.Sequential([fnn.linear(initializer="zeros"), jnp.sign])
        >>> objective, x = fnn.Objective(model, fnn.losses.squared_error), np.array([[-1.0], [1.0]])
        >>> run = fnn.fit(objective, (x, -x), rule=fnn.rules.WeightPerturbation(sigma=0.1))
        >>> run.predict(x).tolist()
        [1.0, -1.0]
    """

    def estimator(
        self, objective: Objective, params: Params, batch: Batch
    ) -> tuple[Params, Estimate]:
        def estimate(noise: Params) -> Params:
            def loss_at(size: float) -> Array:
                return objective.value(optax.tree.add_scale(params, size, noise), batch)

            return optax.tree.scale(self.slope(loss_at), noise)

        return params, estimate


@rule_class
class NodePerturbation(_Differencing):
    """`d = v * (L(a + sigma v) - L(a - sigma v)) / (2 sigma)` (Fiete and Seung, 2006).

    Every example has its own noise on each neuron, and is judged by its own loss. Under batch
    statistics a row's noise changes every row's loss, so there the whole batch's loss judges it.

    Args:
        probes: estimates to average. The variance falls as 1 / probes.
        sigma: the size of the perturbation.

    Example:
        The noise is on the neuron, so whatever it is, the update lies along the input (3, 0).

        >>> neuron = fnn.Objective(fnn.linear(bias=False), lambda score, y: score)
        >>> params = ({"w": jnp.ones((1, 2))},)
        >>> batch, key = fnn.Batch(jnp.array([[3.0, 0.0]]), None, jnp.ones(1)), jax.random.key(0)
        >>> found = fnn.rules.NodePerturbation().grad(key, neuron, params, (), batch)[0][0]["w"]
        >>> (found != 0).tolist()
        [[True, False]]
    """

    sigma: float = 1e-2

    def estimator(
        self, objective: Objective, params: Params, batch: Batch
    ) -> tuple[Params, Estimate]:
        neurons = Neurons(graph_of(objective, params, batch.x))

        def estimate(noise: Params) -> Params:
            def losses_at(size: float) -> Array:
                scores = neurons.scores(params, optax.tree.scale(size, noise))
                return objective.losses(scores, batch.y)

            change = batch.share * self.slope(losses_at)
            signals = [
                v * (per_row(change, v) if neurons.have_rows else change.sum()) for v in noise
            ]
            return neurons.local_gradient(params, signals)

        return list(map(jnp.zeros, neurons.shapes)), estimate
