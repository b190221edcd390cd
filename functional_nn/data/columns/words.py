"""Free text as word features: 1 for each word that a cell has.

There is no idf, least count or norm of a row. Each would be measured on every fold's rows, so a
word in a test row would change what is learned from the others.
"""

import functools
import re
import unicodedata
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from ...sparse.matrices import Matrix
from ..sampling import evenly
from ..spelling import fold
from .categories import Categories

FREE_TEXT = "free text"

# Thai, Lao, Tibetan, Burmese, Khmer, kana and Chinese characters, all written without spaces.
_UNSPACED = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff"
_UNSPACED += "\U00020000-\U0003ffff"
_EMOJI = "\u2600-\u27bf\U0001f300-\U0001faff"
_MOST_WORDS_OF_NAME = 3
_MOST_CATEGORIES = 20
_CELLS_JUDGED = 200


class Words(NamedTuple):
    words: tuple[str, ...]
    present: Matrix  # a row for each cell, and a column for each word


@functools.cache
def _pattern() -> re.Pattern[str]:
    """Python's \\w leaves out combining marks, and would cut a Hindi word at each vowel."""
    marks = "".join(c for c in map(chr, range(0x3000)) if unicodedata.category(c)[0] == "M")
    word = f"[^\\W_{_UNSPACED}](?:[^\\W_{_UNSPACED}]|[{marks}])*"
    return re.compile(f"([{_UNSPACED}]+)|({word}(?:'{word})*|[{_EMOJI}])")


def words_in(text: str) -> list[str]:
    """Where no spaces mark the words, each character and each pair of neighbours stands for one."""
    found: list[str] = []
    for run, word in _pattern().findall(fold(text).replace("\u2019", "'")):
        found += [*run, *map("".join, pairwise(run))] if run else [word]
    return found


def is_prose(column: object, is_left_out: bool) -> bool:
    """Whether it holds sentences, and not names, nor so few that they serve as categories."""
    levels = column.levels if isinstance(column, Categories) else []
    sample = [levels[k] for k in evenly(len(levels), _CELLS_JUDGED)]
    # Without spaces, a word has about two characters.
    counts = [text.count(" ") + 1 + len(re.findall(f"[{_UNSPACED}]", text)) / 2 for text in sample]
    is_varied = len(levels) > (1 if is_left_out else _MOST_CATEGORIES)
    return is_varied and sum(counts) > _MOST_WORDS_OF_NAME * len(sample)


def read_words(column: Categories, known: Sequence[str] | None = None) -> Words:
    """Which words each cell has: of those `known`, or else of all in the column."""
    from scipy.sparse import csr_array

    texts = [set(words_in(text)) for text in [*column.levels, ""]]  # A gap's code is -1.
    words = tuple(sorted(set().union(*texts)) if known is None else known)
    place = {word: number for number, word in enumerate(words)}
    rows = [sorted(place[word] for word in text if word in place) for text in texts]
    cells, ends = np.fromiter(chain(*rows), np.int32), np.cumsum([0, *map(len, rows)])
    of_levels = csr_array((np.ones(len(cells)), cells, ends), shape=(len(rows), len(words)))
    return Words(words, of_levels[column.codes])
