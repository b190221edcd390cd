"""A folder of IDX files, as MNIST and Fashion-MNIST come."""

import math
import re
from pathlib import Path

import numpy as np

from ...errors import InputError
from ..limits import check_bytes
from ..spelling import counted, quoted
from ..table import Table
from .arrays import read_x, with_labels
from .sources import opened

_NAME = re.compile(r"(?P<part>.*?)[-_.]?(?P<role>images|labels)[-_.]idx\d[-_.]ubyte(\.gz)?")
_TEST_PART = re.compile(r"test|t10k", re.IGNORECASE)
_PART = re.compile(r"train(ing)?|test(ing)?|t10k|val(id|idation)?|extra", re.IGNORECASE)
_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_idx_folder(folder: Path) -> Table:
    """All the pairs of images and labels, the training pair first and the test pair last."""
    source = folder.resolve().name
    matches = [(m, path) for path in sorted(folder.iterdir()) if (m := _NAME.fullmatch(path.name))]
    files = {(match["part"], match["role"]): path for match, path in matches}
    tests = {part for part, _ in files if _TEST_PART.search(part)}
    parts = sorted({part for part, _ in files}, key=lambda p: (p in tests, "train" not in p, p))
    if not parts:
        raise InputError(
            f"{folder} is a folder without IDX files such as train-images-idx3-ubyte.gz. "
            "Name a file in it."
        )
    if len(sets := sorted({_PART.sub("", part).strip("-_.") or "unnamed" for part in parts})) > 1:
        raise InputError(
            f"{folder} holds several sets, {quoted(sets)}, whose labels may mean different things. "
            "Put the files of one in a folder of their own."
        )
    images, labels = [], []
    for part in parts:
        for role in ("images", "labels"):
            if (part, role) not in files:
                raise InputError(f"{folder} lacks the {role} file of {part!r}. Add it.")
        images.append(_read(files[part, "images"]))
        labels.append(_read(files[part, "labels"]))
        if images[-1].shape[1:] != images[0].shape[1:] or labels[-1].shape != images[-1].shape[:1]:
            raise InputError(
                f"In {folder}, the {part!r} images have the shape {images[-1].shape} and the "
                f"labels {labels[-1].shape}. Each image needs a label, and all images one size."
            )
    table = with_labels(read_x(np.concatenate(images), source), np.concatenate(labels), "label")
    if len(parts) > 1:
        sizes = (
            f"{part} ({counted(len(y), 'row')})" for part, y in zip(parts, labels, strict=True)
        )
        table.notices.append(f"Read {' and '.join(sizes)}, in that order.")
    if len(tests) < len(parts):
        table.test_rows = sum(map(len, labels[len(parts) - len(tests) :]))
    if images[0].ndim == 3:
        table.shape = (*images[0].shape[1:], 1)
    table.is_images = True
    return table


def _read(path: Path) -> np.ndarray:
    damaged = InputError(f"{path} is not a whole IDX file. Download it again.")
    with opened(str(path)) as stream:
        magic = stream.read(4)
        if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _TYPES or not magic[3]:
            raise damaged
        dtype = np.dtype(_TYPES[magic[2]])
        shape = [int.from_bytes(stream.read(4)) for _ in range(magic[3])]
        size = math.prod(shape) * dtype.itemsize
        check_bytes(path.name, size)
        content = stream.read(size + 1)
    if len(content) != size or not size:
        raise damaged
    return np.frombuffer(content, dtype).reshape(shape)
