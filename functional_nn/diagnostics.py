"""How a rule's update relates to the true gradient, and what it does to a network.

Pass these as `observe=`. Most give one value for each matrix, kernel or embedding, in the order of
`run.weight_paths`.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from .errors import require_count
from .models import Params
from .objective import Objective
from .rules.structure import blocks, from_first_matrix, leaf_named, measured_paths, weights_named
from .tracing.graph import paths_in
from .training.evaluation import Snapshot

__all__ = [
    "alignment",
    "dead_units",
    "everything",
    "feedback_angle",
    "plasticity",
    "signal_to_noise",
    "target_alignment",
    "weight_size",
]

_DEAD_SLOPE = 0.01


def _paths(now: Snapshot) -> list[str]:
    return measured_paths(now.objective, now.state.params, now.batch.x)


def _weights(tree: Params, paths: list[str]) -> list[Array]:
    return [weights_named(tree, path).ravel() for path in paths]


def _in_training(now: Snapshot) -> Objective:
    """With one draw of dropout, so that the update and the gradient are of the same network."""
    return now.objective.in_training(jax.random.fold_in(now.key, 2**31 - 1), now.batch.weight)


def _gradient(now: Snapshot, paths: list[str]) -> list[Array]:
    """Of the loss of the rule's own prediction, which need not be the model's forward pass."""
    objective, batch = _in_training(now), now.batch

    def loss(params: Params) -> Array:
        scores = now.rule.predict_scores(objective, params, now.state.rule_state, batch.x)
        return batch.mean(objective.losses(scores, batch.y))

    return _weights(jax.grad(loss)(now.state.params), paths)


def _update(now: Snapshot, paths: list[str], key: Array) -> list[Array]:
    params, rule_state = now.state.params, now.state.rule_state
    return _weights(now.rule.grad(key, _in_training(now), params, rule_state, now.batch)[0], paths)


def _angle(a: Array, b: Array) -> Array:
    """In degrees; NaN if either is zero. Unlike an arccosine, this is accurate near 0."""
    a, b = a / jnp.linalg.norm(a), b / jnp.linalg.norm(b)
    return jnp.degrees(2 * jnp.arctan2(jnp.linalg.norm(a - b), jnp.linalg.norm(a + b)))


def _is_random(now: Snapshot, paths: list[str]) -> bool:
    """Whether the update depends on the key: `vmap` refuses to leave such a result unmapped."""
    try:
        update = partial(_update, now, paths)
        jax.eval_shape(jax.vmap(update, out_axes=None), jax.random.split(now.key))
    except ValueError:
        return True
    return False


def alignment(now: Snapshot) -> dict[str, Array]:
    """Compares the rule's update with the true gradient.

    Args:
        now: what `fit` shows its observer.

    Returns:
        The "angle" in degrees and the "norm_ratio", for each array of weights.

    Example:
        >>> network, data = fnn.Objective(fnn.mlp(4, 1)), ([[-1.0], [1.0]], [0, 1])
        >>> how = {"rule": fnn.rules.Backprop(), "observe": fnn.diagnostics.alignment}
        >>> history = fnn.fit(network, data, epochs=3, **how).history
        >>> history["angle"][-1].round().tolist()
        [0.0, 0.0]
    """
    paths = _paths(now)
    pairs = list(zip(_update(now, paths, now.key), _gradient(now, paths), strict=True))
    return {
        "angle": jnp.stack([_angle(*pair) for pair in pairs]),
        "norm_ratio": jnp.stack([jnp.linalg.norm(u) / jnp.linalg.norm(g) for u, g in pairs]),
    }


def signal_to_noise(now: Snapshot, draws: int = 256) -> dict[str, Array]:
    """The power of the mean update along the gradient, over the power of the update's noise.

    Args:
        now: what `fit` shows its observer.
        draws: how often to evaluate a random rule.

    Returns:
        "signal_to_noise" for each array of weights. It is infinite for a rule that draws nothing,
        and 0 where `draws` are too few to find a signal.

    Example:
        >>> network, data = fnn.Objective(fnn.mlp(4, 1)), ([[-1.0], [1.0]], [0, 1])
        >>> how = {"rule": fnn.rules.Backprop(), "observe": fnn.diagnostics.signal_to_noise}
        >>> history = fnn.fit(network, data, epochs=3, **how).history
        >>> history["signal_to_noise"][-1].tolist()
        [inf, inf]
    """
    require_count("draws", draws, least=2)
    if not _is_random(now, paths := _paths(now)):
        return {"signal_to_noise": jnp.full(len(paths), jnp.inf)}
    directions = [g / jnp.linalg.norm(g) for g in _gradient(now, paths)]

    def add(means: list[Array], seen: Array) -> tuple[list[Array], Array]:
        # Welford's running variance, so that memory does not grow with the draws.
        drawn = _update(now, paths, jax.random.fold_in(now.key, seen))
        gaps = jax.tree.map(jnp.subtract, drawn, means)
        along = jnp.stack(jax.tree.map(jnp.dot, drawn, directions))
        scatter = jnp.stack([gap @ gap * seen / (seen + 1) for gap in gaps])
        means = jax.tree.map(lambda mean, gap: mean + gap / (seen + 1), means, gaps)
        return means, jnp.stack([along, scatter])

    zeros = jax.tree.map(jnp.zeros_like, directions)
    _, found = jax.lax.scan(add, zeros, jnp.arange(draws, dtype=jnp.int32))
    along, scatter = jnp.unstack(found, axis=1)
    # A squared mean overstates the signal by the variance of that mean.
    signal = jnp.maximum(along.mean(axis=0) ** 2 - along.var(axis=0, ddof=1) / draws, 0)
    return {"signal_to_noise": signal / (scatter.sum(axis=0) / (draws - 1))}


def feedback_angle(now: Snapshot) -> dict[str, Array]:
    """Compares the weights W with the feedback weights B.

    Args:
        now: what `fit` shows its observer.

    Returns:
        "feedback_angle" in degrees; NaN for a layer that has no B in the shape of W.

    Example:
        >>> network, data = fnn.Objective(fnn.mlp(4, 1)), ([[-1.0], [1.0]], [0, 1])
        >>> how = {"rule": fnn.rules.KolenPollack(0.9), "observe": fnn.diagnostics.feedback_angle}
        >>> history = fnn.fit(network, data, epochs=3, **how).history
        >>> history["feedback_angle"].shape
        (3, 2)
    """
    params = now.state.params
    feedback = now.rule.feedback(now.key, params, now.state.rule_state)
    angles = {
        paths_in(params)[leaf_named(params, name)]: _angle(weights_named(params, name), b)
        for name, b in feedback.items()
    }
    return {"feedback_angle": jnp.array([angles.get(path, jnp.nan) for path in _paths(now)])}


def everything(now: Snapshot) -> dict[str, Array]:
    """`alignment`, `signal_to_noise` and `feedback_angle` at once.

    Args:
        now: what `fit` shows its observer.

    Returns:
        "angle", "norm_ratio", "signal_to_noise" and "feedback_angle".

    Example:
        >>> network, data = fnn.Objective(fnn.mlp(4, 1)), ([[-1.0], [1.0]], [0, 1])
        >>> how = {"rule": fnn.rules.FeedbackAlignment(), "observe": fnn.diagnostics.everything}
        >>> history = fnn.fit(network, data, epochs=3, **how).history
        >>> sorted(history)
        ['angle', 'feedback_angle', 'loss', 'norm_ratio', 'signal_to_noise']
    """
    return alignment(now) | signal_to_noise(now) | feedback_angle(now)


def target_alignment(now: Snapshot) -> dict[str, Array]:
    """Whether one more step would move the outputs straight toward their targets.

    After Song et al. (2024). The way to the target is down the loss's slope at the outputs, which
    for squared error is `target - output`.

    Args:
        now: what `fit` shows its observer.

    Returns:
        "target_alignment": the cosine between that way and the outputs' change, as a mean over the
        batch's rows. It is NaN if no output would move.

    Example:
        >>> layer = fnn.Objective(fnn.linear(2), fnn.losses.squared_error)
        >>> data = [[1.0]], [[3.0, 4.0]]
        >>> run = fnn.fit(layer, data, epochs=1, observe=fnn.diagnostics.target_alignment)
        >>> run.history["target_alignment"].round(3).tolist()
        [1.0]
    """
    learner, (x, y, weight) = now.learner, now.batch
    assert learner is not None
    states = now.state, learner.step(now.state, now.batch)[0]
    before, after = (learner.scores(learner.readout(state), x) for state in states)
    wanted = -jax.grad(lambda scores: now.objective.losses(scores, y).sum())(before)
    wanted, moved = (part.reshape(len(x), -1) for part in (wanted, after - before))
    sizes = jnp.linalg.norm(wanted, axis=1) * jnp.linalg.norm(moved, axis=1)
    cosines = jnp.sum(wanted * moved, axis=1) / sizes
    return {"target_alignment": jnp.mean(cosines, where=(sizes > 0) & (weight > 0))}


def dead_units(now: Snapshot) -> dict[str, Array]:
    """The share of hidden units that no longer respond: ReLUs that are off, or saturated tanhs.

    Args:
        now: what `fit` shows its observer.

    Returns:
        "dead_units" for each hidden block: those whose activation has a slope under 0.01 on each of
        256 training rows. In an image, each pixel of a channel is a unit.

    Example:
        >>> network, data = fnn.Objective(fnn.mlp(2, 1, activation=jax.nn.relu)), ([[1.0]], [1])
        >>> start = {"w": [[1.0], [-1.0]], "b": [0.0, 0.0]}, {"w": [[1.0, 1.0]], "b": [0.0]}
        >>> start = [{name: np.array(layer[name]) for name in layer} for layer in start]
        >>> run = fnn.fit(network, data, params=start, epochs=1, observe=fnn.diagnostics.dead_units)
        >>> run.history["dead_units"].tolist()
        [[0.5]]
    """
    params, rows, shares = now.state.params, (now.sample or now.batch).x, []
    for block in from_first_matrix(blocks(now.objective, params, rows))[:-1]:
        inputs = block(params, rows, stop="preactivation")
        activate = partial(block, params, start="preactivation", stop="activation")
        # The signs alternate, since a normalisation would hide a change that all units share.
        signs = jnp.resize(jnp.array([1, -1], inputs.dtype), inputs.shape)
        slopes = jax.jvp(activate, (inputs,), (signs,))[1]
        shares.append(jnp.mean(jnp.abs(slopes).max(axis=0) < _DEAD_SLOPE))
        rows = block(params, inputs, start="preactivation")
    return {"dead_units": jnp.array(shares, float)}


def weight_size(now: Snapshot) -> dict[str, Array]:
    """How large the weights are. They grow as a network loses its plasticity.

    Args:
        now: what `fit` shows its observer.

    Returns:
        "weight_size": the mean absolute value of each array of weights.

    Example:
        >>> neuron, data = fnn.Objective(fnn.linear(initializer="zeros")), ([[1.0]], [1])
        >>> how = {"learning_rate": 1.0, "observe": fnn.diagnostics.weight_size}
        >>> fnn.fit(neuron, data, epochs=1, **how).history["weight_size"].tolist()
        [[0.5]]
    """
    weights = _weights(now.state.params, _paths(now))
    return {"weight_size": jnp.stack([jnp.abs(array).mean() for array in weights])}


def plasticity(now: Snapshot) -> dict[str, Array]:
    """`target_alignment`, `dead_units` and `weight_size` at once.

    Args:
        now: what `fit` shows its observer.

    Returns:
        Their three entries.

    Example:
        >>> network, data = fnn.Objective(fnn.mlp(4, 1)), ([[-1.0], [1.0]], [0, 1])
        >>> sorted(fnn.fit(network, data, epochs=3, observe=fnn.diagnostics.plasticity).history)
        ['dead_units', 'loss', 'target_alignment', 'weight_size']
    """
    return target_alignment(now) | dead_units(now) | weight_size(now)
