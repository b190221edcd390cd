"""The player in `report.html`, and the report without rows."""

import json

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import functional_nn as fnn
from tests.report.players import answers_of, numbers_of, unpacked

QUICK = {"folds": 2, "repeats": 1, "epochs": 30, "learning_rates": [0.3]}


@pytest.fixture(scope="module")
def hours():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.uniform([0, 4], [20, 10], (60, 2)), columns=["studied", "slept"])
    return frame.assign(points=frame.studied + frame.slept)


@pytest.mark.slow
def test_the_report_shows_every_rule_learning_from_the_start(hours, tmp_path):
    results = np.where(hours.points > 17, "pass", "fail")
    text = hours.drop(columns="points").assign(result=results).to_csv(index=False)
    (tmp_path / "two.csv").write_text(text.replace("\n", "\n\n", 1))  # Rows start on line 3.
    found = fnn.compare(tmp_path / "two.csv", rules="logistic,delta", out=tmp_path / "out", **QUICK)
    numbers = numbers_of((tmp_path / "out" / "report.html").read_text("utf-8"))
    assert numbers["numbers"] == list(range(3, 63))
    assert np.array_equal(np.take(numbers["classes"], numbers["labels"]), results)
    for run, (model, _) in enumerate(found.replays.values()):
        answers = answers_of(numbers, run)
        assert np.array_equal(answers[0], answers_of(numbers, 0)[0])
        last = np.take(numbers["classes"], answers[-1])
        assert np.array_equal(last, model.predict(tmp_path / "two.csv"))
        planes = unpacked(numbers["views"][0]["drawings"][run]["planes"], "f4", len(answers), 2)
        turned = np.abs(np.diff(np.unwrap(np.arctan2(planes[:, 1, 1], planes[:, 1, 0]))))
        assert np.sum(turned > np.radians(3)) >= 5


@pytest.mark.slow
@pytest.mark.parametrize("picture", ["hyperplane.png", "predictions.png"])
def test_rows_can_be_left_out_of_a_folders_report(hours, tmp_path, picture):
    table = hours.assign(points=hours.points > 17) if picture == "hyperplane.png" else hours.copy()
    table.loc[7, "slept"] = 98765

    def report(**options):
        fnn.compare(table, rules="delta", out=tmp_path, **QUICK, **options)
        return (tmp_path / "report.html").read_text("utf-8")

    with_rows, was_drawn = report(), (tmp_path / picture).exists()
    without = report(show_rows=False)
    assert (was_drawn, (tmp_path / picture).exists()) == (True, False)
    texts = [BeautifulSoup(page, "html.parser").text for page in (with_rows, without)]
    assert ["This page holds" in text for text in texts] == [True, False]
    assert ["98765" in text for text in texts] == [True, False]
    assert "98765" in str(json.loads((tmp_path / "results.json").read_text())["data"]["notices"])
    assert with_rows.count("<figure") - without.count("<figure") == 1
    assert (len(numbers_of(with_rows)["labels"]), numbers_of(without)["labels"]) == (60, [])
