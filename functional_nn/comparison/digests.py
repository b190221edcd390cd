"""Digests of users' code, by which a results folder knows that it has not changed."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from ..data import Dataset
from ..data.sampling import evenly
from ..parallel.planning import digests_of
from ..parallel.program import Digests
from ..sparse.matrices import dense
from ..storage import provenance
from ..training.augmentation import Augmentation, applied
from ..training.compiling import compiled
from .candidates import Candidate
from .listing import is_built_in
from .search import RATE, is_plain


def digest_of_augmentation(augment: Augmentation, data: Dataset) -> str:
    """Two functions may have one name. They are told apart by what they make of a few rows."""
    rows = np.nan_to_num(dense(data.x[evenly(len(data.y), 16)])).reshape(-1, *data.shape)
    rows = jnp.asarray(rows.astype(int) if data.as_ids else rows)
    keys = jax.random.split(jax.random.key(0), len(rows))
    changed = compiled(_augment_rows, augment, keys, rows)
    return provenance.digest(np.asarray(changed, np.float32))


def _augment_rows(augment: Augmentation, keys: jax.Array, rows: jax.Array) -> jax.Array:
    return jax.vmap(partial(applied, augment))(keys, rows)


def digests_of_candidate(candidate: Candidate) -> Digests:
    method, axes = candidate.method, candidate.space.axes
    named = candidate.space.named_axes
    objects = [
        {n: w} for n in axes for v, w in zip(axes[n], named[n], strict=True) if not is_plain(v)
    ]
    if is_built_in(method) and not objects and candidate.learner.augment is None:
        known = [method.rule_name, method.named_optimizer.name, method.model]
        return Digests(provenance.digest(known))
    specs = [candidate.spec("tuning", 0, 0, {RATE: 1.0} | config) for config in [{}, *objects]]
    training, start, calls_back = zip(*map(digests_of, specs), strict=True)
    return Digests(provenance.digest(training), provenance.digest(start), any(calls_back))
