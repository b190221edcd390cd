import base64
import io
import json
import re
import tracemalloc

import matplotlib
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from PIL import Image

import functional_nn as fnn
from functional_nn.data import load
from functional_nn.plots import many_classes
from functional_nn.report import comparison_files, figures, separation_files
from functional_nn.report.pictures import Picture
from functional_nn.storage.folder import OUTPUTS
from functional_nn.trained.table_plane import separate_table
from tests.report.players import numbers_of

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def page(files):
    return BeautifulSoup(files["report.html"].decode(), "html.parser")


def rows_of(section):
    """Each row's cells by its heading."""
    rows = section.select("tbody tr")
    return {row.th.get_text(): [cell.get_text() for cell in row.select("td")] for row in rows}


def assert_not_cut_off(png):
    pixels = np.asarray(Image.open(io.BytesIO(png)))
    assert pixels.min() < 50
    assert pixels[[0, -1]].min() == pixels[:, [0, -1]].min() == 255


def test_each_kind_of_run_has_its_files(two, network, files_of):
    assert set(files_of(network)) < set(OUTPUTS)
    assert set(files_of(two)) == set(files_of(network)) - {"time.png", "diagnostics.png"} | {
        "tuning.png"
    }
    assert {"scores.safetensors", "ranking.tex", "hyperplane.png"} < set(files_of(two))


def test_the_page_has_the_verdict_then_every_section_and_figure(network, two, files_of):
    files = files_of(network)
    found = page(files)
    assert found.p.get_text() == json.loads(files["results.json"])["verdict"]
    assert [section["id"] for section in found.select("section")] == [
        *("ranking", "player", "curves", "rates", "costs", "rules", "hyperplane", "confusion"),
        *("diagnostics", "data", "repeat", "weights"),
    ]
    assert page(files_of(two)).select("section")[2]["id"] == "pairs"
    inside = {base64.b64decode(image["src"].partition(",")[2]) for image in found.select("img")}
    pictures = {name for name in files if name.endswith(".png")}
    assert {name for name in pictures if files[name] not in inside} == {
        "diagnostics.png",
        "costs.png",
    }
    for content in [*inside, files["diagnostics.png"]]:
        assert_not_cut_off(content)


def test_the_page_s_panels_are_those_of_the_file(network, files_of):
    def pixels(png):
        return np.asarray(Image.open(io.BytesIO(png)))

    images = page(files_of(network)).select("#diagnostics img")
    _, *panels = (pixels(base64.b64decode(image["src"].partition(",")[2])) for image in images)
    joined = np.vstack([np.hstack(panels[first : first + 2]) for first in (0, 2, 4)])
    whole = pixels(files_of(network)["diagnostics.png"])
    np.testing.assert_array_equal(joined, whole[: len(joined)])


def test_the_printed_weights_give_the_model_s_answers_from_the_raw_table(two, table, files_of):
    printed = {k: float(v[0]) for k, v in rows_of(page(files_of(two)).find(id="weights")).items()}
    bias = printed.pop("(bias)")
    columns = table[list(printed)]
    scores = columns.fillna(columns.mean()).to_numpy() @ list(printed.values()) + bias
    np.testing.assert_allclose(scores, two.model.scores(two.data.x)[:, 0], atol=1e-3)


def test_the_confusion_matrix_has_true_classes_as_rows(two, table, names, files_of):
    matrix = rows_of(page(files_of(two)).find(id="confusion"))
    totals = {label: round(sum(map(float, cells))) for label, cells in matrix.items()}
    assert totals == table[names["target"]].value_counts().to_dict()


@pytest.mark.slow
def test_a_comparison_in_which_everything_diverged(table):
    lost = fnn.compare(table, rules="delta", learning_rates=[1e3, 1e4], folds=2, repeats=1)
    files = comparison_files(lost)
    assert not {"model.safetensors", "hyperplane.png"} & set(files)
    assert page(files).p.get_text().startswith("No method trained")
    assert rows_of(page(files).find(id="ranking"))["delta"][0] == "unranked"
    assert "%" not in page(files).p.get_text()
    assert "wider grid" not in page(files).get_text()
    assert not page(files).img  # Empty axes would say nothing.


