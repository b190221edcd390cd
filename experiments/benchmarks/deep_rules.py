"""The three rules of `three_rules` on a convolutional network, and on a transformer.

The first has two stages of 8 and 16 channels, on 10,000 images of Fashion-MNIST in batches of 64.
The second is that of the study, on MNIST-1D in batches of 32. Both sides have Adam and 10 epochs,
choose among eight rates on a fifth of the rows, and then test three seeds.
"""

from functools import partial
from typing import Any

import numpy as np

from .convolutions import images
from .harness import Work
from .three_rules import EPOCHS, RATES, RULES, tune_then_test

ONCE = ("ours", "torch_processes")
_SEEDS, _IMAGES = 3, 10_000
_BATCH_SIZES = {"cnn": 64, "transformer": 32}


def _rows(name: str, folder: str) -> list[np.ndarray]:
    """Training inputs and labels, and those to test on."""
    if name == "cnn":
        return [part[:_IMAGES] for part in images(folder)]
    from functional_nn import data

    table = data.load("mnist1d")
    x, y = (np.split(a, [-table.test_rows]) for a in (np.float32(table.x)[..., None], table.y))
    return [x[0], y[0], x[1], y[1]]


def ours(name: str, folder: str = "") -> Work:
    import functional_nn as fnn
    from experiments.studies.transformer import MODEL

    x, y, *test = _rows(name, folder)
    data = fnn.data.load((x, y), test=tuple(test))
    how: dict[str, Any] = (
        {"model": name, "activation": "relu"} if name == "cnn" else {"model": MODEL}
    )
    how |= {"seeds": _SEEDS, "epochs": EPOCHS, "batch_size": _BATCH_SIZES[name], "repeats": 1}

    def work() -> Any:
        found = fnn.compare(data, rules=RULES, learning_rates=RATES, **how)
        return lambda: {name: found.to_frame().loc[name, "accuracy"] for name in RULES}

    return work


def torch_processes(name: str, folder: str = "") -> Work:
    """A run on each core."""
    from .torch_rules import accuracy

    x, y, test_x, test_y = _rows(name, folder)
    mean, scale = x.mean(axis=0), 2 * x.std(axis=0).max()
    rows = (x - mean) / scale, y, (test_x - mean) / scale, test_y
    return tune_then_test(partial(accuracy, name, _BATCH_SIZES[name]), rows, _SEEDS, processes=-1)
