"""The column that says when each row was measured."""

import re

import numpy as np

from ..sampling import sample_rows
from ..spelling import words
from .dates import Dates
from .numerals import CLOCK, Numbers
from .parsing import Parsed, as_numbers

# Only its name tells a time from another number. "Reaction time" is a measurement.
_TIME_NAME = re.compile(
    r"(.* )?(timestamp|datetime|date)( .*)?|t|year|quarter|month|week|day|period|frame|elapsed"
    r"|(unix |epoch |elapsed )?time( ?(s|sec|seconds|ms|us|ns|min|h|utc|step|stamp|index))?"
)
_PARTS_OF_YEAR = ("quarter", "month", "week", "day", "hour")


def is_named_as_time(name: str) -> bool:
    return _TIME_NAME.fullmatch(words(name)) is not None


def find_times(
    names: list[str], columns: dict[int, Parsed]
) -> tuple[np.ndarray | None, str | None]:
    """The finest column of dates; or else years with their parts, or numbers named as a time."""
    found, by_name = [], {}
    for index, column in columns.items():
        if is_numbers := isinstance(column, Numbers) and column.unit != CLOCK:
            by_name[words(names[index])] = index
        if isinstance(column, Dates) or (is_numbers and is_named_as_time(names[index])):
            sample = (values := as_numbers(column))[sample_rows(len(values))]
            if np.isnan(sample).mean() < 0.5 and (distinct := len(np.unique(sample))) > 1:
                found.append((not is_numbers, by_name.get("year") == index, distinct, index))
    if not found:
        return None, None
    _, is_year, _, index = max(found)
    times = as_numbers(columns[index])
    for place, part in enumerate(filter(by_name.__contains__, _PARTS_OF_YEAR * is_year), 1):
        times = times + np.nan_to_num(as_numbers(columns[by_name[part]])) / 1000**place
    return times, names[index]
