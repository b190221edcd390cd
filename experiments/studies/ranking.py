"""Every rule for networks, tuned and ranked on MNIST-1D in a 40-64-64-10 network.

Each tries the same number of settings on a fifth of the training rows: of its rate, its activation
and what it declares. It is then trained on all of them and scored on the test set. That is done
once for equal epochs, and once for equal FLOPs.
"""

from dataclasses import replace

import jax
import numpy as np

import functional_nn as fnn
from functional_nn.comparison.catalogue import SUITED
from functional_nn.plots import style

from .references import report_ranking
from .study import command_line

# The output calls these Sequential 1 and Sequential 2.
NETWORKS = [fnn.mlp(64, 64, 10, activation=function) for function in (jax.nn.tanh, jax.nn.relu)]
# Gauss-Newton is for smaller models: one step of it here costs as much as a run of backprop.
RULES = [method for method in SUITED["network"] if method.name != "gauss-newton"]
RATES = [float(f"{rate:.2g}") for rate in np.geomspace(3e-4, 3, 12)]


def tuned(method: fnn.Method) -> fnn.Method:
    """Not `tune="all"`, which would spread the budget over Adam's settings too."""
    own = {f"rule.{name}": values for name, values in method.rule.tunable.items()}
    return replace(method, tune={"model": NETWORKS, **own})


def main() -> None:
    arguments = command_line("ranking", __doc__, epochs=50, budget=24, seeds=5)

    def compared(folder: str, **length: float) -> fnn.Comparison:
        return fnn.compare(
            "mnist1d",
            rules=list(map(tuned, RULES)),
            model=NETWORKS[0],
            learning_rates=RATES,
            budget=arguments.budget,
            repeats=1,
            schedule="cosine",
            batch_size=100,
            seeds=arguments.seeds,
            diagnostics=False,
            out=arguments.out / folder,
            **length,
        )

    by_epochs = compared("epochs", epochs=arguments.epochs)
    report_ranking(arguments, by_epochs)
    costs = fnn.plots.cost_curves(by_epochs, figure=style.figure())
    style.save(costs, arguments.out / "costs.png")
    backprop = next(result for result in by_epochs.results if result.name == "backprop")
    print(compared("flops", flops=backprop.flops))


if __name__ == "__main__":
    main()
