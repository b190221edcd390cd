"""A fixed test set, other metrics, regression and the user's models."""

import flax.linen as linen
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn import metrics
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict

import functional_nn as fnn
from functional_nn.comparison.scoring import Scorer
from functional_nn.models import Dense, Embedding, Flatten

X, Y = load_breast_cancer(return_X_y=True)
QUICK = {"repeats": 1, "epochs": 10, "diagnostics": False}


def test_test_rows_choose_nothing():
    def run(x, y):
        return fnn.compare((X[:400], Y[:400]), test=(x, y), rules="logistic", seeds=3, **QUICK)

    found, other = run(X[400:], Y[400:]), run(1000 * X[400:] + 5, 1 - Y[400:])
    (result,) = found.results
    assert (found.settings.split, result.seeds, len(result.fold_accuracy)) == ("test", 3, 3)
    assert result.confusion.sum(axis=1).tolist() == pytest.approx(np.bincount(Y[400:]))
    assert found.baseline == np.mean(Y[400:] == np.bincount(Y[:400]).argmax())
    assert result.accuracy == pytest.approx(
        np.mean(found.model.predict(X[400:]) == Y[400:]), abs=0.03
    )
    np.testing.assert_array_equal(result.score_by_rate, other.results[0].score_by_rate)
    np.testing.assert_array_equal(found.model.params[0]["w"], other.model.params[0]["w"])


def test_a_test_part_that_comes_with_the_data_is_used_unless_a_split_is_asked_for(tmp_path):
    np.savez(
        tmp_path / "both.npz", x_train=X[:400], y_train=Y[:400], x_test=X[400:], y_test=Y[400:]
    )
    how = {"rules": "logistic", "learning_rates": [0.1], **QUICK}
    usual, pooled = (fnn.compare(tmp_path / "both.npz", split=s, **how) for s in (None, "shuffled"))
    assert (usual.settings.split, usual.results[0].confusion.sum()) == ("test", pytest.approx(169))
    assert (pooled.settings.split, pooled.results[0].confusion.sum()) == ("shuffled", 569)


@pytest.mark.parametrize(
    ("metric", "key", "oracle"),
    [("log-loss", "log_loss", metrics.log_loss), ("roc-auc", "roc_auc", metrics.roc_auc_score)],
)
def test_log_loss_and_roc_auc_rank(metric, key, oracle):
    slow = fnn.Method("slow", tune={"learning_rate": [1e-5]})
    training, test = (X[:400, :4], Y[:400]), (X[400:, :4], Y[400:])
    found = fnn.compare(training, test=test, rules=[slow, "logistic"], metric=metric, **QUICK)
    best = found.to_json()["results"][0]
    assert best["name"] == "logistic"
    kept = oracle(test[1], found.model.predict_proba(test[0])[:, 1])
    assert best[f"{key}_interval"][0] < kept < best[f"{key}_interval"][1]
    assert best[key] == pytest.approx(kept, rel=0.15)


@pytest.fixture(scope="module")
def regression():
    x, y = load_diabetes(return_X_y=True)
    return fnn.compare((x, 1e6 + y), repeats=2)


def test_a_regression_scores_as_least_squares_does(regression):
    x, y = load_diabetes(return_X_y=True)
    oracle = cross_val_predict(LinearRegression(), x, y, cv=KFold(5, shuffle=True, random_state=0))
    delta = next(result for result in regression.results if result.name == "delta")
    assert {r.name for r in regression.results} == {"exact", "delta", "huber", "absolute"}
    assert delta.r2 == pytest.approx(metrics.r2_score(y, oracle), abs=0.025)
    assert delta.rmse == pytest.approx(metrics.root_mean_squared_error(y, oracle), rel=0.03)
    assert delta.rmse_interval[0] < delta.rmse < delta.rmse_interval[1]
    assert 1 - delta.error_by_epoch[-1] == pytest.approx(delta.r2, abs=1e-4)
    assert regression.rows()[-1][:4] == ["mean baseline", "0.000", "", f"{y.std():.2f}"]
    assert metrics.r2_score(y, regression.model.predict(x) - 1e6) > 0.48


@pytest.mark.slow
def test_a_network_learns_a_curve_that_one_layer_cannot():
    x = np.random.default_rng(0).uniform(-2, 2, (300, 1))
    wide = fnn.Method("network", model=lambda outputs: fnn.mlp(16, outputs))
    found = fnn.compare((x, x[:, 0] ** 2), rules=["delta", wide], repeats=1, epochs=60, seeds=1)
    assert [(r.name, r.optimizer, round(r.r2)) for r in found.results] == [
        ("network", "adam", 1),
        ("delta", "sgd", 0),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rules": "perceptron"}, "perceptron learns classes only"),
        ({"rules": "logistic"}, "logistic learns classes only.*--task classification"),
        ({"metric": "balanced"}, "which balanced accuracy does not measure"),
        ({"model": fnn.mlp(4, 2)}, r"scores of shape \(2,\), and these need \(1,\)"),
        ({"model": "cnn"}, "takes images"),
        ({"model": fnn.mlp(4, 1), "hidden": 4}, "not both"),
    ],
)
def test_what_does_not_suit_a_regression_is_named(options, message):
    with pytest.raises(fnn.InputError, match=message):
        fnn.compare(load_diabetes(return_X_y=True), **options)


def test_a_method_without_probabilities_has_no_log_loss():
    with pytest.raises(fnn.InputError, match="hinge gives no probabilities"):
        fnn.compare((X, Y), rules="logistic,hinge", metric="log-loss")


