"""The player's numbers, against a forward pass written out by hand and the models' own answers."""

import re
import subprocess
import sys
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import functional_nn as fnn
from functional_nn.data import Scaling
from functional_nn.report.player.fragment import MOST_RUNS
from functional_nn.report.player.slow_motion import slowed
from functional_nn.trained.network import ACTIVATIONS
from tests.report.players import (
    SIZE,
    answers_of,
    made_up,
    numbers_of,
    player_of,
    positions_of,
    scores_by_hand,
    unpacked,
)


def distances_of(numbers, view, run):
    """Each mark's distance from the drawn line, by the panel's own scale, and that scale."""
    marks, points = positions_of(numbers, view, run)
    assert ((points > 0) & (points < SIZE)).all()
    lines = unpacked(view["drawings"][run]["lines"], "f4", len(points))
    across = np.einsum("fmk,fk->fm", points - SIZE / 2, lines[:, :2]) - lines[:, 2:3]
    return marks, across / lines[:, 3:], lines[:, 3]


@pytest.mark.parametrize(
    ("features", "classes", "hidden"),
    [(3, 2, ()), (300, 2, ()), (5, 7, ()), (4, 2, (1,)), (4, 3, (2, 5))],
)
def test_each_row_is_at_its_true_distance_and_has_the_models_answer(features, classes, hidden):
    problem, tracks = made_up(56, features, classes, hidden=hidden, runs=2)
    numbers, y = numbers_of(player_of(problem, tracks).html), problem.y[:, 0]
    assert len(numbers["views"]) == (1 if classes == 2 else 4)
    for run, frame in np.ndindex(2, 4):
        scores = scores_by_hand(tracks[run], frame, problem.x)
        assert np.array_equal(answers_of(numbers, run)[frame], scores.argmax(axis=1))
        wrong = np.mean(scores.argmax(axis=1) != y)
        assert numbers["runs"][run]["errors"][frame] == pytest.approx(wrong, abs=1e-4)

        w = tracks[run].trajectory.params[-1]["w"][frame]
        w = w if classes > 2 else np.vstack([0 * w, w])

        def distance(row, own, rival, scores=scores, w=w):
            return (scores[row, own] - scores[row, rival]) / np.linalg.norm(w[own] - w[rival])

        for view in numbers["views"]:
            marks, drawn, scales = distances_of(numbers, view, run)
            if view["sides"]:
                assert np.array_equal(marks, np.flatnonzero(np.isin(y, view["sides"])))
                true = [distance(row, *view["sides"][::-1]) for row in marks]
            else:
                rivals = [np.delete(range(classes), label) for label in y]
                true = [min(distance(r, y[r], rival) for rival in rivals[r]) for r in range(56)]
            np.testing.assert_allclose(drawn[frame], true, atol=1.5 / scales[frame])


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_numpy_answers_as_the_model_does(name):
    problem, (track,) = made_up(20, 3, 4, hidden=(5,), activation=ACTIVATIONS[name])
    last = jax.tree.map(lambda leaf: leaf[-1], track.trajectory.params)
    assert track.has_planes
    own = replace(track.network, params=last).scores(problem.x)
    np.testing.assert_allclose(track.scorer(problem.x)(3), own, atol=1e-9)


def test_a_model_without_planes_is_drawn_by_its_scores():
    problem, tracks = made_up(30, 4, 2, hidden=(3,), activation=lambda x: jnp.tanh(x))
    numbers = numbers_of(player_of(problem, tracks).html)
    assert "score" in numbers["runs"][0]["measure"]
    _, drawn, scales = distances_of(numbers, numbers["views"][0], 0)
    for frame in range(4):
        lead = scores_by_hand(tracks[0], frame, problem.x)[:, 1]
        np.testing.assert_allclose(drawn[frame], lead, atol=1.5 / scales[frame])


def cells_of(runs):
    """Each frame of a raster, from the bottom row up."""
    numbers = iter(unpacked(runs, "u1").astype(int))
    for last in numbers:
        cells = []
        while len(cells) < (last + 1) ** 2 * 3 // 4:
            length = next(numbers) + 1
            cells += [next(numbers)] * length
        yield np.reshape(cells, (-1, last + 1))


def test_a_network_on_two_features_shows_its_regions():
    problem, tracks = made_up(60, 2, 3, hidden=(6,))
    numbers = numbers_of(player_of(problem, tracks).html)
    (view,) = numbers["views"]
    points = positions_of(numbers, view)[1][0]
    to_table = [np.polyfit(points[:, k], problem.x[:, k], 1) for k in (0, 1)]
    for frame, cells in zip(range(4), cells_of(view["drawings"][0]["runs"]), strict=True):
        centres = (np.indices(cells.shape).reshape(2, -1)[::-1].T + 0.5) * SIZE / cells.shape[::-1]
        grid = np.column_stack([np.polyval(to_table[k], centres[:, k]) for k in (0, 1)])
        true = scores_by_hand(tracks[0], frame, grid).argmax(axis=1)
        assert cells.shape == (192, 256)
        assert np.mean(cells.ravel() != true) < 0.002


