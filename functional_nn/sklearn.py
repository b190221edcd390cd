"""Any learning rule as a scikit-learn estimator."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .comparison import exact, protocol
from .comparison.candidates import candidates_for
from .comparison.checkpoints import Checkpoints
from .comparison.finals import network_of
from .comparison.listing import has_probabilities, is_exact, methods_of
from .comparison.method import Method
from .comparison.metrics import metric_for
from .comparison.options import DECLARED, Options, listed, with_options
from .comparison.scoring import Scorer
from .comparison.search import RATE
from .comparison.splitters import Shuffled
from .comparison.strategies import labels_of
from .comparison.task import Task
from .data import Scaling
from .data.copying import copies, row_keys
from .errors import InputError
from .objective import decide
from .parallel.runner import Runner
from .sparse.matrices import Matrix, as_csr, filled_columns, is_mostly_filled, is_sparse
from .trained.incremental import Incremental, RunningScaling
from .trained.network import probabilities
from .training.schedules import as_schedule

__all__ = ["RuleClassifier", "RuleRegressor"]

_FLOATS_WITH_GAPS = {"dtype": np.float64, "ensure_all_finite": "allow-nan", "accept_sparse": "csr"}
_FLOATS_WITH_GAPS["allow_nd"] = True
_BATCH_SIZE = 32  # Of `partial_fit`, which cannot know how many rows will come.
_MOST_REPEATS = 5  # Of the mean row. Larger weights would multiply the time.
# The options of `compare` that estimators have too, with their defaults.
_OPTIONS = {
    name: None if declared.limits else getattr(Options, name)
    for name, declared in DECLARED.items()
    if declared.in_estimators
}


def _constructor(**own: Any) -> Callable[..., None]:
    """scikit-learn finds an estimator's parameters in the signature of its `__init__`."""
    defaults = {"self": inspect.Parameter.empty, "rule": "backprop", **_OPTIONS}
    defaults |= {"optimizer": None, "learning_rate": None, **own, "random_state": 0}
    either, keyword = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    signature = inspect.Signature(
        [
            inspect.Parameter(name, either if place < 3 else keyword, default=default)
            for place, (name, default) in enumerate(defaults.items())
        ]
    )

    def __init__(self: Any, *arguments: Any, **keywords: Any) -> None:
        given = defaults | signature.bind(self, *arguments, **keywords).arguments
        vars(self).update({name: value for name, value in given.items() if name != "self"})

    __init__.__signature__ = signature  # type: ignore[attr-defined]
    return __init__


def _flat(x: Matrix) -> Matrix:
    return x if x.ndim == 2 else x.reshape(len(x), -1)


def _weights(given: Any, rows: int) -> np.ndarray:
    weight = np.asarray(1 if given is None else given, float)
    weight = np.full(rows, weight) if weight.ndim == 0 else weight
    if weight.shape != (rows,) or not np.all((weight >= 0) & (weight < np.inf)) or not weight.any():
        raise InputError(
            "sample_weight needs one weight for each row, none negative, not all zero."
        )
    return weight


def _weighted_rows(x: Matrix, y: np.ndarray, given: Any) -> tuple[Matrix, np.ndarray, Any]:
    """The rows to train on, and their weights unless those are equal.

    scikit-learn asks that whole weights give the very model that repeated rows would, in any
    order. So small ones repeat their rows, and the rows' content decides their order.
    """
    weight = _weights(given, len(y))
    is_repeated = not np.any(weight % 1) and weight.sum() <= _MOST_REPEATS * len(y)
    rows = (
        np.repeat(np.arange(len(y)), weight.astype(int)) if is_repeated else np.flatnonzero(weight)
    )
    x = as_csr(x) if is_sparse(x) else x
    rows = rows[np.argsort(row_keys(_flat(x[rows]), y[rows]), kind="stable")]
    x = x[rows]
    x = x.toarray() if is_sparse(x) and is_mostly_filled(x) else x
    return x, y[rows], None if is_repeated else weight[rows] / weight[rows].mean()


