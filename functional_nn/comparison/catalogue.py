"""The rules and optimizers that have names."""

import functools

import optax

from .. import losses, rules
from ..errors import InputError
from ..losses import Loss
from ..training.soap import soap
from .architectures import Kind
from .method import Method, NamedOptimizer

NOTATION = (
    "s is the score, y the label as ±1 or the standardised target, and t as 0 or 1. "
    "A layer has a = W h + b and output f(a); "
    "d is the signal at a, e the output error, L the loss, B a random matrix and v random noise."
)


def _method(name: str, rule: rules.Rule, update: str, loss: Loss | None = None) -> Method:
    return Method(name, loss, rule, update=update)


# fmt: off
FOR_ONE_LAYER = (
    _method("perceptron", rules.Perceptron(),
            "w += rate * y * x, if y * s <= 0"),
    _method("averaged-perceptron", rules.AveragedPerceptron(),
            "as the perceptron, predicting with the mean w"),
    _method("delta", rules.Backprop(),
            "w += rate * (y - s) * x", losses.squared_error),
    _method("huber", rules.Backprop(),
            "w += rate * clip(y - s, -1, 1) * x", losses.huber),
    _method("absolute", rules.Backprop(),
            "w += rate * sign(y - s) * x", losses.absolute),
    _method("sigmoid-delta", rules.Backprop(),
            "w += rate * (t - p) * p * (1 - p) * x, p = sigmoid(s)",
            losses.sigmoid_squared_error),
    _method("logistic", rules.Backprop(),
            "w += rate * (t - p) * x, p = sigmoid(s)", losses.cross_entropy),
    _method("hinge", rules.Backprop(),
            "w += rate * y * x, if y * s < 1", losses.hinge),
    _method("passive-aggressive", rules.PassiveAggressive(),
            "w += rate * min(C, hinge / |x|^2) * y * x"),
    _method("hebb", rules.Hebb(),
            "w += rate * y * x"),
    _method("adatron", rules.AdaTron(),
            "w -= rate * s * x, if y * s <= 0"),
)
FOR_EITHER = (
    _method("backprop", rules.Backprop(),
            "d = f'(a) * (W^T d)"),
    _method("node-perturbation", rules.NodePerturbation(),
            "d = v * (L(a + c v) - L(a - c v)) / 2c"),
    _method("weight-perturbation", rules.WeightPerturbation(),
            "W -= rate * v * (L(W + c v) - L(W - c v)) / 2c"),
    _method("forward-gradient", rules.ForwardGradient(),
            "W -= rate * (grad L . v) * v"),
    _method("kfac", rules.KFAC(),
            "W -= rate * mean(d d^T)^-1 (grad L) mean(h h^T)^-1, damped"),
    _method("gauss-newton", rules.GaussNewton(),
            "W -= rate * (J^T H J + c)^-1 grad L, with J = ds/dW and H = d2L/ds2"),
)
FOR_NETWORKS = (
    _method("frozen", rules.Frozen(),
            "d = 0 below the last layer"),
    _method("feedback-alignment", rules.FeedbackAlignment(),
            "d = f'(a) * (B d)"),
    _method("direct-feedback", rules.DirectFeedback(),
            "d = f'(a) * (B e)"),
    _method("drtp", rules.DRTP(),
            "d = -f'(a) * (B target)"),
    _method("sign-symmetry", rules.SignSymmetry(),
            "d = f'(a) * (c sign(W^T) d), c constant"),
    _method("sign-symmetry-fixed", rules.SignSymmetry("fixed"),
            "d = f'(a) * ((|B| * sign(W^T)) d)"),
    _method("sign-symmetry-redrawn", rules.SignSymmetry("redrawn"),
            "d = f'(a) * ((|v| * sign(W^T)) d)"),
    _method("kolen-pollack", rules.KolenPollack(),
            "d = f'(a) * (B d); B takes W's update, both decay"),
    _method("predictive-coding", rules.PredictiveCoding(),
            "relax a on the energy; d = W h + b - a"),
    _method("target-propagation", rules.TargetPropagation(),
            "target = h + g(target above) - g(h above)"),
    _method("simplified-target-propagation", rules.SimplifiedTargetPropagation(),
            "as target-propagation, with g for the output layer too"),
    _method("weight-mirror", rules.WeightMirror(),
            "d = f'(a) * (B d); B follows v (W v)^T"),
    _method("local-loss", rules.LocalLoss(),
            "d = f'(a) * (R^T e of the layer's own head R)"),
    _method("local-loss-fixed", rules.LocalLoss(trained_heads=False),
            "as local-loss, with heads that stay random"),
    _method("pepita", rules.PEPITA(),
            "d = f(a) at x, less f(a) at x + B e"),
    _method("forward-forward", rules.ForwardForward(),
            "raise |f(a)|^2 for the true label, lower it for a wrong one"),
    _method("equilibrium-propagation", rules.EquilibriumPropagation(),
            "W += rate * (f(a) h^T nudged by c, less by -c) / 2c", losses.squared_error),
    _method("equilibrium-propagation-one-sided", rules.EquilibriumPropagation(centred=False),
            "W += rate * (f(a) h^T nudged by c, less free) / c", losses.squared_error),
    _method("oja", rules.Oja(),
            "w += rate * a * (h - a w), under a readout"),
    _method("sanger", rules.Sanger(),
            "W += rate * (a h^T - tril(a a^T) W), under a readout"),
    _method("krotov-hopfield", rules.KrotovHopfield(),
            "w += rate * (h - a w) for the largest a, under a readout"),
)
FOR_SEQUENCES = (
    _method("truncated-bptt", rules.TruncatedBPTT(),
            "backprop through time, cut every 4 steps"),
    _method("rtrl", rules.RTRL(),
            "carry dh/dW forward in time"),
    _method("uoro", rules.UORO(),
            "as rtrl, with a random dh/dW of rank one"),
    _method("rflo", rules.RFLO(),
            "W -= rate * (B e) * a leaky trace of f'(a) h^T"),
    _method("rflo-symmetric", rules.RFLO(symmetric=True),
            "as rflo, with the readout's W^T for B"),
    _method("e-prop", rules.EProp(),
            "W -= rate * (B e) * each synapse's eligibility trace"),
    _method("e-prop-symmetric", rules.EProp(symmetric=True),
            "as e-prop, with the readout's W^T for B"),
)
# fmt: on
RULES = {m.name: m for m in (*FOR_ONE_LAYER, *FOR_EITHER, *FOR_NETWORKS, *FOR_SEQUENCES)}

