"""Named arrays with a JSON description, in a safetensors file. Nothing is ever unpickled."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from ..errors import DamagedFile, InputError
from .provenance import digest

_KEY = "functional_nn"


def _checksum(arrays: Mapping[str, np.ndarray], description: Mapping[str, Any]) -> str:
    names = sorted(arrays)
    layout = [(name, arrays[name].dtype.name, arrays[name].shape) for name in names]
    return digest(description, layout, *(arrays[name].ravel().view(np.uint8) for name in names))


@dataclass(frozen=True)
class Format:
    """Writes `version`, and reads every version up to it. A description says which it has."""

    name: str
    version: int
    noun: str  # what messages call such a file

    def pack(self, arrays: Mapping[str, Any], description: Mapping[str, Any]) -> bytes:
        # safetensors writes an array's memory as it lies, whatever its strides.
        contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
        described = {"format": self.name, "version": self.version, **description}
        # One entry, because several are written in an order that changes from run to run.
        header = json.dumps(described | {"checksum": _checksum(contiguous, described)})
        return safetensors.numpy.save(contiguous, metadata={_KEY: header})

    def read(self, path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        if not path.is_file():
            raise InputError(f"There is no {self.noun} file {str(path)!r}.")
        try:
            with safetensors.safe_open(path, "numpy") as file:
                description = json.loads((file.metadata() or {}).get(_KEY, "{}"))
                self._require_own(path, description)
                arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
        except (OSError, safetensors.SafetensorError, json.JSONDecodeError) as error:
            raise DamagedFile(
                f"{path} is cut off, or is no {self.noun} file ({error}). "
                f"Name the {self.noun} file, or copy it again."
            ) from error
        stored = description.pop("checksum", None)
        may_lack_one = stored is None and description["version"] == 1
        if not may_lack_one and stored != _checksum(arrays, description):
            raise DamagedFile(f"{path} is damaged: it does not match its checksum. Copy it again.")
        return arrays, description

    def _require_own(self, path: Path, description: Any) -> None:
        if not isinstance(description, dict) or description.get("format") != self.name:
            raise InputError(f"{path} is a safetensors file, but not a functional_nn {self.noun}.")
        version = description.get("version")
        if type(version) is not int or version < 1:
            raise InputError(f"{path} is damaged: its version is {version!r}. Copy it again.")
        if version > self.version:
            raise InputError(
                f"{path} has format version {version}, newer than the "
                f"{self.version} that this functional_nn reads. Upgrade functional_nn."
            )
