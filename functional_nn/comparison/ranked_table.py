"""The ranked table as text."""

import math
from collections.abc import Sequence
from typing import Any

from .goals import Goal, in_thousands
from .metrics import R2
from .result import Basis, Result
from .search import PENALTY, RATE

_EDGE_NOTE = "* The rate is at the edge of its grid, so a wider grid might do better."


def baseline_scores(basis: Basis) -> dict[str, float]:
    rmse = {"rmse": float(basis.rmse(basis.baselines[R2.key]))} if basis.has_rmse else {}
    return basis.baselines | rmse


def headings(basis: Basis) -> dict[str, str]:
    """Of the columns of scores, by the metric's key."""
    named = {metric.key: metric.heading for metric in basis.reported}
    return named | ({"rmse": "RMSE"} if basis.has_rmse else {})


def shown(key: str, score: float, basis: Basis) -> str:
    by_key = {metric.key: metric for metric in basis.reported}
    return by_key[key].shown(score) if key in by_key else _four_digits(score, basis)


def _four_digits(error: float, basis: Basis) -> str:
    """With the decimals that give the baseline's error four digits, so that a column lines up."""
    decimals = 3 - math.floor(math.log10(basis.deviation))
    return f"{error:.{max(0, decimals)}f}" if abs(decimals) < 10 else f"{error:.3e}"


def _value(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def other_settings(result: Result) -> str:
    return ", ".join(f"{n}={_value(v)}" for n, v in result.chosen.items() if n != RATE)


def headings_to_goal(basis: Basis) -> list[str]:
    if (goal := basis.goal) is None:
        return []
    unit = goal.unit[0].upper() + goal.unit[1:]
    return [f"{unit} to {goal.target(basis.metric)}", "95% interval", "Missed"]


def cells_to_goal(result: Result, goal: Goal | None) -> list[str]:
    if goal is None or result.cost_interval is None or result.fold_cost_to_goal is None:
        return [""] * 3 * bool(goal)
    interval = " to ".join(dict.fromkeys(map(goal.shown, result.cost_interval)))
    missed = f"{result.misses}/{result.fold_cost_to_goal.size}"
    return [goal.shown(result.cost_to_goal), interval, missed]


def cost_rows(results: Sequence[Result]) -> list[list[str]]:
    """The headings, and a row for each result that takes steps."""
    return [
        ["Method", "Steps", "FLOPs a step", "FLOPs a run", "Memory"],
        *(
            [
                *(result.name, f"{result.steps:,}", in_thousands(result.flops_per_step)),
                *(in_thousands(result.flops or 0), in_thousands(result.memory or 0, "B")),
            ]
            for result in results
            if result.flops_per_step
        ),
    ]


def rows(results: Sequence[Result], basis: Basis) -> list[list[str]]:
    """The headings, a row per result, and the baseline."""
    named = headings(basis)
    beside = [] if basis.metric.is_regression else [m.key for m in basis.metric.reported[1:]]
    with_interval = [key for key in named if key not in beside]

    def in_order(scores: dict[str, str], intervals: dict[str, str]) -> list[str]:
        cells = [
            [scores.get(key, ""), *[intervals.get(key, "")] * (key in with_interval)]
            for key in named
        ]
        return [cell for pair in cells for cell in pair]

    def row(result: Result) -> list[str]:
        scores, intervals = {}, {}
        for key, (mean, interval, _) in result.estimates.items():
            if mean is None or interval is None:
                scores[key] = "unranked" if key == basis.metric.key else ""
                continue
            scores[key], low, high = (shown(key, score, basis) for score in (mean, *interval))
            intervals[key] = (
                f"{low[:-1]}-{high}" if low.endswith("%") and low[0] != "-" else f"{low} to {high}"
            )
        rate = (
            f"{result.rate:g}{'*' * result.rate_at_edge}"
            if result.score is not None and result.rate
            else ""
        )
        return [
            *(result.name, *cells_to_goal(result, basis.goal)),
            *(*in_order(scores, intervals), rate, str(result.seeds)),
            *(f"{result.diverged}/{result.runs}", f"{result.seconds:.1f} s"),
            f"{result.compile_seconds:.1f} s",
        ]

    top = in_order(named, dict.fromkeys(named, "95% interval"))
    baselines = {key: shown(key, score, basis) for key, score in baseline_scores(basis).items()}
    to_goal = headings_to_goal(basis)
    return [
        ["Method", *to_goal, *top, "Rate", "Seeds", "Diverged", "Train", "Compile"],
        *map(row, results),
        [basis.metric.baseline_name, *[""] * len(to_goal), *in_order(baselines, {}), *[""] * 5],
    ]


def footnotes(results: Sequence[Result], basis: Basis) -> list[str]:
    """Also what each method chose beside its rate, and how much each setting mattered."""
    ranked, metric = [result for result in results if result.score is not None], basis.metric
    notes = [_EDGE_NOTE] if any(result.rate_at_edge for result in ranked) else []
    for result in (result for result in ranked if result.profiles.keys() - {RATE, PENALTY}):
        note = f"{result.name} chose {other_settings(result)}, of {result.settings_tried} tried"
        added = result.settings_tried - (result.budget or result.settings_tried)
        note += f", {added} of them added to its budget." if added > 0 else "."
        spans = [f"{n} {metric.gap(gap)}{metric.gap_unit}" for n, gap in result.importance.items()]
        notes.append(note + f" From best value to worst: {', '.join(spans)}." * bool(spans))
    return notes


def aligned(cells: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in cells
    ]
