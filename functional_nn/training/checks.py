"""Refusing what JAX would train on in silence: NaN, stray labels, mismatched shapes.

A traced argument has no values yet, so only its shape is checked.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..errors import InputError, is_amount, require_count
from ..losses import cross_entropy, is_labels, require_known, sigmoid_squared_error
from ..models import Activation, Embedding, Params, Sequential
from ..objective import Objective
from ..precision import float_type, is_narrow
from ..sparse.matrices import as_csr, is_sparse, place_of
from ..sparse.rows import SparseRows
from .batches import Examples, Split
from .calling import Caller
from .compiling import NEEDS_VALUE, is_traced
from .key_data import as_key_data
from .learner import Learner
from .starting import draw_params, init_state
from .state import State

_WEIGHTS = "There must be one weight per row, none negative and not all zero."


def _floats(name: str, values: Any) -> Any:
    if is_traced(values):
        return jnp.asarray(values, float_type())
    try:
        with np.errstate(over="ignore"):
            array = np.asarray(values, float_type())
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must be an array of numbers ({error}). data.load encodes a table."
        ) from error
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(array))[0].tolist()
        raise _not_finite(name, array[tuple(place)], place)
    return array


def _not_finite(name: str, value: float, place: list[int]) -> InputError:
    return InputError(
        f"{name} has {'NaN' if np.isnan(value) else 'an infinite value'} at {place}, as "
        f"{np.dtype(float_type())}. Fill, rescale or drop it."
    )


def _training_inputs(name: str, x: Any) -> Any:
    if not is_sparse(x):
        x = as_inputs(x)
        return x if x.dtype == np.int32 else _floats(name, x)
    x = as_csr(x, name)
    if len(stray := np.flatnonzero(~(np.abs(x.data) <= np.finfo(float_type()).max))):
        raise _not_finite(name, x.data[stray[0]], place_of(x, stray[0]))
    return SparseRows.of(x)


def as_array(name: str, values: Any) -> Any:
    try:
        return jnp.asarray(values) if is_traced(values) else np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must have rows of one shape ({error}).") from error


def as_inputs(x: Any) -> Any:
    """Integers stay so, for embeddings; as int32, since bytes would wrap around in `x - 128`."""
    x = as_array("x", x)
    is_whole = x.dtype.kind in "iu" and (is_traced(x) or np.array_equal(x, x.astype(np.int32)))
    x = x.astype(np.int32) if is_whole else x
    return x[:, None] if x.ndim == 1 else x


def examples_of(data: Any, name: str) -> Examples:
    """Checked arrays from `(x, y)` or `(x, y, weight)`, where y may be None."""
    if not isinstance(data, tuple | list) or len(data) not in (2, 3):
        raise InputError(f"The {name} data must be (x, y) or (x, y, weight).")
    x = _training_inputs(f"The {name} x", data[0])
    y = None if data[1] is None else as_array(f"The {name} y", data[1])
    if not x.shape or len(x) == 0 or (y is not None and y.ndim == 0):
        raise InputError(f"The {name} data have no rows.")
    if y is not None:
        if len(x) != len(y):
            raise InputError(f"The {name} x has {len(x)} rows and y has {len(y)}: they differ.")
        if y.dtype.kind not in "biuf":
            raise InputError(
                f"The {name} y must be integer labels, or floats; it is {y.dtype}. "
                "np.unique(y, return_inverse=True) numbers other labels."
            )
        if is_labels(y):
            y = (y[:, 0] if y.shape[1:] == (1,) else y).astype(int)
        else:
            y = _floats(f"The {name} y", y)
    if len(data) == 2:
        return Examples(x, y)
    weight = weights_of(data[2], len(x))
    if weight is None or not (is_traced(weight) or weight.any()):
        raise InputError(_WEIGHTS)
    return Examples(x, y, weight / weight.sum() * (weight > 0).sum(dtype=weight.dtype))


def weights_of(given: Any, rows: int) -> Any:
    weight = None if given is None else _floats("The weight", given)
    if weight is not None and (
        weight.shape != (rows,) or not (is_traced(weight) or weight.min() >= 0)
    ):
        raise InputError(_WEIGHTS)
    return weight


@contextmanager
def given_to_model(x: Any) -> Iterator[None]:
    """Names the shape of `x` where a model fails on it."""
    try:
        yield
    except NEEDS_VALUE:
        raise
    except (TypeError, ValueError, KeyError) as error:
        raise InputError(
            f"The model cannot take {x.dtype} examples of shape {x.shape[1:]}: {error}"
        ) from error


def new_rows(x: Any) -> Any:
    """Rows to predict for. Unlike training rows, they may hold NaN."""
    if is_sparse(x):
        return as_csr(x)
    x = as_inputs(x)
    if x.ndim == 0:
        raise InputError("x must have a row for each example, as in [[1.0, 2.0]].")
    try:
        return x if x.dtype == np.int32 else x.astype(float_type())
    except (TypeError, ValueError) as error:
        raise InputError(f"x must be an array of numbers ({error}).") from error


def _probe(
    learner: Learner, examples: Examples, held_out: Examples | None, split: Split
) -> tuple[State, Any]:
    """The starting state, and the scores of a training row and of a held-out one."""
    with given_to_model(examples.x):
        drawn = draw_params(learner, split.seed, jnp.zeros(examples.x.shape[1:], examples.x.dtype))
    if not all(jnp.issubdtype(leaf.dtype, jnp.inexact) for leaf in jax.tree.leaves(drawn)):
        raise InputError(
            "A model's params must all be floats. Keep other arrays out of them, and pass x as "
            "floats if they take its type."
        )
    state = init_state(learner, drawn, examples, split)
    rows = [jnp.zeros((1, *e.x.shape[1:]), e.x.dtype) for e in (examples, held_out) if e]
    scores = [_scores(learner, state, row) for row in rows]
    return as_key_data(state), scores


def starting_shapes(
    caller: Caller, examples: Examples, held_out: Examples | None, split: Split
) -> State:
    """The shapes of the state that training starts from, if the data suit the learner."""
    if held_out and held_out.y is None:
        raise InputError("Validation needs targets. Without them, measure by observe=.")
    state, scores = caller.shapes(_probe, examples, held_out, split)
    for data, one_row in zip(filter(None, (examples, held_out)), scores, strict=True):
        require_suited(caller.learner.objective, data, one_row.shape[1:])
    return state


def _scores(learner: Learner, state: State, row: Any) -> Any:
    with given_to_model(row):
        return learner.scores(learner.readout(state), row)


def shape_of_scores(caller: Caller, state: State, x: Any) -> tuple[int, ...]:
    """Of one example, if the model can take it."""
    return caller.shapes(_scores, state, x[:1]).shape[1:]


def require_suited(objective: Objective, examples: Examples, scores: tuple[int, ...]) -> None:
    """`scores` is the shape of one example's."""
    _require_tokens(objective, examples.x)
    if examples.y is not None:
        _require_targets(objective, scores, examples.y)


