"""What `benchmark` gives back: each task's comparison, and one ranking over them."""

import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..data.spelling import quoted
from ..errors import DamagedFile, InputError, in_words
from ..storage import provenance
from .comparison import Comparison
from .ranked_table import headings_to_goal
from .ranking import Ranking
from .verdict import about_terms

_FORMAT = {"format": "functional_nn.benchmark", "version": 1}
_PROVENANCE = ("command", "commands", "versions")


def folder_of(task: str) -> str:
    """A name that is safe on any disk, and that no other task has."""
    name = re.sub(r"[^a-z0-9_]+", "-", task.casefold()).strip("-")[:40]
    return name if name == task else f"{name}-{provenance.digest(task)[:6]}".lstrip("-")


@dataclass(frozen=True, eq=False, repr=False)
class Benchmark(Ranking):
    """A ranking over tasks, with each task's `Comparison`.

    Args:
        scores: a row per task and a column per method, each by its task's own metric. Where every
            task has a goal, they are the costs of reaching it, and a gap is a miss.
        signs: for each task, -1 where lower is better.
        comparisons: by task.
        failures: for each task that could not be run, the reason.
        notices: what was left out of the ranking, and why.
        provenance: the command and the versions.

    Example:
        >>> how = {"rules": "hebb,logistic", "repeats": 1, "epochs": 5}
        >>> _ = fnn.benchmark(["iris", "wine"], out="both", **how)
        >>> fnn.Benchmark.load("both").scores.shape
        (2, 2)
    """

    comparisons: dict[str, Comparison]
    failures: dict[str, str]
    notices: tuple[str, ...]
    provenance: dict[str, Any] = field(default_factory=dict)

    @staticmethod
    def of(
        comparisons: Mapping[str, Comparison], counted: Sequence[str], failures: Mapping[str, str]
    ) -> "Benchmark":
        """Ranks the methods that all `counted` tasks have, by cost if they all have a goal."""
        is_by_cost = all(comparisons[task].basis.goal for task in counted)
        found = {
            task: {
                result.name: result.cost_to_goal if is_by_cost else result.score
                for result in comparisons[task].results
                if result.cost_interval or not is_by_cost
            }
            for task in counted
        }
        every = list(dict.fromkeys(e.name for task in counted for e in comparisons[task].entries))
        every = [name for name in every if any(name in scores for scores in found.values())]
        methods = [name for name in every if all(name in scores for scores in found.values())]
        notices = [f"{task} is left out: {reason}" for task, reason in failures.items()]
        if others := [name for name in every if name not in methods]:
            notices.append(f"Not ranked, as some tasks have not run them: {quoted(others)}.")
        if others := [task for task in comparisons if task not in (*counted, *failures)]:
            notices.append(
                f"Not counted, as they may have run other methods: {quoted(others)}. "
                "List them again to count them."
            )
        if not is_by_cost and any(comparisons[task].basis.goal for task in counted):
            notices.append("Not every task has a goal, so all are ranked by their scores.")
        scores = pd.DataFrame(list(found.values()), list(counted), methods, float)
        signs = tuple(-1 if is_by_cost else comparisons[task].metric.sign for task in counted)
        return Benchmark(scores, signs, dict(comparisons), dict(failures), tuple(notices))

    def grown(self, new: Mapping[str, Comparison], failures: Mapping[str, str]) -> "Benchmark":
        """With these tasks, and the earlier ones that are known to have run their methods.

        A user's method is known by a digest that depends on the table too. So only a task that was
        counted before, and has been run again, can vouch that its code is still the same.
        """

        def identities(comparison: Comparison) -> set[tuple[str, str]]:
            return {(entry.name, entry.identity + entry.start) for entry in comparison.entries}

        ranked = Benchmark.of(new, list(new), {}).scores.columns
        latest = map(identities, new.values())
        current = set().union(*latest)
        again = [identities(self.comparisons[task]) for task in self.scores.index if task in new]
        vouched = {name for name, _ in current & set().union(*again) if name in self.scores.columns}

        def counts(task: str) -> bool:
            known = {name for name, _ in identities(comparisons[task]) & current}
            return known | (vouched if task in self.scores.index else set()) >= set(ranked)

        comparisons = self.comparisons | dict(new)
        counted = [
            task for task in comparisons if task in new or (task not in failures and counts(task))
        ]
        return Benchmark.of(comparisons, counted, failures)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Benchmark":
        """Open the results folder of a `benchmark`."""
        folder = Path(path).expanduser()
        try:
            stored = json.loads((folder / "results.json").read_bytes())
            if {name: stored[name] for name in _FORMAT} != _FORMAT:
                raise ValueError("it has another format or version")
            tasks, ranked, failures = (stored[name] for name in ("tasks", "scores", "failures"))
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{folder} holds no benchmark that can be read ({error}).") from error
        comparisons, lost = {}, {}
        for task in (task for task in tasks if (folder / folder_of(task)).exists()):
            lost[task] = "Its results are damaged, or are another run's. List it again."
            with suppress(DamagedFile):
                found = Comparison.load(folder / folder_of(task))
                # A forced run that was stopped has replaced some tasks, but not this list.
                if tasks[task].get("identity", found.identity) == found.identity:
                    comparisons[task] = found
                    del lost[task]
        counted = [task for task in ranked if task in comparisons]
        origin = {name: stored[name] for name in _PROVENANCE if name in stored}
        return replace(Benchmark.of(comparisons, counted, failures | lost), provenance=origin)

    @property
    def is_by_cost(self) -> bool:
        return all(self.comparisons[task].basis.goal for task in self.scores.index)

    @property
    def cost_ratios(self) -> pd.DataFrame:
        """Each cost over the least of its task, best method first. A miss is infinite."""
        if not self.is_by_cost:
            raise InputError("Costs are those of reaching a goal, so give every task a goal.")
        costs = self.to_frame()
        return costs.div(costs.min(axis=1), axis=0).fillna(math.inf)

    @property
    def profile_scores(self) -> pd.Series:
        """AlgoPerf's: the area under each performance profile up to a ratio of 4. The best is 1."""
        return ((4 - self.cost_ratios) / 3).clip(lower=0).mean()

    def _on_one_scale(self) -> pd.DataFrame:
        return (
            -self.scores.rdiv(self.scores.min(axis=1), axis=0).fillna(0)
            if self.is_by_cost
            else self.scores
        )

    @property
    def verdict(self) -> str:
        counted = {task: self.comparisons[task].entries for task in self.scores.index}
        uneven = [task for task, entries in counted.items() if about_terms(entries)]
        more = f" The methods ran on unequal terms in {in_words(uneven)}." if uneven else ""
        missed = list(self.scores.index[self.scores.isna().all(axis=1)]) * self.is_by_cost
        if missed:
            more += (
                f" No method reached the goal of {in_words(missed)}, so lower it or train longer."
            )
        return (super().verdict * (len(missed) < len(self.scores)) + more).strip()

    def shown(self, task: str, score: float) -> str:
        basis = self.comparisons[task].basis
        if self.is_by_cost and basis.goal:
            return basis.goal.shown(score)
        return "failed" if math.isnan(score) else basis.metric.shown(score)

    def measure(self, task: str) -> str:
        """What the task's scores are, in words."""
        basis = self.comparisons[task].basis
        return headings_to_goal(basis)[0] if self.is_by_cost else basis.metric.words

    def rows(self) -> list[list[str]]:
        """With each task's metric."""
        both = zip(
            super().rows(), ["Metric", *map(self.measure, self.scores.index), ""], strict=True
        )
        return [[row[0], metric, *row[1:]] for row, metric in both]

    def to_json(self) -> dict[str, Any]:
        tasks = {
            task: {
                "folder": folder_of(task),
                "metric": found.metric.key,
                "verdict": found.verdict,
                "identity": found.identity,
            }
            for task, found in self.comparisons.items()
        }
        about = {"tasks": tasks, "failures": self.failures, "notices": list(self.notices)}
        profiles = {"profile_scores": self.profile_scores.to_dict()} if self.is_by_cost else {}
        return super().to_json() | profiles | about | _FORMAT

    def __repr__(self) -> str:
        return "\n".join([*self.notices, super().__repr__()])
