"""Randomness. Each use has its own stream, so that runs of one seed are paired across rules."""

from enum import IntEnum

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

# Two rows keep their distance through a round with probability 1/2.
_SHUFFLE_ROUNDS = 24


class RandomStream(IntEnum):
    WEIGHTS = 0
    RULE = 1
    NOISE = 2
    OBSERVER = 3
    DROPOUT = 4
    AUGMENTATION = 5
    AFTER_UPDATE = 6
    END_OF_TASK = 7

    def key(self, seed: Array, step: Array | int = 0) -> Array:
        """Indexed by the absolute step, so that resuming changes nothing."""
        return jax.random.fold_in(jax.random.fold_in(jax.random.key(seed), self.value), step)


def _mix(bits: Array) -> Array:
    """The 32-bit finaliser of MurmurHash3."""
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


def shuffled(positions: Array, count: Array, seed: Array, epoch: Array) -> Array:
    """Where a random permutation of `range(count)` sends each position.

    This is the swap-or-not shuffle of Hoang, Morris and Rogaway (2012). It needs no sort, which
    on a CPU costs more than an online epoch, and `count` may differ between mapped runs.
    """
    count = count.astype(jnp.uint32)
    base = _mix(_mix(seed + np.uint32(0x9E3779B9)) ^ epoch.astype(jnp.uint32))

    def swap(carry: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
        places, key = carry
        key = _mix(key + np.uint32(0x9E3779B9))
        pivot = jax.lax.rem(key, count)
        partner = jnp.where(places <= pivot, pivot - places, pivot + count - places)
        heads = _mix(jnp.maximum(places, partner) ^ key) >> 31 == 1
        return (jnp.where(heads, partner, places), key), None

    start = positions.astype(jnp.uint32), base
    return jax.lax.scan(swap, start, length=_SHUFFLE_ROUNDS)[0][0].astype(jnp.int32)
