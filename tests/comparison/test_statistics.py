from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn import metrics

from functional_nn.comparison.metrics import ACCURACY, BALANCED, LOG_LOSS, ROC_AUC
from functional_nn.comparison.splitters import Shuffled
from functional_nn.comparison.statistics import Sampling, holm


def folds_of(rows, folds=5, units=None):
    return Sampling(1 / (folds - 1), (units or rows) - 1, rows, units or rows, [rows // 2] * 2)


def test_a_pair_is_the_paired_t_test_with_nadeau_and_bengios_variance():
    a, b = np.random.default_rng(0).normal([[0.8], [0.77]], 0.03, (2, 25))
    (pair,) = folds_of(200).pairs({"a": a[None], "b": b[None]}, ACCURACY)
    t = stats.ttest_rel(a, b).statistic / np.sqrt(1 + 25 * 40 / 160)
    assert pair.p == pytest.approx(2 * stats.t.sf(abs(t), 24))
    assert pair.interval == pytest.approx(
        stats.t.interval(0.95, 24, pair.difference, pair.difference / t)
    )


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_rejects_what_stepping_down_rejects(p_values):
    ordered, passed = sorted(p_values), 0
    while passed < len(ordered) and ordered[passed] * (len(ordered) - passed) < 0.05:
        passed += 1
    assert sorted(np.array(p_values)[holm(np.array(p_values)) < 0.05]) == ordered[:passed]


@pytest.mark.parametrize(("rows", "units"), [(20, 20), (2000, 20)])
def test_folds_that_agree_exactly_claim_no_more_than_their_units_show(rows, units):
    wilson = stats.binomtest(20, 20).proportion_ci(method="wilson")
    found = folds_of(rows, units=units).share_interval(np.ones((1, 25)), ACCURACY)
    assert found == pytest.approx(tuple(wilson))
    scores = {"a": np.ones((1, 10)), "b": np.ones((1, 10)), "c": np.full((1, 10), 0.75)}
    assert not any(pair.distinct for pair in folds_of(rows, 2, units=4).pairs(scores, ACCURACY))


@pytest.mark.parametrize("split", ["shuffled", "groups", "forward"])
@given(st.lists(st.floats(0, 1), min_size=4, max_size=12))
def test_intervals_stay_within_what_is_possible(split, values):
    scores, sampling = np.array([values]), folds_of(30)
    sampling = replace(sampling, split=split)
    for found, high in (
        (sampling.share_interval(scores, ACCURACY), 1),
        (sampling.loss_interval(scores, 1), np.inf),
        (sampling.loss_interval(scores, 1, scores[0, ::-1]), np.inf),
    ):
        assert 0 <= found[0] <= scores.mean() + 1e-12 <= found[1] + 2e-12 <= high + 2e-12
    (pair,) = sampling.pairs({"a": scores, "b": 1 - scores}, ACCURACY)
    assert -1 <= pair.interval[0] <= pair.interval[1] <= 1


@pytest.mark.parametrize("outputs", [1, 4])
def test_each_metric_is_scikit_learns(outputs):
    random = np.random.default_rng(0)
    y = random.integers(max(2, outputs), size=300) * (random.random(300) < 0.8)
    scores = random.normal(size=(300, outputs)).round(1) + (y[:, None] == np.arange(outputs) + 1)
    shares = special.softmax(scores if outputs > 1 else np.pad(scores, [(0, 0), (1, 0)]), axis=1)
    answers = shares.argmax(axis=1) if outputs > 1 else scores[:, 0] >= 0
    ranked = shares if outputs > 1 else scores
    wanted = {
        ACCURACY: metrics.accuracy_score(y, answers),
        BALANCED: metrics.balanced_accuracy_score(y, answers),
        LOG_LOSS: metrics.log_loss(y, shares),
        ROC_AUC: metrics.roc_auc_score(y, ranked, multi_class="ovr"),
    }
    for metric, score in wanted.items():
        assert metric.row_values(scores, y).mean() == pytest.approx(score, abs=1e-4), metric.name


def test_the_rows_values_of_roc_auc_say_how_much_it_varies():
    random, y = np.random.default_rng(0), (np.arange(400) < 80).astype(int)
    values = [ROC_AUC.row_values(random.normal(y)[:, None], y) for _ in range(400)]
    assert np.mean(np.std(values, 1) / 20) == pytest.approx(np.mean(values, 1).std(), rel=0.1)


@pytest.mark.parametrize(
    ("by_rows", "by_seeds"), [(0, 0), (0.1, 0), (0, 0.05), (0.1, 0.01), (0.1, 0.05)]
)
def test_on_one_test_set_both_rows_and_seeds_are_samples(by_rows, by_seeds):
    random, sampling = np.random.default_rng(0), Sampling(None, 999, 1000, 1000, [500, 500])

    def scores():
        spreads = (by_rows, (1, 100)), (by_seeds, (5, 1)), (0.1, (5, 100))
        return 0.5 + sum(random.normal(0, *spread) for spread in spreads)

    pairs = [sampling.pairs({"a": scores(), "b": scores()}, ACCURACY)[0] for _ in range(2000)]
    assert 0.01 < np.mean([pair.distinct for pair in pairs]) < 0.07


def simulated_winners(strengths, tables):
    """Each method is a nearest-mean classifier on five columns of its own, of a given strength."""
    random, y, winners = np.random.default_rng(0), np.arange(200) % 2, []
    rows = np.arange(200)
    cuts = [cut for _ in range(5) for cut in Shuffled(y, rows).split(rows, 5, random)]
    for _ in range(tables):
        x = random.normal(size=(len(strengths), 200, 5)) + np.outer(strengths, y - 0.5)[..., None]
        scores = []
        for training, test in cuts:
            low, high = (x[:, training[y[training] == k]].mean(1, keepdims=True) for k in (0, 1))
            side = np.sum((x[:, test] - (low + high) / 2) * (high - low), axis=-1)
            scores.append(np.mean((side > 0) == y[test], axis=1))
        by_method = enumerate(np.transpose(scores)[:, None])
        ranked = dict(sorted(by_method, key=lambda item: -item[1].mean()))
        best = next(iter(ranked))
        if all(pair.distinct for pair in folds_of(200).pairs(ranked, ACCURACY) if pair.a == best):
            winners.append(best)
    return winners


@pytest.mark.parametrize(("methods", "tables"), [(2, 1000), (6, 200)])
def test_equal_methods_get_a_winner_in_at_most_one_table_in_twenty(methods, tables):
    assert len(simulated_winners([0.6] * methods, tables)) <= 0.05 * tables
