"""The table of rules, and the small problems that their tests share."""

import chex
import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

import functional_nn as fnn
from functional_nn import rules

ONE_LAYER = {
    "perceptron": rules.Perceptron(),
    "averaged-perceptron": rules.AveragedPerceptron(),
    "passive-aggressive": rules.PassiveAggressive(),
    "hebb": rules.Hebb(),
    "adatron": rules.AdaTron(),
}
ANY_MODEL = {
    "backprop": rules.Backprop(),
    "weight-perturbation": rules.WeightPerturbation(),
    "forward-gradient": rules.ForwardGradient(),
}
LAYERWISE = {
    "frozen": rules.Frozen(),
    "feedback-alignment": rules.FeedbackAlignment(),
    "direct-feedback": rules.DirectFeedback(),
    "drtp": rules.DRTP(),
    "sign-symmetry": rules.SignSymmetry(),
    "sign-symmetry-fixed": rules.SignSymmetry("fixed"),
    "sign-symmetry-redrawn": rules.SignSymmetry("redrawn"),
    "kolen-pollack": rules.KolenPollack(),
    "weight-mirror": rules.WeightMirror(),
    "node-perturbation": rules.NodePerturbation(),
    "predictive-coding": rules.PredictiveCoding(),
    "target-propagation": rules.TargetPropagation(),
    "simplified-target-propagation": rules.SimplifiedTargetPropagation(),
}
LOCAL_LOSSES = {
    "local-loss": rules.LocalLoss(),
    "local-loss-fixed": rules.LocalLoss(trained_heads=False),
}
OJA = np.zeros((3, 3, 3), np.float32)
OJA[1, 1, 0], OJA[0, 2, 1] = 1, -1
DENSE_ONLY = {
    "forward-forward": rules.ForwardForward(),
    "pepita": rules.PEPITA(),
    "equilibrium-propagation": rules.EquilibriumPropagation(),
    "equilibrium-propagation-one-sided": rules.EquilibriumPropagation(centred=False),
    "oja": rules.Oja(),
    "sanger": rules.Sanger(),
    "krotov-hopfield": rules.KrotovHopfield(),
    "polynomial-plasticity": rules.PolynomialPlasticity(OJA),
}
THROUGH_TIME = {
    "truncated-bptt": rules.TruncatedBPTT(1),
    "rtrl": rules.RTRL(),
    "uoro": rules.UORO(),
    "rflo": rules.RFLO(),
    "rflo-symmetric": rules.RFLO(symmetric=True),
    "e-prop": rules.EProp(),
}
SECOND_ORDER = {"kfac": rules.KFAC(), "gauss-newton": rules.GaussNewton()}
RULES = SECOND_ORDER | ONE_LAYER | ANY_MODEL | LAYERWISE | LOCAL_LOSSES | DENSE_ONLY | THROUGH_TIME


@pytest.fixture(scope="module", autouse=True)
def quick_compiles():
    """Programs this small take far longer to optimise than to run."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


def blobs(rows=12, classes=3, shape=(4,), spread=1.0):
    """A batch of rows about one centre per class, in the float type that is switched on."""
    rng, dtype = np.random.default_rng(0), jax.dtypes.canonicalize_dtype(float)
    y = np.arange(rows, dtype=np.int32) % classes
    centres = 2 * np.eye(classes, np.prod(shape)).reshape(-1, *shape)
    x = centres[y] + spread * rng.normal(size=(rows, *shape))
    return fnn.Batch(x.astype(dtype), y, np.ones(rows, dtype))


def random_like(tree, seed=1):
    rng = np.random.default_rng(seed)
    return jax.tree.map(lambda leaf: rng.normal(0, 0.5, leaf.shape).astype(leaf.dtype), tree)


def problem(model, batch=None, loss=fnn.losses.cross_entropy):
    """An objective, parameters and a batch. No bias is zero, and the rows weigh unequally."""
    batch = blobs() if batch is None else batch
    weight = np.linspace(0.5, 1.5, len(batch.x), dtype=batch.x.dtype)
    params = random_like(jax.eval_shape(model.init, jax.random.key(0), batch.x[0]))
    return fnn.Objective(model, loss), params, batch._replace(weight=weight)


def state_shapes(rule, objective, params, batch):
    return jax.eval_shape(rule.init, jax.random.key(0), objective, params, batch)


@jax.jit
def update(rule, objective, params, batch, state=(), seed=0):
    return rule.grad(jax.random.key(seed), objective, params, state, batch)[0]


@jax.jit
def gradient(objective, params, batch):
    return jax.grad(objective.value)(params, batch)


@jax.jit
def summed_over_a_basis(rule, *case):
    """A probing rule's estimates along each axis of its noise, added up."""
    like, estimate = rule.estimator(*case)
    noise, unravel = ravel_pytree(like)
    each = jax.vmap(lambda axis: estimate(unravel(axis)))(np.eye(len(noise)))
    return jax.tree.map(lambda leaf: leaf.sum(axis=0), each)


def flat(tree):
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(tree)])


def relative_error(found, wanted):
    return np.linalg.norm(flat(found) - flat(wanted)) / np.linalg.norm(flat(wanted))


def assert_close(found, wanted, tolerance=1e-12):
    chex.assert_trees_all_close(found, wanted, rtol=tolerance, atol=tolerance)


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum(axis=-1, keepdims=True)


def tanh_network(params, batch):
    """In NumPy: an `mlp`'s Dense layers, their inputs, and each row's cross-entropy error."""
    dense, inputs = jax.tree.map(np.asarray, params[::2]), [batch.x]
    for layer in dense[:-1]:
        inputs.append(np.tanh(inputs[-1] @ layer["w"].T + layer["b"]))
    scores = inputs[-1] @ dense[-1]["w"].T + dense[-1]["b"]
    return dense, inputs, softmax(scores) - np.eye(scores.shape[1])[batch.y]


def from_signals(signals, inputs, batch):
    """In NumPy: the mean over the rows of `d h^T` and `d`, for each Dense layer."""
    share = batch.weight[:, None] / len(batch.x)
    return tuple(
        {"w": (share * d).T @ h, "b": (share * d).sum(axis=0)}
        for d, h in zip(signals, inputs, strict=True)
    )
