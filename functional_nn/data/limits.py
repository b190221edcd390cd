"""The largest input that is read. Each limit is checked before the memory is taken."""

from ..errors import InputError

MOST_BYTES = 2_000_000_000
MOST_LINE_BYTES = 16_000_000
MOST_ROWS = 20_000_000
MOST_COLUMNS = 100_000
MOST_CELLS = 500_000_000
MOST_CLASSES = 1_000
LARGEST_NUMBER = 1e150  # Its square, summed over the rows, still fits in float64.


def check_bytes(source: str, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"{source} holds more than the limit of {MOST_BYTES / 1e9:g} GB, uncompressed. "
            "Use a sample of its rows."
        )


def check_shape(source: str, rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"{source} has {columns:,} columns; the limit is {MOST_COLUMNS:,}. Use fewer columns."
        )
    if rows > MOST_ROWS or rows * columns > MOST_CELLS:
        raise InputError(
            f"{source} has {rows:,} rows of {columns:,} columns; the limits are {MOST_ROWS:,} rows "
            f"and {MOST_CELLS:,} cells. Use a sample of its rows, or fewer columns."
        )
