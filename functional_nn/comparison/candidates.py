"""Candidates: methods that are made ready for one task."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from ..data.columns.ids import are_ids
from ..errors import InputError
from ..models import Model
from ..objective import Objective
from ..parallel import sharing
from ..parallel.spec import Config, RunSpec
from ..precision import float_type
from ..rules.rule import as_rule
from ..rules.structure import measured_paths
from ..sparse.matrices import is_sparse
from ..tracing.flops import count_flops
from ..trained.network import outputs_for
from ..training import checks
from ..training.batches import Examples, Split
from ..training.calling import Caller
from ..training.compiling import shapes
from ..training.frames import MOST_FRAMES
from ..training.learner import Learner, draw
from ..training.overrides import with_settings
from ..training.schedules import as_schedule
from ..training.starting import weight_shapes
from ..training.state import State
from ..training.trees import tree_size
from .architectures import UNSUITED, architecture, build, is_network
from .catalogue import RULES
from .costs import cost_of_step, seconds_of_step
from .listing import has_probabilities, is_outside, loss_of
from .method import Method
from .options import MOST_EPOCHS, Options
from .scores import Stage
from .search import Space
from .task import InputSpec, Task
from .tuning import require_takers, space_of

T = TypeVar("T")

MOST_WEIGHTS = 50_000_000
FEWEST_IN_RACE = 2
_MOST_BUDGET = 32
_LEAST_FULL_BATCH_EPOCHS = 100  # An epoch of a full-batch optimizer is one step.
# Below these, runs cost little, or gain more from sharing their batches than from a race.
_RACE_EPOCHS, _RACE_WEIGHTS, _RACE_WORK = 5, 2000, 1e9


class RunKey(NamedTuple):
    """All that tells one run of a method from another, and so names its checkpoint."""

    stage: Stage
    fold: int
    seed: int  # It counts a fold's seeds from 0.
    config: dict[str, Any]
    epochs: int
    is_filmed: bool
    is_observed: bool
    is_joint: bool
    goal: float | None

    @property
    def validation(self) -> int | None:
        """In tuning, each seed has the fold's validation split of its own number."""
        return self.seed if self.stage == "tuning" else None


