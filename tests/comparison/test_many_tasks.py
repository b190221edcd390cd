import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.datasets import load_diabetes

import functional_nn as fnn
from functional_nn.comparison.many_tasks import folder_of
from functional_nn.parallel.program import Program
from functional_nn.plots.ranks import cliques

# Table 6 of Demšar (2006), Statistical comparisons of classifiers over multiple data sets.
DEMSAR = Path(__file__).parents[1] / "fixtures" / "demsar.csv"
HOW = {"repeats": 1, "folds": 2, "epochs": 5, "seeds": 1, "learning_rates": [0.1]}


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_demsars_table(read):
    scores, ranking = pd.read_csv(DEMSAR, index_col=0), fnn.rank(read(DEMSAR))
    assert ranking.mean_ranks[scores.columns].round(3).tolist() == [3.143, 2.0, 2.929, 1.929]
    assert ranking.p == pytest.approx(stats.friedmanchisquare(*scores.T.to_numpy()).pvalue)
    assert round(ranking.p, 3) == 0.012
    least = min(ranking.pairs, key=lambda pair: pair.p)
    gaps = (scores[least.a] - scores[least.b]).round(3)
    every_signing = stats.PermutationMethod(n_resamples=np.inf)
    assert least.p == pytest.approx(6 * stats.wilcoxon(gaps, method=every_signing).pvalue)
    assert (least.wins, least.losses) == ((gaps > 0).sum(), (gaps < 0).sum())
    assert fnn.rank(1 - scores, lower_is_better=True).pairs == ranking.pairs


@pytest.mark.parametrize(("methods", "needed"), [(2, 6), (3, 7), (6, 10)])
def test_too_few_tasks_are_those_on_which_winning_all_shows_nothing(methods, needed):
    scores = np.outer(np.arange(1, needed + 1), np.arange(methods))
    enough, too_few = fnn.rank(scores), fnn.rank(scores[1:])
    assert all(pair.distinct for pair in enough.pairs)
    assert not any(pair.distinct for pair in too_few.pairs)
    assert "too few" not in enough.verdict
    assert f"too few tasks to tell: with {methods} methods it takes {needed}" in too_few.verdict
    assert (cliques(enough), cliques(too_few)) == ([], [(0, methods - 1)])
    ax = fnn.plots.critical_difference(too_few, figure=fnn.plots.style.figure())
    assert [line.get_xdata().tolist() for line in ax.lines if line.get_gid()] == [[1, methods]]


def test_tied_tasks_are_no_evidence():
    ranking = fnn.rank({"new": [0.9] * 5 + [0.8] * 9, "old": [0.8] * 14})
    assert ranking.p == ranking.pairs[0].p == 2 / 2**5
    assert "Worse" not in ranking.verdict


def test_a_failure_ranks_last():
    ranking = fnn.rank({"a": [-5.0, np.nan], "b": [np.nan, np.nan], "c": [0.1, 0.2]})
    assert ranking.mean_ranks.to_dict() == {"c": 1, "a": 2.25, "b": 2.75}
    assert json.loads(json.dumps(ranking.to_json(), allow_nan=False))["scores"]["0"]["b"] is None


@pytest.mark.parametrize("scores", [{"a": [1]}, {"a": [1], "b": ["x"]}, {"a": [1], "b": [np.inf]}])
def test_bad_scores_are_refused(scores):
    with pytest.raises(fnn.InputError):
        fnn.rank(scores)


@given(st.text(), st.text())
def test_a_tasks_folder_is_its_own_and_inside(a, b):
    assert a == b or folder_of(a).casefold() != folder_of(b).casefold()
    assert folder_of(a).replace("-", "").replace("_", "").isalnum() or set(a) <= set("_-")


