"""`functional-nn separate`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from . import terminal
from .arguments import Data, Force, Json, Out, reading_options, takes, text

if TYPE_CHECKING:
    from ..trained.table_plane import TableSeparation


@takes(reading=reading_options, without=("groups",))
def separate(
    data: Data,
    positive: Annotated[str | None, text("LABEL", "The class to set against the rest.")] = None,
    raw: Annotated[bool, Option("--raw", help="Do not standardise the columns.")] = False,
    out: Out = None,
    force: Force = False,
    json: Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Find the hyperplane of largest margin, or prove that no hyperplane separates the classes."""
    from ..data import load
    from ..trained.table_plane import two_classes
    from ..workflows.separating import separate_into

    table = two_classes(load(data, exact=True, **reading), positive)
    terminal.report_reading(table, json)
    separation, folder = separate_into(table, raw, out, force, terminal.command_line())
    if json:
        terminal.show_json(separation.to_json())
    else:
        terminal.show()
        terminal.show_paragraph(separation.verdict)
        terminal.show()
        terminal.show_paragraph(_plane_in_words(separation))
    terminal.notify(f"Report: {folder / 'report.html'}")


def _plane_in_words(separation: "TableSeparation") -> str:
    from ..trained.table_plane import MOST_TERMS_SHOWN

    if separation.equation is None:
        return "The plane has no boundary, and so no equation."
    if (terms := sum(weight != 0 for weight in separation.plane.weights)) > MOST_TERMS_SHOWN:
        return f"The plane's equation has {terms:,} terms, and is in results.json."
    words = f"The plane answers {separation.data.classes[1]} where {separation.equation}"
    return f"{words}. {separation.fills_in_words}" if separation.fills else words
