"""Making a sequence of tasks: from a table's classes, by permuting it, or from several tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data import Dataset, ReadOptions, load
from ..data.decoding import as_table
from ..data.readers import read_table
from ..data.readers.header import Expected
from ..data.stacking import stacked
from ..errors import InputError, require_count, unknown
from ..sparse.matrices import is_sparse
from ..storage import provenance

SCENARIOS = ("class", "domain", "task")
_MOST_TASKS = 100


@dataclass(frozen=True, eq=False, repr=False)
class Tasks:
    """A table whose rows come task by task. Give it to `compare` in the table's place.

    Args:
        data: all rows, with any test rows last.
        names: of the tasks, in their order.
        words: what the tasks are, for the report.
        task: each row's, from 0. With `permutations`, the table's rows come once for each task.
        y: each row's target, as the model is to answer it.
        classes: the names of those answers; none in a regression.
        heads: if the model is told each row's task, the task of each class.
        permutations: the order of the features in each task, if they differ.

    Example:
        >>> fnn.continual.split("digits", tasks=5)
        Tasks(digits: 0, 1; 2, 3; 4, 5; 6, 7; 8, 9)
    """

    data: Dataset
    names: tuple[str, ...]
    words: str
    task: np.ndarray
    y: np.ndarray
    classes: tuple[Any, ...]
    heads: tuple[int, ...] | None = None
    permutations: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.names)

    def digest(self) -> str:
        return provenance.digest(self.task, self.y, self.heads, self.permutations)

    def __repr__(self) -> str:
        return f"Tasks({self.data.source}: {'; '.join(self.names)})"


def _require_tasks(count: int) -> None:
    require_count("tasks", count, least=2)
    if count > _MOST_TASKS:
        raise InputError(f"The limit for tasks is {_MOST_TASKS}, not {count:,}.")


def _scenario(name: str) -> str:
    if (spelled := str(name).strip().casefold()) not in SCENARIOS:
        raise unknown("scenario", str(name), SCENARIOS)
    return spelled


_WHAT_IS_ASKED = {
    "class": "all classes compete",
    "domain": "they share their outputs",
    "task": "each row's task is told",
}


def split(
    data: Any, *, test: Any = None, tasks: int = 5, scenario: str = "class", **options: Any
) -> Tasks:
    """Divide a table's classes among tasks, in their order (van de Ven and Tolias, 2019).

    Args:
        data: anything that `compare` takes.
        test: a fixed test set. Without one, `compare` cross-validates the whole sequence.
        tasks: how many. The first ones get any classes that are left over.
        scenario: in "class", all classes compete. In "domain", the answer is a class's place
            within its task. In "task", a row's class competes only with the others of its task.
        options: for `data.load`.

    Returns:
        The `Tasks`.

    Example:
        >>> fnn.continual.split("digits", tasks=5, scenario="domain").classes
        ('0, 2, 4, 6, 8', '1, 3, 5, 7, 9')
    """
    _require_tasks(tasks)
    scenario, table = _scenario(scenario), load(data, test=test, **options)
    table.require_classes("splitting by classes")
    count, least = len(table.classes), 1 if scenario == "class" else 2
    if count < least * tasks or (scenario == "domain" and count % tasks):
        needs = (
            "the same number of classes, at least 2"
            if scenario == "domain"
            else f"at least {least} of them"
        )
        raise InputError(
            f"{table.source} has {count} classes, and in the {scenario} scenario each of {tasks} "
            f"tasks needs {needs}. Choose another scenario or number of tasks."
        )
    parts = np.array_split(np.arange(count), tasks)
    heads = np.repeat(np.arange(tasks), list(map(len, parts)))

    def named(numbers: np.ndarray) -> str:
        return ", ".join(str(table.classes[number]) for number in numbers)

    y, classes = table.y, table.classes
    if scenario == "domain":
        y, classes = y % (count // tasks), tuple(map(named, np.transpose(parts)))
    words = f"{tasks} tasks by class, in which {_WHAT_IS_ASKED[scenario]}"
    told = tuple(heads.tolist()) if scenario == "task" else None
    return Tasks(table, tuple(map(named, parts)), words, heads[table.y], y, classes, told)


def permuted(
    data: Any, *, test: Any = None, tasks: int = 5, seed: int = 0, **options: Any
) -> Tasks:
    """The same rows in each task, with their features in another order after the first.

    Args:
        data: anything that `compare` takes, but for sparse rows.
        test: a fixed test set. Without one, `compare` cross-validates the whole sequence.
        tasks: how many.
        seed: decides the orders.
        options: for `data.load`.

    Returns:
        The `Tasks`. The table is held once, however many there are.

    Example:
        >>> fnn.continual.permuted("digits", tasks=3).permutations.shape
        (3, 64)
    """
    _require_tasks(tasks)
    require_count("A seed", seed, least=0)
    table, random = load(data, test=test, **options), np.random.default_rng(seed)
    if is_sparse(table.x) or (features := table.x.shape[1]) < 2:
        raise InputError(
            f"Permuting needs two dense features or more, and {table.source} lacks them."
        )
    orders = np.array(
        [np.arange(features), *(random.permutation(features) for _ in range(1, tasks))]
    )
    names = "as given", *(f"permutation {number}" for number in range(1, tasks))
    task, y = np.arange(tasks).repeat(len(table.y)), np.tile(table.y, tasks)
    words = f"{tasks} tasks, each with the features in another order"
    return Tasks(table, names, words, task, y, table.classes, permutations=orders)


def sequence(
    data: Sequence[Any],
    *,
    test: Sequence[Any] | None = None,
    scenario: str = "class",
    **options: Any,
) -> Tasks:
    """Tables of your own as tasks. They need the same columns, and may be a regression.

    Args:
        data: a list of anything that `compare` takes, one for each task.
        test: a list of their test sets. Without it, `compare` cross-validates the whole sequence,
            unless each table comes with a test part.
        scenario: in "class" and "domain", a label means the same in every task. In "task", each
            task has outputs of its own.
        options: for `data.load`, for all the tables.

    Returns:
        The `Tasks`.

    Example:
        >>> x, y = np.arange(8.0)[:, None], np.arange(8) // 4
        >>> fnn.continual.sequence([(x, y), (x + 20, y + 1)]).classes
        (0, 1, 2)
    """
    if not isinstance(data, list) or not (
        test is None or (isinstance(test, list) and len(test) == len(data))
    ):
        raise InputError("Give a list with a table for each task, and as test another as long.")
    _require_tasks(len(data))
    scenario, asked = _scenario(scenario), ReadOptions(**options)

    def read(given: Any) -> Any:
        return (
            as_table(given) if isinstance(given, Dataset) else read_table(given, asked, Expected())
        )

    training, tests = zip(*(read(given).parts() for given in data), strict=True)
    if test is not None:
        tests = tuple((table := read(given)).parts()[1] or table for given in test)
    parts = [training, tests] if all(tests) else [training]
    if any(tests) and not all(tests):
        raise InputError("Only some of the tables come with a test part. Give test= for all.")
    numbers = [np.repeat(range(len(data)), [len(t.row_numbers) for t in part]) for part in parts]
    tables = list(map(stacked, parts))
    options.pop("skip_rows", None)  # Each table has skipped its own.
    joined = load(tables[0], test=tables[1] if tables[1:] else None, **options)
    # Rows without a label have been left out.
    task = np.concatenate([t.kept(own) for t, own in zip(tables, numbers, strict=True)])
    sources = [table.source for table in training]
    names = tuple(s if sources.count(s) == 1 else f"task {k}" for k, s in enumerate(sources, 1))
    words = f"{len(data)} tables as tasks, in which "
    words += _WHAT_IS_ASKED["task" if scenario == "task" else "domain"]
    if scenario != "task":
        return Tasks(joined, names, words, task, joined.y, joined.classes)
    joined.require_classes("the task scenario")
    pairs, y = np.unique(np.column_stack([task, joined.y]), axis=0, return_inverse=True)
    if np.bincount(pairs[:, 0]).min() < 2:
        raise InputError("In the task scenario, each task needs at least two classes.")
    classes = tuple(f"{joined.classes[label]} of {names[own]}" for own, label in pairs)
    return Tasks(joined, names, words, task, y.ravel(), classes, tuple(pairs[:, 0].tolist()))
