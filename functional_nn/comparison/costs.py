"""What one step of a method costs: its arithmetic, its memory, and its time in a run by itself."""

import time
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..objective import Batch
from ..parallel import processes
from ..precision import float_type, local_precision
from ..sparse.dense_code import sparsely
from ..tracing.flops import count_flops
from ..tracing.memory import peak_bytes
from ..training.calling import Caller
from ..training.learner import Learner
from ..training.loop import Loop
from .task import InputSpec, Task

_LEAST_SECONDS, _TIMINGS = 0.1, 3


class StepCost(NamedTuple):
    flops: int
    memory: int  # In bytes.


def cost_of_step(learner: Learner, task: Task, inputs: InputSpec) -> StepCost:
    """Columns that are only padding do not count, and nor does a loss that is only recorded."""
    rows = len(task.folds[0].training)
    size, learner = min(learner.batch_size or rows, rows), learner.for_rows(rows).ending_at(1)
    x: Any = jax.ShapeDtypeStruct((size, *task.unpadded(inputs).shape), inputs.dtype)
    y: Any = np.zeros(size, np.int32) if task.classes else np.zeros((size, 1), float_type())
    batch = Batch(x, y, np.ones(size, float_type()))
    table = task.examples(inputs).x if task.is_sparse else None

    def step(state: Any, batch: Batch) -> Any:
        if table is not None:
            batch = batch._replace(x=table.batch(jnp.arange(size), batch.weight > 0))
        return sparsely(learner.step, state, batch)[0]

    trace = jax.make_jaxpr(step)(jax.eval_shape(learner.init, np.uint32(0), batch), batch)
    return StepCost(count_flops(trace), peak_bytes(trace))


def seconds_of_step(learner: Learner, task: Task, inputs: InputSpec) -> float:
    """The least of a few timings of one compiled run. Nothing else may train meanwhile."""
    inputs = task.unpadded(inputs)
    split, seconds, steps = task.split(inputs, 0, None, 0), list[float](), 16
    caller = Caller(learner.for_rows(len(split.training.rows)), outputs_only=True)
    loop = Loop.of(caller, task.examples(inputs))
    with local_precision(), jax.set_mesh(None):
        state = loop.start(split)
        loop.train(state, split, range(1), 1)  # This call compiles.
        while len(seconds) < _TIMINGS:
            began = time.perf_counter()
            loop.train(state, split, range(steps), steps)
            if (taken := time.perf_counter() - began) < _LEAST_SECONDS and not seconds:
                steps *= 4
            else:
                seconds.append(taken / steps)
    return processes.least(min(seconds))
