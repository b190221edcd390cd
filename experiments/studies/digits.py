"""Every rule for networks on scikit-learn's digits, against a regression floor.

Each rule trains for 50 epochs of Adam in batches of 32, at one rate. A floor only shows that a rule
has not broken. The networks are narrow, since a wide one does well with frozen hidden layers.
"""

from dataclasses import replace

import jax

import functional_nn as fnn
from functional_nn import rules

from .references import at_rate, findings_of
from .study import Finding, command_line, dot_plot, report


def relu(*widths: int) -> fnn.Sequential:
    return fnn.mlp(*widths, activation=jax.nn.relu)


LINEAR = fnn.Sequential([fnn.linear(8), fnn.linear(10)])
# At a constant rate the prototypes never come to rest.
COMPETING = {"model": relu(16, 10), "schedule": "cosine"}
# Each method with the floor for its mean test accuracy (%). Without a model, it has 8-8 tanh.
CASES = [
    (at_rate("backprop", 0.01), 92.6),
    (at_rate("sign-symmetry", 0.01), 92.1),
    (at_rate("kolen-pollack", 0.01), 92.3),
    (at_rate("weight-mirror", 0.01), 91.1),
    (at_rate("predictive-coding", 0.01), 91.9),
    (at_rate("target-propagation", 0.01), 91.9),
    (at_rate("simplified-target-propagation", 0.01), 91.9),
    (at_rate("feedback-alignment", 0.01), 90.1),
    (at_rate("direct-feedback", 0.01), 90.0),
    (at_rate("drtp", 0.01), 72.0),
    (at_rate("local-loss", 0.01), 92.2),
    (at_rate("local-loss-fixed", 0.01), 83.0),
    (at_rate("node-perturbation", 0.003), 86.2),
    (at_rate("weight-perturbation", 0.01), 67.8),
    (at_rate("forward-gradient", 0.01), 67.8),
    (at_rate("frozen", 0.1), 59.8),
    (at_rate("forward-forward", 0.01, model=relu(16, 16, 10)), 92.6),
    (at_rate("pepita", 0.003, model=relu(16, 10)), 91.2),
    (at_rate("equilibrium-propagation", 0.006, model=fnn.mlp(16, 10)), 93.5),
    (at_rate("equilibrium-propagation-one-sided", 0.006, model=fnn.mlp(16, 10)), 91.9),
    (at_rate("sanger", 0.01, model=LINEAR), 87.1),
    (at_rate("krotov-hopfield", 0.1, **COMPETING), 91.3),
    (at_rate("krotov-hopfield, delta 0", 0.1, rules.KrotovHopfield(0.0), **COMPETING), 92.4),
]
# Above this, the network would be too wide to show that hidden layers learn.
FROZEN_CEILING = 75.0


def measure(cases: list[tuple[fnn.Method, float]], repeats: int) -> list[Finding]:
    found = fnn.compare(
        "digits",
        rules=[method for method, _ in cases],
        hidden=(8, 8),
        epochs=50,
        repeats=repeats,
        seeds=1,
        diagnostics=False,
    )
    print(found.table())
    findings = findings_of(found, {method.name: value for method, value in cases}, below=0)
    return [replace(f, high=FROZEN_CEILING) if f.name == "frozen" else f for f in findings]


def main() -> None:
    arguments = command_line("digits", __doc__, repeats=2)
    findings = measure(CASES, arguments.repeats)
    report(arguments, findings, dot_plot(findings, "Test accuracy (%)", "floor"))


if __name__ == "__main__":
    main()
