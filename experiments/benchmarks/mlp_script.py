"""`compare digits --hidden 16,16 --repeats 1`, as one writes it with scikit-learn.

It has the same five folds, eight rates chosen on a fifth of the training rows, and 56 epochs.
"""

import json
import warnings

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.utils.parallel import Parallel, delayed

RATES = (0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3)
EPOCHS = 56


def score(x: np.ndarray, y: np.ndarray, rate: float, seen: np.ndarray, held: np.ndarray) -> float:
    x = np.float32((x - x[seen].mean(axis=0)) / (2 * x[seen].std(axis=0).max()))
    how = {"alpha": 0, "batch_size": 32, "max_iter": EPOCHS, "n_iter_no_change": EPOCHS}
    model = MLPClassifier((16, 16), "tanh", learning_rate_init=rate, random_state=0, **how)
    with warnings.catch_warnings(action="ignore"):  # that it used all its epochs
        return model.fit(x[seen], y[seen]).score(x[held], y[held])


if __name__ == "__main__":
    x, y = load_digits(return_X_y=True)
    folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(x, y))
    inner = [train_test_split(r, test_size=0.2, stratify=y[r], random_state=0) for r, _ in folds]
    # Its loop holds the interpreter, so it runs in processes. Forked ones import nothing again.
    with Parallel(-1, backend="multiprocessing") as pool:
        grid = pool(delayed(score)(x, y, rate, *rows) for rows in inner for rate in RATES)
        best = np.take(RATES, np.reshape(grid, (len(folds), -1)).argmax(axis=1))
        scores = pool(delayed(score)(x, y, r, *rows) for r, rows in zip(best, folds, strict=True))
    print(json.dumps({"results": [{"accuracy": np.mean(scores)}]}))
