"""The solved plane, and what the verdict makes of rules that are behind it."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import recall_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import functional_nn as fnn
from functional_nn.geometry.newton import PlaneProblem
from functional_nn.sklearn import RuleClassifier, RuleRegressor


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("form", ["dense", "wide", "sparse"])
@pytest.mark.parametrize("penalty", [10, 0.01])
def test_the_plane_is_scikit_learns(classes, form, penalty):
    random, columns = np.random.default_rng(0), 400 if form == "wide" else 12
    x = random.normal(size=(150, columns)) * (random.random((150, columns)) < 0.4)
    signal = x[:, :4] + random.normal(size=(150, 4))
    y, weight = signal[:, :classes].argmax(1) if classes else signal[:, 0], random.random(150) + 0.5
    peer = LogisticRegression(C=1 / penalty, solver="newton-cg") if classes else Ridge(penalty)
    peer.set_params(tol=1e-10).fit(x, y, weight)
    given = np.c_[x, np.ones(len(x))]
    given = sparse.csr_array(given) if form == "sparse" else given
    plane = PlaneProblem(given, y, classes, weight).solve(penalty, tolerance=1e-12)
    assert_allclose(plane[:, :-1], np.atleast_2d(peer.coef_), atol=2e-3)


@pytest.mark.parametrize("classes", [2, 5])
def test_the_plane_of_many_rows_is_scikit_learns_though_columns_repeat(classes):
    random = np.random.default_rng(1)
    x = random.normal(size=(25_000, 8))
    y = (3 * x[:, :classes] + random.gumbel(size=(len(x), classes))).argmax(1)
    x = np.c_[x, x[:, :2]]
    peer = LogisticRegression(C=1.0, solver="newton-cg", tol=1e-10).fit(x, y)
    ones = np.ones(len(x))
    plane = PlaneProblem(np.c_[x, ones], y, classes, ones).solve(1.0, tolerance=1e-12)
    assert_allclose(plane, np.c_[peer.coef_, peer.intercept_], atol=2e-3)


@pytest.mark.parametrize("rows", [1023, 1024, 1025, 3072, 3500])
@pytest.mark.parametrize("order", "CF")
def test_ridge_is_the_normal_equations_at_any_number_of_rows(rows, order):
    random = np.random.default_rng(rows)
    x = np.asarray(np.c_[random.normal(size=(rows, 63)), np.ones(rows)], order=order)
    y, weight = random.normal(size=rows), random.random(rows)
    products = x.T @ (weight[:, None] * x) + np.diag([3.0] * 63 + [0])
    plane = PlaneProblem(x, y, 0, weight).solve(3.0, tolerance=1e-14)
    assert_allclose(plane[0], np.linalg.solve(products, x.T @ (weight * y)), atol=1e-7)


def collinear(rows, seed=0):
    """The class lies in small differences between ten nearly equal columns."""
    random = np.random.default_rng(seed)
    own = random.normal(size=(rows, 10))
    y = own[:, :5].sum(axis=1) - own[:, 5:].sum(axis=1) + 0.7 * random.normal(size=rows) > 0
    return random.normal(size=(rows, 1)) + 0.015 * own, y


def test_by_default_it_is_kept_where_the_rules_are_under_trained(tmp_path):
    found = fnn.compare(collinear(1000), repeats=1, out=tmp_path)
    assert found.verdict.startswith("Use exact")
    assert found.results[0].accuracy > 0.9 > 0.8 > found.results[1].accuracy
    assert re.search(
        r"logistic.* behind exact is too little training: pass --epochs", found.verdict
    )
    x, y = collinear(2000, seed=1)
    assert np.mean(fnn.load(tmp_path).predict(x) == y) > 0.9
    assert fnn.Comparison.load(tmp_path).to_json() == found.to_json()


@pytest.mark.slow
def test_beside_listed_rules_it_is_a_baseline_and_its_advice_works():
    found = fnn.compare(collinear(1000), rules="logistic", repeats=1)
    assert [result.name for result in found.results] == ["logistic"]
    assert [row[0] for row in found.rows()[1:]] == [
        "logistic",
        "exact baseline",
        "majority baseline",
    ]
    assert found.verdict.startswith("Do not use logistic")
    assert found.to_json()["exact"]["accuracy"] == found.exact.accuracy > 0.9
    epochs = int(re.search(r"--epochs (\d+)", found.verdict)[1])
    longer = fnn.compare(collinear(1000), rules="logistic", repeats=1, folds=2, epochs=epochs)
    assert longer.results[0].accuracy > found.exact.accuracy - 0.04


def test_a_rule_is_not_blamed_for_what_its_augmentation_loses(tmp_path):
    how = {"rules": "logistic", "epochs": 10, "learning_rates": [0.1], "repeats": 1}
    found = fnn.compare("digits", augment="flip,flip-vertical", out=tmp_path / "out", **how)
    assert "What keeps logistic behind exact is perhaps the augmentation" in found.verdict
    assert fnn.Comparison.load(tmp_path / "out").verdict == found.verdict


def test_a_rule_that_cannot_get_there_is_told_from_one_that_was_too_slow():
    blamed = fnn.compare("iris", rules="delta").verdict  # Least squares masks the middle class.
    assert "What keeps delta behind exact is the rule itself" in blamed
    slow = fnn.compare("digits", rules="delta", learning_rates=[1e-4], repeats=1).verdict
    assert re.search("too little training.*higher --learning-rates", slow)


def test_rare_levels_are_learned_as_ridge_learns_them():
    random = np.random.default_rng(0)
    brand = random.choice(16, 2000, p=np.r_[0.5, 0.43, [0.005] * 14])
    x = np.column_stack([np.eye(16)[brand], random.normal(size=2000)])
    y = x @ np.r_[0, 1, random.normal(0, 12, 14), 1] + random.normal(size=2000)
    table = pd.DataFrame(
        {"brand": np.array(list("abcdefghijklmnop"))[brand], "age": x[:, -1], "y": y}
    )
    peer = 1 - np.mean((Ridge(0.1).fit(x, y).predict(x) - y) ** 2) / y.var()
    assert fnn.compare(table, repeats=1).results[0].r2 == pytest.approx(peer, abs=0.01)


def test_one_penalty_gives_scikit_learns_folds():
    data, folds = fnn.data.load("wine"), KFold(4, shuffle=True, random_state=0)
    found = fnn.compare(data, rules="exact", split=folds, tune={"penalty": [100]})
    peer = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, tol=1e-8))
    assert_allclose(found.results[0].fold_accuracy, cross_val_score(peer, data.x, data.y, cv=folds))
    with pytest.raises(fnn.InputError, match="above 0"):
        fnn.compare(data, rules="exact", tune={"penalty": [0]})


def test_it_runs_once_whatever_the_optimizers_and_has_a_report_of_its_own(tmp_path):
    how = {"repeats": 1, "epochs": 2, "learning_rates": [0.1]}
    found = fnn.compare("iris", rules="exact,hebb", optimizers="sgd,adam", **how)
    assert {result.name for result in found.results} == {"exact", "hebb + sgd", "hebb + adam"}
    alone = fnn.compare("iris", rules="exact", out=tmp_path)
    assert alone.model.predict_proba("iris").sum(axis=1) == pytest.approx(1)
    assert "The hyperplane of exact" in (tmp_path / "report.html").read_text("utf-8")


def test_the_estimators_take_it():
    x, y = collinear(1000)
    assert RuleClassifier("exact").fit(x, y).score(*collinear(1000, seed=1)) > 0.9
    assert RuleRegressor("exact").fit(x, x[:, 0] - x[:, 1]).score(x, x[:, 0] - x[:, 1]) > 0.99


def rare(rows, share, seed):
    random = np.random.default_rng(seed)
    y = random.random(rows) < share
    return random.normal(size=(rows, 5)) + 0.7 * y[:, None], y


def test_a_rare_class_is_found_unless_accuracy_is_asked_for():
    how = {"rules": "exact,logistic", "repeats": 1}
    found, (x, y) = fnn.compare(rare(3000, 0.01, 0), **how), rare(30_000, 0.01, 1)
    assert found.settings.metric == "balanced"
    assert re.search("trained and ranked by balanced accuracy.*--metric accuracy", found.verdict)
    assert recall_score(y, found.model.predict(x)) > 0.65
    asked = fnn.compare(rare(3000, 0.01, 0), metric="accuracy", **how)
    assert asked.results[0].score > 0.98
    assert "balanced" not in asked.verdict
    assert fnn.compare(rare(3000, 0.13, 0), **how).settings.metric == "accuracy"
