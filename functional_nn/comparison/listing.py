"""Turning what the user lists into methods: each a name, a loss, a rule and an optimizer."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import optax

from ..errors import InputError, unknown
from ..losses import FOR_CLASSES, Loss, cross_entropy, squared_error
from ..rules import Backprop
from ..rules.rule import RuleLike, as_rule
from ..training.optimizers import Optimizer, is_ready_made
from .architectures import Kind, is_network, kind_of
from .catalogue import (
    EXACT,
    NEWTON,
    ONE_LAYER_DEFAULTS,
    OPTIMIZERS,
    OUTSIDE,
    REFERENCES,
    REGRESSION_DEFAULTS,
    REMEDIES,
    RULES,
    SMALL_RATES,
    require_suited,
)
from .method import Method, NamedOptimizer
from .metrics import Metric
from .options import Options, is_estimator, listed

T = TypeVar("T")

_NAMED = {EXACT.name: EXACT} | RULES | REFERENCES


def _spelled(name: str) -> str:
    return name.strip().casefold().replace("_", "-").replace(" ", "-")


def _look_up(kind: str, name: str, table: Mapping[str, T]) -> T:
    if (spelled := _spelled(name)) not in table:
        raise unknown(kind, name, table)
    return table[spelled]


def _named(name: str, kind: Kind | None = None) -> Method:
    """Such as "hinge", "replay" or "direct-feedback+replay". It must suit any `kind` of model."""
    first, *others = name.split("+")
    found: Any = _look_up("rule", first, {**_NAMED, **REMEDIES})
    method, others = (
        (found, others) if isinstance(found, Method) else (RULES["backprop"], [first, *others])
    )
    if others and not takes_steps(method):
        raise InputError(f"{method.name} takes no steps, so no remedy can wrap it.")
    if kind and takes_steps(method):
        require_suited(method, kind)
    whole = "+".join(map(_spelled, name.split("+")))
    for other in others:
        wrapper, update = _look_up("remedy", other, REMEDIES)
        update = f"{method.update}; {update}"
        method = dataclasses.replace(method, name=whole, rule=wrapper(method.rule), update=update)
    return method


def _outside(given: Method, estimator: Any, update: str) -> Method:
    if not (is_estimator(estimator) or estimator in [m.estimator for m in REFERENCES.values()]):
        raise InputError(f"The estimator of {given.name} must be one of scikit-learn's kind.")
    if any((given.loss, given.optimizer, given.model, given.augment)):
        raise InputError(
            f"{given.name} fits itself, so it takes no loss, optimizer, model or augment."
        )
    update = given.update or update or f"fitted by {type(estimator).__name__}"
    how = {"estimator": estimator, "tune": given.tune, "update": update}
    return Method(given.name, optimizer=OUTSIDE, **how)


def _method(item: str | Method | RuleLike, kind: Kind) -> Method:
    if is_estimator(item):
        item = Method(type(item).__name__, estimator=item)
    if isinstance(item, Method):
        # A rule may be named there too.
        named = _named(item.rule) if isinstance(item.rule, str) else item
        if named.estimator is not None:
            return _outside(item, named.estimator, named.update)
        as_rule(named.rule)
        loss, update = item.loss or named.loss, item.update or named.update
        if named is EXACT and any((item.loss, item.optimizer, item.model, item.augment)):
            raise InputError(
                "exact solves one plane, so it takes no loss, optimizer, model or augment."
            )
        optimizer = NEWTON if named is EXACT else item.optimizer
        return dataclasses.replace(
            item, rule=named.rule, loss=loss, optimizer=optimizer, update=update
        )
    if not isinstance(item, str):
        as_rule(item)
        # Several names stand for Backprop with a loss; given alone, it is the last of them.
        if same := [name for name, method in RULES.items() if method.rule == item]:
            return _method(same[-1], kind)
        described = repr(item) if dataclasses.is_dataclass(item) else type(item).__name__
        return Method(getattr(item, "__name__", described), rule=item)
    return _named(item, kind)


def _optimizer(item: str | Optimizer | NamedOptimizer) -> NamedOptimizer:
    """A function is run as it is given. One of optax's takes only its rates from our list."""
    if isinstance(item, NamedOptimizer):
        return item
    if isinstance(item, str):
        return _look_up("optimizer", item, OPTIMIZERS)
    if is_ready_made(item) or not callable(item):
        raise InputError(
            "The learning rate is tuned, so pass an optimizer's name or the function that makes "
            "it: optax.adam, not optax.adam(0.01)."
        )
    function = getattr(item, "func", item)
    name = getattr(function, "__name__", "optimizer")
    if name in OPTIMIZERS and (item is getattr(optax, name, None) or function is optax.lbfgs):
        return OPTIMIZERS[name]._replace(make=item)
    return NamedOptimizer(name, item, SMALL_RATES)