@pytest.mark.slow
def test_images_keep_their_shape_and_each_model_saves(tmp_path):
    x, y = load_digits(return_X_y=True)
    images = x.reshape(-1, 8, 8)
    how = {"learning_rates": [0.01], "seeds": 2, "test": (images[400:700], y[400:700]), **QUICK}
    methods = [fnn.Method("cnn", model="cnn"), fnn.Method("narrow", model=fnn.mlp(2, 10))]
    found = fnn.compare((images[:400], y[:400]), rules=methods, out=tmp_path, **how)
    assert (found.pairs[0].a, found.pairs[0].distinct) == ("cnn", True)
    answers = fnn.load(tmp_path).predict(images[400:700])
    assert answers.tolist() == found.model.predict(images[400:700]).tolist()
    assert np.mean(answers == y[400:700]) > 0.7
    assert (tmp_path / "hyperplane.png").exists()
    assert (tmp_path / "filters.png").exists()


@pytest.mark.slow
def test_a_flax_model_loads_given_the_model(tmp_path):
    model = linen.Sequential([linen.Dense(4), linen.tanh, linen.Dense(2)])
    how = {"learning_rates": [0.03], "seeds": 1, "repeats": 1, "epochs": 5}
    found = fnn.compare((X, Y), model=model, out=tmp_path, **how)
    assert found.results[0].accuracy > 0.94
    assert fnn.Comparison.load(tmp_path).model is None
    again = fnn.Comparison.load(tmp_path, model=model).model
    np.testing.assert_allclose(again.predict_proba(X), found.model.predict_proba(X))


def test_a_model_of_fixed_width_keeps_constant_columns():
    model = fnn.models.Functions(lambda key, x: jnp.zeros(31), lambda w, x: (w @ x)[None])
    x = np.column_stack([X, np.ones(len(X))])
    found = fnn.compare((x, Y), model=model, learning_rates=[0.01], seeds=1, **QUICK)
    assert found.results[0].accuracy > 0.93


def test_token_ids_reach_an_embedding_as_they_are():
    tokens = np.random.default_rng(0).integers(12, size=(300, 6))
    model = fnn.Sequential([Embedding(12, 4), Flatten(), Dense(1)])
    data, how = (tokens, tokens[:, 0] % 2), {"learning_rates": [0.1], "seeds": 1, **QUICK}
    found = fnn.compare(data, model=model, **how)
    assert found.results[0].accuracy > 0.97
    assert np.mean(found.model.predict(tokens) == data[1]) > 0.97
    with pytest.raises(fnn.InputError, match="token 12"):
        fnn.compare((tokens + 1, data[1]), model=model, **how)


def test_a_users_model_turns_off_no_guard_and_changes_no_other_method():
    random, y = np.random.default_rng(0), np.arange(300) % 2
    x = np.column_stack([random.normal(20 + 4 * y), random.normal(size=300), 1 - y])
    x[::20, 0] = -9999
    how = {"repeats": 1, "folds": 2, "seeds": 1, "learning_rates": [0.1], "diagnostics": False}
    net = fnn.Method("net", model=fnn.mlp(2, 1))
    alone, beside = (
        fnn.compare((x, y), rules=r, **how) for r in (iter(["logistic"]), ["logistic", net])
    )
    assert beside.data.digest() == alone.data.digest()
    assert beside.entries[0].records[0].scores == alone.entries[0].records[0].scores
    assert 0.93 < alone.results[0].accuracy < 1


def test_odd_test_targets_make_no_run_diverge():
    x, y = load_diabetes(return_X_y=True)
    usual, flat = (
        fnn.compare((x[3:], y[3:]), test=(x[:3], targets), rules="delta", seeds=1, **QUICK).results[
            0
        ]
        for targets in (y[:3], [1.0, 1.01, 1.02])
    )
    assert (flat.diverged, flat.chosen) == (usual.diverged, usual.chosen)
    np.testing.assert_array_equal(flat.score_by_rate, usual.score_by_rate)


def test_a_test_run_that_has_blown_up_is_not_kept_as_the_model(monkeypatch):
    monkeypatch.setattr(Scorer, "has_diverged", lambda self, run, *_: run.trajectory is not None)
    x = np.random.default_rng(0).normal(size=(60, 2))
    how = {"rules": "delta", "learning_rates": [0.1], "seeds": 2, "epochs": 2}
    found = fnn.compare((x[:40], x[:40, 0]), test=(x[40:], x[40:, 0]), keep="x1", **how)
    assert [run.diverged for run in found.entries[0].at("test")] == [True, False]
    assert found.model is None
    assert "no model is kept" in found.notices[-1]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:One of rtol")  # The figure asks this model about other inputs.
def test_inputs_that_must_stay_as_they_are_reach_the_model_so(tmp_path):
    spikes = (np.random.default_rng(0).random((120, 5, 4)) < 0.3) * 3.0

    def counts_spikes(x):
        return jax.numpy.where((x == 0) | (x == 3), x, np.nan).reshape(-1)

    data, model = (spikes, spikes[:, 0, 0] > 0), fnn.Sequential([counts_spikes, Dense(1)])
    how = {"model": model, "rules": "backprop", "learning_rates": [0.1], **QUICK, "epochs": 50}
    assert fnn.compare(data, **how).results[0].score is None
    found = fnn.compare(data, standardise=False, out=tmp_path, **how)
    assert found.results[0].score > 0.95
    assert np.mean(fnn.load(tmp_path, model=model).predict(spikes) == data[1]) > 0.95
