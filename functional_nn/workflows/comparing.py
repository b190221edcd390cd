"""`compare`: from a table to a ranking, and to a folder of results."""

import inspect
import os
from dataclasses import fields
from pathlib import Path
from typing import Any

from ..comparison.architectures import takes
from ..comparison.comparison import Comparison
from ..comparison.experiment import Experiment
from ..comparison.listing import methods_for
from ..comparison.metrics import ACCURACY
from ..comparison.options import DECLARED, Options, with_options
from ..continual import Tasks
from ..data import Dataset, ReadOptions, load
from ..errors import InputError, unknown
from ..parallel import devices
from .calls import as_call
from .invocation import Invocation
from .results_folder import carry_out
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
