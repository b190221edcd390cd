"""`benchmark`: the same methods on many tables, and one ranking."""

import gc
import json
import os
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..comparison.architectures import is_network
from ..comparison.catalogue import REGRESSION_DEFAULTS
from ..comparison.comparison import Comparison
from ..comparison.experiment import Experiment
from ..comparison.listing import methods_for
from ..comparison.many_tasks import Benchmark, folder_of
from ..comparison.metrics import ACCURACY, metric_named
from ..comparison.running import Progress
from ..data import Dataset
from ..errors import InputError
from ..parallel import devices, processes
from ..storage.atomic import write_atomically
from ..storage.folder import Folder
from ..storage.provenance import is_of_benchmark
from .calls import as_call
from .comparing import divided, read_for
from .invocation import Invocation
from .results_folder import carry_out
from .task_lists import Options, tasks_in
from .time_left import TimeLeft


def benchmark(
    tasks: Any,
    *,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
    show_rows: bool = True,
    device: str | None = None,
    precision: str | None = None,
    **options: Any,
) -> Benchmark:
    """Compare the same methods on many tables, and rank them over all.

    Args:
        tasks: a list of paths; a dict from names to tables, or to dicts with "data" and that
            table's own options; or the path of a TOML file with the same.
        out: a folder for the report, and for each task's results. A run with more tasks, methods
            or seeds trains only what the folder lacks.
        force: replace other runs' results in `out`.
        device: as for `compare`, and so are `precision` and `show_rows`.
        options: those of `compare`, for every task. With a regression among the tasks, the
            default rules are a regression's.

    Returns:
        A `Benchmark`, with `mean_ranks`, `p`, `pairs`, the `verdict` and the `comparisons`. A
        table that cannot be used is in its `failures`.

    Example:
        >>> found = fnn.benchmark(["iris", "wine"], rules="hebb,logistic", repeats=1)
        >>> found.mean_ranks.to_dict()
        {'logistic': 1.0, 'hebb': 2.0}
    """
    path = None if out is None else Path(out).expanduser()
    command = as_call("benchmark", tasks, options | ({} if show_rows else {"show_rows": False}))
    with devices.using(device, precision):
        return run_benchmark(
            tasks, options, path, force, TimeLeft(), Invocation((command,), path), show_rows
        )


def run_benchmark(
    listing: Any,
    options: Options,
    path: Path | None,
    force: bool,
    progress: Progress,
    invocation: Invocation,
    show_rows: bool,
) -> Benchmark:
    tasks, shared = tasks_in(listing)
    shared |= {
        n: list(v) if isinstance(v, Iterator) else v for n, v in options.items() if v is not None
    }
    _settle_rules(tasks, shared)
    # A task that is not listed again must have had these too, to count beside those that are.
    protocol = {"command": "benchmark"} | divided(shared)[0].shared_terms
    folder = Folder(path, protocol) if path is not None and processes.is_first() else None
    with folder.claimed(force) if folder else nullcontext():
        earlier, comparisons, failures = None, {}, {}
        if folder and not force and (folder.path / "results.json").exists():
            earlier = Benchmark.load(folder.path)
            invocation = invocation.after(earlier.provenance)
        for name, task in tasks.items():

            def advance(doing: str, share: float, name: str = name) -> None:
                progress(f"{name}: {doing}", share / len(tasks))

            try:
                how = path and path / folder_of(name), force, advance, invocation, show_rows
                comparisons[name] = carry_out(_experiment(shared, task), *how).without_rows()
            except InputError as error:
                failures[name] = str(error)
            gc.collect()  # A table hangs in cycles of few objects, which would not trigger it.
        if len(failures) == len(tasks):
            raise InputError(" ".join(f"{name}: {reason}" for name, reason in failures.items()))
        result = Benchmark.of(comparisons, list(comparisons), failures)
        result = earlier.grown(comparisons, failures) if earlier else result
        result = replace(result, provenance=invocation.record())
        if folder:
            from ..report import benchmark_files  # matplotlib loads only for those who save

            if not show_rows:
                _remove_rows(folder.path)
            folder.write(benchmark_files(result, show_rows))
    return result


def _remove_rows(folder: Path) -> None:
    """From the pages of earlier tasks, which are shared with the rest of the folder."""
    from ..report import FIGURES_OF_ROWS, page_without_table

    for path in folder.glob("*/results.json"):
        # What is not a benchmark's task is left as it is, and one without scores gets no page.
        with suppress(KeyError, TypeError, ValueError):
            record, task = json.loads(path.read_bytes()), path.parent
            if is_of_benchmark(record) and record.get("show_rows", True):
                for name in ("report.html", *FIGURES_OF_ROWS):
                    (task / name).unlink(missing_ok=True)
                write_atomically(task / "report.html", page_without_table(Comparison.load(task)))


def _settle_rules(tasks: dict[str, Options], shared: Options) -> None:
    """Give all tasks the same default rules. A typo in any task fails now, before training."""
    asked = [divided(shared | task)[0] for task in tasks.values()]
    names = {tuple(method.name for method in methods_for(each, ACCURACY)) for each in asked}
    if len(names) > 1:
        raise InputError(
            "Some tasks train networks and others one layer, so their default rules differ. List "
            "rules that suit both, such as backprop."
        )
    is_layer = not is_network(asked[0].model, asked[0].hidden)
    if "rules" not in shared and is_layer and _has_regression(tasks, shared):
        shared["rules"] = REGRESSION_DEFAULTS


def _read(options: Options) -> Dataset:
    asked, reading = divided(options)
    return read_for(asked, options["data"], options.get("test"), **reading)


def _has_regression(tasks: dict[str, Options], shared: Options) -> bool:
    for task in tasks.values():
        with suppress(InputError):  # which is reported when its turn comes
            if _read(shared | task).task == "regression":
                return True
    return False


def _experiment(shared: Options, task: Options) -> Experiment:
    """A metric for all tasks holds for those that it can measure."""
    table, fitting = _read(shared | task), dict(shared)
    metric, is_regression = shared.get("metric"), not table.classes
    if isinstance(metric, str) and metric_named(metric).is_regression != is_regression:
        del fitting["metric"]
    return Experiment(table, divided(fitting | task)[0])
