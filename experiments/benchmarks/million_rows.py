"""The whole `compare` command on a CSV file of 1,000,000 x 50."""

import tempfile
from pathlib import Path

import numpy as np

from .command import compare
from .harness import Work
from .online import noisy_teacher

ONCE = ("ours",)


def ours() -> Work:
    folder = tempfile.TemporaryDirectory()
    rows = np.column_stack(noisy_teacher(1_000_000, 50))
    np.savetxt(Path(folder.name, "million.csv"), rows, fmt="%.6g", delimiter=",")
    return lambda: compare(str(Path(folder.name, "million.csv")))
