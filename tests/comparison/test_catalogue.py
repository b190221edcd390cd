"""Every rule that has a name: where it runs, what it tunes, and the model that it leaves."""

import jax
import numpy as np
import optax
import pytest

import functional_nn as fnn
from functional_nn.comparison.architectures import build
from functional_nn.comparison.catalogue import RULES, SUITED
from functional_nn.comparison.experiment import Experiment
from functional_nn.comparison.listing import loss_of
from functional_nn.comparison.options import Options
from functional_nn.data import Scaling, load
from functional_nn.losses import FOR_CLASSES
from functional_nn.trained.classifier import Classifier
from functional_nn.training.overrides import with_settings
from tests.rules.support import quick_compiles  # noqa: F401

pytestmark = pytest.mark.slow

Y = np.arange(24) % 3
IMAGES = np.random.default_rng(0).normal(size=(24, 8, 2)) + Y[:, None, None]
AMOUNTS = IMAGES.mean(axis=(1, 2))
MODELS = {
    "one layer": {},
    "network": {"hidden": (4, 4)},
    "recurrent": {"model": "rnn", "hidden": (4,)},
}
QUICK = {"folds": 2, "repeats": 1, "seeds": 1, "epochs": 2, "learning_rates": [0.03]}


def model_for(name):
    return next(MODELS[kind] for kind in SUITED if RULES[name] in SUITED[kind])


def checked(y, **options):
    """Making an experiment trains nothing."""
    return Experiment(load((IMAGES, y)), Options.checked(**options))


@pytest.mark.parametrize("name", RULES)
def test_a_saved_model_predicts_as_its_run_does(name, tmp_path):
    """Without `jit` and with every width 4, all the rules share their compiled operations."""
    x, y = IMAGES[:, :2], np.arange(24) % 4
    method, options, data = RULES[name], model_for(name), load((x, y))
    model = build(options.get("model"), 4, options.get("hidden", ()), "tanh")
    shape = data.shape if "model" in options else (4,)
    scaling = Scaling.fit(data.x, data.encoding.numeric)
    inputs = scaling.apply(data.x).reshape(-1, *shape)
    objective = fnn.Objective(model, loss_of(method, False))
    with jax.disable_jit():
        run = fnn.fit(objective, (inputs, y), rule=method.rule, epochs=1, shuffle=False)
        parts = model, run.params, scaling, shape, method.rule, run.state.rule_state
        about = {"encoding": data.encoding, "method": name, "has_probabilities": False}
        Classifier(*parts, **about).save(tmp_path / "model.safetensors")
        opened = fnn.load(tmp_path)
        np.testing.assert_allclose(opened.scores(data.x), run.scores(inputs), atol=1e-5)
        np.testing.assert_array_equal(opened.predict(x), run.predict(inputs))


@pytest.mark.parametrize("name", [name for name in RULES if RULES[name].rule.tunable])
def test_tuning_all_reaches_every_value_that_a_rule_declares(name):
    experiment = checked(Y, rules=name, tune="all", **model_for(name))
    (candidate,) = experiment.candidates
    tried = [with_settings(candidate.learner, config).rule for config in candidate.configs]
    for setting, values in RULES[name].rule.tunable.items():
        assert {getattr(rule, setting) for rule in tried} == set(values)


