import json
import runpy
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from tests.report.players import numbers_of

pytestmark = pytest.mark.slow

LESSONS = Path(__file__).parents[2] / "experiments" / "lessons"


@pytest.fixture
def lesson(monkeypatch, tmp_path):
    """Run a script as `python NAME.py` would in an empty folder, and give its results."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(LESSONS)

    def run(name, out=None):
        monkeypatch.setattr(sys, "argv", [name, "--out", out] if out else [name])
        runpy.run_path(str(LESSONS / f"{name}.py"), run_name="__main__")
        folder = Path(out or f"results/lessons/{name}")
        assert list(folder.glob("*.png"))
        return json.loads((folder / "results.json").read_text())

    x64 = jax.config.jax_enable_x64
    with np.printoptions():
        yield run
    jax.config.update("jax_enable_x64", x64)


def errors_in(name):
    """For each run of a lesson's player, the share of rows that are wrong at each frame."""
    (path,) = Path().rglob(name)
    return [run["errors"] for run in numbers_of(path.read_text("utf-8"))["runs"]]


def test_tensors(lesson):
    results = lesson("tensors")
    assert results["ranks"] == [0, 1, 2, 3]
    assert results["neuron"] == pytest.approx(0.4)
    assert results["layer"] == results["relu"] == pytest.approx([0.4, 5.0, 5.1])
    assert results["stacked"] == pytest.approx(results["collapsed"])
    # The light's variance is 7/8 in all, and each of three inputs explains 1/8.
    assert results["light"]["squared_error"] == pytest.approx(
        {"affine": 0.5, "with ReLU": 0}, abs=1e-6
    )
    assert results["light"]["separable"]
    assert results["xor"] == {"separable": False, "predictions": [0, 1, 1, 0]}
    (xor,) = errors_in("xor.html")
    assert xor[0] > xor[-1] == 0


def test_one_hot(lesson):
    results = lesson("one_hot")
    assert results["encoded"] == np.eye(3)[[0, 1, 2, 1, 2, 0]].tolist()
    assert results["start"][0][0] == -0.7312715117751976
    loss = np.array(results["loss"])
    assert len(loss) == 500
    expected = [8.736690601706627, 7.0767193873823695, 1.0621776155483593]
    assert loss[[0, 1, 10]] == pytest.approx(expected, rel=1e-12)
    assert loss[50] == pytest.approx(2.3205872e-4, rel=1e-7)
    assert loss[1:101] / loss[:100] == pytest.approx(0.81)
    assert results["predictions"] == ["Apple", "Banana", "Cherry"]
    at_first = np.mean(np.argmax(results["start"], axis=1) != [0, 1, 2])
    for errors in errors_in("learning.html"):
        assert (errors[0], errors[-1]) == pytest.approx((at_first, 0), abs=1e-3)

    # Each colour has its own row of weights, so the three can be stepped at once.
    weights = np.array(results["start"])
    for _ in range(501):
        probabilities = np.exp(weights) / np.exp(weights).sum(axis=1, keepdims=True)
        weights += 0.1 * (np.eye(3) - probabilities)
    np.testing.assert_allclose(results["softmax"]["probabilities"], probabilities)


@pytest.mark.parametrize("backend", ["cpu", "tpu"])
def test_sentiment(lesson, backend, monkeypatch, capsys):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    results = lesson("sentiment")
    assert ("in float32" in capsys.readouterr().out) == (backend == "tpu")
    close = {"atol": 1e-6 if backend == "tpu" else 1e-14, "rtol": 0}
    assert results["errors"] == [0] * 300
    start = [[0.2, 0.1, -0.3], [0.0, 0.5, -0.1], [-0.4, -0.2, 0.6]]
    np.testing.assert_allclose(results["weights"], start, **close)
    assert results["errors_from_wrong_start"] == [6, 6, 6, 4, 2, 2] + [0] * 294
    end = [[0.09, 0.02, -0.07], [0.24, 0.30, -0.10], [0.05, -0.20, 0.18]]
    np.testing.assert_allclose(results["weights_from_wrong_start"], end, **close)
    assert results["predictions"] == ["positive", "neutral", "negative"]
    right, wrong = errors_in("votes.html")
    assert (max(right), wrong[0], wrong[-1]) == (0, 1, 0)


def test_loan(lesson):
    results = lesson("loan", out="elsewhere")
    raw, standardised = results["raw"], results["standardised"]
    assert (raw["errors"], raw["weights"], raw["probability"]) == ([2.0] * 1000, [0.01] * 4, 1.0)
    errors = np.array(standardised["errors"])[[0, 100, 999]]
    assert errors == pytest.approx([0.93801878, 0.03058914, 0.00307060], abs=1e-8)
    weights = [-1.06566783, 1.26092458, -1.05631171, 1.28510390]
    assert standardised["weights"] == pytest.approx(weights, abs=1e-8)
    assert standardised["probability"] == pytest.approx(0.89199789, abs=1e-8)
    last_line = "| 999 | 0.003071 | -1.065668 | 1.260925 | -1.056312 | 1.285104 | 0.891998 |\n"
    assert Path("elsewhere/progress.md").read_text().endswith(last_line)
    assert set(errors_in("raw.html")[0]) == {0.5}
    assert errors_in("standardised.html")[0][-1] == 0


def test_dichotomizer(lesson, capsys):
    assert lesson("dichotomizer")["accuracy"] == dict.fromkeys(["2", "3", "4", "8", "29", "30"], 1)
    assert "8-D, synthetic" in capsys.readouterr().out