def test_a_regression_shows_its_fit():
    problem, tracks = made_up(40, 1, 0, hidden=(3,))
    numbers = numbers_of(player_of(problem, tracks).html)
    (view,) = numbers["views"]
    points, curves = positions_of(numbers, view)[1][0], view["drawings"][0]["curves"]
    across = np.polyfit(points[:, 0], problem.x[:, 0], 1)
    up = np.polyfit(problem.y[:, 0], points[:, 1], 1)
    for frame, curve in enumerate(unpacked(curves, "i2", 4)):
        grid = np.polyval(across, np.linspace(0, SIZE[0], len(curve)))[:, None]
        true = scores_by_hand(tracks[0], frame, grid)[:, 1]
        np.testing.assert_allclose(curve, np.polyval(up, true), atol=8)
        errors = scores_by_hand(tracks[0], frame, problem.x)[:, 1:] - problem.y
        assert numbers["runs"][0]["errors"][frame] == pytest.approx(np.mean(errors**2) ** 0.5, 1e-3)


def test_a_regression_on_more_features_shows_each_answer_against_the_truth():
    problem, tracks = made_up(40, 3, 0)
    numbers = numbers_of(player_of(problem, tracks).html)
    (view,) = numbers["views"]
    points, ends = positions_of(numbers, view)[1], unpacked(view["drawings"][0]["curves"], "i2", 4)
    exact = np.interp(points[0, :, 0], [0, SIZE[0]], ends[0])
    up = np.polyfit(problem.y[:, 0], exact, 1)
    for frame in range(4):
        true = scores_by_hand(tracks[0], frame, problem.x)[:, 1]
        np.testing.assert_allclose(points[frame, :, 1], np.polyval(up, true), atol=8)


def test_the_most_confused_pair_comes_first():
    problem, tracks = made_up(200, 4, 5)
    answers = scores_by_hand(tracks[0], 3, problem.x).argmax(axis=1)
    confusion = np.zeros((5, 5))
    np.add.at(confusion, (problem.y[:, 0], answers), 1)
    confusion = np.triu(confusion + confusion.T, 1)
    first = numbers_of(player_of(problem, tracks).html)["views"][0]["sides"]
    assert confusion[*first] == confusion.max()


def test_rows_of_one_class_among_three_are_measured_too():
    problem, tracks = made_up(10, 4, 3)
    numbers = numbers_of(player_of(replace(problem, y=np.full((10, 1), 2)), tracks).html)
    _, margins, _ = distances_of(numbers, numbers["views"][0], 0)
    assert np.array_equal(margins > 0, answers_of(numbers) == 2)


def test_a_sample_keeps_a_rare_class_and_the_rows_that_caused_updates():
    problem, tracks = made_up(20_000, 3, 2)
    problem = replace(problem, y=(np.arange(20_000) == 12_345).astype(int)[:, None])
    tracks[0].trajectory.causes[:] = -1, 19_999, 3, -1
    player = player_of(problem, tracks)
    numbers = numbers_of(player.html)
    assert {7 + 2 * row for row in (12_345, 19_999, 3)} <= set(numbers["numbers"])
    assert numbers["runs"][0]["causes"] == [-1, 7 + 2 * 19_999, 7 + 2 * 3, -1]
    assert len(numbers["numbers"]) <= 601
    assert f"a sample of {len(numbers['numbers'])} of the 20,000" in " ".join(player.html.split())


def test_a_first_step_that_turns_the_plane_far_is_shown_in_even_parts():
    _, (track,) = made_up(10, 2, 2)
    layer = track.trajectory.params[0]
    layer["w"][:2, 0], layer["b"][:2] = [[0.01, 0], [0, 5]], 0
    slow = slowed(track).trajectory
    w = slow.params[0]["w"][:7, 0]
    np.testing.assert_allclose(np.degrees(np.arctan2(w[:, 1], w[:, 0])), range(0, 91, 15))
    np.testing.assert_allclose(w[:, 0] / 0.01 + w[:, 1] / 5, 1)  # on the line of the update
    assert np.ceil(slow.steps).tolist() == [0, 1, 1, 1, 1, 1, 1, 2, 3]
    for small_turn in ([0.1, 5], [0, 0]):
        layer["w"][0, 0] = small_turn
        assert slowed(track) is track


def test_runs_of_different_lengths_are_aligned_by_epoch():
    problem, (first, second) = made_up(10, 3, 2, runs=2)
    second = replace(second, trajectory=second.trajectory._replace(steps_per_epoch=2))
    numbers = numbers_of(player_of(problem, [first, second]).html)
    assert numbers["epochs"] == [0, 0.5, 1, 1.5, 2, 3]
    assert [run["moments"] for run in numbers["runs"]] == [[0, 2, 4, 5], [0, 1, 2, 3]]


