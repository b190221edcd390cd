"""Any trained model with the scaling of its inputs: from flat rows of features to scores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..data import Scaling
from ..data.columns.ids import are_ids
from ..errors import InputError, unknown
from ..models import Activation, Dense, Model, Params, Sequential
from ..objective import Objective
from ..parallel.devices import in_float64
from ..precision import full_precision, local_precision
from ..rules import Rule, Trained
from ..rules.rule import RuleLike, RuleState, as_rule, predicts_itself
from ..rules.wrapper import unwrapped, without_memory
from ..sparse.matrices import Matrix, as_csr, is_sparse
from ..sparse.rows import by_rows
from ..training.compiling import compiled, partition
from ..training.predicting import in_blocks, of_sparse

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "tanh": jnp.tanh,
    "relu": jax.nn.relu,
    "sigmoid": jax.nn.sigmoid,
    "gelu": jax.nn.gelu,
    "silu": jax.nn.silu,
}

# A convolution's activities take hundreds of times the memory of its input.
_DENSE_CELLS_AT_ONCE, _OTHER_CELLS_AT_ONCE = 1 << 22, 1 << 17


def activation_name(activation: str | Callable[[Array], Array]) -> str:
    """JAX's functions are known by name, because scikit-learn's `clone` copies them."""
    name = str(activation).casefold()
    if (getattr(activation, "__module__", None) or "").startswith("jax."):
        name = getattr(activation, "__name__", name)
    if name not in ACTIVATIONS:
        raise unknown("activation", name, ACTIVATIONS)
    return name


def outputs_for(classes: int) -> int:
    """Two classes share one output."""
    return classes if classes > 2 else 1


def probabilities(scores: np.ndarray) -> np.ndarray:
    """A column per class, from log odds."""
    if scores.shape[1] == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
    return np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))


def scores_by(how: tuple[Objective, Any], params: Params, state: RuleState, x: Any) -> Array:
    """The scores of examples that are ready for the model. `how` is an objective and a rule."""
    objective, rule = how
    predict_scores = (Rule() if rule is None else as_rule(rule)).predict_scores
    with full_precision():
        return by_rows(partial(predict_scores, objective, params, state), x)


def without_optimizer(state: RuleState) -> RuleState:
    """A rule's state, with only the weights of its `Trained` parts, and no wrapper's memory."""
    return jax.tree.map(
        lambda part: Trained(part.weights) if isinstance(part, Trained) else part,
        without_memory(state),
        is_leaf=lambda part: isinstance(part, Trained),
    )


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A trained model, with all that stands between a row of features and its scores.

    Args:
        model: anything with `init` and `apply`.
        params: the weights to predict with.
        scaling: of the flat rows, or None for token ids.
        shape: of one example, if the model does not take flat rows.
        rule: what trained it. It is kept only if it has its own `predict_scores`.
        rule_state: that rule's state.
    """

    model: Model
    params: Params
    scaling: Scaling | None
    shape: tuple[int, ...] | None = None
    rule: RuleLike | None = None
    rule_state: RuleState = None

    def __post_init__(self) -> None:
        rule, state = unwrapped(self.rule, self.rule_state)
        is_kept = predicts_itself(rule)
        vars(self).update(
            shape=None if self.shape is None else tuple(map(int, self.shape)),
            rule=rule if is_kept else None,
            rule_state=without_optimizer(state) if is_kept else None,
        )

    @property
    def objective(self) -> Objective:
        """Its model takes `inputs(x)`."""
        return Objective(self.model)

    @property
    def is_dense(self) -> bool:
        """Whether it is `Dense` layers with activations between them, on flat, scaled rows."""
        kinds = list(map(type, self.model.layers)) if isinstance(self.model, Sequential) else []
        is_stack = kinds[:1] == kinds[-1:] == [Dense] and set(kinds) <= {Dense, Activation}
        is_flat = self.scaling is not None and len(self.shape or ()) < 2
        return is_stack and is_flat and self.rule is None

    def inputs(self, x: Matrix) -> Matrix:
        """Flat rows in the table's units, as the model takes them."""
        if self.scaling is None and not are_ids(x).all():
            raise InputError("This model takes token ids, which are whole numbers from 0.")
        ready = x.astype(np.int32) if self.scaling is None else self.scaling.apply(x)
        return ready if self.shape is None else ready.reshape(x.shape[0], *self.shape)

    def scores(self, x: Matrix) -> np.ndarray:
        """The outputs for flat rows in the table's units, as float64 (rows, outputs)."""
        x = as_csr(x) if is_sparse(x) else np.asarray(x)
        if self.is_dense:
            # In float64, because a separating plane may pass very close to a row.
            with in_float64():
                params = jax.tree.map(lambda leaf: np.asarray(leaf, np.float64), self.params)
                return self._scores(params, x, _DENSE_CELLS_AT_ONCE)
        scores = self._scores(self.params, x, _OTHER_CELLS_AT_ONCE)
        if self.scaling is None and len(lost := np.argwhere(np.isnan(scores))):
            row = lost[0, 0]
            raise InputError(
                f"The model has no answer for row {row + 1}, whose largest id is "
                f"{x[row].max():.0f}. Give only ids below the size of its Embedding."
            )
        return scores

    def _scores(self, params: Params, x: Matrix, most_cells: int) -> np.ndarray:
        how = partition((self.objective, self.rule))
        score = partial(compiled, scores_by, how, jax.device_put(params), self.rule_state)
        with local_precision():
            if is_sparse(x) and self._keeps_zeros:
                return of_sparse(score, self.inputs(x)).astype(np.float64)
            return in_blocks(score, x, self.inputs, most_cells).astype(np.float64)

    @property
    def _keeps_zeros(self) -> bool:
        """Whether sparse rows are still so when they are ready for the model."""
        if self.scaling is None or len(self.shape or ()) > 1:
            return False
        return 2 * int(np.count_nonzero(self.scaling.mean)) < len(self.scaling.mean)
