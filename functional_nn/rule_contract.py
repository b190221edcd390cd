"""`check_rule` holds a rule to what training assumes of every rule."""

import tempfile
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import jax
import numpy as np

from .errors import InputError, unknown
from .losses import squared_error
from .models import Model, mlp
from .objective import Batch, Objective
from .parallel.devices import in_float64
from .rules.rule import Info, RuleLike, as_rule
from .rules.structure import graph_of, in_training
from .training.compiling import compiled, shapes
from .training.key_data import as_key_data
from .training.learner import Learner, draw
from .training.overrides import settings_of, with_settings
from .training.state import State, restore

_ROWS = 12
_RATES = 0.1, 0.01, 1.0, 0.001


def check_rule(
    rule: RuleLike,
    model: Model | None = None,
    shape: tuple[int, ...] = (4,),
    *,
    skip: Iterable[str] = (),
) -> None:
    """Run a rule through the checks that the built-in ones pass, on a small made-up task.

    - "shapes": a step keeps the shapes and types of the state.
    - "compiles": a compiled step equals one that is not, so the rule is pure.
    - "padding": rows of weight 0 change nothing.
    - "weights": the update is a weighted mean over the rows. That of sign descent is not.
    - "resumes": a state that is saved and opened goes on as it would have.
    - "maps": a step works under `jax.vmap`, as in `sweep` and `compare`.
    - "declares": it takes float targets unless it `needs_classes`, and its `tunable` values work.
    - "learns": under SGD at some rate, 200 steps take a fifth off the loss.

    Args:
        rule: a rule, or a function `(key, objective, params, batch) -> grads`.
        model: one that the rule trains, with an output for each class or one for two; by default
            `mlp(4, 4, 3)`.
        shape: of an example.
        skip: the names of checks that the rule is meant to fail.

    Returns:
        Nothing. It raises an `AssertionError` that names each check that failed.

    Example:
        >>> def forgets_padding(key, objective, params, batch):
        ...     loss = lambda p: objective.losses(objective.scores(p, batch.x), batch.y).mean()
        ...     return jax.grad(loss)(params)
        >>> fnn.check_rule(forgets_padding)
        Traceback (most recent call last):
        AssertionError: The rule fails "padding": rows of weight 0 changed the step. ...
    """
    skipped = {skip} if isinstance(skip, str) else set(skip)
    for name in skipped - _CHECKS.keys():
        raise unknown("check", name, _CHECKS)
    with in_float64():
        trial = _Trial(rule, mlp(4, 4, 3) if model is None else model, shape)
        failed = [n for n, (holds, _) in _CHECKS.items() if n not in skipped and not holds(trial)]
    if failed:
        raise AssertionError(" ".join(f'The rule fails "{n}": {_CHECKS[n][1]}' for n in failed))


def _agree(first: Any, second: Any) -> bool:
    pairs = zip(*(jax.tree.leaves(as_key_data(tree)) for tree in (first, second)), strict=True)
    return all(np.allclose(a, b, rtol=1e-8, atol=1e-10) for a, b in pairs)


