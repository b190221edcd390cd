"""What `compare` gives back, and its file."""

import html
import os
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..data import Dataset
from ..errors import InputError
from ..models import Model
from ..rules.rule import RuleLike
from ..storage.archive import Format
from ..trained import opening
from ..trained.classifier import Classifier
from ..trained.regressor import Regressor
from . import ranked_table
from .finals import Replay
from .metrics import R2, Metric
from .result import Basis, Result, is_ranked, samples, summarise
from .scores import Entry, packed_entries, unpacked_entries
from .settings import Settings
from .statistics import Pair, Sampling
from .verdict import verdict

if TYPE_CHECKING:
    import pandas as pd

SCORES_FILE, MODEL_FILE = "scores.safetensors", "model.safetensors"
_FORMAT = Format("functional_nn.comparison", version=1, noun="comparison")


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
        data: the rows. A loaded comparison has none.
        model: the best method, trained again on all training rows; None if that run diverged.
        replays: each method's such model, with its weights as it learned; best first.

    Example:
        >>> _ = fnn.compare("iris", rules="hebb,logistic", repeats=1, out="iris")
        >>> again = fnn.Comparison.load("iris")
        >>> again.results[0].name, again.pairs[0].b, len(again.model.classes)
        ('logistic', 'hebb', 3)
    """

    entries: tuple[Entry, ...]
    basis: Basis
    settings: Settings
    summary: dict[str, Any]
    protocol: str
    notices: tuple[str, ...]
    giveaway: str | None
    provenance: dict[str, Any]
    identity: str
    data: Dataset | None = None
    model: Classifier | Regressor | None = None
    replays: dict[str, Replay] = field(default_factory=dict)

    @property
    def metric(self) -> Metric:
        return self.basis.metric

    @cached_property
    def results(self) -> tuple[Result, ...]:
        """Best first. Methods that never trained come last, with no score."""
        found = [summarise(entry, self.basis) for entry in self.entries]
        sign = self.metric.sign
        return tuple(sorted(found, key=lambda r: (r.score is None, -sign * (r.score or 0))))

    @cached_property
    def pairs(self) -> tuple[Pair, ...]:
        by_name, sampling = {entry.name: entry for entry in self.entries}, self.basis.sampling
        ranked = filter(is_ranked, (by_name[result.name] for result in self.results))
        scores = {entry.name: samples(entry, self.metric, sampling) for entry in ranked}
        return tuple(sampling.pairs(scores, self.metric))

    @property
    def baseline(self) -> float:
        """The accuracy of always answering the largest class, or the R² of the mean."""
        return self.basis.baselines["r2" if self.metric is R2 else "accuracy"]

    @property
    def balanced_baseline(self) -> float | None:
        return self.basis.baselines.get("balanced_accuracy")

    @property
    def named_baseline(self) -> tuple[str, float]:
        """With its score by the metric that ranks."""
        return ranked_table.baseline_name(self.basis), self.basis.baselines[self.metric.key]

    @property
    def verdict(self) -> str:
        return verdict(self.results, self.pairs, self.metric, self.named_baseline, self.giveaway)

    @property
    def footnotes(self) -> list[str]:
        """What belongs under the table."""
        return ranked_table.footnotes(self.results, self.basis)

    def rows(self) -> list[list[str]]:
        """The ranked table as text: the headings, a row per method, and the baseline."""
        return ranked_table.rows(self.results, self.basis)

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

        names = "stage", "split", "seed", "progress", "diverged", "seconds"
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
            "pairs": [asdict(pair) for pair in self.pairs],
            "settings": asdict(self.settings),
            "notices": list(self.notices),
            **self.provenance,
        }

    def without_rows(self) -> "Comparison":
        """As `load` would give it, so that many can be held at once."""
        return replace(self, data=None, replays={})

    def to_bytes(self) -> bytes:
        """What `scores.safetensors` holds."""
        arrays, table = packed_entries(self.entries)
        about = {name: getattr(self, name) for name in _STORED_AS_THEY_ARE}
        parts = {"basis": asdict(self.basis), "settings": asdict(self.settings)}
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
        entries = unpacked_entries(arrays, stored)
        basis = Basis(**stored["basis"] | {"sampling": Sampling(**stored["basis"]["sampling"])})
        settings: dict[str, Any] = {
            n: tuple(v) if isinstance(v, list) else v for n, v in stored["settings"].items()
        }
        stored["notices"] = tuple(stored["notices"])
        about = {name: stored[name] for name in _STORED_AS_THEY_ARE}
        found = Comparison(tuple(entries), basis, Settings(**settings), **about)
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


_STORED_AS_THEY_ARE = ("summary", "protocol", "notices", "giveaway", "provenance", "identity")
