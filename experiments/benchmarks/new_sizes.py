"""Predicting for 40 numbers of rows, from 1 to 5,000, that no earlier call has had."""

import itertools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import functional_nn as fnn

from .harness import Work
from .small_networks import task


def _timed(predict: Callable[[np.ndarray], Any]) -> Work:
    own, calls = task(), itertools.count()
    x, sizes = np.resize(own.test_x, (6000, 64)), np.geomspace(1, 5000, 40).astype(int)

    def work() -> Any:
        for size in sizes + 7 * next(calls):
            np.asarray(predict(x[:size]))
        return lambda: {"accuracy": float(np.mean(predict(own.test_x) == own.test_y))}

    return work


def _run() -> Any:
    return fnn.fit(fnn.Objective(fnn.mlp(32, 10)), task()[:2], learning_rate=0.3, epochs=30)


def ours() -> Work:
    return _timed(_run().predict)


def estimator() -> Work:
    from functional_nn.sklearn import RuleClassifier

    return _timed(RuleClassifier(hidden=32, learning_rate=3e-3).fit(*task()[:2]).predict)


def plain_jax() -> Work:
    params, objective = _run().params, fnn.Objective(fnn.mlp(32, 10))
    return _timed(jax.jit(lambda x: objective.scores(params, x).argmax(axis=1)))


def scikit_learn() -> Work:
    from sklearn.neural_network import MLPClassifier

    return _timed(MLPClassifier(32, "tanh", tol=1e-2).fit(*task()[:2]).predict)
