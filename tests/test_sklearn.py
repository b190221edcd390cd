import jax
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.linear_model import LinearRegression
from sklearn.metrics import accuracy_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from functional_nn import Method, mlp
from functional_nn.sklearn import RuleClassifier, RuleRegressor
from functional_nn.trained.network import activation_name


@pytest.mark.slow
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


@pytest.mark.parametrize("scale", [1, 0.37])
def test_weighted_rows_give_the_weighted_line(scale):
    random = np.random.default_rng(0)
    x, counts = random.normal(size=(400, 1)), 1 + 3 * (np.arange(400) % 2)
    y = np.where(counts > 1, 2, -2) * x[:, 0]
    wanted = LinearRegression().fit(x, y, counts).predict([[1.0]])
    unpenalised = Method("plane", rule="exact", tune={"penalty": [1e-6]})
    for rule, tolerance in ((unpenalised, 1e-4), ("delta", 0.15)):
        found = RuleRegressor(rule).fit(x, y, sample_weight=scale * counts).predict([[1.0]])
        assert found == pytest.approx(wanted, abs=tolerance)


def test_a_heavy_class_wins_where_the_features_say_nothing():
    x, y = np.random.default_rng(0).normal(size=(300, 1)), np.arange(300) % 3 == 0
    found = RuleClassifier().fit(x, y, sample_weight=np.where(y, 9.5, 1))
    assert found.predict_proba(x)[:, 1].mean() == pytest.approx(9.5 / 11.5, abs=0.05)


def test_weights_also_count_for_a_metric_of_ones_own():
    x = np.random.default_rng(0).normal(size=(100, 2))
    y, is_heavy = (x[:, 0] > 0) ^ (np.arange(100) < 80), np.arange(100) >= 80
    estimator = RuleClassifier("logistic", epochs=5, metric=accuracy_score, random_state=3)
    assert estimator.fit(x, y, np.where(is_heavy, 1.5, 0.001)).score(x[80:], y[80:]) > 0.9
