"""The state of a run, and its file."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array

from ..errors import InputError
from ..models import Params
from ..models.adapters import keys_of_older_files
from ..precision import is_narrow, widened
from ..storage.archive import Format
from ..storage.atomic import write_atomically
from .key_data import as_key_data, as_keys

_FORMAT = Format("functional_nn.state", version=3, noun="training state")
_BY_POSITION = re.compile(r"\.rule_state\[\d+\]")


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class State:
    """All that a run needs to go on. `params` are the raw weights, before any readout."""

    params: Params
    optimizer_state: Any
    rule_state: Any
    seed: Array
    step: Array
    epoch: Array
    rate: Array | None = None  # The last one, for Rprop, whose step sizes grow from it.
    arguments: tuple[str, ...] = field(default=(), metadata={"static": True})
    task: Any = field(default=None, metadata={"static": True})  # That of the first targets.

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state atomically. `fit(..., state=path)` goes on from it."""
        content = _FORMAT.pack(_named_leaves(self), {"arguments": self.arguments})
        write_atomically(Path(path), content)


def require_given(arguments: tuple[str, ...], given: dict[str, Any]) -> None:
    """A state holds no code, so a default must not pass for what the run was started with."""
    if missing := [f"{name}=" for name in arguments if given.get(name, True) is None]:
        raise InputError(
            f"This state was made with {', '.join(missing)}, and going on without would train by "
            "the defaults. Pass the same again, or another."
        )


def _named_leaves(state: State) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(as_key_data(state))
    return {jax.tree_util.keystr(path): leaf for path, leaf in leaves}


def _from_version_1(found: dict[str, Any], wanted: dict[str, Any], rate: Any) -> dict[str, Any]:
    # Flax's statistics had moments in the optimizer.
    stale = re.compile(r"\.optimizer_state.*\['(?!params')\w+'\]\[")
    found = {n: leaf for n, leaf in found.items() if n in wanted or not stale.match(n)}
    if ".rate" in wanted:
        found[".rate"] = np.asarray(rate, wanted[".rate"].dtype)
    if any(name.startswith(".rule_state.weights") for name in wanted):
        # Kolen-Pollack kept the gaps B - W, where it now keeps a twin of the model and optimizer.
        for name, leaf in list(found.items()):
            if name.startswith(".optimizer_state"):
                found[f".rule_state{name}"] = leaf
            elif place := re.fullmatch(r"\.params(\[\d+\])(.*)", name):
                gap = found.pop(f".rule_state{place[1]}", 0) if place[2] == "['w']" else 0
                found[f".rule_state.weights{place[1]}{place[2]}"] = leaf + gap
    return found


def _from_version_2(found: dict[str, Any], wanted: dict[str, Any]) -> dict[str, Any]:
    # Direct feedback had a B for each layer inside a residual block too.
    if any(map(_BY_POSITION.fullmatch, wanted)):
        found = {
            n: leaf for n, leaf in found.items() if n in wanted or not _BY_POSITION.fullmatch(n)
        }
    for name in filter(_BY_POSITION.fullmatch, found.keys() & wanted.keys()):
        if found[name].squeeze().shape == tuple(size for size in wanted[name].shape if size > 1):
            found[name] = found[name].reshape(wanted[name].shape)  # It kept axes of length 1.
    return keys_of_older_files(wanted) | found


def _has_own_feedback_by_step(name: str, found: Any, wanted: Any) -> bool:
    """Direct feedback on a sequence began so up to version 2, and such a run goes on with it."""
    is_feedback = _BY_POSITION.fullmatch(name) and found is not None and wanted is not None
    return bool(is_feedback) and (found.ndim, *found.shape[2:]) == (3, *wanted.shape[1:])


def restore(
    source: State | str | os.PathLike[str], like: State, given: dict[str, Any], rate: Any
) -> State:
    """A state, or the one in a file, if it has the arrays of `like`, which holds key data."""
    wanted = _named_leaves(like)
    if isinstance(source, State):
        found, arguments = _named_leaves(source), source.arguments
    else:
        found, description = _FORMAT.read(Path(source))
        arguments = description.get("arguments", ())
        if description["version"] == 1:
            found = _from_version_1(found, wanted, rate)
        if description["version"] <= 2:
            found = _from_version_2(found, wanted)
    require_given(arguments, given)

    def describe(leaf: Any) -> str:
        return "nothing" if leaf is None else f"{leaf.dtype}{list(leaf.shape)}"

    for name in wanted | found:
        has, needs = describe(found.get(name)), describe(wanted.get(name))
        # The run that saved it was given 16-bit weights, and this one goes on with them.
        is_kept = is_narrow(found.get(name)) and needs == describe(widened(found[name]))
        is_kept |= _has_own_feedback_by_step(name, found.get(name), wanted.get(name))
        if has != needs and not is_kept:
            raise InputError(
                f"The state has {has} at {name}, where this run needs {needs}. Resume with the "
                "model, rule, optimizer and float type that made it."
            )
    return as_keys(jax.tree.unflatten(jax.tree.structure(like), [found[name] for name in wanted]))
