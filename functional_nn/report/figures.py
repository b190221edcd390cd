"""Which figures a report has."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from .. import plots
from ..comparison.comparison import Comparison
from ..data import Dataset
from ..parallel.devices import in_float64
from ..plots import canvas
from ..plots.sensitivity import tuned_settings
from ..plots.spike_raster import MOST_EXAMPLES, spike_trains
from ..sparse.matrices import dense
from .pictures import Drawings
from .scene import Scene

_MOST_ROWS = 5000
_MOST_SUPPORT = 500


def of_methods(comparison: Comparison, show_rows: bool) -> Drawings:
    wanted: Drawings = {"scores.png": plots.scores}
    if any(result.rate for result in comparison.results):
        wanted["learning-curves.png"] = plots.learning_curves
        wanted["learning-rates.png"] = plots.learning_rates
    if comparison.frontier and comparison.settings.split != "prequential":
        wanted["costs.png"] = plots.cost_curves
    if any(len(result.expected_best) > 1 for result in comparison.results):
        wanted["tuning.png"] = plots.tuning_curves
    is_diagnosed, tasks = any(r.diagnostics for r in comparison.results), comparison.basis.tasks
    is_in_order = tasks or comparison.settings.split == "prequential"
    if tasks and comparison.results[0].score is not None:
        wanted["tasks.png"] = plots.task_curves
    if (comparison.settings.hidden or is_diagnosed) and not is_in_order:
        wanted["time.png"] = plots.time_curves
    if tuned_settings(comparison):
        wanted["settings.png"] = plots.settings
    if show_rows and comparison.metric.is_regression and comparison.results[0].score is not None:
        wanted["predictions.png"] = plots.predictions
    if is_diagnosed and tasks:
        wanted["plasticity.png"] = plots.plasticity
    elif is_diagnosed and not is_in_order:
        wanted["diagnostics.png"] = plots.layer_diagnostics
    return {name: partial(draw, comparison) for name, draw in wanted.items()}


def of_model(
    scene: Scene, support: Sequence[int] = (), confusion: np.ndarray | None = None
) -> Drawings:
    """With the `support` rows among them, a sample has the margin of the whole table."""
    rows = np.union1d(scene.sample(_MOST_ROWS), np.array(support[:_MOST_SUPPORT], int))
    return {"hyperplane.png": partial(_draw_model, scene, rows, confusion)}


def of_spikes(scene: Scene) -> Drawings:
    """For the first row of each of a few classes, if the model has a spiking layer."""
    model, data = scene.model, scene.data
    if model.is_dense:
        return {}
    rows = np.unique(data.y, return_index=True)[1] if data.classes else np.arange(len(data.y))
    rows = rows[:MOST_EXAMPLES]
    shown = model.objective, model.params, model.inputs(dense(data.x[rows]))
    if spike_trains(*shown) is None:
        return {}
    titles = [f"class {data.classes[label]}" for label in data.y[rows]] if data.classes else None
    return {"spikes.png": partial(plots.spikes, *shown, titles=titles)}


def _class_names(data: Dataset) -> list[str]:
    """A bare 0 or True says nothing without its column's name."""
    return [c if isinstance(c, str) else f"{data.target} = {c}" for c in data.classes]


def _draw_model(
    scene: Scene, rows: np.ndarray, confusion: np.ndarray | None, figure: Figure
) -> None:
    with in_float64() if scene.is_dense else nullcontext():  # as the saved model answers
        plots.classifier(
            scene.model.objective,
            scene.params(scene.model.params),
            scene.x(rows),
            scene.data.y[rows],
            figure=figure,
            feature_names=scene.features if scene.is_dense else None,
            class_names=_class_names(scene.data),
            confusion=confusion,
        )
    if len(rows) < len(scene.data.y):
        note = f"A sample of {len(rows):,} of the {len(scene.data.y):,} rows is drawn and counted"
        canvas.heading(figure, note)
