"""A script that repeats one racer's run, with every change that was made on the way."""

import inspect
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files
from typing import Any

import jax
import jinja2
import numpy as np

from .. import losses, rules
from ..comparison.listing import loss_of
from .order import rows_between
from .points import Points
from .race import Conditions, Race, mask_of


def script_of(race: Race, racer: int) -> str:
    method, stretches = race.methods[racer], race.now.stretches
    first = stretches[0].conditions if stretches else race.conditions
    points, definitions = first.points, list[str]()
    template = files(__package__).joinpath("assets", "script.py.jinja").read_text("utf-8")
    return jinja2.Template(template, trim_blocks=True, keep_trailing_newline=True).render(
        settings=race.settings,
        widths=race.widths,
        rule=_expression(method.rule, rules, definitions),
        loss=_expression(loss_of(method, not points.classes), losses, definitions),
        definitions=definitions,
        order=inspect.getsource(rows_between),
        points=points,
        rows="\n".join(" ".join(map(repr, row)) for row in _rows(points).tolist()),
        weights=jax.tree.map(np.ndarray.tolist, race.first_weights[::2]),
        rate=first.rates[racer],
        frozen=_flags(first),
        steps=list(_steps(race, racer, first)),
    )


def _expression(value: Any, module: Any, definitions: list[str]) -> str:
    """How the script spells a rule or a loss. The source of a user's own joins the definitions."""
    owner = value if inspect.isroutine(value) else type(value)
    name = owner.__name__
    spelled = name if owner is value else repr(value)
    if getattr(module, name, None) is owner:
        return f"fnn.{module.__name__.rpartition('.')[2]}.{spelled}"
    with suppress(OSError, TypeError):
        if name.isidentifier():
            definitions.append(textwrap.dedent(inspect.getsource(owner)))
            return spelled
    return "...  # Its source could not be found, so put your own here."


def _rows(points: Points) -> np.ndarray:
    return np.column_stack([points.x, points.y])[points.training]


def _flags(conditions: Conditions) -> tuple[bool, ...]:
    return tuple(map(bool, mask_of(conditions.frozen)))


def _steps(race: Race, racer: int, before: Conditions) -> Iterator[str]:
    for _, last, now in race.now.stretches:
        if now.points is not before.points:
            yield from _edits(_rows(before.points).tolist(), _rows(now.points).tolist())
        if now.rates[racer] != before.rates[racer]:
            yield f"rate = {now.rates[racer]!r}"
        if now.frozen != before.frozen:
            yield f"frozen = {_flags(now)}"
        yield f"state = train(state, until={last})"
        before = now


def _edits(old: list[Any], new: list[Any]) -> Iterator[str]:
    """An assignment to the slice between the rows that both lists begin and end with."""
    first, last = 0, 0
    while first < min(len(old), len(new)) and old[first] == new[first]:
        first += 1
    while first + last < min(len(old), len(new)) and old[-1 - last] == new[-1 - last]:
        last += 1
    if old != new:
        yield f"rows[{first}:{len(old) - last}] = {new[first : len(new) - last]}"
