from pathlib import Path

import numpy as np
import pytest

import functional_nn as fnn
from functional_nn.parallel import program

MAPS = Path("/proc/self/maps")


@pytest.mark.slow
@pytest.mark.skipif(not MAPS.exists(), reason="Only Linux lists a process's memory maps.")
def test_many_jobs_in_one_process_do_not_use_up_its_memory_maps(monkeypatch):
    monkeypatch.setattr(program, "_MOST_KEPT_PROGRAMS", 0)
    counts = []
    for columns in range(3, 8):
        x = np.random.default_rng(0).normal(size=(20, columns))
        fnn.sweep(fnn.Objective(fnn.mlp(3, 1)), (x, x[:, 0] > 0), learning_rates=[0.1], epochs=1)
        counts.append(len(MAPS.read_text().splitlines()))
    assert counts[-1] - counts[1] < 100  # A sweep that is kept adds over that many.
