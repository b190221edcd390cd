"""Every public name is documented, and its example runs."""

import doctest
import inspect
import re

import jax
import jax.numpy as jnp
import matplotlib
import numpy as np
import optax
import pytest

import functional_nn as fnn
from functional_nn import sklearn

pytestmark = pytest.mark.slow


def public(module):
    for name in module.__all__:
        found = getattr(module, name)
        if inspect.ismodule(found):
            yield from public(found)
        elif getattr(found, "__module__", "").startswith("functional_nn"):
            yield found


NAMES = {
    found.__qualname__ + f" ({found.__module__})": found
    for m in (fnn, sklearn)
    for found in public(m)
}


@pytest.mark.parametrize("name", NAMES)
def test_a_docstring_gives_arguments_result_and_an_example_that_holds(name, tmp_path, monkeypatch):
    found, text = NAMES[name], inspect.getdoc(NAMES[name])
    if name.startswith("from_nnx"):  # NNX fails to import when it lags behind JAX's private parts
        pytest.importorskip("flax.nnx", exc_type=ImportError)
    if inspect.isfunction(found):
        assert "Returns:" in text
    if found not in (fnn.InputError, fnn.models.Model, fnn.models.Statistics):
        arguments = [a for a in inspect.signature(found).parameters if not a.startswith("_")]
        assert [
            a for a in arguments if not re.search(rf"\b{a}\b", text.partition("Args:")[2])
        ] == []

    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    names = {"fnn": fnn, "np": np, "jax": jax, "jnp": jnp, "optax": optax}
    example = doctest.DocTestParser().get_doctest(text, names, name, None, None)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert failed == 0 < attempted
