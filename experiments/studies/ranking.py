"""Every rule for networks, tuned and ranked on MNIST-1D in a 40-64-64-10 network.

Each chooses its rate, its activation and its own settings on a fifth of the training rows, within
the same budget, and is then trained on all of them and scored on the test set.
"""

from dataclasses import replace

import jax

import functional_nn as fnn
from functional_nn.comparison.catalogue import SUITED

from .references import report_ranking
from .study import command_line

# The output calls these Sequential 1 and Sequential 2.
NETWORKS = [fnn.mlp(64, 64, 10, activation=function) for function in (jax.nn.tanh, jax.nn.relu)]


def tuned(method: fnn.Method) -> fnn.Method:
    """Not `tune="all"`, which would spread the budget over Adam's settings too."""
    own = {f"rule.{name}": values for name, values in method.rule.tunable.items()}
    return replace(method, tune={"model": NETWORKS, **own})


def main() -> None:
    arguments = command_line("ranking", __doc__, epochs=50, budget=16, seeds=5)
    found = fnn.compare(
        "mnist1d",
        rules=list(map(tuned, SUITED["network"])),
        model=NETWORKS[0],
        learning_rates=[0.003, 0.01, 0.03, 0.1],
        budget=arguments.budget,
        repeats=1,
        schedule="cosine",
        epochs=arguments.epochs,
        batch_size=100,
        seeds=arguments.seeds,
        diagnostics=False,
        out=arguments.out / "comparison",
    )
    report_ranking(arguments, found)


if __name__ == "__main__":
    main()
