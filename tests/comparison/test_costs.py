import itertools
import json
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import functional_nn as fnn
from functional_nn.comparison.goals import cost_pairs, median_cost
from functional_nn.comparison.metrics import ACCURACY
from functional_nn.comparison.scores import ScoredRun
from functional_nn.comparison.search import expected_best
from functional_nn.comparison.statistics import Sampling
from functional_nn.tracing.memory import peak_bytes

QUICK = {"folds": 3, "repeats": 1, "diagnostics": False}
ONE_TEST = Sampling(None, 19, 500, 500, [250, 250])


def backwards(key, objective, params, batch):
    return jax.tree.map(jnp.negative, jax.grad(objective.value)(params, batch))


@pytest.fixture(scope="module")
def to_goal(tmp_path_factory):
    out = tmp_path_factory.mktemp("goal")
    rules = ["exact", backwards, "logistic"]
    how = {"epochs": 20, "learning_rates": [0.01, 0.1, 1], "goal": 0.9}
    return fnn.compare("wine", rules=rules, out=out, **how, **QUICK), out


def test_a_miss_is_counted_and_ranks_last(to_goal):
    found, _ = to_goal
    best, *others = found.results
    missed = next(result for result in others if result.name == "backwards")
    assert (best.name, best.misses) == ("logistic", 0)
    assert best.cost_to_goal == np.median(best.fold_cost_to_goal)
    assert (missed.cost_to_goal, missed.misses, missed.cost_interval) == (None, 3, (math.inf,) * 2)
    assert (found.exact.cost_to_goal, found.exact.flops_per_step) == (None, None)
    assert "backwards (missed in 3 of 3 runs)" in found.verdict
    assert found.model.method == "logistic"


def test_each_fold_tests_the_setting_that_was_soonest_on_its_validation_rows(to_goal):
    runs = to_goal[0].scores.query("method == 'logistic'")
    for _, fold in runs.groupby("split"):
        tuning, test = (fold[fold.stage == stage] for stage in ("tuning", "test"))
        chosen = tuning[tuning.learning_rate == test.learning_rate.item()]
        assert chosen.cost_to_goal.item() == tuning.cost_to_goal.min()


def test_costs_are_stored_drawn_and_exported(to_goal):
    found, out = to_goal
    assert fnn.Comparison.load(out).verdict == found.verdict
    stored = json.loads((out / "results.json").read_text())["results"]
    assert [r["cost_to_goal"] for r in stored] == [r.cost_to_goal for r in found.results]
    assert {"costs.png", "tuning.png"} <= {path.name for path in out.iterdir()}
    assert r"backwards & missed & $" in (out / "ranking.tex").read_text()


@pytest.mark.parametrize("rate", [0.004, 0.03])
def test_the_steps_to_a_goal_are_those_of_a_loop_by_hand_to_within_a_tenth(rate):
    """Equal rows make the order irrelevant, and an epoch of 250 steps outlasts the whole cost."""
    x, test = np.tile([[-1.0], [1.0]], (125, 1)), np.linspace(-1, 1, 30)[:, None]
    model = fnn.linear(bias=False, initializer="zeros")
    how = {"learning_rates": [rate], "batch_size": 1, "epochs": 3, "seeds": 1, "task": "regression"}
    found = fnn.compare(
        (x, x[:, 0]), test=(test, test[:, 0]), rules="backprop", model=model, optimizers="sgd",
        goal=0.9, diagnostics=False, **how,
    )  # fmt: skip
    # Each step leaves 1 - rate of the error, and R² is 1 less its square.
    exact = math.ceil(math.log(0.1) / (2 * math.log(1 - rate)))
    assert exact <= found.results[0].cost_to_goal <= 1.1 * exact + 1


@pytest.mark.slow
def test_flops_follow_the_formula_and_count_inner_loops():
    rules = {n: fnn.rules.PredictiveCoding(steps=n) for n in (10, 20, 40)} | {"plain": "backprop"}
    how = {"optimizers": "sgd", "learning_rates": [0.1], "epochs": 1, "batch_size": 100, "seeds": 1}
    found = fnn.compare("digits", rules=rules, hidden=50, **how, **QUICK)
    flops = {result.name: result.flops_per_step for result in found.results}
    first, last = found.data.x.shape[1] * 50, 50 * 10
    # Both layers go forward and get a gradient, and only the last sends a signal back.
    assert 1 < flops["plain"] / (2 * 100 * (2 * first + 3 * last)) < 1.06
    assert flops["40"] - flops["20"] == 2 * (flops["20"] - flops["10"]) > flops["plain"]
    unbeaten = [
        r.name
        for r in found.results
        if not any(o.score >= r.score and o.flops < r.flops for o in found.results)
    ]
    assert set(found.frontier) == set(unbeaten)
    assert min(result.memory for result in found.results) > 4 * 2 * (first + last)


def test_equal_flops_give_a_dear_rule_fewer_epochs():
    rules, budget = ["backprop", "predictive-coding"], 2e7
    how = {"hidden": 8, "learning_rates": [0.01], "seeds": 1, "flops": budget}
    for result in fnn.compare("wine", rules=rules, **how, **QUICK).results:
        epochs = len(result.error_by_epoch)
        assert result.steps == 4 * epochs
        assert result.flops <= budget < result.flops * (epochs + 1) / epochs