@pytest.mark.slow
def test_a_benchmark_mixes_tasks_survives_a_bad_one_and_grows(tmp_path, monkeypatch):
    cars = pd.DataFrame(load_diabetes().data).add_prefix("m")
    cars.insert(0, "price", load_diabetes().target)
    (tmp_path / "bad.csv").write_text("a,b\n1,x\n")
    tasks = {
        "bad": tmp_path / "bad.csv",
        "<b>cars": {"data": cars, "target": "price"},
        "iris": "iris",
    }
    found = fnn.benchmark(tasks, out=tmp_path / "out", **HOW)
    assert list(found.failures) == ["bad"]
    assert set(found.mean_ranks.index) == {"exact", "delta", "huber", "absolute"}
    by_name = {result.name: result for result in found.comparisons["<b>cars"].results}
    assert found.scores.loc["<b>cars", "delta"] == by_name["delta"].r2
    page = (tmp_path / "out" / "report.html").read_text()
    assert "<b>cars" not in page
    for task in found.comparisons:
        assert f'href="{folder_of(task)}/report.html"' in page
        assert (tmp_path / "out" / folder_of(task) / "report.html").exists()
    assert fnn.rank(pd.read_csv(tmp_path / "out" / "ranking.csv")).pairs == found.pairs

    rows, run = set(), Program.run
    monkeypatch.setattr(
        Program, "run", lambda s, *a: rows.add(int(a[2][0].split.training.count)) or run(s, *a)
    )
    how = {"rules": "delta,huber,absolute", "out": tmp_path / "out", **HOW}
    grown = fnn.benchmark(["iris", "wine"], **how)
    assert (rows, list(grown.scores.index)) == ({178 // 2, 178}, ["<b>cars", "iris", "wine"])
    assert fnn.Benchmark.load(tmp_path / "out").to_json() == grown.to_json()


def test_a_toml_file_gives_each_table_its_options(tmp_path):
    (tmp_path / "t.csv").write_text(
        "y,a\n" + "".join(f"{n % 2},{n % 2 + n / 50}\n" for n in range(20))
    )
    (tmp_path / "tasks.toml").write_text(
        'rules = "hebb,delta"\nbatch-size = 4\n'
        '[mine]\ndata = "t.csv"\ntarget = "y"\nmetric = "auc"\n'
    )
    found = fnn.benchmark(tmp_path / "tasks.toml", **HOW).comparisons["mine"]
    assert (found.summary["target"], found.settings.batch_size) == ("y", 4)
    assert found.results[0].roc_auc == 1


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        ({"a": "iris", "b": {"data": "wine", "epoch": 3}}, "Did you mean 'epochs'"),
        ({"a": {"target": "y"}}, "needs its table"),
        ({"a": {"data": "iris", "rules": "hebb"}}, "same for all tasks"),
        ({"a": "iris", "b": {"data": "wine", "hidden": 2}}, "default rules differ"),
        ({"ragged": ([[1, 2], [3]], [0, 1])}, "ragged: "),
        (["absent.csv"], "absent"),
        ([], "at least one task"),
    ],
)
def test_bad_tasks_are_named(tasks, message):
    with pytest.raises(fnn.InputError, match=message):
        fnn.benchmark(tasks)


def test_the_best_mean_rank_can_lose_head_to_head():
    rows = [[0.8, 0.9, 0.5, 0.4]] * 28 + [[0.8, 0.79, 0.795, 0.797]] * 12
    ranking = fnn.rank(pd.DataFrame(rows, columns=list("abcd")) * 1e-14)
    assert (ranking.mean_ranks.index[0], ranking.pairs[0].winner) == ("a", "b")
    assert "a loses to b" in ranking.verdict


def test_a_pivot_and_a_tie_are_named():
    long = pd.DataFrame({"task": list("ttuu"), "method": list("abab"), "score": [1, 2, 2, 1]})
    ranking = fnn.rank(long.pivot(index="task", columns="method"))
    assert "a and b share the best mean rank" in repr(ranking)


@pytest.mark.slow
def test_earlier_tasks_count_only_if_they_ran_the_same(tmp_path):
    def run(tasks, rule, **options):
        rules = [fnn.Method("mine", rule=rule)]
        return fnn.benchmark(tasks, rules=rules, out=tmp_path, **HOW | options)

    run({"a": "iris"}, fnn.rules.Hebb())
    with pytest.raises(fnn.InputError, match="epochs"):
        run({"b": "iris"}, fnn.rules.Hebb(), epochs=6)
    other = run({"a": "wine", "b": "iris"}, fnn.rules.Perceptron())
    assert (list(other.failures), list(other.scores.index)) == (["a"], ["b"])
    assert list(run({"b": "iris"}, fnn.rules.Perceptron()).scores.index) == ["b"]