class _Trial:
    def __init__(self, rule: RuleLike, model: Model, shape: tuple[int, ...]) -> None:
        objective, random = Objective(model), np.random.default_rng(0)
        self.learner = Learner(objective, rule, learning_rate=_RATES[0]).checked()
        x = random.normal(0, 0.3, (_ROWS, *shape))
        params = compiled(draw, objective.model, np.uint32(0), x[0])
        self.outputs = jax.eval_shape(objective.scores, params, x).shape[1:]
        classes = max(2, self.outputs[-1])
        y = np.arange(_ROWS) * classes // _ROWS
        x += random.normal(size=(classes, *shape))[y]
        y = np.broadcast_to(y, (*self.outputs[:-1][::-1], _ROWS)).T
        # A model that starts out right by luck would leave a rule nothing to learn.
        batches = [Batch(x, (y + shift) % classes, np.ones(_ROWS)) for shift in (0, 1)]
        self.batch = max(
            batches, key=lambda b: float(compiled(Objective.value, objective, params, b))
        )
        self.start = compiled(Learner.init, self.learner, np.uint32(0), self.batch)

    def step(self, state: State, batch: Batch, rate: float = _RATES[0]) -> tuple[State, Info]:
        return compiled(Learner.step, replace(self.learner, learning_rate=rate), state, batch)

    @cached_property
    def after(self) -> State:
        return self.step(self.start, self.batch)[0]

    def keeps_shapes(self) -> bool:
        def described(state: State) -> Any:
            return jax.tree.map(lambda leaf: (leaf.shape, leaf.dtype), state)

        return bool(described(self.start) == described(self.after))

    def compiles(self) -> bool:
        with jax.disable_jit():
            return _agree(self.learner.step(self.start, self.batch)[0], self.after)

    def ignores_padding(self) -> bool:
        is_real = np.arange(_ROWS) < 7
        padded = self.batch._replace(weight=is_real.astype(float))
        x, y = padded.x.copy(), padded.y.copy()
        x[~is_real], y[~is_real] = 50, y[0]
        steps = (self.step(self.after, batch) for batch in (padded, padded._replace(x=x, y=y)))
        return _agree(*steps)

    def weighs_rows(self) -> bool:
        objective = in_training(self.learner.objective, self.batch)
        if graph_of(objective, self.start.params, self.batch.x).mixes_rows:
            return True  # Under batch statistics no row has an update of its own.
        if as_rule(self.learner.rule).is_preconditioned:
            return True  # Nor has it one under the curvature of all rows.
        first = (np.arange(_ROWS) < _ROWS // 2).astype(float)
        both, *halves = (
            self.step(self.start, self.batch._replace(weight=weight))[0].params
            for weight in (1.5 * first + 0.5 * (1 - first), first, 1 - first)
        )
        return _agree(both, jax.tree.map(lambda a, b: 0.75 * a + 0.25 * b, *halves))

    def resumes(self) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            self.after.save(path := Path(folder, "state.safetensors"))
            opened = restore(path, as_key_data(self.after), {}, None)
        return _agree(self.step(opened, self.batch), self.step(self.after, self.batch))

    def maps(self) -> bool:
        def at_rate(rate: Any) -> Any:
            return replace(self.learner, learning_rate=rate).step(self.start, self.batch)

        try:
            jax.eval_shape(jax.vmap(at_rate), np.array(_RATES))
        except (TypeError, ValueError, NotImplementedError):
            return False
        return True

    def declares(self) -> bool:
        rule, learner = as_rule(self.learner.rule), self.learner
        for name, values in rule.tunable.items():
            if settings_of(learner).get(f"rule.{name}") not in values:
                return False
            for value in values:
                with_settings(learner, {f"rule.{name}": value})
        regression = replace(learner, objective=replace(learner.objective, loss=squared_error))
        amounts = self.batch._replace(y=np.zeros((_ROWS, *self.outputs)))
        try:
            state = shapes(Learner.init, regression, np.uint32(0), amounts)
            shapes(Learner.step, regression, state, amounts)
        except (InputError, TypeError, ValueError):
            return rule.needs_classes
        return True

    def learns(self) -> bool:
        def lowers_loss(rate: float) -> bool:
            state, before = self.step(self.start, self.batch, rate)
            for _ in range(200):
                state, counts = self.step(state, self.batch, rate)
            return bool(counts["loss"] < 0.8 * before["loss"])

        return any(map(lowers_loss, _RATES))


_CHECKS: dict[str, tuple[Callable[[_Trial], bool], str]] = {
    "shapes": (_Trial.keeps_shapes, "a step changed the shape or type of a part of its state."),
    "compiles": (
        _Trial.compiles,
        "a compiled step differs from a plain one. Draw all noise from the key, and keep all that "
        "changes in the state.",
    ),
    "padding": (_Trial.ignores_padding, "rows of weight 0 changed the step. Use batch.share."),
    "weights": (_Trial.weighs_rows, "its update is not a mean over rows by batch.share."),
    "resumes": (_Trial.resumes, "a saved state went on in another way."),
    "maps": (_Trial.maps, "jax.vmap cannot pass through its step."),
    "declares": (
        _Trial.declares,
        "it fails on float targets and lacks needs_classes = True, or a default is not among its "
        "tunable values.",
    ),
    "learns": (
        _Trial.learns,
        "it did not lower the loss. Return the direction in which the loss rises.",
    ),
}