@dataclass(frozen=True, eq=False)
class Candidate:
    method: Method
    task: Task
    options: Options
    learner: Learner
    inputs: InputSpec
    weights: int
    space: Space
    frames: int = MOST_FRAMES  # Of its final run.
    epochs_factor: int = 1  # By which its default epochs have been extended.
    is_joint: bool = False  # Whether it learns all the tasks of a sequence at once.
    _measured: dict[Any, Any] = field(default_factory=dict)  # The costs of a step, by config.

    @property
    def seeds(self) -> int:
        """In each fold, or 0 for as many as its noise calls for."""
        return self.options.seeds

    @cached_property
    def is_network(self) -> bool:
        return is_network(self.method.model, self.options.hidden)

    @property
    def is_diagnosed(self) -> bool:
        return self.is_network and self.options.diagnostics and not self.is_joint

    def weight_paths(self, config: Config) -> list[str]:
        """Of the columns of its diagnostics."""
        if not self.is_diagnosed:
            return []
        learner, inputs = self.learner_at(config), self.inputs
        params = weight_shapes(learner, inputs.shape, inputs.dtype)
        x = jax.ShapeDtypeStruct((1, *inputs.shape), inputs.dtype)
        return measured_paths(learner.objective, params, x)

    def learner_at(self, config: Config) -> Learner:
        return with_settings(self.learner, self.space.with_objects(config)).checked()

    def _of_step(self, measure: Callable[[Learner, Task, InputSpec], T], config: Config) -> T:
        """Configs that differ only in floats, such as the rate, take the same operations."""
        key = measure, *((n, v) for n, v in sorted(config.items()) if not isinstance(v, float))
        if key not in self._measured:
            self._measured[key] = measure(self.learner_at(config), self.task, self.inputs)
        return self._measured[key]

    def cost_of(self, steps: int, config: Config) -> float:
        """In the unit that the goal is to be reached in."""
        if self.options.cost == "seconds":
            return steps * self._of_step(seconds_of_step, config)
        return steps * (self.options.cost == "steps" or self._of_step(cost_of_step, config).flops)

    def costs(self, config: Config) -> dict[str, int]:
        """A test run's steps, and one step's FLOPs and memory."""
        flops, memory = self._of_step(cost_of_step, config)
        steps = self.epochs_at(config) * self._steps_per_epoch(config)
        return {"steps": steps, "flops_per_step": flops, "memory": memory}

    def _steps_per_epoch(self, config: Config) -> int:
        rows = max(len(fold.training) for fold in self.task.folds)
        return math.ceil(rows / (config.get("batch_size", self.learner.batch_size) or rows))

    def epochs_at(self, config: Config) -> int:
        """Under a budget of FLOPs, as many whole epochs as fit in it."""
        if not self.options.flops:
            return config.get("epochs", self.learner.epochs)
        per_epoch = self._of_step(cost_of_step, config).flops * self._steps_per_epoch(config)
        if not 1 <= (epochs := self.options.flops // per_epoch) <= MOST_EPOCHS:
            raise InputError(
                f"An epoch of {self.method.name} takes {per_epoch:.3g} FLOPs, so flops must be "
                f"from that to {MOST_EPOCHS:,} times as much, not {self.options.flops:.3g}."
            )
        return int(epochs)

    @property
    def work(self) -> int:
        """Of one run, in weights times rows trained on."""
        return self.weights * len(self.task.folds[0].training) * self.learner.epochs

    @cached_property
    def configs(self) -> list[Config]:
        return self.space.configs(self.options.budget, self.options.seed)

    @cached_property
    def validation_splits(self) -> list[tuple[int, int]]:
        """Each fold's number, with that of each of its validation splits that a seed will use."""
        counts = (min(len(fold.validation), max(1, self.seeds)) for fold in self.task.folds)
        return [(fold, number) for fold, count in enumerate(counts) for number in range(count)]

    def with_epochs_times(self, factor: int) -> "Candidate":
        learner = replace(self.learner, epochs=factor * self.learner.epochs)
        return replace(self, learner=learner, epochs_factor=factor * self.epochs_factor)

    def values_of(self, name: str) -> list[Any]:
        """Of a field of the learner, over the grid."""
        if name == "epochs" and self.options.flops:
            return list(map(self.epochs_at, self.configs))
        return self.space.axes.get(name, [getattr(self.learner, name)])

    @cached_property
    def races(self) -> bool:
        """The machine has no say, since it must not change a result."""
        if (
            min(self.space.size, self.options.budget) <= FEWEST_IN_RACE
            or not self.task.is_stationary
            or self.options.goal is not None
        ):
            return False
        if self.options.race is not None:
            return self.options.race
        # Under a schedule an early score says little, as the rate is yet to fall.
        is_safe = all(as_rule(rule).ranks_early for rule in self.values_of("rule"))
        is_safe &= not any(map(as_schedule, self.values_of("schedule")))
        is_safe &= min(self.values_of("epochs")) >= _RACE_EPOCHS
        is_large = self.is_network and self.weights >= _RACE_WEIGHTS and not self.task.is_sparse
        return is_safe and is_large and self.work * self._uses_of_a_weight >= _RACE_WORK

    @property
    def _uses_of_a_weight(self) -> float:
        """For one example. A convolution uses it at every pixel, and attention at every step."""
        params = weight_shapes(self.learner, self.inputs.shape, self.inputs.dtype)
        x = np.zeros((1, *self.inputs.shape), self.inputs.dtype)
        trace = jax.make_jaxpr(self.learner.objective.scores)(params, x)
        return max(1, count_flops(trace) // (2 * self.weights))

    def spec(self, stage: Stage, fold: int, seed: int, config: Config) -> RunSpec:
        """Where a test run learns from all known rows, the first one is also the final run."""
        task, inputs, is_whole = self.task, self.inputs, self.task.tests_whole_runs
        is_final = stage == "final" or (is_whole and (stage, seed) == ("test", 0))
        stage = "test" if is_final and is_whole else stage
        is_observed = is_final and self.is_diagnosed
        marks = is_final, is_observed, self.is_joint, self.options.goal
        epochs = {"epochs": self.epochs_at(config)} if self.options.flops else {}
        key = RunKey(stage, fold, seed, dict(config), self.learner.epochs, *marks)
        if stage == "final":
            split = task.whole_split(inputs, seed)
        else:
            split = task.split(inputs, fold, key.validation, seed)
        return RunSpec(
            learner=self.learner,
            config={**self.space.with_objects(config), **epochs},
            data=(task.examples(inputs), task.held_out(inputs)),
            split=split,
            observer=task.observer if self.is_diagnosed else None,
            is_observed=is_observed,
            frames=self.frames * is_final,
            name=self.method.name,
            key=key,
            tasks=() if self.is_joint else task.in_turn(split),
            scores_often=self.options.goal is not None,
        )

    def tuning_specs(self, configs: Sequence[Config]) -> list[RunSpec]:
        return [
            self.spec("tuning", *at, config) for at in self.validation_splits for config in configs
        ]

    def state_shapes(self, learner: Learner) -> State:
        """Of `learner`, which is this one at some config. What would train wrongly is refused."""
        inputs, task = self.inputs, self.task
        x = np.zeros((learner.batch_size or 2, *inputs.shape), inputs.dtype)
        y = np.zeros(len(x), np.int32) if task.classes else np.zeros((len(x), 1), float_type())
        examples = Examples(x + task.x.max().astype(x.dtype) if inputs.as_ids else x, y)
        caller = Caller(learner.for_rows(len(x)))
        return checks.starting_shapes(caller, examples, None, Split.whole(np.uint32(0), examples))


def candidates_for(task: Task, methods: Sequence[Method], options: Options) -> list[Candidate]:
    """Their `options` have the budget settled: as many settings as the largest grid has."""
    learners = [(method, _learner(method, task, options)) for method in methods]
    require_takers(options.tune, learners)
    candidates = [_candidate(method, task, options, learner) for method, learner in learners]
    most = max(len(options.learning_rates or ()), _MOST_BUDGET)
    budget = options.budget or min(most, max((c.space.size for c in candidates), default=1))
    candidates = [replace(c, options=replace(options, budget=budget)) for c in candidates]
    return list(map(_within_flops, candidates)) if options.flops else candidates


def _within_flops(candidate: Candidate) -> Candidate:
    if "epochs" in candidate.space.axes:
        raise InputError("flops decides each method's epochs, so they cannot be tuned too.")
    epochs = max(candidate.values_of("epochs"))
    return replace(candidate, learner=replace(candidate.learner, epochs=epochs))


def joint_baseline(first: Candidate) -> Candidate:
    """Backprop on all the tasks at once, with the model, optimizer and budget of the `first`."""
    how: dict[str, Any] = {"optimizer": first.method.optimizer, "model": first.method.model}
    method = replace(RULES["backprop"], name="joint baseline", _rule_name="backprop", **how)
    task, options = first.task, replace(first.options, tune=[])
    return replace(
        _candidate(method, task, options, _learner(method, task, options)), is_joint=True
    )


def _candidate(method: Method, task: Task, options: Options, learner: Learner) -> Candidate:
    inputs, weights = _input_spec(method, learner.objective.model, task)
    if weights > MOST_WEIGHTS:
        raise InputError(
            f"The model would have {weights:,} weights, and the limit is {MOST_WEIGHTS:,}. "
            "Use narrower layers."
        )
    space = space_of(method, learner, options.tune, options.learning_rates)
    task.require_tunable(space.axes)
    is_augmented = learner.augment is not None or "augment" in space.axes
    # Padding would change a full batch, and a schedule or another optimizer may count its steps.
    is_counted = (
        learner.schedule or not learner.batch_size or {"batch_size", "schedule"} & {*space.axes}
    )
    if not is_counted and sharing.has_plain_optimizer(learner, space.axes):
        is_plain = method.model is None and sharing.is_plain_layer(learner, space.axes)
        inputs = task.padded(inputs, widens=is_plain and not is_augmented)
    inputs = inputs._replace(is_augmented=is_augmented)
    frames = MOST_FRAMES if task.is_stationary else 2
    candidate = Candidate(method, task, options, learner, inputs, weights, space, frames)
    if method.model is not None:
        try:
            candidate.state_shapes(learner)
        except InputError as error:
            raise InputError(f"The method {method.name} cannot run. {error}") from error
    return candidate


def _learner(method: Method, task: Task, options: Options) -> Learner:
    if is_outside(method):
        raise InputError(f"{method.name} is no learning rule. Only compare and benchmark take it.")
    if task.metric.needs_probabilities and not has_probabilities(method):
        raise InputError(
            f"{method.name} gives no probabilities, so it has no {task.metric.words}. Use logistic "
            "or a network on cross-entropy, or rank by --metric roc-auc."
        )
    if as_rule(method.rule).needs_tasks and not task.has_tasks:
        raise InputError(
            f"{method.name} acts only where one task ends and the next begins. Only compare has "
            "tasks: add --tasks, or in Python give it those of fnn.continual."
        )
    model = build(method.model, outputs_for(task.classes), options.hidden, options.activation)
    kind: Any = "classification" if task.classes else "regression"
    objective = Objective(model, loss_of(method, not task.classes), task=kind)
    how = {f.name: getattr(options, f.name) for f in fields(Learner) if hasattr(options, f.name)}
    how["augment"] = options.augment if method.augment is None else method.augment
    if is_network(method.model, options.hidden):
        how["epochs"] = options.network_epochs
    if method.named_optimizer.full_batch:
        epochs = max(how["epochs"], _LEAST_FULL_BATCH_EPOCHS)
        how |= {"epochs": epochs, "batch_size": None, "schedule": None}
    how["learning_rate"] = 1.0  # Each config puts its own in this one's place.
    learner = Learner(objective, method.rule, method.named_optimizer.make, **how)
    return task.suited(learner.checked())


def _input_specs(method: Method, task: Task) -> Iterator[InputSpec]:
    """A user's model gets the examples in their own shape if it can take them so."""
    flat, with_channel = (task.x.shape[1],), task.shape + (1,) * (len(task.shape) == 2)
    if method.model is None:
        yield InputSpec(flat)
    elif isinstance(method.model, str):
        yield InputSpec(architecture(method.model).input_shape(with_channel))
    else:
        possible = dict.fromkeys([task.shape, with_channel, flat])
        yield from map(InputSpec, possible)
        if not is_sparse(task.x) and are_ids(task.x).all():
            yield from (InputSpec(shape, as_ids=True) for shape in possible)


def _start_and_score(model: Model, x: jax.Array) -> tuple[object, jax.Array]:
    params = draw(model, np.uint32(0), x[0])  # type: ignore[arg-type]
    return params, Objective(model).scores(params, x)


def _input_spec(method: Method, model: Model, task: Task) -> tuple[InputSpec, int]:
    """The first way in which the model gives one answer an example, and its number of weights."""
    least, faults = outputs_for(task.classes), []
    for inputs in _input_specs(method, task):
        try:
            params, scores = shapes(
                _start_and_score, model, np.zeros((1, *inputs.shape), inputs.dtype)
            )
        except UNSUITED as error:
            faults.append(f"it cannot take examples of shape {inputs.shape} ({error})")
            continue
        if scores.ndim == 2 and least <= scores.shape[1] <= (math.inf if task.classes else 1):
            return inputs, tree_size(params)
        faults.append(f"it gives scores of shape {scores.shape[1:]}, and these need ({least},)")
    raise InputError(
        f"The model of {method.name} does not suit the data: {faults[0]}. `data.load` shows which "
        "columns are left out or encoded."
    )
