"""Thirteen rules on Fashion-MNIST, in a 784-256-256-10 tanh network.

Five epochs of Adam in batches of 128. The rates are not tuned.
"""

import functional_nn as fnn

from . import fashion_data
from .references import at_rate, findings_of
from .study import command_line, dot_plot, report

# For the test accuracy, in percent. A floor only shows that a rule has not broken.
FLOORS = {
    "backprop": 84.7,
    "sign-symmetry": 84.7,
    "kolen-pollack": 84.3,
    "predictive-coding": 84.2,
    "target-propagation": None,
    "simplified-target-propagation": None,
    "feedback-alignment": 83.8,
    "direct-feedback": 83.5,
    "drtp": 81.9,
    "node-perturbation": None,
    "weight-perturbation": None,
    "forward-gradient": None,
    "frozen": 80.2,
}


def main() -> None:
    arguments = command_line("fashion_mnist", __doc__, fashion_data.FOLDER, seeds=3)
    found = fnn.compare(
        arguments.data,
        rules=[at_rate(name, 3e-3 if name == "frozen" else 1e-3) for name in FLOORS],
        hidden=(256, 256),
        epochs=5,
        batch_size=128,
        seeds=arguments.seeds,
        diagnostics=False,
    )
    print(found)
    findings = findings_of(found, FLOORS, below=0)
    report(arguments, findings, dot_plot(findings, "Test accuracy (%)", "floor"))


if __name__ == "__main__":
    main()
