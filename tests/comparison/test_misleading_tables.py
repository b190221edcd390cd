"""Tables on which a plain shuffled cross-validation gives a confident wrong answer."""

import itertools

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.datasets import load_breast_cancer

import functional_nn as fnn
from functional_nn.sklearn import RuleClassifier


@pytest.fixture
def random():
    return np.random.default_rng(0)


def compare(table, **options):
    return fnn.compare(table, **{"rules": "logistic", "repeats": 1, "epochs": 60} | options)


def frame(x, y):
    return pd.DataFrame(x).add_prefix("m").assign(y=np.asarray(y, int))


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_subjects_are_held_out_whole(random, as_text, is_shuffled):
    subject = np.arange(240) // 8
    subject = random.permutation(subject) if is_shuffled else subject
    x = random.normal(size=(30, 24))[subject] + 0.2 * random.normal(size=(240, 24))
    table = frame(x, random.permutation(30)[subject] % 2)
    table.insert(0, "subject_id", [f"P{n}" if as_text else 100 + n for n in subject])
    found = compare(table)
    low, high = found.results[0].interval
    assert (found.settings.split, found.data.x.shape[1]) == ("groups", 24)
    assert low < 0.5 < high
    assert high - low > 0.25  # there are 30 subjects, not 240 rows
    assert "by the 30 groups of 'subject_id'" in found.protocol
    assert "--split" in found.protocol
    assert compare(table, split="shuffled").results[0].accuracy > 0.8


