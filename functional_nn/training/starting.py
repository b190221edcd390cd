"""The weights and the state that a run starts from."""

from typing import Any

import jax
import numpy as np

from ..models import Params
from ..models.model import trainable
from ..objective import Objective
from ..sparse.dense_code import sparsely
from .batches import Examples, Split
from .compiling import shapes
from .learner import Learner, draw
from .optimizers import require_batches_suit, require_schedule_suits
from .state import State


def draw_params(learner: Learner, seed: Any, example: Any) -> Params:
    return draw(learner.objective.model, seed, example)


def weight_shapes(learner: Learner, shape: tuple[int, ...], dtype: Any) -> Params:
    """For examples of this shape and type."""
    model_alone = Learner(Objective(learner.objective.model))
    return shapes(draw_params, model_alone, np.uint32(0), np.zeros(shape, dtype))


def init_state(learner: Learner, params: Params, examples: Examples, split: Split) -> State:
    batch = split.sample(examples, learner.batch_size)
    state = sparsely(learner.ending_at(1).init, split.seed, batch, params)
    steps = split.batch_shape(learner.batch_size)[0]
    require_batches_suit(learner.optimizer, state.optimizer_state, trainable(state.params), steps)
    if learner.schedule is not None:
        require_schedule_suits(state.optimizer_state)
    if any(jax.typeof(leaf).weak_type for leaf in jax.tree.leaves(state)):
        # A state that starts as a plain 0 must have its final type, to pass from call to call.
        after = jax.eval_shape(lambda: sparsely(learner.ending_at(1).step, state, batch)[0])
        state = jax.tree.map(_with_type_of, state, after)
    return state


def _with_type_of(leaf: Any, other: Any) -> Any:
    return jax.lax.convert_element_type(leaf, other.dtype) if jax.typeof(leaf).weak_type else leaf
