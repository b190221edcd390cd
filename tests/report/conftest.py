"""Two small real comparisons. Harder shapes are made from them, without training."""

import functools
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import functional_nn as fnn
from functional_nn.comparison.finals import Replay
from functional_nn.data import Scaling, load
from functional_nn.report import comparison_files, pictures
from functional_nn.trained.classifier import Classifier
from functional_nn.training.frames import Trajectory

QUICK = {"folds": 2, "repeats": 1, "batch_size": 16}


@pytest.fixture(scope="session")
def names():
    """Text that means something in HTML, a script, mathtext, Markdown, LaTeX or a spreadsheet."""
    return {
        "columns": ["<b>x</b>", "$cost_{usd}", "</script><script>window.ran=1</script>", "年齢"],
        "labels": ['"><img src=x onerror="window.ran=1">', "{{ 7 * 7 }} & <!--"],
        "target": "<i>y</i>",
        "dropped": "<u>same</u>",
        "methods": ["=1+1 <em>|$a_b$", "[_50%] \\x --"],
    }


@pytest.fixture(scope="session")
def table(names):
    random = np.random.default_rng(0)
    x = random.normal(size=(80, 4))
    y = x @ [2, -1, 0.5, 0] + random.normal(size=80) > 0
    frame = pd.DataFrame(x * [1000, 0.01, 1, 1] + [5000, 0, 0, 3], columns=names["columns"])
    frame.iloc[3, 1] = np.nan
    labels = np.array(names["labels"])[y.astype(int)]
    return frame.assign(**{names["dropped"]: 1.0, names["target"]: labels})


@pytest.fixture(scope="session")
def two(table, names):
    """Two classes. The delta rule diverges at the largest rate."""
    rules = dict(zip(names["methods"], ["logistic", "delta"], strict=True))
    return fnn.compare(table, rules=rules, learning_rates=[0.01, 0.1, 1e3], epochs=60, **QUICK)


@pytest.fixture(scope="session")
def network():
    options = {"learning_rates": [0.03], "epochs": 5, "metric": "balanced", **QUICK}
    return fnn.compare("iris", rules=["feedback-alignment"], hidden=[4], **options)


@pytest.fixture(scope="session")
def files_of():
    return functools.cache(comparison_files)


@pytest.fixture(scope="session")
def with_figures():
    """Call a function that makes a report's files, and keep the figures that it draws too."""

    def call(make):
        figures, cut = [], pictures._cut
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(pictures, "_cut", lambda *both: figures.append(both[0]) or cut(*both))
            return make(), figures

    return call


@pytest.fixture(scope="session")
def wandering(two):
    """A comparison of the given shape, whose model's weights are a random walk."""

    def make(rows, features, classes, *, hidden=(), epochs=3, methods=1, labels=None, columns=None):
        random = np.random.default_rng(1)
        x = random.normal(50, 10, size=(rows, features))
        y = np.arange(rows) % classes
        named = pd.DataFrame(x, columns=columns) if columns else x
        data = load((named, np.array(labels)[y] if labels else y), task="classification")
        widths = [features, *hidden, classes if classes > 2 else 1]
        kept = np.unique([0, *np.geomspace(1, epochs, 39).round().astype(int)])
        frames = []
        for inputs, width in pairwise(widths):
            steps = {"w": (len(kept), width, inputs), "b": (len(kept), width)}
            frames += [{k: random.normal(size=v).cumsum(axis=0) for k, v in steps.items()}, ()]
        last = tuple(layer and {k: v[-1] for k, v in layer.items()} for layer in frames[:-1])

        def invented(record):
            if record.stage != "test":
                return record
            pairs = np.flatnonzero(
                random.integers(2, size=classes**2) | np.eye(classes, dtype=int).ravel()
            )
            confusion = np.column_stack([pairs, np.ones_like(pairs)])
            return replace(record, arrays={"confusion": confusion, "curve": random.random(epochs)})

        entry, about = two.entries[0], {"method": "method 0", "has_probabilities": False}
        entries = [
            replace(entry, name=f"method {rank}", records=list(map(invented, entry.records)))
            for rank in range(methods)
        ]
        sampling = replace(two.basis.sampling, class_counts=np.bincount(data.y).tolist())
        scaling = Scaling.fit(data.x, data.encoding.numeric)
        model = Classifier(fnn.mlp(*widths[1:]), last, scaling, encoding=data.encoding, **about)
        trajectory = Trajectory(kept, 1, tuple(frames[:-1]), None, np.full(len(kept), -1))
        return replace(
            two,
            entries=tuple(entries),
            basis=replace(two.basis, sampling=sampling),
            data=data,
            summary=data.summary(),
            model=model,
            replays={entry.name: Replay(model, trajectory) for entry in entries},
        )

    return make


@pytest.fixture
def visit(browser, tmp_path):
    """Open a folder's report. It must log nothing, and ask for nothing but itself."""

    def open_report(files, **view):
        path = tmp_path / "report.html"
        path.write_bytes(files["report.html"])
        browser.view(**view)
        browser.driver.get(path.as_uri())
        assert browser.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
        return browser

    browser.logged.clear()
    yield open_report
    assert browser.evaluate("performance.getEntriesByType('resource').map((r) => r.name)") == []
    assert browser.logged == []
