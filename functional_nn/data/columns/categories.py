"""A column as a few distinct values."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from ..spelling import fold, is_gap, tidy, value_key

_MOST_SLIPPED_LETTERS, _RECURS = 5, 3


@dataclass
class Categories:
    """`codes` index `levels`, and are -1 for a gap."""

    codes: np.ndarray
    levels: list[str]
    merged: list[tuple[str, str]]
    """Each other spelling, with the level that it was taken for."""


def read_categories(
    cells: list[str], values: Iterable[str] = (), as_written: bool = False
) -> Categories:
    """Spellings of one value share a level, named by the commonest, unless they stay `as_written`.

    `values` are never gaps.
    """
    counts, meant = Counter(cells), set(map(fold, values))
    filled = [cell for cell, _ in counts.most_common() if not is_gap(cell) or fold(cell) in meant]
    keys = {cell: value_key(cell) for cell in filled}
    if as_written or _spelling_matters(keys, counts):
        keys = {cell: tidy(cell) for cell in filled}
    levels: dict[str, str] = {}
    for cell, key in keys.items():
        levels.setdefault(key, tidy(cell))
    in_order = sorted(levels, key=lambda key: (value_key(key), key))
    order = {key: code for code, key in enumerate(in_order)}
    codes = {cell: order[keys[cell]] if cell in keys else -1 for cell in counts}
    return Categories(
        np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells)),
        [levels[key] for key in order],
        [(tidy(cell), levels[key]) for cell, key in keys.items() if tidy(cell) != levels[key]],
    )


def _spelling_matters(keys: dict[str, str], counts: Counter[str]) -> bool:
    """Whether a column has spellings that no habit of typing explains, as it does Yes and YES."""
    spellings = defaultdict[str, Counter[str]](Counter)
    for cell, key in keys.items() if len(set(keys.values())) < len(keys) else ():
        spellings[key][tidy(cell)] += counts[cell]
    twins = {key: spelt for key, spelt in spellings.items() if len(spelt) > 1}
    is_alphabet = sum(len(key) == 1 and key.isalpha() for key in twins) > _MOST_SLIPPED_LETTERS
    recurring = [[s for s in spelt if spelt[s] >= _RECURS] for spelt in twins.values()]
    pairs = [pair for spelt in recurring for pair in permutations(spelt[:10], 2)]
    # Section 1.10 is not section 1.1, and the vowel of hId is not that of hid.
    has_sections = any(b == f"{a}0" and re.fullmatch(r"[1-9]\d*\.[1-9]", a) for a, b in pairs)
    inner_capitals = sum(a.islower() and b[0].islower() and not b.islower() for a, b in pairs)
    return is_alphabet or has_sections or inner_capitals > 1


def match_levels(found: list[str], known: list[str]) -> list[int]:
    """Where each of `found` is among `known`, or -1. Spelling counts if it tells those apart."""
    key = value_key if len(set(map(value_key, known))) == len(known) else tidy
    positions = {key(level): position for position, level in enumerate(known)}
    return [positions.get(key(level), -1) for level in found]
