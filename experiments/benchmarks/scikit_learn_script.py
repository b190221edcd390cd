"""`compare`'s protocol for a small table, as one writes it with scikit-learn.

It has the same 5 x 5 stratified folds, eight rates chosen on a fifth of the training rows, and as
many epochs. Modified Huber stands in for the sigmoid delta rule, which scikit-learn lacks. It makes
no curves or figures. It has two forms: `by_hand` scales each fold once in NumPy and runs on
threads, and `grid_search` is the usual `GridSearchCV` over a pipeline.
"""

import csv
import json
import math
import sys
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import (
    GridSearchCV,
    RepeatedStratifiedKFold,
    StratifiedShuffleSplit,
    train_test_split,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.parallel import Parallel, delayed

RATES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
LOSSES = ("perceptron", "squared_error", "modified_huber", "log_loss", "hinge")
RULES: list[dict[str, Any]] = [{"loss": loss} for loss in LOSSES]
RULES.append({"loss": "perceptron", "average": True})


Rows = tuple[np.ndarray, ...]


def scaler() -> ColumnTransformer:
    numbers = StandardScaler(), make_column_selector(dtype_exclude=bool)
    return make_column_transformer(numbers, remainder="passthrough")


def model(rule: dict[str, Any], rows: int, rate: float = 1) -> SGDClassifier:
    epochs = math.ceil(1000 / math.ceil(rows / 32))
    how = {"penalty": None, "learning_rate": "constant", "tol": None, "max_iter": epochs}
    return SGDClassifier(eta0=rate, random_state=0, **how, **rule)


def scaled_by(x: Any, seen: np.ndarray) -> Any:
    if not isinstance(x, pd.DataFrame):  # Words stay as they are.
        return x
    values, is_number = x.to_numpy(float), (x.dtypes != "bool").to_numpy()
    mean, deviation = values[seen].mean(axis=0), values[seen].std(axis=0)
    return np.where(is_number, (values - mean) / np.where(deviation, deviation, 1), values)


def by_hand(x: Any, y: np.ndarray, train: np.ndarray, test: np.ndarray) -> list[float]:
    def split(seen: np.ndarray, held: np.ndarray) -> Rows:
        scaled = scaled_by(x, seen)
        return scaled[seen], y[seen], scaled[held], y[held]

    def score(rule: dict[str, Any], rate: float, rows: Rows) -> float:
        try:
            return model(rule, len(train), rate).fit(*rows[:2]).score(*rows[2:])
        except ValueError:  # it overflowed
            return 0

    tuning = split(*train_test_split(train, test_size=0.2, stratify=y[train], random_state=0))
    final = split(train, test)
    return [score(r, max(RATES, key=lambda rate: score(r, rate, tuning)), final) for r in RULES]


def grid_search(x: pd.DataFrame, y: np.ndarray, train: np.ndarray, test: np.ndarray) -> list[float]:
    def score(rule: dict[str, Any]) -> float:
        search = GridSearchCV(
            make_pipeline(scaler(), model(rule, len(train))),
            {"sgdclassifier__eta0": RATES},
            cv=StratifiedShuffleSplit(1, test_size=0.2, random_state=0),
            error_score=0,
        )
        return search.fit(x.iloc[train], y[train]).score(x.iloc[test], y[test])

    return list(map(score, RULES))


def read(path: str) -> tuple[Any, np.ndarray]:
    """A file with tabs holds a text and a label in each row, under a header."""
    if path.endswith(".tsv"):
        texts, labels = pd.read_csv(path, sep="\t", quoting=csv.QUOTE_NONE).to_numpy().T
        return CountVectorizer(binary=True, dtype=float).fit_transform(texts), labels.astype(int)
    table = pd.read_csv(path, header=None).rename(columns=str)
    return pd.get_dummies(table.iloc[:, :-1]), table.iloc[:, -1].to_numpy()


if __name__ == "__main__":
    fold = {"by_hand": by_hand, "grid_search": grid_search}[sys.argv[2]]
    x, y = read(sys.argv[1])
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=5, random_state=0).split(x, y)
    # SGDClassifier trains without the interpreter, and pipelines over data frames need it.
    pool = Parallel(-1, prefer="threads" if fold is by_hand else "processes")
    scores = pool(delayed(fold)(x, y, *rows) for rows in folds)
    print(json.dumps({"results": [{"accuracy": mean} for mean in np.mean(scores, axis=0)]}))
