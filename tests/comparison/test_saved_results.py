import shutil
from pathlib import Path

import jax
import numpy as np
import optax
import pytest

import functional_nn as fnn
from functional_nn.comparison.experiment import Experiment
from functional_nn.comparison.options import Options
from functional_nn.parallel.program import Program
from functional_nn.storage.folder import Folder
from tests.training.problems import blobs

HOW = {"repeats": 1, "folds": 3, "epochs": 5, "seeds": 2, "learning_rates": [0.01, 0.1]}


def scaled_by(factor):
    def rule(key, objective, params, batch):
        return optax.tree.scale(factor, jax.grad(objective.value)(params, batch))

    return rule


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    out = tmp_path_factory.mktemp("first")
    return fnn.compare("iris", rules=["hebb", scaled_by(3)], out=out, **HOW), out


@pytest.fixture
def out(first, tmp_path):
    return shutil.copytree(first[1], tmp_path / "out")


@pytest.fixture
def trained(monkeypatch):
    """How many runs each call to the device began."""
    counts, run = [], Program.run

    def counting(self, device, data, specs, paused):
        counts.append(len(specs))
        return run(self, device, data, specs, paused)

    monkeypatch.setattr(Program, "run", counting)
    return counts


def test_a_loaded_comparison_has_every_number_and_figure(first):
    found, again = first[0], fnn.Comparison.load(first[1])
    assert again.to_json() == found.to_json()
    assert again.scores.equals(found.scores)
    assert again.model.predict("iris").tolist() == found.model.predict("iris").tolist()
    for draw in ("scores", "learning_curves", "learning_rates", "time_curves"):
        assert getattr(fnn.plots, draw)(again, figure=fnn.plots.style.figure()).lines


def test_one_more_seed_trains_only_that(first, out, trained):
    grown = fnn.compare("iris", rules=["hebb", scaled_by(3)], out=out, **HOW | {"seeds": 3})
    assert sum(trained) == 2 * 3
    assert grown.scores.query("seed < 2").reset_index(drop=True).equals(first[0].scores)
    assert grown.model.params[0]["w"].tolist() == first[0].model.params[0]["w"].tolist()


def test_one_more_method_trains_only_that_and_the_others_stay(first, out, trained):
    model = (out / "model.safetensors").read_bytes()
    grown = fnn.compare("iris", rules=[fnn.Method("idle", rule=scaled_by(0))], out=out, **HOW)
    assert sum(trained) == 3 * (2 + 2) + 1
    assert [result.name for result in grown.results] == ["rule", "hebb", "idle"]
    assert grown.results[0].to_json() == first[0].results[0].to_json()
    assert (out / "model.safetensors").read_bytes() == model
    assert len(fnn.Comparison.load(out).results) == 3


def test_other_code_or_settings_do_not_mix_with_what_is_there(out):
    before = (out / "results.json").read_bytes()
    with pytest.raises(fnn.InputError, match="another method named 'rule'"):
        fnn.compare("iris", rules=[scaled_by(2)], out=out, **HOW)
    with pytest.raises(fnn.InputError, match=r"other data or settings \(epochs"):
        fnn.compare("iris", rules="hebb", out=out, **HOW | {"epochs": 6})
    assert (out / "results.json").read_bytes() == before
    assert len(fnn.compare("iris", rules="hebb", out=out, force=True, **HOW).results) == 1


def test_a_second_run_in_a_folder_is_refused_while_the_first_lasts(tmp_path):
    with Folder(tmp_path, {}).claimed(force=False), pytest.raises(fnn.InputError, match="Another"):
        fnn.compare("iris", rules="hebb", out=tmp_path, force=True, **HOW)


def test_version_1_opens(tmp_path):
    fixture = Path(__file__).parents[1] / "fixtures" / "scores-1.safetensors"
    shutil.copy(fixture, tmp_path / "scores.safetensors")
    found = fnn.Comparison.load(tmp_path)
    tested = found.scores.query("stage == 'test'").groupby(["method", "split"]).score.mean()
    assert [result.name for result in found.results] == ["logistic", "hebb"]
    np.testing.assert_allclose(found.results[1].fold_accuracy, tested["hebb"])
    assert found.results[0].confusion.sum() == 150
    assert found.verdict.startswith("Use logistic")


def test_a_folder_without_scores_or_with_damaged_ones_is_named(out):
    with pytest.raises(fnn.InputError, match="has no scores"):
        fnn.Comparison.load(out.parent)
    path = out / "scores.safetensors"
    path.write_bytes(path.read_bytes()[:-4] + b"\1\2\3\4")
    with pytest.raises(fnn.InputError, match="damaged"):
        fnn.Comparison.load(out)


def identity(data=None, rules="hinge", **options):
    return Experiment(
        fnn.data.load(data or blobs()), Options.checked(rules=rules, **options)
    ).identity


def test_any_change_of_data_settings_or_rule_is_another_run():
    x, y = blobs()
    nudged = x.copy()
    nudged[5, 1] = np.nextafter(x[5, 1], 9)
    others = [identity((nudged, y)), identity((x, 1 - y)), identity(rules="delta")]
    others += [identity(seed=1), identity(split="blocks"), identity(tune="weight_decay=0,1")]
    with jax.enable_x64(True):
        others.append(identity())
    assert identity() == identity()
    assert len({identity(), *others}) == 8
    twice, thrice = (identity(rules=scaled_by(factor)) for factor in (2, 3))
    assert identity(rules=scaled_by(2)) == twice != thrice


def test_a_folder_keeps_another_runs_results_and_a_users_files(tmp_path):
    def run(name, files, force=False):
        folder = Folder(tmp_path, {"data": name})
        with folder.claimed(force):
            if files:
                folder.write(files)

    (tmp_path / "notes.txt").write_text("mine")
    run("failed before any result", {})
    run("first", {"results.json": b"1", "time.png": b"1"})
    with pytest.raises(fnn.InputError, match="other data or settings"):
        run("second", {"results.json": b"2"})
    run("second", {}, force=True)
    assert (tmp_path / "results.json").read_bytes() == b"1"
    run("first", {"results.json": b"1", "time.png": b"1"})
    run("second", {"results.json": b"2"}, force=True)
    assert {p.name for p in tmp_path.iterdir()} == {".functional-nn", "notes.txt", "results.json"}


def test_a_users_file_by_one_of_our_names_is_not_replaced(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(fnn.InputError, match=r"holds report\.html"):
        fnn.compare("iris", out=tmp_path)


def test_another_optimizer_joins_and_no_method_is_there_twice(out):
    def names(optimizers):
        found = fnn.compare("iris", rules="hebb", optimizers=optimizers, out=out, **HOW)
        return sorted(result.name for result in found.results)

    assert names("adam") == ["hebb", "hebb + sgd", "rule"]
    assert names("sgd,adam") == ["hebb + adam", "hebb + sgd", "rule"]
    (out / "settings.png").write_text("mine")
    with pytest.raises(fnn.InputError, match=r"holds settings\.png"):
        names("sgd")
