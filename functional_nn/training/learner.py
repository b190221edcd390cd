"""All that says how to train, as one pytree whose float settings are its leaves."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from ..errors import InputError, is_amount, require_count
from ..models import Model, Params
from ..models.model import require_model, trainable, with_statistics
from ..objective import Batch, Objective, answers
from ..precision import float_type, full_precision, narrowed, widened
from ..rules import Backprop, Trained
from ..rules.rule import Info, Rule, RuleState, Step, after_update_of, as_rule, predicts_itself
from ..rules.wrapper import without_memory
from . import optimizers
from .augmentation import as_augmentation
from .compiling import is_traced
from .optimizers import LearningRate
from .randomness import RandomStream
from .schedules import Schedule, as_schedule
from .state import State
from .weight_decay import WeightDecay


def draw(model: Model, seed: Array, example: Array) -> Params:
    """A seed's starting weights, which are the same under every rule."""
    return model.init(RandomStream.WEIGHTS.key(seed), example)


def _for_trained(function: Callable[..., Trained], state: Any, *others: Any) -> Any:
    """A rule's state, with `function` applied to each of its `Trained` parts."""
    if not optimizers.parts(state, Trained):
        return state
    return jax.tree.map(
        lambda part, *rest: function(part, *rest) if isinstance(part, Trained) else part,
        state,
        *others,
        is_leaf=lambda node: isinstance(node, Trained),
    )


def _read_out(part: Trained) -> Trained:
    weights = optimizers.evaluation_point(part.optimizer_state, trainable(part.weights))
    return replace(part, weights=with_statistics(weights, part.weights), optimizer_state=None)


