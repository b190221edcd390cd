"""One ranking of methods over many tasks, after Demšar (2006)."""

import html
import itertools
import math
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ..data.spelling import counted
from ..errors import InputError, in_words
from .ranked_table import aligned
from .statistics import ALPHA, holm

_DIGITS = 12  # Of the largest score, beyond which those that were typed alike may differ.
_MOST_EXACT = 200  # In tasks.


@dataclass(frozen=True)
class Duel:
    """How often a beats b. `p` is Wilcoxon's, after Holm's correction for all pairs."""

    a: str
    b: str
    wins: int
    ties: int
    losses: int
    difference: float  # The mean rank of b minus that of a.
    p: float
    distinct: bool
    winner: str | None  # Of a distinct pair; b can win it and yet have the worse mean rank.


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """`scores` has a row per task and a column per method. A gap is a failure, and ranks last."""

    scores: pd.DataFrame
    signs: tuple[int, ...]  # For each task, -1 where lower is better.

    def _on_one_scale(self) -> pd.DataFrame:
        """The scores, so that a gap in one task can be set against a gap in another."""
        return self.scores

    @cached_property
    def _merits(self) -> pd.DataFrame:
        """Higher is better, and a failure is further behind than any score."""
        merits = self._on_one_scale().mul(list(self.signs), axis=0)
        finite = merits.to_numpy()[merits.notna().to_numpy()]
        unit = 10 ** math.ceil(math.log10(np.abs(finite).max(initial=0) or 1))
        return (merits / unit).round(_DIGITS).fillna(-4)

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """In each task, from 1 for the best. Methods that tie share their ranks' mean."""
        return self._merits.rank(axis=1, ascending=False)

    @cached_property
    def mean_ranks(self) -> pd.Series:
        """Best first."""
        return self.ranks.mean().sort_values(kind="stable")

    @cached_property
    def p(self) -> float:
        """Friedman's, with ties allowed for: the chance of such ranks if all methods were equal."""
        methods = len(self.mean_ranks)
        centred = self.ranks.to_numpy() - (methods + 1) / 2
        if methods == 2:  # Friedman's test is then only a rough sign test.
            return self.pairs[0].p
        if not centred.any():
            return 1.0
        statistic = (methods - 1) * np.sum(centred.sum(axis=0) ** 2) / np.sum(centred**2)
        return float(stats.chi2.sf(statistic, methods - 1))

    @cached_property
    def pairs(self) -> tuple[Duel, ...]:
        names, ranks = list(itertools.combinations(self.mean_ranks.index, 2)), self.mean_ranks
        gaps = [(self._merits[a] - self._merits[b]).round(_DIGITS).to_numpy() for a, b in names]
        p_values = holm(np.array([_signed_rank_p(gap) for gap in gaps]))
        duels = []
        for (a, b), gap, p in zip(names, gaps, p_values.tolist(), strict=True):
            wins, ties, losses = (int(np.sum(np.sign(gap) == side)) for side in (1, 0, -1))
            lead = np.sign(gap[gap != 0]) @ stats.rankdata(np.abs(gap[gap != 0]))
            winner = None if p >= ALPHA else a if lead > 0 else b
            difference = float(ranks[b] - ranks[a])
            duels.append(Duel(a, b, wins, ties, losses, difference, p, p < ALPHA, winner))
        return tuple(duels)

    @property
    def tasks_needed(self) -> int:
        """With fewer, not even a method that wins every task can be told from another."""
        return math.floor(math.log2(2 * max(1, len(self.pairs)) / ALPHA)) + 1

    @property
    def verdict(self) -> str:
        tasks, best = len(self.scores), self.mean_ranks.index[0]
        over = counted(tasks, "task")
        if not self.pairs:
            return f"{best} is the only method, so there is nothing to rank over these {over}."
        if self.scores.isna().all(axis=None):
            return f"Every method failed on these {over}, so there is nothing to rank."
        first = list(self.mean_ranks.index[self.mean_ranks == self.mean_ranks[best]])
        lead = f"{in_words(first)} {'share' if first[1:] else 'has'} the best mean rank, "
        lead += f"{self.mean_ranks[best]:.2f} over {over}."
        if tasks < self.tasks_needed:
            return (
                f"{lead} That is too few tasks to tell: with {len(self.mean_ranks)} methods it "
                f"takes {self.tasks_needed} for any gap to show, even if one method wins them all."
            )
        against = [pair for pair in self.pairs if pair.a == best]
        headings = (
            f"But head to head {best} loses to",
            f"{best} cannot be told from",
            "Worse:",
        )
        sentences = [lead]
        for number, heading in enumerate(headings):
            pairs = [pair for pair in against if pair.winner == (pair.b, None, best)[number]]
            if pairs:
                sentences.append(f"{heading} {_tallies(pairs)}.")
        differ = "the methods differ" if self.p < ALPHA else "the ranks could be chance"
        test = "Friedman" if len(self.mean_ranks) > 2 else "Wilcoxon"
        return " ".join([*sentences, f"Taken together, {differ} ({test}'s p = {self.p:.2g})."])

    def to_frame(self) -> pd.DataFrame:
        """The scores, a row per task, with the best method first."""
        return self.scores[self.mean_ranks.index]

    def shown(self, task: str, score: float) -> str:
        return "failed" if math.isnan(score) else f"{score:.4g}"

    def rows(self) -> list[list[str]]:
        """The task-by-method table as text: the headings, a row per task, and the mean ranks."""
        return [
            ["Task", *self.mean_ranks.index],
            *(
                [task, *(self.shown(task, score) for score in scores)]
                for task, scores in self.to_frame().iterrows()
            ),
            ["mean rank", *(f"{rank:.2f}" for rank in self.mean_ranks)],
        ]

    def table(self) -> str:
        return "\n".join(aligned(self.rows()))

    def to_json(self) -> dict[str, Any]:
        scores = self.to_frame().astype(object).where(self.to_frame().notna(), None)
        return {
            "verdict": self.verdict,
            "mean_ranks": self.mean_ranks.to_dict(),
            "p": self.p,
            "pairs": [asdict(pair) for pair in self.pairs],
            "scores": scores.to_dict("index"),
        }

    def __repr__(self) -> str:
        return f"{self.table()}\n\n{self.verdict}"

    def _repr_html_(self) -> str:
        headings, *rows = self.rows()
        table = pd.DataFrame(rows, columns=headings).to_html(index=False)
        return f"<p>{html.escape(self.verdict)}</p>{table}"


