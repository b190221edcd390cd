"""The order of the rows. A script that repeats a run holds a copy of this function."""

import numpy as np


def rows_between(first: int, last: int, count: int, batch_size: int, seed: int) -> np.ndarray:
    """Which of `count` rows each of these steps takes. Every pass has its own random order."""
    passes, places = np.divmod(np.arange(first * batch_size, last * batch_size), count)
    rows = np.zeros_like(places)
    for number in np.unique(passes):
        order = np.random.default_rng([seed, number]).permutation(count)
        rows[passes == number] = order[places[passes == number]]
    return rows.reshape(last - first, batch_size)
