"""`functional-nn benchmark`."""

from typing import Annotated, Any

from typer import Argument

from . import terminal
from .arguments import (
    Device,
    Force,
    Json,
    NoRows,
    Out,
    Precision,
    comparing_options,
    reading_options,
    takes,
)
from .compile_cache import keep_compiled_programs


@takes(comparing=comparing_options, reading=reading_options)
def benchmark(
    *,
    data: Annotated[
        list[str], Argument(help="Tables, or one TOML file that gives each table its options.")
    ],
    out: Out = None,
    force: Force = False,
    no_rows: NoRows = False,
    json: Json = False,
    comparing: dict[str, Any],
    reading: dict[str, Any],
    device: Device = None,
    precision: Precision = None,
) -> None:
    """Compare the same rules on many tables, and rank them over all."""
    from ..parallel import devices
    from ..storage.folder import default_path
    from ..workflows.benchmarking import run_benchmark
    from ..workflows.invocation import Invocation
    from ..workflows.task_lists import digest_of

    # Only what was typed overrules a TOML file.
    options = {n: value for n, value in (comparing | reading).items() if value not in ([], ())}
    out = out or default_path("benchmark", digest_of(data, options))
    keep_compiled_programs()
    with devices.using(device, precision), terminal.progress_bar() as progress:
        command = Invocation((terminal.command_line(),), out)
        result = run_benchmark(data, options, out, force, progress, command, not no_rows)
    terminal.notify(*result.notices)
    if json:
        terminal.show_json(result.to_json())
    else:
        terminal.show(f"{result.table()}\n")
        terminal.show_paragraph(result.verdict)
    terminal.notify(f"Report: {out / 'report.html'}")
