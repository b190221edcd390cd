"""The one error that bad input raises."""

import difflib
import math
import numbers
import operator
from collections.abc import Iterable, Sequence
from typing import Any

_MOST_LISTED = 30


class InputError(ValueError):
    """Input that cannot be used. The message gives the cause and the remedy.

    Example:
        >>> fnn.mlp(0)
        Traceback (most recent call last):
        functional_nn.errors.InputError: A layer's width must be a whole number of at least 1, ...
    """


class DamagedFile(InputError):
    """A file of ours that is cut off or altered, and so can only be made again."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one suggested."""
    names = list(known)
    by_folded = {other.casefold(): other for other in names}
    # A setting is also known by its last part: "b1" for "optimizer.b1".
    by_folded = {other.rpartition(".")[2]: by_folded[other] for other in by_folded} | by_folded
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    hint = f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
    listed = ", ".join(names[:_MOST_LISTED]) + (", ..." if len(names) > _MOST_LISTED else "")
    return InputError(f"There is no {kind} {name!r}.{hint} Choose from: {listed}.")


def in_words(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def require_count(name: str, value: Any, least: int = 1) -> None:
    """Refuse anything but a whole number of at least `least`."""
    try:
        enough = operator.index(value) >= least
    except TypeError:
        enough = False
    if not enough:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def require_positive(name: str, value: object, *, or_zero: bool = False) -> None:
    """Refuse a number out of range. A traced setting has no value yet, and passes."""
    if isinstance(value, numbers.Real) and not (float(value) > 0 or (or_zero and value == 0)):
        raise InputError(f"{name} must be {'at least' if or_zero else 'above'} 0, not {value}.")


def require_fraction(name: str, value: object) -> None:
    if isinstance(value, numbers.Real) and not 0 <= float(value) < 1:
        raise InputError(f"{name} must be at least 0 and below 1, not {value}.")


def require_shape(name: str, shape: Sequence[int], wanted: Sequence[int]) -> None:
    """JAX would broadcast another shape in silence."""
    if tuple(shape) != tuple(wanted):
        raise InputError(f"{name} must have the shape {tuple(wanted)}, not {tuple(shape)}.")


def is_amount(value: Any) -> bool:
    """Whether this is one finite number that is not negative."""
    try:
        return 0 <= float(value) < math.inf and not isinstance(value, str)
    except (TypeError, ValueError):
        return False


def numbers_in(name: str, typed: str, kind: type) -> list[Any]:
    """Numbers typed between commas."""
    try:
        return [kind(part) for part in typed.split(",")]
    except ValueError:
        what = "whole numbers" if kind is int else "numbers"
        raise InputError(f"{name} takes {what} between commas, not {typed!r}.") from None
