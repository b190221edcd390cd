"""Dates as days since 1970."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from ..spelling import is_gap_in_numbers

_TIME = r"(?P<time>(?:T|,? +)\d{1,2}:\d\d[\d:.,]* ?(?:[ap]m)? ?(?:Z|UTC|GMT)?(?:[+-][\d:]{2,5})?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_DAY_AND_MONTH = rf"(?:{_DAY}[ /-]?{_MONTH}|{_MONTH}[ /-]{_DAY})"
_YEAR_FIRST = re.compile(rf"(\d{{4}})([-/.])(\d\d?)\2(\d\d?){_TIME}", re.IGNORECASE)
# With points, 1.2.10 is a version and 01.02.10 a date.
_YEAR_LAST = re.compile(
    rf"(?!\d\.\d+\.\d\d$|\d+\.\d\.\d\d$)(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|\d\d){_TIME}", re.IGNORECASE
)
_MONTH_NAMED = re.compile(
    rf"(?:[a-z]{{3,9}},? )?{_DAY_AND_MONTH},?[ /-](?:\d\d){{1,2}}{_TIME}",
    re.IGNORECASE,
)
_YEAR = r"(?:18|19|20|21)\d\d"
_MONTH_NUMBER = r"(?:0?[1-9]|1[0-2])"
_MONTH_NAME = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
# Jan-10 is how Excel shows a month; its day of a month is 10-Jan.
_MONTH_OF_YEAR = re.compile(
    rf"{_MONTH_NUMBER}[-/.]{_YEAR}|{_YEAR}(?:[-/M](?=\d\d){_MONTH_NUMBER}|[- ]{_MONTH_NAME})"
    rf"|{_MONTH_NAME}(?:\.?,?[- /]?{_YEAR}|-\d\d)|{_YEAR}[ -]?Q[1-4]|Q[1-4][ /-]{_YEAR}",
    re.IGNORECASE,
)
_COMPACT = re.compile(rf"{_YEAR}[01]\d[0-3]\dT\d{{4}}(?:\d\d(?:\.\d+)?)?(?:Z|[+-][\d:]{{2,5}})?")
_ISO_TIME = re.compile(r"([T ]\d\d:[\d:.+Z-]+)?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass
class Dates:
    """A column read as dates, with NaN for gaps and for `strays`, the rows that are neither."""

    values: np.ndarray
    strays: list[int]
    day_first: bool | None
    doubtful: int | None
    """The first row like 01/02/2024, if nothing says which way to read it."""

    @property
    def order(self) -> str:
        return {True: " with the day first", False: " with the month first", None: ""}[
            self.day_first
        ]


def is_date(cell: str) -> bool:
    return is_day(cell) or _MONTH_OF_YEAR.fullmatch(cell.strip()) is not None


def are_months(cells: list[str]) -> bool:
    """Whether all cells are such as 01.2010, and not numbers that look so by chance."""
    months = set()
    for cell in map(str.strip, cells):
        if _MONTH_OF_YEAR.fullmatch(cell):
            months.add(cell.partition(".")[0])
        elif not is_gap_in_numbers(cell):
            return False
    return len(months) > 3 or any(month.startswith("0") for month in months)


def is_day(cell: str) -> bool:
    shapes = _YEAR_FIRST, _YEAR_LAST, _MONTH_NAMED, _COMPACT
    return any(shape.fullmatch(cell.strip()) for shape in shapes)


def read_dates(cells: list[str], day_first: bool | None) -> Dates:
    """Read in the order that the cells prove; failing that, in the order given."""
    distinct = dict.fromkeys(cells)
    year_last = {cell: m for cell in distinct if (m := _YEAR_LAST.fullmatch(cell.strip()))}
    days_first = sum(int(match[1]) > 12 for match in year_last.values())
    months_first = sum(int(match[3]) > 12 for match in year_last.values())
    if not year_last:
        day_first = None
    elif days_first or months_first:
        day_first = days_first >= months_first
    elif day_first is None and all(match[2] == "." for match in year_last.values()):
        day_first = True
    either_way = [cell for cell, match in year_last.items() if int(match[1]) != int(match[3])]
    doubtful = cells.index(either_way[0]) if either_way and day_first is None else None
    days = {cell: _days(cell.strip(), bool(day_first)) for cell in distinct}
    strays = {cell for cell, day in days.items() if math.isnan(day) and not is_gap_in_numbers(cell)}
    return Dates(
        np.fromiter(map(days.__getitem__, cells), np.float64, len(cells)),
        [row for row, cell in enumerate(cells) if cell in strays],
        day_first,
        doubtful,
    )


def _days(cell: str, day_first: bool) -> float:
    try:
        moment = _moment(cell, day_first)
        return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) / timedelta(days=1)
    except (ValueError, OverflowError):
        return math.nan


def _moment(cell: str, day_first: bool) -> datetime:
    if match := _YEAR_FIRST.fullmatch(cell):
        year, _, month, day, time = match.groups("")
    elif match := _YEAR_LAST.fullmatch(cell):
        month, _, day, year, time = match.groups("")
        month, day = (day, month) if day_first else (month, day)
        year = year if len(year) == 4 else str(datetime.strptime(year, "%y").year)
    elif _MONTH_NAMED.fullmatch(cell) or _COMPACT.fullmatch(cell):
        return _parse(cell)
    elif _MONTH_OF_YEAR.fullmatch(cell):
        return _parse(_first_of_month(cell))
    else:
        raise ValueError(cell)
    date = datetime(int(year), int(month), int(day))
    if _ISO_TIME.fullmatch(time):  # Far quicker than the general parser.
        return datetime.fromisoformat(date.date().isoformat() + time)
    return _parse(date.date().isoformat() + time)


def _first_of_month(cell: str) -> str:
    if year := re.search(_YEAR, cell):
        month = re.sub(r"^[Mm](?=\d)|\W", "", cell.replace(year[0], ""))
        return f"{year[0]}-{3 * int(month[1]) - 2 if month[0] in 'Qq' else month}-01"
    return f"{datetime.strptime(cell[-2:], '%y').year}-{cell[:-3]}-01"


def _parse(text: str) -> datetime:
    from dateutil import parser

    return parser.parse(text, default=datetime(1970, 1, 1))
