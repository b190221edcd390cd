"""Stored results speak only for the code and the terms that made them."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import functional_nn as fnn
from functional_nn.models import Functions
from functional_nn.storage import provenance

QUICK = {"repeats": 1, "folds": 3, "epochs": 20, "learning_rates": [0.1]}


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def from_checkpoint(scale):
    weights = {"w": scale * np.random.default_rng(0).normal(size=(3, 4)).astype("float32")}
    return Functions(lambda key, x: weights, lambda params, x: params["w"] @ x)


@pytest.mark.slow
@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize(
    "models",
    [
        (fnn.mlp(8, 3), fnn.mlp(8, 3, initializer="zeros")),
        (from_checkpoint(0.1), from_checkpoint(99)),
    ],
    ids=["initializer", "checkpoint"],
)
def test_other_starting_weights_are_trained_again(tmp_path, models, force):
    first = fnn.compare("iris", rules="backprop", model=models[0], out=tmp_path, **QUICK)
    second = fnn.compare(
        "iris", rules="backprop", model=models[1], out=tmp_path, force=force, **QUICK
    )
    alone = fnn.compare("iris", rules="backprop", model=models[1], **QUICK)
    assert [r.score for r in second.results] == [alone.results[0].score]
    assert second.results[0].score < first.results[0].score - 0.1


def test_a_program_with_a_callback_is_trained_again(tmp_path, monkeypatch):
    def rule(key, objective, params, batch):
        like = jax.ShapeDtypeStruct((), np.float32)
        sign = jax.pure_callback(lambda: np.float32(os.environ["SIGN"]), like)
        return jax.tree.map(lambda g: sign * g, jax.grad(objective.value)(params, batch))

    def score(sign):
        monkeypatch.setenv("SIGN", sign)
        return fnn.compare("iris", rules=[rule], out=tmp_path, **QUICK).results[0].score

    assert score("1") > 0.8 > 0.4 > score("-1")


@pytest.mark.slow
@pytest.mark.parametrize("again", ["hinge", "logistic"])
def test_a_tie_keeps_its_order_and_its_model(tmp_path, again):
    easy = fnn.data.load("iris").against_rest("setosa")
    first = fnn.compare(easy, rules="hinge,logistic", out=tmp_path, **QUICK)
    found = fnn.compare(easy, rules=again, out=tmp_path, **QUICK)
    assert first.results[0].score == first.results[1].score
    assert found.verdict.startswith("Use hinge")
    assert found.model.method == fnn.load(tmp_path).method == "hinge"


@pytest.mark.slow
def test_a_failed_command_changes_no_folder(tmp_path):
    how = {"rules": "hebb", "repeats": 1, "out": tmp_path / "ranked"}
    fnn.benchmark(["iris"], epochs=1, **how)
    before = snapshot(tmp_path)
    with pytest.raises(fnn.InputError, match="no file"):
        fnn.benchmark(["mistyped.csv"], force=True, **how)
    with pytest.raises(fnn.InputError, match="no file"):
        fnn.benchmark(["mistyped.csv"], out=tmp_path / "new" / "deep")
    with pytest.raises(fnn.InputError, match="other data or settings"):
        fnn.benchmark(["wine"], **how)
    assert snapshot(tmp_path) == before
    assert not (tmp_path / "new").exists()


@pytest.mark.slow
def test_a_task_that_another_run_replaced_is_not_ranked(tmp_path):
    fnn.benchmark(["iris", "wine"], rules="hebb", out=tmp_path, **QUICK)
    fnn.compare("iris", rules="hebb", out=tmp_path / "iris", force=True, **QUICK | {"epochs": 1})
    found = fnn.Benchmark.load(tmp_path)
    assert (list(found.scores.index), list(found.failures)) == (["wine"], ["iris"])


@pytest.mark.slow
def test_each_method_keeps_its_own_terms_and_the_verdict_names_unequal_ones(tmp_path, monkeypatch):
    how, now = {"repeats": 1, "epochs": 3, "out": tmp_path}, provenance.versions()
    with monkeypatch.context() as patch:
        patch.setattr(provenance, "versions", lambda: now | {"optax": "0.0.1"})
        fnn.compare("iris", rules="hinge", **how)
    tune = {"weight_decay": [0, 0.01]}
    found = fnn.compare("iris", rules="logistic", tune=tune, **how)
    terms = {r["name"]: (r["budget"], r["versions"]["optax"]) for r in found.to_json()["results"]}
    assert terms == {"hinge": (8, "0.0.1"), "logistic": (16, now["optax"])}
    assert "a budget of 8 for hinge, but a budget of 16 for logistic" in found.verdict
    assert "optax 0.0.1 for hinge" in found.verdict
    assert "a budget of 8 or 16 settings" in found.protocol
    assert "unequal" not in fnn.compare("iris", rules="hinge,logistic", tune=tune, **how).verdict


def numbers(folder):
    record = json.loads((folder / "results.json").read_bytes())
    return record.get("scores") or [(r["name"], r["score"]) for r in record["results"]]


@pytest.mark.slow
@pytest.mark.parametrize("function", ["compare", "benchmark"])
def test_the_code_of_a_grown_folder_repeats_it_elsewhere(tmp_path, monkeypatch, function):
    tables = ["iris"] * 2 if function == "compare" else [["iris", "wine"], ["iris", "wine"]]
    for table, rule in zip(tables, ["logistic", "hebb"], strict=True):
        getattr(fnn, function)(table, rules=rule, out=tmp_path / "grown", **QUICK)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    exec(json.loads((tmp_path / "grown" / "results.json").read_bytes())["command"], {})
    assert numbers(elsewhere / "grown") == numbers(tmp_path / "grown")


def shell(script, folder, **more):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path} | more
    run = ["bash", "-ec", script]
    return subprocess.run(
        run, cwd=folder, env=environment, check=True, capture_output=True, text=True
    )


TYPED = "functional-nn compare iris --repeats 1 --folds 3 --epochs 20 --learning-rates 0.1"


@pytest.mark.slow
def test_so_do_commands_and_calls_together(tmp_path):
    shell(f"{TYPED} --rules hinge --out=./grown/", tmp_path)
    fnn.compare("iris", rules="logistic", out=tmp_path / "grown", **QUICK)
    shell(f"{TYPED} --out grown --rules hebb", tmp_path)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    shell(json.loads((tmp_path / "grown" / "results.json").read_bytes())["command"], elsewhere)
    assert numbers(elsewhere / "grown") == numbers(tmp_path / "grown")
    assert len(numbers(tmp_path / "grown")) == 3


@pytest.mark.slow
def test_a_cut_off_entry_of_the_compile_cache_is_made_again(tmp_path):
    cache = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    shell(f"{TYPED} --rules hebb --out a", tmp_path, **cache)
    entries = {path: path.stat().st_size for path in (tmp_path / "cache").rglob("*-cache")}
    for path, size in entries.items():
        os.truncate(path, size // 2)
    assert "Warning" not in shell(f"{TYPED} --rules hebb --out b", tmp_path, **cache).stderr
    assert entries
    assert all(path.stat().st_size > 0.9 * size for path, size in entries.items())


def test_cut_off_scores_are_made_again(tmp_path):
    first = fnn.benchmark(["iris"], rules="hebb", out=tmp_path, **QUICK)
    os.truncate(tmp_path / "iris" / "scores.safetensors", 100)
    assert fnn.benchmark(["iris"], rules="hebb", out=tmp_path, **QUICK).scores.equals(first.scores)
    assert fnn.Benchmark.load(tmp_path).scores.equals(first.scores)


@pytest.mark.slow
def test_without_rows_no_page_has_a_cell(tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"pay": random.normal(50, 1, 200), "m": random.normal(size=(200))})
    table = table.assign(k=table.m**2, y=table.m > 0)
    table.loc[:1, "pay"] = 61.2345, 987654
    failing = table.astype({"pay": str}).assign(pay=lambda t: ["Ann Secret", *t.pay[1:]])
    fnn.benchmark({"earlier": table}, rules="hebb", out=tmp_path, **QUICK)
    assert "61.2345" in (tmp_path / "earlier" / "report.html").read_text("utf-8")
    fnn.compare(table, rules="hebb", out=tmp_path / "unrelated", **QUICK)
    unrelated = snapshot(tmp_path / "unrelated")
    tasks = {"clipped": table, "failing": failing}
    found = fnn.benchmark(tasks, rules="hebb", out=tmp_path, show_rows=False, **QUICK)
    assert "Ann Secret" in found.failures["failing"]
    assert snapshot(tmp_path / "unrelated") == unrelated
    shutil.rmtree(tmp_path / "unrelated")
    pages = [path.read_text("utf-8") for path in tmp_path.rglob("*.html")]
    assert len(pages) == 3
    assert not any(re.search(r"Ann Secret|61\.2345|987654|How the model divides", p) for p in pages)
    assert not list(tmp_path.rglob("hyperplane.png"))


def test_if_the_first_seed_diverges_another_seeds_model_is_kept():
    def apply(params, x):
        return params["w"] @ x

    def init(key, x):
        is_unlucky = jax.random.uniform(key) < 0.5
        return {"w": jax.numpy.where(is_unlucky, np.nan, np.zeros((3, 4), "float32"))}

    kept, iris = [], fnn.data.load("iris")
    for seed in range(4):
        how = {"rules": "backprop", "model": Functions(init, apply), "seed": seed, "seeds": 6}
        found = fnn.compare(iris, test=iris, epochs=20, learning_rates=[0.1], **how)
        if found.scores.query("stage == 'test' and seed == 0").diverged.item():
            kept.append(np.mean(found.model.predict("iris") == np.array(iris.classes)[iris.y]))
    assert min(kept) > 0.7


@pytest.mark.parametrize("setting", ["separator = 1", 'header = "no"', "rules = 1", "model = 1"])
def test_a_value_of_the_wrong_kind_in_a_toml_file_is_named(tmp_path, setting):
    (tmp_path / "t.toml").write_text(f'{setting}\n[iris]\ndata = "iris"\n')
    with pytest.raises(fnn.InputError):
        fnn.benchmark(tmp_path / "t.toml", **QUICK)


def test_a_benchmark_of_the_last_release_opens_and_grows(tmp_path):
    out = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "benchmark-1", tmp_path / "out")
    stored, found = json.loads((out / "results.json").read_bytes()), fnn.Benchmark.load(out)
    assert found.to_json()["scores"] == stored["scores"]
    assert found.comparisons["amounts"].results[0].rmse == pytest.approx(0.5, abs=0.1)
    assert found.comparisons["iris"].model.predict("iris")[0] == "setosa"
    grown = fnn.benchmark(["iris"], rules="huber", out=out, **QUICK).comparisons["iris"]
    assert {result.name for result in grown.results} == {"delta", "huber"}
    assert "functional-nn 0.2.0 for delta" in grown.verdict
