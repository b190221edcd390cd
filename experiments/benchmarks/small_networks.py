"""Digits, 64-32-10, Adam, batch 32, 20 epochs, 8 rates x 8 seeds."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.utils.parallel import Parallel, delayed

from .harness import Work
from .task import Layers, Task, with_functional_nn, with_plain_jax


def task() -> Task:
    pixels, labels = load_digits(return_X_y=True)
    x, test_x, y, test_y = train_test_split(
        np.float32(pixels / 16), labels, test_size=0.2, stratify=labels, random_state=0
    )
    return Task(x, y, test_x, test_y, (32, 10), np.geomspace(3e-4, 3e-2, 8).tolist(), 8, 20, 32)


def ours() -> Work:
    return with_functional_nn(task())


def plain_jax() -> Work:
    return with_plain_jax(task())


def _in_a_process_per_core(train: Callable[[Task, float, int], Layers]) -> Work:
    """These loops hold the interpreter's lock, so threads would share one core."""
    own = task()
    return lambda: own.judge(Parallel(-1)(delayed(train)(own, *run) for run in own.runs))


def _train_mlp_classifier(own: Task, rate: float, seed: int) -> Layers:
    model = MLPClassifier(
        own.widths[:-1],
        alpha=0,
        batch_size=own.batch_size,
        learning_rate_init=rate,
        max_iter=own.epochs,
        n_iter_no_change=own.epochs,
        random_state=seed,
    )
    with warnings.catch_warnings(action="ignore"):  # that it used all its epochs
        model.fit(own.x, own.y)
    return [(w.T, b) for w, b in zip(model.coefs_, model.intercepts_, strict=True)]


def scikit_learn() -> Work:
    return _in_a_process_per_core(_train_mlp_classifier)


def torch_loop() -> Work:
    from .with_torch import train_one

    return _in_a_process_per_core(train_one)


def torch_vmap() -> Work:
    from .with_torch import train_stacked

    own = task()
    return lambda: own.judge_stacked(train_stacked(own))
