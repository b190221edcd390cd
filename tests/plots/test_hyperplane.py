from itertools import product
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import pyplot

from functional_nn import InputError, plots
from functional_nn.geometry import Hyperplane, separate
from functional_nn.plots import style

SQUARE, SIDES = [[0, 0], [1, 2], [2, 1], [3, 3]], [0, 0, 1, 1]


def draw(plane, x, y, **options):
    return plots.hyperplane(plane, x, y, figure=style.figure(), **options)


def lines(ax, gid):
    return [line.get_xydata() for line in ax.lines if line.get_gid() == gid]


def distance_from_line(ends, points):
    run, rise = ends[1] - ends[0]
    return np.abs((points - ends[0]) @ [-rise, run]) / np.hypot(run, rise)


@pytest.mark.parametrize("dimension", [1, 2, 3, 4, 5, 13, 30, 60, 199, 500])
@pytest.mark.parametrize("seed", range(3))
def test_each_drawn_point_has_its_true_side_and_distance(dimension, seed, marks, tinted):
    rng = np.random.default_rng([dimension, seed])
    x = rng.normal(
        rng.normal(0, 5, dimension), 10 ** rng.uniform(-2, 2, dimension), (40, dimension)
    )
    w, y = rng.normal(size=dimension), np.arange(40) % 2
    threshold = np.median(x @ w)
    distance = (x @ w - threshold) / np.linalg.norm(w)

    ax = plots.hyperplane(Hyperplane(w, threshold), x, y, ax=style.figure().subplots())
    (boundary,) = lines(ax, "boundary")
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    for label in (0, 1):
        points, true = marks(ax, f"class-{label}"), distance[y == label]
        np.testing.assert_allclose(distance_from_line(boundary, points), np.abs(true), rtol=1e-6)
        assert (tinted(ax, 1, points) == (true >= 0)).all()
        assert (tinted(ax, 0, points) == (true < 0)).all()
        assert ((low < points) & (points < high)).all()
    crossed = distance_from_line(boundary, marks(ax, "mistakes"))
    np.testing.assert_allclose(crossed, np.abs(distance[(distance >= 0) != y]), rtol=1e-6)


def test_the_gap_that_principal_components_lose_is_shown(marks):
    x = np.array(list(product((-9, 9), (-4, 4), (-1, 1))))
    ax = draw(separate(x, x[:, 2] > 0).plane, x, x[:, 2] > 0)
    np.testing.assert_allclose(marks(ax, "class-0")[:, 0], -1)
    np.testing.assert_allclose(marks(ax, "class-1")[:, 0], 1)
    assert len(marks(ax, "support")) == 8
    assert [each.name for each in ax.figure.axes] == ["rectilinear", "3d"]


def test_a_vertical_line_with_its_margin_support_and_normal(marks):
    ax = draw(Hyperplane([2, 0], 3), SQUARE, SIDES)
    np.testing.assert_allclose(lines(ax, "boundary")[0][:, 0], 1.5)
    np.testing.assert_allclose([ends[:, 0] for ends in lines(ax, "margin")], [[1, 1], [2, 2]])
    assert marks(ax, "support").tolist() == [[1, 2], [2, 1]]
    (arrow,) = ax.texts
    assert arrow.xy[0] > arrow.xyann[0] == pytest.approx(1.5)
    assert arrow.xy[1] == arrow.xyann[1]


@pytest.mark.parametrize("dimension", [1, 2, 3, 6])
def test_zero_weights_state_that_there_is_no_boundary(dimension, marks, tinted):
    x = np.random.default_rng(0).normal(size=(4, dimension))
    ax = draw(Hyperplane(np.zeros(dimension), 3), x, SIDES)
    assert ax.get_title("left").startswith("No boundary")
    assert not lines(ax, "boundary")
    assert tinted(ax, 0, marks(ax, "class-1")).tolist() == [True, True]


def test_points_span_both_axes_whatever_their_units():
    x = np.array([[20000, 0.001], [900000, 0.004]])
    ax = draw(separate(x, [0, 1]).plane, x, [0, 1])
    assert (np.ptp(x, axis=0) / np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1) > 0.8).all()


