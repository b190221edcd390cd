"""Running any optax optimizer as optax documents it. Each is known by the type of its state."""

import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike

from ..errors import InputError
from ..models import Params

Optimizer: TypeAlias = Callable[..., optax.GradientTransformation] | optax.GradientTransformation
LearningRate: TypeAlias = ArrayLike | optax.Schedule | None

_DEFAULT_RATE = 0.01
# The root of an exact 0 has no derivative, which would make a gradient through Adam NaN.
_EPS_ROOT = 1e-30
_REFUSED = {
    optax.LookaheadState: "lookahead needs two sets of weights, where a run keeps one",
    optax.contrib.DifferentiallyPrivateAggregateState: (
        "dpsgd and differentially_private_aggregate need a gradient for each row, where a rule "
        "gives their mean"
    ),
}


def is_ready_made(optimizer: Any) -> bool:
    return hasattr(optimizer, "init") and hasattr(optimizer, "update")


def rate_parameter(make: Any) -> inspect.Parameter | None:
    """The first parameter; in optax's own functions, the one that is named as the rate."""
    parameters, function = inspect.signature(make).parameters.values(), getattr(make, "func", make)
    if not (getattr(function, "__module__", None) or "").startswith("optax."):
        return next(iter(parameters), None)
    for parameter in parameters:
        if parameter.name.endswith("learning_rate"):
            return parameter
    raise InputError(
        f"{function.__name__} has no learning rate to set. Pass a function of the rate that "
        "builds a whole optimizer: lambda rate: optax.chain(..., optax.sgd(rate))."
    )


def default_rate(optimizer: Any) -> LearningRate:
    """None for an optimizer that takes no rate, or finds its step by a line search."""
    if is_ready_made(optimizer) or "linesearch" in inspect.signature(optimizer).parameters:
        return None
    if (rate := rate_parameter(optimizer)) is None:
        return None
    # A default of None leaves out the step's sign, so that adadelta would climb the loss.
    return _DEFAULT_RATE if rate.default is None or rate.default is rate.empty else rate.default


def build(optimizer: Any, rate: LearningRate) -> optax.GradientTransformationExtraArgs:
    if is_ready_made(optimizer):
        return optax.with_extra_args_support(optimizer)
    root = inspect.signature(optimizer).parameters.get("eps_root")
    is_zero = root and isinstance(root.default, float) and root.default == 0
    keywords: dict[str, Any] = {"eps_root": _EPS_ROOT} if is_zero else {}
    parameter = rate_parameter(optimizer)
    if parameter is None or rate is None:
        made = optimizer(**keywords)
    elif parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
        made = optimizer(rate, **keywords)
    else:
        made = optimizer(**keywords, **{parameter.name: rate})
    return optax.with_extra_args_support(made)


def parts(state: Any, kind: type) -> list[Any]:
    """The states of one kind, however deep in a chain or a wrapper."""
    nodes = jax.tree.leaves(state, is_leaf=lambda node: isinstance(node, kind))
    return [node for node in nodes if isinstance(node, kind)]


def require_usable(state: Any) -> None:
    for kind, reason in _REFUSED.items():
        if parts(state, kind):
            raise InputError(f"{reason}. Choose another optimizer.")


def require_schedule_suits(state: Any) -> None:
    if parts(state, optax.MultiStepsState):
        raise InputError(
            "MultiSteps counts only every few steps, so schedule= would not reach its end. Pass an "
            "optax schedule over its updates as learning_rate=, such as fnn.cosine(rate, updates)."
        )


def require_batches_suit(optimizer: Any, state: Any, params: Params, batches: int) -> None:
    """Refuse optimizers that would take one batch's loss for the whole epoch's."""
    if batches > 1 and parts(state, optax.ScaleByZoomLinesearchState):
        raise InputError("A line search needs the full batch. Pass batch_size=None.")
    if batches > 1 and parts(state, optax.contrib.ReduceLROnPlateauState):
        with jax.ensure_compile_time_eval():  # One real step shows whether it averages losses.
            ones = jax.tree.map(lambda leaf: jnp.ones(leaf.shape, leaf.dtype), params)
            trial = build(optimizer, _DEFAULT_RATE)
            after = update(trial, ones, trial.init(ones), ones, jnp.ones(()), optax.tree.sum, None)
            if any(p.count == 0 for p in parts(after[1], optax.contrib.ReduceLROnPlateauState)):
                raise InputError(
                    "reduce_on_plateau would take the noise between batches for a plateau. Give it "
                    f"accumulation_size={batches}, the steps in an epoch, or pass batch_size=None."
                )


def at_rate(
    optimizer: optax.GradientTransformation, state: Any, weights: Params, ratio: ArrayLike | None
) -> Any:
    """Some optimizers keep the rate in their state, where a later rate must reach it too.

    Rprop's steps grow from the first rate, so they scale by `ratio`, the new rate over the old.
    """

    def holds_rate(node: Any) -> bool:
        return hasattr(node, "hyperparams") or isinstance(node, optax.ScaleByRpropState)

    def renewed(old: Any, new: Any) -> Any:
        if hasattr(old, "hyperparams"):  # `inject_hyperparams` made it.
            return old._replace(hyperparams=new.hyperparams)
        return optax.tree.scale(ratio, old) if holds_rate(old) and ratio is not None else old

    if not any(map(holds_rate, jax.tree.leaves(state, holds_rate))):
        return state
    return jax.tree.map(renewed, state, optimizer.init(weights), is_leaf=holds_rate)


def update(
    optimizer: optax.GradientTransformationExtraArgs,
    grads: Params,
    state: Any,
    weights: Params,
    loss: Any,
    loss_at: Callable[[Params], Any],
    grads_at: Any,
) -> tuple[Params, Any]:
    """`optimizer.update`, with what line searches, Polyak steps, Sophia and SAM ask for."""
    if parts(state, optax.contrib.SAMState):  # It refuses every other argument.
        return optimizer.update(grads, state, weights, grad_fn=lambda trial, _: grads_at(trial))
    asked = {"value": loss, "grad": grads, "value_fn": loss_at}
    if parts(state, optax.contrib.SophiaState):
        asked["obj_fn"] = loss_at
    return optimizer.update(grads, state, weights, **asked)


def restarted(
    optimizer: optax.GradientTransformation, state: Any, weights: Params, marks: Params
) -> Any:
    """With what it keeps for each marked weight, such as its moments, as at the start."""

    def is_by_weight(node: Any) -> bool:
        is_alike = len({jax.tree.structure(tree) for tree in (node, weights)}) == 1
        return is_alike and jax.tree.map(jnp.shape, node) == jax.tree.map(jnp.shape, weights)

    def renewed(old: Any, new: Any) -> Any:
        return jax.tree.map(jnp.where, marks, new, old) if is_by_weight(old) else old

    return jax.tree.map(renewed, state, optimizer.init(weights), is_leaf=is_by_weight)


def evaluation_point(state: Any, weights: Params) -> Params:
    """The weights to predict with, where an optimizer takes its gradients at others."""
    for sam in parts(state, optax.contrib.SAMState):
        if sam.cache is not None:
            weights = optax.tree.where(sam.steps_since_sync > 0, sam.cache, weights)
    for averaging in parts(state, optax.contrib.ScheduleFreeState):
        # Under `optax.partition`, it has no z for the weights that another optimizer trains.
        z = jax.tree.map(
            lambda w, z: w if isinstance(z, optax.MaskedNode) else z, weights, averaging.z
        )
        weights = optax.contrib.schedule_free_eval_params(averaging._replace(z=z), weights)
    return weights
