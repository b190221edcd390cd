"""`watch`, for what `fit` and `sweep` give."""

import numpy as np
import pytest
from bs4 import BeautifulSoup
from scipy.sparse import csr_array

import functional_nn as fnn
from functional_nn.models import Conv, Dense, Embedding, Flatten
from tests.report.players import answers_of, numbers_of

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(12, 4)), np.arange(12) % 3
IDS = RANDOM.integers(5, size=(12, 2))
AND = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1]


@pytest.fixture(scope="module")
def gate():
    options = {"learning_rate": 0.25, "epochs": 9, "batch_size": 1, "shuffle": False}
    neuron = fnn.Objective(fnn.linear(initializer="zeros"))
    return fnn.fit(neuron, AND, rule=fnn.rules.Perceptron(), **options)


def names_in(player):
    return [name.text for name in BeautifulSoup(player.html, "html.parser").select(".fnn-name")]


def test_an_online_perceptron_step_by_step(gate):
    player = fnn.watch(gate, AND)
    numbers, (x, y) = numbers_of(player.html), map(np.array, AND)
    w, b, answers, causes = np.zeros(2), 0, [], [-1]
    for row in np.arange(37) % 4:
        answers.append(x @ w + b >= 0)
        sign = 2 * y[row] - 1
        change = 0.25 * sign * (sign * (x[row] @ w + b) <= 0)
        w, b = w + change * x[row], b + change
        causes.append(row if change else -1)
    assert names_in(player) == ["Perceptron"]
    assert np.array_equal(answers_of(numbers), answers)
    assert numbers["runs"][0]["causes"] == causes[:-1]


def test_a_player_is_a_fragment_or_a_page(gate, tmp_path):
    player = fnn.watch({"one": gate, "two": gate}, AND)
    assert names_in(player) == ["one", "two"]
    assert BeautifulSoup(player._repr_html_(), "html.parser").select("html, [id]") == []
    page = player.save(tmp_path / "new" / "and.html").read_text("utf-8")
    assert page.startswith("<!DOCTYPE html>")
    assert player.html in page
    with pytest.raises(fnn.InputError, match="Cannot write"):
        player.save(tmp_path / "new")


def test_what_cannot_be_watched_is_refused(gate, two):
    for arguments, message in [
        ((gate,), "Pass them too"),
        ((gate, (AND[0], [0, 1, 1, 1])), "not the data"),
        (([gate], AND), "dict of runs"),
        (({}, AND), "dict of runs"),
        ((two, AND), "has its own rows"),
        ((two.without_rows(),), "no frames"),
    ]:
        with pytest.raises(fnn.InputError, match=message):
            fnn.watch(*arguments)


@pytest.mark.slow
def test_a_sweep_shows_its_first_seed_at_each_setting():
    options = {"learning_rates": [0.01, 1.0], "grid": {"batch_size": [2, 12]}, "seeds": [3, 4]}
    runs = fnn.sweep(fnn.Objective(fnn.linear(3)), (X, Y), epochs=3, **options)
    player = fnn.watch(runs, (X, Y))
    assert names_in(player)[1:3] == ["rate 0.01, batch_size 12", "rate 1, batch_size 2"]
    assert "4 of the 8 runs" in player.html
    for place, cell in enumerate(np.ndindex(2, 2)):
        last = answers_of(numbers_of(player.html), place)[-1]
        assert np.array_equal(last, runs[*cell, 0].predict(X))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("layers", "x", "y", "rule"),
    [
        ([Conv(2), Flatten(), Dense(3)], X.reshape(12, 2, 2, 1), Y, None),
        ([Embedding(5, 3), Flatten(), Dense(3)], IDS, Y, None),
        ([Embedding(5, 3), Dense(3)], IDS, IDS % 3, None),
        ([Dense(3)], csr_array(X * (X > 0)), Y, None),
        ([Dense(3)], X, np.eye(3)[Y], None),
        (fnn.mlp(4, 4, 3).layers, X, Y, fnn.rules.ForwardForward()),
        (fnn.mlp(4, 4, 3).layers, X[:, :2], Y, fnn.rules.ForwardForward()),
    ],
    ids=["images", "ids", "sequences", "sparse", "probabilities", "own-scores", "own-regions"],
)
def test_the_last_frame_has_the_runs_own_answers(layers, x, y, rule):
    objective = fnn.Objective(fnn.Sequential(layers))
    run = fnn.fit(objective, (x, y), rule=rule, learning_rate=0.3, epochs=3)
    numbers = numbers_of(fnn.watch(run, (x, y)).html)
    assert np.array_equal(answers_of(numbers)[-1], run.predict(x).ravel())
    assert numbers["labels"] == (Y if y.dtype.kind == "f" else y).ravel().tolist()


@pytest.mark.slow
def test_steps_without_a_target_are_left_out():
    y = np.column_stack([np.full(12, -1), Y])
    objective = fnn.Objective(fnn.Sequential([Embedding(5, 3), Dense(3)]), ignore=-1)
    run = fnn.fit(objective, (IDS, y), epochs=3)
    numbers = numbers_of(fnn.watch(run, (IDS, y)).html)
    assert np.array_equal(answers_of(numbers)[-1], run.predict(IDS)[:, 1])


@pytest.mark.slow
@pytest.mark.parametrize("y", [X[:, :2], None], ids=["two targets", "no targets"])
def test_without_classes_the_curve_is_a_root_mean_square(y):
    objective = fnn.Objective(fnn.linear(2), fnn.losses.squared_error)
    run = fnn.fit(objective, (X, y), rule=fnn.rules.Oja() if y is None else None, epochs=3)
    residuals = run.scores(X)[:, 0] if y is None else run.scores(X) - y
    errors = numbers_of(fnn.watch(run, (X, y)).html)["runs"][0]["errors"]
    assert errors[-1] == pytest.approx(np.sqrt(np.mean(residuals**2)), rel=1e-3)
