"""`compare`: from a table to a ranking, and to a folder of results."""

import inspect
import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import jax

from ..comparison.architectures import takes
from ..comparison.comparison import MODEL_FILE, SCORES_FILE, Comparison
from ..comparison.experiment import Experiment, Progress
from ..comparison.listing import methods_for
from ..comparison.metrics import ACCURACY
from ..comparison.options import DECLARED, Options, with_options
from ..comparison.scores import packed_entries, unpacked_entries
from ..continual import Tasks
from ..data import Dataset, ReadOptions, load
from ..errors import DamagedFile, InputError, unknown
from ..parallel import devices, processes
from ..storage.folder import Folder
from .calls import as_call
from .invocation import Invocation
from .time_left import TimeLeft

OF_THE_RUN = ("device", "precision", "out", "force", "show_rows")


def compare(
    data: Any,
    *,
    target: str | int | None = None,
    test: Any = None,
    device: str | None = None,
    precision: str | None = None,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
    show_rows: bool | None = None,
    **options: Any,
) -> Comparison:
    """Rank learning rules on a table. The options and their defaults are the command's.

    Args:
        data: a path, the name of a built-in set, a pandas or polars frame, or `(x, y)`; or tasks
            from `fnn.continual`, to be learned one after another.
        target: the column to predict, by name or position from 1; by default the last.
        test: a fixed test set, of any kind that `data` may be, in place of cross-validation.
        {options}
        device: "cpu", "gpu" or "tpu"; by default the best present.
        precision: of matrix products: "float32", "tensorfloat32" or "bfloat16".
        out: a folder for the results and the report. Without it, nothing is written. A run with
            more methods or seeds trains only what the folder lacks.
        force: replace another run's results in `out`.
        show_rows: False leaves the table's rows out of the report, so that it can be shared.
        options: also the fields of `data.ReadOptions`, such as `groups` and `task`.

    Returns:
        A `Comparison`, with its `verdict`, `results` (best first), `pairs` and the kept `model`.

    Example:
        >>> found = fnn.compare("iris", rules=["hebb", "logistic"], repeats=1)
        >>> [result.name for result in found.results]
        ['logistic', 'hebb']
    """
    given = dict(locals())
    given |= given.pop("options")
    given = {name: value for name, value in given.items() if value is not None}
    asked, reading = divided({n: v for n, v in given.items() if n not in OF_THE_RUN})
    with devices.using(device, precision):
        experiment = Experiment(read_for(asked, data, test, **reading), asked)
        path = None if out is None else Path(out).expanduser()
        repeated = {n: v for n, v in given.items() if n not in ("data", "out", "force")}
        call = Invocation((as_call("compare", data, repeated),), path)
        return carry_out(experiment, path, force, TimeLeft(), call, show_rows in (None, True))


def _name_options(function: Any) -> None:
    """So that `help`, completion and the reference show each option by its name."""
    *named, others = (signature := inspect.signature(function)).parameters.values()
    options = [inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY, default=None) for n in DECLARED]
    function.__signature__ = signature.replace(
        parameters=[*named[:3], *options, *named[3:], others]
    )
    function.__doc__ = with_options(function.__doc__, DECLARED)


_name_options(compare)


def divided(options: dict[str, Any]) -> tuple[Options, dict[str, Any]]:
    """The options for comparing, and those for reading. "data" and "test" are neither."""
    reading = [field.name for field in fields(ReadOptions)]
    for name in options.keys() - {"data", "test", *DECLARED, *reading}:
        raise unknown("option", name, ["test", *DECLARED, *reading, *OF_THE_RUN])
    asked = Options.checked(**{name: options.get(name) for name in DECLARED})
    return asked, {name: options[name] for name in reading if name in options}


