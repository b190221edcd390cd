"""What a learning rule is."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, TypeVar, dataclass_transform

import jax
from jax import Array

from ..errors import InputError
from ..losses import BUILT_IN
from ..models import Params
from ..objective import Batch, Objective

RuleState = Any  # a pytree of arrays
Info = dict[str, Array]  # counts, summed over each epoch into the history
Step = tuple[Params, RuleState, Info]
T = TypeVar("T")


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Trained:
    """A part of a rule's state that the run's optimizer trains, at the model's rate and decay.

    Args:
        weights: a pytree of float arrays.
        grads: what to descend. `grad` sets it, by returning `part.with_grads(...)` in its state.
        optimizer_state: which the learner keeps.

    Example:
        >>> class Shrinking(fnn.rules.Backprop):
        ...     def init(self, key, objective, params, batch):
        ...         return fnn.rules.Trained(jnp.ones(()))
        ...     def grad(self, key, objective, params, state, batch):
        ...         grads = jax.grad(objective.value)(params, batch)
        ...         return grads, state.with_grads(state.weights), {}
        >>> neuron, data = fnn.Objective(fnn.linear()), ([[1.0]], [1])
        >>> run = fnn.fit(neuron, data, rule=Shrinking(), learning_rate=0.5, epochs=2)
        >>> run.state.rule_state.weights.item()
        0.25
    """

    weights: Params
    grads: Params = None
    optimizer_state: Any = None

    def with_grads(self, grads: Params) -> "Trained":
        return replace(self, grads=grads)


class Rule:
    """Turns a batch into something shaped like a gradient. Only `grad` has no default.

    Example:
        >>> class SignDescent(fnn.rules.Rule):
        ...     def grad(self, key, objective, params, state, batch):
        ...         grads = jax.grad(objective.value)(params, batch)
        ...         return jax.tree.map(jnp.sign, grads), state, {}
        >>> run = fnn.fit(fnn.Objective(fnn.linear()), ([[1.0]], [1]), rule=SignDescent())
        >>> run.params[0]["b"].round(3).tolist()
        [1.0]
    """

    # Whether training lowers the objective's loss, so that cross-entropy gives probabilities.
    descends_loss: ClassVar[bool] = False
    # Whether the targets must be class labels, so that it cannot do regression.
    needs_classes: ClassVar[bool] = False
    # Whether it does nothing of its own until `after_task`, so that one table cannot test it.
    needs_tasks: ClassVar[bool] = False
    # Whether settings that lag early also end behind, so that a comparison may race them.
    ranks_early: ClassVar[bool] = False
    # Whether it divides by the curvature itself, so that a comparison gives it SGD and not Adam.
    is_preconditioned: ClassVar[bool] = False
    # The settings worth tuning, each with values that span its useful range, the default included.
    tunable: ClassVar[Mapping[str, tuple[float, ...]]] = {}

    def init(self, key: Array, objective: Objective, params: Params, batch: Batch) -> RuleState:
        """The starting state. This is also the place to refuse a model."""
        return ()

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        """What the optimizer descends, the next state, and any counts."""
        raise NotImplementedError

    def after_update(
        self, before: Params, after: Params, state: RuleState
    ) -> tuple[Params, RuleState]:
        """The weights and state to keep, once the optimizer has moved the weights.

        One that also has a parameter named `key` is given a random key for each step.
        """
        return after, state

    def after_task(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> RuleState:
        """The state to start the next task of a sequence from. `batch` is a sample of this one."""
        return state

    def redrawn(self, params: Params, state: RuleState) -> Params:
        """None, or True for each weight that `after_update` has just replaced.

        The optimizer then starts those anew.
        """
        return None

    def readout(self, params: Params, state: RuleState) -> Params:
        """The weights to predict with."""
        return params

    def predict_scores(
        self, objective: Objective, params: Params, state: RuleState, x: Array
    ) -> Array:
        """The scores to predict from, for validation, `run.predict` and a saved model."""
        return objective.scores(params, x)

    def recorded_loss(
        self, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Array | None:
        """What the history records. There is none if the loss needs targets that are absent."""
        if batch.y is None and objective.loss in BUILT_IN:
            return None
        return batch.mean(
            objective.losses(self.predict_scores(objective, params, state, batch.x), batch.y)
        )

    def feedback(self, key: Array, params: Params, state: RuleState) -> dict[Any, Array]:
        """The weights that stand in for W on the way back, by the name of their product."""
        return {}


RuleLike = Rule | Callable[[Array, Objective, Params, Batch], Params]


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def rule_class(cls: type[T]) -> type[T]:
    """A frozen dataclass whose floats are traced, so that changing one does not recompile."""
    # JAX takes dataclasses with equal fields for one, so the class is a field too.
    cls.__annotations__["_kind"] = type
    cls._kind = field(default=cls, kw_only=True, repr=False, metadata={"static": True})  # type: ignore[attr-defined]
    return jax.tree_util.register_dataclass(dataclass(frozen=True)(cls))


def static(default: T) -> T:
    """A setting that shapes the compiled program."""
    return field(default=default, metadata={"static": True})


@dataclass(frozen=True)
class _FromFunction(Rule):
    function: Callable[[Array, Objective, Params, Batch], Params]

    def __post_init__(self) -> None:
        try:
            inspect.signature(self.function).bind("key", "objective", "params", "batch")
        except TypeError as error:
            raise InputError(
                f"A function is called as rule(key, objective, params, batch), and this one "
                f"cannot be: {error}."
            ) from error

    def grad(
        self, key: Array, objective: Objective, params: Params, state: RuleState, batch: Batch
    ) -> Step:
        return self.function(key, objective, params, batch), state, {}


class _FromObject(Rule):
    """Fills in the methods that an object which is no subclass leaves out."""

    def __init__(self, rule: object) -> None:
        for name in vars(Rule):
            if not name.startswith("_") and hasattr(rule, name):
                setattr(self, name, getattr(rule, name))


def as_rule(rule: RuleLike) -> Rule:
    """A `Rule`, from one, from any object with a `grad` method, or from a function."""
    if isinstance(rule, type):
        raise InputError(f"Pass a rule, not its class: {rule.__name__}().")
    if isinstance(rule, Rule):
        return rule
    if hasattr(rule, "grad"):
        return _FromObject(rule)
    if callable(rule):
        return _FromFunction(rule)
    raise InputError(
        f"{rule!r} is not a rule. Pass one from functional_nn.rules, such as Perceptron(), or a "
        "function (key, objective, params, batch) -> grads."
    )


def after_update_of(
    rule: Rule, before: Params, after: Params, state: RuleState, key: Array
) -> tuple[Params, RuleState]:
    takes_key = "key" in inspect.signature(rule.after_update).parameters
    return rule.after_update(before, after, state, **{"key": key} if takes_key else {})


def notes_tasks(rule: RuleLike) -> bool:
    """Whether a rule does anything at the end of a task."""
    return getattr(as_rule(rule).after_task, "__func__", None) is not Rule.after_task


def predicts_itself(rule: RuleLike | None) -> bool:
    """Whether a rule has its own way to predict, so that a trained model must keep it."""
    if rule is None:
        return False
    return getattr(as_rule(rule).predict_scores, "__func__", None) is not Rule.predict_scores
