"""The online workload at ten times the rows, and at ten times the runs."""

from .harness import Work
from .online import task
from .task import with_functional_nn


def base() -> Work:
    return with_functional_nn(task())


def ten_times_the_rows() -> Work:
    return with_functional_nn(task(rows=100_000))


def ten_times_the_runs() -> Work:
    return with_functional_nn(task(seeds=160))
