"""scikit-learn estimators among the methods, against scikit-learn's own cross-validation."""

import numpy as np
import pytest
from sklearn.datasets import make_circles
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from typer.testing import CliRunner

import functional_nn as fnn
from functional_nn.cli import app
from functional_nn.sklearn import RuleClassifier

X, Y = make_circles(120, noise=0.15, factor=0.5, random_state=0)
FOLDS = KFold(3, shuffle=True, random_state=0)
QUICK = {"repeats": 1, "folds": 2, "epochs": 2, "learning_rates": 0.1}


@pytest.mark.parametrize("estimator", [KNeighborsClassifier(3), SVC()])
def test_a_classifier_scores_as_in_scikit_learn(estimator):
    found = fnn.compare((X * [1, 50], Y), rules=estimator, split=FOLDS)
    wanted = cross_val_score(make_pipeline(StandardScaler(), estimator), X, Y, cv=FOLDS)
    np.testing.assert_allclose(found.results[0].fold_accuracy, wanted)
    assert found.model is None


def test_a_regressor_scores_as_in_scikit_learn(tmp_path):
    y, ridge = 100 + X @ [3, 1] + Y, make_pipeline(StandardScaler(), Ridge(20))
    found = fnn.compare((X, y), rules=[ridge], split=FOLDS, out=tmp_path)
    errors = cross_val_predict(ridge, X, y, cv=FOLDS) - y
    assert found.results[0].r2 == pytest.approx(1 - np.mean(errors**2) / y.var())


def test_it_is_tuned_and_where_it_wins_the_best_rules_model_is_kept(tmp_path):
    rules = {"logistic": "logistic", "trees": RandomForestClassifier(10)}
    found = fnn.compare((X, Y), rules=rules, tune={"max_depth": [1, 6]}, out=tmp_path, **QUICK)
    assert (found.results[0].name, found.results[0].chosen) == ("trees", {"estimator.max_depth": 6})
    assert fnn.load(tmp_path).method == "logistic"
    assert any("the model of logistic" in notice for notice in found.notices)
    assert "The hyperplane of logistic" in (tmp_path / "report.html").read_text()

    grown = fnn.compare((X, Y), rules="random-forest", out=tmp_path, **QUICK)
    assert len(grown.results) == 3
    assert fnn.Comparison.load(tmp_path).model.method == "logistic"


def test_the_command_names_boosting(tmp_path):
    options = [
        "compare",
        "iris",
        "--rules",
        "gradient-boosting",
        "--folds",
        "2",
        "--repeats",
        "1",
        "--out",
    ]
    CliRunner().invoke(app, [*options, str(tmp_path)], catch_exceptions=False)
    assert fnn.Comparison.load(tmp_path).results[0].accuracy > 0.85


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ({"rules": Ridge()}, "does not predict"),
        ({"rules": "random-forest+replay"}, "no remedy"),
        ({"rules": "random-forest", "split": "prequential"}, "in order"),
        ({"rules": "random-forest", "tune": {"random-forest:depth": [1]}}, "max_depth"),
        ({"rules": SVC(), "metric": "log-loss"}, "no probabilities"),
        ({"rules": SVC(C=-1)}, "SVC failed"),
    ],
)
def test_what_it_cannot_do_is_refused_with_its_cause(how, words):
    with pytest.raises(fnn.InputError, match=words):
        fnn.compare((X, Y), **how)


def test_our_estimator_does_not_pass_a_rule_off_as_a_forest():
    with pytest.raises(fnn.InputError, match="no learning rule"):
        RuleClassifier("random-forest").fit(X, Y)