def test_a_regressions_printed_weights_give_its_answers_in_the_targets_units():
    x = np.random.default_rng(0).normal([5000, 0], [1000, 0.01], (60, 2))
    found = fnn.compare(
        (x, 7e4 + x @ [3, -1e5]), rules="delta", learning_rates=[0.1], folds=2, repeats=1
    )
    shown = page(comparison_files(found))
    printed = {name: float(cells[0]) for name, cells in rows_of(shown.find(id="weights")).items()}
    wanted = dict(zip(["(bias)", *found.data.encoding.features], [7e4, 3, -1e5], strict=True))
    assert printed == pytest.approx(wanted, rel=1e-3)
    assert shown.find(id="predictions").img


def test_four_rows_of_one_column_for_one_epoch(wandering):
    with matplotlib.rc_context({"text.usetex": True, "figure.facecolor": "black"}):
        files = comparison_files(wandering(4, 1, 2, epochs=1))
    assert numbers_of(files["report.html"])["epochs"][-1] == 1
    assert Image.open(io.BytesIO(files["scores.png"])).getpixel((0, 0)) == (255,) * 3


def test_hundreds_of_classes_and_features_are_cut_short_and_say_so(wandering):
    comparison = wandering(600, 300, 150, methods=2)
    confusion = comparison.results[0].confusion
    confusion.round(out=confusion)[140] = np.bincount([7, 7, 7, 140], minlength=150)
    found = page(comparison_files(comparison))
    assert next(iter(rows_of(found.find(id="confusion")).items())) == ("140", ["7", "3", "75%"])
    text = " ".join(found.find(id="weights").get_text().split())
    assert "200 of 300 features, for 16 of 150 classes" in text


def test_a_million_rows_are_sampled_without_a_copy_of_the_table(wandering, monkeypatch):
    comparison = wandering(1_000_000, 8, 2)
    headings = []

    def heading_only(draw):
        figure = fnn.plots.style.figure()
        draw(figure=figure)
        headings.append(figure.get_suptitle())
        return Picture(b"", [])

    def undrawn(drawings):  # Tracing slows the drawing tenfold.
        return {name: heading_only(draw) for name, draw in drawings.items()}

    monkeypatch.setattr("functional_nn.report.outputs.pictures_of", undrawn)
    tracemalloc.start()
    files = comparison_files(comparison)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < comparison.data.x.nbytes / 2
    assert "A sample of 5,000 of the 1,000,000 rows" in " ".join(headings[0].split())
    player = " ".join(page(files).find(id="player").get_text().split())
    assert "a sample of 600 of the 1,000,000 training rows" in player


def test_the_report_of_xor_shows_the_witness():
    data = load((np.array([[0, 0], [9e5, 0.004], [0, 0.004], [9e5, 0]]), np.array([0, 0, 1, 1])))
    files = separation_files(separate_table(data, raw=False, command="the command"))
    assert set(files) == {"results.json", "report.html", "model.safetensors", "hyperplane.png"}
    found = page(files)
    assert_not_cut_off(files["hyperplane.png"])
    assert found.p.get_text().startswith("Not separable")
    assert list(rows_of(found.find(id="proof")).values()) == [[label, "0.5"] for label in "0011"]
    assert "No direction helps" in found.p.get_text()
    assert not re.search(r">=|at least 0", found.main.get_text())
    assert json.loads(files["results.json"])["equation"] is None
    assert found.find(id="repeat").pre.get_text() == "the command"


def test_a_sampled_picture_has_the_margin_of_the_whole_table(monkeypatch, with_figures):
    x = np.random.default_rng(0).uniform(2, 9, (4000, 1)) * np.tile([[-1], [1]], (2000, 1))
    x[:2, 0] = -0.25, 0.25
    monkeypatch.setattr(figures, "_MOST_ROWS", 50)
    separation = separate_table(load((x, x[:, 0] > 0)), raw=True, command="")
    files, drawn = with_figures(lambda: separation_files(separation))
    assert drawn[0].axes[0].get_title("left").endswith("margin 0.25")
    assert list(rows_of(page(files).find(id="proof"))) == ["1", "2"]
    assert list(rows_of(page(files).find(id="confusion")).values()) == [
        ["2,000", "0"],
        ["0", "2,000"],
    ]