def _tallies(pairs: list[Duel]) -> str:
    """Such as "hinge (logistic won 4 tasks and lost 3) and delta (6 and 1)"."""
    first, *others = pairs
    named = f"{first.b} ({first.a} won {counted(first.wins, 'task')} and lost {first.losses})"
    return in_words([named, *(f"{pair.b} ({pair.wins} and {pair.losses})" for pair in others)])


def _signed_rank_p(gaps: np.ndarray) -> float:
    """Wilcoxon's, from all ways to sign the ranks. SciPy's is not exact where some gaps tie."""
    gaps = gaps[gaps != 0]
    if len(gaps) > _MOST_EXACT:
        return float(stats.wilcoxon(gaps).pvalue)
    ranks = (2 * stats.rankdata(np.abs(gaps))).astype(int)  # Doubled, as ties share half ranks.
    chances = np.ones(1)  # The chance of each sum of the positive ranks.
    for rank in ranks:
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    return min(1.0, 2 * chances[: min(ranks[gaps > 0].sum(), ranks[gaps < 0].sum()) + 1].sum())


def _names(axis: pd.Index) -> list[str]:
    """Of several levels, as a pivot leaves them, those that vary."""
    levels = [axis.get_level_values(level) for level in range(axis.nlevels)]
    telling = [level for level in levels if level.nunique() > 1] or levels[-1:]
    return [" ".join(map(str, parts)) for parts in zip(*telling, strict=True)]


def rank(scores: Any, *, lower_is_better: bool = False) -> Ranking:
    """Rank methods over many tasks, from anyone's scores.

    Args:
        scores: a pandas or polars frame, or a dict of columns, with a row per task and a column
            per method. A first column of text names the tasks. A gap is a failure, and ranks last.
        lower_is_better: for errors and losses.

    Returns:
        A `Ranking`, with `mean_ranks`, Friedman's `p`, `pairs` and the `verdict`.

    Example:
        >>> ranking = fnn.rank({"old": [0.7, 0.8, 0.9], "new": [0.8, 0.9, 0.9]})
        >>> ranking.mean_ranks.round(2).to_dict(), "too few tasks" in ranking.verdict
        ({'new': 1.17, 'old': 1.83}, True)
    """
    try:
        is_polars = type(scores).__module__.startswith("polars")
        frame = pd.DataFrame(scores.to_dict(as_series=False) if is_polars else scores)
        if frame.size and all(isinstance(cell, str) for cell in frame.iloc[:, 0]):
            frame = frame.set_index(frame.columns[0])
        frame = pd.DataFrame(frame.to_numpy(float), *map(_names, frame.axes))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Give a frame of numbers, with a row per task and a column per method ({error})."
        ) from error
    if not len(frame) or frame.shape[1] < 2 or np.isinf(frame.to_numpy()).any():
        raise InputError("Ranking needs finite scores, of at least two methods on one task.")
    for kind, names in (("task", frame.index), ("method", frame.columns)):
        if names.has_duplicates:
            raise InputError(f"The {kind} {names[names.duplicated()][0]!r} is there twice.")
    return Ranking(frame, (-1 if lower_is_better else 1,) * len(frame))
