"""A results folder, which belongs to one protocol, and holds nobody else's files by our names."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

import filelock

from ..errors import InputError
from .atomic import PARTIAL_SUFFIX, write_atomically
from .provenance import digest

# Everything that a run may write beside its own hidden folder.
OUTPUTS = (
    "results.json",
    "report.html",
    "model.safetensors",
    "scores.safetensors",
    "ranking.csv",
    "ranking.md",
    "ranking.tex",
    "scores.png",
    "learning-curves.png",
    "learning-rates.png",
    "time.png",
    "diagnostics.png",
    "hyperplane.png",
    "filters.png",
    "spikes.png",
    "predictions.png",
    "settings.png",
    "tasks.png",
    "plasticity.png",
    "costs.png",
    "tuning.png",
    "critical-difference.png",
    "performance-profiles.png",
)


def default_path(source: str, identity: str) -> Path:
    """A folder of this run's own, which the same command finds again."""
    name = re.sub(r"\W+", "-", Path(source).stem).strip("-")[:40] or "table"
    return Path("results", f"{name}-{identity[:8]}")


class Folder:
    """Nothing that it holds is changed before `write`, so a run that fails costs nothing."""

    def __init__(self, path: Path, protocol: Mapping[str, Any]) -> None:
        self.path, self._own = path, path / ".functional-nn"
        self._protocol = [f"{name}: {json.dumps(protocol[name])}" for name in protocol]
        self.pieces = self._own / "pieces" / digest(self._protocol)[:8]  # how their paths start

    @contextmanager
    def claimed(self, force: bool) -> Iterator[None]:
        """For this run alone: to go on under the same protocol, or where nothing can be lost."""
        made = list(takewhile(lambda path: not path.exists(), [self._own, *self._own.parents]))
        try:
            self._own.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(self._own / "lock").acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(
                f"Another run is writing to {self.path}. Wait for it, or choose another --out."
            ) from None
        except (FileExistsError, FileNotFoundError, NotADirectoryError, PermissionError) as error:
            raise InputError(
                f"{self.path} cannot be a folder for results ({error.strerror}). "
                "Choose another --out."
            ) from error
        try:
            with lock:
                if not force:
                    self._require_free()
                yield
        finally:
            if made and all(path.name == "lock" for path in self._own.iterdir()):
                with suppress(OSError):  # which a folder that is not empty gives
                    (self._own / "lock").unlink(missing_ok=True)
                    for path in made:
                        path.rmdir()

    def _require_free(self) -> None:
        earlier = self._lines_of("run")
        is_same = earlier == self._protocol
        ours = " ".join(self._lines_of("written")).split() if is_same else []
        present = [name for name in OUTPUTS if name not in ours and (self.path / name).exists()]
        is_begun = not is_same and bool(self._others_pieces())
        if present or is_begun:
            changed = [line.partition(":")[0] for line in self._protocol if line not in earlier]
            is_others = is_begun or (earlier and changed)
            holds = "a run with other data or settings" if is_others else ", ".join(present)
            holds += f" ({changed[0]}, for one)" if 0 < len(changed) < len(self._protocol) else ""
            raise InputError(
                f"{self.path} holds {holds}. Choose another --out, or replace what is there with "
                "--force (force=True in Python)."
            )

    def _lines_of(self, name: str) -> list[str]:
        path = self._own / name
        return path.read_text("utf-8").splitlines() if path.is_file() else []

    def _others_pieces(self) -> list[Path]:
        return [
            p
            for p in self.pieces.parent.glob("*")
            if not p.name.startswith((self.pieces.name, "."))
        ]

    def write(self, files: Mapping[str, bytes]) -> None:
        """In place of all that an earlier run wrote."""
        written = " ".join(self._lines_of("written")).split()
        stale = [self.path / name for name in OUTPUTS if name in written and name not in files]
        for path in (*stale, *self._others_pieces(), *self.path.glob(f".*{PARTIAL_SUFFIX}")):
            path.unlink(missing_ok=True)
        write_atomically(self._own / "run", "\n".join(self._protocol).encode())
        write_atomically(self._own / "written", " ".join(files).encode())
        # results.json comes last: once it is this run's, so are the others.
        for name in sorted(files, key=OUTPUTS.index, reverse=True):
            write_atomically(self.path / name, files[name])
