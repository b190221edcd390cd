"""A rule that cannot serve a model, targets or settings says why, and what can."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import functional_nn as fnn
from functional_nn import InputError, rules
from functional_nn.models import (
    BatchNorm,
    Conv,
    Dense,
    Dropout,
    Embedding,
    Flatten,
    Functions,
    LastStep,
    LayerNorm,
    Recurrent,
    Residual,
)
from tests.rules.support import (
    ANY_MODEL,
    DENSE_ONLY,
    LAYERWISE,
    LOCAL_LOSSES,
    ONE_LAYER,
    RULES,
    THROUGH_TIME,
    blobs,
)


def start(rule, model, batch=None):
    batch = blobs(classes=2) if batch is None else batch
    return jax.eval_shape(lambda: fnn.start(fnn.Objective(model), batch, rule=rule))


def own_model(apply):
    return Functions(lambda key, x: {"v": jnp.ones_like(x), "c": jnp.zeros(())}, apply)


OWN_LINEAR = own_model(lambda params, x: params["v"] @ x + params["c"])
OWN_SQUASHED = own_model(lambda params, x: jax.nn.sigmoid(params["v"] @ x))


class Fused(Dense):
    def apply(self, params, x):
        return jnp.tanh(super().apply(params, x))


class ZeroStart(Dense):
    def init(self, key, x):
        return jax.tree.map(jnp.zeros_like, super().init(key, x))


@pytest.mark.parametrize("name", ONE_LAYER)
def test_a_one_layer_rule_refuses_a_network_by_name(name):
    rule = ONE_LAYER[name]
    with pytest.raises(InputError, match=f"{type(rule).__name__} trains one layer.*Backprop"):
        start(rule, fnn.mlp(3, 1))


@pytest.mark.parametrize(
    "model",
    [
        fnn.Sequential([Dense(3), Dense(1)]),
        fnn.Sequential([Dense(1), jax.nn.sigmoid]),
        fnn.Sequential([Dense(1), lambda score: (score >= 0) * 1.0]),
        fnn.Sequential([Fused(1)]),
        OWN_SQUASHED,
        own_model(lambda params, x: jax.nn.relu(params["v"] * x).sum()),
        own_model(lambda params, x: jax.nn.softmax(params["v"] * x)),
        own_model(lambda params, x: params["c"] * (params["v"] @ x)),
    ],
)
def test_a_one_layer_rule_refuses_scores_that_are_not_linear(model):
    with pytest.raises(InputError, match="linear scores"):
        start(rules.Perceptron(), model)


@pytest.mark.parametrize("model", [OWN_LINEAR, fnn.Sequential([jnp.sin, Flatten(), Dense(2)])])
def test_a_one_layer_rule_takes_any_model_that_is_linear_in_its_weights(model):
    state = start(rule := rules.PassiveAggressive(), model)
    after, _ = jax.eval_shape(
        lambda state: fnn.step(fnn.Objective(model), state, blobs(classes=2), rule=rule), state
    )
    assert jax.tree.structure(after) == jax.tree.structure(state)


@pytest.mark.parametrize("rule", [*ONE_LAYER.values(), rules.DRTP()], ids=repr)
def test_a_rule_for_classes_refuses_float_labels(rule):
    batch = blobs(classes=2)
    with pytest.raises(InputError, match=r"integer .*labels.*y\.astype\(int\)"):
        start(rule, fnn.linear(1), batch._replace(y=batch.y.astype(float)))


ELEMENTWISE = own_model(lambda params, x: jnp.tanh(params["v"] * x).sum() + params["c"])


@pytest.mark.parametrize("name", sorted({*LAYERWISE, *LOCAL_LOSSES} - {"node-perturbation"}))
def test_a_model_without_a_product_is_refused_for_the_rules_that_train_any(name):
    with pytest.raises(InputError, match=f"{type(RULES[name]).__name__} works on matrix") as error:
        start(RULES[name], ELEMENTWISE)
    for rule in ANY_MODEL.values():
        assert type(rule).__name__ in str(error.value)
        assert start(rule, ELEMENTWISE).params.keys() == {"v", "c"}


@jax.custom_vjp
def own_product(w, x):
    return w @ x


own_product.defvjp(lambda w, x: (w @ x, (w, x)), lambda at, g: (jnp.outer(g, at[1]), g @ at[0]))


@pytest.mark.parametrize(
    "multiply",
    [
        own_product,
        lambda w, x: (w * x[None]).sum(axis=1),
        lambda w, x: (w[0] * x).sum(keepdims=True),
        lambda w, x: jnp.stack([w, -w])[(x[0] > 0).astype(int)] @ x,
    ],
)
def test_a_weight_that_feedback_cannot_reach_is_named(multiply):
    hidden = Functions(lambda key, x: {"m": jnp.ones((3, 4))}, lambda own, x: multiply(own["m"], x))
    model = fnn.Sequential([Dense(4), jnp.tanh, hidden, Dense(1)])
    with pytest.raises(InputError, match="FeedbackAlignment cannot reach 2/m"):
        start(rules.FeedbackAlignment(), model)
    assert "hidden in a" in fnn.summary(model, blobs().x)


@pytest.mark.parametrize("name", ["direct-feedback", "local-loss", "predictive-coding"])
def test_a_deep_model_without_a_cut_is_not_trained_by_backprop_in_silence(name):
    with pytest.raises(InputError, match="no array before 0/0/2/w carries all"):
        start(RULES[name], fnn.Sequential([Residual([fnn.mlp(3, 4)])]))


def test_a_layer_that_only_starts_differently_is_still_dense():
    state = start(rules.FeedbackAlignment(), fnn.Sequential([Dense(4), jnp.tanh, ZeroStart(1)]))
    assert state.rule_state[2].shape == (1, 4)


@pytest.mark.parametrize("name", sorted(DENSE_ONLY.keys() - {"forward-forward", "pepita"}))
def test_a_rule_for_dense_layers_refuses_convolutions_and_sequences(name):
    rule, kind = RULES[name], type(RULES[name]).__name__
    with pytest.raises(InputError, match=f"{kind} cannot train 0/w, since it is a convolution"):
        start(rule, fnn.Sequential([Conv(2), Flatten(), Dense(3)]), blobs(shape=(4, 4, 1)))
    with pytest.raises(InputError, match=f"{kind} takes vectors"):
        start(rule, fnn.Sequential([Dense(2), Flatten(), Dense(3)]), blobs(shape=(4, 2)))
    start(rule, fnn.Sequential([Flatten(), fnn.mlp(2, 3)]), blobs(shape=(4, 2)))


@pytest.mark.parametrize("name", sorted(DENSE_ONLY.keys() - {"forward-forward"}))
@pytest.mark.parametrize(
    ("layers", "cause"),
    [
        ([Recurrent(2), LastStep()], "0/w, since it is in a recurrent layer"),
        ([Flatten(), Residual([fnn.mlp(2, 8)])], "1/0/0/w, since it is in a branch"),
        ([Flatten(), Dense(2), LayerNorm()], "2/scale, since it is neither"),
    ],
)
def test_a_rule_for_single_layers_names_the_weight_that_has_no_meaning_for_it(name, layers, cause):
    with pytest.raises(InputError, match=f"{type(RULES[name]).__name__} cannot train {cause}"):
        start(RULES[name], fnn.Sequential([*layers, Dense(3)]), blobs(shape=(4, 2)))


@pytest.mark.parametrize("name", DENSE_ONLY)
def test_a_rule_that_computes_with_the_inputs_takes_whole_numbers_but_no_tokens(name):
    whole = blobs()._replace(x=np.arange(48).reshape(12, 2, 2) % 3)
    start(RULES[name], fnn.Sequential([Flatten(), fnn.mlp(2, 3)]), whole)
    with pytest.raises(InputError, match="0/w, since it is an embedding"):
        start(RULES[name], fnn.Sequential([Embedding(3, 2), Flatten(), fnn.mlp(2, 3)]), whole)


@pytest.mark.parametrize("name", THROUGH_TIME)
def test_a_rule_through_time_needs_a_recurrent_layer(name):
    with pytest.raises(InputError, match=f"{type(RULES[name]).__name__} learns through time"):
        start(RULES[name], fnn.mlp(2, 3))


@pytest.mark.parametrize(
    ("rule", "layers", "message"),
    [
        (rules.ForwardForward(), [Flatten(), Dense(3)], "only hidden layers"),
        (rules.Sanger(), [Flatten(), Dense(3)], r"Sanger trains the hidden.*\(x, None\)"),
        (rules.PolynomialPlasticity([1.0]), [Flatten(), fnn.mlp(2, 3)], "an axis each"),
        (rules.PredictiveCoding(), [Dense(2), BatchNorm(), Flatten(), Dense(3)], "BatchNorm"),
        (rules.PEPITA(), [Dense(2), Dense(3), LastStep()], "no pooling after"),
        (rules.ForwardForward(), [Dense(2), Dense(3)], "answers at every step"),
        (rules.EquilibriumPropagation(), [Flatten(), Dropout(0.5), Dense(3)], "Dropout"),
        (rules.EquilibriumPropagation(), [Flatten(), Dense(3), jnp.tanh], "ends in a Dense"),
        (
            rules.EquilibriumPropagation(nudged_steps=2),
            [Flatten(), fnn.mlp(2, 2, 3)],
            "never reach",
        ),
        (rules.RTRL(), [Recurrent(2), Recurrent(3), LastStep()], "RTRL trains one"),
        (rules.UORO(), [Dense(2), Recurrent(3), LastStep()], "no weights below"),
        (rules.EProp(), [Dense(2), Recurrent(3), LastStep()], "EProp trains one"),
    ],
)
def test_a_rule_says_what_its_model_lacks(rule, layers, message):
    with pytest.raises(InputError, match=message):
        start(rule, fnn.Sequential(layers), blobs(shape=(4, 2)))


def test_predictive_coding_refuses_too_few_steps_to_reach_the_first_layer():
    with pytest.raises(InputError, match="2 steps never reach the first of 3"):
        start(rules.PredictiveCoding(steps=2), fnn.mlp(4, 4, 4, 1))


@pytest.mark.parametrize(
    ("kind", "setting", "value"),
    [
        (rules.PassiveAggressive, "c", -1.0),
        (rules.SignSymmetry, "magnitudes", "fixd"),
        (rules.KolenPollack, "decay", -0.1),
        (rules.KolenPollack, "decay", 1),
        (rules.ForwardGradient, "probes", 0),
        (rules.NodePerturbation, "probes", 0.01),
        (rules.NodePerturbation, "sigma", 0),
        (rules.WeightPerturbation, "sigma", float("nan")),
        (rules.PredictiveCoding, "steps", 2.5),
        (rules.PredictiveCoding, "step_size", 0.0),
        (rules.PredictiveCoding, "nudge", 0.0),
        (rules.ForwardForward, "threshold", 0.0),
        (rules.PEPITA, "scale", 0.0),
        (rules.EquilibriumPropagation, "nudge", 0.0),
        (rules.EquilibriumPropagation, "nudge", 1.0),
        (rules.EquilibriumPropagation, "gain", 0.0),
        (rules.EquilibriumPropagation, "free_steps", 0),
        (rules.WeightMirror, "memory", 1.0),
        (rules.WeightMirror, "probes", 0),
        (rules.KrotovHopfield, "delta", -0.4),
        (rules.TruncatedBPTT, "steps", 0),
        (rules.TargetPropagation, "step_size", 0.0),
        (rules.TargetPropagation, "noise", -1.0),
        (rules.TargetPropagation, "inverse_rate", -1.0),
    ],
)
def test_a_setting_out_of_range_is_named(kind, setting, value):
    with pytest.raises(InputError, match=setting):
        kind(**{setting: value})


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (rules.Perceptron, r"not its class: Perceptron\(\)"),
        ("perceptron", "is not a rule"),
        (lambda params, batch: params, r"rule\(key, objective, params, batch\)"),
    ],
)
def test_what_is_not_a_rule_is_refused(rule, message):
    with pytest.raises(InputError, match=message):
        start(rule, fnn.linear(1))
