"""Hebbian layers, trained on digits without labels and then read out.

Each seed has its own stratified 80/20 split. A layer trains for 50 epochs on centred pixels, and
logistic regression then reads its outputs. A floor only shows that a rule has not broken.
"""

from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import functional_nn as fnn
from functional_nn import rules

from .study import Finding, command_line, dot_plot, report


class Case(NamedTuple):
    rule: rules.Rule
    layer: fnn.Sequential
    training: dict[str, Any]
    floor: float  # For the mean test accuracy, in percent.


RELU = fnn.Sequential([fnn.linear(16), jax.nn.relu])
PLAIN = {"learning_rate": 0.05}
FALLING = {"optimizer": optax.adam, "learning_rate": 0.1, "schedule": "cosine"}
CASES = {
    # Its neurons all find one component, and the readout lives on the chance differences left.
    "oja": Case(rules.Oja(), fnn.linear(8), PLAIN, 38.8),
    "sanger": Case(rules.Sanger(), fnn.linear(8), PLAIN, 87.1),
    "krotov-hopfield": Case(rules.KrotovHopfield(), RELU, FALLING, 91.3),
    "the same, delta 0": Case(rules.KrotovHopfield(0.0), RELU, FALLING, 92.4),
}


def accuracy(case: Case, seed: int) -> float:
    x, y = load_digits(return_X_y=True)
    x, test_x, y, test_y = train_test_split(x / 16, y, test_size=0.2, stratify=y, random_state=seed)
    x, test_x = x - x.mean(axis=0), test_x - x.mean(axis=0)
    how = {"epochs": 50, "batch_size": 32, "seed": seed}
    layer = fnn.fit(fnn.Objective(case.layer), (x, None), rule=case.rule, **case.training, **how)

    features, test_features = layer.scores(x), layer.scores(test_x)
    mean, deviation = features.mean(axis=0), features.std(axis=0) + 1e-8
    training = (features - mean) / deviation, y
    how |= {"optimizer": optax.adam, "learning_rate": 0.01}
    readout = fnn.fit(fnn.Objective(fnn.linear(10)), training, **how)
    return 100 * float(np.mean(readout.predict((test_features - mean) / deviation) == test_y))


def main() -> None:
    arguments = command_line("hebbian", __doc__, seeds=5)
    seeds = range(arguments.seeds)
    findings = [
        Finding(name, [accuracy(case, s) for s in seeds], case.floor, low=case.floor)
        for name, case in CASES.items()
    ]
    report(arguments, findings, dot_plot(findings, "Test accuracy (%)", "floor"))


if __name__ == "__main__":
    main()
