import numpy as np
import optax
import pytest

import functional_nn as fnn
from functional_nn.comparison.experiment import Experiment
from functional_nn.comparison.options import Options
from functional_nn.parallel import runner

RATES = np.geomspace(1e-4, 0.3, 8).round(5).tolist()
HOW = {"hidden": 8, "folds": 3, "repeats": 1, "seeds": 1, "epochs": 10, "learning_rates": RATES}
HOW |= {"diagnostics": False, "metric": "log-loss"}


def runs(found):
    return found.scores.set_index(["stage", "split", "learning_rate"])[["progress", "score"]]


@pytest.fixture(scope="module")
def raced():
    return fnn.compare("wine", race=True, **HOW)


def test_the_best_half_goes_on_and_the_last_two_end_as_in_the_full_grid(raced):
    tuned = runs(raced).loc["tuning"]
    early, full = (runs(fnn.compare("wine", **HOW | {"epochs": n})).loc["tuning"] for n in (2, 10))
    for fold in range(3):
        own = tuned.loc[fold]
        assert sorted(own["progress"]) == [0.2] * 4 + [0.5] * 2 + [1] * 2
        assert set(own.query("progress == 0.2").index) == set(
            early.loc[fold]["score"].nlargest(4).index
        )
    finished = tuned.query("progress == 1")
    np.testing.assert_allclose(finished["score"], full.loc[finished.index, "score"], rtol=1e-3)
    assert raced.results[0].stopped_early.tolist()[0]
    assert "in a race" in raced.protocol
    ax = fnn.plots.learning_rates(raced, figure=fnn.plots.style.figure())
    (hollow,) = (line for line in ax.lines if line.get_markerfacecolor() == "white")
    stopped = tuned.query("progress < 1").index.get_level_values("learning_rate")
    assert set(hollow.get_xdata()) == set(stopped)


def test_an_interrupted_race_goes_on_to_the_same_numbers(raced, tmp_path, monkeypatch):
    run = runner.Runner.run

    def until_the_last_heat(self, specs):
        if specs[0].progress == 1:
            raise KeyboardInterrupt
        return run(self, specs)

    with monkeypatch.context() as patch:
        patch.setattr(runner.Runner, "run", until_the_last_heat)
        with pytest.raises(KeyboardInterrupt):
            fnn.compare("wine", race=True, out=tmp_path, **HOW)
    assert runs(fnn.compare("wine", race=True, out=tmp_path, **HOW)).equals(runs(raced))


def test_runs_that_find_no_room_to_pause_in_end_the_same(raced, monkeypatch):
    monkeypatch.setattr(runner, "_MOST_PAUSED_BYTES", 0)
    assert runs(fnn.compare("wine", race=True, **HOW)).equals(runs(raced))


@pytest.mark.parametrize(
    ("options", "races"),
    [
        ({"hidden": 512}, True),
        ({"hidden": 512, "race": False}, False),
        ({"hidden": 512, "schedule": "cosine"}, False),
        ({"hidden": 512, "rules": "krotov-hopfield,forward-forward"}, False),
        ({"hidden": 512, "rules": [lambda key, objective, params, batch: params]}, False),
        ({"hidden": 512, "tune": {"schedule": ["constant", "cosine"]}}, False),
        ({"hidden": 512, "tune": {"rule": [fnn.rules.Backprop(), fnn.rules.Oja()]}}, False),
        ({"hidden": 512, "budget": 2}, False),
        ({"hidden": 32}, False),
        ({"epochs": 10_000}, False),
    ],
)
def test_by_default_only_networks_with_long_runs_race(options, races):
    experiment = Experiment(fnn.data.load("digits"), Options.checked(**options))
    assert {candidate.races for candidate in experiment.candidates} == {races}


@pytest.mark.slow
def test_a_tuned_optimizer_may_test_its_rate_in_python():
    def capped(rate):
        return optax.sgd(min(rate, 0.3))

    how = {"tune": {"optimizer": [optax.sgd, capped]}, "learning_rates": [0.1, 0.3], "seeds": 1}
    found = fnn.compare("iris", rules="logistic", race=True, folds=2, repeats=1, epochs=5, **how)
    assert found.results[0].settings_tried == 4
