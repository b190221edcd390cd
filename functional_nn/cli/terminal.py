"""Writing to the terminal: results to standard output, all else to standard error."""

import json
import os
import shlex
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..data import Dataset

_MOST_CLASSES_SHOWN = 12


def plain(text: str) -> str:
    """With control characters spelled out, so that a table's text cannot drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def _print(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:  # The reader has seen enough, but the report is still to be written.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def show(text: str = "") -> None:
    _print(plain(text))


def show_paragraph(text: str) -> None:
    """Wrapped between words in a terminal, and one line in a pipe."""
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    show(textwrap.fill(plain(text), width, break_on_hyphens=False, break_long_words=False))


def show_json(content: dict[str, Any]) -> None:
    _print(json.dumps(content, allow_nan=False))


def notify(*lines: str) -> None:
    for line in lines:
        print(plain(line), file=sys.stderr, flush=True)


def keep_output_for_python() -> None:
    """Send what native code prints to standard error: JAX's Gloo reports on standard output."""
    sys.stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors=sys.stdout.errors)
    os.dup2(2, 1)


def command_line() -> str:
    """As a shell would take it again."""
    from ..storage.provenance import below_home

    def quoted(argument: str) -> str:
        option = argument[: argument.find("=") + 1] if argument.startswith("--") else ""
        if (rest := below_home(argument.removeprefix(option))) is None:
            return shlex.quote(argument)
        # A shell expands ~ only outside quotes, and at the start of a word.
        home = f'{option}"$HOME"' if option else "~"
        return home + rest[:1] + (shlex.quote(rest[1:]) if rest[1:] else "")

    return " ".join(["functional-nn", *map(quoted, sys.argv[1:])])


def report_reading(data: "Dataset", as_json: bool) -> None:
    """Say what was read. With --json, standard output is kept for the one object."""
    from ..data.spelling import counted

    say = notify if as_json else show_paragraph
    summary = data.summary()
    counts = zip(data.classes, summary["class_counts"], strict=True)
    classes = [f"{label} ({count:,})" for label, count in counts]
    features = counted(data.x.shape[1], "feature")
    shown = ", ".join(
        classes[:_MOST_CLASSES_SHOWN] + ["and more"] * (len(classes) > _MOST_CLASSES_SHOWN)
    )
    values = f"is a number from {data.y.min():g} to {data.y.max():g}"
    test = f" and {data.test_rows:,} to test" * bool(data.test_rows)
    say(
        f"Read {data.source}: {summary['rows']:,} rows{test}, {features}. The target "
        f"{data.target!r} {f'has {len(classes)} classes: {shown}' if classes else values}."
    )
    if data.gaps:
        say(f"Gaps filled: {', '.join(f'{n:,} in {name}' for name, n in data.gaps.items())}.")
    notify(*data.notices)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """In a log, where a bar cannot move, a long job writes a line now and then."""
    from ..workflows.time_left import TimeLeft

    if not sys.stderr.isatty():
        yield TimeLeft(notify)
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[left]}"),
        progress.TextColumn("{task.description}", markup=False),
    )
    console, time_left = Console(stderr=True), TimeLeft(say=lambda line: None)
    with progress.Progress(*columns, console=console, transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("starting", total=1, left="")

        def show_progress(doing: str, share: float) -> None:
            time_left(doing, share)
            bar.update(task, description=plain(doing), advance=share, left=time_left.words)

        yield show_progress
