"""Reading, `separate`, a saved model's `predict`, the report and `watch`, on a random table.

It has 30 columns of numbers and one of categories, and a plane separates its two classes.
"""

import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import functional_nn as fnn

from .harness import Work

_scratch = cache(tempfile.TemporaryDirectory)


def _table(rows: str) -> str:
    random, path = np.random.default_rng(1), Path(_scratch().name, "table.csv")
    x = random.standard_normal((int(rows), 30)).round(3)
    scores = x @ random.standard_normal(30)
    frame = pd.DataFrame(x).add_prefix("x").assign(kind=random.choice(list("abcde"), len(x)))
    frame.assign(label=np.where(scores > 0, "yes", "no"))[abs(scores) > 0.1].to_csv(
        path, index=False
    )
    return str(path)


def _timed(call: Callable[[], Any]) -> Work:
    def work() -> Any:
        call()
        return dict

    return work


def _comparison(path: str) -> Any:
    return fnn.compare(path, rules="logistic", learning_rates=0.1, epochs=2, folds=2, repeats=1)


def reading(rows: str) -> Work:
    path = _table(rows)
    return _timed(lambda: fnn.data.load(path))


def pandas_reading(rows: str) -> Work:
    path = _table(rows)
    return _timed(lambda: pd.get_dummies(pd.read_csv(path), columns=["kind"]))


def predict(rows: str) -> Work:
    model = _comparison(path := _table(rows)).model
    return _timed(lambda: model.predict(path))


def separate(rows: str) -> Work:
    table = fnn.data.load(_table(rows))
    return _timed(lambda: fnn.geometry.separate(table.x, table.y))


def hard_margin_svc(rows: str) -> Work:
    from sklearn.svm import SVC

    table = fnn.data.load(_table(rows))
    return _timed(lambda: SVC(kernel="linear", C=1e6).fit(table.x, table.y))


def report(rows: str) -> Work:
    from functional_nn.report import comparison_files

    found = _comparison(_table(rows))
    return _timed(lambda: comparison_files(found, True))


def watch(rows: str) -> Work:
    table, neuron = fnn.data.load(_table(rows)), fnn.Objective(fnn.linear())
    run = fnn.fit(neuron, (table.x, table.y), epochs=5)
    return _timed(lambda: fnn.watch(run, (table.x, table.y)))
