from dataclasses import dataclass

import jax
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st

import functional_nn as fnn
from functional_nn.comparison.catalogue import OPTIMIZERS, RULES
from functional_nn.comparison.experiment import Experiment
from functional_nn.comparison.metrics import ACCURACY
from functional_nn.comparison.options import Options
from functional_nn.comparison.scores import ScoredRun
from functional_nn.comparison.search import Space, preferences

RATES = [0.001, 0.01, 0.1, 1.0]


@dataclass(frozen=True)
class Signed(fnn.rules.Rule):
    sign: float = -1.0
    idle: float = 0.0

    def grad(self, key, objective, params, state, batch):
        return optax.tree.scale(self.sign, jax.grad(objective.value)(params, batch)), state, {}


def configs(**options):
    experiment = Experiment(fnn.data.load("iris"), Options.checked(**options))
    return {candidate.method.name: candidate.configs for candidate in experiment.candidates}


def test_the_output_shows_what_was_chosen_and_how_much_it_mattered():
    tune = {"learning_rate": [0.1, 0.3], "rule.sign": [-1, 1], "rule.idle": [0, 5]}
    tuned = fnn.Method("signed", rule=Signed(), tune=tune)
    found = fnn.compare("wine", rules=[tuned], repeats=1, epochs=10)
    (result,) = found.results
    assert result.accuracy > 0.93
    assert found.to_json()["results"][0]["chosen"]["rule.sign"] == 1
    assert result.importance["rule.sign"] > 0.5
    assert result.importance["rule.idle"] == 0
    assert "signed chose rule.sign=1" in found.table()
    tuning = found.scores.query("stage == 'tuning'")
    assert len(tuning) == 5 * 8
    best = tuning.groupby(["rule.sign", "learning_rate", "rule.idle"]).score.mean()[1.0].max()
    assert result.profiles["rule.sign"][1.0] == pytest.approx(best)
    axes = fnn.plots.settings(found, figure=fnn.plots.style.figure()).axes
    assert [ax.get_xlabel() for ax in axes] == ["rule.sign", "rule.idle"]


def test_a_sample_does_not_make_an_idle_setting_matter():
    tune = {"learning_rate": [1e-6, 1e-5, 1e-4, 0.3], "rule.idle": [1, 2, 3, 4]}
    method = fnn.Method("signed", rule=Signed(sign=1.0), tune=tune)
    found = fnn.compare("wine", rules=[method], budget=4, repeats=1, epochs=10)
    (result,) = found.results
    assert (result.settings_tried, result.importance["rule.idle"]) == (4, 0)
    assert len(found.scores.query("stage == 'probe'")) == 5 * 3


@pytest.mark.slow
def test_settings_that_change_the_program_are_tuned_too():
    tune = {"learning_rate": [0.003], "epochs": [1, 60], "model": [fnn.mlp(1, 3), fnn.mlp(8, 3)]}
    how = {"hidden": 4, "folds": 2, "repeats": 1, "seeds": 1, "diagnostics": False}
    found = fnn.compare("wine", tune=tune, **how)
    assert found.results[0].chosen["epochs"] == len(found.results[0].error_by_epoch) == 60
    assert found.model.params[0]["w"].shape == (8, 13)


def test_every_method_gets_the_same_budget():
    rules = "backprop,predictive-coding"
    found = configs(rules=rules, hidden=4, tune="rule.nudge=0.03,0.1,1")
    assert [len(tried) for tried in found.values()] == [24, 24]
    assert all(config.keys() == {"learning_rate"} for config in found["backprop"])
    found = configs(rules=rules, hidden=4, tune="all", budget=12)
    assert [len(tried) for tried in found.values()] == [12, 12]
    assert {"optimizer.b1", "rule.nudge"} < found["predictive-coding"][0].keys()
    found = configs(rules="hinge,delta", tune=["hinge:weight_decay=0,0.1"], learning_rates="0.1")
    assert [len(tried) for tried in found.values()] == [2, 1]


@pytest.mark.parametrize("name", [name for name in OPTIMIZERS if OPTIMIZERS[name].tunable])
def test_each_optimizer_has_what_it_declares(name):
    assert len(configs(rules="logistic", optimizers=name, tune="all")["logistic"]) > 8


def test_each_rule_has_what_it_declares():
    for method in RULES.values():
        for name, values in method.rule.tunable.items():
            assert getattr(method.rule, name) in values, method.name


@given(st.integers(8, 40), st.integers(0, 99))
def test_a_large_space_is_sampled_evenly_and_by_the_seed(budget, seed):
    space = Space({"learning_rate": RATES, "a": list(range(4)), "b": list(range(8))}, True)
    found = space.configs(budget, seed)
    assert found == space.configs(budget, seed) != space.configs(budget, seed + 1)
    assert len({tuple(config.values()) for config in found}) == budget
    counts = np.bincount([RATES.index(config["learning_rate"]) for config in found], minlength=4)
    assert np.ptp(counts) <= 3


def test_the_rate_is_the_middle_of_the_best_that_did_not_diverge():
    scores = {1: 0.5, 2: 0.9, 3: 0.9, 4: 0.9, 5: None}
    records = [
        ScoredRun("tuning", 0, 0, {"learning_rate": rate}, score is None, 0, {"accuracy": score})
        for rate, score in scores.items()
    ]
    assert [s["learning_rate"] for s in preferences(records, ACCURACY)] == [3, 2, 4, 1]


def test_a_grid_grows_past_a_chosen_edge():
    def faint(rate):
        return optax.sgd(rate / 3000)

    how = {"rules": "logistic", "repeats": 1, "epochs": 10, "seeds": 1, "metric": "log-loss"}
    (found,) = fnn.compare("iris", optimizers=[faint], **how).results
    assert found.rates[7:12].tolist() == [0.3, 1, 3, 10, 30]
    assert found.rate > 300
    assert found.accuracy > 0.9


@pytest.mark.parametrize(
    ("tune", "message"),
    [
        ("rule.nudg=0.1,1", "Did you mean 'rule.nudge'"),
        ("backpop:weight_decay=0,1", "no method 'backpop'"),
        ("backprop:rule.nudge=0.1", "no setting 'rule.nudge'"),
        ("rule.nudge", "a setting and its values"),
        ("rule.nudge=a,b", "rule.nudge takes numbers"),
        ({"rule.nudge": []}, "at least one value"),
        ({"learning_rate": [0, 1]}, "rate of 0"),
    ],
)
def test_bad_grids_are_named(tune, message):
    with pytest.raises(fnn.InputError, match=message):
        configs(rules="backprop,predictive-coding", hidden=4, tune=tune)
