"""Orange's header of three rows: names, kinds and roles."""

import re

from ..table import Table
from .header import Row, is_blank

_NOT_CATEGORIES = {"", "c", "continuous", "numeric", "t", "time"}
_KINDS = _NOT_CATEGORIES | {"d", "discrete", "categorical", "s", "string", "text"}
_TARGET, _NO_FEATURE = {"class", "c"}, {"meta", "m", "ignore", "i", "weight", "w"}
_MOST_ROWS_ABOVE = 10


def take_orange_header(table: Table, head: list[tuple[int, Row]]) -> Row | None:
    """Move any kinds and roles from `head` to the table, and return the names above them."""
    full = [numbered for numbered in head if not is_blank(numbered[1])][:_MOST_ROWS_ABOVE]
    for (_, names), second, third in zip(full, full[1:], full[2:], strict=False):
        kinds = [cell.strip() for cell in second[1]]
        # A kind may also be a list of values.
        if not 1 < len(kinds) == len(names) or not all(k in _KINDS or " " in k for k in kinds):
            continue
        roles = [set(re.sub(r"\S+=(\\ |\S)*", "", cell).split()) for cell in third[1]]
        flags = set().union(*roles)
        has_roles = flags <= _TARGET | _NO_FEATURE and len(roles) <= len(names)
        has_blank = not all(roles) if has_roles else third[0] > second[0] + 1
        # Rows of data such as "c,d" and "m,i" would pass so far.
        is_likely = has_blank and names is full[0][1] and all(kinds) and set(kinds) & _KINDS
        if not (is_likely or (has_roles and "class" in flags)):
            continue
        head.remove(second)
        table.categorical = frozenset(i for i, k in enumerate(kinds) if k not in _NOT_CATEGORIES)
        if has_roles:
            head.remove(third)
            table.declare_roles(
                [index for index, role in enumerate(roles) if role & _TARGET],
                [index for index, role in enumerate(roles) if role & _NO_FEATURE],
            )
        return names
    return None
