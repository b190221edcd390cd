"""`compare` on Fashion-MNIST with `--hidden 128`, in units of one warm `fit` of that network."""

from typing import Any

import numpy as np
import optax

import functional_nn as fnn

from .command import compare
from .harness import Work
from .large_run import task

ONCE = ("ours",)


def one_fit(folder: str) -> Work:
    own, objective = task(folder), fnn.Objective(fnn.mlp(128, 10))
    how = {"optimizer": optax.adam, "learning_rate": 1e-3, "epochs": 10, "batch_size": 128}

    def work() -> Any:
        run = fnn.fit(objective, (own.x, own.y), **how)
        return lambda: {"accuracy": float(np.mean(run.predict(own.test_x) == own.test_y))}

    return work


def ours(folder: str) -> Work:
    return lambda: compare(folder, "--hidden", "128")
