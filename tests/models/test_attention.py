import jax
import numpy as np
import pytest
from flax import linen

import functional_nn as fnn
from functional_nn.models import Attention, PositionEmbedding, TransformerBlock
from tests.rules.support import assert_close, random_like

pytestmark = pytest.mark.usefixtures("float64")

X = np.random.default_rng(0).normal(size=(5, 6))


def by_flax(params, x, causal):
    """With two heads of three features."""
    own = {
        name: {
            "kernel": params[name]["w"].T.reshape(6, 2, 3),
            "bias": params[name]["b"].reshape(2, 3),
        }
        for name in ("query", "key", "value")
    }
    own["out"] = {"kernel": params["output"]["w"].T.reshape(2, 3, 6), "bias": params["output"]["b"]}
    mask = linen.make_causal_mask(x[:, 0]) if causal else None
    with jax.numpy_rank_promotion("allow"):
        return linen.MultiHeadDotProductAttention(2).apply({"params": own}, x, mask=mask)


@pytest.mark.slow
@pytest.mark.parametrize("causal", [False, True])
def test_attention_equals_flaxs(causal):
    params = random_like(Attention(2).init(jax.random.key(0), X))
    assert_close(Attention(2, causal).apply(params, X), by_flax(params, X, causal))


def test_a_block_adds_attention_and_then_an_mlp_each_after_its_norm():
    block = TransformerBlock(2, hidden=7, causal=True, activation=jax.numpy.tanh)
    params = random_like(block.init(jax.random.key(0), X))

    def norm(own, x):
        centred = x - x.mean(1, keepdims=True)
        return centred / np.sqrt(x.var(1, keepdims=True) + 1e-5) * own["scale"] + own["shift"]

    x = X + np.asarray(by_flax(params["attention"], norm(params["attention_norm"], X), True))
    hidden = np.tanh(norm(params["mlp_norm"], x) @ params["hidden"]["w"].T + params["hidden"]["b"])
    assert_close(
        block.apply(params, X), x + hidden @ params["output"]["w"].T + params["output"]["b"]
    )


def test_shapes_that_do_not_suit_are_refused():
    with pytest.raises(fnn.InputError, match="4 heads cannot share 6"):
        Attention(4).init(jax.random.key(0), X)
    with pytest.raises(fnn.InputError, match="5 steps, and the model has positions for the 3"):
        PositionEmbedding().apply(PositionEmbedding().init(jax.random.key(0), X[:3]), X)
