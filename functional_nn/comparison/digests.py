"""Digests of users' code, by which a results folder knows that it has not changed."""

import hashlib
import re
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..data import Dataset
from ..data.sampling import evenly
from ..parallel import devices
from ..parallel.program import Layout, Program
from ..parallel.spec import RunSpec
from ..sparse.matrices import dense
from ..storage import provenance
from ..training.advance import advance
from ..training.augmentation import Augmentation, applied
from ..training.compiling import NEEDS_VALUE, compiled
from ..training.loop import Loop
from ..training.overrides import with_settings
from ..training.starting import draw_params
from ..training.trees import on_host
from .candidates import Candidate
from .listing import is_built_in
from .search import RATE, is_plain

_CALLBACK = re.compile(r"custom_call @\w*callback")


class Digests(NamedTuple):
    """These change with whatever is computed, a user's code and constants too."""

    training: str
    start: str = ""  # Of the starting weights.
    calls_back: bool = False  # To Python, whose answers no digest can know.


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
    training, start, calls_back = zip(*map(_digests_of_run, specs), strict=True)
    return Digests(provenance.digest(training), provenance.digest(start), any(calls_back))


def _digests_of_run(spec: RunSpec, traces_floats: bool = True) -> Digests:
    """From its lowered program. They owe nothing to the other runs, or to the machine's size."""
    learner = with_settings(spec.learner, spec.config).checked()
    alone = spec._replace(learner=learner, config={}, observer=None)
    program = Program(alone, Layout(1), outputs_only=True, traces_floats=traces_floats)
    try:
        program.compile(devices.local_devices()[0], spec.data, submit=lambda *_: None)
    except NEEDS_VALUE:
        if not traces_floats:
            raise
        return _digests_of_run(spec, traces_floats=False)
    texts = {function: lowered.as_text() for (function, _), lowered in program.lowered.items()}
    calls_back = any(map(_CALLBACK.search, texts.values()))
    weights = Loop.of(program.caller, *spec.data).draw(spec.split.seed)
    start = _digest(texts.pop(draw_params), weights)
    training = _digest("".join(texts.values()), program.caller.first_argument(advance))
    return Digests(training, start, calls_back)


def _digest(program: str, arrays: Any) -> str:
    digest = hashlib.sha256(program.encode())
    for leaf in jax.tree.leaves(on_host(arrays)):
        digest.update(leaf.tobytes())
    return digest.hexdigest()
