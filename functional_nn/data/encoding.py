"""How a table's columns became features and classes. Model files store this."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..errors import InputError

Label = str | int | float | bool
MOST_DENSE_LEVELS = 1_000


@dataclass(frozen=True)
class NumberColumn:
    """`missing` has training's missing-value codes, and is None where no number is taken for one.

    A value outside `limits` is reported as wild.
    """

    name: str
    unit: str = ""
    missing: tuple[float, ...] | None = None
    limits: tuple[float, float] | None = None

    @property
    def features(self) -> tuple[str, ...]:
        return (self.name,)


@dataclass(frozen=True)
class DateColumn:
    """Dates as days since 1970. `day_first` is None where they were written year first."""

    name: str
    day_first: bool | None = None
    limits: tuple[float, float] | None = None

    @property
    def features(self) -> tuple[str, ...]:
        return (self.name,)


@dataclass(frozen=True)
class CategoryColumn:
    name: str
    levels: tuple[str, ...]

    @cached_property
    def features(self) -> tuple[str, ...]:
        return tuple(f"{self.name}={level}" for level in self.levels)


@dataclass(frozen=True)
class TextColumn:
    """A feature for each of training's `words`: 1 where the text has it."""

    name: str
    words: tuple[str, ...]

    @cached_property
    def features(self) -> tuple[str, ...]:
        return tuple(f"{word} ({self.name})" for word in self.words)


@dataclass(frozen=True, slots=True)
class SparseColumn:
    """Numbers that are mostly 0, and so are never centred."""

    name: str

    @property
    def features(self) -> tuple[str, ...]:
        return (self.name,)


EncodedColumn = NumberColumn | DateColumn | CategoryColumn | TextColumn | SparseColumn

_KINDS: dict[str, type] = {"number": NumberColumn, "date": DateColumn, "category": CategoryColumn}
_KINDS |= {"text": TextColumn, "sparse": SparseColumn}


def is_mostly_zero(column: EncodedColumn) -> bool:
    """Whether its features are kept sparse."""
    return isinstance(column, TextColumn | SparseColumn) or len(column.features) > MOST_DENSE_LEVELS


@dataclass(frozen=True)
class Encoding:
    """Everything needed to read new rows as the training table was read.

    Args:
        columns: the columns in use, in the order of their features.
        names: all the table's columns, to match rows that come without a header.
        named: whether the names came from the table.
        target: the column of labels.
        labels: the target's values, sorted; none in a regression.
        positive: the label that stands against the rest, if one does.
        separator: the character between the training file's cells, if it was text.
        decimal: its decimal mark, if it showed one.
        amount: how the target's numbers are read, in a regression.
        shape: one example's shape; by default `(features,)`.
        as_ids: whether the features are token ids, which are never scaled.

    Example:
        >>> encoding = fnn.data.load(([[1.5, "bus"], [0.5, "car"]], [0, 1])).encoding
        >>> encoding.features
        ('x1', 'x2=bus', 'x2=car')
    """

    columns: tuple[EncodedColumn, ...]
    names: tuple[str, ...]
    named: bool
    target: str
    labels: tuple[Label, ...]
    positive: Label | None = None
    separator: str | None = None
    decimal: str | None = None
    amount: NumberColumn | None = None
    shape: tuple[int, ...] = ()
    as_ids: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", self.shape or (len(self.features),))

    @property
    def task(self) -> str:
        return "classification" if self.amount is None else "regression"

    @cached_property
    def features(self) -> tuple[str, ...]:
        return tuple(feature for column in self.columns for feature in column.features)

    @property
    def is_sparse(self) -> bool:
        """Whether the features come as a SciPy CSR array."""
        return any(map(is_mostly_zero, self.columns))

    @property
    def numeric(self) -> np.ndarray:
        """Which features are numbers to standardise: not one-hot, words or sparse."""
        flags = [isinstance(column, NumberColumn | DateColumn) for column in self.columns]
        return np.repeat(np.array(flags, bool), [len(column.features) for column in self.columns])

    @property
    def limits(self) -> np.ndarray:
        """Each feature's lower limit, and its upper one, as two rows."""
        pairs = [getattr(column, "limits", None) or (-np.inf, np.inf) for column in self.columns]
        return np.repeat(pairs, [len(column.features) for column in self.columns], axis=0).T

    def with_limits(self, low: np.ndarray, high: np.ndarray) -> Self:
        """The same, with these limits for each feature."""
        columns, feature = [], 0
        for column in self.columns:
            if isinstance(column, NumberColumn | DateColumn) and np.isfinite(high[feature]):
                column = replace(column, limits=(float(low[feature]), float(high[feature])))
            columns.append(column)
            feature += len(column.features)
        return replace(self, columns=tuple(columns))

    @property
    def classes(self) -> tuple[Label, ...]:
        """The label that each class number stands for."""
        if self.positive is None:
            return self.labels
        rest = [label for label in self.labels if label != self.positive]
        return (rest[0] if len(rest) == 1 else f"not {self.positive}", self.positive)

    def to_json(self) -> dict[str, Any]:
        kinds = {column_type: kind for kind, column_type in _KINDS.items()}
        columns = [{"kind": kinds[type(column)], **_plain(column)} for column in self.columns]
        return _plain(self) | {"columns": columns, "amount": self.amount and _plain(self.amount)}

    @classmethod
    def from_json(cls, stored: Any) -> Self:
        """The inverse of `to_json`. Raises `InputError` for anything that it could not give."""
        values = _checked(cls, stored)
        if values["amount"] is not None:
            values["amount"] = NumberColumn(**_checked(NumberColumn, values["amount"]))
        values["columns"] = tuple(map(_column, values["columns"]))
        encoding = cls(**values)
        used = [encoding.target, *(column.name for column in encoding.columns)]
        _require(len(set(used) & set(encoding.names)) == len(used), "names")
        _require(encoding.positive in (None, *encoding.labels), "positive")
        _require(bool(encoding.labels) == (encoding.amount is None), "labels")
        _require(math.prod(encoding.shape) == len(encoding.features), "shape")
        return encoding


