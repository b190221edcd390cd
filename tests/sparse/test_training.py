"""Sparse rows train as their dense array does, without ever being one."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy import sparse

import functional_nn as fnn
from functional_nn.comparison.catalogue import FOR_ONE_LAYER, FOR_SEQUENCES, RULES
from functional_nn.errors import InputError
from functional_nn.sparse.dense_code import sparsely
from functional_nn.sparse.rows import SparseRows
from functional_nn.training.learner import Learner

pytestmark = pytest.mark.slow


def uneven_rows(rows=30, width=300, classes=3):
    """With an empty row, and a full one at the place that padding repeats."""
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, width)) * (random.random((rows, width)) < 0.02)
    x[0], x[5] = random.normal(size=width) / 8, 0
    return sparse.csr_array(x), random.integers(classes, size=rows)


def assert_close(found, wanted):
    chex.assert_trees_all_close(found, wanted, rtol=1e-3, atol=2e-5)


def searching(learning_rate):
    return optax.chain(optax.sgd(learning_rate), optax.scale_by_backtracking_linesearch(3))


def sign_descent(key, objective, params, batch):
    assert isinstance(batch.x, jax.Array)
    gentler = batch._replace(x=jnp.tanh(batch.x[:, ::-1]))
    return jax.tree.map(jnp.sign, jax.grad(objective.value)(params, gentler))


@pytest.mark.parametrize(
    "name", [*(n for n in RULES if RULES[n] not in FOR_SEQUENCES), "a function"]
)
def test_every_rule_takes_the_step_that_it_takes_on_a_dense_batch(name):
    method, (x, y) = RULES.get(name), uneven_rows()
    model = fnn.linear(3) if method in FOR_ONE_LAYER else fnn.mlp(4, 3)
    objective = fnn.Objective(model, (method and method.loss) or fnn.losses.cross_entropy)
    learner = Learner(objective.for_targets(y), method.rule if method else sign_descent).checked()
    index, rows = np.array([3, 0, 5, 9]), SparseRows.of(x)
    batch = fnn.Batch(jnp.asarray(x[index].toarray()), y[index], np.ones(4, np.float32))
    shapes = jax.eval_shape(learner.init, np.uint32(0), batch)
    random = np.random.default_rng(1)
    state = jax.tree.map(lambda s: random.uniform(0, 0.1, s.shape).astype(s.dtype), shapes)

    @jax.jit
    def both(state):
        cells = rows.batch(index, np.ones(4, bool))
        return sparsely(learner.step, state, batch._replace(x=cells)), learner.step(state, batch)

    assert_close(*both(state))


@pytest.mark.parametrize(
    "how",
    [
        {"batch_size": 1, "rule": fnn.rules.AveragedPerceptron()},
        {"optimizer": optax.adam, "weight_decay": 0.01, "observe": lambda now: now.batch.x.max()},
        {"optimizer": searching, "batch_size": None, "learning_rate": 1.0},
    ],
    ids=["online", "adam", "line search"],
)
def test_a_run_is_that_of_the_dense_array(how):
    x, y = uneven_rows()
    how = {"batch_size": 8, "epochs": 2, "learning_rate": 0.1} | how
    found, wanted = (
        fnn.fit(fnn.Objective(fnn.linear(3)), (rows, y), validation=(rows[:11], y[:11]), **how)
        for rows in (sparse.coo_matrix(x).tocsc(), x.toarray())
    )
    assert_close(found.params, wanted.params)
    assert_close(found.history, wanted.history)


def test_a_sweep_with_row_weights_is_that_of_the_dense_array():
    x, y = uneven_rows()
    objective, weight = fnn.Objective(fnn.mlp(4, 3)), np.arange(30) % 3
    found, wanted = (
        fnn.sweep(objective, (rows, y, weight), learning_rates=[0.1, 1], epochs=2, batch_size=8)
        for rows in (x, x.toarray())
    )
    assert_close(found.params, wanted.params)


def test_the_rate_has_the_gradient_that_it_has_on_the_dense_array():
    x, y = uneven_rows()

    def last_loss(rate, rows):
        run = fnn.fit(fnn.Objective(fnn.linear(3)), (rows, y), learning_rate=rate, epochs=2)
        return run.history["loss"][-1]

    assert_close(jax.grad(last_loss)(0.5, x), jax.grad(last_loss)(0.5, x.toarray()))


@pytest.mark.parametrize("name", ["logistic", "perceptron", "passive-aggressive"])
def test_a_step_needs_no_room_for_a_dense_batch_or_gradient(name):
    x = sparse.random_array(
        (64, 100_000), density=1e-4, format="csr", random_state=np.random.default_rng(0)
    )
    learner = Learner(fnn.Objective(fnn.linear(3)), RULES[name].rule).checked()
    batch = fnn.Batch(np.zeros((1, 100_000), np.float32), np.zeros(1, int), np.ones(1, np.float32))

    def step(state, rows):
        cells = rows.batch(jnp.arange(32), jnp.ones(32, bool))
        return sparsely(learner.step, state, fnn.Batch(cells, jnp.ones(32, int), jnp.ones(32)))

    trace = jax.make_jaxpr(step)(
        jax.eval_shape(learner.init, np.uint32(0), batch), SparseRows.of(x)
    )
    wide = [e.primitive.name for e in trace.eqns if e.outvars[0].aval.size >= 100_000]
    assert [name for name in wide if name != "transpose"] == ["scatter-add"]


def test_one_long_row_pads_no_other_and_slows_only_its_own_batch():
    random = np.random.default_rng(0)
    short = sparse.random_array((299, 5000), density=1e-3, random_state=random)
    x, y = sparse.vstack([np.full((1, 5000), 0.01), short], "csr"), np.arange(300) % 2
    rows = SparseRows.of(x)
    assert rows.values.size < 3 * x.nnz
    batch = rows.batch(np.arange(1, 9), np.ones(8, bool))
    assert batch.is_small
    assert batch.small().values.size < 500
    found, wanted = (
        fnn.fit(fnn.Objective(fnn.linear()), (each, y), learning_rate=1.0, epochs=1, batch_size=8)
        for each in (x, x.toarray())
    )
    assert_close(found.params, wanted.params)
    assert_close(found.scores(x), wanted.scores(x.toarray()))


def test_a_dense_batch_past_the_limit_is_refused_before_it_is_made():
    x = sparse.eye_array(1000, 1_000_000)
    with pytest.raises(InputError, match="smaller batch"):
        fnn.fit(fnn.Objective(fnn.linear()), (x, [0, 1] * 500), rule=sign_descent, batch_size=None)


def test_a_nan_is_refused_in_training_and_gets_no_class_later():
    x, y = uneven_rows()
    run = fnn.fit(fnn.Objective(fnn.linear(3)), (x, y), epochs=1)
    x = x.tolil()
    x[4, 17] = np.nan
    assert np.flatnonzero(run.predict(x) < 0).tolist() == [4]
    with pytest.raises(InputError, match=r"NaN at \[4, 17\]"):
        fnn.fit(fnn.Objective(fnn.linear(3)), (x, y))
    with pytest.raises(InputError, match="cannot take"):
        run.predict(x[:, :10])
