"""pandas and polars frames, and Parquet files."""

from collections.abc import Sequence
from typing import IO, Any

import numpy as np

from ...errors import InputError
from ..limits import check_bytes, check_shape
from ..options import ColumnName
from ..table import Table, Text
from .arrays import as_column


def is_frame(data: Any) -> bool:
    return (hasattr(data, "iloc") and data.ndim == 2) or hasattr(data, "get_columns")


def read_frame(
    frame: Any, source: str = "the data frame", mentioned: Sequence[ColumnName] = ()
) -> Table:
    """A pandas frame's index is not read."""
    check_shape(source, *frame.shape)
    if hasattr(frame, "get_columns"):
        series = frame.get_columns()
        columns = [as_column(_from_polars(column), source) for column in series]
    else:
        series = [column for _, column in frame.items()]
        columns = [_from_pandas(column, source) for column in series]
    header = [" ".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in frame.columns]
    named = list(frame.columns) != list(range(len(header)))
    kinds = (str(column.dtype).lower() for column in series)
    categorical = frozenset(i for i, k in enumerate(kinds) if k.startswith(("categor", "enum")))
    table = Table(
        source, [], [*columns], np.arange(1, len(frame) + 1), named=named, categorical=categorical
    )
    table.name_columns(header if named else [""] * len(header))
    for position, label in enumerate(frame.columns, 1):
        if isinstance(label, int) and label != position and label in mentioned:
            raise InputError(
                f"{label} could be a position from 1, or pandas' label of column {position} of "
                f"{source}. For the latter, pass its name, {table.names[position - 1]!r}."
            )
    return table


def _from_pandas(column: Any, source: str) -> np.ndarray | Text:
    if isinstance(column.dtype, np.dtype) and column.dtype != object:
        return as_column(column.to_numpy(), source)
    if column.dtype.kind in "iuf" and column.hasnans:
        return column.to_numpy(np.float64, na_value=np.nan)
    return as_column(column.astype(object).to_numpy(na_value=None), source)


def _from_polars(column: Any) -> np.ndarray:
    if column.dtype.is_nested():
        return np.fromiter(map(str, column.to_list()), object)
    return column.to_numpy()


def read_parquet(stream: IO[bytes], source: str) -> Table:
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        raise InputError(
            f"{source} is a Parquet file, which needs pyarrow: pip install pyarrow"
        ) from None
    try:
        file = parquet.ParquetFile(stream)
        about = file.metadata
        check_shape(source, about.num_rows, about.num_columns)
        groups = map(about.row_group, range(about.num_row_groups))
        check_bytes(source, sum(group.total_byte_size for group in groups))
        return read_frame(_as_saved(file.read()), source)
    except pyarrow.ArrowException as error:
        raise InputError(
            f"{source} is a damaged Parquet file ({error}). Export it again."
        ) from None


def _as_saved(stored: Any) -> Any:
    """A frame with a named index as its first columns. Arrow restores only categories of text."""
    frame = stored.to_pandas()
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    described = (stored.schema.pandas_metadata or {}).get("columns", [])
    categorical = {str(c["name"]) for c in described if c["pandas_type"] == "categorical"}
    for name in (name for name in frame.columns if str(name) in categorical):
        frame[name] = frame[name].astype("category")
    return frame