class _RuleEstimator(BaseEstimator):
    rule: Any
    hidden: Any
    epochs: int | None
    optimizer: Any
    learning_rate: float | None
    schedule: str
    random_state: Any
    _incremental: Incremental | None

    def __init_subclass__(cls, **others: Any) -> None:
        super().__init_subclass__(**others)
        cls.__doc__ = with_options(cls.__doc__, _OPTIONS)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _method(self) -> Method:
        optimizers = None if self.optimizer is None else [self.optimizer]
        hidden = () if self.hidden is None else listed(self.hidden)
        return methods_of([self.rule], optimizers, None, hidden)[0]

    def _options(self, metric: Any) -> Options:
        return Options.checked(
            **{name: getattr(self, name) for name in _OPTIONS},
            metric=metric,
            learning_rates=self.learning_rate,
            seed=check_random_state(self.random_state).randint(2**31 - 1),
            seeds=1,
            diagnostics=False,
        )

    def _task(self, x: Matrix, y: np.ndarray, weight: Any, labels: Any, options: Options) -> Task:
        shape, x = x.shape[1:], _flat(x)
        rows, copied = np.arange(len(y)), copies(x, y)
        splitter = Shuffled(labels_of(y, not len(labels)), rows if copied is None else copied)
        # Nothing is left to test on, so the run that is kept is "tested" on a row that it knows.
        fold = splitter.fold(rows, rows[:1], np.random.default_rng(options.seed))
        return Task(
            *(x, y, len(labels), metric_for(options.metric, y, labels), [fold]),
            known=rows,
            numeric=filled_columns(x) if is_sparse(x) else np.ones(x.shape[1], bool),
            shape=shape,
            seed=options.seed,
            standardise=options.standardise,
            weight=weight,
        )

    def _train(self, x: Matrix, y: np.ndarray, weight: Any, labels: Any, metric: Any) -> Task:
        options = self._options(metric)
        options = options.for_table(len(y), len(y), is_network=bool(options.hidden))
        task, self._incremental = self._task(x, y, weight, labels, options), None
        method, scorer = self._method(), Scorer(task, task.known)
        if is_exact(method):
            final = exact.Plane(method, task, ()).runs(scorer, 1)[-1]
            self.network_, self.learning_rate_ = exact.network_of(final, task)[0], None
            return task
        candidate = replace(candidates_for(task, [method], options)[0], frames=2)
        runner = Runner(scorer.summarise, outputs_only=True, checkpoints=Checkpoints())
        extends_epochs = self.epochs is None and self.learning_rate is None
        ((candidate, (*_, final)),) = protocol.evaluate(runner, [candidate], extends_epochs).items()
        if final.diverged:
            raise InputError(f"{method.name} diverged. Give it a smaller learning_rate.")
        self.network_, self.learning_rate_ = network_of(final, candidate)[0], final.setting[RATE]
        # With the same seed, a rule's random matrices stay those that the weights have fitted.
        seed = candidate.spec("final", 0, final.seed, final.setting).split.seed
        start, shape = {"seed": seed, "params": self.network_.params}, self.network_.shape or ()
        scalings = task.inputs.whole, None if len(labels) else task.targets.whole
        learner = candidate.learner_at(final.setting)
        self._incremental = Incremental(learner, shape, start, *map(RunningScaling, scalings))
        return task

    def _starting(self, x: Matrix, y: np.ndarray, labels: Any) -> Incremental:
        options = self._options("accuracy" if len(labels) else "r2")
        options = replace(
            options, epochs=1, network_epochs=1, batch_size=options.batch_size or _BATCH_SIZE
        )
        task = self._task(x, y, None, labels, options)
        (candidate,) = candidates_for(task, [self._method()], options)
        rate = self.learning_rate or candidate.space.axes[RATE][:3][-1]
        shape = candidate.inputs.shape if candidate.inputs.shape[1:] else task.x.shape[1:]
        as_given = None if options.standardise else Scaling(np.zeros(task.x.shape[1]), 1)
        inputs = RunningScaling(as_given, is_images=len(task.shape) > 1)
        return Incremental(
            candidate.learner_at({RATE: rate}), shape, {"seed": options.seed}, inputs
        )

    def _learn_more(self, x: Matrix, y: np.ndarray, given: Any, labels: Any) -> Any:
        if as_schedule(self.schedule) or self._method().named_optimizer.full_batch:
            raise InputError(
                "partial_fit knows no end to its rows, so it takes no schedule or lbfgs."
            )
        weight = _weights(given, len(y))
        x, y, weight = (
            part[np.flatnonzero(weight)] for part in (as_csr(x) if is_sparse(x) else x, y, weight)
        )
        incremental = getattr(self, "_incremental", None) or self._starting(x, y, labels)
        if self.learning_rate:  # It may have been set anew since the last rows.
            incremental.learner = replace(incremental.learner, learning_rate=self.learning_rate)
        self.network_, of_targets = incremental.learn(_flat(x), y, weight)
        self._incremental, self.learning_rate_ = incremental, incremental.learner.learning_rate
        return of_targets

    def _takes_steps(self) -> bool:
        return not (isinstance(self.rule, str) and self.rule.strip().casefold() == "exact")

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "network_")
        return self.network_.scores(_flat(validate_data(self, X, reset=False, **_FLOATS_WITH_GAPS)))


