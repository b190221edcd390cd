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
from ..precision import is_narrow, widened
from ..storage.archive import Format
from ..storage.atomic import write_atomically
from .key_data import as_key_data, as_keys

_FORMAT = Format("functional_nn.state", version=2, noun="training state")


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
    require_given(arguments, given)

    def describe(leaf: Any) -> str:
        return "nothing" if leaf is None else f"{leaf.dtype}{list(leaf.shape)}"

    for name in wanted | found:
        has, needs = describe(found.get(name)), describe(wanted.get(name))
        # The run that saved it was given 16-bit weights, and this one goes on with them.
        is_kept = is_narrow(found.get(name)) and needs == describe(widened(found[name]))
        if has != needs and not is_kept:
            raise InputError(
                f"The state has {has} at {name}, where this run needs {needs}. Resume with the "
                "model, rule, optimizer and float type that made it."
            )
    return as_keys(jax.tree.unflatten(jax.tree.structure(like), [found[name] for name in wanted]))
