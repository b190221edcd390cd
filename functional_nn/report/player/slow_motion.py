"""Frames within the first step, which from small starting weights can be the whole swing."""

from dataclasses import replace

import jax
import numpy as np

from .track import Track

_SHARES = np.arange(1, 6) / 6  # Of the angle.
_LEAST_ANGLE = np.radians(30)


def slowed(track: Track) -> Track:
    """Each new frame is a model too, whose weights are part of the way along the update."""
    trajectory = track.trajectory
    if not track.is_one_layer or trajectory.steps[1] != 1:
        return track
    ends = np.hstack([leaf[:2].reshape(2, -1) for leaf in jax.tree.leaves(trajectory.params)])
    with np.errstate(all="ignore"):
        before, after = np.linalg.norm(ends.astype(float), axis=1)
        angle = np.arccos((ends[0] / before) @ (ends[1] / after))
    if not angle > _LEAST_ANGLE:
        return track
    ahead, behind = np.sin(_SHARES * angle) / after, np.sin((1 - _SHARES) * angle) / before
    way = ahead / (ahead + behind)

    def with_more(leaf: np.ndarray) -> np.ndarray:
        between = leaf[0] + np.multiply.outer(way, leaf[1] - leaf[0])
        return np.insert(leaf, 1, between, axis=0)

    trajectory = trajectory._replace(
        steps=np.insert(trajectory.steps.astype(float), 1, _SHARES),
        params=jax.tree.map(with_more, trajectory.params),
        causes=np.insert(trajectory.causes, [1] * len(way), trajectory.causes[1]),
    )
    return replace(track, trajectory=trajectory)
