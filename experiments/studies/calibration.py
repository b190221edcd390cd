"""How often `compare` is wrong, on simulated tables, with its tuning.

Two equally good methods each see their own half of the columns. A winner between them is false,
and the best one's interval should hold what its kept model scores on fresh rows. So should
those of a regression, where fresh rows of a dated series are the stretch that follows. Last, the
perceptron, which is erratic, runs about ten points behind logistic regression on 900 rows.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import functional_nn as fnn
from functional_nn.models import Dense

from .study import Finding, command_line, dot_plot, report

Draw = Callable[[np.random.Generator, int], pd.DataFrame]

COLUMNS, FRESH_ROWS = 10, 10_000
ROWS_A_SUBJECT, MEMORY = 8, 0.95


def _table(x: np.ndarray, signal: np.ndarray, noise: np.ndarray) -> pd.DataFrame:
    y = signal.sum(axis=1) / np.sqrt(COLUMNS) + 0.3 * noise > 0
    return pd.DataFrame(x).add_prefix("m").assign(y=y.astype(int))


def independent(random: np.random.Generator, rows: int) -> pd.DataFrame:
    x = random.normal(size=(rows, COLUMNS))
    return _table(x, x, random.normal(size=rows))


def grouped(random: np.random.Generator, rows: int) -> pd.DataFrame:
    """A subject has one class, and is measured several times with some noise."""
    subject = random.permutation(rows) // ROWS_A_SUBJECT
    traits = random.normal(size=(rows, COLUMNS + 1))[subject]
    x = traits[:, 1:] + 0.4 * random.normal(size=(rows, COLUMNS))
    table = _table(x, traits[:, 1:], traits[:, 0])
    table.insert(0, "subject", [f"s{number}" for number in subject])
    return table


def serial(random: np.random.Generator, rows: int) -> pd.DataFrame:
    """The columns and the label's noise all drift, and no column gives the time."""
    shocks = random.normal(size=(200 + rows, COLUMNS + 1))
    drifting = lfilter([np.sqrt(1 - MEMORY**2)], [1, -MEMORY], shocks, axis=0)[200:]
    return _table(drifting[:, 1:], drifting[:, 1:], drifting[:, 0])


TABLES: dict[str, tuple[Draw, int]] = {
    "independent": (independent, 200),
    "grouped": (grouped, 400),
    "serial": (serial, 1000),
}


def _amounts(random: np.random.Generator, rows: int, slope: float = 1) -> pd.DataFrame:
    x = random.normal(size=(rows, 3))
    y = slope * x.sum(axis=1) / np.sqrt(3) + random.normal(size=rows)
    return pd.DataFrame(x).add_prefix("m").assign(y=y)


def weak(random: np.random.Generator, rows: int) -> pd.DataFrame:
    return _amounts(random, rows, slope=0.3)


def log_normal(random: np.random.Generator, rows: int) -> pd.DataFrame:
    return weak(random, rows).assign(y=lambda table: np.exp(table["y"]))


def _dated(random: np.random.Generator, rows: int, memory: float) -> pd.DataFrame:
    """A row a day, whose target drifts for reasons that no column shows."""
    table = _amounts(random, rows)
    table["y"] += lfilter([1], [1, -memory], random.normal(size=200 + rows))[200:]
    table.insert(0, "date", pd.date_range("2020-01-01", periods=rows))
    return table


def drifting(random: np.random.Generator, rows: int) -> pd.DataFrame:
    return _dated(random, rows, MEMORY)


def walk(random: np.random.Generator, rows: int) -> pd.DataFrame:
    return _dated(random, rows, 1)


def dated_classes(random: np.random.Generator, rows: int) -> pd.DataFrame:
    table = serial(random, rows)
    table.insert(0, "date", pd.date_range("2020-01-01", periods=rows))
    return table


# Each with its rows, and the fresh ones: of a dated table, as many as one fold tests.
AMOUNTS: dict[str, tuple[Draw, int, int]] = {
    "regression": (_amounts, 300, FRESH_ROWS),
    "weak regression": (weak, 300, FRESH_ROWS),
    "log-normal": (log_normal, 300, 10 * FRESH_ROWS),
    "dated, drifting": (drifting, 600, 100),
    "dated, random walk": (walk, 600, 100),
}


def regression(kind: str, seed: int, **options: Any) -> tuple[bool, bool]:
    """Whether the intervals of RMSE and of R² hold what the kept model scores on fresh rows."""
    draw, rows, fresh_rows = AMOUNTS[kind]
    table = draw(np.random.default_rng(seed), rows + fresh_rows)
    found, fresh = fnn.compare(table[:rows], seed=seed, **options), table[rows:]
    squared, best = np.mean((found.model.predict(fresh) - fresh["y"]) ** 2), found.results[0]
    truths = np.sqrt(squared), 1 - squared / fresh["y"].var(ddof=0)
    (low, high), (least, most) = best.rmse_interval, best.r2_interval
    return bool(low <= truths[0] <= high), bool(least <= truths[1] <= most)


