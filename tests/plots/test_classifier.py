import jax
import jax.numpy as jnp
import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.markers import MarkerStyle

import functional_nn as fnn
from functional_nn.plots import style


def dense(rng, outputs, inputs):
    return {"w": rng.normal(size=(outputs, inputs)), "b": rng.normal(0, 0.3, outputs)}


def draw(model, params, x, y):
    return fnn.plots.classifier(fnn.Objective(model), params, x, y, figure=style.figure())


def answers(scores):
    return scores.argmax(axis=1) if scores.shape[1] > 1 else (scores[:, 0] >= 0).astype(int)


@pytest.fixture
def agrees(marks, tinted):
    def check(ax, y, predicted):
        for label in np.unique(y):
            points = marks(ax, f"class-{label}")
            for answer in np.unique(predicted):
                assert (tinted(ax, answer, points) == (predicted[y == label] == answer)).all()
        return len(marks(ax, "mistakes")) == np.sum(predicted != y)

    return check


@pytest.mark.parametrize(
    ("outputs", "columns"), [(1, 5), (2, 2), (2, 5), (3, 1), (3, 2), (3, 40), (12, 2)]
)
def test_every_row_lies_in_the_region_of_its_prediction(outputs, columns, agrees):
    rng = np.random.default_rng(outputs)
    layer, x = dense(rng, outputs, columns), rng.normal(0.5, 1, (60, columns))
    y = np.arange(60) % max(outputs, 2)
    ax = draw(fnn.linear(outputs), (layer,), x, y).axes[0]
    assert agrees(ax, y, answers(x @ layer["w"].T + layer["b"]))


@pytest.mark.parametrize("multiples", [(0, 1, 2), (1, 1, 0), (0, 0, 0)])
def test_three_classes_whose_weights_span_less_than_a_plane(multiples, agrees):
    rng = np.random.default_rng(0)
    w, x, y = np.outer(multiples, rng.normal(size=5)), rng.normal(size=(60, 5)), np.arange(60) % 3
    ax = draw(fnn.linear(3, bias=False), ({"w": w},), x, y).axes[0]
    assert agrees(ax, y, answers(x @ w.T))


def test_twelve_classes_get_twelve_colours_and_markers():
    angles = np.arange(12) * np.pi / 6
    x = np.column_stack([np.cos(angles), np.sin(angles)])
    (ax,) = draw(fnn.linear(12, bias=False), ({"w": x},), x, np.arange(12)).axes
    assert len({tuple(each.get_facecolor()[0]) for each in ax.collections}) == 12
    assert len({each.get_paths()[0].vertices.tobytes() for each in ax.collections}) == 12


@pytest.mark.parametrize(("classes", "panels"), [(4, 6), (40, 16)])
def test_more_classes_are_drawn_in_pairs_at_true_distances(classes, panels, marks):
    rng = np.random.default_rng(0)
    layer, x, y = dense(rng, classes, 5), rng.normal(size=(120, 5)), np.arange(120) % classes
    scores = x @ layer["w"].T + layer["b"]
    figure = draw(fnn.linear(classes), (layer,), x, y)
    assert len(figure.axes) == panels
    assert ("most confused of 780" in figure.get_suptitle()) == (classes == 40)
    for ax in figure.axes:
        a, b = (int(name.split()[-1]) for name in ax.get_title("left").split("|"))
        distance = (scores[:, b] - scores[:, a]) / np.linalg.norm(layer["w"][b] - layer["w"][a])
        for label in (a, b):
            np.testing.assert_allclose(marks(ax, f"class-{label}")[:, 0], distance[y == label])


@pytest.mark.parametrize(("columns", "outputs"), [(1, 1), (2, 1), (2, 3), (5, 1), (5, 3)])
def test_a_network_is_drawn_as_it_decides(columns, outputs, agrees):
    rng = np.random.default_rng(1)
    first, last = dense(rng, 6, columns), dense(rng, outputs, 6)
    x, y = rng.normal(size=(60, columns)), np.arange(60) % max(outputs, 2)
    scores = np.tanh(x @ first["w"].T + first["b"]) @ last["w"].T + last["b"]
    figure = draw(fnn.mlp(6, outputs), (first, (), last), x, y)
    assert agrees(figure.axes[0], y, answers(scores))
    assert ("last hidden layer" in " ".join(figure.get_suptitle().split())) == (columns > 2)


def test_a_model_of_plain_functions_is_drawn_over_its_outputs(agrees):
    model = fnn.models.Functions(lambda key, x: (), lambda params, image: jnp.sum(image, axis=0))
    x, y = np.random.default_rng(0).normal(size=(30, 2, 3)), np.arange(30) % 3
    assert agrees(draw(model, (), x, y).axes[0], y, answers(x.sum(axis=1)))


def test_bad_input_is_named():
    layer, x = dense(np.random.default_rng(0), 3, 2), np.eye(2)
    with pytest.raises(fnn.InputError, match="diverged"):
        draw(fnn.linear(3), (jax.tree.map(lambda leaf: leaf * np.nan, layer),), x, [0, 1])
    with pytest.raises(fnn.InputError, match=r"shape \(3, 3\)"):
        draw(fnn.linear(3), (layer,), np.eye(3), [0, 1, 2])
    with pytest.raises(fnn.InputError, match="label 3"):
        draw(fnn.linear(3), (layer,), x, [0, 3])


def test_a_class_keeps_its_marker_and_colour_in_every_panel_and_the_legend():
    rng = np.random.default_rng(0)
    figure = draw(fnn.linear(4), (dense(rng, 4, 5),), rng.normal(size=(40, 5)), np.arange(40) % 4)
    for label, entry in enumerate(figure.legends[0].legend_handles[:4]):
        marker = MarkerStyle(entry.get_marker())
        outline = marker.get_path().transformed(marker.get_transform()).vertices
        marks = [c for ax in figure.axes for c in ax.collections if c.get_gid() == f"class-{label}"]
        assert len(marks) == 3
        for each in marks:
            np.testing.assert_allclose(each.get_paths()[0].vertices, outline)
            assert to_hex(each.get_facecolor()[0]) == to_hex(entry.get_color())


def test_no_pair_is_called_confused_where_none_is():
    x, y = np.eye(7), np.arange(7)
    heading = draw(fnn.linear(7, bias=False), ({"w": x},), x, y).get_suptitle()
    assert heading == "0 of 7 rows wrong; the first 16 of 21 pairs, as none is confused"
    objective = fnn.Objective(fnn.linear(7, bias=False))
    with pytest.raises(fnn.InputError, match="a row and a column per class"):
        fnn.plots.classifier(objective, ({"w": x},), x, y, confusion=np.eye(6))
