import re

import jax
import numpy as np
import pytest
from scipy import sparse

import functional_nn as fnn
from functional_nn.sklearn import RuleClassifier

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(40_000, 12)) * (RANDOM.random((40_000, 12)) < 0.3)
Y = (X[:, :3].sum(axis=1) > 0).astype(int)
SIZES = [0, 1, 2, 511, 512, 513, 2049, 40_000, *RANDOM.integers(1, 3000, 30)]


def compilations(caplog):
    return len(re.findall(r"Compiling jit\(\w+\)", caplog.text))


@pytest.mark.slow
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_any_number_of_rows_is_answered_by_a_few_programs(form, caplog):
    run = fnn.fit(fnn.Objective(fnn.mlp(5, 1)), (X[:64], Y[:64]), epochs=1)
    first, _, last = run.params
    wanted = np.tanh(X @ first["w"].T + first["b"]) @ last["w"].T + last["b"]
    with jax.log_compiles():
        for size in SIZES:
            np.testing.assert_allclose(run.scores(form(X[:size])), wanted[:size], atol=1e-5)
    assert compilations(caplog) <= 4


def test_an_estimator_fits_and_predicts_on_other_numbers_of_rows_without_compiling(caplog):
    def answers(rows):
        return RuleClassifier("logistic").fit(X[:rows], Y[:rows]).predict(X[: rows // 2])

    answers(400)
    with jax.log_compiles():
        for rows in (333, 517, 905):
            assert np.mean(answers(rows) == Y[: rows // 2]) > 0.9
    assert compilations(caplog) == 0


def test_predicting_passes_through_jit_whether_or_not_the_rows_are_traced():
    run = fnn.fit(fnn.Objective(fnn.linear()), (X[:64], Y[:64]), epochs=1)
    assert np.array_equal(jax.jit(run.predict)(X[:9]), run.predict(X[:9]))
    assert np.array_equal(jax.jit(lambda: run.predict(X[:9]))(), run.predict(X[:9]))
