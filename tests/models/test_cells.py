import jax
import numpy as np
import pytest

import functional_nn as fnn
from functional_nn.models import GRUCell, LIFCell, Recurrent
from functional_nn.plots import style
from tests.rules.support import assert_close, random_like

ONE_NEURON = {"w": np.array([[0.0, 1.0]]), "b": np.zeros(1)}


def test_a_gru_matches_numpy(float64):
    x, layer = np.random.default_rng(0).normal(size=(4, 2)), Recurrent(cell=GRUCell(3))
    params, h = random_like(layer.init(jax.random.key(0), x)), np.zeros(3)

    def drive(name, state, now):
        return params[name]["w"] @ np.concatenate([state, now]) + params[name]["b"]

    for now in x:
        r, z = (1 / (1 + np.exp(-drive(gate, h, now))) for gate in ("reset", "update"))
        h = (1 - z) * h + z * np.tanh(drive("candidate", r * h, now))
    assert_close(layer.apply(params, x)[-1], h)


def test_under_a_constant_current_only_an_adaptive_neuron_slows_down():
    def gaps(adaptation):
        layer = Recurrent(cell=LIFCell(1, decay=0.5, adaptation=adaptation))
        return np.diff(np.flatnonzero(layer.apply(ONE_NEURON, np.full((60, 1), 0.8))))

    assert np.ptp(gaps(0.0)) <= 1
    assert gaps(0.2)[-1] > 2 * gaps(0.2)[0]


@pytest.mark.parametrize(
    ("surrogate", "slope"),
    [
        ("triangle", 0.3 * 0.75),
        ("fast-sigmoid", 1 / 3.5**2),
        ("arctan", 1 / (1 + (np.pi / 4) ** 2)),
        (lambda u: 2 + u, 1.75),
    ],
)
def test_a_spike_has_its_surrogates_slope(surrogate, slope):
    layer = Recurrent(cell=LIFCell(1, threshold=2.0, surrogate=surrogate))
    found = jax.grad(lambda x: layer.apply(ONE_NEURON, x).sum())(np.array([[1.5]]))
    assert found.item() == pytest.approx(slope / 2)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (Recurrent, "a width or a cell"),
        (lambda: Recurrent(GRUCell(3)), "cell=GRUCell"),
        (lambda: Recurrent(cell=fnn.linear()), "is no cell"),
        (lambda: LIFCell(3, surrogate="triangel"), "Did you mean 'triangle'"),
        (lambda: LIFCell(3, decay=1.5), "decay"),
    ],
)
def test_what_is_no_cell_is_refused(make, message):
    with pytest.raises(fnn.InputError, match=message):
        make()


@pytest.mark.slow
def test_the_raster_has_a_mark_for_each_spike():
    layer = Recurrent(cell=LIFCell(5))
    objective = fnn.Objective(fnn.Sequential([layer, fnn.models.MeanOverSteps(), fnn.linear()]))
    x = np.random.default_rng(0).normal(2, 1, size=(5, 5, 2)).astype(np.float32)
    params = objective.model.init(jax.random.key(0), x[0])
    figure = fnn.plots.spikes(objective, params, x, figure=style.figure())
    for ax, example in zip(figure.axes, x[:4], strict=True):
        drawn = [line.mean(axis=0).round() - 1 for line in ax.collections[0].get_segments()]
        np.testing.assert_array_equal(drawn, np.argwhere(layer.apply(params[0], example)))
    with pytest.raises(fnn.InputError, match="no spiking layer"):
        fnn.plots.spikes(fnn.Objective(Recurrent(5)), params[0], x)
