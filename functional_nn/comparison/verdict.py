"""The answer, in plain words: what to use, what is as good, and what is worse."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..data.options import remedy
from ..errors import in_words
from .goals import Goal
from .metrics import R2, Metric
from .result import Basis, Result
from .scores import MethodRuns
from .shortfall import Shortfall
from .statistics import Pair

LEVEL = 0.02  # A method further behind than this is never called as good.
NOTHING_TRAINED = (
    "No method trained: each diverged at every setting that it tried, so there is nothing to "
    "rank. Try smaller learning rates."
)
_MOST_LINES = 5


def _gaps(pairs: Sequence[Pair], metric: Metric, with_interval: bool = False) -> str:
    """Such as "delta (0.4 points behind) and hinge (0.9)"."""
    named: list[str] = []
    for pair in pairs:
        gap = metric.gap(abs(pair.difference)) + ("" if named else f"{metric.gap_unit} behind")
        if with_interval:
            low, high = sorted(metric.sign * end for end in pair.interval)
            gap += f"; {'' if named else '95% interval '}{metric.gap(low)} to {metric.gap(high)}"
        named.append(f"{pair.b} ({gap})")
    return in_words(named)


def _scored(result: Result, metric: Metric) -> str:
    score, interval, _ = result.estimates[metric.key]
    assert score is not None
    assert interval is not None
    low, high = map(metric.shown, interval)
    return f"its {metric.words} is {metric.shown(score)} (95% interval {low} to {high})"


def about_best(
    best: Result,
    against: Sequence[Pair],
    metric: Metric,
    baseline: tuple[str, float],
    better: tuple[Result, Shortfall] | None,
) -> list[str]:
    """`better` is the solved plane, if it is not ranked and is clearly ahead of the best."""
    is_winner = against and all(pair.distinct for pair in against)
    if better is None:
        sentences = [f"Use {best.name}{', the clear winner' * bool(is_winner)}: "]
    elif better[1].cause == "training":
        sentences = [f"Do not use {best.name} as it is, for it is under-trained: "]
    else:
        sentences = [f"Use {best.name} only if it must be a learning rule: "]
    sentences[0] += f"{_scored(best, metric)}."
    ends = best.estimates[metric.key].interval or ()
    if min(metric.sign * end for end in ends) <= metric.sign * baseline[1]:
        side = "above" if metric.sign > 0 else "below"
        sentences.append(
            f"That is not clearly {side} the {baseline[0]} of {metric.shown(baseline[1])}."
        )
    elif metric is R2 and (best.score or 0) < 0:
        sentences.append(
            "Below 0, it misses by more than the target varies within a stretch or task."
        )
    if better:
        sentences.append(
            f"A solved plane does better: {_scored(better[0], metric)}. To keep it, pass "
            f"{remedy('rules', 'exact')}."
        )
    return sentences


def about_others(against: Sequence[Pair], unranked: Sequence[str], metric: Metric) -> list[str]:
    near = LEVEL * metric.unit
    worse = [pair for pair in against if pair.distinct]
    level = [pair for pair in against if not pair.distinct and abs(pair.difference) <= near]
    behind = [pair for pair in against if pair not in worse and pair not in level]
    sentences = []
    if level:
        sentences.append(f"As good, as far as these data can tell: {_gaps(level, metric)}.")
    if behind:
        sentences.append(f"Behind, though not proven: {_gaps(behind, metric, with_interval=True)}.")
    if worse:
        sentences.append(f"Worse: {_gaps(worse, metric)}.")
    if unranked:
        sentences.append(f"Unranked, for diverging at every setting: {in_words(unranked)}.")
    return sentences


def about_goal(
    results: Sequence[Result], pairs: Sequence[Pair], goal: Goal, basis: Basis
) -> list[str]:
    """`results` come cheapest first. Those that take no steps have no cost, and are left out."""
    metric, (best, *others) = basis.metric, (result for result in results if result.cost_interval)
    target = f"the {metric.words} of {goal.target(metric)}"
    if best.cost_to_goal is None or best.cost_interval is None:
        top = max((r for r in results if r.score is not None), key=lambda r: r.score or 0)
        return [
            f"No rule that takes steps reached {target} in more than half of its runs, so lower "
            f"the goal or train for longer. {top.name} ends highest: {_scored(top, metric)}."
        ]
    if goal.score <= (baseline := basis.baselines[metric.key]):
        return [
            f"The {metric.baseline_name} scores {metric.shown(baseline)} without learning, so "
            f"{target} ranks nothing. Raise the goal."
        ]

    def missed(result: Result) -> list[str]:
        runs = np.size(result.fold_cost_to_goal)  # type: ignore[arg-type]
        return [f"missed in {result.misses} of {runs} runs"] * bool(result.misses)

    def described(result: Result) -> str:
        cost = [goal.shown(result.cost_to_goal)] * (result.cost_to_goal is not None)
        return f"{result.name} ({'; '.join(cost + missed(result))})"

    low, high = (goal.shown(end).replace("missed", "never") for end in best.cost_interval)
    cost = goal.shown(best.cost_to_goal)
    spread = "; ".join([f"95% interval {low} to {high}", *missed(best)])
    beaten = {p.b for p in pairs if p.a == best.name and p.distinct and p.difference > 0}
    is_winner = others and len(beaten) == len(others)
    sentences = [
        f"Use {best.name}{', the clear winner' * bool(is_winner)}: it reaches {target} in a median "
        f"of {cost} {goal.unit.removesuffix('s' * (cost == '1'))} ({spread})."
    ]
    for heading, is_clear in (("Not clearly behind", False), ("Behind", True)):
        if named := [described(other) for other in others if (other.name in beaten) == is_clear]:
            sentences.append(f"{heading}: {in_words(named)}.")
    return sentences


def about_tasks(
    results: Sequence[Result], forgetting: Sequence[Pair], joint: Result | None, metric: Metric
) -> list[str]:
    """Of a sequence. `joint` learned all its tasks at once."""
    if joint is None:
        return []
    least = min((r for r in results if r.score is not None), key=lambda result: result.forgetting)
    against = [pair for pair in forgetting if pair.a == least.name]
    subject = f"{least.name} forgets least:" if against else f"For {least.name},"
    sentences = [f"{subject} {_scored(least, metric.forgetting)}."]
    for is_clear, words in ((True, "Clearly more"), (False, "Not clearly more")):
        if names := [pair.b for pair in against if pair.distinct == is_clear]:
            sentences.append(f"{words} is forgotten by {in_words(names)}.")
    if joint.score is not None:
        sentences.append(f"When backprop learns all the tasks at once, {_scored(joint, metric)}.")
    return sentences


def about_shortfalls(shortfalls: Mapping[str, Shortfall]) -> list[str]:
    """Of the rules that are clearly behind the solved plane."""
    epochs = max((found.epochs for found in shortfalls.values()), default=0)
    rates = ", or higher --learning-rates" * any(each.is_rate_low for each in shortfalls.values())
    reasons = {
        "training": f"too little training: pass {remedy('epochs', epochs)}{rates}",
        "penalty": "overfitting: pass --tune weight_decay=0,0.001,0.01,0.1 (tune= in Python)",
        "rule": "the rule itself or its model, as it had stopped improving",
        "augmentation": "perhaps the augmentation, which exact lacks: compare without it",
    }
    by_cause = {c: [name for name in shortfalls if shortfalls[name].cause == c] for c in reasons}
    return [
        f"What keeps {in_words(names)} behind exact is {reasons[cause]}."
        for cause, names in by_cause.items()
        if names
    ]


def about_wild_targets(best: Result, basis: Basis) -> list[str]:
    if not basis.wild_lines or best.r2_without_wild is None:
        return []
    lines, more = basis.wild_lines[:_MOST_LINES], len(basis.wild_lines) - _MOST_LINES
    named = in_words([*map(str, lines), *[f"{more:,} more"] * (more > 0)])
    subject = f"targets on lines {named} lie" if lines[1:] else f"target on line {named} lies"
    return [
        f"The {subject} far from the others. Without {'them' if lines[1:] else 'it'}, R² is "
        f"{R2.shown(best.r2_without_wild)}: correct or empty any mistake."
    ]


def about_giveaway(column: str | None) -> list[str]:
    if column is None:
        return []
    return [
        f"The column {column!r} alone gives nearly the whole answer. If it only numbers the "
        f"rows, or is not known before the answer, leave it out: {remedy('drop', column)}."
    ]


def about_terms(entries: Sequence[MethodRuns]) -> list[str]:
    """Methods that were added to a folder may have had another budget, epochs or software."""
    terms: dict[str, dict[str, list[str]]] = {}
    for entry in entries:
        budget = {"a budget of": str(entry.budget)} if entry.budget else {}
        budget |= {"epochs extended by a factor of": str(entry.epochs_factor)} if budget else {}
        for name, value in (budget | entry.versions).items():
            terms.setdefault(name, {}).setdefault(value, []).append(entry.name)
    unequal = [
        ", but ".join(f"{name} {value} for {in_words(names)}" for value, names in values.items())
        for name, values in terms.items()
        if len(values) > 1
    ]
    if not unequal:
        return []
    return [f"The terms were unequal: {'; '.join(unequal)}. List all together to even them."]
