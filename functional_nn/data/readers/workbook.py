"""Spreadsheets: xlsx, xls and ods."""

import re
import zipfile
from contextlib import suppress
from typing import IO, Any

from ...errors import InputError, unknown
from ..limits import check_shape
from ..options import ReadOptions
from ..spelling import fold, quoted
from ..table import Table, cell_text
from .gathering import tabulate
from .header import Expected

_EXTENT = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')


def read_workbook(
    stream: IO[bytes], source: str, options: ReadOptions, expected: Expected
) -> Table:
    """The sheet that was asked for, or else the visible one with the most cells."""
    from python_calamine import (
        CalamineError,
        CalamineWorkbook,
        MergedCellsNotSupported,
        SheetVisibleEnum,
    )

    try:
        book = CalamineWorkbook.from_filelike(stream)
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        names = shown or book.sheet_names
        if options.sheet is not None:
            names = [_named(book, options.sheet)]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=True) for name in names]
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        check_shape(source, sheet.total_height, sheet.total_width)
        cells = sheet.to_python(skip_empty_area=False)
        with suppress(MergedCellsNotSupported):  # As in ods.
            _fill_merged(cells, sheet.merged_cell_ranges)
    except CalamineError as error:
        raise InputError(
            f"{source} cannot be read as a workbook ({error}). Save it again as xlsx or CSV, "
            "without a password."
        ) from None
    rows = ((number, list(map(cell_text, row))) for number, row in enumerate(cells, 1))
    table = tabulate(source, rows, len(cells), None, options, expected)
    if others := [other.name for other in sheets if other is not sheet and other.height]:
        table.notices.append(
            f"Read the largest sheet, {sheet.name!r}, and not {quoted(others)}. "
            "Choose another with --sheet."
        )
    return table


def _fill_merged(cells: list[list[Any]], ranges: list[Any]) -> None:
    """Give each row the value that is merged down over it. Across, a merged cell is a title."""
    for (top, left), (bottom, _) in ranges:
        for row in cells[top + 1 : bottom + 1]:
            if left < len(row) and any(cell != "" for cell in row):
                row[left] = cells[top][left]


def check_extents(archive: zipfile.ZipFile, source: str) -> None:
    """One stray cell far down and right would have the whole rectangle allocated."""
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and (
            match := _EXTENT.search(archive.open(name).read(4096))
        ):
            columns = sum((letter - 64) * 26**place for place, letter in enumerate(match[1][::-1]))
            check_shape(f"A sheet of {source}", int(match[2]), columns)


def _named(book: Any, sheet: str | int) -> str:
    by_position = {str(position): name for position, name in enumerate(book.sheet_names, 1)}
    by_name = {fold(name): name for name in book.sheet_names} if isinstance(sheet, str) else {}
    name = (by_position | by_name).get(fold(str(sheet)))
    if name is None:
        raise unknown("sheet", str(sheet), book.sheet_names)
    return name
