"""The rules that probe: exact along a probe, and unbiased over them."""

import jax
import numpy as np
import pytest

import functional_nn as fnn
from functional_nn import rules
from tests.rules.support import (
    assert_close,
    blobs,
    flat,
    gradient,
    problem,
    relative_error,
    summed_over_a_basis,
    update,
)

pytestmark = pytest.mark.usefixtures("float64")

NETWORK = fnn.mlp(4, 3)


def squared_errors(rule, case, draws):
    """Each draw's squared distance from the gradient, over the gradient's squared length."""
    true = flat(gradient(*case))
    found = np.array([flat(update(rule, *case, seed=seed)) for seed in range(draws)])
    return np.sum((found - true) ** 2, axis=1) / (true @ true)


@pytest.mark.parametrize(
    ("rule", "tolerance"),
    [
        (rules.ForwardGradient(), 1e-12),
        (rules.WeightPerturbation(sigma=1e-5), 1e-8),
        (rules.NodePerturbation(sigma=1e-5), 1e-8),
    ],
)
def test_summed_over_a_basis_it_is_backprop(rule, tolerance):
    case = problem(NETWORK)
    assert_close(summed_over_a_basis(rule, *case), gradient(*case), tolerance)


def test_weight_perturbation_is_exact_on_a_quadratic_at_any_sigma():
    case = problem(fnn.linear(3), loss=fnn.losses.squared_error)
    exact = update(rules.ForwardGradient(), *case)
    for sigma in (0.01, 5.0):
        assert_close(update(rules.WeightPerturbation(sigma=sigma), *case), exact, 1e-11)


def test_the_default_sigma_survives_float32():
    with jax.enable_x64(False):
        case = problem(NETWORK)
        found, exact = (
            [update(rule, *case, seed=seed) for seed in range(10)]
            for rule in (rules.WeightPerturbation(), rules.ForwardGradient())
        )
    assert relative_error(found, exact) < 1e-3


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", [rules.ForwardGradient, rules.WeightPerturbation, rules.NodePerturbation]
)
def test_the_mean_of_many_probes_is_the_gradient_in_scale_too(kind):
    # Two layers of one shape, which would show noise that is shared between arrays.
    case = problem(fnn.mlp(4, 4), blobs(classes=4))
    assert relative_error(update(kind(probes=20_000), *case), gradient(*case)) < 0.07


def test_the_variance_is_the_parameters_over_the_probes():
    case = problem(NETWORK)
    errors = squared_errors(rules.ForwardGradient(probes=8), case, draws=400)
    assert errors.mean() == pytest.approx((flat(case[1]).size + 1) / 8, rel=0.1)


def test_node_perturbation_gives_each_row_its_own_noise():
    objective, params, batch = problem(fnn.linear(3), blobs(1))
    copies = fnn.Batch(*(np.repeat(part, 10, axis=0) for part in batch))
    errors = squared_errors(rules.NodePerturbation(), (objective, params, copies), draws=1000)
    assert errors.mean() == pytest.approx((3 + 1) / 10, rel=0.15)
