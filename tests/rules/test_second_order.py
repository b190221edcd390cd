"""Second-order rules and optimizers, against their formulas in NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.flatten_util import ravel_pytree
from scipy.special import softmax
from sklearn.model_selection import train_test_split

import functional_nn as fnn
from functional_nn import rules
from functional_nn.models import Conv, Flatten

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(40, 3)) @ RANDOM.normal(size=(3, 3)) + 1
Y = RANDOM.normal(size=40)


def update_of(rule, objective, x, y):
    batch = fnn.Batch(x, y, np.ones(len(x)))
    state = fnn.start(objective, batch, rule=rule)
    found = rule.grad(jax.random.key(0), objective, state.params, state.rule_state, batch)[0]
    return state.params, found, jax.grad(objective.value)(state.params, batch)


@pytest.mark.parametrize(
    ("rule", "weight"),
    [
        (rules.GaussNewton(1e-12), np.linspace(0, 2, 40)),
        (rules.KFAC(1e-24, trust=1e9), (np.arange(40) % 4 > 0).astype(float)),
    ],
)
def test_one_undamped_step_solves_least_squares(rule, weight, float64):
    line = fnn.Objective(fnn.linear(), fnn.losses.squared_error)
    how = {"rule": rule, "learning_rate": 1.0, "epochs": 1, "batch_size": None}
    design, root = np.c_[X, np.ones(40)], np.sqrt(weight)
    solved = np.linalg.lstsq(design * root[:, None], Y * root)[0]
    found = fnn.fit(line, (X, Y, weight), **how).predict(X)
    np.testing.assert_allclose(np.ravel(found), design @ solved, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("rows", [2, 40])
def test_gauss_newton_solves_the_damped_system_of_a_network(rows, float64):
    objective, x, y = fnn.Objective(fnn.mlp(4, 3)), X[:rows], np.arange(rows) % 3
    params, update, gradient = update_of(rules.GaussNewton(0.05), objective, x, y)
    flat, as_params = ravel_pytree(params)
    slopes = jax.jacobian(lambda w: objective.scores(as_params(w), x))(flat)
    p = softmax(np.asarray(objective.scores(params, x)), axis=1)
    curvature = p[:, :, None] * np.eye(3) - p[:, :, None] * p[:, None]
    matrix = np.einsum("rip,rij,rjq->pq", slopes, curvature, slopes) / rows
    wanted = np.linalg.solve(matrix + 0.05 * np.eye(len(flat)), ravel_pytree(gradient)[0])
    np.testing.assert_allclose(ravel_pytree(update)[0], wanted, atol=1e-9)


@pytest.mark.slow
def test_kfac_is_gauss_newton_in_each_layer_of_a_linear_chain(float64):
    chain = fnn.Sequential([fnn.linear(1), fnn.linear(1)])
    objective = fnn.Objective(chain, fnn.losses.squared_error)
    params, update, gradient = update_of(rules.KFAC(1e-24, trust=1e9), objective, X, Y[:, None])
    for layer in range(2):
        flat, as_layer = ravel_pytree(params[layer])

        def scores(w, layer=layer, as_layer=as_layer):
            return objective.scores((*params[:layer], as_layer(w), *params[layer + 1 :]), X)[:, 0]

        slopes = np.asarray(jax.jacobian(scores)(flat))
        wanted = np.linalg.solve(slopes.T @ slopes / 40, ravel_pytree(gradient[layer])[0])
        np.testing.assert_allclose(ravel_pytree(update[layer])[0], wanted, rtol=1e-6)


@pytest.mark.slow
def test_kfac_takes_a_convolution_over_the_whole_image_as_the_dense_layer_that_it_is(float64):
    x = RANDOM.normal(size=(40, 3, 3, 2))
    model = fnn.Sequential([Conv(1, 3, padding="valid", initializer="zeros"), Flatten()])
    objective = fnn.Objective(model, fnn.losses.squared_error)
    update = update_of(rules.KFAC(1e-24, trust=1e9), objective, x, Y[:, None])[1]
    design = np.c_[x.reshape(40, -1), np.ones(40)]
    found = objective.scores(optax.tree.scale(-1, update), x).ravel()
    np.testing.assert_allclose(found, design @ np.linalg.lstsq(design, Y)[0], atol=1e-7)


@pytest.mark.slow
def test_kfac_reaches_95_percent_on_digits_in_fewer_steps_than_tuned_sgd():
    data = fnn.data.load("digits")
    x, held_x, y, held_y = train_test_split(data.x / 16, data.y, random_state=0)

    def epochs_needed(rule, rate):
        how = {"rule": rule, "learning_rate": rate, "epochs": 30, "batch_size": 128}
        run = fnn.fit(fnn.Objective(fnn.mlp(32, 10)), (x, y), validation=(held_x, held_y), **how)
        return np.argmax(np.append(run.history["validation_accuracy"], 1) >= 0.95)

    kfac, sgd = (
        min(epochs_needed(rule, rate) for rate in (0.03, 0.1, 0.3, 1.0, 3.0))
        for rule in (rules.KFAC(), rules.Backprop())
    )
    assert kfac < sgd < 30


def test_soap_is_adam_along_the_singular_vectors_of_the_first_gradient(float64):
    first, *later = RANDOM.normal(size=(5, 4, 4))
    left, _, right = np.linalg.svd(first)
    soap, adam = fnn.soap(0.1), optax.adam(0.1, b1=0.95, b2=0.95)
    state, plain = soap.update(first, soap.init(first))[1], adam.init(first)
    for gradient in later:
        update, state = soap.update(gradient, state)
        wanted, plain = adam.update(left.T @ gradient @ right.T, plain)
        np.testing.assert_allclose(update, left @ wanted @ right, atol=1e-7)


def test_muon_evens_out_the_singular_values_of_the_gradient():
    gradient = jnp.asarray(RANDOM.normal(size=(4, 4)) * [1, 2, 4, 8], jnp.float32)
    muon, (left, _, right) = optax.contrib.muon(1.0), np.linalg.svd(gradient)
    update = muon.update(gradient, muon.init(gradient), gradient)[0]
    np.testing.assert_allclose(-left.T @ update @ right.T, np.eye(4), atol=0.35)


@pytest.mark.slow
def test_each_trains_a_network_by_name_with_its_defaults():
    optimizers = [fnn.Method(name, optimizer=name) for name in ("muon", "soap", "schedule-free")]
    how = {"hidden": 8, "folds": 2, "repeats": 1, "seeds": 1, "epochs": 15}
    found = fnn.compare("wine", rules=["kfac", "gauss-newton", "kfac+replay", *optimizers], **how)
    assert min(result.accuracy for result in found.results) > 0.9
    assert {result.optimizer for result in found.results if "kfac" in result.name} == {"sgd"}
