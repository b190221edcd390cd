"""Features that are token ids."""

import numpy as np

from ...errors import InputError
from ..encoding import Encoding, NumberColumn
from ..table import Table

_LARGEST = np.iinfo(np.int32).max


def are_ids(x: np.ndarray) -> np.ndarray:
    """Which cells an `Embedding` could look up."""
    return (x >= 0) & (x <= _LARGEST) & (x == np.floor(x))


def require_ids(table: Table, x: np.ndarray, encoding: Encoding) -> None:
    for column in encoding.columns:
        if not isinstance(column, NumberColumn):
            raise InputError(
                f"{table.source}: column {column.name!r} does not hold numbers, so it cannot be "
                "read as token ids. Number its values from 0, or leave it out with --drop."
            )
    if not (valid := are_ids(x)).all():
        row, feature = divmod(int(valid.argmin()), x.shape[1])
        found = "a gap" if np.isnan(x[row, feature]) else f"{x[row, feature]:.10g}"
        raise InputError(
            f"{table.place(row)}, column {encoding.features[feature]!r}: token ids are whole "
            f"numbers from 0, and this is {found}. Give padding an id of its own."
        )
