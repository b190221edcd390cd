"""Any learning rule as a scikit-learn estimator."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .comparison import exact
from .comparison.finals import network_of
from .comparison.folds import Shuffled
from .comparison.listing import has_probabilities, is_exact, listed, methods_of
from .comparison.method import Method
from .comparison.metrics import metric_for
from .comparison.rounds import evaluate
from .comparison.schemes import labels_of
from .comparison.scoring import Scorer
from .comparison.search import RATE
from .comparison.settings import Settings
from .comparison.setups import budget_for, setups_for
from .comparison.task import Task
from .comparison.teams import teams_of
from .comparison.trainer import Trainer
from .comparison.tuning import penalties_of
from .data.dependence import copies
from .errors import InputError
from .objective import decide
from .parallel.grid import unseen
from .sparse.matrices import Matrix, as_csr, filled_columns, is_mostly_filled, is_sparse
from .trained.network import probabilities

__all__ = ["RuleClassifier", "RuleRegressor"]

_FLOATS_WITH_GAPS = {"dtype": np.float64, "ensure_all_finite": "allow-nan", "accept_sparse": "csr"}


class _RuleEstimator(BaseEstimator):
    def __init__(
        self,
        rule: Any = "backprop",
        hidden: Sequence[int] | int = (),
        *,
        activation: Any = "tanh",
        optimizer: Any = None,
        learning_rate: float | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        weight_decay: float = 0.0,
        random_state: Any = 0,
    ) -> None:
        self.rule = rule
        self.hidden = hidden
        self.activation = activation
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.epochs = epochs
        self.batch_size = batch_size
        self.weight_decay = weight_decay
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _method(self) -> Method:
        optimizers = None if self.optimizer is None else [self.optimizer]
        hidden = () if self.hidden is None else listed(self.hidden)
        return methods_of([self.rule], optimizers, None, hidden)[0]

    def _train(self, x: Matrix, y: np.ndarray, classes: int, metric: str) -> Task:
        if is_sparse(x) and is_mostly_filled(x := as_csr(x)):
            x = x.toarray()
        settings = Settings.checked(
            hidden=self.hidden,
            activation=self.activation,
            metric=metric,
            epochs=self.epochs,
            batch_size=self.batch_size,
            learning_rates=self.learning_rate,
            weight_decay=self.weight_decay,
            seed=check_random_state(self.random_state).randint(2**31 - 1),
        )
        settings = settings.for_table(len(y), len(y), is_network=bool(settings.hidden))
        rows, copied = np.arange(len(y)), copies(x, y)
        cutter = Shuffled(labels_of(y, not classes), rows if copied is None else copied)
        # Nothing is left to test on, so the run that is kept is "tested" on a row that it knows.
        fold = cutter.fold(rows, rows[:1], np.random.default_rng(settings.seed))
        task = Task(
            *(x, y, classes, metric_for(settings.metric, not classes), [fold]),
            known=rows,
            numeric=filled_columns(x) if is_sparse(x) else np.ones(x.shape[1], bool),
            shape=x.shape[1:],
            seed=settings.seed,
        )
        method, scorer = self._method(), Scorer(task, rows)
        if is_exact(method):
            final = exact.solved(task, scorer, penalties_of(method, ()))[-1]
            self.network_, self.learning_rate_ = exact.network_of(final, task)[0], None
            return task
        (setup,) = setups_for(task, [method], settings, ())
        settings = replace(
            settings, budget=budget_for([setup], settings), seeds=1, diagnostics=False
        )
        (team,) = teams_of([setup], task, settings)
        trainer = Trainer(team, task, scorer, settings, frames=2)
        ((records, request),) = evaluate(trainer, unseen).values()
        if records[-1].diverged:
            raise InputError(f"{method.name} diverged. Give it a smaller learning_rate.")
        self.network_ = network_of(records[-1], setup, request.learner(team), task)[0]
        self.learning_rate_ = request.cell[RATE]
        return task

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "network_")
        return self.network_.scores(validate_data(self, X, reset=False, **_FLOATS_WITH_GAPS))


class RuleClassifier(ClassifierMixin, _RuleEstimator):
    """Trains as one fold of `compare` does, and has its options and defaults.

    It standardises the features and fills their gaps. Without a `learning_rate`, it chooses one
    on a fifth of the rows, with copies of a row kept together, and then trains on all of them.
    A sparse matrix stays sparse, and only its filled columns are centred.

    Args:
        rule: a name, a rule, a function or a `Method`.
        hidden: the widths of the hidden layers.
        activation: a name, such as "relu".
        optimizer: a name, or a function of the rate; by default SGD, or Adam for networks.
        learning_rate: skips tuning.
        epochs: by default as many as suit the table, and so `batch_size`.
        weight_decay: an L2 penalty on the weights.
        metric: that chooses the rate: "accuracy", "balanced", "log-loss" or "roc-auc".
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

    def __init__(
        self,
        rule: Any = "backprop",
        hidden: Sequence[int] | int = (),
        *,
        activation: Any = "tanh",
        optimizer: Any = None,
        learning_rate: float | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        weight_decay: float = 0.0,
        metric: str = "accuracy",
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            rule,
            hidden,
            activation=activation,
            optimizer=optimizer,
            learning_rate=learning_rate,
            epochs=epochs,
            batch_size=batch_size,
            weight_decay=weight_decay,
            random_state=random_state,
        )
        self.metric = metric

    def fit(self, X: Any, y: Any) -> Self:
        x, y = validate_data(self, X, y, **_FLOATS_WITH_GAPS)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y has one class only, and a classifier needs at least two.")
        self._train(x, labels, len(self.classes_), self.metric)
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
        hidden: as for `RuleClassifier`, and so are `activation`, `optimizer`, `learning_rate`,
            `epochs`, `batch_size`, `weight_decay` and `random_state`.

    Attributes:
        learning_rate_: the rate of the run that was kept.
        network_: its `params`, which give the target as standardised by `target_scaling_`.

    Example:
        >>> from functional_nn.sklearn import RuleRegressor
        >>> x = np.arange(10.0)[:, None]
        >>> RuleRegressor("delta").fit(x, 100 + 3 * x[:, 0]).predict([[12]]).round(1)
        array([136.])
    """

    def fit(self, X: Any, y: Any) -> Self:
        x, y = validate_data(self, X, y, y_numeric=True, **_FLOATS_WITH_GAPS)
        self.target_scaling_ = self._train(x, y.astype(float), 0, "r2").targets.whole
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._scores(X)[:, 0] * self.target_scaling_.scale + self.target_scaling_.mean
