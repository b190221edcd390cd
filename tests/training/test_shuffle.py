import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from functional_nn.training.randomness import shuffled

LONGEST = 300


@jax.jit
def order(count, seed, epoch):
    positions = jnp.arange(LONGEST)
    return shuffled(jnp.where(positions < count, positions, 0), count, seed, epoch)


@given(st.integers(1, LONGEST), st.integers(0, 2**32 - 1), st.integers(0, 10**6))
def test_it_is_a_permutation(count, seed, epoch):
    assert sorted(order(count, np.uint32(seed), epoch)[:count].tolist()) == list(range(count))


def test_all_orders_of_five_rows_are_equally_likely():
    orders = jax.vmap(order, (None, None, 0))(5, np.uint32(0), np.arange(12_000))[:, :5]
    _, counts = np.unique(orders, axis=0, return_counts=True)
    assert len(counts) == 120
    assert chisquare(counts).pvalue > 0.01


def test_neighbours_part_at_random_from_seed_to_seed():
    seeds = np.arange(12_000, dtype=np.uint32)
    orders = np.asarray(jax.vmap(order, (None, 0, None))(LONGEST, seeds, 0))
    gaps = (orders[:, 1] - orders[:, 0]) % LONGEST
    assert chisquare(np.bincount(gaps)[1:]).pvalue > 0.01
