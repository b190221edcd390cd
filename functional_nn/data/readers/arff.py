"""ARFF, as Weka, OpenML and KEEL write it. liac-arff reads it, once it is in the plainest form."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain, takewhile

import numpy as np

from ...errors import InputError
from ..limits import check_shape
from ..spelling import quoted
from ..table import Table, Text
from .sparse_columns import GrowingMatrix, fill_from

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_VALUE = rf"""(?:{_QUOTED}|[^\s,'"{{}}]+)"""
# Weka starts a comment at any % outside quotes. Other writers leave a value such as 10% bare.
_COMMENT = re.compile(rf"({_QUOTED}|\d%(?=\s*(?:[,}}]|$)))|%.*")
_SEPARATOR = re.compile(rf"({_QUOTED})|\s*,\s*|\s+")
_ATTRIBUTE = re.compile(
    rf"""@attribute\s+(?P<name>{_QUOTED}|[^\s{{]+)\s*(?:(?P<number>numeric|real|integer)\s*(\[.*\])?
    | (?P<levels>\{{\s*{_VALUE}(?:(?:\s*,\s*{_VALUE})*|(?:\s+{_VALUE})+)\s*\}})
    | string | date\s*(?P<format>.*))""",
    re.IGNORECASE | re.VERBOSE,
)
_ROLE = re.compile(r"@(in|out)puts?\s+(.*)", re.IGNORECASE)
_WEIGHT = re.compile(r"(?<=.),?\s*\{\s*[\d.eE+-]+\s*\}$")
_FAULTS = {
    "BadNominalValue": "has a value that its @attribute line does not list",
    "BadNumericalValue": "has text where its @attribute line declares a number",
}
_JAVA_DATE = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"}
_JAVA_DATE |= {"dd": "%d", "d": "%d", "DDD": "%j", "EEEE": "%A", "EEE": "%a", "a": "%p"}
_JAVA_DATE |= {"HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "m": "%M", "ss": "%S"}
_JAVA_DATE |= {"s": "%S", "SSS": "%f", "XXX": "%z", "X": "%z", "Z": "%z", "zzz": "%Z", "z": "%Z"}
_JAVA_FIELD = re.compile(r"'([^']*)'|([a-zA-Z])\2*")


def is_arff(lines: list[str]) -> bool:
    first = next((line for _, line in _statements(lines)), "")
    return re.match(r"@(relation|attribute)\s", first, re.IGNORECASE) is not None


def read_arff(lines: Iterable[str], source: str, most_rows: int) -> Table:
    import arff

    table = Table(source, [], [], np.empty(0), "line", is_text=True)
    statements = _statements(lines)
    head = list(takewhile(lambda line: line[1].lower() != "@data", statements))
    declared = _declare(table, head)
    if (first := next(statements, None)) is None:
        raise InputError(f"{source} has no rows after a line @data. Check that it is whole.")
    table.is_matrix = is_sparse = first[1].startswith("{")
    most_rows -= first[0] - 1
    x = (
        GrowingMatrix(source, len(declared))
        if is_sparse
        else _room(source, most_rows, len(declared))
    )
    kinds = [_plain_kind(column) for column in declared]
    plain = ["@relation r", *(f"@attribute a{i} {kind}" for i, kind in enumerate(kinds)), "@data"]
    # Text is numbered as it comes, as the library numbers nominal values.
    texts = {index: {"": 0} for index, kind in enumerate(kinds) if kind == "string"}
    numbers: list[int] = []
    rows = _plain_rows(table, chain([first], statements), numbers)
    try:
        read = arff.load(chain(plain, rows), True, arff.LOD_GEN if is_sparse else arff.DENSE_GEN)
        for count, row in enumerate(read["data"]):
            for index, known in texts.items():
                if not is_sparse or index in row:
                    row[index] = known.setdefault(row[index] or "", len(known))
            x[count] = row
    except (arff.ArffException, ValueError) as error:
        why = _FAULTS.get(type(error).__name__, "does not have one value for each @attribute")
        raise InputError(
            f"{source}, line {numbers[-1] if numbers else first[0]} {why}. Correct or delete it: a "
            "gap is written ?, and text with spaces or commas goes in quotes."
        ) from None
    table.row_numbers = np.array(numbers)
    if isinstance(x, GrowingMatrix):
        fill_from(table, x.whole())
    else:
        table.columns = list(x[: len(numbers)].T)
    coded = {
        index: texts.get(index, read["attributes"][index][1])
        for index, column in enumerate(declared)
        # Weka declares whether a word occurs as {0,1}, and such a column can stay sparse.
        if not column["number"]
        and (table.matrix is None or read["attributes"][index][1] != ["0", "1"])
    }
    check_shape(f"{source}, in its nominal columns,", len(numbers), len(coded))
    for index, levels in coded.items():
        column, values = declared[index], table.peek(index)
        spelt = np.array([*(_iso(level or "", column["format"]) for level in levels), ""], object)
        table.columns[index] = Text(spelt[np.nan_to_num(values, nan=-1).astype(int)].tolist())
    return table


def _plain_kind(column: re.Match[str]) -> str:
    if column["levels"]:
        return "{" + ",".join(re.findall(_VALUE, column["levels"])) + "}"
    return "real" if column["number"] else "string"


def _room(source: str, rows: int, columns: int) -> np.ndarray:
    check_shape(source, rows, columns)
    return np.zeros((rows + 1, columns), order="F")


def _statements(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, 1):
        if line := (_COMMENT.sub(r"\1", line) if "%" in line else line).strip():
            yield number, line


def _declare(table: Table, head: list[tuple[int, str]]) -> list[re.Match[str]]:
    """Give the table its names, kinds and KEEL's roles, and return the attributes."""
    declared, roles = [], {}
    for number, line in head:
        if attribute := _ATTRIBUTE.fullmatch(line):
            declared.append(attribute)
        elif role := _ROLE.fullmatch(line):
            roles[role[1].lower()] = [_unquoted(name) for name in re.findall(_VALUE, role[2])]
        elif not line.lower().startswith("@relation"):
            raise InputError(
                f"{table.source}, line {number}: cannot read {quoted([line])}. Before @data, write "
                "@attribute, a name, and numeric, string, date or {a,'b c'}."
            )
    table.name_columns([_unquoted(column["name"]) for column in declared])
    table.categorical = frozenset(
        i for i, column in enumerate(declared) if not column["number"] and column["format"] is None
    )
    inputs = set(map(table.index, roles.get("in", ()))) or range(len(declared))
    others = [index for index in range(len(declared)) if index not in inputs]
    table.declare_roles(list(map(table.index, roles.get("out", ()))), others)
    return declared


def _unquoted(name: str) -> str:
    return re.sub(r"\\(.)", r"\1", name[1:-1]) if name[0] in "'\"" else name


def _plain_rows(table: Table, rows: Iterable[tuple[int, str]], numbers: list[int]) -> Iterator[str]:
    """With commas for white space, and no weights or KEEL's gaps. `numbers` gets their lines."""
    weighted = 0
    for number, row in rows:
        numbers.append(number)
        if row.endswith("}") and (weight := _WEIGHT.search(row)):
            row, weighted = row[: weight.start()], weighted + 1
        row = row.replace("<null>", "?")
        is_plain = row.startswith("{") or not re.search(r"[^,]\s", row)
        yield row if is_plain else _SEPARATOR.sub(lambda match: match[1] or ",", row)
    if weighted:
        table.notices.append(f"The weights on {weighted:,} of the rows are not used.")


def _iso(cell: str, java_format: str | None) -> str:
    """A date in a format that is not known here is left to be read as any other."""
    if not java_format:
        return cell
    pattern = _JAVA_FIELD.sub(lambda m: m[1] or _JAVA_DATE.get(m[0], m[0]), _unquoted(java_format))
    try:
        return datetime.strptime(cell, pattern).isoformat()
    except ValueError:
        return cell