def read_for(asked: Options, data: Any, test: Any, **reading: Any) -> Any:
    """A `Dataset`, or `Tasks`. A file's own test part is used, unless a split was asked for."""
    if isinstance(data, Tasks):
        if given := ["test"] * (test is not None) + list(reading):
            raise InputError(
                f"The tasks are read already, so give {given[0]}= where they are made."
            )
        return data
    if isinstance(data, Dataset):
        return load(data, test=test, **reading)
    # Beside a test set, a split only holds out rows to choose settings on.
    kind = asked.to_json()["split"] if test is None else ""
    reading["split"] = "forward" if kind == "prequential" else kind
    reading["exact"] = not asked.standardise  # Every number is then read as it is given.
    table = load(data, test=test, **reading)
    # A user's model may take token ids alone, or be built for the table's full width.
    methods = methods_for(asked, ACCURACY)
    models = [m.model for m in methods if not isinstance(m.model, str | None)]
    refusing = [model for model in models if not takes(model, table.shape, float)]
    # A user's augmentation finds columns by their places too.
    if refusing or asked.augment or any(method.augment for method in methods):
        constant = [name for name, reason in table.dropped.items() if reason == "constant"]
        if any(takes(model, table.shape, int) for model in refusing):
            table = load(data, test=test, as_ids=True, **reading)
        elif constant:
            reading["keep"] = [*ReadOptions(keep=reading.get("keep", ())).keep, *constant]
            table = load(data, test=test, **reading)
    return table.pooled() if asked.split and test is None else table


def carry_out(
    experiment: Experiment,
    path: Path | None,
    force: bool,
    progress: Progress,
    invocation: Invocation,
    show_rows: bool,
    announce: Callable[[Comparison], None] = lambda comparison: None,
) -> Comparison:
    """Run the experiment. Of several processes, only the first touches the folder.

    That one calls `announce` before the report is made, as the verdict need not wait for figures.
    """
    if jax.process_count() > 1 and not processes.all_agree(experiment.identity):
        raise InputError("The processes have different data or options. Give each the same.")
    folder = (
        Folder(path, experiment.shared_terms) if path is not None and processes.is_first() else None
    )
    with ExitStack() as held:
        earlier, entries, refusal, notices = None, [], "", []
        try:
            if folder:
                held.enter_context(folder.claimed(force))
                if not force and (folder.path / SCORES_FILE).exists():
                    earlier = Comparison.load(folder.path)
                entries = experiment.earlier_entries(earlier)
        except DamagedFile:
            notices.append(
                f"{SCORES_FILE} was damaged, so it is made again, of the listed methods."
            )
        except InputError as error:
            refusal = str(error)
        if refusal := processes.from_first(refusal.encode()).decode():
            raise InputError(refusal)
        if processes.from_first(b"saves" * bool(folder)):
            experiment.save_in(folder.pieces if folder else None)
        entries = unpacked_entries(*processes.archive_from_first(*packed_entries(entries)))
        if earlier and not all(experiment.lists(entry.name) for entry in entries):
            invocation = invocation.after(earlier.provenance)
        origin = invocation.record() | {"show_rows": show_rows}
        comparison = experiment.run(progress, origin, entries)
        if not folder:
            return comparison

        comparison = replace(comparison, notices=(*comparison.notices, *notices))
        kept: dict[str, bytes] = {}
        if earlier and (best := comparison.best_of_ours) and not experiment.lists(best.name):
            was = earlier.entries[[entry.name for entry in entries].index(best.name)].name
            comparison, kept = _with_earlier_model(
                comparison, earlier, was, folder.path / MODEL_FILE
            )
        announce(comparison)
        from ..report import comparison_files  # matplotlib loads only for those who save

        progress("writing the report", 0)
        folder.write(comparison_files(comparison, show_rows) | kept)
    return comparison


def _with_earlier_model(
    comparison: Comparison, earlier: Comparison, name: str, path: Path
) -> tuple[Comparison, dict[str, bytes]]:
    """A best method that was not listed cannot be trained, but its model may be there already."""
    best, before = comparison.best_of_ours, earlier.best_of_ours
    assert best is not None
    if path.exists() and before and name == before.name:
        return replace(comparison, model=earlier.model), {path.name: path.read_bytes()}
    notice = f"No model is kept, since {best.name} was not listed. List it again to train one."
    return replace(comparison, notices=(*comparison.notices, notice)), {}
