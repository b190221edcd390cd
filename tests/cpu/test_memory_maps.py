from functools import partial
from pathlib import Path

import numpy as np
import pytest

import functional_nn as fnn
from functional_nn.cpu import memory_maps

MAPS = Path("/proc/self/maps")


@pytest.mark.slow
@pytest.mark.skipif(not MAPS.exists(), reason="Only Linux lists a process's memory maps.")
@pytest.mark.parametrize("train", [fnn.fit, partial(fnn.sweep, learning_rates=[0.1])])
def test_many_shapes_in_one_process_do_not_use_up_its_memory_maps(monkeypatch, train):
    monkeypatch.setattr(memory_maps, "_MOST_MAPS", 0)
    monkeypatch.setattr("functional_nn.parallel.program._memory_use", lambda executable: None)
    counts = []
    for columns in range(3, 8):
        x = np.random.default_rng(0).normal(size=(20, columns))
        train(fnn.Objective(fnn.mlp(3, 1)), (x, x[:, 0] > 0), epochs=1)
        counts.append(len(MAPS.read_text().splitlines()))
    assert counts[-1] - counts[1] < 100  # Each that is kept adds over that many.
