"""The options that commands share."""

import csv
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..comparison.options import DECLARED, Declared
from ..errors import numbers_in

Text = str | None
Whole = int | None
Data = Annotated[
    str,
    Argument(
        help="A file, a folder of IDX files, - for standard input, or one of breast-cancer, iris, "
        "wine, digits, mnist1d and yin-yang."
    ),
]
Out = Annotated[
    Path | None,
    Option(metavar="DIR", help="Where results go. [default: a folder of its own in results/]"),
]
Force = Annotated[bool, Option("--force", help="Replace another run's results in --out.")]
NoRows = Annotated[
    bool, Option("--no-rows", help="Leave the table's rows out of the report, to share it.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]


def text(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help)


Device = Annotated[Text, text("KIND", "cpu, gpu or tpu. [default: the best present]")]
Precision = Annotated[
    Text, text("NAME", "float32, or the faster tensorfloat32 or bfloat16. [default: float32]")
]


def _columns(typed: list[str] | None) -> list[str]:
    """Names between commas; one that has a comma of its own goes in double quotes."""
    return [name for row in csv.reader(typed or [], skipinitialspace=True) for name in row]


def reading_options(
    target: Annotated[
        Text, text("COL", "The column to predict, by name or position from 1. [default: last]")
    ] = None,
    task: Annotated[
        Text, text("KIND", "classification or regression. [default: by the target's values]")
    ] = None,
    groups: Annotated[
        Text, text("COL", "The column that names who or what was measured. [default: looked for]")
    ] = None,
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the table names its columns.")
    ] = None,
    sheet: Annotated[Text, text("NAME", "The sheet of a workbook.")] = None,
    drop: Annotated[list[str] | None, text("COLS", "Columns to leave out.")] = None,
    keep: Annotated[
        list[str] | None, text("COLS", "Columns to use that would be left out.")
    ] = None,
    categorical: Annotated[list[str] | None, text("COLS", "Columns to read as categories.")] = None,
    unlabelled: Annotated[list[str] | None, text("A,B", "Labels that mean no label.")] = None,
    text: Annotated[
        list[str] | None, text("COLS", "Columns of free text, whose words become features.")
    ] = None,
    separator: Annotated[Text, text("CHAR", "Between cells; or tab, or space.")] = None,
    encoding: Annotated[Text, text("NAME", "Of a text file, as gbk. [default: guessed]")] = None,
    decimal: Annotated[Text, text("CHAR", "The decimal mark, . or ,")] = None,
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024.")
    ] = None,
    skip_rows: Annotated[Text, text("ROWS", "Rows to leave out, such as totals.")] = None,
) -> dict[str, Any]:
    return locals() | {
        "drop": _columns(drop),
        "keep": _columns(keep),
        "categorical": _columns(categorical),
        "unlabelled": _columns(unlabelled),
        "text": _columns(text),
        "skip_rows": numbers_in("--skip-rows", skip_rows, int) if skip_rows else (),
    }


def comparing_options(**given: Any) -> dict[str, Any]:
    return given


def _parameter(name: str, declared: Declared) -> inspect.Parameter:
    flag = name.replace("_", "-")
    if declared.type is bool:
        option = Option(f"--{flag}/--no-{flag}", help=declared.help)
    else:
        option = text(declared.metavar, declared.help)
    annotation = Annotated[declared.type | None, option]  # type: ignore[name-defined]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


comparing_options.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [_parameter(name, declared) for name, declared in DECLARED.items()]
)


def takes(
    without: tuple[str, ...] = (), **groups: Callable[..., dict[str, Any]]
) -> Callable[[Callable[..., None]], Any]:
    """Give a command the options of some groups. Each group reaches it as a dict, by its name."""
    shared = {
        name: [p for p in inspect.signature(group).parameters.values() if p.name not in without]
        for name, group in groups.items()
    }

    def decorate(command: Callable[..., None]) -> Any:
        @functools.wraps(command)
        def with_groups(**given: Any) -> None:
            for name, group in groups.items():
                given[name] = group(**{p.name: given.pop(p.name) for p in shared[name]})
            command(**given)

        parameters = inspect.signature(command).parameters.values()
        listed = [
            option.replace(kind=option.KEYWORD_ONLY)
            for parameter in parameters
            for option in shared.get(parameter.name, [parameter])
        ]
        listed.sort(key=lambda option: option.name != "target")  # the one most needed
        with_groups.__signature__ = inspect.Signature(listed)  # type: ignore[attr-defined]
        with_groups.__annotations__ = {option.name: option.annotation for option in listed}
        return with_groups

    return decorate
