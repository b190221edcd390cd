"""scikit-learn estimators as methods, on the folds and features on which the rules are trained."""

import itertools
import math
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ..errors import InputError, unknown
from ..sparse.matrices import dense, is_sparse
from ..storage import provenance
from ..training.learner import Learner
from .digests import Digests
from .method import Method
from .options import listed
from .scores import ScoredRun, Stage
from .scoring import Scorer
from .search import is_plain
from .task import Task
from .tuning import ALL, Axis, axes_in

PREFIX = "estimator."  # So that its own learning_rate is not taken for a rule's.
_MOST_SETTINGS = 1000
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_RULED_OUT = -1e3  # The log probability of a class that the training rows lack.


class Reference:
    """An estimator that is ready for one task. `shared` are the comparison's axes to tune."""

    def __init__(self, method: Method, task: Task, shared: Sequence[Axis]) -> None:
        self.method, self._task = method, task
        self._estimator = _estimator_of(method, not task.classes)
        asked = [*filter(self.takes, shared), *axes_in(method.tune)]
        axes = {a.setting.removeprefix(PREFIX): listed(a.values) for a in asked if a.setting != ALL}
        for name in axes.keys() - (known := self._estimator.get_params()).keys():
            raise unknown(f"parameter of {method.name}", name, known)
        if not 0 < (count := math.prod(map(len, axes.values()))) <= _MOST_SETTINGS:
            raise InputError(
                f"{method.name} can try 1 to {_MOST_SETTINGS:,} settings, not {count:,}."
            )
        grid = itertools.product(*axes.values())
        self._settings = [dict(zip(axes, values, strict=True)) for values in grid]

    def takes(self, axis: Axis) -> bool:
        """A setting that the rules have too is theirs, unless the method's name is given."""
        if axis.method:
            return axis.method == self.method.name
        is_of_rules = axis.setting in {field.name for field in fields(Learner)}
        return not is_of_rules and axis.setting.removeprefix(PREFIX) in self._estimator.get_params()

    def described(self, seeds: int) -> Any:
        """What decides its runs, beside its digests."""
        return repr(self._settings), seeds

    @property
    def digests(self) -> Digests:
        """Code that is not scikit-learn's own may change, so its runs are never used again."""
        parts = {"": self._estimator} | self._estimator.get_params()
        described = {name: _ADDRESS.sub("", repr(value)) for name, value in parts.items()}
        values = [*parts.values(), *(v for setting in self._settings for v in setting.values())]
        is_known = all(
            is_plain(v) or getattr(v, "__module__", "").startswith("sklearn") for v in values
        )
        return Digests(provenance.digest(described), "", not is_known)

    def runs(self, scorer: Scorer, seeds: int) -> list[ScoredRun]:
        """In each fold, each setting on a validation split, and then the best on the test rows."""
        # The rules train meanwhile, and threads that spin as they wait make a fit ten times slower.
        with threadpool_limits(1):
            return self._runs(scorer, seeds)

    def _runs(self, scorer: Scorer, seeds: int) -> list[ScoredRun]:
        task, settings, found = self._task, self._settings, []
        run, metric = partial(_run, task, scorer, self._estimator), task.metric
        for fold, (_, _, validation) in enumerate(task.folds):
            choices = []
            for number in range(min(len(validation), seeds) if settings[1:] else 0):
                found += (tried := [run(setting, fold, number, number) for setting in settings])
                merits = [metric.sign * (each.scores[metric.key] or 0) for each in tried]
                choices.append(settings[int(np.argmax(merits))])
            turns = itertools.cycle(choices or settings)
            found += [run(next(turns), fold, None, seed) for seed in range(seeds)]
        return found


def _estimator_of(method: Method, is_regression: bool) -> Any:
    from sklearn import base, ensemble

    if isinstance(method.estimator, str):
        kind = "Regressor" if is_regression else "Classifier"
        return getattr(ensemble, method.estimator + kind)()
    if not (base.is_regressor if is_regression else base.is_classifier)(method.estimator):
        found = "a number to estimate" if is_regression else "a set of classes"
        raise InputError(f"The target was read as {found}, which {method.name} does not predict.")
    return method.estimator


def _run(
    task: Task,
    scorer: Scorer,
    estimator: Any,
    setting: Mapping[str, Any],
    fold: int,
    validation: int | None,
    seed: int,
) -> ScoredRun:
    from sklearn.base import clone
    from sklearn.utils import get_tags
    from sklearn.utils.validation import has_fit_parameter

    began, model = time.perf_counter(), clone(estimator).set_params(**setting)
    unset = [name for name, value in model.get_params().items() if value is None]
    unseeded = [name for name in unset if name.endswith("random_state")]
    model.set_params(**dict.fromkeys(unseeded, int(task.seed_of(fold, seed))))
    training, held_out = task.rows(fold, validation)
    scaling = task.input_scaling(fold, validation)
    x, held_x = (
        _readable(scaling.apply(task.x[rows]), get_tags(model).input_tags.sparse)
        for rows in (training, held_out)
    )
    how = {}
    if task.metric.balances_training and has_fit_parameter(model, "sample_weight"):
        how["sample_weight"] = task.class_weights(training)[task.y[training]]
    try:
        answers = _answers(model.fit(x, task.y[training], **how), held_x, task)
    except (TypeError, ValueError) as error:
        raise InputError(f"{type(model).__name__} failed on these rows: {error}") from error
    named = {PREFIX + name: v if is_plain(v) else repr(v) for name, v in setting.items()}
    stage: Stage = "test" if validation is None else "tuning"
    if validation is None:
        scores = scorer.test(answers, None, fold)
    else:
        scores = scorer.validation(answers, None, fold, validation)
    return ScoredRun(stage, fold, seed, named, False, time.perf_counter() - began, *scores)


def _readable(x: Any, takes_sparse: bool) -> Any:
    """scikit-learn takes only 32-bit indices."""
    if not (is_sparse(x) and takes_sparse):
        return dense(x)
    return type(x)((x.data, x.indices.astype(np.int32), x.indptr.astype(np.int32)), shape=x.shape)


def _answers(model: Any, x: Any, task: Task) -> np.ndarray:
    """As a network would give them: amounts, or a score for each class."""
    if not task.classes:
        return np.reshape(model.predict(x), (-1, 1)).astype(float)
    if hasattr(model, "predict_proba"):
        own = np.log(np.maximum(model.predict_proba(x), 1e-300))
    elif task.metric.needs_probabilities:
        raise InputError(
            f"{type(model).__name__} gives no probabilities, so no {task.metric.words}."
        )
    elif hasattr(model, "decision_function"):
        own = model.decision_function(x)
        own = np.column_stack([np.zeros(len(own)), own]) if own.ndim == 1 else own
    else:
        own = np.equal.outer(model.predict(x), model.classes_).astype(float)
    scores = np.full((len(own), task.classes), min(_RULED_OUT, own.min() - 1))
    scores[:, model.classes_] = own
    return scores
