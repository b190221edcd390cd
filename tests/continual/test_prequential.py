"""Test, then train: in `compare`, and by `partial_fit`."""

import numpy as np
import pandas as pd
import pytest
from jax.flatten_util import ravel_pytree
from scipy import sparse
from sklearn.linear_model import SGDClassifier
from sklearn.preprocessing import StandardScaler

import functional_nn as fnn
from functional_nn.sklearn import RuleClassifier, RuleRegressor

RANDOM = np.random.default_rng(0)
X = (
    RANDOM.normal(size=(400, 3)) * [1, 30, 0.01]
    + [5, -200, 0]
    + np.linspace(0, 1, 400)[:, None] * [1, 0, 0]
)
SIGNAL = ((X - X.mean(0)) / X.std(0)) @ [1, -1, 1]
Y = (np.where(np.arange(400) < 250, 1, -1) * SIGNAL + 0.3 * RANDOM.normal(size=400) > 0).astype(int)
ZEROS = fnn.Method("zeros", model=fnn.linear(initializer="zeros"))


def by_scikit_learn(x, y, rate):
    """Each row's score before it is learned, and the last model."""
    scaler, scores = StandardScaler(), [0.0]
    model = SGDClassifier("log_loss", penalty=None, learning_rate="constant", eta0=rate)
    for number, row in enumerate(x[:, None]):
        row = scaler.partial_fit(row).transform(row)
        scores += [model.decision_function(row).item()] if number else []
        model.partial_fit(row, y[number : number + 1], classes=[0, 1])
    return np.array(scores), lambda rows: model.decision_function(scaler.transform(rows))


def test_rows_are_scored_in_the_order_of_time_as_scikit_learn_scores_them(float64):
    scores, last = by_scikit_learn(X, Y, 0.1)
    frame = pd.DataFrame(X).add_prefix("x").assign(day=pd.date_range("2020", periods=400), y=Y)
    how = {"rules": [ZEROS], "learning_rates": 0.1, "split": "prequential", "drop": ["day"]}
    found = fnn.compare(frame.sample(frac=1, random_state=0), **how)
    is_right = (scores >= 0) == Y
    assert found.results[0].accuracy == pytest.approx(is_right.mean())
    np.testing.assert_allclose(
        1 - found.results[0].error_by_epoch, is_right.reshape(16, -1).mean(1), 1e-6
    )
    np.testing.assert_allclose(found.model.scores(X)[:, 0], last(X), atol=1e-6)


def test_settings_are_chosen_on_rows_that_are_not_scored(float64, tmp_path):
    how = {"rules": [ZEROS], "learning_rates": [0.001, 0.3], "split": "prequential", "seeds": 1}
    result = fnn.compare((X, Y), out=tmp_path, **how).results[0]
    right = {rate: (by_scikit_learn(X, Y, rate)[0] >= 0) == Y for rate in (0.001, 0.3)}
    np.testing.assert_allclose(
        result.score_by_rate, [each[40:80].mean() for each in right.values()]
    )
    assert result.accuracy == pytest.approx(right[result.rate][80:].mean())
    assert (tmp_path / "learning-curves.png").exists()


@pytest.mark.slow
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_labels_that_are_noise_are_never_answered_better_than_by_chance(form):
    """Each row has a column of its own, which a rule would learn at once."""
    y = np.random.default_rng(1).integers(0, 2, 300)
    found = fnn.compare((form(np.eye(300)), y), rules="perceptron,logistic", split="prequential")
    assert all(result.interval[0] < 0.5 < result.interval[1] for result in found.results)


def test_a_drifting_amount_is_followed_in_its_own_units():
    y = 1000 + 50 * SIGNAL + np.linspace(0, 300, 400)
    found = fnn.compare((X, y), split="prequential")
    assert found.exact is None
    assert found.results[0].r2 > 0.9
    assert abs(found.model.predict(X[-20:]) - y[-20:]).mean() < 25


@pytest.mark.parametrize(
    "how", [{"epochs": 2}, {"tune": {"epochs": [1, 2]}}, {"optimizers": "lbfgs"}, {"test": (X, Y)}]
)
def test_what_would_show_a_row_before_it_is_scored_is_refused(how):
    with pytest.raises(fnn.InputError, match="prequential"):
        fnn.compare((X, Y), rules="logistic", split="prequential", **how)


def test_partial_fit_row_by_row_is_scikit_learns_behind_a_running_scaler(float64):
    estimator = RuleClassifier(ZEROS, learning_rate=0.1)
    for row in range(60):
        estimator.partial_fit(X[row : row + 1], Y[row : row + 1], classes=[0, 1])
    np.testing.assert_allclose(
        estimator.decision_function(X), by_scikit_learn(X[:60], Y[:60], 0.1)[1](X)
    )


def test_partial_fit_goes_on_from_fit_and_fit_starts_again():
    estimator = RuleClassifier("feedback-alignment", 8, learning_rate=0.03).fit(X[:250], Y[:250])
    before = estimator.decision_function(X)
    assert (
        estimator.partial_fit(X[:5], Y[:5]).score(X[:250], Y[:250])
        > 0.85
        > 0.2
        > estimator.score(X[250:], Y[250:])
    )
    for _ in range(40):
        estimator.partial_fit(X[250:], Y[250:])
    assert estimator.score(X[250:], Y[250:]) > 0.85
    assert np.array_equal(estimator.fit(X[:250], Y[:250]).decision_function(X), before)
    with pytest.raises(fnn.InputError, match="not among the classes"):
        estimator.partial_fit(X[:2], [0, 7])


def test_a_regressor_learns_from_parts_of_any_size_and_a_solved_plane_cannot():
    estimator, y = RuleRegressor("delta", batch_size=1), 1000 + 50 * SIGNAL
    for rows in np.split(np.arange(400), [1, 3, 70, 71, 300]):
        estimator.partial_fit(X[rows], y[rows])
    assert estimator.score(X, y) > 0.97
    assert not hasattr(RuleRegressor("exact"), "partial_fit")


@pytest.mark.parametrize("batch_size", [1, 16])
def test_a_targets_offset_and_unit_change_no_score(batch_size):
    how = {"rules": "delta", "learning_rates": 0.05, "seeds": 1, "batch_size": batch_size}
    scores = [
        fnn.compare((X, y), split="prequential", **how).results[0].r2
        for y in (50 * SIGNAL, 50 * SIGNAL + 1000, SIGNAL / 1e4)
    ]
    assert scores[0] > 0.5
    assert scores[1:] == pytest.approx([scores[0]] * 2, abs=0.02)


def test_a_target_changes_no_answer_in_its_own_batch():
    how = {"rules": "delta", "learning_rates": 0.05, "seeds": 1, "batch_size": 200}
    answers = [
        fnn.compare((X, y), split="prequential", **how).results[0].predictions[:, 1]
        for y in (SIGNAL, SIGNAL + 3 * (np.arange(400) == 250))
    ]
    np.testing.assert_array_equal(*answers)


def test_partial_fit_follows_a_new_learning_rate():
    estimator = RuleClassifier("logistic", learning_rate=0.1).partial_fit(X, Y, classes=[0, 1])
    before = ravel_pytree(estimator.network_.params)[0]
    estimator.set_params(learning_rate=1e-9).partial_fit(X, Y)
    np.testing.assert_allclose(ravel_pytree(estimator.network_.params)[0], before, rtol=1e-4)
