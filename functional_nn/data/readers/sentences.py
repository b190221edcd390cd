"""A text on each line, for a model that reads nothing but one column of text."""

import re
from collections.abc import Iterable

import numpy as np

from ..spelling import name_key, value_key
from ..table import Table, Text
from .header import Expected


def are_sentences(head: list[str], expected: Expected) -> bool:
    """Commas prove no table here: it takes a known name, or a label or a tab on every line."""
    lines = [line for line in head if line.strip()]
    if not (expected.lone_text and lines) or all("\t" in line for line in lines):
        return False
    rows = [[cell.strip('"') for cell in re.split(r"[,;\t|]", line.strip())] for line in lines]
    has_labels = all(row[1:] and expected.value_keys & {*map(value_key, row)} for row in rows)
    # A header may stand under a title or two.
    names = (name_key(cell) for row in rows[:5] for cell in row)
    return not has_labels and name_key(expected.lone_text) not in names


def read_sentences(lines: Iterable[str], source: str, column: str) -> Table:
    texts = {number: line.strip() for number, line in enumerate(lines, 1) if line.strip()}
    cells, numbers = Text(list(texts.values())), np.array(list(texts))
    notice = f"Every line was read as a text, the first too, as none names the column {column!r}."
    return Table(source, [column], [cells], numbers, "line", is_matrix=True, notices=[notice])