class Readout(NamedTuple):
    """What it takes to predict. A rule or an optimizer may average the raw weights for it."""

    params: Params
    rule_state: RuleState = None  # Only of a rule that predicts in its own way.


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Learner:
    """The fields are the arguments of `fit`. `init`, `step` and `predict` are pure."""

    objective: Objective
    rule: Any = None
    optimizer: Any = None
    learning_rate: LearningRate = None
    schedule: str | Schedule | None = None
    weight_decay: ArrayLike | None = None
    epochs: int = 100
    batch_size: int | None = 32
    shuffle: bool = True
    augment: Any = None
    _schedule_steps: int | None = None  # The length that a schedule is told the run has.
    _predicts_first: bool = False  # Whether it keeps its scores of each batch before the step.

    def checked(self) -> Self:
        """The user's arguments in the form that training takes, or an error that names one."""
        objective, optimizer, rate = self.objective, self.optimizer, self.learning_rate
        if not isinstance(objective, Objective) or not callable(objective.loss):
            raise InputError("Give an Objective(model, loss), whose loss is a function.")
        require_model(objective.model)
        optimizer = optax.sgd if optimizer is None else optimizer
        schedule = as_schedule(self.schedule)
        is_ready_made = optimizers.is_ready_made(optimizer)
        if not (is_ready_made or callable(optimizer)):
            raise InputError(f"{optimizer!r} is not an optimizer. Pass one such as optax.adam.")
        takes_rate = not is_ready_made and optimizers.rate_parameter(optimizer)
        if not takes_rate and (rate is not None or schedule):
            raise InputError(
                "A ready-made optimizer has its own learning rate. To set one here, pass the "
                "function that makes it: optimizer=optax.adam, not optax.adam(0.01)."
            )
        if schedule and callable(rate):
            raise InputError("Give a schedule once: as schedule=, or as the learning_rate.")
        require_count("epochs", self.epochs)
        if self.batch_size is not None:
            require_count("batch_size", self.batch_size)
        decay = checked_amount("weight_decay", self.weight_decay)
        return replace(
            self,
            rule=Backprop() if self.rule is None else self.rule,
            optimizer=_as_pytree(optimizer),
            learning_rate=rate if callable(rate) else checked_amount("Learning rates", rate),
            schedule=_as_pytree(schedule),
            weight_decay=decay if is_traced(decay) else decay or None,
            epochs=int(self.epochs),
            batch_size=self.batch_size and int(self.batch_size),
            shuffle=bool(self.shuffle),
            augment=_as_pytree(as_augmentation(self.augment)),
        )

    @property
    def rate(self) -> LearningRate:
        given = self.learning_rate
        return optimizers.default_rate(self.optimizer) if given is None else given

    def for_rows(self, rows: int) -> Self:
        """With the length of a run on so many rows, which a schedule needs as a plain number."""
        return self.for_steps(self.epochs * -(-rows // (self.batch_size or rows)))

    def for_steps(self, steps: int) -> Self:
        return replace(self, _schedule_steps=steps) if self.schedule else self

    def ending_at(self, final_step: ArrayLike) -> Self:
        """With the rate as a function of the step: its schedule, stretched to end at this one."""
        if not callable(self.schedule):
            return self
        steps = self._schedule_steps or 1
        rate_at = self.schedule(1.0 if self.rate is None else self.rate, steps)
        pace = steps / final_step
        return replace(self, schedule=None, learning_rate=lambda step: rate_at(step * pace))

    def init(self, seed: Array, batch: Batch, params: Params = None) -> State:
        """The state before the first step. `batch` gives the shapes."""
        if params is None:
            params = draw(self.objective.model, seed, batch.x[0])
        optimizer = optimizers.build(self.optimizer, self.rate)
        optimizer_state = optimizer.init(trainable(params))
        optimizers.require_usable(optimizer_state)
        with full_precision():
            rule_key, rule = RandomStream.RULE.key(seed), as_rule(self.rule)
            rule_state = _for_trained(
                lambda part: replace(part, optimizer_state=optimizer.init(trainable(part.weights))),
                rule.init(rule_key, self.objective, params, batch),
            )
        grows_from_rate = optimizers.parts(optimizer_state, optax.ScaleByRpropState)
        rate = self.rate if grows_from_rate and not callable(self.rate) else None
        rate, zero = None if rate is None else jnp.asarray(rate, float_type()), jnp.int32(0)
        return self.marked(State(params, optimizer_state, rule_state, seed, zero, zero, rate))

    def marked(self, state: State) -> State:
        """With what a later `step` or `predict` must know of this learner."""
        return replace(state, arguments=self.arguments, task=self.objective.task)

    @property
    def arguments(self) -> tuple[str, ...]:
        """Those that are not at their defaults, and that a later step must therefore be given."""
        differs = {
            "rule": type(self.rule) is not Backprop,
            "optimizer": self.optimizer is not optax.sgd,
            "learning_rate": self.learning_rate is not None,
        }
        return tuple(name for name in differs if differs[name])

    def step(self, state: State, batch: Batch) -> tuple[State, Info]:
        """One update, with the rule's counts and the "loss" before it.

        A `schedule` acts only once `ending_at` has made it the learning rate.
        """
        rule, params = as_rule(self.rule), state.params
        key = RandomStream.NOISE.key(state.seed, state.step)
        dropout = RandomStream.DROPOUT.key(state.seed, state.step)
        objective = self.objective.in_training(dropout, batch.weight)
        optimizer = optimizers.build(self.optimizer, self.rate)
        decay = WeightDecay.of(self.weight_decay, objective, params, batch.x)
        rate = ratio = None
        if state.rate is not None:
            rate = jnp.asarray(self.rate, state.rate.dtype)
            ratio = rate / jnp.where(state.rate > 0, state.rate, 1)

        def rule_at(weights: Params) -> Step:
            at = with_statistics(weights, params)
            return _checked(rule.grad(key, objective, at, state.rule_state, batch), params)

        def loss_at(weights: Params) -> Any:
            at = with_statistics(weights, params)
            return rule.recorded_loss(objective, at, state.rule_state, batch)

        def loss_and_update() -> tuple[Any, Step]:
            # The compiler shares the loss's forward pass with the rule's own, unless it is a loop.
            if type(rule) is not Backprop:
                return loss_at(params), rule_at(params)
            loss, grads = jax.value_and_grad(objective.value)(params, batch)
            return loss, (grads, state.rule_state, {})

        def descend(grads: Params, kept: Any, old: Params, new: Params) -> tuple[Params, Any]:
            """`new`, moved by the optimizer's update at `old`, and the optimizer's next state."""
            weights = trainable(old)
            if not optimizers.is_ready_made(self.optimizer):
                kept = optimizers.at_rate(optimizer, kept, weights, ratio)
            updates, kept = optimizers.update(
                optimizer,
                decay.added(grads, weights),
                kept,
                weights,
                decay.penalised(loss, params),
                lambda trial: decay.penalised(loss_at(trial), trial),
                lambda trial: decay.added(rule_at(trial)[0], trial),
            )
            moved = optax.apply_updates(widened(trainable(new)), updates)
            return with_statistics(moved, new), kept

        def descend_part(new: Trained, old: Trained) -> Trained:
            if new.grads is None:
                raise InputError("A rule must return each Trained part as part.with_grads(...).")
            weights, kept = descend(new.grads, old.optimizer_state, old.weights, new.weights)
            return replace(new, weights=weights, grads=None, optimizer_state=kept)

        with full_precision():
            loss, (grads, rule_state, counts) = loss_and_update()
            moved, optimizer_state = descend(grads, state.optimizer_state, params, params)
            rule_state = _for_trained(descend_part, rule_state, state.rule_state)
            own_key = RandomStream.AFTER_UPDATE.key(state.seed, state.step)
            moved, rule_state = after_update_of(rule, params, moved, rule_state, own_key)
            if (marks := rule.redrawn(moved, rule_state)) is not None:
                weights = trainable(moved), trainable(marks)
                optimizer_state = optimizers.restarted(optimizer, optimizer_state, *weights)
            if objective.mode is not None:
                measured = objective.forward(params, batch.x)[1]
                moved = with_statistics(moved, optax.tree.cast_like(measured, params))
        after = replace(
            state, params=moved, optimizer_state=optimizer_state, rule_state=rule_state, rate=rate
        )
        after = narrowed(replace(after, step=state.step + 1), like=state)
        return after, counts if loss is None else counts | {"loss": loss}

    def step_unless_empty(self, state: State, batch: Batch) -> tuple[State, Info]:
        """A batch that is all padding must change nothing, and Adam moves on a zero gradient."""
        after, info = self.step(state, batch)
        return optax.tree.where(batch.rows > 0, after, state), info

    def end_task(self, state: State, batch: Batch) -> State:
        key = RandomStream.END_OF_TASK.key(state.seed, state.step)
        with full_precision():
            ended = as_rule(self.rule).after_task(
                key, self.objective, state.params, state.rule_state, batch
            )
        return replace(state, rule_state=ended)

    def readout(self, state: State) -> Readout:
        weights = optimizers.evaluation_point(state.optimizer_state, trainable(state.params))
        weights = with_statistics(weights, state.params)
        params = as_rule(self.rule).readout(weights, state.rule_state)
        if not predicts_itself(self.rule):
            return Readout(params)
        return Readout(params, _for_trained(_read_out, without_memory(state.rule_state)))

    def scores(self, readout: Readout, x: Array) -> Array:
        rule = Rule() if self.rule is None else as_rule(self.rule)
        with full_precision():
            return rule.predict_scores(self.objective, *readout, x)

    def predict(self, readout: Readout, x: Array) -> Array:
        return answers(self.objective.predicted_task, self.scores(readout, x), x)


def checked_amount(name: str, value: Any) -> Any:
    if is_traced(value) and (shape := jnp.asarray(value).shape):
        raise InputError(f"{name} must be one number a run, not shape {shape}. Use jax.vmap.")
    if value is None or is_traced(value):
        return value
    if not is_amount(value):
        raise InputError(f"{name} must be finite, and none negative, not {value!r}.")
    return float(value)


def _as_pytree(function: Any) -> Any:
    """A partial's arguments become leaves, so that they can be traced like any other setting."""
    if type(function) is not functools.partial:
        return function
    return jax.tree_util.Partial(function.func, *function.args, **function.keywords)


def _checked(returned: Any, params: Params) -> Step:
    """What a rule's `grad` returned, with its counts as numbers that can be added up."""
    if not (isinstance(returned, tuple) and len(returned) == 3):
        raise InputError("A rule's grad method must return (grads, state, counts).")
    grads, state, counts = returned
    wanted, found = jax.tree.map(jnp.shape, params), jax.tree.map(jnp.shape, grads)
    if wanted != found:
        raise InputError(
            f"A rule must return an array for each parameter, of shapes {wanted}, not {found}."
        )
    if counts and not isinstance(counts, dict):
        raise InputError("A rule's counts must be a dict of arrays, which may be empty.")
    if counts and "loss" in counts:
        raise InputError("The history has 'loss' already. Give the rule's count another name.")
    return grads, state, jax.tree.map(lambda count: jnp.asarray(count) + 0, counts or {})
