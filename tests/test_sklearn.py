import jax
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from functional_nn import Method, mlp
from functional_nn.sklearn import RuleClassifier, RuleRegressor
from functional_nn.trained.network import activation_name


@parametrize_with_checks([RuleClassifier(), RuleRegressor()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
def test_a_grid_search_over_a_pipeline_finds_that_circles_need_a_hidden_layer():
    x, y = make_circles(120, noise=0.05, factor=0.4, random_state=0)
    grid = [
        {"ruleclassifier__rule": ["perceptron"]},
        {"ruleclassifier__rule": ["feedback-alignment"], "ruleclassifier__hidden": [(8,)]},
    ]
    search = GridSearchCV(make_pipeline(MinMaxScaler(), RuleClassifier()), grid, cv=2, refit=False)
    linear, network = search.fit(x, np.array(["out", "in"])[y]).cv_results_["mean_test_score"]
    assert linear < 0.75
    assert network > 0.95


def test_only_a_rule_that_descends_cross_entropy_has_probabilities():
    has = {
        rule: hasattr(RuleClassifier(rule), "predict_proba")
        for rule in ("logistic", "hinge", "hebb")
    }
    assert has == {"logistic": True, "hinge": False, "hebb": False}


def test_a_diverged_fit_is_an_error():
    with pytest.raises(ValueError, match="diverged"):
        RuleClassifier("delta", learning_rate=100.0).fit([[1], [2], [3], [4]], [0, 0, 1, 1])


def test_a_cloned_activation_is_still_known():
    assert activation_name(clone(RuleClassifier(activation=jax.nn.relu)).activation) == "relu"


def test_an_estimator_predicts_with_what_was_tuned():
    x, y = make_circles(120, noise=0.05, factor=0.4, random_state=0)
    tune = {"model": [mlp(8, 1, activation=jax.nn.relu)], "learning_rate": [0.03]}
    assert RuleClassifier(Method("m", model=mlp(8, 1), tune=tune)).fit(x, y).score(x, y) > 0.95
