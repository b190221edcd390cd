"""The ways to overrule a guess about a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

import numpy as np

from ..errors import InputError, numbers_in, unknown

ColumnName = str | int
TASKS = ("classification", "regression")
_SOME_ENCODINGS = ("utf-8", "utf-16", "cp1250", "cp1251", "cp1252", "gbk", "shift_jis", "big5")
_KINDS: dict[str, tuple[Any, str]] = {
    "header": (bool | np.bool_, "true or false"),
    "day_first": (bool | np.bool_, "true or false"),
    "separator": (str, "one character in quotes, or tab or space"),
}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. A column is given by its name, or by its position from 1.

    Several go in a list, or in one string between commas.

    Args:
        target: the column of labels; by default the last.
        header: whether the table starts with column names.
        sheet: the sheet of a workbook, by name or position.
        drop: columns to leave out.
        keep: columns to use as they are, although they look like identifiers, groups, free text,
            constants or the target, or hold what looks like a missing-value code. Spellings such
            as "Co" and "CO" then stay apart, and for the target, labels such as "NA" are classes.
        categorical: columns whose values are categories, whatever they look like.
        text: columns of free text, whose words become features. By default free text is used
            where it tells more about the target than the other columns do.
        separator: the character between cells, or "tab" or "space".
        decimal: the decimal mark, "." or ",", where a number such as 1,234 leaves it open.
        day_first: whether 01/02/2024 is 1 February.
        skip_rows: rows to leave out, numbered as messages number them: in a text file, by line.
        groups: the column that says who or what each row measures, or an array with a value for
            each row. By default such a column is looked for.
        task: "classification" or "regression": whether the target holds classes or amounts. By
            default its values decide.
        encoding: of a text file, such as "shift_jis". By default it is guessed.
        unlabelled: the target's values that mean "no label", such as "None".

    Example:
        >>> fnn.data.ReadOptions(target="repaid", drop="id").columns
        ('repaid', 'id')
    """

    target: ColumnName | None = None
    header: bool | None = None
    sheet: str | int | None = None
    drop: Sequence[ColumnName] = ()
    keep: Sequence[ColumnName] = ()
    categorical: Sequence[ColumnName] = ()
    separator: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    skip_rows: Sequence[int] = ()
    groups: Any = None
    task: str | None = None
    encoding: str | None = None
    unlabelled: Sequence[str | int] = ()
    text: Sequence[ColumnName] = ()

    def __post_init__(self) -> None:
        for name, (kind, words) in _KINDS.items():
            if not isinstance(getattr(self, name), kind | None):
                raise InputError(f"{name} takes {words}, not {getattr(self, name)!r}.")
        if isinstance(self.skip_rows, str):
            object.__setattr__(self, "skip_rows", numbers_in("skip_rows", self.skip_rows, int))
        for name in ("drop", "keep", "categorical", "text", "skip_rows", "unlabelled"):
            given = () if getattr(self, name) is None else getattr(self, name)
            is_one = isinstance(given, str) or not isinstance(given, Iterable)
            object.__setattr__(self, name, (given,) if is_one else tuple(given))
        if not all(isinstance(row, Integral) and row > 0 for row in self.skip_rows):
            raise InputError(f"Rows to skip are whole numbers from 1, not {self.skip_rows}.")
        if self.task not in (None, *TASKS):
            raise unknown("task", str(self.task), TASKS)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark is '.' or ',', not {self.decimal!r}.")
        try:
            "a".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, TypeError, ValueError):
            raise unknown("encoding", str(self.encoding), _SOME_ENCODINGS) from None
        if self.separator is not None:
            character = {"tab": "\t", "\\t": "\t", "space": " "}.get(self.separator, self.separator)
            if len(character) != 1 or character in '"\r\n':
                raise InputError(
                    f"{self.separator!r} cannot separate cells. Give one character, tab or space."
                )
            object.__setattr__(self, "separator", character)

    @property
    def columns(self) -> tuple[ColumnName, ...]:
        """Every column that the options mention."""
        single = [column for column in (self.target, self.group_column) if column is not None]
        several = (*self.drop, *self.keep, *self.categorical, *self.text)
        parts = [part for name in several if "," in str(name) for part in between_commas(name)]
        return (*single, *several, *parts)

    @property
    def group_column(self) -> Any:
        """`groups`, if it is a column's name or position."""
        return self.groups if isinstance(self.groups, str | Integral) else None

    @property
    def given(self) -> list[str]:
        """The names of the options that are not at their defaults."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return [
            name
            for name, value in values.items()
            if value is not None and not (isinstance(value, tuple) and not value)
        ]


def between_commas(names: ColumnName) -> list[str]:
    return [name.strip() for name in str(names).split(",") if name.strip()]


def remedy(option: str, value: str | int) -> str:
    """An option as both the command and Python spell it."""
    typed = f'"{value}"' if isinstance(value, str) and not value.isidentifier() else value
    return f"--{option.replace('_', '-')} {typed} ({option}={value!r} in Python)"