# Each wraps any rule, as in "direct-feedback+replay". Alone, it wraps backprop.
REMEDIES = {
    "replay": (rules.Replay, "also learn from as many of 500 kept rows"),
    "ewc": (rules.EWC, "add c F (w - w then), for each earlier task's Fisher information F"),
    "synaptic-intelligence": (
        rules.SynapticIntelligence,
        "as ewc, with each weight's share in the fall of the loss for F",
    ),
    "continual-backprop": (
        rules.ContinualBackprop,
        "now and then draw the least useful hidden unit anew",
    ),
}

SUITED: dict[Kind, tuple[Method, ...]] = {
    "one layer": (*FOR_ONE_LAYER, *FOR_EITHER),
    "network": (*FOR_EITHER, *FOR_NETWORKS),
    "recurrent": (*FOR_EITHER, *FOR_NETWORKS, *FOR_SEQUENCES),
    "own": (*FOR_EITHER, *FOR_NETWORKS, *FOR_SEQUENCES),
}


def require_suited(method: Method, kind: Kind) -> None:
    """Refuse one of `RULES` for a kind of model that it never trains."""
    if method in SUITED[kind]:
        return
    if method in FOR_SEQUENCES:
        cause = "learns through time, so add --model rnn or snn (model= in Python)"
    elif kind != "one layer":
        cause = "trains one layer, so leave out --hidden and --model (hidden=, model= in Python)"
    else:
        cause = "needs hidden layers, so add --hidden (hidden= in Python)"
    able = ", ".join(other.name for other in SUITED[kind])
    raise InputError(f"The rule {method.name} {cause}, or choose from: {able}.")


# The rates of this optimizer are the penalties that it tries.
NEWTON = NamedOptimizer("newton", optax.identity, (1e3, 100.0, 10.0, 1.0, 0.1, 0.01, 1e-4, 1e-6))
EXACT = Method(
    "exact", optimizer=NEWTON, update="solve logistic regression or ridge, with a tuned penalty"
)

# An estimator from scikit-learn fits itself. A name stands for its classifier and its regressor.
OUTSIDE = NamedOptimizer("scikit-learn", optax.identity, ())
REFERENCES = {
    name: Method(name, optimizer=OUTSIDE, estimator=kind, update=f"scikit-learn's {kind}")
    for name, kind in (
        ("gradient-boosting", "HistGradientBoosting"),
        ("random-forest", "RandomForest"),
    )
}

# Of methods that tie, the first is kept.
ONE_LAYER_DEFAULTS = (
    "exact",
    "perceptron",
    "averaged-perceptron",
    "delta",
    "sigmoid-delta",
    "logistic",
    "hinge",
)
REGRESSION_DEFAULTS = ("exact", "delta", "huber", "absolute")


_LARGE_RATES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
SMALL_RATES = (0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3)

_FIRST_MOMENT = {"b1": (0.0, 0.5, 0.9, 0.97)}

# fmt: off
OPTIMIZERS = {
    named.name: named
    for named in (
        NamedOptimizer("sgd", optax.sgd, _LARGE_RATES),
        NamedOptimizer("momentum", functools.partial(optax.sgd, momentum=0.9), SMALL_RATES,
                       {"momentum": (0.5, 0.8, 0.9, 0.97)}),
        NamedOptimizer("adam", optax.adam, SMALL_RATES, _FIRST_MOMENT),
        NamedOptimizer("adamw", optax.adamw, SMALL_RATES,
                       {"weight_decay": (1e-4, 1e-2, 0.1, 1.0)}),
        NamedOptimizer("rmsprop", optax.rmsprop, SMALL_RATES, {"decay": (0.5, 0.9, 0.99)}),
        NamedOptimizer("adagrad", optax.adagrad, _LARGE_RATES,
                       {"initial_accumulator_value": (1e-3, 0.1, 1.0)}),
        # optax's lion decays weights by default, which would be a second difference from the rest.
        NamedOptimizer("lion", functools.partial(optax.lion, weight_decay=0),
                       (3e-5, *SMALL_RATES[:-1]), _FIRST_MOMENT),
        NamedOptimizer("muon", optax.contrib.muon, SMALL_RATES, {"beta": (0.5, 0.8, 0.95)}),
        NamedOptimizer("soap", soap, SMALL_RATES, {"b2": (0.9, 0.95, 0.99)}),
        NamedOptimizer("schedule-free", optax.contrib.schedule_free_adamw, SMALL_RATES,
                       {"b1": (0.8, 0.9, 0.97)}),
        NamedOptimizer("lbfgs", optax.lbfgs, (1.0,), full_batch=True),  # It searches a line.
    )
}
# fmt: on