def test_one_epoch_is_singular():
    x = np.arange(12.0)[:, None]
    quick = {"learning_rates": [0.1], "folds": 2, "repeats": 1, "epochs": 1}
    text = page(comparison_files(fnn.compare((x, x > 5), rules="logistic", **quick))).get_text()
    assert "1 epoch " in text
    assert not re.findall(r"(?<![\d.,])1\s+[a-z]+s\b", text)


def test_pairs_of_classes_are_chosen_by_the_matrix_of_held_out_rows(wandering):
    comparison = wandering(90, 5, 9, hidden=(4,))
    comparison.results[0].confusion[:] = np.random.default_rng(0).permutation(81).reshape(9, 9) ** 2
    titles = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(many_classes, "_draw_pair", lambda *given: titles.append(given[-2:]))
        found = page(comparison_files(comparison))
    rows = rows_of(found.find(id="confusion")).values()
    matrix = np.array([[float(cell.replace(",", "")) for cell in row] for row in rows])
    both = np.triu(matrix + matrix.T, 1)
    assert [both[pair] for pair in titles] == sorted(both.ravel())[:-17:-1]
    assert "16 most confused of 36 pairs on held-out rows" in found.find(id="hyperplane").get_text()


def by_hand(section, frame):
    """Each row's scores, from nothing but the page's table."""
    headings, rows = [th.get_text() for th in section.select("thead th")][1:], rows_of(section)
    count = len(list(filter(None, biases := rows.pop("(bias)"))))
    assert headings[-1] == "For a gap"
    filled = frame[list(rows)].fillna({name: float(cells[-1]) for name, cells in rows.items()})
    weights = np.array([cells[:count] for cells in rows.values()], float)
    return filled.to_numpy() @ weights + np.array(biases[:count], float)


@pytest.fixture
def places():
    """A few streets: the columns differ only from their fifth digit on."""
    offsets = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    frame = pd.DataFrame(offsets * 1e-4 + [51.502, -0.117], columns=["latitude", "longitude"])
    frame.loc[::20, "latitude"] = np.nan
    return frame.assign(zone=np.where(frame.fillna(frame.mean()) @ [2, 1] > 102.887, "n", "s"))


def test_the_weights_and_equation_of_separate_put_every_row_right_by_hand(places):
    found = page(separation_files(separate_table(load(places, exact=True), False, "")))
    assert found.p.get_text().startswith("Separable")
    assert ((by_hand(found.find(id="weights"), places)[:, 0] >= 0) == (places.zone == "s")).all()
    section = found.find(id="equation")
    fill = float(re.search(r"mean: latitude = (\S+)\.", section.get_text())[1])
    assert (places.fillna(fill).eval(section.pre.get_text()) == (places.zone == "s")).all()


@pytest.mark.parametrize("classes", [2, 3])
def test_the_weights_of_compare_give_the_model_s_answers_by_hand(places, classes):
    places["zone"] = pd.qcut(
        places.fillna(places.mean(numeric_only=True)).latitude, classes
    ).cat.codes
    quick = {"learning_rates": [0.3], "folds": 2, "repeats": 1, "epochs": 5}
    found = fnn.compare(places, rules="logistic", **quick)
    scores = by_hand(page(comparison_files(found)).find(id="weights"), places)
    answers = scores.argmax(axis=1) if classes > 2 else scores[:, 0] >= 0
    assert (answers == found.model.predict(places)).all()


def test_a_witness_is_found_by_its_lines_and_mistakes_are_called_so(tmp_path):
    random = np.random.default_rng(0)
    rows = [f"{a:.3f},{b:.3f},{random.choice(['p', 'q', ''])}" for a, b in random.random((40, 2))]
    lines = ["A survey", "", "a,b,class", *rows[:9], "", *rows[9:]]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    files = separation_files(separate_table(load(tmp_path / "t.csv"), False, ""))
    found, means = page(files), {"p": 0, "q": 0}
    witness = rows_of(found.find(id="proof"))
    for line, (label, weight) in witness.items():
        *values, written = lines[int(line) - 1].split(",")
        assert written == label
        means[label] += float(weight) * np.array(values, float)
    np.testing.assert_allclose(means["p"], means["q"], atol=1e-5)
    record = json.loads(files["results.json"])
    assert [str(record["lines"][row]) for row in record["witness"]] == list(witness)
    assert f"wrongly, as {record['mistakes']} of" in found.figcaption.get_text()
    assert "true side" not in found.get_text()