def methods_of(rules: Any, optimizers: Any, model: Any, hidden: Sequence[int]) -> list[Method]:
    """Every rule with every optimizer, and each with its model. A dict gives names.

    Without `optimizers`, a network gets Adam. One layer gets SGD, as does a second-order rule.
    """
    kind = kind_of(model, hidden)
    if isinstance(rules, Mapping):
        given = [dataclasses.replace(_method(r, kind), name=str(n)) for n, r in rules.items()]
    else:
        given = [_method(item, kind) for item in listed(rules)]
    if isinstance(optimizers, Mapping):
        shared = [_optimizer(item)._replace(name=str(name)) for name, item in optimizers.items()]
    else:
        shared = list(map(_optimizer, listed(optimizers))) if optimizers is not None else []

    found, seen = [], Counter[str]()
    for method in given:
        its_model, choices = model if method.model is None else method.model, shared
        its_model = its_model if takes_steps(method) else None
        if method.optimizer is not None:
            choices = [_optimizer(method.optimizer)]
        elif optimizers is None:
            adapts = is_network(its_model, hidden) and not as_rule(method.rule).is_preconditioned
            choices = [OPTIMIZERS["adam" if adapts else "sgd"]]
        for optimizer in choices:
            if optimizer.full_batch and not isinstance(method.rule, Backprop):
                raise InputError(
                    f"{optimizer.name} needs the true gradient of a loss, which {method.name} does "
                    "not give. Use it with backprop, delta, sigmoid-delta, logistic or hinge."
                )
            name = f"{method.name} + {optimizer.name}" if len(choices) > 1 else method.name
            seen[name] += 1
            name += f" ({seen[name]})" if seen[name] > 1 else ""
            how: dict[str, Any] = {"optimizer": optimizer, "model": its_model}
            found.append(dataclasses.replace(method, name=name, _rule_name=method.name, **how))
    if not found:
        raise InputError("List at least one rule and one optimizer.")
    return found


def methods_for(options: Options, metric: Metric) -> list[Method]:
    """Those that are listed, or else the usual ones for the model and the metric."""
    rules = options.rules
    if rules is None and is_network(options.model, options.hidden):
        rules = ["backprop"]
    elif rules is None and metric.needs_probabilities:
        rules = ["exact", "logistic"]
    elif rules is None:
        rules = REGRESSION_DEFAULTS if metric.is_regression else ONE_LAYER_DEFAULTS
    return methods_of(rules, options.optimizers, options.model, options.hidden)


def is_exact(method: Method) -> bool:
    return method.optimizer is NEWTON


def is_outside(method: Method) -> bool:
    return method.optimizer is OUTSIDE


def takes_steps(method: Method) -> bool:
    return not (is_exact(method) or is_outside(method))


def loss_of(method: Method, is_regression: bool) -> Loss:
    loss = method.loss or (squared_error if is_regression else cross_entropy)
    if is_regression and (loss in FOR_CLASSES or as_rule(method.rule).needs_classes):
        raise InputError(
            f"{method.name} learns classes only, and the target was read as a number to estimate. "
            f"Choose from {', '.join(REGRESSION_DEFAULTS)} and the rules for networks; or, if each "
            "value is a class, pass --task classification."
        )
    return loss


def has_probabilities(method: Method) -> bool:
    """Whether a classifier's scores are log odds: the perceptron never looks at its loss."""
    return loss_of(method, False) is cross_entropy and as_rule(method.rule).descends_loss


def is_built_in(method: Method) -> bool:
    """Whether its names alone say what it computes."""
    known, optimizer = RULES.get(method.rule_name), method.named_optimizer
    is_known = known is not None and known.rule is method.rule and known.loss is method.loss
    has_named_model = isinstance(method.model, str | None)
    return is_known and has_named_model and OPTIMIZERS.get(optimizer.name) == optimizer
