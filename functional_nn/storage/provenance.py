"""What it takes to repeat a result."""

import functools
import hashlib
import json
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

_PACKAGES = ("functional-nn", "jax", "jaxlib", "optax", "numpy", "scipy")


@functools.cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


@functools.cache
def source_digest() -> str:
    """Of this package's code, which an editable install can change under one version."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def record(command: str) -> dict[str, Any]:
    return {"command": command, "versions": versions()}


def below_home(path: str) -> str | None:
    """What follows the home folder in a path, if that starts it.

    Reports are sent to others, so their commands do not show the name of that folder.
    """
    home = str(Path.home())
    return path.removeprefix(home) if f"{path}{os.sep}".startswith(home + os.sep) else None


def without_home(path: str) -> str:
    return path if (rest := below_home(path)) is None else f"~{rest}"


def digest(*parts: Any) -> str:
    """Equal only for equal parts, each an array, a CSR array or something that JSON can hold."""
    found = hashlib.sha256()
    for part in parts:
        if hasattr(part, "tocsr"):
            places = (np.asarray(array, np.int64) for array in (part.indptr, part.indices))
            part = digest(part.shape, *places, part.data)
        is_array = isinstance(part, np.ndarray)
        found.update(np.ascontiguousarray(part).data if is_array else json.dumps(part).encode())
    return found.hexdigest()


def is_of_benchmark(record: dict[str, Any]) -> bool:
    """Whether these results are a task's, in the folder of a benchmark."""
    return bool(re.search(r"^functional(-nn |_nn\.)benchmark\b", record["command"], re.MULTILINE))
