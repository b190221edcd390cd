"""The `functional-nn` command. Commands import what they need when run, so `--help` is quick."""

import atexit
import gc
import io
import os
import sys

import typer

from ..errors import InputError
from . import terminal
from .benchmark import benchmark
from .compare import compare
from .play import play
from .predict import predict
from .rules import rules
from .separate import separate

app = typer.Typer(
    help="Which learning rule does best on your data, and where is the hyperplane?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (compare, benchmark, separate, play, predict, rules):
    app.command()(command)

_INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000


@app.callback()
def _prepare_output() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # The locale may lack the letters of a label.
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


def main() -> None:
    # Importing and tracing make a million objects that stay, and searching them for cycles again
    # and again, and at the exit, would take a tenth of a short job.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    try:
        app(prog_name="functional-nn")
    except InputError as error:
        terminal.notify(f"Error: {error}")
        sys.exit(2)
    except OSError as error:
        terminal.notify(
            f"Error: {error}. Free some space or write elsewhere; the same command goes on "
            "from what is finished."
        )
        sys.exit(1)
    except SystemExit as stop:
        if stop.code == _INTERRUPTED:
            terminal.notify("Interrupted. The same command goes on from what is finished.")
            os._exit(_INTERRUPTED)  # Python would wait for compiled calls, which cannot be stopped.
        raise
