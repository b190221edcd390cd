import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.datasets import load_breast_cancer, load_diabetes

import functional_nn as fnn

X, Y = load_breast_cancer(return_X_y=True)
QUICK = {"repeats": 1, "folds": 3, "epochs": 5, "learning_rates": [0.01, 0.1], "seeds": 1}


def test_it_scores_the_kept_models_answers_by_their_labels(tmp_path):
    y = np.array(["ill", "well"])[Y]

    def f1(truth, answers):
        return metrics.f1_score(truth, answers, pos_label="ill")

    how = {"test": (X[400:], y[400:]), "rules": "logistic,hebb", "out": tmp_path, **QUICK}
    found = fnn.compare((X[:400], y[:400]), metric=f1, **how)
    best = found.results[0]
    assert best.score == best.f1 == pytest.approx(f1(y[400:], found.model.predict(X[400:])))
    assert best.f1_interval[0] < best.score < best.f1_interval[1]
    assert "ranked by f1" in found.protocol
    assert fnn.Comparison.load(tmp_path).to_json() == found.to_json()
    assert "its f1 is" in (tmp_path / "report.html").read_text()


def test_accuracy_as_a_function_has_the_built_in_scores_and_about_their_interval():
    how = {"test": (X[200:], Y[200:]), "rules": "hebb", **QUICK}
    (result,) = fnn.compare((X[:200], Y[:200]), metric=metrics.accuracy_score, **how).results
    assert result.score == pytest.approx(result.accuracy)
    widths = np.ptp([result.accuracy_score_interval, result.interval], axis=1)
    assert widths[0] == pytest.approx(widths[1], rel=0.15)


@pytest.mark.filterwarnings("ignore:.*constant")
def test_a_regression_may_be_ranked_by_one_that_a_constant_has_no_value_for():
    def correlation(truth, answers):
        return stats.pearsonr(truth, answers).statistic

    x, y = load_diabetes(return_X_y=True)
    found = fnn.compare((x[:300], y[:300]), test=(x[300:], y[300:]), metric=correlation, **QUICK)
    assert found.named_baseline == ("mean baseline", 0)
    assert found.results[0].score == pytest.approx(
        correlation(y[300:], found.model.predict(x[300:]))
    )


def test_gaps_count_as_small_in_the_metrics_own_units():
    def dollars(truth, answers):
        return -1000 * metrics.mean_absolute_error(truth, answers)

    how = QUICK | {"epochs": 100}
    found = fnn.compare(load_diabetes(return_X_y=True), rules="delta,huber", metric=dollars, **how)
    assert "As good" in found.verdict


def test_a_folder_tells_two_metrics_of_one_name_apart(tmp_path):
    how = {"rules": "hebb", "out": tmp_path, **QUICK}
    fnn.compare((X, Y), metric=lambda a, b: metrics.f1_score(a, b), **how)
    with pytest.raises(fnn.InputError, match="other data or settings"):
        fnn.compare((X, Y), metric=lambda a, b: metrics.recall_score(a, b), **how)


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (metrics.zero_one_loss, "Higher must be better"),
        (metrics.get_scorer("f1"), r"metric\(truth, answers\)"),
        (metrics.confusion_matrix, "one number"),
    ],
)
def test_a_function_that_cannot_rank_is_refused_before_training(metric, message):
    with pytest.raises(fnn.InputError, match=message):
        fnn.compare((X, Y), metric=metric)


def test_its_name_takes_no_other_columns_place():
    def runs(truth, answers):
        return np.mean(truth == answers)

    (result,) = fnn.compare((X, Y), rules="hebb", metric=runs, **QUICK).results
    assert (result.own_runs, result.runs) == (pytest.approx(result.accuracy), 9)


@pytest.mark.slow
def test_a_benchmark_takes_one():
    how = {"rules": "hebb,logistic", "metric": metrics.matthews_corrcoef, **QUICK}
    found = fnn.benchmark(["iris", "wine"], **how)
    assert found.comparisons["iris"].metric.key == "matthews_corrcoef"
