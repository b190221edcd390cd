"""What racing loses against the full grid, for every rule, on Fashion-MNIST at 14 x 14.

Each rule is compared twice, with and without a race. The rows, starting weights and order are the
same, so a seed's scores differ only if its race chose another rate.
"""

from pathlib import Path
from typing import Any

import functional_nn as fnn
from functional_nn.comparison.catalogue import FOR_ONE_LAYER, FOR_SEQUENCES, SUITED

from . import fashion_data
from .study import Finding, command_line, dot_plot, report

MOST_MEAN_LOSS = 0.3  # in points of accuracy
TEST_ROWS = 5_000
KINDS: list[tuple[Any, dict[str, Any]]] = [
    (FOR_ONE_LAYER, {}),
    (SUITED["network"], {"hidden": 64}),
    (FOR_SEQUENCES, {"model": "rnn", "hidden": 8}),
]


def halved(folder: Path, rows: int) -> list[fashion_data.Split]:
    return [
        (x[:count].reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4)), y[:count])
        for (x, y), count in zip(fashion_data.load(folder), (rows, TEST_ROWS), strict=True)
    ]


def family_of(method: fnn.Method) -> str:
    module = type(method.rule).__module__.rpartition(".")[2]
    return "one layer" if method in FOR_ONE_LAYER else module.replace("_", " ")


def main() -> None:
    arguments = command_line("racing", __doc__, fashion_data.FOLDER, rows=8_000, epochs=10, seeds=3)
    training, test = halved(arguments.data, arguments.rows)
    how = {"epochs": arguments.epochs, "seeds": arguments.seeds, "repeats": arguments.seeds}
    losses: dict[str, list[float]] = {}
    for methods, model in KINDS:
        full, raced = (
            fnn.compare(
                training, test=test, rules=methods, race=race, diagnostics=False, **how, **model
            )
            for race in (False, True)
        )
        scores = [{r.name: r.fold_accuracy for r in found.results} for found in (full, raced)]
        for method in methods:
            lost = 100 * (scores[0][method.name] - scores[1][method.name])
            losses.setdefault(family_of(method), []).extend(lost.tolist())
            print(
                f"{method.name}: {100 * scores[0][method.name].mean():.1f}%, loses {lost.round(2)}"
            )
        print(f"The best is {full.results[0].name}, and in a race {raced.results[0].name}.")
    # The others are measured to show why they race only if asked to.
    safe = {family_of(m) for m in (*SUITED["network"], *FOR_SEQUENCES) if m.rule.ranks_early}
    losses["all that race"] = [lost for family in sorted(safe) for lost in losses[family]]
    findings = [
        Finding(name, lost, 0, high=MOST_MEAN_LOSS if name in (*safe, "all that race") else None)
        for name, lost in losses.items()
    ]
    report(arguments, findings, dot_plot(findings, "Points of accuracy lost", "full grid"))


if __name__ == "__main__":
    main()
