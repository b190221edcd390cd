"""Regenerate the figures of the README and of the pages on hyperplanes and lessons."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import optax
from matplotlib.figure import Figure
from PIL import Image
from sklearn.datasets import make_moons

import functional_nn as fnn
from functional_nn.geometry import Hyperplane, separate, soft_margin
from functional_nn.plots import style

HERE = Path(__file__).parent
LESSON_FIGURES = {
    "tensors": "light.png",
    "one_hot": "learning.png",
    "sentiment": "votes.png",
    "loan": "saturation.png",
    "dichotomizer": "2d.png",
}


def standardised(x: np.ndarray) -> np.ndarray:
    return fnn.data.Scaling.fit(x, np.ones(x.shape[1], bool)).apply(x)


def best_plane(x: np.ndarray, y: np.ndarray, features: list[str], classes: list[str]) -> Figure:
    figure, plane = style.figure(), separate(x, y).plane or soft_margin(x, y)
    fnn.plots.hyperplane(plane, x, y, figure=figure, feature_names=features, class_names=classes)
    return figure


def trained(model: fnn.Sequential, x: np.ndarray, y: np.ndarray, classes: list[str]) -> Figure:
    objective = fnn.Objective(model, fnn.losses.cross_entropy)
    run = fnn.fit(objective, (x, y), optimizer=optax.adam, learning_rate=0.05)
    return fnn.plots.classifier(
        objective, run.params, x, y, figure=style.figure(), class_names=classes
    )


def planes_by_epoch(rule: fnn.rules.Rule, x: np.ndarray, y: np.ndarray) -> list[Hyperplane]:
    history = fnn.fit(
        fnn.Objective(fnn.linear(1), fnn.losses.logistic),
        (x, y),
        rule=rule,
        learning_rate=0.1,
        epochs=24,
        observe=lambda now: now.params[0],
    ).history
    return [Hyperplane(w[0], -b[0]) for w, b in zip(history["w"], history["b"], strict=True)]


def draw_hyperplanes(folder: Path) -> None:
    tumours, iris, wine = map(fnn.data.load, ("breast-cancer", "iris", "wine"))
    measures, diagnoses = list(tumours.encoding.features), list(map(str, tumours.classes))
    lengths, species = list(iris.encoding.features), list(map(str, iris.classes))
    alike = iris.y > 0
    x, y = standardised(wine.x), (wine.y == 0).astype(int)
    wines = ["other wines", "first cultivar"]
    learned = {
        "perceptron": planes_by_epoch(fnn.rules.Perceptron(), x, y),
        "logistic": planes_by_epoch(fnn.rules.Backprop(), x, y),
    }
    last = {name: planes[-1] for name, planes in learned.items()}
    moons, side = make_moons(300, noise=0.2, random_state=0)
    figures = {
        "breast-cancer": best_plane(standardised(tumours.x), tumours.y, measures, diagnoses),
        "plane-2d": best_plane(iris.x[:, :2], alike, lengths[:2], [species[0], "others"]),
        "plane-3d": best_plane(iris.x[alike, 1:], iris.y[alike] - 1, lengths[1:], species[1:]),
        "three-classes": trained(fnn.linear(3), standardised(iris.x), iris.y, species),
        "network": trained(fnn.mlp(8, 1), moons, side, ["upper", "lower"]),
        "planes": fnn.plots.planes(last, x, y, figure=style.figure(), class_names=wines),
    }
    for name, figure in figures.items():
        path = style.save(figure, folder / f"{name}.png", dpi=150)
        shrink(path, path)
    fnn.plots.animation(learned["logistic"], x, y, folder / "learning.gif", class_names=wines)


def draw_lessons(folder: Path) -> None:
    for lesson, picture in LESSON_FIGURES.items():
        with tempfile.TemporaryDirectory() as out:
            command = [sys.executable, str(HERE / "lessons" / f"{lesson}.py"), "--out", out]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            shrink(Path(out, picture), folder / f"lesson-{lesson.replace('_', '-')}.png")


def shrink(source: Path, target: Path) -> None:
    """A palette of 256 colours looks the same in a third of the bytes."""
    with Image.open(source) as image:
        small = image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1)
    small.save(target, optimize=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=HERE.parent / "docs" / "figures", metavar="DIR")
    folder = parser.parse_args().out
    draw_hyperplanes(folder)
    draw_lessons(folder)
    print(f"Figures are in {folder}")
