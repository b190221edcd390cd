"""Any model answers as its run did, before and after a trip through its file."""

import json
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen
from sklearn.linear_model import LinearRegression

import functional_nn as fnn
from functional_nn import models as m
from functional_nn.data import Scaling, load
from functional_nn.rules.rule import rule_class
from functional_nn.trained import blueprints
from functional_nn.trained.classifier import Classifier
from functional_nn.trained.model_file import FORMAT
from functional_nn.trained.network import Network
from functional_nn.trained.regressor import Regressor
from tests.models import masked

pytestmark = pytest.mark.slow

RANDOM = np.random.default_rng(0)
Y = np.arange(24) % 3
FLAT, PICTURES = RANDOM.normal(5, 2, (24, 4)), RANDOM.normal(5, 2, (24, 6, 4, 2))
IDS = RANDOM.integers(9, size=(24, 5))
CONVNET = fnn.Sequential(
    [
        m.Conv(3, 2, padding="valid", bias=False, initializer=jax.nn.initializers.he_uniform()),
        m.BatchNorm(0.5),
        jax.nn.elu,
        m.Residual([m.Conv(3), m.LayerNorm()]),
        fnn.Sequential([m.MaxPool(), m.AveragePool(1), m.Flatten(), m.Dropout(0.1)]),
        m.Dense(np.int64(3)),
    ]
)
READER = fnn.Sequential([m.Embedding(9, 2), m.Flatten(), m.Dense(3)])


@rule_class
class Shifted(fnn.rules.Backprop):
    """Predicts with a setting, a trained part and a key."""

    gain: float = 2.0

    def init(self, key, objective, params, batch):
        return {"shift": fnn.rules.Trained(jax.random.normal(key, (1, 3))), "key": key}

    def grad(self, key, objective, params, state, batch):
        shift = state["shift"].with_grads(state["shift"].weights)
        return jax.grad(objective.value)(params, batch), state | {"shift": shift}, {}

    def predict_scores(self, objective, params, state, x):
        noise = jax.random.normal(state["key"], (1, 3))
        return self.gain * objective.scores(params, x) + state["shift"].weights + noise


def trained(model, x, rule=None):
    """A classifier, its run, and the inputs that the run saw."""
    data = load((x, Y), as_ids=x is IDS)
    scaling = None if data.as_ids else Scaling.fit(data.x, data.encoding.numeric)
    inputs = x if data.as_ids else (x - x.mean(axis=0)) / x.std(axis=0)
    run = fnn.fit(fnn.Objective(model), (inputs, Y), rule=rule, epochs=2)
    parts = model, run.params, scaling, data.shape, rule, run.state.rule_state
    about = {"encoding": data.encoding, "method": "mine", "has_probabilities": True}
    return Classifier(*parts, **about), run, inputs


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


@pytest.mark.parametrize(("model", "x"), [(CONVNET, PICTURES), (READER, IDS), (m.Dense(3), FLAT)])
def test_the_librarys_layers_are_saved_whole(path, model, x):
    classifier, run, inputs = trained(model, x, fnn.rules.Backprop())
    classifier.save(path)
    opened = fnn.load(path)
    wanted = fnn.Objective(model).scores(run.params, inputs)
    np.testing.assert_allclose(opened.scores(x.reshape(24, -1)), wanted, atol=1e-5)
    np.testing.assert_array_equal(opened.predict(x), run.predict(inputs))
    assert jax.tree.structure(opened.params) == jax.tree.structure(run.params)
    assert (opened.to_bytes(), opened.is_dense) == (path.read_bytes(), False)


def test_layers_and_rules_are_rebuilt_equal():
    rules = fnn.rules.PredictiveCoding(7, nudge=0.5), fnn.rules.SignSymmetry("fixed")
    for value in (READER, *CONVNET.layers[1:], *rules):
        assert blueprints.built(json.loads(json.dumps(blueprints.blueprint(value)))) == value


@pytest.mark.parametrize(
    "make",
    [
        lambda: fnn.mlp(4, 3, activation=lambda a: a * jnp.tanh(a)),
        lambda: m.Functions(lambda key, x: jax.random.normal(key, (3, 4)), lambda w, x: w @ x),
        lambda: m.from_linen(linen.Sequential([linen.Dense(3), linen.BatchNorm()])),
        lambda: m.from_equinox(lambda key: eqx.nn.MLP(4, 3, 5, 1, key=key)),
    ],
)
def test_other_models_save_their_weights(path, make):
    classifier, run, inputs = trained(make(), FLAT)
    classifier.save(path)
    wanted = fnn.Objective(make()).scores(run.params, inputs)
    np.testing.assert_allclose(fnn.load(path, model=make()).scores(FLAT), wanted, atol=1e-5)
    with pytest.raises(fnn.InputError, match=r"fnn.load\(path, model=...\)"):
        fnn.load(path)
    for other in (fnn.mlp(4, 3), fnn.mlp(5, 3), "mlp"):
        with pytest.raises(fnn.InputError, match="saved with another model"):
            fnn.load(path, model=other)


