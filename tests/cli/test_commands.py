import csv
import json
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from sklearn.datasets import load_iris

from functional_nn.comparison.catalogue import RULES

QUICK = ("--rules", "logistic", "--repeats", "1")


def write_loans(path="loans.csv", labels=("no", "yes"), names=("income", "debt")):
    random = np.random.default_rng(0)
    rows = random.normal([50_000, 9_000], [9_000, 2_000], (60, 2)).round()
    repays = (rows[:, 0] - 5 * rows[:, 1] > 5_000).astype(int)
    with Path(path).open("w", newline="") as file:
        csv.writer(file).writerows(
            [["id", *names, "repays"], *([n, *rows[n], labels[repays[n]]] for n in range(60))]
        )
    return rows, repays


def test_compare_says_what_it_read_ranks_and_keeps_a_model(command):
    _, repays = write_loans()
    done = command("compare", "loans.csv", *QUICK)
    assert done.code == 0
    for words in (
        "60 rows, 2 features",
        "majority baseline",
        "Use logistic",
        "1 x 5 folds of shuffled rows",
    ):
        assert words in done.out
    for words in ("last column", "Left out 'id'", "Report: results"):
        assert words in done.err
    (folder,) = Path("results").iterdir()
    assert {"report.html", "scores.png", "learning-curves.png", "learning-rates.png"} < {
        path.name for path in folder.iterdir()
    }

    again = json.loads(command("compare", "loans.csv", *QUICK, "--json", "--out", "b").out)
    first = json.loads((folder / "results.json").read_text())
    assert again["results"][0]["error_by_epoch"] == first["results"][0]["error_by_epoch"]
    assert Path("b/model.safetensors").read_bytes() == (folder / "model.safetensors").read_bytes()
    refused = command("compare", "loans.csv", *QUICK, "--seed", "1", "--out", "b")
    assert refused.code == 2
    assert "--force" in refused.err

    predicted = command("predict", folder / "model.safetensors", "loans.csv")
    rows = list(csv.DictReader(predicted.out.splitlines()))
    right = np.mean(
        [row["prediction"] == ("no", "yes")[k] for row, k in zip(rows, repays, strict=True)]
    )
    assert right > 0.9
    assert f"Accuracy: {right:.1%}" in predicted.err
    assert all((float(r["probability_yes"]) >= 0.5) == (r["prediction"] == "yes") for r in rows)


def test_separate_gives_the_plane_in_the_tables_units(command):
    found = json.loads(command("separate", "iris", "--positive", "setosa", "--raw", "--json").out)
    x, y = load_iris(return_X_y=True)
    distance = x @ list(found["weights"].values()) - found["threshold"]
    assert found["margin"] == pytest.approx(0.81755577, rel=1e-6)
    assert np.where(y == 0, distance, -distance).min() == pytest.approx(found["margin"])


def test_separate_gives_a_witness_and_a_soft_plane_where_none_is_exact(command):
    done = command("separate", "iris", "--positive", "virginica", "--json", "--out", "soft")
    found, (x, y) = json.loads(done.out), load_iris(return_X_y=True)
    assert (found["separable"], found["margin"]) == (False, None)
    gap = sum(
        w * x[int(row)] * (1 if y[int(row)] == 2 else -1) for row, w in found["witness"].items()
    )
    np.testing.assert_allclose(gap, 0, atol=1e-9)
    assert f"{150 - found['mistakes']} of 150" in command("predict", "soft", "iris").err


def test_users_text_stays_text(command):
    write_loans(labels=("=1+1", "[red]\x1b[2Jx"), names=("$cost_{usd}", "<b>x</b>"))
    done = command("separate", "loans.csv", "--out", "o")
    assert "Separable" in done.out
    for typed in ("$cost_{usd}", "<b>x</b>", "[red]"):
        assert typed in done.out
    assert "\x1b" not in done.out + done.err
    assert "\n'=1+1\n" in command("predict", "o", "loans.csv").out


