"""Each method's run on all known rows: its model, how it learned, and its diagnostics."""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np

from ..data import Encoding, Scaling
from ..rules.rule import predicts_itself
from ..trained.classifier import Classifier
from ..trained.network import Network, without_optimizer
from ..trained.regressor import Regressor
from ..training.frames import Trajectory
from ..training.history import RunResult
from ..training.key_data import as_keys
from ..training.starting import weight_shapes
from .candidates import Candidate
from .scores import ScoredRun

DIAGNOSTICS = (
    *("angle", "norm_ratio", "signal_to_noise", "feedback_angle"),
    *("target_alignment", "dead_units", "weight_size"),
)
_FRAMES = "frames."


class Replay(NamedTuple):
    model: Classifier | Regressor
    trajectory: Trajectory


def packed(run: RunResult) -> dict[str, np.ndarray]:
    """Its frames and diagnostics, as named arrays."""
    assert run.trajectory is not None
    steps, steps_per_epoch, *weights, causes = run.trajectory
    frames = {"steps": steps, "steps_per_epoch": steps_per_epoch, "causes": causes}
    frames |= {str(number): leaf for number, leaf in enumerate(jax.tree.leaves(weights))}
    diagnostics = {name: run.history[name] for name in DIAGNOSTICS if name in run.history}
    return diagnostics | {_FRAMES + name: np.array(array) for name, array in frames.items()}


def without_weights(run: ScoredRun) -> ScoredRun:
    """As the table of scores keeps it. A final run has its diagnostics there, and nothing else."""
    names = [name for name in run.arrays if not name.startswith(_FRAMES)]
    kept = {n: run.arrays[n] for n in names if (n in DIAGNOSTICS) == (run.stage == "final")}
    return run if len(kept) == len(run.arrays) else replace(run, arrays=kept)


def network_of(final: ScoredRun, candidate: Candidate) -> tuple[Network, Trajectory]:
    """The model to keep is the last frame of the final run, so a checkpoint holds it too."""
    frames = {name.removeprefix(_FRAMES): array for name, array in final.arrays.items()}
    learner = candidate.learner_at(final.setting)
    inputs, task, rule_state = candidate.inputs, candidate.task, None
    if predicts_itself(learner.rule):
        rule_state = without_optimizer(candidate.state_shapes(learner).rule_state)
    shape = task.unpadded(inputs).shape
    like, structure = jax.tree.flatten((weight_shapes(learner, shape, inputs.dtype), rule_state))
    # The weights of columns that were only padding are left out.
    leaves = [frames[str(k)][:, *map(slice, leaf.shape)] for k, leaf in enumerate(like)]
    params, rule_state = as_keys(jax.tree.unflatten(structure, leaves))
    steps = frames["steps"], int(frames["steps_per_epoch"])
    last = jax.tree.map(lambda leaf: leaf[-1].copy(), (params, rule_state))
    scaling = None if inputs.as_ids else task.inputs.whole
    network = Network(learner.objective.model, last[0], scaling, shape, learner.rule, last[1])
    return network, Trajectory(*steps, params, rule_state, frames["causes"])


def model_of(
    network: Network,
    method: str,
    has_probabilities: bool,
    encoding: Encoding,
    targets: Scaling | None,
) -> Classifier | Regressor:
    """A network that takes tables. In a regression, it was trained on `targets` so scaled."""
    parts: dict[str, Any] = vars(network) | {"encoding": encoding, "method": method}
    if targets is None:
        return Classifier(**parts, has_probabilities=has_probabilities)
    return Regressor(**parts, target_mean=targets.mean[0], target_scale=targets.scale[0])