class RuleClassifier(ClassifierMixin, _RuleEstimator):
    """Trains as one fold of `compare` does, and has its options and defaults.

    It standardises the features and fills their gaps. Without a `learning_rate`, it chooses one
    on a fifth of the rows, with copies of a row kept together, and then trains on all of them.
    A sparse matrix stays sparse, and only its filled columns are centred. Images keep their shape.

    Args:
        rule: a name, a rule, a function or a `Method`.
        {options}
        optimizer: a name, or a function of the rate; by default SGD, or Adam for networks.
        learning_rate: skips tuning.
        metric: that chooses the rate: "accuracy", "balanced", "log-loss", "roc-auc" or a function.
        random_state: decides the starting weights and the order of rows.

    Attributes:
        classes_: the labels, sorted.
        learning_rate_: the rate of the run that was kept.
        network_: its `params`, over features standardised by its `scaling`.

    Example:
        >>> from functional_nn.sklearn import RuleClassifier
        >>> RuleClassifier("perceptron").fit([[1], [2], [8], [9]], list("aabb")).predict([[10]])
        array(['b'], dtype='<U1')
    """

    __init__ = _constructor(metric="accuracy")
    metric: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        x, y = validate_data(self, X, y, **_FLOATS_WITH_GAPS)
        check_classification_targets(y)
        x, y, weight = _weighted_rows(x, y, sample_weight)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y has one class only, and a classifier needs at least two.")
        self._train(x, labels, weight, self.classes_, self.metric)
        return self

    @available_if(_RuleEstimator._takes_steps)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Go on learning, with one pass over these rows in their order.

        Features are standardised by all rows so far, or after `fit` as it left them. Nothing is
        tuned, so the rate is `learning_rate`, that which `fit` chose, or else a cautious one. The
        first call needs all the `classes`.
        """
        is_first = not hasattr(self, "network_")
        x, y = validate_data(self, X, y, reset=is_first, **_FLOATS_WITH_GAPS)
        check_classification_targets(y)
        if is_first and (classes is None or len(np.unique(classes)) < 2):
            raise InputError("The first call of partial_fit needs classes=, at least two of them.")
        known = np.unique(classes) if is_first else self.classes_
        if len(stray := np.setdiff1d(y if classes is None else np.append(y, classes), known)):
            raise InputError(
                f"{stray.tolist()[0]!r} is not among the classes that training began with."
            )
        self._learn_more(x, np.searchsorted(known, y), sample_weight, known)
        self.classes_ = known
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        choices = decide(self._scores(X))
        return self.classes_[choices]

    @available_if(lambda self: has_probabilities(self._method()))
    def predict_proba(self, X: Any) -> np.ndarray:
        return probabilities(self._scores(X))


class RuleRegressor(RegressorMixin, _RuleEstimator):
    """As `RuleClassifier`, for a target that is a number. It standardises that too.

    Args:
        rule: a name such as "delta", "huber" or "absolute", a rule, a function or a `Method`.
        {options}
        optimizer: as for `RuleClassifier`, and so are `learning_rate` and `random_state`.

    Attributes:
        learning_rate_: the rate of the run that was kept.
        network_: its `params`, which give the target as standardised by `target_scaling_`.

    Example:
        >>> from functional_nn.sklearn import RuleRegressor
        >>> x = np.arange(10.0)[:, None]
        >>> RuleRegressor("delta").fit(x, 100 + 3 * x[:, 0]).predict([[12]]).round(1)
        array([136.])
    """

    __init__ = _constructor()

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        x, y = validate_data(self, X, y, y_numeric=True, **_FLOATS_WITH_GAPS)
        rows = _weighted_rows(x, y.astype(float), sample_weight)
        self.target_scaling_ = self._train(*rows, (), "r2").targets.whole
        return self

    @available_if(_RuleEstimator._takes_steps)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """As for `RuleClassifier`. The target is standardised by all its values so far."""
        how = {"y_numeric": True, "reset": not hasattr(self, "network_")}
        x, y = validate_data(self, X, y, **how, **_FLOATS_WITH_GAPS)
        self.target_scaling_ = self._learn_more(x, y.astype(float), sample_weight, ())
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._scores(X)[:, 0] * self.target_scaling_.scale + self.target_scaling_.mean