def _layers(objective: Objective) -> tuple[Any, ...]:
    return objective.model.layers if isinstance(objective.model, Sequential) else (objective.model,)


def _require_tokens(objective: Objective, x: Any) -> None:
    first = next(iter(_layers(objective)), None)
    if not isinstance(first, Embedding) or is_traced(x):
        return
    if len(stray := x[(x < 0) | (x >= first.tokens)]):
        raise InputError(f"x has the token {stray[0]}, and {first} has no such vector.")


def _require_targets(objective: Objective, scores: tuple[int, ...], y: Any) -> None:
    if objective.ignore is not None and not is_traced(y):
        y = np.where(y == objective.ignore, 0, y)
    if not is_labels(y):
        as_probabilities = objective.loss in (cross_entropy, sigmoid_squared_error)
        if as_probabilities and not is_traced(y) and (y.min() < 0 or y.max() > 1):
            raise InputError(
                f"{objective.loss.__name__} takes float targets as probabilities, and these run "
                f"from {y.min():g} to {y.max():g}. Pass integer labels, or use squared_error."
            )
        return
    if y.shape[1:] != scores[:-1]:
        raise InputError(
            f"Scores of shape {scores} need integer labels of shape {(len(y), *scores[:-1])}, not "
            f"{y.shape}. Pass one-hot targets as floats; Flatten() gives one answer an example."
        )
    for last in _layers(objective)[-1:]:
        if isinstance(last, Activation) and last.function in (jax.nn.sigmoid, jax.nn.softmax):
            raise InputError(
                "With class labels, the model must end in raw scores: the loss applies the sigmoid "
                "or softmax, and class 1 is a score of at least 0. Remove the last activation, and "
                "use cross_entropy or sigmoid_squared_error."
            )
    require_known(y, scores[-1])


def params_like(wanted: Params, given: Params) -> Params:
    """Starting weights in the model's own containers. They keep a 16-bit float type."""
    leaves, sizes = jax.tree.leaves(given), [leaf.shape for leaf in jax.tree.leaves(wanted)]
    if list(map(np.shape, leaves)) != sizes:
        raise InputError(
            f"On these data the model's params have shapes {jax.tree.map(np.shape, wanted)}, "
            f"not {jax.tree.map(np.shape, given)}."
        )
    return jax.tree.unflatten(jax.tree.structure(wanted), list(map(_weights, leaves)))


def _weights(given: Any) -> Any:
    checked = _floats("params", given)
    return checked.astype(given.dtype) if is_narrow(given) else checked


def seed_of(seed: Any) -> Any:
    if is_traced(seed):
        seed = jnp.asarray(seed)
        if seed.ndim or not jnp.issubdtype(seed.dtype, jnp.integer):
            raise InputError(f"A seed must be one whole number, not {jax.typeof(seed)}.")
        return seed.astype(jnp.uint32)
    require_count("A seed", seed, least=0)
    if int(seed) >= 2**32:
        raise InputError(f"A seed must be below 2**32, and {seed} is not.")
    return np.uint32(int(seed))


def rates_of(rates: Iterable[float]) -> list[float]:
    listed = list(rates) if isinstance(rates, Iterable) else []
    if not listed or not all(map(is_amount, listed)):
        raise InputError(f"Learning rates must be finite numbers, none negative, not {rates!r}.")
    return [float(rate) for rate in listed]
