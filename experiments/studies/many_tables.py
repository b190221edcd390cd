"""Rules and optimizers ranked over a folder of tables, with gradient boosting as the reference.

Each table's last column is its class. Within a ranking, all methods have the same folds, the same
steps, and six rates to choose from. Boosting has scikit-learn's defaults.
"""

import json
import math
from pathlib import Path
from typing import Any

import functional_nn as fnn
from functional_nn.comparison.catalogue import FOR_ONE_LAYER, OPTIMIZERS, SUITED
from functional_nn.plots import style

from .study import command_line

FOLDS, BATCH_SIZE, HIDDEN = 3, 32, (32, 32)
# For updates that are the size of a gradient, and for those that an optimizer has normalised.
LARGE_RATES = [0.003, 0.01, 0.04, 0.15, 0.5, 2.0]
SMALL_RATES = [rate / 10 for rate in LARGE_RATES]


def method(name: str, rule: str, optimizer: str) -> fnn.Method:
    rates = LARGE_RATES if optimizer in ("sgd", "adagrad") else SMALL_RATES
    return fnn.Method(name, rule=rule, optimizer=optimizer, tune={"learning_rate": rates})


# Gauss-Newton is for smaller models, and L-BFGS takes no batches, so neither has equal terms here.
NETWORK_RULES = [m for m in SUITED["network"] if m.name != "gauss-newton"]
RANKINGS: dict[str, dict[str, Any]] = {
    "one-layer": {"rules": ["exact", *(method(m.name, m.name, "sgd") for m in FOR_ONE_LAYER)]},
    "optimizers": {
        "rules": [method(name, "backprop", name) for name in OPTIMIZERS if name != "lbfgs"],
        "hidden": HIDDEN,
    },
    "networks": {
        "rules": [
            method(m.name, m.name, "sgd" if m.rule.is_preconditioned else "adam")
            for m in NETWORK_RULES
        ],
        "hidden": HIDDEN,
    },
}


def task(path: Path, steps: int) -> dict[str, Any]:
    rows = len(fnn.data.load(path, task="classification").y) * (FOLDS - 1) / FOLDS
    return {"data": path, "epochs": math.ceil(steps / math.ceil(rows / BATCH_SIZE))}


def main() -> None:
    arguments = command_line("many_tables", __doc__, data="a folder of tables", steps=600)
    paths = sorted(path for path in arguments.data.iterdir() if not path.name.startswith("."))
    tasks = {path.name.partition(".")[0]: task(path, arguments.steps) for path in paths}
    for name, options in RANKINGS.items():
        found = fnn.benchmark(
            tasks,
            **options | {"rules": [*options["rules"], "gradient-boosting"]},
            task="classification",
            folds=FOLDS,
            repeats=1,
            seeds=1,
            batch_size=BATCH_SIZE,
            race=False,
            diagnostics=False,
        )
        print(*found.notices, found.mean_ranks.round(2).to_string(), found.verdict, sep="\n")
        figure = style.figure()
        fnn.plots.critical_difference(found, figure=figure)
        style.save(figure, arguments.out / f"{name}.png")
        (arguments.out / f"{name}.json").write_text(json.dumps(found.to_json(), indent=1))


if __name__ == "__main__":
    main()
