"""LIBSVM files: a label, then index:value for each feature that is not zero."""

import io
import re
from collections.abc import Iterable, Iterator

import numpy as np

from ...errors import InputError
from ...sparse.matrices import check_sparse_shape
from ..table import Table
from .arrays import read_x, with_labels

_VALUE = r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?"
_LINE = re.compile(rf"\s*{_VALUE}(?:\s+qid:\d+)?(?:\s+\d+:{_VALUE})*\s*")
_MULTI_LABEL = re.compile(rf"\s*(?:\d+(?:,\d+)+|\d+:{_VALUE})(?:\s+\d+:{_VALUE})*\s*")


def is_libsvm(lines: list[str]) -> bool:
    """Judged by the first rows. A table with a header, or "1 12:30 4", is not one."""
    rows = [row for line in lines if (row := line.partition("#")[0].strip())]
    # A row of zeros is its label alone, which says nothing of the format.
    telling = [row for row in rows if not re.fullmatch(rf"{_VALUE}|[\d,]+", row)][:3]
    is_labelled = any(re.match(r"[^\s:]+\s", row) for row in rows)  # Unlike times of day.
    are_valid = all(_LINE.fullmatch(row) or _MULTI_LABEL.fullmatch(row) for row in telling)
    return bool(telling) and is_labelled and are_valid


def read_libsvm(lines: Iterable[str], source: str) -> Table:
    """Feature 7 is named x7, whether the file counts from 0 or from 1."""
    from sklearn.datasets import load_svmlight_file

    content = io.BytesIO()
    content.writelines(line.rstrip("\r\n").encode() + b"\n" for line in lines)
    check_sparse_shape(source, filled=content.getvalue().count(b":"))
    content.seek(0)
    try:
        x, y = load_svmlight_file(content, zero_based=True)
    except (ValueError, OverflowError) as error:
        faulty = ((f", line {n}", r) for n, r in _rows(content) if not _LINE.fullmatch(r))
        line, row = next(faulty, ("", ""))
        if _MULTI_LABEL.fullmatch(row):
            raise InputError(
                f"{source}{line} has several labels or none, as in a multi-label file. Each row "
                "takes one label: keep one, or write a file of 1 and 0 for each label."
            ) from None
        raise InputError(
            f"{source}{line} is not valid LIBSVM ({error}). Write each line as "
            "label index:value ..., with indices that rise and stay within the limit on columns."
        ) from None
    first = 0 if 0 in x.indices else 1
    check_sparse_shape(source, columns=x.shape[1] - first)
    table = read_x(x[:, first:], source)
    table.names = [f"x{index}" for index in range(first, x.shape[1])]
    table.is_sparse = True
    table.row_numbers, table.row_noun = np.array([number for number, _ in _rows(content)]), "line"
    return with_labels(table, y, "label")


def _rows(content: io.BytesIO) -> Iterator[tuple[int, str]]:
    """Each line that is neither empty nor a comment, with its number."""
    content.seek(0)
    rows = enumerate((line.decode().partition("#")[0] for line in content), 1)
    return ((number, row) for number, row in rows if row.strip())
