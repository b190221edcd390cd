"""Opening a model file of any version."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..data import Encoding, Scaling
from ..errors import InputError
from ..models import Model, mlp
from ..models.adapters import keys_of_older_files
from ..objective import Batch
from ..rules.rule import RuleLike, as_rule, predicts_itself
from ..rules.wrapper import unwrapped
from ..training.key_data import as_key_data, as_keys
from .blueprints import blueprint, built
from .classifier import Classifier
from .model_file import FORMAT, named_leaves, probe
from .network import ACTIVATIONS, outputs_for, scores_by, without_optimizer
from .regressor import Regressor

_Arrays = dict[str, np.ndarray]
_PROBE_TOLERANCE = 0.02  # Of the largest score. An accelerator may multiply in bfloat16.


def load(
    path: str | os.PathLike[str], *, model: Model | None = None, rule: RuleLike | None = None
) -> Classifier | Regressor:
    """Open a saved model.

    Args:
        path: a `model.safetensors`, or the results folder that holds one.
        model: the model that was trained, if it is not made of the library's layers and named
            activations. A file holds no code, so it then has only the weights.
        rule: likewise the rule, if it is your own and has its own `predict_scores`.

    Returns:
        A classifier or a regressor, which predicts from tables in their own columns and labels.

    Example:
        >>> table = np.arange(8.0)[:, None], ["low"] * 4 + ["high"] * 4
        >>> quick = {"folds": 2, "repeats": 1, "learning_rates": [0.1]}
        >>> fnn.compare(table, rules=["logistic"], **quick).model.save("size.safetensors")
        >>> fnn.load("size.safetensors").predict([[0.5], [6.5]]).tolist()
        ['low', 'high']
    """
    path = Path(path) / "model.safetensors" if Path(path).is_dir() else Path(path)
    arrays, description = FORMAT.read(path)
    damaged = f"{path} is damaged ({{}}). Copy or train the model again."
    with _refusing(damaged):
        if description["version"] == 1:
            arrays, description = _from_version_1(arrays, description)
        bare = _without_weights(arrays, description)
        lacks_model = bare.model is None
        lacks_rule = bool(description["rule_predicts"]) and bare.rule is None
    if not (lacks_model or lacks_rule):
        with _refusing(damaged):
            return _with_weights(bare, arrays, description["version"])

    needed = ["model"] * lacks_model + ["rule"] * lacks_rule
    rule = unwrapped(rule, None)[0]
    if (lacks_model and model is None) or (lacks_rule and not predicts_itself(rule)):
        raise InputError(
            f"{path} holds weights but no code, and its {' and '.join(needed)} cannot be built "
            "from the library's parts. Open it in Python with what was trained: "
            f"fnn.load(path, {', '.join(f'{name}=...' for name in needed)})."
        )
    given: dict[str, Any] = {"model": model, "rule": rule}
    with _refusing(f"{path} was saved with another {' or '.join(needed)} ({{}}). Pass the same."):
        bare = replace(bare, **{name: given[name] for name in needed})
        opened = _with_weights(bare, arrays, description["version"])
        found, wanted = probe(opened, len(opened.encoding.features)), arrays["probe"]
        if not np.allclose(found, wanted, 0, _PROBE_TOLERANCE * np.abs(wanted).max(), True):
            raise ValueError("the weights fit, but the answers differ")
    return opened


@contextmanager
def _refusing(message: str) -> Iterator[None]:
    """`message` has {} where the cause goes."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        before, _, after = message.rpartition("{}")
        raise InputError(f"{before}{str(error).rstrip('.')}{after}") from error


def _from_version_1(arrays: _Arrays, description: Any) -> tuple[_Arrays, dict[str, Any]]:
    """It held dense classifiers only, and no limits."""
    renamed = {}
    for name, array in arrays.items():
        layer = re.fullmatch(r"layers\.(\d+)\.(\w)", name)
        renamed[f"params[{2 * int(layer[1])}]['{layer[2]}']" if layer else name] = array
    limit = np.full(arrays["mean"].shape, np.inf)
    model = mlp(*description["widths"], activation=ACTIVATIONS[description["activation"]])
    added = {"model": blueprint(model), "shape": None, "scaled": True, "rule_predicts": False}
    encoding = description["encoding"] | {"amount": None, "shape": [], "as_ids": False}
    added |= {"rule": None, "encoding": encoding}
    return renamed | {"low": -limit, "high": limit}, description | added


def _without_weights(arrays: _Arrays, description: dict[str, Any]) -> Classifier | Regressor:
    encoding = Encoding.from_json(description["encoding"])
    common = {
        "model": built(description["model"]),
        "params": None,
        "scaling": _scaling(arrays, len(encoding.features)) if description["scaled"] else None,
        "shape": description["shape"],
        "rule": built(description["rule"]),
        "encoding": encoding,
        "method": str(description["method"]),
    }
    if encoding.task == "classification":
        return Classifier(**common, has_probabilities=bool(description["probabilities"]))
    mean, scale = description["target_mean"], description["target_scale"]
    return Regressor(**common, target_mean=mean, target_scale=scale)


def _scaling(arrays: _Arrays, features: int) -> Scaling:
    mean, scale, low, high = parts = [arrays[name] for name in ("mean", "scale", "low", "high")]
    if any(part.shape != (features,) for part in parts):
        raise ValueError(f"its scaling is not for {features} features")
    if not (np.isfinite([mean, scale]).all() and (scale > 0).all() and (low <= high).all()):
        raise ValueError("it needs finite means, scales above 0, and limits in order")
    return Scaling(*parts)


def _with_weights(
    bare: Classifier | Regressor, arrays: _Arrays, version: int
) -> Classifier | Regressor:
    """The model and the rule say how the arrays nest. Only shapes are computed, never weights."""
    objective, rule, classes = bare.objective, bare.rule, len(bare.encoding.classes)

    def start(x: Any) -> Any:
        key, state = jax.random.key(0), None
        params = objective.model.init(key, x[0])
        if rule is not None:
            batch = Batch(x, jnp.zeros(len(x), int if classes else float), jnp.ones(len(x)))
            state = without_optimizer(as_rule(rule).init(key, objective, params, batch))
        return as_key_data((params, state)), scores_by((objective, rule), params, state, x)

    (params, state), scores = jax.eval_shape(
        start, bare.inputs(np.zeros((2, len(bare.encoding.features))))
    )
    if scores.ndim != 2 or scores.shape[1] < outputs_for(classes):
        raise ValueError(f"scores of shape {scores.shape[1:]} do not suit its target")
    if version <= 2:
        arrays = keys_of_older_files(named_leaves("params", params)) | arrays
    for name, leaf in named_leaves("params", params).items():
        if name in arrays and not (
            arrays[name].shape == leaf.shape and np.isfinite(arrays[name]).all()
        ):
            raise ValueError(f"{name} is not finite numbers of shape {leaf.shape}")
    return replace(
        bare, params=_filled("params", params, arrays), rule_state=_filled("rule", state, arrays)
    )


def _filled(prefix: str, like: Any, arrays: _Arrays) -> Any:
    wanted = named_leaves(prefix, like)
    if odd := wanted.keys() ^ {name for name in arrays if name.startswith(prefix)}:
        raise ValueError(f"{min(odd)} is {'missing' if min(odd) in wanted else 'left over'}")
    return as_keys(jax.tree.unflatten(jax.tree.structure(like), [arrays[name] for name in wanted]))
