"""Telling a file's format from its content, never from its name."""

import difflib
import zipfile
from pathlib import Path
from typing import IO

from ...errors import InputError
from ..limits import check_bytes
from ..options import ReadOptions
from ..table import Table
from . import builtin
from .frames import read_parquet
from .header import Expected
from .idx import read_idx_folder
from .numpy_files import read_npy, read_npz
from .sources import opened, peek
from .text import read_text
from .workbook import check_extents, read_workbook

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def read_path(path: str, options: ReadOptions, expected: Expected) -> Table:
    source = "standard input" if path == "-" else Path(path).name
    if path != "-":
        path = _existing(path)
        if Path(path).is_dir():
            return read_idx_folder(Path(path))
    with opened(path) as stream:
        start = peek(stream, 6)
        if start.startswith(b"PK\x03\x04"):
            return _read_zip(stream, source, options, expected)
        if start.startswith(_OLD_EXCEL):
            return read_workbook(stream, source, options, expected)
        if options.sheet is not None:
            raise InputError(f"{source} is not a workbook, so it has no sheets. Leave out --sheet.")
        if start.startswith(b"PAR1\x15"):
            return read_parquet(stream, source)
        if start == b"\x93NUMPY":
            return read_npy(stream, source)
        return read_text(stream, source, options, expected)


def _existing(path: str) -> str:
    try:
        file = Path(path).expanduser()
        if path and file.exists():
            return str(file)
        siblings = list(map(str, file.parent.iterdir())) if file.parent.is_dir() else []
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"Cannot read {path!r}: {error}. Check the path.") from None
    near = difflib.get_close_matches(path, [*builtin.NAMES, *siblings], n=1, cutoff=0.75)
    raise InputError(
        f"There is no file {path!r}.{f' Did you mean {near[0]!r}?' if near else ''} Give the path "
        f"of a table on this machine, or a built-in name: {', '.join(builtin.NAMES)}."
    )


def _read_zip(stream: IO[bytes], source: str, options: ReadOptions, expected: Expected) -> Table:
    with zipfile.ZipFile(stream) as archive:
        check_bytes(source, sum(member.file_size for member in archive.infolist()))
        names = archive.namelist()
        if names and all(name.endswith(".npy") for name in names):
            return read_npz(archive, source)
        check_extents(archive, source)
    if not {"[Content_Types].xml", "content.xml"} & set(names):
        raise InputError(f"{source} is a zip archive. Unpack it, and name the table in it.")
    stream.seek(0)
    return read_workbook(stream, source, options, expected)
