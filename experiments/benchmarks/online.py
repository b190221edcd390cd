"""Hinge loss, SGD, batch 1: 10,000 rows, 10 epochs, 16 rates x 16 seeds."""

import numpy as np

from .harness import Work
from .task import Layers, Task, with_functional_nn, with_plain_jax


def noisy_teacher(rows: int, features: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    x = random.standard_normal((rows, features), np.float32)
    scores = x @ random.standard_normal(features) + 2 * random.standard_normal(rows)
    return x, (scores > 0).astype(np.int32)


def task(columns: int = 56, rows: int = 10_000, seeds: int = 16) -> Task:
    x, y = noisy_teacher(rows + 2_000, columns)
    rates = np.geomspace(1e-4, 1e-1, 16).tolist()
    return Task(x[:rows], y[:rows], x[rows:], y[rows:], (1,), rates, seeds, 10, 1)


def ours(columns: str) -> Work:
    return with_functional_nn(task(int(columns)))


def plain_jax(columns: str) -> Work:
    return with_plain_jax(task(int(columns)))


def scikit_learn(columns: str) -> Work:
    return with_sgd_classifier(task(int(columns)))


def with_sgd_classifier(own: Task) -> Work:
    from sklearn.linear_model import SGDClassifier
    from sklearn.utils.parallel import Parallel, delayed

    def train(rate: float, seed: int) -> Layers:
        how = {"penalty": None, "learning_rate": "constant", "tol": None, "max_iter": own.epochs}
        model = SGDClassifier("hinge", eta0=rate, random_state=seed, **how).fit(own.x, own.y)
        return [(model.coef_, model.intercept_)]

    return lambda: own.judge(Parallel(-1, prefer="threads")(delayed(train)(*r) for r in own.runs))
