import json
from dataclasses import replace

import jax
import numpy as np
import optax
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import functional_nn as fnn
from functional_nn.comparison.listing import methods_of
from functional_nn.comparison.verdict import about_others

X, Y = load_breast_cancer(return_X_y=True)


def same(key, objective, params, batch):
    return jax.grad(objective.value)(params, batch)


def idle(key, objective, params, batch):
    return optax.tree.zeros_like(params)


@pytest.fixture(scope="module")
def ranking():
    return fnn.compare((X, Y), rules=[idle, "Logistic", same, "delta"], repeats=2)


def by_name(comparison):
    return {result.name: result for result in comparison.results}


def test_logistic_scores_as_scikit_learns_does(ranking):
    oracle = cross_val_score(make_pipeline(StandardScaler(), LogisticRegression()), X, Y).mean()
    found = by_name(ranking)["logistic"]
    assert found.accuracy == pytest.approx(oracle, abs=0.015)
    assert found.interval[0] < oracle < found.interval[1]
    assert np.trace(found.confusion) / len(Y) == pytest.approx(found.accuracy, abs=1e-3)
    assert found.error_by_epoch[-1] == pytest.approx(1 - found.accuracy)
    assert ranking.baseline == 357 / 569


def test_methods_share_folds_starts_and_order(ranking):
    given, built_in = by_name(ranking)["same"], by_name(ranking)["logistic"]
    np.testing.assert_array_equal(given.error_by_epoch, built_in.error_by_epoch)


def test_the_verdict_names_ties_and_real_gaps(ranking):
    assert ranking.results[-1].name == "idle"
    use, others = ranking.verdict.split("As good")
    level, worse = others.split("Worse")
    assert use.startswith("Use logistic: its accuracy is")
    assert "same (0.0 points behind)" in level
    assert "idle" in worse


def test_a_method_far_behind_is_never_called_as_good(ranking):
    unproven = [replace(pair, p=0.5, distinct=False) for pair in ranking.pairs]
    words = " ".join(about_others(unproven, [], ranking.metric))
    assert "idle" not in words.partition("Behind, though")[0]
    assert "idle" in words


def test_diverged_runs_are_counted_and_never_chosen(ranking):
    delta = by_name(ranking)["delta"]
    assert 0 < delta.diverged < 10 * 8 < delta.runs
    assert np.isnan(delta.score_by_rate[-1])
    assert delta.fold_accuracy.min() > 0.9


def test_results_convert_and_show(ranking):
    stored = json.loads(json.dumps(ranking.to_json(), allow_nan=False))
    assert [len(result["fold_accuracy"]) for result in stored["results"]] == [10] * 4
    assert len(stored["pairs"]) == 6
    assert ranking.to_frame().loc["delta", "accuracy"] == by_name(ranking)["delta"].accuracy
    assert "<td>majority baseline</td>" in ranking._repr_html_()


def test_random_labels_score_as_chance():
    noise = np.random.default_rng(0).permutation(len(Y)) % 2
    found = fnn.compare((X, noise), rules="logistic", repeats=2)
    assert found.results[0].accuracy == pytest.approx(0.5, abs=0.05)
    assert "not clearly above the majority baseline" in found.verdict


def test_the_balanced_metric_finds_a_rare_class():
    random = np.random.default_rng(0)
    y = (np.arange(600) < 36).astype(int)
    data = random.normal(size=(600, 2)) + y[:, None], y
    plain, balanced = (
        fnn.compare(data, rules="logistic", repeats=1, metric=metric).results[0]
        for metric in ("accuracy", "balanced")
    )
    # With the classes 1.41 deviations apart, the best balanced accuracy is 76%.
    assert balanced.balanced_accuracy == pytest.approx(0.76, abs=0.07)
    assert plain.balanced_accuracy < 0.65
    assert plain.accuracy > balanced.accuracy


def test_classes_of_one_row_do_not_inflate_balanced_accuracy():
    y = np.repeat(range(5), [30, 30, 1, 1, 1])
    x = np.random.default_rng(0).normal(size=(63, 2)) + 20 * (y == 1)[:, None]
    (found,) = fnn.compare((x, y), rules="logistic", repeats=1, learning_rates="0.3").results
    assert found.balanced_accuracy == pytest.approx(
        np.mean(np.diag(found.confusion) / np.bincount(y))
    )
    assert found.balanced_accuracy == pytest.approx(0.4, abs=0.02)


def test_on_a_wide_table_the_delta_rule_finds_the_shortest_solution():
    random, y = np.random.default_rng(0), np.arange(20) % 2
    x = random.normal(size=(20, 200)) + y[:, None]
    model = fnn.compare((x, y), rules="delta", learning_rates=[0.01], repeats=1).model
    shortest = np.linalg.pinv(model.scaling.apply(x)) @ (2 * y - 1)
    np.testing.assert_allclose(model.params[0]["w"][0], shortest, atol=0.003)