def _plain(value: Any) -> dict[str, Any]:
    items = ((field.name, getattr(value, field.name)) for field in fields(value))
    return {k: list(v) if isinstance(v, tuple) else v for k, v in items}


def _distinct_list_of(kind: Any, value: Any) -> bool:
    return (
        isinstance(value, list)
        and all(isinstance(item, kind) for item in value)
        and 0 < len(value) == len(set(value))
    )


def _are_limits(value: Any) -> bool:
    return _distinct_list_of(int | float, value) and len(value) == 2 and value[0] < value[1]


_IS_VALID = {
    "columns": lambda value: isinstance(value, list) and len(value) > 0,
    "names": lambda value: _distinct_list_of(str, value),
    "named": lambda value: isinstance(value, bool),
    "target": lambda value: isinstance(value, str),
    "labels": lambda value: value == [] or (_distinct_list_of(Label, value) and len(value) > 1),
    "positive": lambda value: isinstance(value, Label | None),
    "separator": lambda value: isinstance(value, str | None),
    "decimal": lambda value: value in (None, ".", ","),
    "amount": lambda value: isinstance(value, dict | None),
    "shape": lambda value: isinstance(value, list) and all(type(n) is int and n > 0 for n in value),
    "as_ids": lambda value: isinstance(value, bool),
    "name": lambda value: isinstance(value, str),
    "unit": lambda value: isinstance(value, str),
    "missing": lambda value: value in (None, []) or _distinct_list_of(int | float, value),
    "limits": lambda value: value is None or _are_limits(value),
    "day_first": lambda value: isinstance(value, bool | None),
    "words": lambda value: _distinct_list_of(str, value),
    "levels": lambda value: _distinct_list_of(str, value),
}


def _column(stored: Any) -> EncodedColumn:
    _require(isinstance(stored, dict) and stored.get("kind") in tuple(_KINDS), "kind")
    column_type = _KINDS[stored["kind"]]
    # Version 1 of the model file has neither key.
    return column_type(**_checked(column_type, {"missing": None, "limits": None} | stored))


def _checked(record: type, stored: Any) -> dict[str, Any]:
    """The fields of `record` out of a JSON object."""
    values = {}
    for name in (field.name for field in fields(record)):
        _require(isinstance(stored, dict) and name in stored, name)
        _require(_IS_VALID[name](stored[name]), name)
        values[name] = tuple(stored[name]) if isinstance(stored[name], list) else stored[name]
    return values


def _require(holds: bool, field: str) -> None:
    if not holds:
        raise InputError(
            f"The model's encoding is damaged: {field!r} is missing or invalid. "
            "Copy or train the model again."
        )
