"""The runner trains many runs. It batches them, pauses and checkpoints them, and places them."""

import queue
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Generic, Protocol, TypeVar

import jax
import numpy as np

from ..training.history import RunResult
from ..training.trees import concatenated, size_in_bytes
from . import processes
from .planning import Group, Planner, parts
from .spec import RunSpec
from .threads import pool

T = TypeVar("T")
RunId = tuple[str, str]  # A spec's `name`, and its `key` with its `progress`.

_SECONDS_BETWEEN_SAVES = 30
_MOST_PAUSED_BYTES = 1 << 30


class Checkpoints(Protocol[T]):
    """Finished runs, which are not trained again."""

    results: dict[RunId, T]

    def save(self, results: Mapping[RunId, T]) -> None: ...


class Runner(Generic[T]):
    """`run` gives what `summarise` makes of each spec, its result and its share of the seconds.

    A run that is among the `checkpoints` is not trained again, so asking twice costs nothing.
    With `outputs_only`, a run keeps its held-out outputs, and neither losses nor final weights.
    `on_progress` is told what is under way, and the work that has just been done.
    """

    def __init__(
        self,
        summarise: Callable[[RunSpec, RunResult, float], T],
        checkpoints: Checkpoints[T] | None = None,
        on_progress: Callable[[str, float], None] = lambda doing, work: None,
        *,
        outputs_only: bool = False,
    ) -> None:
        self._summarise, self._outputs_only = summarise, outputs_only
        self._checkpoints, self._on_progress = checkpoints, on_progress
        self._planner = Planner(outputs_only)
        self.compile_seconds = self._planner.compile_seconds
        self._paused: dict[RunId, RunResult] = {}

    def run(self, specs: Sequence[RunSpec]) -> list[T]:
        ids = [(spec.name, f"{spec.key} {spec.progress}") for spec in specs]
        known = self._checkpoints.results if self._checkpoints else {}
        results = {number: known[run] for number, run in enumerate(ids) if run in known}
        unsaved, saved_at = dict[RunId, T](), time.monotonic()
        try:
            for finished in self._train(specs, set(range(len(specs))) - set(results)):
                results |= finished
                unsaved |= {ids[number]: result for number, result in finished.items()}
                if self._checkpoints and time.monotonic() - saved_at >= _SECONDS_BETWEEN_SAVES:
                    self._checkpoints.save(unsaved)
                    unsaved, saved_at = {}, time.monotonic()
        finally:  # Ctrl-C keeps what is finished.
            if self._checkpoints:
                self._checkpoints.save(unsaved)
        return [results[number] for number in range(len(specs))]

    def _train(self, specs: Sequence[RunSpec], wanted: set[int]) -> Iterator[dict[int, T]]:
        """Each group goes to a device that has a thread free. Processes take turns at them."""
        paused = {n: run for n in sorted(wanted) if (run := self._paused_before(specs[n]))}
        first_steps = dict.fromkeys(wanted, 0) | {n: int(paused[n].state.step) for n in paused}
        self._paused = {} if specs else self._paused
        self._on_progress("compiling", 0)
        with jax.set_mesh(None):  # Runs are placed here, and not by a mesh that the user has set.
            lists, free_devices = self._planner.plan(specs, first_steps)
        turns = [groups for alike in lists for groups in parts(alike, jax.process_count())]
        threads, free = min(len(free_devices), len(turns)), queue.SimpleQueue[Any]()
        for device in free_devices:
            free.put(device)

        def train(group: Group) -> tuple[RunResult, np.ndarray]:
            device, began, first = free.get(), time.perf_counter(), group.specs[0]
            states = [paused[number].state for number in group.numbers if number in paused]
            try:
                data = self._planner.data_on(device, first)
                with jax.set_mesh(None):
                    result = group.program.run(device, data, group.specs, states)
            finally:
                free.put(device)
            if self._outputs_only and first.progress == 1:
                result = result._replace(params=None, state=None)
            return result, np.array((time.perf_counter() - began) / threads)

        with pool(max(1, threads)) as submit:
            futures = deque(submit(train, processes.own(groups)) for groups in turns)
            for groups in turns:
                self._on_progress(f"training {groups[0].specs[0].name}", 0)
                outcomes = processes.from_each(futures.popleft().result())
                for group, (stacked, seconds) in zip(groups, outcomes, strict=False):
                    share, runs = float(seconds) / len(group.numbers), _unstacked(stacked)
                    yield {
                        number: self._finish(specs[number], paused.pop(number, None), run, share)
                        for number, run in zip(group.numbers, runs, strict=False)
                    }
                    self._on_progress(f"training {group.specs[0].name}", group.work)

    def _paused_before(self, spec: RunSpec) -> RunResult | None:
        """A run that found no room to pause in, or was interrupted, starts again."""
        run = self._paused.get((spec.name, str(spec.key)))
        return run if run and run.state.step < spec.steps(spec.progress) else None

    def _finish(self, spec: RunSpec, before: RunResult | None, run: RunResult, seconds: float) -> T:
        if before is not None:
            run = run._replace(history=concatenated([before.history, run.history]))
        if spec.progress < 1 and size_in_bytes(run) * len(self._paused) < _MOST_PAUSED_BYTES:
            self._paused[spec.name, str(spec.key)] = run
        return self._summarise(spec, run, seconds)


def _unstacked(results: RunResult) -> Iterator[RunResult]:
    leaves, structure = jax.tree.flatten(results)
    return (jax.tree.unflatten(structure, row) for row in zip(*leaves, strict=True))