@pytest.mark.parametrize("has_time", [False, True])
def test_a_recording_is_split_by_time(random, has_time):
    x = lfilter([1], [1, -0.995], random.normal(size=(240, 24)), axis=0)
    table = frame(x, np.arange(240) // 20 % 2)
    if has_time:
        table.insert(0, "time", pd.date_range("2024-01-01", periods=240, freq="min"))
    found, shuffled = compare(table), compare(table, split="shuffled")
    assert found.settings.split == ("forward" if has_time else "blocks")
    assert "neighbouring rows are alike" in found.protocol
    assert found.results[0].accuracy < 0.65 < 0.75 < shuffled.results[0].accuracy


def test_copies_share_a_fold_and_are_counted(random):
    which = random.permutation(240) // 4
    table = frame(random.normal(size=(60, 24))[which], which % 2)
    found = compare(table)
    assert "180 rows are copies" in found.protocol
    assert found.results[0].interval[0] < 0.5 < found.results[0].interval[1]
    assert compare(table, split="shuffled").results[0].accuracy > 0.68


def test_the_estimator_tunes_on_rows_that_it_has_no_copy_of(random):
    which = random.permutation(400) // 8
    x, y = random.normal(size=(50, 60))[which], which % 2
    seen = []

    def rule(key, objective, params, batch):
        jax.debug.callback(lambda rows: seen.append(np.array(rows)), batch.x)
        return jax.grad(objective.value)(params, batch)

    RuleClassifier(rule, epochs=1, batch_size=400).fit(x, y)
    assert len(np.unique(seen[0], axis=0)) == 40


@pytest.mark.parametrize("kind", ["sorted", "factorial", "categories"])
def test_tables_that_only_look_dependent_stay_shuffled(random, kind):
    x = {
        "sorted": np.column_stack([np.sort(random.random(256)), random.normal(size=256)]),
        "factorial": np.array(list(itertools.product(range(4), repeat=4))),
        "categories": random.choice(list("abc"), size=(256, 3)),
    }[kind]
    y = x[:, 0] == "a" if kind == "categories" else x[:, :2].sum(axis=1) > x[:, :2].sum(1).mean()
    found = compare(frame(x, y))
    assert found.settings.split == "shuffled"
    assert "copies" not in found.protocol
    assert found.results[0].accuracy > 0.95


def test_the_target_under_other_names_is_left_out(random):
    y = np.arange(240) % 2
    table = frame(random.normal(size=(240, 24)), y)
    table.insert(0, "outcome", np.array(["well", "ill"])[y])
    found = compare(table)
    assert "outcome" in found.summary["dropped"]
    assert found.results[0].accuracy == pytest.approx(0.5, abs=0.1)


def test_the_verdict_names_a_column_that_gives_the_answer(random):
    table = frame(random.normal(size=(240, 23)), np.arange(240) >= 120)
    table.insert(0, "Patient", np.cumsum(random.integers(1, 40, 240)))
    assert "'Patient' alone gives nearly the whole answer" in compare(table).verdict
    assert "--drop Patient" in compare(table).verdict
    with pytest.raises(fnn.InputError, match="already loaded"):
        fnn.compare(fnn.data.load(table), drop=["Patient"])


@pytest.mark.parametrize(
    ("rows", "value", "notice"), [([7], 21000, "row 8"), (range(0, 240, 20), -9999, "-9999")]
)
def test_wild_cells_and_missing_codes_cost_nothing(random, rows, value, notice):
    y = np.arange(240) % 2
    clean = frame(random.normal(20, 1, (240, 3)) + np.outer(y, [4, 1, 0]), y)
    table = clean.copy()
    table.iloc[list(rows), 0] = value
    found = compare(table)
    assert found.results[0].accuracy > 0.94
    assert notice in " ".join(found.summary["notices"])
    assert np.mean(found.model.predict(clean) == y) > 0.96


@pytest.mark.slow
def test_a_grid_that_diverges_is_extended_and_a_method_that_never_trains_is_unranked(random):
    y = np.arange(100) % 2
    x = random.normal(size=(100, 1)) + 0.3 * random.normal(size=(100, 2600))
    x[:, :200] += 0.4 * y[:, None]
    wild = fnn.Method("wild", rule="delta", tune={"learning_rate": [1.0, 10.0]})
    found = compare((x, y), rules=["logistic", "delta", wild], seeds=1, epochs=None)
    by_name = {result.name: result for result in found.results}
    assert min(by_name["delta"].accuracy, by_name["logistic"].accuracy) > 0.95
    assert by_name["delta"].rate < 0.001
    assert not by_name["delta"].rate_at_edge
    assert found.to_json()["results"][-1]["accuracy"] is by_name["wild"].score is None
    assert [(pair.a != "wild" != pair.b) for pair in found.pairs] == [True]
    assert "Unranked, for diverging at every setting: wild" in found.verdict
    assert found.rows()[3][:3] == ["wild", "unranked", ""]


def test_an_erratic_method_gets_more_seeds_and_is_told_apart(random):
    x = random.normal(size=(12_000, 5))
    found = fnn.compare(
        (x, x.sum(axis=1) + 3 * random.normal(size=12_000) > 0), rules="perceptron,logistic"
    )
    assert [(result.name, result.seeds > 3) for result in found.results] == [
        ("logistic", False),
        ("perceptron", True),
    ]
    assert found.verdict.startswith("Use logistic, the clear winner")


def test_memory_does_not_grow_with_the_epochs():
    x = np.random.default_rng(0).normal(size=(12, 2))
    how = {"hidden": (8,), "learning_rates": [0.01], "folds": 2, "diagnostics": False}
    found = fnn.compare((x, np.arange(12) % 2), epochs=500, repeats=1, **how)
    steps, steps_per_epoch, frames, *_ = found.replays["backprop"].trajectory
    assert (len(frames[0]["w"]), *steps[:3], steps[-1] / steps_per_epoch) == (40, 0, 1, 2, 500)
    shorter = fnn.compare((x, np.arange(12) % 2), epochs=2 // steps_per_epoch, repeats=1, **how)
    np.testing.assert_allclose(frames[0]["w"][2], shorter.model.params[0]["w"], atol=1e-6)


@pytest.mark.parametrize("factor", [1e300, 1e-300])
def test_the_estimator_takes_any_units(factor):
    x, y = load_breast_cancer(return_X_y=True)
    assert RuleClassifier().fit(x * factor, y).score(x * factor, y) > 0.97
