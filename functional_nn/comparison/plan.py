"""All that a user asks of a comparison, checked as far as it can be without the data."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

from .architectures import is_network, require_one_architecture
from .catalogue import ONE_LAYER_DEFAULTS, REGRESSION_DEFAULTS
from .listing import methods_of
from .method import Method
from .metrics import ACCURACY, LOG_LOSS, R2, Metric
from .schemes import split_kind
from .settings import Settings
from .tuning import Axis, axes_in


@dataclass(frozen=True)
class Plan:
    settings: Settings
    rules: Any
    optimizers: Any
    model: Any
    tune: list[Axis]
    split: Any

    OPTIONS = (
        "rules",
        "optimizers",
        "model",
        "tune",
        *(f.name for f in fields(Settings) if f.name != "network_epochs"),
    )

    @staticmethod
    def checked(
        rules: Any = None,
        optimizers: Any = None,
        model: Any = None,
        tune: Any = None,
        split: Any = None,
        **options: Any,
    ) -> "Plan":
        """From the options of `compare`, where None stands for the default."""
        settings = replace(Settings.checked(**options), split=split_kind(split))
        require_one_architecture(model, settings.hidden)
        rules, optimizers = (list(v) if isinstance(v, Iterator) else v for v in (rules, optimizers))
        plan = Plan(settings, rules, optimizers, model, axes_in(tune), split)
        plan.methods(ACCURACY)
        return plan

    def methods(self, metric: Metric) -> list[Method]:
        hidden, rules = self.settings.hidden, self.rules
        if rules is None and is_network(self.model, hidden):
            rules = ["backprop"]
        elif rules is None:
            rules = {R2: REGRESSION_DEFAULTS, LOG_LOSS: ["exact", "logistic"]}.get(
                metric, ONE_LAYER_DEFAULTS
            )
        return methods_of(rules, self.optimizers, self.model, hidden)
