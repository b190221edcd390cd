"""Numbers as people write them: decimal commas, thousands marks, signs and units."""

import math
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from ..spelling import is_gap_in_numbers

_CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽₺₪฿¢]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN"
_SYMBOL = re.compile(rf"%|‰|{_CURRENCY}")
_NUMBER = re.compile(
    rf"""(?P<bracket>\()? (?P<sign>[+-])? [ ]? (?P<before>{_CURRENCY})? [ ]? (?P<inner_sign>-)?
    (?: (?P<grouped> [1-9]\d{{0,2}} (?:,\d\d)* (?P<group>[.,' ]) \d{{3}} (?:(?P=group)\d{{3}})* )
        (?: (?!(?P=group)) [.,] (?P<fraction>\d+) )?
      | (?P<plain> (?:\d+[.,]?\d*|[.,]\d+) (?:[eE][+-]?\d+)? ) )
    (?P<minus>-)? [ ]? (?P<after>{_SYMBOL.pattern}|(?:°|[^\W\d_])(?:/|[^\W\d_]){{0,9}}[23]?)?
    (?(bracket)\))""",
    re.VERBOSE,
)
CLOCK = "hours"  # The unit of a time such as 14:30, which is read as 14.5.
_SIXTIETHS = r":([0-5]\d(?:\.\d+)?)"
_CLOCK_TIME = re.compile(rf"(\d{{1,3}}){_SIXTIETHS}(?:{_SIXTIETHS})? ?(?:([ap])\.?m\.?)?", re.I)
_LOOKALIKES = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'")
_DIGITS = re.compile(r"[.,]?\d(?:[\d.,'\s]*\d)?(?:[eE][+-]?\d)?")
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_OTHER_MARK = {".": ",", ",": "."}


@dataclass
class Numbers:
    """A column read as numbers, with NaN for gaps and for `strays`, the rows that are neither."""

    values: np.ndarray
    strays: list[int] = field(default_factory=list)
    unit: str = ""
    marks: set[str] = field(default_factory=set)
    """The decimal marks that its cells prove."""
    doubtful: dict[str, tuple[np.ndarray, str]] = field(default_factory=dict)
    """By mark, the rows like 1,234 and the first one's text. `values` has them as decimals."""


def is_number(cell: str) -> bool:
    """Whether a cell is a number. One with letters after it may as well be a name: "2nd"."""
    value, unit = _dressed(cell)
    return not math.isnan(value) and (unit in ("", CLOCK) or bool(_SYMBOL.fullmatch(unit)))


def read_numbers(cells: list[str]) -> Numbers:
    text = "\0".join(cells)
    numbers = Numbers(_bare(cells, text))
    rest = np.flatnonzero(np.isnan(numbers.values)).tolist()
    readings = {
        cell: _dressed(cell) for cell in {cells[row] for row in rest} if not is_gap_in_numbers(cell)
    }
    rest = [row for row in rest if cells[row] in readings]
    units = Counter(readings[cells[row]][1] for row in rest)
    numbers.unit = _shared_unit(units, has_bare=not np.isnan(numbers.values).all())
    for row in rest:
        value, unit = readings[cells[row]]
        if math.isnan(value) or unit not in ("", numbers.unit):
            numbers.strays.append(row)
        else:
            numbers.values[row] = value
    for mark in "" if numbers.unit == CLOCK else ".,":
        if mark in text:
            _weigh_mark(numbers, cells, mark, is_alone=_OTHER_MARK[mark] not in text)
    return numbers


def _bare(cells: list[str], text: str) -> np.ndarray:
    """The cells that are nothing but a number. This is the path that large files take."""
    if "," in text or "_" in text:  # Python would read 1_2 as twelve.
        cells = text.replace(",", ".").replace("_", "?").split("\0")
    try:
        return np.fromiter(map(float, cells), np.float64, len(cells))
    except ValueError:
        return np.fromiter(map(_float_or_nan, cells), np.float64, len(cells))


def _float_or_nan(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan


def _normal(cell: str) -> str:
    plain = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).translate(_LOOKALIKES)
    return plain.strip()


def _dressed(cell: str) -> tuple[float, str]:
    """A number and its unit, or NaN."""
    if clock := _CLOCK_TIME.fullmatch(_normal(cell)):
        hour, minute, second, half = clock.groups("")
        hours = int(hour) % 12 + 12 * (half in "pP") if half else int(hour)
        return hours + float(minute) / 60 + float(second or 0) / 3600, CLOCK
    match = _NUMBER.fullmatch(_normal(cell))
    if not match or (match["before"] and match["after"]):
        return math.nan, ""
    digits = match["plain"] or match["grouped"]
    if match["grouped"] and (match["fraction"] or not _EITHER_WAY.fullmatch(digits)):
        digits = re.sub(r"\D", "", digits) + "." + (match["fraction"] or "")
    value = float(digits.replace(",", "."))
    negative = match["bracket"] or match["sign"] == "-" or match["inner_sign"] or match["minus"]
    return -value if negative else value, match["before"] or match["after"] or ""


def _shared_unit(units: Counter[str], has_bare: bool) -> str:
    """The commonest unit. Letters count only if no number is without them, unlike "5more"."""
    unit = next((unit for unit, _ in units.most_common() if unit), "")
    is_shared = not has_bare and units[unit] > 0.8 * units.total()
    return unit if is_shared or _SYMBOL.fullmatch(unit) else ""


def _weigh_mark(numbers: Numbers, cells: list[str], mark: str, is_alone: bool) -> None:
    """Record what the cells with this mark prove, and which of them could be read either way."""
    doubtful = []
    for row, cell in enumerate(cells):
        if mark not in cell or not math.isfinite(numbers.values[row]):
            continue
        digits = cell if _EITHER_WAY.fullmatch(cell) else "".join(_DIGITS.findall(_normal(cell)))
        if _EITHER_WAY.fullmatch(digits):
            doubtful.append(row)
        elif marks := re.findall("[.,]", digits):
            last = marks[-1]
            numbers.marks.add(last if marks.count(last) == 1 else _OTHER_MARK[last])
            if is_alone and numbers.marks == {mark}:
                return
    if doubtful:
        numbers.doubtful[mark] = (np.array(doubtful), cells[doubtful[0]].strip())
