"""What a model file holds, and how it is written. docs/file-formats.md describes it."""

from dataclasses import asdict
from typing import Any

import jax
import numpy as np

from ..storage.archive import Format
from ..training.key_data import as_key_data
from .blueprints import blueprint
from .network import Network

FORMAT = Format("functional_nn.model", version=3, noun="model")

_PROBE_ROWS = 4


def named_leaves(prefix: str, tree: Any) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(as_key_data(tree))
    return {prefix + jax.tree_util.keystr(path): leaf for path, leaf in leaves}


def probe(network: Network, features: int) -> np.ndarray:
    """The scores of a few made-up rows, by which to know the code that a file cannot hold."""
    waves = np.sin(np.arange(_PROBE_ROWS * features) ** 2.0).reshape(_PROBE_ROWS, features)
    scaling = network.scaling
    return network.scores(waves > 0 if scaling is None else scaling.mean + scaling.scale * waves)


def pack(network: Network, features: int, about: dict[str, Any]) -> bytes:
    arrays = named_leaves("params", network.params) | named_leaves("rule", network.rule_state)
    if network.scaling is not None:
        arrays |= asdict(network.scaling)
    description = {
        "model": blueprint(network.model),
        "shape": network.shape,
        "scaled": network.scaling is not None,
        "rule_predicts": network.rule is not None,
        "rule": blueprint(network.rule),
    }
    if not description["model"] or (network.rule is not None and not description["rule"]):
        arrays["probe"] = probe(network, features)
    return FORMAT.pack(arrays, description | about)
