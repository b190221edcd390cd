"""Fashion-MNIST as five tasks of two classes, in three scenarios (Hsu et al., 2018).

The network has two layers of 100 ReLU units, and Adam in batches of 128. Six rules learn the tasks
alone and with replay of 500 rows, and backprop with EWC and synaptic intelligence too. Each chooses
among three rates on a fifth of the training rows.
"""

import numpy as np

import functional_nn as fnn
from functional_nn.plots import style

from .fashion_data import FOLDER
from .study import Finding, command_line, report

RULES = (
    "backprop",
    "feedback-alignment",
    "direct-feedback",
    "sign-symmetry",
    "predictive-coding",
    "local-loss",
)
METHODS = [*RULES, *(f"{rule}+replay" for rule in RULES), "ewc", "synaptic-intelligence"]
SCENARIOS = ("task", "domain", "class")


def pattern(found: dict[str, fnn.Comparison]) -> list[Finding]:
    """What is published of split MNIST and should carry over, in points of final accuracy."""

    def of(scenario: str, name: str) -> np.ndarray:
        return 100 * next(r for r in found[scenario].results if r.name == name).fold_accuracy

    def gain(scenario: str, name: str, **limits: float) -> Finding:
        samples = of(scenario, name) - of(scenario, "backprop")
        return Finding(f"{scenario}: {name} less backprop", samples.tolist(), **limits)

    alone = {scenario: of(scenario, "backprop") for scenario in SCENARIOS}
    return [
        Finding("backprop: task less domain", (alone["task"] - alone["domain"]).tolist(), low=0),
        Finding("backprop: domain less class", (alone["domain"] - alone["class"]).tolist(), low=0),
        *(gain("task", name, low=0) for name in METHODS[-2:]),
        *(
            Finding(f"class: {n}", of("class", n).tolist(), high=40)
            for n in ("backprop", *METHODS[-2:])
        ),
        *(gain(scenario, "backprop+replay", low=0) for scenario in SCENARIOS),
    ]


def against_backprop(found: fnn.Comparison) -> str:
    """Of the rules alone."""
    pairs = [p for p in found.forgetting_pairs if p.distinct and {p.a, p.b} <= set(RULES)]
    less = [pair.a for pair in pairs if pair.b == "backprop"]
    more = [pair.b for pair in pairs if pair.a == "backprop"]
    return (
        f"Clearly less forgetting than backprop: {less or 'none'}. Clearly more: {more or 'none'}."
    )


def main() -> None:
    arguments = command_line("split_fashion", __doc__, FOLDER, seeds=5, epochs=2)
    data, found, figure = fnn.data.load(arguments.data), {}, style.figure(10, 4.2)
    panels = figure.subplots(1, 3, sharey=True)
    for ax, scenario in zip(panels, SCENARIOS, strict=True):
        found[scenario] = comparison = fnn.compare(
            fnn.continual.split(data, tasks=5, scenario=scenario),
            rules=METHODS,
            hidden=(100, 100),
            activation="relu",
            learning_rates=[0.0001, 0.0005, 0.0025],
            epochs=arguments.epochs,
            batch_size=128,
            repeats=1,
            seeds=arguments.seeds,
            diagnostics=False,
            out=arguments.out / scenario,
        )
        print(f"\n{scenario}\n{comparison.table()}\n{against_backprop(comparison)}", flush=True)
        for result in (result for result in comparison.results if result.score is not None):
            row, look = METHODS.index(result.name), style.look("replay" in result.name)
            ax.plot(100 * np.array(result.interval), [row, row], color=look.color)
            ax.plot(100 * result.accuracy, row, color=look.color, marker=look.marker, markersize=4)
        ax.axvline(100 * comparison.joint.accuracy, color=style.MUTED, linestyle=":")
        ax.set(title=f"{scenario} scenario", xlabel="final accuracy (%); dotted: all at once")
        ax.grid(axis="y", alpha=0.25)
        style.tidy(ax)
    panels[0].set_yticks(range(len(METHODS)), METHODS)
    panels[0].invert_yaxis()
    report(arguments, pattern(found), figure)


if __name__ == "__main__":
    main()
