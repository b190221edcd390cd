"""Setting a comparison's accuracies beside those that are expected of it."""

import argparse
from collections.abc import Mapping
from typing import Any

import functional_nn as fnn
from functional_nn.plots import style

from .study import Finding, report


def at_rate(name: str, rate: float, rule: Any = None, model: Any = None, **more: Any) -> fnn.Method:
    """A method with fixed settings, so that nothing is chosen. `name` names the rule."""
    settings = {setting: [value] for setting, value in {"learning_rate": rate, **more}.items()}
    return fnn.Method(name, rule=rule or name, model=model, tune=settings)


def findings_of(
    found: fnn.Comparison,
    expected: Mapping[str, float | None],
    below: float,
    above: float | None = None,
) -> list[Finding]:
    """In percent, with a sample for each fold or seed. The target is a range about `expected`."""
    samples = {result.name: (100 * result.fold_accuracy).tolist() for result in found.results}
    return [
        Finding(name, samples[name])
        if value is None
        else Finding(name, samples[name], value, value - below, above and value + above)
        for name, value in expected.items()
    ]


def report_ranking(arguments: argparse.Namespace, found: fnn.Comparison) -> None:
    """Report a comparison that has no expected scores, with its own figure."""
    print(found)
    figure = style.figure()
    fnn.plots.scores(found, figure=figure)
    names = [result.name for result in found.results]
    report(arguments, findings_of(found, dict.fromkeys(names), below=0), figure)
