"""Target alignment by depth (Song et al., 2024).

Linear layers of 64 with Glorot weights take one step of SGD at 0.001 on one random example. The
measure is the cosine between the way to the target and the way that the output goes.
"""

from typing import Any

import jax
import numpy as np

import functional_nn as fnn
from functional_nn.models import Dense
from functional_nn.plots import style

from .study import Finding, axes, command_line, report

WIDTH, DEPTHS = 64, (1, 2, 4, 6, 10, 15)
RULES = {
    "backprop": fnn.rules.Backprop(),
    "predictive coding": fnn.rules.PredictiveCoding(steps=128, step_size=0.1, nudge=1.0),
}
PUBLISHED = {2: 0.92, 6: 0.72, 15: 0.39}  # Of backprop, as read off their figure.
READING_ERROR, LEAST_OF_CODING = 0.05, 0.85


def alignments(rule: Any, depth: int, seeds: int) -> list[float]:
    objective = fnn.Objective(
        fnn.Sequential([Dense(WIDTH, bias=False)] * depth), fnn.losses.squared_error
    )

    def of_seed(seed: jax.Array, x: jax.Array, y: jax.Array) -> jax.Array:
        # The run's own step has a rate of 0, so that the step which is measured is the first.
        how = {"learning_rate": lambda step: 0.001 * (step > 0), "epochs": 1, "seed": seed}
        run = fnn.fit(objective, (x, y), rule=rule, observe=fnn.diagnostics.target_alignment, **how)
        return run.history["target_alignment"][0]

    x, y = np.random.default_rng(0).standard_normal((2, seeds, 1, WIDTH), np.float32)
    return jax.vmap(of_seed)(np.arange(seeds), x, y).tolist()


def finding(name: str, depth: int, samples: list[float]) -> Finding:
    label = f"{name}, depth {depth}"
    if name != "backprop":
        return Finding(label, samples, low=LEAST_OF_CODING)
    if (value := PUBLISHED.get(depth)) is None:
        return Finding(label, samples)
    return Finding(label, samples, value, value - READING_ERROR, value + READING_ERROR)


def main() -> None:
    arguments = command_line("target_alignment", __doc__, seeds=100)
    (figure, ax), findings = axes("layers", "target alignment"), []
    for number, (name, rule) in enumerate(RULES.items()):
        own = [finding(name, depth, alignments(rule, depth, arguments.seeds)) for depth in DEPTHS]
        means, errors = [f.measured for f in own], [f.standard_error or 0 for f in own]
        ax.errorbar(DEPTHS, means, errors, **style.look(number)._asdict(), label=name)
        findings += own
    published = {"color": style.INK, "markersize": 10, "markerfacecolor": "none"}
    ax.plot(PUBLISHED.keys(), PUBLISHED.values(), "o", **published, label="published")
    ax.set(ylim=(0, 1.05), xticks=DEPTHS)
    ax.legend(frameon=False)
    report(arguments, findings, figure)


if __name__ == "__main__":
    main()
