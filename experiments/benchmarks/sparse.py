"""Hinge loss, SGD, batch 1: 10,000 x 45,000 with 0.1% filled, 10 epochs, 16 rates x 4 seeds."""

import numpy as np
from scipy import sparse

from .harness import Work
from .online import with_sgd_classifier
from .task import Task, with_functional_nn

_COLUMNS, _TEST_ROWS = 45_000, 2_000


def task(rows: int = 10_000, batch_size: int = 1) -> Task:
    random = np.random.default_rng(0)
    shape = rows + _TEST_ROWS, _COLUMNS
    x = sparse.random_array(shape, density=0.001, dtype=np.float32, random_state=random).tocsr()
    # scikit-learn takes only 32-bit indices.
    x.indices, x.indptr = x.indices.astype(np.int32), x.indptr.astype(np.int32)
    y = (x @ random.standard_normal(_COLUMNS) > 0).astype(np.int32)
    rates = (batch_size * np.geomspace(1e-3, 1, 16)).tolist()
    return Task(x[:rows], y[:rows], x[rows:], y[rows:], (1,), rates, 4, 10, batch_size)


def ours() -> Work:
    return with_functional_nn(task())


def scikit_learn() -> Work:
    return with_sgd_classifier(task())


def ours_in_batches() -> Work:
    return with_functional_nn(task(batch_size=32))


def ten_times_the_rows() -> Work:
    return with_functional_nn(task(rows=100_000))
