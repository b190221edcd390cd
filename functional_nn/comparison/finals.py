"""Each method's run on all known rows: its model, how it learned, and its diagnostics."""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np

from ..data import Encoding
from ..parallel.trajectory import Trajectory
from ..rules.rule import predicts_itself
from ..trained.classifier import Classifier
from ..trained.network import Network, without_optimizer
from ..trained.regressor import Regressor
from ..training.keys import as_keys, as_words
from ..training.learner import Learner
from ..training.loop import Outcome
from .listing import has_probabilities
from .method import Method
from .metrics import R2
from .scores import Record
from .setups import Setup
from .task import Task

DIAGNOSTICS = ("angle", "norm_ratio", "signal_to_noise", "feedback_angle")


class Replay(NamedTuple):
    model: Classifier | Regressor
    trajectory: Trajectory


def packed(run: Outcome, trajectory: Trajectory) -> dict[str, np.ndarray]:
    """The arrays of its record."""
    frames = jax.tree.leaves(as_words((trajectory.params, trajectory.rule_state)))
    return (
        {name: run.history[name] for name in DIAGNOSTICS if name in run.history}
        | {
            name: np.asarray(getattr(trajectory, name))
            for name in ("steps", "steps_an_epoch", "causes")
        }
        | {f"frames.{number}": leaf for number, leaf in enumerate(frames)}
    )


def without_weights(record: Record) -> Record:
    return replace(record, arrays={n: a for n, a in record.arrays.items() if n in DIAGNOSTICS})


def _trajectory_of(record: Record, setup: Setup, learner: Learner, task: Task) -> Trajectory:
    """`learner` is the setup's, at the record's setting."""
    arrays, rule_state = record.arrays, None
    if predicts_itself(learner.rule):
        rule_state = without_optimizer(setup.start(task, learner).rule_state)
    like, structure = jax.tree.flatten((setup.params_like(learner), rule_state))
    # Without the weights of columns that were only padding.
    leaves = [arrays[f"frames.{k}"][:, *map(slice, leaf.shape)] for k, leaf in enumerate(like)]
    params, rule_state = as_keys(jax.tree.unflatten(structure, leaves))
    steps = arrays["steps"], int(arrays["steps_an_epoch"])
    return Trajectory(*steps, params, rule_state, arrays["causes"])


def network_of(
    record: Record, setup: Setup, learner: Learner, task: Task
) -> tuple[Network, Trajectory]:
    trajectory = _trajectory_of(record, setup, learner, task)
    last = trajectory.params, trajectory.rule_state
    params, rule_state = jax.tree.map(lambda leaf: leaf[-1].copy(), last)
    scaling = None if setup.form.as_ids else task.inputs.whole
    how = scaling, setup.form.shape, learner.rule, rule_state
    return Network(learner.objective.model, params, *how), trajectory


def replay_of(
    network: Network, trajectory: Trajectory, method: Method, task: Task, encoding: Encoding
) -> Replay:
    parts: dict[str, Any] = vars(network) | {"encoding": encoding, "method": method.name}
    if task.metric is not R2:
        return Replay(Classifier(**parts, has_probabilities=has_probabilities(method)), trajectory)
    target = task.targets.whole
    regressor = Regressor(**parts, target_mean=target.mean[0], target_scale=target.scale[0])
    return Replay(regressor, trajectory)
