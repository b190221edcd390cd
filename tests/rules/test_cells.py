"""The rules through time on any cell, and e-prop against its eligibility traces."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import functional_nn as fnn
from functional_nn import rules
from functional_nn.models import Cell, Dense, GRUCell, LastStep, LIFCell, LowPassCell, Recurrent
from tests.rules import zoo
from tests.rules.support import (
    assert_close,
    blobs,
    gradient,
    problem,
    relative_error,
    softmax,
    update,
)

pytestmark = pytest.mark.usefixtures("float64")


def counting_step(params, state, x):
    """Its state has two arrays and a counter, and its output is none of them."""
    h = jnp.sin(params["a"] @ state["h"] + params["b"] @ x + state["c"])
    c = jnp.where(state["n"] % 2, state["c"] * params["gain"], h[::-1])
    return {"h": h, "c": c, "n": state["n"] + 1}, h * c * params["gain"]


OWN = Cell(
    zoo.draw(a=(3, 3), b=(3, 2), gain=(3,)),
    lambda x: {"h": jnp.ones(3), "c": jnp.zeros(3), "n": 0},
    counting_step,
)
CELLS = {"gru": GRUCell(3), "adaptive": LIFCell(3, adaptation=0.2, threshold=0.3), "own": OWN}
every_cell = pytest.mark.parametrize("name", [*CELLS, "linen gru"])


def case(name, rows=3):
    if name not in CELLS:
        return zoo.case(name, rows)
    model = fnn.Sequential([Recurrent(cell=CELLS[name]), LastStep(), Dense(3)])
    return problem(model, blobs(rows, shape=(3, 2)))


@pytest.mark.slow
@every_cell
@pytest.mark.parametrize(
    ("rule", "rows"), [(rules.RTRL(), 1), (rules.RTRL(), 3), (rules.TruncatedBPTT(3), 3)]
)
def test_rtrl_and_a_truncation_that_cuts_nothing_are_the_gradient(name, rule, rows):
    whole = case(name, rows)
    assert_close(update(rule, *whole, {}), gradient(*whole))


@pytest.mark.slow
@every_cell
def test_uoro_is_noisy_and_its_mean_is_the_gradient(name):
    objective, params, batch = whole = case(name)
    draw = jax.jit(jax.vmap(lambda key: rules.UORO().grad(key, objective, params, {}, batch)[0]))
    draws = draw(jax.random.split(jax.random.key(0), 20_000))
    one, mean = (jax.tree.map(take, draws) for take in (lambda g: g[0], lambda g: g.mean(0)))
    assert relative_error(mean, gradient(*whole)) < relative_error(one, gradient(*whole)) / 20


def test_truncation_on_a_gru_is_the_gradient_from_the_state_at_the_cut():
    objective, params, batch = case("gru")
    cell = CELLS["gru"]

    def scores(weights, x):
        h = jax.lax.stop_gradient(Recurrent(cell=cell).apply(weights[0], x[:2])[-1])
        return Dense(3).apply(weights[2], cell.step(weights[0], h, x[2])[1])

    cut = fnn.Objective(fnn.models.Functions(None, scores))
    assert_close(
        update(rules.TruncatedBPTT(2), objective, params, batch), gradient(cut, params, batch)
    )


def by_traces(cell, kappa, params, batch, feedback):
    """Bellec et al. (2020), forward in time."""
    w, readout = np.column_stack([params[0]["w"], params[0]["b"]]), params[2]
    alpha, theta, beta, rho = cell.decay, cell.threshold, cell.adaptation, cell.adaptation_decay
    total = np.zeros_like(w)
    for x, y, weight in zip(*batch, strict=True):
        v, a, z, filtered = np.zeros((4, len(w)))
        u_bar, eps, e_bar = np.zeros(w.shape[1]), np.zeros_like(w), np.zeros_like(w)
        for now, label in zip(x, y, strict=True):
            u = np.concatenate([z, now, [1]])
            v, a = alpha * v + w @ u - theta * z, rho * a + z
            z = 1.0 * (v - theta - beta * a > 0)
            psi = 0.3 / theta * np.maximum(0, 1 - abs(v - theta - beta * a) / theta)
            u_bar = alpha * u_bar + u
            e = psi[:, None] * (u_bar[None] - beta * eps)
            eps, e_bar, filtered = rho * eps + e, kappa * e_bar + e, kappa * filtered + z
            error = softmax(readout["w"] @ filtered + readout["b"]) - np.eye(3)[label]
            total += weight / len(batch.x) * (error @ feedback)[:, None] * e_bar
    return {"w": total[:, :-1], "b": total[:, -1]}


@pytest.mark.parametrize("adaptation", [0.0, 0.4])
@pytest.mark.parametrize("symmetric", [True, False])
def test_e_prop_equals_its_traces(adaptation, symmetric):
    cell = LIFCell(6, threshold=0.7, adaptation=adaptation, adaptation_decay=0.8)
    model = fnn.Sequential([Recurrent(cell=cell), Recurrent(cell=LowPassCell(0.6)), Dense(3)])
    labels = np.random.default_rng(0).integers(3, size=(4, 15))
    _, params, batch = whole = problem(model, blobs(4, shape=(15, 2))._replace(y=labels))
    state = (rule := rules.EProp(symmetric)).init(jax.random.key(0), *whole)
    feedback = params[2]["w"] if symmetric else np.asarray(state[2])
    found, true = update(rule, *whole, state), gradient(*whole)
    assert_close(found[0], by_traces(cell, 0.6, params, batch, feedback))
    assert_close(found[2], true[2])
    assert relative_error(found[0], true[0]) > 0.05
