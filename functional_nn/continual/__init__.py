"""Sequences of tasks, for `compare` to train on one after another."""

from .ending import end_task
from .tasks import Tasks, permuted, sequence, split

__all__ = ["Tasks", "end_task", "permuted", "sequence", "split"]
