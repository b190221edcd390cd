"""An L2 penalty on matrices, kernels and embeddings, and not on biases or normalisation."""

import itertools
from typing import Any, NamedTuple

import jax
import optax

from ..models import Params
from ..models.model import trainable
from ..objective import Objective
from ..rules.structure import matrix_paths
from ..tracing.graph import paths_in


class WeightDecay(NamedTuple):
    amount: Any  # None where there is no decay.
    # The paths of the model's parameters that do not decay. A rule's own parts go by their axes.
    spared: frozenset[str] = frozenset()

    @staticmethod
    def of(amount: Any, objective: Objective, params: Params, x: Any) -> "WeightDecay":
        if amount is None:
            return WeightDecay(None)
        matrices = matrix_paths(objective, params, x)
        return WeightDecay(amount, frozenset(paths_in(params)).difference(matrices))

    def _decays(self, weights: Params) -> list[bool]:
        pairs = zip(paths_in(weights), jax.tree.leaves(weights), strict=True)
        return [leaf.ndim > 1 and path not in self.spared for path, leaf in pairs]

    def added(self, grads: Params, weights: Params) -> Params:
        """`grads` with the penalty's gradient. `weights` hold no statistics."""
        if self.amount is None:
            return trainable(grads)
        decays = jax.tree.unflatten(jax.tree.structure(weights), self._decays(weights))
        return jax.tree.map(
            lambda g, w, is_due: g + self.amount * w if is_due else g,
            trainable(grads),
            weights,
            decays,
        )

    def penalised(self, loss: Any, params: Params) -> Any:
        if self.amount is None or loss is None:
            return loss
        weights = trainable(params)
        due = list(itertools.compress(jax.tree.leaves(weights), self._decays(weights)))
        return loss + self.amount / 2 * optax.tree.norm(due, squared=True)
