"""Calling the functions of the training loop under `jit`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..cpu.options import CompilerOptions
from ..objective import Objective
from ..rules.rule import predicts_itself
from .advance import advance, compiler_options
from .batches import order_rows
from .compiling import NEEDS_VALUE, Partitioned, after_call, is_traced, jitted, partition
from .evaluation import Observer, evaluate, observe
from .learner import Learner
from .starting import draw_params

Function = Callable[..., Any]


class Caller:
    """Supplies each function's first argument, which holds the code and so keys its program.

    A function gets only what it needs of the learner, so that other learners can use its program.
    With `outputs_only`, a run keeps the model's outputs for the held-out rows, and no losses or
    counts. Learners that differ in their loss then share their scoring too.
    """

    def __init__(
        self,
        learner: Learner,
        observer: Observer | None = None,
        outputs_only: bool = False,
        traces_floats: bool = True,
    ) -> None:
        self.learner, self.observer, self.outputs_only = learner, observer, outputs_only
        objective = learner.objective
        if outputs_only:
            objective = Objective(objective.model, heads=objective.heads)
        predictor = Learner(objective, learner.rule if predicts_itself(learner.rule) else None)
        self._of_any_length = replace(learner, epochs=1)
        self._needs: dict[Function, Any] = {
            order_rows: (learner.batch_size, learner.shuffle),
            draw_params: predictor,
            evaluate: predictor,
            observe: (self._of_any_length, observer),
        }
        self._traces_floats = traces_floats
        self._partitions: dict[int, Partitioned[Any]] = {}
        self.has_traced = False  # Whether anything was new to JAX, and so is yet to be compiled.

    def first_argument(self, function: Function) -> Partitioned[Any]:
        """It is partitioned once, since finding all the code that it reaches takes a while."""
        needed = self._needs.get(function, self._of_any_length)
        if id(needed) not in self._partitions:
            self._partitions[id(needed)] = partition(needed, self._traces_floats)
        return self._partitions[id(needed)]

    @property
    def is_traced(self) -> bool:
        """Whether a setting is traced, or something that the code closes over."""
        code = self.first_argument(advance if self.observer is None else observe)
        return is_traced(code) or code.static.fingerprint.has_tracer

    def call(self, function: Function, *arrays: Any) -> Any:
        return self._apply(jitted(function, options_for(function, arrays)), function, arrays)

    def lower(self, function: Function, *arrays: Any) -> Any:
        return self._apply(jitted(function, options_for(function, arrays)).lower, function, arrays)

    def shapes(self, function: Function, *arrays: Any) -> Any:
        return self._apply(jitted(function).eval_shape, function, arrays)

    def _apply(self, how: Function, function: Function, arrays: tuple[Any, ...]) -> Any:
        try:
            result = how(self.first_argument(function), *arrays)
        except NEEDS_VALUE:  # Some code tests a float in Python, so floats become constants.
            self._traces_floats = False
            self._partitions.clear()
            result = how(self.first_argument(function), *arrays)
        self.note_traces()
        return result

    def note_traces(self) -> None:
        self.has_traced |= after_call(*self._partitions.values())


def options_for(function: Function, arrays: tuple[Any, ...]) -> CompilerOptions:
    """The compiler's options for one call. JAX takes none inside another transformation."""
    if function is not advance or is_traced(arrays[0].step):
        return ()
    return compiler_options(*arrays[:2])
