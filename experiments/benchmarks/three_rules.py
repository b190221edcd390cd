"""Three rules on Fashion-MNIST, 784-256-10: eight rates, then five seeds on its own test set.

Both sides have tanh, Adam, batches of 128 and 10 epochs, and choose on a fifth of the rows.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .harness import Work
from .large_run import task

ONCE = ("ours", "torch_loop", "torch_processes")
RULES = ("backprop", "feedback-alignment", "sign-symmetry")
RATES = (0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3)
SEEDS, EPOCHS, BATCH_SIZE, HIDDEN = 5, 10, 128, 256


def ours(folder: str) -> Work:
    import functional_nn as fnn

    data = fnn.data.load(folder)
    how = {"seeds": SEEDS, "epochs": EPOCHS, "batch_size": BATCH_SIZE, "learning_rates": RATES}

    def work() -> Any:
        found = fnn.compare(data, rules=RULES, hidden=HIDDEN, **how)
        return lambda: {name: found.to_frame().loc[name, "accuracy"] for name in RULES}

    return work


def _torch_accuracy(rule: str, rate: float, seed: int, *rows: np.ndarray) -> float:
    import torch
    from torch import nn

    torch.manual_seed(seed)
    x, y, held_x, held_y = map(torch.from_numpy, rows)
    hidden, output = nn.Linear(x.shape[1], HIDDEN), nn.Linear(HIDDEN, 10)
    fixed = torch.empty_like(output.weight)
    for weights in (hidden.weight, output.weight, fixed):
        nn.init.xavier_uniform_(weights)
    optimizer = torch.optim.Adam([*hidden.parameters(), *output.parameters()], rate, fused=True)

    def scores(inputs: torch.Tensor) -> torch.Tensor:
        h = torch.tanh(hidden(inputs))
        if rule == "backprop":
            return output(h)
        back = fixed if rule == "feedback-alignment" else output.weight.detach().sign() * 0.1
        return output(h.detach()) + (h - h.detach()) @ back.T

    for _ in range(EPOCHS):
        for batch in torch.randperm(len(x)).split(BATCH_SIZE):
            optimizer.zero_grad()
            nn.functional.cross_entropy(scores(x[batch]), y[batch]).backward()
            optimizer.step()
    with torch.no_grad():
        return (scores(held_x).argmax(dim=1) == held_y).float().mean().item()


def torch_loop(folder: str) -> Work:
    """One run after another, each on all cores."""
    return _with_torch(folder, processes=1)


def torch_processes(folder: str) -> Work:
    """A run on each core."""
    return _with_torch(folder, processes=-1)


def _with_torch(folder: str, processes: int) -> Work:
    own = task(folder)
    mean, scale = own.x.mean(axis=0), 2 * own.x.std(axis=0).max()
    x, test_x = ((images - mean) / scale for images in (own.x, own.test_x))
    rows = x, own.y.astype(np.int64), test_x, own.test_y.astype(np.int64)
    return tune_then_test(_torch_accuracy, rows, SEEDS, processes)


def tune_then_test(
    accuracy: Callable[..., float], rows: tuple[np.ndarray, ...], seeds: int, processes: int
) -> Work:
    """`accuracy` takes a rule, a rate, a seed, and then `rows` to train on and to score."""
    from joblib import Parallel, delayed

    x, y, train = *rows[:2], delayed(accuracy)
    held, seen = np.split(np.random.default_rng(0).permutation(len(x)), [len(x) // 5])
    tuning = x[seen], y[seen], x[held], y[held]

    def work() -> Any:
        with Parallel(processes, mmap_mode="c") as parallel:
            grid = parallel(train(rule, rate, 0, *tuning) for rule in RULES for rate in RATES)
            best = np.take(RATES, np.reshape(grid, (len(RULES), -1)).argmax(axis=1))
            runs = [
                (*pair, seed) for pair in zip(RULES, best, strict=True) for seed in range(seeds)
            ]
            scores = parallel(train(*run, *rows) for run in runs)
        return lambda: dict(zip(RULES, np.reshape(scores, (len(RULES), -1)).mean(1), strict=True))

    return work
