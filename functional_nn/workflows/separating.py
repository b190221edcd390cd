"""From a table of two classes to its hyperplane, and to a folder of results."""

from pathlib import Path

from ..data import Dataset
from ..report import separation_files
from ..storage import provenance
from ..storage.folder import Folder, default_path
from ..trained.table_plane import TableSeparation, separate_table


def separate_into(
    table: Dataset, raw: bool, out: Path | None, force: bool, command: str
) -> tuple[TableSeparation, Path]:
    """The plane, and the folder that holds its report: `out`, or one of this run's own."""
    protocol = {"data": table.digest(), "command": "separate", "raw": raw}
    folder = Folder(out or default_path(table.source, provenance.digest(protocol)), protocol)
    with folder.claimed(force):
        separation = separate_table(table, raw, command)
        folder.write(separation_files(separation))
    return separation, folder.path