@pytest.mark.parametrize("name", RULES)
def test_a_regression_is_refused_by_name_just_for_the_rules_of_classes(name):
    options = {"rules": name, **model_for(name)}
    if RULES[name].rule.needs_classes or RULES[name].loss in FOR_CLASSES:
        with pytest.raises(fnn.InputError, match=f"^{name} learns classes only"):
            checked(AMOUNTS, **options)
    else:
        checked(AMOUNTS, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rules": "rtrl"}, "rtrl learns through time, so add --model rnn"),
        ({"rules": "rflo", "hidden": 4}, "rflo learns through time"),
        ({"rules": "pepita", "model": "rnn"}, "pepita cannot run.*in a recurrent layer"),
        ({"rules": "backprop,oja", "model": "cnn"}, "oja cannot run.*a convolution"),
        ({"rules": "uoro", "model": "rnn", "hidden": (4, 4)}, "uoro cannot run.*one recurrent"),
        ({"model": "rnn", "activation": "relu"}, "are tanh"),
        ({"model": "snn", "activation": "relu"}, "snn spike"),
        ({"rules": "e-prop", "model": "transformer"}, "e-prop learns through time"),
        ({"model": "lstm"}, "cnn, rnn, snn, transformer"),
    ],
)
def test_what_does_not_suit_the_model_is_refused_before_training(options, message):
    with pytest.raises(fnn.InputError, match=message):
        Experiment(load("digits"), Options.checked(**options))


def test_a_recurrent_model_reads_rows_and_truncation_cuts_them(tmp_path):
    how = {"rules": "truncated-bptt", "model": "rnn", "hidden": 5, **QUICK}
    found = fnn.compare((IMAGES, Y), out=tmp_path, **how)
    assert "recurrent network" in found.protocol
    assert found.model.params[0]["w"].shape == (5, 5 + 2)
    assert found.results[0].diagnostics["angle"][:, 0].min() > 1
    assert fnn.load(tmp_path).predict(IMAGES).tolist() == found.model.predict(IMAGES).tolist()
    assert not (tmp_path / "filters.png").exists()


@pytest.mark.parametrize(
    ("model", "rule", "paths"),
    [
        ("snn", "e-prop", ["1/w", "3/w"]),
        ("transformer", "direct-feedback", ["0/w", "2/attention/key/w"]),
    ],
)
def test_a_named_model_learns_a_table_and_opens_again(model, rule, paths, tmp_path):
    x, how = IMAGES[:, 0] + 2 * Y[:, None], QUICK | {"epochs": 60}
    found = fnn.compare((x, Y), rules=rule, model=model, hidden=8, out=tmp_path, **how)
    assert found.results[0].score > 0.7
    assert fnn.Comparison.load(tmp_path).results[0].weight_paths[:2] == paths
    assert fnn.load(tmp_path).predict(x).tolist() == found.model.predict(x).tolist()
    has_section = 'id="spikes"' in (tmp_path / "report.html").read_text()
    assert (tmp_path / "spikes.png").exists() == has_section == (model == "snn")


def test_a_rule_that_predicts_by_itself_is_kept_as_tuned_and_its_filters_are_shown(tmp_path):
    how = {"rules": "equilibrium-propagation", "tune": {"rule.gain": [0.3]}, "hidden": 4, **QUICK}
    found = fnn.compare((IMAGES, AMOUNTS), diagnostics=False, out=tmp_path, **how)
    opened = fnn.load(tmp_path)
    assert opened.rule == fnn.rules.EquilibriumPropagation(gain=0.3)
    np.testing.assert_array_equal(opened.predict(IMAGES), found.model.predict(IMAGES))
    assert (tmp_path / "filters.png").exists()
    assert 'id="filters"' in (tmp_path / "report.html").read_text()


def test_a_kept_rules_own_weights_are_those_that_its_optimizer_predicts_with():
    x = IMAGES[:, 0]
    rule, optimizer = fnn.rules.ForwardForward(), optax.contrib.schedule_free_adamw
    how = QUICK | {"epochs": 20, "batch_size": 12, "hidden": 4, "diagnostics": False}
    kept = fnn.compare((x, Y), rules=[rule], optimizers=[optimizer], **how).model
    inputs, how = kept.inputs(x), {"learning_rate": 0.03, "epochs": 20, "batch_size": 12}
    run = fnn.fit(kept.objective, (inputs, Y), rule=rule, optimizer=optimizer, **how)
    np.testing.assert_allclose(kept.scores(x), run.scores(inputs), atol=1e-3)
