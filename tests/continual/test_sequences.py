"""Comparisons on sequences of tasks, against the same training by hand."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from typer.testing import CliRunner

import functional_nn as fnn
from functional_nn.cli import app
from functional_nn.parallel import devices


def rows(count, seed, classes=6):
    random, y = np.random.default_rng(seed), np.arange(count) % classes
    y = np.where(random.random(count) < 0.3, y % 2, y)  # The first task is the largest.
    return np.random.default_rng(9).normal(size=(classes, 5))[y] + random.normal(size=(count, 5)), y


TRAINING, TEST = rows(300, 0), rows(200, 1)
ZEROS = fnn.Method("zeros", model=lambda outputs: fnn.linear(outputs, initializer="zeros"))
# On the full batch from zero weights, a run depends on no seed.
BY_HAND = {"rules": [ZEROS], "learning_rates": 0.5, "epochs": 4, "batch_size": 10**6, "seeds": 2}


def matrix_by_hand(tasks, outputs, heads=None):
    """Logistic regression by gradient descent. Its first row is that of the untrained model."""
    mean, scale = tasks[0][0].mean(axis=0), tasks[0][0].std(axis=0)
    w, matrix = np.zeros((outputs, len(mean) + 1)), []

    def inputs(x, order):
        return np.c_[((x - mean) / scale).clip(-10, 10)[:, order], np.ones(len(x))]

    def scores(x, number):
        found = x @ w.T if outputs > 1 else np.c_[np.full(len(x), -1e-300), x @ w.T]
        return found if heads is None else np.where(np.equal(heads, number), found, -np.inf)

    def note():
        answers = [scores(inputs(t[2], t[4]), k).argmax(1) == t[3] for k, t in enumerate(tasks)]
        matrix.append(list(map(np.mean, answers)))

    note()
    for number, (x, y, _, _, order) in enumerate(tasks):
        for _ in range(4):
            p = np.exp(scores(inputs(x, order), number))
            error = p / p.sum(axis=1, keepdims=True) - np.eye(p.shape[1])[y]
            w -= 0.5 * error[:, -outputs:].T @ inputs(x, order) / len(x)
        note()
    return np.array(matrix)


def assert_as_by_hand(result, by_hand):
    start, matrix = by_hand[0], by_hand[1:]
    np.testing.assert_allclose(result.accuracy_matrix, matrix, atol=1e-6)
    assert result.accuracy == pytest.approx(matrix[-1].mean())
    assert result.forgetting == pytest.approx((np.diag(matrix) - matrix[-1])[:-1].mean())
    assert result.forward_transfer == pytest.approx((np.diag(matrix, 1) - start[1:]).mean())
    assert result.forgetting_interval[0] < result.forgetting < result.forgetting_interval[1]


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["class", "domain", "task"])
def test_a_split_by_classes_scores_as_by_hand(scenario, float64):
    def part(x, y, task):
        return x[y // 2 == task], y[y // 2 == task] % (2 if scenario == "domain" else 6)

    parts = [(*part(*TRAINING, task), *part(*TEST, task), slice(None)) for task in range(3)]
    heads = [0, 0, 1, 1, 2, 2] if scenario == "task" else None
    tasks = fnn.continual.split(TRAINING, test=TEST, tasks=3, scenario=scenario)
    found = fnn.compare(tasks, **BY_HAND)
    assert_as_by_hand(
        found.results[0], matrix_by_hand(parts, 1 if scenario == "domain" else 6, heads)
    )
    assert (found.model is not None) == (scenario == "class")


@pytest.mark.slow
@pytest.mark.parametrize("is_cpu", [True, False])
def test_permuted_tasks_score_as_by_hand(is_cpu, float64, monkeypatch):
    monkeypatch.setattr(devices, "is_cpu", lambda device: is_cpu)
    tasks = fnn.continual.permuted(TRAINING, test=TEST, tasks=3)
    parts = [(*TRAINING, *TEST, order) for order in tasks.permutations]
    assert_as_by_hand(fnn.compare(tasks, **BY_HAND).results[0], matrix_by_hand(parts, 6))


def test_own_tables_are_matched_by_their_columns_and_lose_their_unlabelled_rows(tmp_path, float64):
    def written(name, x, y, reverses):
        frame = pd.DataFrame(x).add_prefix("x").assign(label=np.array(list("abcdef"))[y])
        frame.loc[len(frame)] = [*x[0], ""]
        frame[frame.columns[:: -1 if reverses else 1]].to_csv(tmp_path / name, index=False)
        return tmp_path / name

    parts = [(*rows(90, k), *rows(60, k + 5)) for k in range(2)]
    parts[1] = 2 - parts[1][0], parts[1][1], 2 - parts[1][2], parts[1][3]
    training, test = (
        [written(f"{k}{at}.csv", *p[at : at + 2], k) for k, p in enumerate(parts)] for at in (0, 2)
    )
    found = fnn.compare(fnn.continual.sequence(training, test=test), **BY_HAND)
    assert_as_by_hand(found.results[0], matrix_by_hand([(*p, slice(None)) for p in parts], 6))


def test_a_later_task_has_no_say_in_what_is_learned_of_the_first():
    def first_row(change):
        (x, y), how = TRAINING, {"hidden": 4, "learning_rates": 0.01, "epochs": 3, "seeds": 1}
        tasks = fnn.continual.split((np.where(y[:, None] > 1, change(x), x), y), test=TEST, tasks=3)
        return fnn.compare(tasks, diagnostics=False, **how).results[0].accuracy_matrix[0]

    assert np.array_equal(first_row(lambda x: x), first_row(lambda x: 3 * x + 2))


@pytest.mark.slow
def test_a_regression_that_drifts_is_forgotten_unless_it_is_replayed():
    random = np.random.default_rng(0)
    x = random.normal(size=(2, 150, 2)) * np.array([[[1, 0.1]], [[0.1, 1]]])
    tables = [(x[0], 3 * x[0, :, 0] + 1), (x[1], 3 * x[1, :, 1] - 1)]
    how = {"learning_rates": [0.003, 0.01], "epochs": 60, "repeats": 1, "seeds": 1}
    found = fnn.compare(fnn.continual.sequence(tables), rules="delta,delta+replay", **how)
    assert found.results[0].name == found.forgetting_pairs[0].a == "delta+replay"
    assert found.results[0].r2 == pytest.approx(
        found.results[0].accuracy_matrix[-1].mean(), abs=0.01
    )


@pytest.mark.slow
def test_the_command_ranks_remedies_and_its_folder_grows_and_opens(tmp_path):
    def run(rules):
        options = (
            "--tasks 5 --hidden 32 --repeats 1 --seeds 1 --epochs 15 --learning-rates 0.01 --json"
        )
        command = ["compare", "digits", *options.split(), "--rules", rules, "--out", str(tmp_path)]
        done = CliRunner().invoke(app, command, catch_exceptions=False)
        return json.loads(done.stdout)

    run("ewc,backprop")
    record = run("Direct Feedback + replay")
    best, _, forgetful = record["results"]
    assert (best["name"], forgetful["name"]) == ("direct-feedback+replay", "backprop")
    assert record["joint"]["accuracy"] > 0.9
    assert best["accuracy"] > 0.75 > 0.3 > forgetful["accuracy"]
    assert re.search(r"Clearly more is forgotten by [^.]*backprop\.", record["verdict"])
    loaded = fnn.Comparison.load(tmp_path)
    assert loaded.verdict == record["verdict"]
    assert loaded.results[0].accuracy_matrix.tolist() == best["accuracy_matrix"]
    assert np.mean(loaded.model.predict("digits") == fnn.data.load("digits").y) > 0.75
    section = BeautifulSoup((tmp_path / "report.html").read_text(), "html.parser").find(id="tasks")
    cells = [float(cell.text[:-1]) for cell in section.find("table").find_all("td")]
    np.testing.assert_allclose(cells, 100 * np.ravel(best["accuracy_matrix"]), atol=0.051)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: fnn.continual.split("iris", tasks=4), "has 3 classes"),
        (
            lambda: fnn.continual.split("digits", tasks=4, scenario="domain"),
            "same number of classes",
        ),
        (lambda: fnn.continual.split("digits", tasks=1), "tasks"),
        (lambda: fnn.continual.split("digits", scenario="clas"), "class"),
        (lambda: fnn.continual.sequence(["iris", "wine"]), "same columns"),
        (lambda: fnn.continual.sequence(TRAINING), "Give a list"),
        (lambda: fnn.compare("iris", rules="ewc"), "--tasks"),
        (lambda: fnn.compare("iris", rules="hebb+reply"), "replay"),
        (
            lambda: fnn.compare(fnn.continual.split("iris", tasks=3), rules="exact"),
            "all rows at once",
        ),
        (lambda: fnn.compare(fnn.continual.split("iris", tasks=3), test="iris"), "read already"),
        (lambda: fnn.compare(fnn.continual.split("iris", tasks=3), metric="roc-auc"), "accuracy"),
        (
            lambda: fnn.compare(fnn.continual.split(TRAINING, test=rows(9, 0, 2), tasks=3)),
            "too few",
        ),
    ],
)
def test_what_cannot_be_a_sequence_is_refused_with_its_cause(call, words):
    with pytest.raises(fnn.InputError, match=words):
        call()


def test_a_tasks_r2_is_against_its_own_variance(tmp_path):
    random = np.random.default_rng(0)
    x, noise = random.normal(size=(2, 200, 2)), random.normal(size=(2, 200))
    tables = [(x[0], noise[0]), (x[1], 8 + 3 * noise[1])]
    how = {"rules": "delta", "learning_rates": 0.03, "epochs": 60, "repeats": 1, "seeds": 1}
    found = fnn.compare(fnn.continual.sequence(tables), out=tmp_path, **how)
    matrix = found.results[0].accuracy_matrix
    # A constant misses the other task by the gap between their means, in that task's deviations.
    gap = tables[1][1].mean() - noise[0].mean()
    np.testing.assert_allclose(matrix.diagonal(), 0, atol=0.1)
    np.testing.assert_allclose(matrix[0, 1], -(gap**2) / tables[1][1].var(), rtol=0.1)
    assert found.results[0].r2 == pytest.approx(matrix[-1].mean(), rel=0.02)
    assert "validation" not in found.verdict


@pytest.mark.parametrize(("mean", "deviation"), [(100, 10), (0, 1e-3), (0, 1)])
def test_the_verdict_names_a_column_that_the_first_tasks_scaling_hides(mean, deviation):
    a, b = np.random.default_rng(0).normal(size=(2, 100))
    tables = [
        pd.DataFrame({"a": a, "b": later, "y": (a + b > 0).astype(int)})
        for later in (0.0, mean + deviation * b)
    ]
    how = {"rules": "logistic", "learning_rates": 0.1, "epochs": 2, "repeats": 1, "seeds": 1}
    verdict = fnn.compare(fnn.continual.sequence(tables), **how).verdict
    assert ("no method can use 'b'" in verdict) == (deviation != 1)


def test_a_message_about_a_row_names_its_own_file(tmp_path):
    def with_cell(cell):
        rows = [f"{0.37 * row:.2f},{'ab'[row % 2]}" for row in range(60)]
        (tmp_path / "first.csv").write_text("\n".join(["size,kind", "0.5,", *rows]))
        rows[5] = f"{cell},b"
        (tmp_path / "second.csv").write_text("\n".join(["size,kind", *rows]))
        return fnn.continual.sequence([tmp_path / "first.csv", tmp_path / "second.csv"])

    with pytest.raises(ValueError, match=r"second\.csv, line 7, column 'size'") as refusal:
        with_cell("1.o5")
    assert "first.csv" not in str(refusal.value)
    notices = " ".join(with_cell("98765.4").data.notices)
    assert "first.csv, line 2" in notices
    assert "second.csv, line 7, 'size'" in notices
