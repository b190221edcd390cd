"""NumPy's .npy and .npz files. Pickled objects are never loaded."""

import math
import zipfile
from typing import IO

import numpy as np

from ...errors import InputError
from ..limits import check_bytes
from ..spelling import quoted
from ..table import Table
from .arrays import read_x, with_labels

_X_NAMES = ("x", "data", "features", "images", "arr_0")
_Y_NAMES = ("y", "target", "targets", "labels", "label", "arr_1")


def read_npy(stream: IO[bytes], source: str) -> Table:
    return read_x(_array(stream, source), source)


def read_npz(archive: zipfile.ZipFile, source: str) -> Table:
    """One array, or x and y, or those in parts such as x_train and x_test."""
    files = {name.removesuffix(".npy").lower(): name for name in archive.namelist()}

    def parts_of(names: tuple[str, ...]) -> list[np.ndarray]:
        for name in names:
            parts = [name] if name in files else [f"{name}_train", f"{name}_test"]
            if all(part in files for part in parts):
                return [_array(archive.open(files[part]), source) for part in parts]
        return []

    if len(files) == 1:
        return read_npy(archive.open(archive.namelist()[0]), source)
    x, y = parts_of(_X_NAMES), parts_of(_Y_NAMES)
    if not x or not y:
        raise InputError(
            f"{source} holds the arrays {quoted(files)}. Save it as np.savez(path, x=x, y=y)."
        )
    table = with_labels(read_x(_join(x, source), source), _join(y, source))
    if len(x) == len(y) == 2 and len(x[0]):
        if len(x[1]) != len(y[1]):
            raise InputError(
                f"{source} has {len(x[1]):,} test examples and {len(y[1]):,} test labels. "
                "Give one label for each example."
            )
        table.test_rows = len(x[1])
    return table


def _array(stream: IO[bytes], source: str) -> np.ndarray:
    npy = np.lib.format
    try:
        is_first_version = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
        check_bytes(source, math.prod(shape) * dtype.itemsize)
        stream.seek(0)
        return npy.read_array(stream, allow_pickle=False)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(
            f"{source} is not a whole array of numbers or text ({error}). Save it again as one."
        ) from None


def _join(parts: list[np.ndarray], source: str) -> np.ndarray:
    if len({part.shape[1:] for part in parts}) > 1 or any(part.ndim == 0 for part in parts):
        raise InputError(f"{source} holds examples of different shapes. Give it those of one set.")
    return np.concatenate(parts)
