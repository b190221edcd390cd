"""Finished runs on disk, so that a comparison can go on, or grow, without training them again."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from ..errors import InputError
from ..parallel import processes
from ..parallel.runner import RunId
from ..storage import provenance
from ..storage.archive import Format
from ..storage.atomic import write_atomically
from .scores import ScoredRun, packed, unpacked

_FORMAT = Format("functional_nn.runs", version=2, noun="checkpoint")


class Checkpoints:
    """A method's runs stay in memory, and are files too once it has been given a `stem`."""

    def __init__(self) -> None:
        self.results: dict[RunId, ScoredRun] = {}
        self._stems: dict[str, Path | None] = {}

    def open(self, method: str, stem: Path | None) -> None:
        """Load the files whose paths start with `stem`. The first process shares what it has."""
        self._stems[method], keys, runs = stem, list[str](), list[ScoredRun]()
        for path in sorted(stem.parent.glob(f"{stem.name}-*")) if stem else ():
            try:
                arrays, stored = _FORMAT.read(path)
            except InputError:  # It is damaged, so its runs are trained again.
                continue
            keys, runs = keys + stored["keys"], runs + unpacked(arrays, stored["records"])
        arrays, listed = packed(runs)
        arrays, (keys, listed) = processes.archive_from_first(arrays, (keys, listed))
        self.results |= {
            (method, k): r for k, r in zip(keys, unpacked(arrays, listed), strict=True)
        }

    def save(self, results: Mapping[RunId, ScoredRun]) -> None:
        self.results |= results
        by_stem = defaultdict[Path, dict[str, ScoredRun]](dict)
        for (method, key), run in results.items():
            if stem := self._stems.get(method):
                by_stem[stem][key] = run
        for stem, runs in by_stem.items():
            arrays, listed = packed(list(runs.values()))
            stem.parent.mkdir(parents=True, exist_ok=True)
            path = stem.with_name(f"{stem.name}-{provenance.digest(list(runs))[:12]}.safetensors")
            write_atomically(path, _FORMAT.pack(arrays, {"keys": list(runs), "records": listed}))
