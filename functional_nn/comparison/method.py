"""What a comparison ranks."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, NamedTuple

from ..losses import Loss
from ..rules import Backprop
from ..rules.rule import RuleLike
from ..training.optimizers import Optimizer

Tune = Mapping[str, Iterable[Any]] | Literal["all"] | None


class NamedOptimizer(NamedTuple):
    name: str
    make: Optimizer
    rates: tuple[float, ...]
    tunable: Mapping[str, tuple[float, ...]] = {}  # As a rule declares them.
    full_batch: bool = False


@dataclass(frozen=True)
class Method:
    """A way to train, under a name of your choice.

    Args:
        name: what tables and figures call it.
        loss: a function of one example's scores and target; by default cross-entropy for classes,
            and squared error in a regression.
        rule: a rule, or a function `(key, objective, params, batch) -> grads`.
        optimizer: a name, or a function of the rate. Without one, it runs with each that is listed.
        model: in place of the comparison's: a model, a name such as "cnn", or a function from the
            number of outputs to a model.
        tune: values to search, by the setting's name as in `sweep`, "learning_rate" included; or
            "all" for those that the rule and the optimizer declare.
        augment: in place of the comparison's, as for `fit`; "none" trains without.
        estimator: a scikit-learn estimator, in place of all but `tune`, which sets its parameters.
        update: its equation in one line, for the report; by default the rule's docstring.

    Example:
        >>> squared = fnn.Method("squared hinge", lambda s, y: fnn.losses.hinge(s, y) ** 2)
        >>> fnn.compare("iris", rules=[squared], repeats=1, epochs=5).results[0].name
        'squared hinge'
    """

    name: str
    loss: Loss | None = None
    rule: RuleLike = field(default_factory=Backprop)
    optimizer: str | Optimizer | NamedOptimizer | None = None
    _: KW_ONLY
    model: Any = None
    tune: Tune = None
    augment: Any = None
    estimator: Any = None
    update: str = ""
    _rule_name: str = field(default="", repr=False)  # Before an optimizer's name joined it.

    @property
    def rule_name(self) -> str:
        return self._rule_name or self.name

    @property
    def named_optimizer(self) -> NamedOptimizer:
        """Of a method that `methods_of` gave."""
        assert isinstance(self.optimizer, NamedOptimizer)
        return self.optimizer

    @property
    def equation(self) -> str:
        return self.update or (self.rule.__doc__ or "").strip().partition("\n")[0]