def test_eighteen_rows_against_two_run_on_fewer_folds():
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=20), "y": [*"a" * 18, *"bb"]})
    found = fnn.compare(frame, rules="hinge", epochs=5)
    assert (found.settings.folds, found.baseline, found.balanced_baseline) == (2, 0.9, 0.5)
    assert "chosen by the score on each fold's training rows" in " ".join(found.notices)


def test_the_spelling_of_labels_changes_no_model():
    x, models = np.array([[1.0], [2], [3], [4]]), []
    for labels in ([0, 1], [-1, 1], [1, 2], ["no", "yes"]):
        y = np.repeat(labels, 2)
        how = {"rules": "delta", "learning_rates": [0.1], "batch_size": 4, "optimizers": "lbfgs"}
        model = fnn.compare((x, y), **how).model
        assert model.predict(np.array([[2.499], [2.501]])).tolist() == labels
        models.append(model.params[0]["w"].item())
    assert len(set(models)) == 1


def test_networks_rank_optimizers_and_get_diagnostics():
    found = fnn.compare(
        "iris", hidden=[3], optimizers=["sgd", optax.lion], learning_rates=[1e-6, 3e-3], repeats=1,
        epochs=30,
    )  # fmt: skip
    assert [result.name for result in found.results] == ["backprop + lion", "backprop + sgd"]
    assert found.results[0].rate_at_edge
    assert "0.003*" in repr(found)
    np.testing.assert_allclose(found.results[1].diagnostics["angle"], np.zeros((30, 2)), atol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rules": "percepton"}, "Did you mean 'perceptron'"),
        ({"rules": "hinge", "hidden": 8}, "hinge trains one layer.*feedback-alignment"),
        ({"rules": [fnn.rules.Hebb()], "hidden": 8}, "hebb trains one layer"),
        ({"rules": "drtp"}, "drtp needs hidden layers"),
        ({"rules": []}, "at least one rule"),
        ({"optimizers": "adm"}, "Did you mean 'adam'"),
        ({"optimizers": optax.adam(0.1)}, "rate is tuned"),
        ({"optimizers": "lbfgs"}, "true gradient.*perceptron"),
        ({"hidden": [10**5, 10**5]}, "limit is 50,000,000"),
        ({"hidden": [0]}, "width"),
        ({"metric": "balance"}, "Did you mean 'balanced'"),
        ({"weight_decay": np.inf}, "weight decay"),
        ({"folds": 1}, "at least 2"),
        ({"repeats": 10**9}, "limit for repeats"),
        ({"epoch": 3}, "Did you mean 'epochs'"),
        ({"device": "gpus"}, "Did you mean 'gpu'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(fnn.InputError, match=message):
        fnn.compare("iris", **options)


def test_an_optimizer_runs_as_it_was_given_under_the_name_that_it_was_given():
    def stuck(rate):
        return optax.sgd(0 * rate)

    (adam,), (lion,) = (
        methods_of("hinge", given, None, ()) for given in ({"adam": stuck}, [optax.lion])
    )
    assert (adam.optimizer.name, adam.optimizer.make, lion.optimizer.make) == (
        "adam",
        stuck,
        optax.lion,
    )
    found = fnn.compare(
        "iris", rules="logistic", optimizers={"adam": stuck, "real": "adam"}, repeats=1
    )
    assert [result.name for result in found.results] == ["logistic + real", "logistic + adam"]
    assert found.results[1].accuracy < 0.7 < 0.9 < found.results[0].accuracy


def test_a_method_with_its_own_optimizer_keeps_its_name():
    listed = ["backprop", fnn.Method("muon", optimizer=optax.contrib.muon)]
    assert [method.name for method in methods_of(listed, None, None, [4])] == ["backprop", "muon"]
    crossed = [method.name for method in methods_of(listed, "sgd,adam", None, [4])]
    assert crossed == ["backprop + sgd", "backprop + adam", "muon"]


def test_schedules_train_in_a_comparison():
    def warmed(rate):
        return optax.adam(optax.warmup_cosine_decay_schedule(0.0, rate, 10, 100))

    how = {"rules": "logistic", "learning_rates": [0.1, 0.3], "repeats": 1, "epochs": 25}
    assert fnn.compare("wine", optimizers=[warmed], **how).results[0].accuracy > 0.93
    assert fnn.compare("wine", schedule="cosine", **how).results[0].accuracy > 0.93


def test_methods_that_share_a_program_score_as_they_do_alone():
    how = {"folds": 2, "repeats": 1, "epochs": 8, "seeds": 1}
    together = by_name(fnn.compare("wine", rules="delta,logistic,hinge", **how))
    for name in ("delta", "hinge"):
        (alone,) = fnn.compare("wine", rules=name, **how).results
        np.testing.assert_allclose(together[name].score_by_rate[:5], alone.score_by_rate[:5])
        np.testing.assert_array_equal(together[name].confusion, alone.confusion)
