"""Rows of text, from a file or a sheet, gathered into the columns of a table."""

from array import array
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from ...errors import InputError
from ..limits import check_shape
from ..options import ReadOptions, remedy
from ..spelling import counted, quoted
from ..table import Table, Text
from .header import Expected, Opening, Row, filled, is_blank, is_comment, is_word
from .orange import take_orange_header

_HEAD_ROWS = 200
_CHUNK_CELLS = 1 << 14


def tabulate(
    source: str,
    rows: Iterator[tuple[int, Row]],
    most_rows: int,
    separator: str | None,
    options: ReadOptions,
    expected: Expected,
) -> Table:
    """`rows` are numbered as the user sees them; `separator` is None for a sheet."""
    noun = "row" if separator is None else "line"
    table = Table(source, [], [], np.empty(0), noun, separator=separator, is_text=True)
    skipped = set(options.skip_rows)
    rows = (numbered for numbered in rows if numbered[0] not in skipped)
    first = next((numbered for numbered in rows if not is_blank(numbered[1])), None)
    if first is None:
        raise InputError(f"{source} is empty. Check that it was saved or exported in full.")
    check_shape(source, 1, len(first[1]))
    head = [first, *(n for n in islice(rows, _HEAD_ROWS) if not _is_rule(n[1], separator))]
    has_header = options.header
    if separator and has_header is not False and (names := take_orange_header(table, head)):
        has_header, expected = True, replace(expected, names=names)
    opening = Opening([row for _, row in head], expected)
    check_shape(source, most_rows, opening.width)
    body = _read_head(table, head, opening, has_header)
    header = head[body - 1][1] if table.named else []
    rows = _regular(table, chain(head[body:], rows), opening, header, expected.is_to_predict)
    _fill(table, rows, opening.width)
    return table


def _is_rule(row: Row, separator: str | None) -> bool:
    """A line drawn under a header. Single dashes are gaps, except in Markdown."""
    text = ("" if separator == "|" else " ").join(row).replace("=", "-")
    return "---" in text and not text.strip("-+: ")


def _read_head(
    table: Table, head: list[tuple[int, Row]], opening: Opening, asked: bool | None
) -> int:
    """Name the table's columns, and return the position in `head` where its data begin."""
    start = opening.start()
    above = [(number, row) for number, row in head[:start] if not is_blank(row)]
    header = head[start][1] if asked is not False and opening.is_header(start) else None
    body = start + (header is not None)
    if header is None and above and len(filled(above[-1][1])) > 1:
        number, row = above[-1]
        header = None if asked is False else _offset_header(row, opening, table.separator)
        if header is not None:
            above.pop()
        elif not is_comment(row) and number == head[start][0] - 1:
            raise _ragged(table, number, row, opening.width)
    if header is None and asked:
        header, body = head[start][1], start + 1
    if above:
        table.notices.append(
            f"Skipped {counted(len(above), table.row_noun)} above the table, starting with "
            f"{quoted([' '.join(filter(None, above[0][1]))])}."
        )
    if header is None and asked is None:
        table.notices.append(
            f"The first {table.row_noun} was read as data. If it names the columns, pass --header."
        )
    if header is not None and asked is None and not all(map(is_word, filled(header))):
        table.notices.append(
            f"The first {table.row_noun} was read as column names. If it is data, pass --no-header."
        )
    table.named = header is not None
    names = [*(header or []), *[""] * opening.width][: opening.width]
    if names[0].lstrip().startswith("# "):
        names[0] = names[0].lstrip("# ")
    table.name_columns(names)
    return body


def _offset_header(row: Row, opening: Opening, separator: str | None) -> Row | None:
    """Names that are one cell off: R writes none over its row names, NumPy a "#" before them."""
    if len(set(row)) < len(row) or not all(map(is_word, row)):
        return None
    if separator == " " and row[0] == "#" and len(row) == opening.width + 1:
        return row[1:]
    is_short = len(row) == opening.width - 1 and not is_comment(row)
    return ["", *row] if is_short and opening.has_row_names() else None


def _regular(
    table: Table, rows: Iterator[tuple[int, Row]], opening: Opening, header: Row, keeps_empty: bool
) -> Iterator[tuple[int, Row]]:
    """The rows that hold data, all of the table's width.

    Empty rows are kept for a model, since its answers must line up with the rows of the file.
    """
    width, is_told_from_data = opening.width, any(map(is_word, header))
    blanks, headers, comments, squeezed = array("q"), array("q"), array("q"), array("q")
    if width == 1:
        rows = _with_gaps(rows)
    last = 0
    for number, row in rows:
        if is_blank(row):
            if opening.fits(row):
                blanks.append(number)
                if keeps_empty:
                    yield number, [""] * width
            continue
        last = number
        if is_told_from_data and row == header:
            headers.append(number)
        elif len(row) == width:
            yield number, row
        elif is_comment(row):
            comments.append(number)
        elif opening.fits(row):
            yield number, [*row, *[""] * width][:width]
        elif table.separator == "\t" and len(filled(row)) == width:
            squeezed.append(number)
            yield number, filled(row)
        else:
            raise _ragged(table, number, row, width)
    for what, numbers in (
        ("Answered from gaps alone for {} of empty cells", blanks)
        if keeps_empty
        else ("Skipped {} of empty cells", [number for number in blanks if number < last]),
        ("Skipped the header again on {}", headers),
        ("Skipped {} of comment", comments),
        ("Read repeated tabs as one on {}", squeezed),
    ):
        if numbers:
            done = what.format(counted(len(numbers), table.row_noun))
            table.notices.append(f"{done}, the first at {table.row_noun} {numbers[0]}.")


def _with_gaps(rows: Iterator[tuple[int, Row]]) -> Iterator[tuple[int, Row]]:
    """In a file of one column, an empty line is a gap unless it is at the end."""
    waiting: list[tuple[int, Row]] = []
    for number, row in rows:
        waiting.append((number, row or [""]))
        if row:
            yield from waiting
            waiting.clear()


def _fill(table: Table, rows: Iterator[tuple[int, Row]], width: int) -> None:
    columns = [Text() for _ in range(width)]
    numbers = array("q")
    while chunk := list(islice(rows, max(64, _CHUNK_CELLS // width))):
        chunk_numbers, chunk_rows = zip(*chunk, strict=True)
        numbers.extend(chunk_numbers)
        for column, cells in zip(columns, zip(*chunk_rows, strict=True), strict=True):
            column.extend(cells)
    table.columns, table.row_numbers = list(columns), np.array(numbers)


def _ragged(table: Table, number: int, row: Row, width: int) -> InputError:
    separator = table.separator or ""
    repair = "Quote any value that holds one" if len(row) > width else "Add the missing cells"
    return InputError(
        f"{table.source}, {table.row_noun} {number} has {counted(len(row), 'cell')} where the "
        f"table has {width}, split at {separator!r}: {quoted([separator.join(row)])}. {repair}, "
        f"pass {remedy('skip_rows', number)}, or name another --separator."
    )
