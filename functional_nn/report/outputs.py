"""Each command's files, by name."""

import json
from collections.abc import Mapping
from typing import Any

from ..comparison.comparison import MODEL_FILE, SCORES_FILE, Comparison
from ..trained.predictor import Predictor
from ..trained.table_plane import TableSeparation
from . import exports, figures, first_layer, page
from .pictures import Drawings, Picture, pictures_of
from .scene import Scene

FIGURES_OF_ROWS = ("hyperplane.png", "predictions.png", "spikes.png")


def comparison_files(comparison: Comparison, show_rows: bool = True) -> dict[str, bytes]:
    assert comparison.data is not None
    model, data, scene = comparison.model, comparison.data.training_part(), None
    drawings: Drawings = {}
    if model and (kept := comparison.best_of_ours) and not comparison.basis.tasks:
        # Above two columns the picture is of distances, which mean most in standard deviations.
        scene = Scene(model, data, own_units=data.x.shape[1] <= 2 and model.is_dense)
        if show_rows and scene.has_planes:
            drawings |= figures.of_model(scene, confusion=kept.confusion)
        drawings |= first_layer.of_images(model, data.shape)
        drawings |= figures.of_spikes(scene) if show_rows else {}
    pictures = pictures_of(drawings | figures.of_methods(comparison, show_rows))
    texts = {
        "report.html": page.comparison_page(comparison, scene, pictures, show_rows),
        "ranking.csv": exports.as_csv(comparison),
        "ranking.md": exports.as_markdown(comparison),
        "ranking.tex": exports.as_latex(comparison),
    }
    scores = {SCORES_FILE: comparison.to_bytes()}
    return files(comparison.to_json(), model, pictures, texts) | scores


def page_without_table(comparison: Comparison) -> bytes:
    """`report.html` for a comparison that was loaded, and so has no rows to show."""
    pictures = pictures_of(figures.of_methods(comparison, show_rows=False))
    text = page.comparison_page(comparison, None, pictures, show_rows=False)
    return text.encode(errors="backslashreplace")


def separation_files(separation: TableSeparation) -> dict[str, bytes]:
    model, record = separation.model, separation.to_json()
    # In the units that the margin was measured in, so that the picture's is the verdict's.
    scene = Scene(model, separation.data, own_units=separation.raw)
    pictures = pictures_of(figures.of_model(scene, record["support"]))
    texts = {"report.html": page.separation_page(separation, scene, pictures)}
    return files(record, model, pictures, texts)


def files(
    record: Mapping[str, Any],
    model: Predictor | None,
    pictures: Mapping[str, Picture],
    texts: Mapping[str, str],
) -> dict[str, bytes]:
    return {
        "results.json": json.dumps(record, indent=1, allow_nan=False).encode(),
        **({MODEL_FILE: model.to_bytes()} if model else {}),
        **{name: picture.png for name, picture in pictures.items()},
        # A file's name can hold bytes that are no text.
        **{name: text.encode(errors="backslashreplace") for name, text in texts.items()},
    }