def test_a_far_plane_is_said_to_be_out_of_view():
    ax = draw(Hyperplane([1, 1], 1e6), SQUARE, SIDES)
    assert "boundary (out of view)" in [
        text.get_text() for text in ax.figure.legends[0].get_texts()
    ]
    assert ax.get_xlim()[1] < 10


def test_histograms_count_every_row_on_its_side_and_weights_are_named():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(5000, 4)) * [1, 1, 1, 100], np.arange(5000) % 2
    plane = Hyperplane([1, -3, 2, 0.005], 0.5)
    _, histograms, weights = draw(plane, x, y, feature_names=list("abcd")).figure.axes
    for label in (0, 1):
        (steps,) = [each for each in histograms.patches if each.get_gid() == f"distances-{label}"]
        counts, edges, _ = steps.get_data()
        assert counts.sum() == 2500
        assert counts[edges[:-1] >= 0].sum() == np.sum(x[y == label] @ plane.weights >= 0.5)
    assert [text.get_text() for text in weights.get_yticklabels()] == list("bcad")


def test_long_names_are_whole_and_no_two_bars_have_one_label():
    question = "How satisfied are you with the quality of the {} that you received"
    names = [question.format(part) for part in ("service", "food")]
    names += [f"{'very ' * 20}{word}{' long' * 20}" for word in ("hot", "cold")]
    weights = draw(Hyperplane([4, 3, 2, 1]), np.eye(4), SIDES, feature_names=names).figure.axes[2]
    labels = [" ".join(text.get_text().split()) for text in weights.get_yticklabels()]
    assert labels[:2] == names[:2]
    assert len(set(labels)) == 4


def test_a_large_table_is_drawn_whole_in_a_small_file(marks, tmp_path):
    x = np.random.default_rng(0).normal(size=(100_000, 2))
    ax = draw(Hyperplane([1, 0.2], 0), x, x[:, 0] > 0)
    assert len(marks(ax, "class-0")) + len(marks(ax, "class-1")) == len(x)
    assert style.save(ax.figure, tmp_path / "large.svg", dpi=60).stat().st_size < 1e6


@pytest.mark.parametrize("dimension", [1, 2, 3, 4])
def test_names_are_shown_as_typed_and_the_legend_is_clear_of_the_data(dimension, tmp_path):
    features, classes = ["$cost_{usd}", "$a^$", "<b>x</b>", "_d"][:dimension], ["_no", "$yes_$"]
    x = np.random.default_rng(0).normal(size=(4, dimension))
    plane = Hyperplane(np.ones(dimension))
    ax = draw(plane, x, SIDES, feature_names=features, class_names=classes)
    page = ElementTree.parse(style.save(ax.figure, tmp_path / "names.svg"))
    assert {*features, *classes} <= {text.lstrip("\u200b") for text in page.getroot().itertext()}
    ax.figure.draw_without_rendering()
    legend = ax.figure.legends[0].get_window_extent()
    assert not any(legend.overlaps(each.get_window_extent()) for each in ax.figure.axes)


def test_pyplot_gets_a_figure_only_when_none_is_given():
    before = set(pyplot.get_fignums())
    given = style.figure().subplots()
    assert plots.hyperplane(Hyperplane(np.ones(4)), np.eye(4), SIDES, ax=given) is given
    assert given.figure.axes == [given]
    assert set(pyplot.get_fignums()) == before
    ax = plots.hyperplane(Hyperplane([2, 0], 3), SQUARE, SIDES)
    assert pyplot.gcf() is ax.figure
    pyplot.close(ax.figure)


@pytest.mark.parametrize(
    ("plane", "options", "message"),
    [
        (None, {}, "soft_margin"),
        (Hyperplane([1, 2, 3]), {}, "3 columns"),
        (Hyperplane([1, 2]), {"feature_names": ["a"]}, "1 names where 2"),
        (Hyperplane([1, 2]), {"class_names": ["a", "b", "c"]}, "3 names where 2"),
    ],
)
def test_bad_input_is_named(plane, options, message):
    with pytest.raises(InputError, match=message):
        draw(plane, SQUARE, SIDES, **options)
