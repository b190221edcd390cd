"""A text file's separator and quote, as CleverCSV finds them."""

import re

from ..spelling import name_key
from .header import Expected

SAMPLE_CHARACTERS = 50_000
_QUOTED = re.compile(r'"[^"]*"')


def find_dialect(head: list[str], given: str | None, expected: Expected) -> tuple[str, str]:
    """The separator, which is empty for a file of one column, and the quote."""
    from clevercsv import Detector

    lines = [line.strip(" \n") for line in head if line.strip() and not line.startswith("#")]
    if not lines or name_key(lines[0]) in expected.name_keys:
        return given or "", '"'
    lines = lines[: max(3, SAMPLE_CHARACTERS // max(map(len, lines)))]
    given = given or _as_in_training(lines, expected)
    # CleverCSV's time grows with the square of a cell's length.
    sample = "\n".join(_shortened(line)[:SAMPLE_CHARACTERS] for line in lines).replace("\0", "")
    # White space that only aligns or pads would count as cells.
    spaces = "[ \t]+" if re.search(r"\d  +[-\d]", sample) else " +"
    sample = re.sub(spaces, " ", sample)
    candidates = [given] if given else _candidates(sample)
    found = Detector().detect(re.sub(r" ?([,;|\t]) ?", r"\1", sample), delimiters=candidates)
    if found is None:
        return candidates[0], '"'
    quote = "'" if found.quotechar == "'" and '"' not in sample else '"'
    return given or found.delimiter or "", quote


def _shortened(line: str) -> str:
    line = _QUOTED.sub(lambda cell: cell[0] if len(cell[0]) < 200 else '"long"', line)
    marks = ",;\t|" if re.search("[,;\t|]", line) else " "
    return re.sub(rf'([^{marks}"]{{100}})[^{marks}"]+', r"\1", line)


def _candidates(sample: str) -> list[str]:
    """Spaces and the commas of prose separate only where nothing else is on most lines."""
    unquoted = _QUOTED.sub("", sample)
    lines = unquoted.split("\n")
    common = [mark for mark in ",;\t|" if 2 * sum(mark in line for line in lines) > len(lines)]
    if {";", "\t"} & set(common) and not re.search(r",\S", unquoted):
        return [mark for mark in common if mark != ","]
    return common or list(",;\t| ")


def _as_in_training(lines: list[str], expected: Expected) -> str | None:
    """A row or two say little about their separator, but may fit the one seen before."""
    if not expected.separator or expected.separator == " ":
        return None
    widths = {_QUOTED.sub("", line).count(expected.separator) + 1 for line in lines}
    fits = widths in ({expected.width}, {expected.width - 1})
    return expected.separator if fits and (widths != {1} or not expected.names) else None