@pytest.mark.slow
def test_flops_and_seconds_are_the_steps_times_the_cost_of_one():
    how = {"rules": "logistic", "learning_rates": [0.1], "epochs": 9, "goal": 0.9} | QUICK
    steps, flops, seconds = (
        fnn.compare("wine", cost=cost, **how).results[0] for cost in ("steps", "FLOPs", "seconds")
    )
    assert (flops.fold_cost_to_goal == steps.fold_cost_to_goal * steps.flops_per_step).all()
    each = seconds.fold_cost_to_goal / steps.fold_cost_to_goal
    assert each == pytest.approx(each.mean())
    assert each.mean() > 0


@pytest.mark.slow
def test_a_benchmark_ranks_by_cost_and_gives_performance_profiles(tmp_path):
    tasks = {"iris": {"data": "iris", "goal": 0.8}, "wine": {"data": "wine", "goal": 0.9}}
    how = {"rules": "exact,logistic,hinge", "epochs": 20, "learning_rates": [0.1]} | QUICK
    found = fnn.benchmark(tasks, out=tmp_path, **how)
    costs = {
        task: {r.name: r.cost_to_goal for r in comparison.results if r.name != "exact"}
        for task, comparison in found.comparisons.items()
    }
    ratios = np.array([own["hinge"] / min(own.values()) for own in costs.values()])
    assert found.scores.to_dict("index") == costs
    assert found.profile_scores["hinge"] == pytest.approx(np.maximum(0, (4 - ratios) / 3).mean())
    ax = fnn.plots.performance_profiles(found, figure=fnn.plots.style.figure())
    (line,) = (line for line in ax.lines if line.get_label() == "hinge")
    assert line.get_ydata().tolist() == [np.mean(ratios <= x) for x in line.get_xdata()]
    assert fnn.Benchmark.load(tmp_path).table() == found.table()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"goal": 95}, "as 0.95 is for 95%"),
        ({"cost": "flops"}, "Add --goal"),
        ({"goal": 0.9, "cost": "joules"}, "joules"),
        ({"goal": 0.9, "metric": "log-loss"}, "not of log loss"),
        ({"goal": 0.9, "split": "prequential"}, "prequential"),
        ({"goal": 0.9, "rules": "exact"}, "List such a rule"),
        ({"flops": 1e9, "epochs": 3}, "only one"),
        ({"flops": 10, "rules": "hinge"}, "An epoch of hinge takes"),
        ({"flops": -1}, "above 0"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(fnn.InputError, match=message):
        fnn.compare("iris", **options)


@given(st.lists(st.floats(0.5, 1), min_size=1, max_size=4))
def test_the_expected_best_is_the_mean_over_all_draws(scores):
    runs = [
        ScoredRun("tuning", 0, 0, {"k": k}, False, 0, {"accuracy": s}) for k, s in enumerate(scores)
    ]
    counts = range(1, len(scores) + 1)
    by_hand = [np.mean(list(map(max, itertools.product(scores, repeat=k)))) for k in counts]
    assert expected_best(runs, ACCURACY, 0.5) == pytest.approx(by_hand)


@pytest.mark.parametrize("count", [9, 20, 41])
def test_the_median_s_interval_is_the_quantile_test_s(count):
    costs = np.random.default_rng(count).lognormal(size=count)
    assert median_cost(costs, count)[1] == tuple(stats.quantile_test(costs).confidence_interval())


@pytest.mark.parametrize("missed", [0, 0.5])
def test_equal_methods_are_seldom_told_apart_and_a_doubled_cost_usually_is(missed):
    random = np.random.default_rng(0)

    def share_found(factor):
        costs = random.lognormal(5, 0.25, size=(400, 2, 1, 5))
        costs[random.random(costs.shape) < missed] = np.inf
        pairs = (cost_pairs({"a": a, "b": factor * b}, ONE_TEST)[0] for a, b in costs)
        return np.mean([pair.distinct for pair in pairs])

    assert share_found(1) <= 0.07
    assert missed or share_found(2) > 0.8


def test_memory_is_that_of_the_arrays_that_are_alive_at_once():
    def kept(x):
        y = jnp.sin(x)
        return x + y * jnp.cos(y)

    sizes = [peak_bytes(jax.make_jaxpr(f)(jnp.ones(1000))) for f in (lambda x: jnp.sin(-x), kept)]
    assert sizes == [2 * 4000, 4 * 4000]


def test_a_goal_that_is_out_of_reach_or_needs_no_learning_names_no_winner():
    how = {"rules": "logistic,hinge", "epochs": 2, "learning_rates": [0.1]} | QUICK
    assert "Raise the goal" in fnn.compare("wine", goal=0.3, **how).verdict
    found = fnn.benchmark(["iris"], goal=0.9999, **how)
    assert found.verdict.startswith("No method reached the goal of iris")
    assert "Steps to 99.99%" in found.table()


def test_a_gap_in_seconds_must_pass_the_error_of_timing():
    costs = {"a": np.full((1, 5), 1.0), "b": np.full((1, 5), 1.2)}
    assert [cost_pairs(costs, ONE_TEST, error)[0].distinct for error in (0, 0.15)] == [True, False]
