"""Choosing the reader for what a user gave. Each imports its library only when it is called."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ..options import ReadOptions
from ..table import Table
from . import arrays, builtin, files, frames
from .header import Expected


def read_table(data: Any, options: ReadOptions, expected: Expected) -> Table:
    table = _read(data, options, expected)
    if options.skip_rows:
        table.keep_rows(~np.isin(table.row_numbers, options.skip_rows))
    if not len(table.row_numbers):
        raise InputError(f"{table.source} has no rows of data. Check that it was saved in full.")
    return table


def _read(data: Any, options: ReadOptions, expected: Expected) -> Table:
    if isinstance(data, Table):
        return data
    if isinstance(data, str) and data in builtin.NAMES and not Path(data).is_file():
        return builtin.read_builtin(data)
    if isinstance(data, str | os.PathLike):
        return files.read_path(os.fspath(data), options, expected)
    if frames.is_frame(data):
        return frames.read_frame(data, mentioned=options.columns)
    if isinstance(data, tuple) and len(data) == 2:
        x, y = data
        if frames.is_frame(x):
            return arrays.with_labels(frames.read_frame(x, mentioned=options.columns), y)
        return arrays.with_labels(arrays.read_x(x), y)
    if isinstance(data, list) or hasattr(data, "shape"):
        return arrays.read_x(data)
    raise InputError(
        f"Cannot read a {type(data).__name__} as a table. Give a path, a pandas or polars frame, "
        f"a pair of arrays (x, y), or one of {', '.join(builtin.NAMES)}."
    )