def best_method(draw: Draw, rows: int, fresh_rows: int, seed: int, **options: Any) -> bool:
    """Whether the interval of the best method holds its accuracy on fresh rows."""
    table = draw(np.random.default_rng(seed), rows + fresh_rows)
    found, fresh = fnn.compare(table[:rows], seed=seed, **options), table[rows:]
    low, high = found.results[0].interval
    return bool(low <= np.mean(found.model.predict(fresh) == fresh["y"]) <= high)


def _halves(rule: str) -> list[fnn.Method]:
    def left(x: Any) -> Any:
        return x[: COLUMNS // 2]

    def right(x: Any) -> Any:
        return x[COLUMNS // 2 :]

    return [
        fnn.Method(
            half.__name__, rule=rule, model=fnn.Sequential([half, Dense(1)]), optimizer="sgd"
        )
        for half in (left, right)
    ]


def _judged(found: fnn.Comparison, fresh: pd.DataFrame) -> tuple[bool, bool]:
    """Whether a winner was named, and whether the interval holds the score on fresh rows."""
    low, high = found.results[0].interval
    truth = np.mean(found.model.predict(fresh.filter(regex="^m")) == fresh["y"])
    return found.pairs[0].distinct, bool(low <= truth <= high)


def equal_methods(kind: str, seed: int, **options: Any) -> tuple[bool, bool]:
    random, (draw, rows) = np.random.default_rng(seed), TABLES[kind]
    how = {"rules": _halves("logistic"), "epochs": 1000 * 40 // rows, "diagnostics": False}
    found = fnn.compare(draw(random, rows), seed=seed, **how | options)
    return _judged(found, draw(random, FRESH_ROWS))


def equal_on_one_test_set(rule: str, seed: int, **options: Any) -> tuple[bool, bool]:
    """Each training row is there again with its halves swapped, so neither half is luckier."""
    random = np.random.default_rng(seed)
    half, test = independent(random, 200), independent(random, 500)
    swapped = half.assign(
        **{f"m{k}": half[f"m{(k + COLUMNS // 2) % COLUMNS}"] for k in range(COLUMNS)}
    )
    how = {"rules": _halves(rule), "epochs": 100, "diagnostics": False}
    found = fnn.compare(pd.concat([half, swapped]), test=test, seed=seed, **how | options)
    return _judged(found, independent(random, FRESH_ROWS))


def erratic_gap(seed: int, **options: Any) -> tuple[float, bool]:
    """How far the perceptron is behind logistic regression, and whether that is called real."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(900, COLUMNS))
    found = fnn.compare(_table(x, x, 4 * random.normal(size=900)), seed=seed, **options)
    pair = next(pair for pair in found.pairs if {pair.a, pair.b} == {"logistic", "perceptron"})
    return pair.difference, pair.distinct and pair.a == "logistic"


def _coverage(name: str, covered: Any) -> Finding:
    return Finding(f"{name} holds", (100.0 * np.asarray(covered)).tolist(), 95, low=92, high=98)


def _rates(name: str, judged: list[tuple[bool, bool]]) -> list[Finding]:
    winners, covered = np.transpose(judged)
    # Two standard errors of a rate of 5% over this many tables.
    slack = 200 * np.sqrt(0.05 * 0.95 / len(judged))
    return [
        Finding(f"{name}: false winner", (100.0 * winners).tolist(), 5, high=5 + slack),
        _coverage(f"{name}: interval", covered),
    ]


def main() -> None:
    arguments = command_line("calibration", __doc__, tables=200)
    seeds, findings = range(arguments.tables), []
    for kind in TABLES:
        findings += _rates(kind, [equal_methods(kind, seed) for seed in seeds])
    findings += _rates("test set", [equal_on_one_test_set("logistic", seed) for seed in seeds])
    erratic = [equal_on_one_test_set("perceptron", seed) for seed in seeds]
    findings += _rates("test set, erratic", erratic)
    covered = [best_method(independent, 300, FRESH_ROWS, seed) for seed in seeds]
    findings.append(_coverage("independent, default rules: interval", covered))
    # The rest test the intervals alone, so they use the method that is quickest to fit.
    covered = [best_method(dated_classes, 1200, 200, seed, rules="exact") for seed in seeds]
    findings.append(_coverage("dated classes: interval", covered))
    for kind in AMOUNTS:
        rmse, r2 = np.transpose([regression(kind, seed, rules="exact") for seed in seeds])
        findings += [_coverage(f"{kind}: RMSE's", rmse), _coverage(f"{kind}: R²'s", r2)]
    gaps, found = 100.0 * np.transpose(
        [erratic_gap(seed) for seed in seeds[: 1 + (len(seeds) - 1) // 4]]
    )
    findings.append(Finding("erratic, among the defaults: gap", gaps.tolist(), 10))
    findings.append(Finding("erratic, among the defaults: found", found.tolist(), low=80))
    report(arguments, findings, dot_plot(findings, "Share of tables (%), or points", "nominal"))


if __name__ == "__main__":
    main()
