"""The folds, the task and the scorer: for a table, a sequence of tasks, or a stream."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..continual import Tasks
from ..data import Dataset
from ..errors import InputError
from ..sparse.matrices import is_sparse
from . import prequential, remarks
from .in_sequence import SequenceScorer, TaskSequence, splits_of_tasks
from .method import Method
from .metrics import Metric
from .options import Options
from .prequential import Stream, StreamScorer
from .scoring import Scorer
from .splits import Splits, splits_for
from .strategies import choose_strategy
from .task import Task


def setup_for(
    data: Dataset | Tasks, metric: Metric, asked: Options, methods: Sequence[Method]
) -> tuple[Splits, Task, Scorer]:
    is_stream = asked.split == prequential.KIND
    rates = asked.learning_rates or ()
    is_tuned = len(rates) != 1 or bool(asked.tune) or any(method.tune for method in methods)
    if isinstance(data, Tasks):
        if is_stream:
            raise InputError("Tasks are tested on held-out rows, so choose another split.")
        splits = splits_of_tasks(data, asked, is_tuned)
        sequence = TaskSequence(data, metric, splits, asked)
        return splits, sequence, SequenceScorer(sequence, splits.tested, splits.parts)
    if is_stream:
        splits = prequential.splits_in_order(data, is_tuned, asked.batch_size)
    else:
        splits = splits_for(data, choose_strategy(data, asked.split or None), asked)
    kind = partial(Stream, batch_size=asked.batch_size) if is_stream else Task
    task = kind(
        *(data.x, data.y, len(data.classes), metric, splits.folds),
        known=np.arange(len(data.y) - data.test_rows),
        # A sparse stream's columns are only scaled down.
        numeric=data.encoding.numeric & (not (is_stream and is_sparse(data.x))),
        shape=data.shape,
        seed=asked.seed,
        standardise=asked.standardise,
    )
    wild = np.intersect1d(remarks.wild_targets(data), splits.tested)
    scoring = task, splits.tested, splits.parts, wild, splits.kind == "forward"
    return splits, task, (StreamScorer if is_stream else Scorer)(*scoring)
