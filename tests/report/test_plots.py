from dataclasses import replace

import numpy as np
import pytest

import functional_nn as fnn
from functional_nn.plots import style


@pytest.fixture
def ax():
    return style.figure().add_subplot()


def drawn(ax, gid):
    return [line.get_xydata() for line in ax.lines if line.get_gid() == gid]


def test_scores_show_the_metric_that_ranks(network, ax):
    (result,) = network.results
    assert fnn.plots.scores(network, ax=ax) is ax
    assert drawn(ax, "mean")[0][0, 0] == pytest.approx(result.fold_balanced_accuracy.mean())
    assert tuple(drawn(ax, "interval")[0][:, 0]) == result.balanced_interval
    assert ax.get_xlabel().startswith("balanced accuracy")
    assert "33.3%" in ax.get_title("right")


def test_learning_curves_end_at_each_method_s_error(two, ax):
    fnn.plots.learning_curves(two, ax=ax)
    for line, result in zip(ax.lines, two.results, strict=False):
        assert line.get_xydata()[-1] == pytest.approx([60, 1 - result.accuracy], abs=1e-6)


def test_time_is_one_run_s_share(network, ax):
    (entry,), (result,) = network.entries, network.results
    timed = replace(entry, records=[replace(record, seconds=2.5) for record in entry.records])
    fnn.plots.time_curves(replace(network, entries=(timed,)), ax=ax)
    assert ax.lines[0].get_xdata() == pytest.approx([0.5, 1, 1.5, 2, 2.5])
    assert ax.lines[0].get_ydata()[-1] == pytest.approx(result.balanced_accuracy, abs=1e-6)


def test_a_diverged_rate_leaves_a_gap_on_an_axis_that_reaches_it(two, ax):
    fnn.plots.learning_rates(two, ax=ax)
    (delta,) = (ax.lines[rank] for rank, own in enumerate(two.results) if own.diverged)
    assert np.isnan(delta.get_ydata()).tolist() == [False, False, True]
    assert ax.get_xlim()[0] < 0.01 < 1e3 < ax.get_xlim()[1]


def test_forty_methods_are_all_drawn_and_twelve_are_named(wandering):
    ax = fnn.plots.learning_curves(wandering(8, 2, 2, methods=40), figure=style.figure())
    labels = [text.get_text() for text in ax.figure.legends[0].get_texts()]
    assert labels[:13] == [*(f"method {rank}" for rank in range(12)), "28 more"]
    assert sum(len(line.get_xdata()) == 3 for line in ax.lines) == 40


def test_diagnostics_have_a_panel_for_each_layer_and_measure_that_applies(network):
    figure = fnn.plots.layer_diagnostics(network, figure=style.figure()).figure
    recorded = network.results[0].diagnostics
    # Feedback alignment draws nothing at random, so it has no signal-to-noise.
    expected = [recorded[name].T for name in ("angle", "norm_ratio", "feedback_angle")]
    shown = [panel.lines[0].get_ydata() for panel in figure.axes]
    np.testing.assert_allclose(shown, np.concatenate(expected))


def test_diagnostics_from_histories(ax):
    history = {"loss": np.ones(2), "angle": np.array([[80.0, 10], [40, 5]])}
    fnn.plots.layer_diagnostics({"a": history, "b": {"loss": np.ones(2)}}, layer=2, ax=ax)
    assert ax.lines[0].get_xydata().tolist() == [[1, 10], [2, 5]]
    assert len(fnn.plots.layer_diagnostics(history, figure=style.figure()).figure.axes) == 2


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ({"loss": np.ones(3)}, {}, "observe=fnn.diagnostics.everything"),
        ({"angle": np.ones((2, 2, 3, 2))}, {}, "Of a sweep"),
        ({"angle": np.ones((3, 2))}, {"layer": 0}, "layers 1 to 2"),
        ({"angle": np.ones((3, 2))}, {"measure": "angel"}, "Did you mean 'angle'"),
        ([1, 2], {}, "or a run"),
    ],
)
def test_what_cannot_be_diagnosed_is_refused(source, options, message):
    with pytest.raises(fnn.InputError, match=message):
        fnn.plots.layer_diagnostics(source, **options)
