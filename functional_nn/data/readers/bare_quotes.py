"""Tab-separated sentences, which are often written with their quotation marks as they are."""

import re
from collections.abc import Iterable, Iterator
from typing import IO

from .sources import BLOCK_BYTES


def has_a_row_a_line(stream: IO[bytes]) -> bool:
    """Whether the lines have as many tabs each as the first, so that no cell spans two of them."""
    first = stream.readline(BLOCK_BYTES)
    each = tabs = first.count(b"\t")
    breaks, last = first.count(b"\n"), first
    while each and (block := stream.read(BLOCK_BYTES)):
        tabs, breaks, last = tabs + block.count(b"\t"), breaks + block.count(b"\n"), block
    stream.seek(0)
    at_end = last[len(last.rstrip(b"\r\n\0")) :].count(b"\n")
    return tabs == each * (breaks - at_end + 1) > 0


def with_quotes_escaped(lines: Iterable[str], quote: str) -> Iterator[str]:
    """A cell that starts with a quote but is not all in quotes is text, and is quoted here."""
    is_quoted = re.compile(f"{quote}[^{quote}]*(?:{quote * 2}[^{quote}]*)*{quote}").fullmatch

    def escaped(cell: str) -> str:
        if not cell.lstrip().startswith(quote) or is_quoted(cell.strip()):
            return cell
        return quote + cell.replace(quote, quote * 2) + quote

    for line in lines:
        yield "\t".join(map(escaped, line.rstrip("\n").split("\t"))) if quote in line else line