def test_a_rule_that_predicts_is_kept_with_its_state(path, monkeypatch):
    classifier, run, inputs = trained(fnn.linear(3), FLAT, Shifted(3.0))
    classifier.save(path)
    wanted = Shifted(3.0).predict_scores(
        fnn.Objective(fnn.linear(3)), run.params, run.state.rule_state, inputs
    )
    np.testing.assert_allclose(fnn.load(path, rule=Shifted(3.0)).scores(FLAT), wanted, atol=1e-5)
    with pytest.raises(fnn.InputError, match=r"rule=\.\.\."):
        fnn.load(path)
    with pytest.raises(fnn.InputError, match="another rule"):
        fnn.load(path, rule=Shifted(1.0))
    monkeypatch.setitem(blueprints._KINDS, "Shifted", Shifted)  # as if it were built in
    classifier.save(path, overwrite=True)
    np.testing.assert_allclose(fnn.load(path).scores(FLAT), wanted, atol=1e-5)


def test_scores_do_not_depend_on_how_many_rows_come_at_once():
    classifier, x = trained(CONVNET, PICTURES)[0], PICTURES.reshape(24, -1)
    many = classifier.scores(np.tile(x, (40, 1)))
    np.testing.assert_allclose(many, np.tile(classifier.scores(x), (40, 1)), atol=1e-5)
    assert classifier.scores(x[:0]).shape == (0, 3)


def test_an_id_beyond_the_embedding_gets_no_answer():
    with pytest.raises(fnn.InputError, match="row 2, whose largest id is 9"):
        trained(READER, IDS)[0].predict([[0] * 5, [9] * 5])


def test_dense_layers_answer_in_float64():
    layer = {"w": np.float32([[1.0]]), "b": np.float32([-1.0])}
    network = Network(fnn.linear(), (layer,), Scaling([0.0], [1.0]), (1,), fnn.rules.Hebb(), ())
    assert network.is_dense
    assert network.scores([[1 + 2.0**-40]]).item() == 2.0**-40


def regressor():
    """Least squares on a standardised target, and its answers in the target's own units."""
    y = 1000 + FLAT @ [30.0, -20, 0, 5] + np.sin(np.arange(24))
    data = load((FLAT, y))
    scaling = Scaling.fit(data.x, data.encoding.numeric)
    w = np.linalg.lstsq(scaling.apply(FLAT), (y - y.mean()) / y.std())[0]
    about = {"method": "delta", "target_mean": y.mean(), "target_scale": y.std()}
    params = ({"w": w[None], "b": np.zeros(1)},)
    return Regressor(fnn.linear(), params, scaling, encoding=data.encoding, **about), y


def test_a_regressor_answers_in_the_targets_units(path):
    model, y = regressor()
    model.save(path)
    wanted = LinearRegression().fit(FLAT, y).predict(FLAT)
    np.testing.assert_allclose(fnn.load(path).predict(FLAT), wanted)


@pytest.mark.parametrize(
    ("arrays", "description", "message"),
    [
        ({"scale": np.zeros(4)}, {}, "scales above 0"),
        ({"params[0]['b']": np.array([np.nan])}, {}, "not finite"),
        ({"params[1]['b']": np.zeros(1)}, {}, "left over"),
        ({}, {"target_scale": 0}, "scale 0"),
        ({}, {"shape": [3, 3]}, "damaged"),
        ({}, {"model": {"kind": "Popen", "settings": {}}}, "no layer or rule 'Popen'"),
        ({}, {"model": {"function": "eval"}}, "no activation 'eval'"),
        ({}, {"model": 7}, "damaged"),
    ],
)
def test_a_file_that_makes_no_sense_is_refused(path, arrays, description, message):
    regressor()[0].save(path)
    stored, described = FORMAT.read(path)
    path.write_bytes(FORMAT.pack(stored | arrays, described | description))
    with pytest.raises(fnn.InputError, match=message):
        fnn.load(path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:-20] + bytes(20),
        lambda content: content.replace(b"delta", b"gamma"),
        lambda content: content.replace(b"checksum", b"checksun"),
    ],
)
def test_a_changed_byte_is_noticed(path, damage):
    path.write_bytes(damage(regressor()[0].to_bytes()))
    with pytest.raises(fnn.InputError, match="checksum"):
        fnn.load(path)


def test_a_version_2_file_of_an_equinox_module_keeps_the_mask_that_it_trained_with():
    fixtures = Path(__file__).parent / "fixtures"
    opened = fnn.load(fixtures / "model-v2-masked.safetensors", model=masked.MASKED)
    wanted = np.load(fixtures / "scores-of-v2-states.npz")["model"]
    np.testing.assert_allclose(opened.scores(masked.X), wanted, atol=1e-5)