@pytest.mark.parametrize(("features", "classes"), [(1, 2), (2, 3), (5, 3), (1, 0), (5, 0)])
def test_zero_and_diverged_weights_raise_no_warning(features, classes, recwarn):
    problem, tracks = made_up(10, features, classes, runs=2)
    for leaf in tracks[0].trajectory.params[0].values():
        leaf[0], leaf[2], leaf[3] = 0, 1e38 * leaf[2], np.nan
    errors = numbers_of(player_of(problem, tracks).html)["runs"][0]["errors"]
    assert [error is None for error in errors] == [False, False, False, True]
    assert recwarn.list == []


@pytest.mark.parametrize(
    ("features", "classes", "hidden"),
    [(2, 2, ()), (2, 3, (4,)), (5, 3, ()), (1, 0, ()), (5, 0, ())],
)
def test_without_rows_nothing_tells_one_row_from_another(features, classes, hidden):
    problem, tracks = made_up(30, features, classes, hidden=hidden)
    tracks[0].trajectory.causes[1:] = 4
    order = np.random.default_rng(0).permutation(30)
    shuffled = replace(problem, x=problem.x[order], y=problem.y[order], lines=problem.lines + 1)
    assert player_of(problem, tracks, False) == player_of(shuffled, tracks, False)
    assert player_of(problem, tracks) != player_of(shuffled, tracks)
    numbers = numbers_of(player_of(problem, tracks, False).html)
    assert numbers["labels"] == [view for view in numbers["views"] if view["positions"]] == []


@pytest.mark.slow
@pytest.mark.parametrize(("features", "classes", "hidden"), [(9, 3, ()), (2, 5, (8, 8))])
def test_the_size_is_bounded(features, classes, hidden):
    problem, tracks = made_up(5000, features, classes, hidden=hidden, runs=MOST_RUNS, frames=40)
    html = player_of(problem, tracks).html
    assert len(html) < 800_000
    numbers = numbers_of(html)
    steps, rows = numbers["runs"][-1]["steps"], (np.array(numbers["numbers"]) - 7) // 2
    assert (steps[:2], steps[-1]) == ([0, 1], 39)
    true = scores_by_hand(tracks[-1], steps[9], problem.x[rows]).argmax(axis=1)
    assert np.array_equal(answers_of(numbers, -1)[9], true)


def test_dense_layers_compile_nothing(caplog):
    problem, tracks = made_up(33, 7, 3, hidden=(5,))
    with jax.log_compiles():
        player_of(problem, tracks)
        assert caplog.text == ""
        jax.jit(lambda x: x + 1)(1.0)
    assert "Compiling" in caplog.text


@pytest.mark.slow
def test_the_player_needs_no_matplotlib():
    code = "import sys, functional_nn as fnn; fnn.watch; print('matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_comparison_starts_at_step_0_and_ends_at_each_methods_model(two, table):
    numbers = numbers_of(fnn.watch(two).html)
    assert len(numbers["runs"]) == len(two.results) == 2
    assert numbers["numbers"] == two.data.lines.tolist()
    for run, (model, _) in enumerate(two.replays.values()):
        assert [step for step in numbers["runs"][run]["steps"] if step % 1 == 0][:3] == [0, 1, 2]
        answers = np.take(two.data.classes, answers_of(numbers, run)[-1])
        assert np.array_equal(answers, model.predict(table))
    first, second = (positions_of(numbers, numbers["views"][0], run)[1] for run in (0, 1))
    np.testing.assert_array_equal(first[0], second[0])
    assert np.abs(first[0] - first[-1]).mean() > 100


def test_two_features_are_drawn_in_the_tables_units():
    problem, tracks = made_up(20, 2, 2)
    x = problem.x * [1, 1e-3] + [1.7e9, 0]  # as a timestamp
    network = replace(tracks[0].network, scaling=Scaling(x.mean(0), x.std(0)))
    track = replace(tracks[0], network=network)
    player = player_of(replace(problem, x=x), [track])
    numbers = numbers_of(player.html)
    points = positions_of(numbers, numbers["views"][0])[1][0]
    planes = unpacked(numbers["views"][0]["drawings"][0]["planes"], "f4", 4, 2)
    for frame in range(4):
        drawn = np.column_stack([points, np.ones(20)]) @ planes[frame].T
        assert np.array_equal(drawn.argmax(1), scores_by_hand(track, frame, x).argmax(1))
    assert ">17000000" in player.html


def test_the_pairs_are_those_confused_on_held_out_rows():
    problem, tracks = made_up(60, 4, 5)
    confusion = np.diag([50.0] * 5)
    confusion[[4, 1, 2], [0, 3, 4]] = 9, 5, 0.2
    html = player_of(replace(problem, confusion=confusion), tracks).html
    pairs = re.findall(r"<option>kind (\d) and kind (\d)", html)
    assert pairs == [("0", "4"), ("1", "3"), ("2", "4")]
