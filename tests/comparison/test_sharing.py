"""Sharing a program, between methods or between tables, changes no result."""

import jax
import numpy as np
import pytest

import functional_nn as fnn
from functional_nn.comparison import task
from functional_nn.comparison.catalogue import FOR_ONE_LAYER
from functional_nn.comparison.experiment import Experiment
from functional_nn.comparison.options import Options
from functional_nn.parallel import sharing
from tests.training.problems import assert_trees_close, blobs

HOW = {"folds": 2, "repeats": 1, "seeds": 1, "epochs": 4, "learning_rates": [0.01, 0.3]}


def assert_alike(found, wanted, names):
    for name in names:
        scores = (c.scores.set_index("method").loc[name, "score"] for c in (found, wanted))
        np.testing.assert_allclose(*scores, atol=1e-12)
        frames = (c.replays[name].trajectory.params for c in (found, wanted))
        assert_trees_close(*frames, 1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, pytest.param(3, marks=pytest.mark.slow)])
def test_padding_rows_and_columns_changes_nothing(classes, float64, monkeypatch):
    how = {"rules": "passive-aggressive,logistic", "optimizers": "adam", "weight_decay": 0.1, **HOW}
    padded = fnn.compare(blobs(150, 5, classes), **how)
    monkeypatch.setattr(task, "_MOST_ROUNDED_CELLS", 0)
    assert_alike(padded, fnn.compare(blobs(150, 5, classes), **how), padded.replays)


@pytest.mark.slow
def test_a_shared_program_trains_each_rule_as_it_would_train_alone(float64, monkeypatch):
    together = fnn.compare(blobs(90, 4, 3), rules=FOR_ONE_LAYER, **HOW)
    monkeypatch.setattr(sharing, "_MOST_SHARED_WEIGHTS", 0)
    assert_alike(
        together, fnn.compare(blobs(90, 4, 3), rules=FOR_ONE_LAYER, **HOW), together.replays
    )


def test_a_table_of_another_size_compiles_nothing(caplog):
    how = {"rules": "perceptron,logistic", "repeats": 1, "learning_rates": [0.1, 1]}
    with jax.log_compiles():
        fnn.compare(blobs(200, 61), **how)
        assert "advance" in caplog.text
        caplog.clear()
        fnn.compare(blobs(1900, 8), **how)
    assert "XLA compilation" not in caplog.text


@pytest.mark.slow
def test_a_schedule_is_laid_over_the_real_steps():
    how = {"batch_size": 1000, "learning_rates": [1.0], "epochs": 1, "repeats": 1, "seeds": 1}
    constant, cosine = (
        fnn.compare("iris", rules="logistic", schedule=name, **how).results[0].fold_accuracy
        for name in ("constant", "cosine")
    )
    np.testing.assert_allclose(cosine, constant)  # A run of one step has no room for a warm-up.


def test_a_methods_identity_owes_nothing_to_the_others():
    def identity(rules):
        plan = Options.checked(rules=rules, tune={"schedule": [None, fnn.cosine]}, **HOW)
        return Experiment(fnn.data.load("iris"), plan).digests["hebb"]

    assert identity("hebb") == identity("hebb,logistic")
