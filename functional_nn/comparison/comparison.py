"""What `compare` gives back, and its file."""

import html
import math
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data import Dataset
from ..errors import InputError
from ..models import Model
from ..rules.rule import RuleLike
from ..storage.archive import Format
from ..trained import opening
from ..trained.classifier import Classifier
from ..trained.regressor import Regressor
from . import ranked_table, verdict
from .catalogue import NEWTON, OUTSIDE
from .finals import Replay
from .goals import cost_pairs
from .metrics import Metric
from .options import Options
from .result import Basis, Result, is_ranked, samples, summarise
from .scores import MethodRuns, packed_entries, unpacked_entries
from .shortfall import Shortfall, shortfall
from .statistics import Pair, Sampling

if TYPE_CHECKING:
    import pandas as pd

SCORES_FILE, MODEL_FILE = "scores.safetensors", "model.safetensors"
_FORMAT = Format("functional_nn.comparison", version=2, noun="comparison")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """A table of scores, with all that follows from it: `results`, `pairs` and the `verdict`.

    Args:
        entries: each method's runs; `scores` has them as a data frame.
        basis: the metric, the baselines, and what the scores are a sample of.
        settings: as they were used.
        summary: what was read.
        protocol: the split and the training, in words.
        notices: what the scores can and cannot say.
        giveaway: the column that alone gives nearly the whole answer, if one does.
        provenance: the command, the versions and the device.
        identity: a digest of the data and the protocol.
        remarks: the verdict's sentences about the table, such as what the scores are for.
        exact_entry: the runs of the solved plane, where it is a baseline and is not ranked.
        joint_entry: in a sequence of tasks, the runs of backprop on all of them at once.
        data: the rows. A loaded comparison has none.
        model: the best method but for outside estimators, trained again on all training rows; None
            if that run diverged.
        replays: each method's such model, with its weights as it learned; best first.

    Example:
        >>> _ = fnn.compare("iris", rules="hebb,logistic", repeats=1, out="iris")
        >>> again = fnn.Comparison.load("iris")
        >>> again.results[0].name, again.pairs[0].b, len(again.model.classes)
        ('logistic', 'hebb', 3)
    """

    entries: tuple[MethodRuns, ...]
    basis: Basis
    settings: Options
    summary: dict[str, Any]
    protocol: str
    notices: tuple[str, ...]
    giveaway: str | None
    provenance: dict[str, Any]
    identity: str
    remarks: tuple[str, ...] = ()
    exact_entry: MethodRuns | None = None
    joint_entry: MethodRuns | None = None
    data: Dataset | None = None
    model: Classifier | Regressor | None = None
    replays: dict[str, Replay] = field(default_factory=dict)

    @property
    def metric(self) -> Metric:
        return self.basis.metric

    @cached_property
    def results(self) -> tuple[Result, ...]:
        """Best first, or with a goal cheapest first. Those that never trained have no score."""

        def cost(result: Result) -> tuple[float, float]:
            costs = result.fold_cost_to_goal
            return result.cost_to_goal or math.inf, 1 if costs is None else np.isinf(costs).mean()

        return tuple(sorted(self._by_score, key=cost))

    @cached_property
    def _by_score(self) -> tuple[Result, ...]:
        """In a tie, the first listed comes first."""
        found = [summarise(entry, self.basis) for entry in self.entries]
        sign = self.metric.sign
        return tuple(
            sorted(found, key=lambda r: (r.score is None, -sign * round(r.score or 0, 12)))
        )

    @property
    def best_of_ours(self) -> Result | None:
        """The one whose model is kept. An outside estimator could be stored only as a pickle."""
        return next((r for r in self.results if r.optimizer != OUTSIDE.name), None)

    @cached_property
    def _solved(self) -> MethodRuns | None:
        ranked = (entry for entry in self.entries if entry.optimizer == NEWTON.name)
        return self.exact_entry or next(ranked, None)

    @cached_property
    def exact(self) -> Result | None:
        """The solved plane, whether it is among the `results` or only their baseline."""
        return summarise(self._solved, self.basis) if self._solved else None

    @cached_property
    def joint(self) -> Result | None:
        """In a sequence of tasks, what learning all at once reaches. It is not ranked."""
        return summarise(self.joint_entry, self.basis) if self.joint_entry else None

    def _pairs(self, results: Iterable[Result], metric: Metric) -> tuple[Pair, ...]:
        by_name, sampling = {entry.name: entry for entry in self.entries}, self.basis.sampling
        ranked = filter(is_ranked, (by_name[result.name] for result in results))
        scores = {entry.name: samples(entry, metric, sampling) for entry in ranked}
        return tuple(sampling.pairs(scores, metric))

    @cached_property
    def pairs(self) -> tuple[Pair, ...]:
        return self._pairs(self._by_score, self.metric)

    @cached_property
    def cost_pairs(self) -> tuple[Pair, ...]:
        """With a goal, the tests of its cost. A `difference` is the share of it that a saves."""
        costs = {
            r.name: r.fold_cost_to_goal for r in self.results if r.fold_cost_to_goal is not None
        }
        return (
            cost_pairs(costs, self.basis.sampling, self.basis.goal.error) if self.basis.goal else ()
        )

    @cached_property
    def frontier(self) -> tuple[str, ...]:
        """The methods that none beats on both the score and the FLOPs of a run, cheapest first."""
        # Under a budget, the FLOPs differ only by the rounding to whole epochs.
        merits = {
            result.name: (self.settings.flops or result.flops, -self.metric.sign * result.score)
            for result in self._by_score
            if result.score is not None and result.flops
        }
        found = list[str]()
        for name in sorted(merits, key=merits.__getitem__):
            if not found or merits[name][1] < merits[found[-1]][1]:
                found.append(name)
        return tuple(found)

    @cached_property
    def forgetting_pairs(self) -> tuple[Pair, ...]:
        """In a sequence of tasks, the same tests of forgetting. Each pair's a forgets less."""
        ranked = (
            result for result in self.results if self.basis.tasks and result.score is not None
        )
        return self._pairs(sorted(ranked, key=lambda r: r.forgetting), self.metric.forgetting)

    @cached_property
    def _behind_exact(self) -> dict[str, tuple[float, Shortfall]]:
        """The rules that are clearly so, each with its gap and the cause."""
        if self._solved is None or self.exact is None or self.settings.flops:
            return {}
        metric, sampling, name = self.metric, self.basis.sampling, self._solved.name
        rules = {r.name: r for r in self.results if r.score is not None and r.rate is not None}
        pairs = self.pairs
        if self.exact_entry:
            entries = [self._solved, *(entry for entry in self.entries if entry.name in rules)]
            scores = {entry.name: samples(entry, metric, sampling) for entry in entries}
            pairs = tuple(sampling.pairs(scores, metric, [(name, rule) for rule in rules]))
        clear = [pair for pair in pairs if pair.a == name and pair.distinct]
        gaps = {pair.b: metric.sign * pair.difference / metric.unit for pair in clear}
        augmented = {entry.name for entry in self.entries if entry.is_augmented}
        batch = self.settings.batch_size
        return {
            rule: (gap, shortfall(rules[rule], self.exact, gap, metric, batch, rule in augmented))
            for rule in rules
            if (gap := gaps.get(rule, 0)) > 0
        }

    @property
    def baseline(self) -> float:
        """The accuracy of always answering the largest class, or the R² of the mean."""
        return self.basis.baselines["r2" if self.metric.is_regression else "accuracy"]

    @property
    def balanced_baseline(self) -> float | None:
        return self.basis.baselines.get("balanced_accuracy")

    @property
    def named_baseline(self) -> tuple[str, float]:
        """With its score by the metric that ranks."""
        return self.metric.baseline_name, self.basis.baselines[self.metric.key]

    @property
    def verdict(self) -> str:
        best, behind = self.results[0], self._behind_exact
        if best.score is None:
            return verdict.NOTHING_TRAINED
        about_data = *verdict.about_terms(self.entries), *self.remarks
        about_data += tuple(verdict.about_giveaway(self.giveaway))
        if goal := self.basis.goal:
            about = verdict.about_goal(self.results, self.cost_pairs, goal, self.basis)
            return " ".join([*about, *about_data])
        against = [pair for pair in self.pairs if pair.a == best.name]
        unranked = [result.name for result in self.results if result.score is None]
        gap, cause = behind.get(best.name, (0, None))
        better = (self.exact, cause) if self.exact and cause and gap > verdict.LEVEL else None
        sentences = [
            *verdict.about_best(best, against, self.metric, self.named_baseline, better),
            *verdict.about_wild_targets(best, self.basis),
            *verdict.about_others(against, unranked, self.metric),
            *verdict.about_tasks(self.results, self.forgetting_pairs, self.joint, self.metric),
            *verdict.about_shortfalls({name: cause for name, (_, cause) in behind.items()}),
            *about_data,
        ]
        return " ".join(sentences)

    @property
    def footnotes(self) -> list[str]:
        """What belongs under the table."""
        notes = ranked_table.footnotes(self.results, self.basis)
        epochs = [f"{r.name} {len(r.error_by_epoch):,}" for r in self.results if r.steps]
        return notes + [f"The epochs that fit: {', '.join(epochs)}."] * bool(self.settings.flops)

    def rows(self) -> list[list[str]]:
        """The ranked table as text: the headings, a row per method, and the baselines."""
        baselines = [r for r in (self.exact if self.exact_entry else None, self.joint) if r]
        return ranked_table.rows([*self.results, *baselines], self.basis)

    def table(self) -> str:
        """`rows`, in aligned columns."""
        return "\n".join([*ranked_table.aligned(self.rows()), *self.footnotes])

    def to_frame(self) -> "pd.DataFrame":
        """The ranked table as numbers, a row per method."""
        import pandas as pd

        return pd.DataFrame([result.record() for result in self.results]).set_index("method")

    @property
    def scores(self) -> "pd.DataFrame":
        """The long table: a row for each run, with its stage, split, seed, setting and scores."""
        import pandas as pd

        names = ["stage", "split", "seed", "progress", "diverged", "seconds"]
        names += ["cost_to_goal"] * bool(self.basis.goal)
        return pd.DataFrame(
            {"task": self.summary["source"], "method": entry.name}
            | {name: getattr(record, name) for name in names}
            | record.setting
            | {"score": record.scores[self.metric.key]}
            | record.scores
            for entry in self.entries
            for record in entry.records
            if record.stage != "final"
        )

    def to_json(self) -> dict[str, Any]:
        """What `results.json` holds."""
        return {
            "verdict": self.verdict,
            "protocol": self.protocol,
            "data": self.summary,
            "baseline": self.baseline,
            "balanced_baseline": self.balanced_baseline,
            "results": [result.to_json() for result in self.results],
            "exact": self.exact and self.exact.to_json(),
            "pairs": [asdict(pair) for pair in self.pairs],
            "frontier": list(self.frontier),
            **({"cost_pairs": list(map(asdict, self.cost_pairs))} if self.basis.goal else {}),
            **(self._tasks_to_json() if self.basis.tasks else {}),
            "settings": self.settings.to_json(),
            "notices": list(self.notices),
            **self.provenance,
        }

    def _tasks_to_json(self) -> dict[str, Any]:
        return {
            "tasks": self.basis.tasks,
            "joint": self.joint and self.joint.to_json(),
            "forgetting_pairs": [asdict(pair) for pair in self.forgetting_pairs],
        }

    def without_rows(self) -> "Comparison":
        """As `load` would give it, so that many can be held at once."""
        return replace(self, data=None, replays={})

    def to_bytes(self) -> bytes:
        """What `scores.safetensors` holds."""
        arrays, table = packed_entries(
            [*self.entries, *filter(None, [self.exact_entry, self.joint_entry])]
        )
        table["ranked"] = len(self.entries)
        about = {name: getattr(self, name) for name in _STORED_AS_THEY_ARE}
        parts = {"basis": asdict(self.basis), "settings": self.settings.to_json()}
        return _FORMAT.pack(arrays, about | parts | table)

    @staticmethod
    def load(
        path: str | os.PathLike[str], *, model: Model | None = None, rule: RuleLike | None = None
    ) -> "Comparison":
        """Open the results folder of a `compare`.

        `model` and `rule` are as for `fnn.load`. Where the kept model needs them and they are not
        given, the comparison has no `model`.
        """
        folder = Path(path).expanduser()
        if not (folder / SCORES_FILE).is_file():
            raise InputError(f"{folder} has no {SCORES_FILE}. Name the --out folder of a compare.")
        arrays, stored = _FORMAT.read(folder / SCORES_FILE)
        stored = _from_version_1(stored) if stored["version"] == 1 else stored
        entries, ranked = unpacked_entries(arrays, stored), stored["ranked"]
        basis = Basis(**stored["basis"] | {"sampling": Sampling(**stored["basis"]["sampling"])})
        settings: dict[str, Any] = {
            n: tuple(v) if isinstance(v, list) else v for n, v in stored["settings"].items()
        }
        stored |= {name: tuple(stored[name]) for name in ("notices", "remarks")}
        about = {name: stored[name] for name in _STORED_AS_THEY_ARE}
        about["joint_entry" if basis.tasks else "exact_entry"] = next(iter(entries[ranked:]), None)
        found = Comparison(tuple(entries[:ranked]), basis, Options(**settings), **about)
        if not (folder / MODEL_FILE).exists():
            return found
        try:
            return replace(found, model=opening.load(folder / MODEL_FILE, model=model, rule=rule))
        except InputError as error:
            if model is not None or rule is not None:
                raise
            return replace(found, notices=(*found.notices, f"The model is not loaded: {error}"))

    def __repr__(self) -> str:
        notices = [*self.summary["notices"], *self.notices]
        return "\n".join([*notices, self.protocol, "", self.table(), "", self.verdict])

    def _repr_html_(self) -> str:
        import pandas as pd

        headings, *rows = self.rows()
        table = pd.DataFrame(rows, columns=headings).to_html(index=False)
        notes = " ".join([*self.footnotes, *self.summary["notices"], *self.notices])
        verdict, protocol, notes = map(html.escape, (self.verdict, self.protocol, notes))
        return f"<p>{verdict}</p><p>{protocol}</p>{table}<p>{notes}</p>"


_STORED_AS_THEY_ARE = (
    "summary",
    "protocol",
    "notices",
    "giveaway",
    "provenance",
    "identity",
    "remarks",
)


def _from_version_1(stored: dict[str, Any]) -> dict[str, Any]:
    """There all methods have the terms of the folder's last run."""
    settings, versions = stored["settings"], stored["provenance"]["versions"]
    terms = {"start": "", "budget": settings["budget"], "versions": versions}
    sampling = stored["basis"]["sampling"]
    sampling |= {"split": settings["split"], "degrees_of_freedom": sampling.pop("freedom")}
    entries = [entry | terms for entry in stored["entries"]]
    return stored | {"entries": entries, "ranked": len(entries), "remarks": []}
