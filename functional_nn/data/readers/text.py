"""Text files: decoded as chardet says, and split by csv."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO

from ...errors import InputError
from ..limits import MOST_LINE_BYTES, check_bytes, check_shape
from ..options import ReadOptions
from ..table import Table
from .arff import is_arff, read_arff
from .bare_quotes import has_a_row_a_line, with_quotes_escaped
from .dialect import SAMPLE_CHARACTERS, find_dialect
from .gathering import tabulate
from .header import Expected, Row
from .libsvm import is_libsvm, read_libsvm
from .sentences import are_sentences, read_sentences
from .sources import BLOCK_BYTES

_SAMPLE_LINES = 60
_MOST_DETECTED = 200_000  # Bytes, as many as chardet looks at.
_OVERRULE = "To name another encoding, pass --encoding (encoding= in Python)."
_NOT_A_TABLE = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{]|<[!?]|<html|%PDF)', re.IGNORECASE)
_CONTROL = re.compile(r"[\0-\x08\x0e-\x19]")
# Given all its encodings, chardet takes many a short Windows-1252 table for another.
_UNICODE = ("utf-8", "utf-8-sig", "utf-16")
_ENCODINGS = (*_UNICODE, "cp1252", "cp1251", "gb18030", "cp932", "cp949", "big5")
_BEYOND_ASCII = re.compile(rb"[\x80-\xff]")
csv.field_size_limit(max(csv.field_size_limit(), MOST_LINE_BYTES))


def read_text(stream: IO[bytes], source: str, options: ReadOptions, expected: Expected) -> Table:
    most_rows, sample = _survey(stream, source)
    is_lined = has_a_row_a_line(stream)
    encoding = options.encoding or _detect(sample, source)
    try:
        with io.TextIOWrapper(stream, encoding) as text:
            lines = (line.lstrip("\ufeff") for line in text)
            table = _read_lines(lines, source, most_rows, is_lined, options, expected)
    except UnicodeError as error:
        raise InputError(f"{source} is not all {encoding} text ({error}). {_OVERRULE}") from None
    if not options.encoding and encoding not in _UNICODE:
        table.notices.insert(0, f"Read the text as {encoding}, which is a guess. {_OVERRULE}")
    return table


def _detect(sample: bytes, source: str) -> str:
    import chardet

    # chardet goes by the language of the text, which columns of numbers would drown.
    cells = dict.fromkeys(re.split(rb"[,;\t\r\n]", sample[:_MOST_DETECTED]))
    words = b" ".join(cell for cell in cells if not cell.isascii())
    found = chardet.detect(words, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    if found is None:
        raise _not_a_table(source, sample)
    return found


def _read_lines(
    lines: Iterator[str],
    source: str,
    most_rows: int,
    is_lined: bool,
    options: ReadOptions,
    expected: Expected,
) -> Table:
    head = list(islice(lines, _SAMPLE_LINES))
    while head and head[-1].lstrip()[:1] in ("%", "") and (line := next(lines, "")):
        head.append(line)  # ARFF may start with pages of comment.
    lines = chain(head, lines)
    start = "".join(head)[:SAMPLE_CHARACTERS]
    if _NOT_A_TABLE.match(start) or len(_CONTROL.findall(start)) > 4 + len(start) / 20:
        raise _not_a_table(source, start)
    if is_arff(head):
        return read_arff(lines, source, most_rows)
    if options.separator is None and not options.header and are_sentences(head, expected):
        return read_sentences(lines, source, expected.lone_text)
    if options.separator is None and is_libsvm(head):
        return read_libsvm(lines, source)
    separator, quote = find_dialect(head, options.separator, expected)
    if separator == "\t" and is_lined:
        lines = with_quotes_escaped(lines, quote)
    rows = _split(lines, separator, quote, source)
    return tabulate(source, rows, most_rows, separator, options, expected)


def _survey(stream: IO[bytes], source: str) -> tuple[int, bytes]:
    """Check the limits while holding little. Returns the number of lines, and a telling sample."""
    size = lines = unbroken = 0
    sample = b""
    while block := stream.read(BLOCK_BYTES):
        breaks = block.count(b"\n") or block.count(b"\r")
        size, lines, unbroken = size + len(block), lines + breaks, 0 if breaks else unbroken + 1
        check_bytes(source, size)
        check_shape(source, lines - 1, 1)
        if unbroken * BLOCK_BYTES > MOST_LINE_BYTES:
            raise InputError(
                f"{source} has a line longer than the limit of {MOST_LINE_BYTES / 1e6:g} MB. "
                "Give a table with one row on each line."
            )
        if 0 < len(sample) < BLOCK_BYTES:
            sample += block
        elif not sample and not block.isascii():  # Only what is beyond ASCII tells encodings apart.
            first = next(_BEYOND_ASCII.finditer(block)).start()
            sample = block[max(0, first - 100) :]
    stream.seek(0)
    return lines, sample


def _not_a_table(source: str, start: str | bytes) -> InputError:
    return InputError(
        f"{source} is not a table in a format that can be read: it has {start[:20]!r}. Save it as "
        "CSV, xlsx, Parquet, NumPy, ARFF or LIBSVM. If it is text, name its --encoding."
    )


def _split(
    lines: Iterable[str], separator: str, quote: str, source: str
) -> Iterator[tuple[int, Row]]:
    """Each row's cells, with the number of the line on which it starts."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    else:
        padded = re.compile(rf"{quote} +(?={re.escape(separator)}|$)")
        lines = (padded.sub(quote, line) if quote in line else line for line in lines)
    reader = csv.reader(
        lines, delimiter=separator or "\x1f", quotechar=quote, skipinitialspace=True, strict=True
    )
    number = 1
    try:
        for row in reader:
            yield number, row
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{source}, line {number}: a quoted cell does not end as it should ({error}). "
            f"Close the quote, and write a quote inside a cell as {quote * 2}."
        ) from None