def test_rules_lists_every_rule_with_its_update(command):
    lines = {tuple(line.split(maxsplit=1)) for line in command("rules").out.splitlines()}
    assert lines >= {(name, named.update) for name, named in RULES.items()}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare absent.csv", "absent.csv"),
        ("compare loans.csv --target repay", "Did you mean 'repays'"),
        ("compare loans.csv --target income --rules hinge", "hinge learns classes only"),
        ("compare loans.csv --rules hing", "Did you mean 'hinge'"),
        ("compare loans.csv --hidden 8 --rules perceptron", "perceptron trains one layer"),
        ("compare loans.csv --hidden wide", "whole numbers"),
        ("compare loans.csv --processes 2", "all of --coordinator"),
        ("compare loans.csv --coordinator nowhere --processes 2 --process-id 0", "HOST:PORT"),
        ("compare loans.csv --out loans.csv", "cannot be a folder"),
        ("compare one.csv", "one class"),
        ("compare few.csv", "Too few rows"),
        ("separate iris", "--positive setosa"),
        ("predict loans.csv loans.csv", "no model file"),
    ],
)
def test_bad_input_exits_2_with_its_cause(command, arguments, message):
    write_loans()
    Path("one.csv").write_text("x,y\n1.5,a\n2.5,a\n0.5,a\n")
    Path("few.csv").write_text("x,y\n1.5,a\n2.5,a\n0.5,b\n")
    done = command(*arguments.split())
    assert done.code == 2
    assert message in done.err
    assert not Path("results").exists()


@pytest.mark.skipif(jax.default_backend() == "tpu", reason="this machine has a TPU")
def test_an_absent_device_gets_the_install_command(command):
    done = command("compare", "iris", "--device", "tpu")
    assert done.code == 2
    assert 'pip install ".[tpu]"' in done.err


def test_help_and_import_load_no_heavy_library():
    arguments = [sys.executable, "-X", "importtime", "-m", "functional_nn", "compare", "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "functional_nn.cli" in imported
    assert "--target" in done.stdout
    assert not imported & {"jax", "numpy", "matplotlib", "pandas", "sklearn"}


def test_a_regression_on_a_test_set_with_a_tuned_setting(command):
    rows, _ = write_loans()
    Path("test.csv").write_text("".join(Path("loans.csv").read_text().splitlines(True)[:21]))
    options = "--target debt --test test.csv --seeds 2 --rules huber --tune loss.delta=0.5,2"
    done = command("compare", "loans.csv", *options.split(), "--json", "--out", "out")
    found = json.loads(done.out)
    (result,) = found["results"]
    assert (found["settings"]["split"], result["seeds"]) == ("test", 2)
    assert result["chosen"].keys() == {"learning_rate", "loss.delta"}
    assert result["rmse"] == pytest.approx(rows[:20, 1].std() * np.sqrt(1 - result["r2"]))
    assert {"predictions.png", "settings.png"} < {path.name for path in Path("out").iterdir()}
    answers = np.array(command("predict", "out", "test.csv").out.split()[1:], float)
    assert np.sqrt(np.mean((answers - rows[:20, 1]) ** 2)) == pytest.approx(result["rmse"], rel=0.1)


def test_no_rows_leaves_them_out_of_the_report(command):
    write_loans()
    options = "--rules hebb,logistic --repeats 1 --learning-rates 0.1 --seeds 1 --out out"
    assert command("compare", "loans.csv", *options.split(), "--no-rows").code == 0
    assert "rows themselves were left out" in Path("out/report.html").read_text("utf-8")
    assert not Path("out/hyperplane.png").exists()


def test_benchmark_ranks_what_it_can_read_and_names_the_rest(command):
    write_loans()
    options = "--rules hebb,logistic --repeats 1 --learning-rates 0.1 --seeds 1 --no-rows"
    done = command("benchmark", "loans.csv", "absent.csv", *options.split())
    assert done.code == 0
    assert "absent is left out" in done.err
    assert "too few tasks to tell" in done.out
    (folder,) = Path("results").iterdir()
    assert "rows themselves were left out" in (folder / "loans" / "report.html").read_text("utf-8")


def test_separate_takes_every_value_as_given(command):
    rows = [f"{n},a" for n in range(40)] + [f"{50 + n},b" for n in range(40)] + ["-9999,b"] * 3
    Path("coded.csv").write_text("\n".join(["size,kind", *rows]))
    assert json.loads(command("separate", "coded.csv", "--json").out)["separable"] is False
