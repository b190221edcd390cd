"""Finished runs on disk, so that a comparison can go on, or grow, without training them again."""

from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError
from ..parallel import processes
from ..storage import provenance
from ..storage.archive import Format
from ..storage.atomic import write_atomically
from .scores import Record, RunKey, packed, unpacked

_FORMAT = Format("functional_nn.runs", version=1, noun="piece")


class Pieces:
    """One method's `records`. With a `stem`, they are files whose paths go on with `digest`."""

    def __init__(self, stem: Path | None = None, digest: str = "") -> None:
        self._folder = stem and stem.parent
        self._prefix = f"{stem.name}-{digest[:24]}" if stem else ""
        self.records: dict[RunKey, Record] = {}

    def load(self) -> None:
        """Only the first process has a folder, and it tells the others."""
        records = []
        for path in sorted(self._folder.glob(f"{self._prefix}-*")) if self._folder else ():
            try:
                arrays, description = _FORMAT.read(path)
            except InputError:  # damaged, so its runs are trained again
                continue
            records += unpacked(arrays, description["records"])
        records = unpacked(*processes.archive_from_first(*packed(records)))
        self.records |= {record.key: record for record in records}

    def save(self, records: Sequence[Record]) -> None:
        self.records |= {record.key: record for record in records}
        if self._folder:
            name = provenance.digest([record.key for record in records])[:12]
            arrays, listed = packed(records)
            self._folder.mkdir(parents=True, exist_ok=True)
            path = self._folder / f"{self._prefix}-{name}.safetensors"
            write_atomically(path, _FORMAT.pack(arrays, {"records": listed}))
