"""`functional-nn compare`."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated, Any

from ..errors import InputError
from . import terminal
from .arguments import (
    Data,
    Device,
    Force,
    Json,
    NoRows,
    Out,
    Precision,
    Text,
    Whole,
    comparing_options,
    reading_options,
    takes,
    text,
)
from .compile_cache import keep_compiled_programs

if TYPE_CHECKING:
    from ..comparison.comparison import Comparison


@takes(comparing=comparing_options, reading=reading_options)
def compare(
    *,
    data: Data,
    test: Annotated[Text, text("FILE", "A fixed test set, in place of cross-validation.")] = None,
    tasks: Annotated[
        Whole, text("N", "Learn the table as so many tasks, one after another.")
    ] = None,
    scenario: Annotated[
        Text, text("KIND", "Of the tasks: class, domain or task; or permuted. [default: class]")
    ] = None,
    then: Annotated[
        list[str] | None, text("FILE", "A table to learn next, as a task. It may be repeated.")
    ] = None,
    out: Out = None,
    force: Force = False,
    no_rows: NoRows = False,
    json: Json = False,
    comparing: dict[str, Any],
    reading: dict[str, Any],
    device: Device = None,
    precision: Precision = None,
    coordinator: Annotated[Text, text("HOST:PORT", "Process 0, to use several machines.")] = None,
    processes: Annotated[Whole, text("N", "How many processes share the work.")] = None,
    process_id: Annotated[Whole, text("N", "Which of them this is, from 0.")] = None,
) -> None:
    """Rank learning rules on a table, and say which differences are real."""
    from ..comparison.experiment import Experiment
    from ..comparison.options import Options
    from ..parallel import devices
    from ..parallel.processes import is_first, join
    from ..storage.folder import default_path
    from ..workflows.comparing import read_for
    from ..workflows.invocation import Invocation
    from ..workflows.results_folder import carry_out

    asked = Options.checked(**comparing)
    keep_compiled_programs()
    if coordinator is not None and processes is not None and process_id is not None:
        terminal.keep_output_for_python()
        join(coordinator, processes, process_id)
    elif (coordinator, processes, process_id) != (None, None, None):
        raise InputError("Give all of --coordinator, --processes and --process-id, or none.")

    with devices.using(device, precision):
        if then:
            given = _own_tasks([data, *then], test, tasks, scenario, reading)
        else:
            given = _in_tasks(read_for(asked, data, test, **reading), tasks, scenario, asked.seed)
        experiment, table = Experiment(given, asked), getattr(given, "data", given)
        if is_first():
            terminal.report_reading(table, json)
        out = out or default_path(table.source, experiment.identity)
        with ExitStack() as training:
            progress = training.enter_context(terminal.progress_bar())

            def announce(comparison: "Comparison") -> None:
                training.close()
                _show(comparison, json)

            command = Invocation((terminal.command_line(),), out)
            carry_out(experiment, out, force, progress, command, not no_rows, announce)
    if is_first():
        terminal.notify(f"Report: {out / 'report.html'}")


def _in_tasks(table: Any, tasks: int | None, scenario: str | None, seed: int) -> Any:
    from .. import continual

    if tasks is None and scenario is None:
        return table
    count: dict[str, Any] = {} if tasks is None else {"tasks": tasks}
    if (scenario or "").strip().casefold() == "permuted":
        return continual.permuted(table, seed=seed, **count)
    return continual.split(table, scenario=scenario or "class", **count)


def _own_tasks(
    tables: list[str], test: str | None, tasks: int | None, scenario: str | None, reading: Any
) -> Any:
    from .. import continual

    if test is not None or tasks is not None:
        raise InputError("With --then, each table is a task, so leave out --test and --tasks.")
    return continual.sequence(tables, scenario=scenario or "class", **reading)


def _show(comparison: "Comparison", as_json: bool) -> None:
    terminal.notify(*comparison.notices)
    if as_json:
        terminal.show_json(comparison.to_json())
    else:
        terminal.show_paragraph(comparison.protocol)
        terminal.show(f"\n{comparison.table()}\n")
        terminal.show_paragraph(comparison.verdict)
