"""`watch`: from a comparison, or runs and their data, to a player."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..comparison.architectures import takes
from ..comparison.comparison import Comparison
from ..data import Scaling
from ..data.sampling import evenly
from ..errors import InputError
from ..geometry.validation import as_names
from ..objective import Objective, decide
from ..parallel.runs import Runs, label
from ..precision import float_type
from ..report.player import fragment
from ..report.player.fragment import MOST_RUNS, Player
from ..report.player.marks import Problem
from ..report.player.track import Track
from ..sparse.matrices import Matrix, as_csr, is_sparse
from ..trained.network import Network
from ..training.checks import as_inputs
from ..training.learner import Learner
from ..training.run import Run


def watch(
    trained: Comparison | Run | Runs | Mapping[str, Run],
    data: tuple[Any, ...] | None = None,
    *,
    feature_names: Iterable[object] | None = None,
    class_names: Iterable[object] | None = None,
    show_rows: bool = True,
) -> Player:
    """Watch rules learn, side by side, from the first step to the last.

    A run keeps no frames, so it is trained again to record them.

    Args:
        trained: what `compare`, `fit` or `sweep` gave, or several runs in a dict under their
            names. A sweep shows its first seed at each rate and setting. At most 30 runs are shown.
        data: the `(x, y)` or `(x, y, weight)` that the runs were trained on. A comparison has its
            own, and its own names.
        feature_names: a name for each column. If None, a data frame's, or x1, x2, ...
        class_names: a name for each class. If None, "class 0", "class 1", ...
        show_rows: whether to draw the rows, so that the HTML holds a sample of them.

    Returns:
        A player, which a notebook shows, and whose `save(path)` writes one offline page.

    Example:
        >>> data = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1]
        >>> neuron, rule = fnn.Objective(fnn.linear()), fnn.rules.Perceptron()
        >>> run = fnn.fit(neuron, data, rule=rule, learning_rate=0.2, epochs=10, batch_size=1)
        >>> fnn.watch(run, data, class_names=["off", "on"]).save("and.html").name
        'and.html'
    """
    if isinstance(trained, Comparison):
        if any(given is not None for given in (data, feature_names, class_names)):
            raise InputError("A comparison has its own rows and names. Call watch(comparison).")
        if not trained.replays:
            raise InputError(
                "This comparison has no frames, since it was loaded or every method diverged. "
                "Open its report.html, or repeat the very call of compare, out= included, "
                "which trains only what is missing."
            )
        return fragment.of_comparison(trained, show_rows)

    runs, total = _named(trained)
    if data is None:
        raise InputError("A run does not keep its rows. Pass them too: watch(run, (x, y)).")
    trajectories = [run._replay(data) for run in runs.values()]  # This checks the data.
    x = as_csr(data[0]) if is_sparse(data[0]) else as_inputs(data[0])
    tracks = [
        Track(name, _network(run, x), trajectory, float_type())
        for (name, run), trajectory in zip(runs.items(), trajectories, strict=True)
    ]
    outputs = {run.scores(x[:1]).shape[-1] for run in runs.values()}
    y, classes = _targets(_learner(next(iter(runs.values()))).objective, data[1], x, outputs)
    if data[1] is None:
        names = ["first output below 0", "first output from 0 up"]
    elif class_names is None:
        names = [f"class {number}" for number in range(classes)]
    else:
        names = as_names(class_names, classes)
    x = x.reshape(x.shape[0], -1)
    columns = getattr(data[0], "columns", None) if feature_names is None else feature_names
    features = as_names(columns, x.shape[1]) if x.shape[1] <= 2 else []
    problem = Problem(x, y, names, features, "y", is_labelled=data[1] is not None)
    return fragment.of_tracks(problem, tracks, total, show_rows)


def _learner(run: Run) -> Learner:
    return run._learner.combine()


def _named(trained: Any) -> tuple[dict[str, Run], int]:
    """The runs to show, and how many there are in all."""
    if isinstance(trained, Run):
        rule = _learner(trained).rule
        return {getattr(rule, "__name__", type(rule).__name__): trained}, 1
    if isinstance(trained, Runs):
        axes = {"rate": trained.learning_rates, **trained.grid}
        cells = list(np.ndindex(trained.diverged.shape[:-1]))
        runs: dict[str, Run] = {}
        # Evenly spread, since the first of many would all have one rate.
        for cell in (cells[at] for at in evenly(len(cells), MOST_RUNS)):
            settings = zip(axes.items(), cell, strict=True)
            name = ", ".join(f"{axis} {_shown(values[at])}" for (axis, values), at in settings)
            runs[f"{name} ({len(runs) + 1})" if name in runs else name] = trained[*cell, 0]
        return runs, trained.diverged.size
    is_runs = isinstance(trained, Mapping) and all(isinstance(r, Run) for r in trained.values())
    if not (is_runs and trained):
        raise InputError("Give what compare, fit or sweep returned, or a dict of runs by name.")
    first = itertools.islice(trained.items(), MOST_RUNS)
    return {str(name): run for name, run in first}, len(trained)


def _shown(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(label(value))


def _network(run: Run, x: Matrix) -> Network:
    """The rows are already as the model takes them. Whole numbers stay so, for an embedding."""
    learner, width = _learner(run), int(np.prod(x.shape[1:]))
    unscaled = Scaling(np.zeros(width), 1)
    shape = x.shape[1:] if x.ndim > 2 else None
    parts = learner.objective.model, run.params
    takes_ids = x.dtype.kind == "i" and not takes(learner.objective.model, x.shape[1:], float)
    return Network(*parts, None if takes_ids else unscaled, shape, learner.rule)


def _targets(objective: Objective, y: Any, x: Matrix, outputs: set[int]) -> tuple[np.ndarray, int]:
    """Each row's targets, and how many classes there are."""
    if y is None:
        return np.zeros((x.shape[0], 1)), 2
    y, is_classes = np.asarray(y), objective.task == "classification"
    width = min(outputs)
    if max(2, width) != max(2, *outputs):
        raise InputError("These runs have different numbers of outputs. Watch them one by one.")
    ignored = y == objective.ignore
    if is_classes and y.dtype.kind == "f":  # Probabilities: the likeliest class is the label.
        y, ignored = y.reshape(-1, width), ignored.reshape(-1, width).all(axis=1)
        y = decide(y - 0.5)
    labels = np.where(ignored, np.nan, y).reshape(x.shape[0], -1)
    return labels, max(2, width) * is_classes
