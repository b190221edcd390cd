import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from scipy.special import softmax

import functional_nn as fnn
from functional_nn.data import Scaling, load
from functional_nn.report.scene import Scene
from functional_nn.report.weights import weights
from functional_nn.trained.classifier import Classifier
from functional_nn.trained.table_plane import separate_table

FIXTURE = Path(__file__).parent / "fixtures" / "model-v1.safetensors"
ROWS = pd.DataFrame({"fare": [2.5, None, 40.0], "by": ["bus", "car", "car"]})


def stored(path=FIXTURE):
    with safetensors.safe_open(path, "numpy") as file:
        return safetensors.numpy.load_file(path), json.loads(file.metadata()["functional_nn"])


def test_a_version_1_file_answers_as_its_documented_format_says():
    arrays, description = stored()
    x = np.array([[2.5, 1, 0], [arrays["mean"][0], 0, 1], [40, 0, 1]])
    z = (x - arrays["mean"]) / arrays["scale"]
    hidden = np.tanh(z @ arrays["layers.0.w"].T + arrays["layers.0.b"])
    wanted = softmax(hidden @ arrays["layers.1.w"].T + arrays["layers.1.b"], axis=1)
    model = fnn.load(FIXTURE)
    assert (description["version"], model.classes) == (1, ("far", "near", "walk"))
    np.testing.assert_allclose(model.predict_proba(ROWS), wanted)
    shuffled = ROWS[["by", "fare"]].assign(extra=1)
    assert model.predict(shuffled).tolist() == [model.classes[k] for k in wanted.argmax(1)]
    assert model.predict(ROWS).tolist() == ["walk", "near", "far"]


def test_a_version_2_file_clips_and_knows_its_missing_value_code():
    path = FIXTURE.with_name("model-v2.safetensors")
    arrays, description = stored(path)
    x = np.array([[2.5, 1, 0], [arrays["mean"][0], 0, 1], [arrays["high"][0], 0, 1]])
    z = (x - arrays["mean"]) / arrays["scale"]
    hidden = np.tanh(z @ arrays["params[0]['w']"].T + arrays["params[0]['b']"])
    wanted = softmax(hidden @ arrays["params[2]['w']"].T + arrays["params[2]['b']"], axis=1)
    with pytest.warns(UserWarning, match="missing value|row 3, 'fare': 40000 counts as"):
        found = fnn.load(path).predict_proba(ROWS.assign(fare=[2.5, -999, 40000]))
    np.testing.assert_allclose(found, wanted)
    assert (description["version"], description["encoding"]["columns"][0]["missing"]) == (2, [-999])


def with_a_wild_cell():
    x = np.random.default_rng(0).normal(20, 1, size=(60, 2))
    x[3, 0] = 21000
    return x, x[:, 0] > 20


def test_the_weights_the_limits_and_the_picture_agree_with_the_model():
    data = load(with_a_wild_cell())
    layer = {"w": np.array([[2.0, -1.0]]), "b": np.array([0.5])}
    scaling = Scaling.fit(data.x, data.encoding.numeric)
    model = Classifier(
        fnn.linear(),
        (layer,),
        scaling,
        encoding=data.encoding,
        method="by hand",
        has_probabilities=False,
    )
    scene = Scene(model, data, own_units=True)
    shown = weights(scene)
    ((name, low, high),) = shown["limits"]
    clipped = np.column_stack([data.x[:, 0].clip(float(low), float(high)), data.x[:, 1]])
    printed = {row.name: float(row.cells[0]) for row in shown["table"].rows}
    by_hand = clipped @ [printed[name], printed["x2"]] + printed["(bias)"]
    np.testing.assert_allclose(by_hand, model.scores(data.x)[:, 0], atol=1e-4)
    np.testing.assert_allclose(scene.x(np.arange(60)), clipped, rtol=1e-5)


def test_a_separating_plane_is_exact_on_wild_values():
    x, y = with_a_wild_cell()
    x[4, 0], y[4] = -9999, False
    separation = separate_table(load((x, y), exact=True), raw=True, command="")
    np.testing.assert_array_equal(separation.scaling.fill(separation.data.x), x)
    np.testing.assert_array_equal(separation.table_plane.classify(x), y)


def test_an_unseen_category_is_reported():
    with pytest.warns(UserWarning, match="tram"):
        assert len(fnn.load(FIXTURE).predict(ROWS.assign(by="tram"))) == 3


def test_saving_keeps_every_byte_and_replaces_nothing_unasked(tmp_path):
    model, path = fnn.load(FIXTURE), tmp_path / "copy.safetensors"
    model.save(path)
    assert fnn.load(path).to_bytes() == model.to_bytes()
    with pytest.raises(fnn.InputError, match="exists"):
        model.save(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "newer"),
        ({"version": "1"}, "damaged"),
        ({"version": 2}, "damaged"),
        ({"format": "other"}, "not a functional_nn model"),
        ({"widths": [5, 3]}, "damaged"),
        ({"widths": []}, "damaged"),
        ({"activation": "swish"}, "damaged"),
        ({"encoding": None}, "damaged"),
    ],
)
def test_a_foreign_newer_or_damaged_file_is_named(tmp_path, change, message):
    arrays, description = stored()
    metadata = {"functional_nn": json.dumps(description | change)}
    safetensors.numpy.save_file(arrays, tmp_path / "model.safetensors", metadata)
    with pytest.raises(fnn.InputError, match=message):
        fnn.load(tmp_path)


@pytest.mark.parametrize("length", [0, 5, 100, -1])
def test_a_cut_off_file_is_named(tmp_path, length):
    (tmp_path / "model.safetensors").write_bytes(FIXTURE.read_bytes()[:length])
    with pytest.raises(fnn.InputError, match="cut off"):
        fnn.load(tmp_path)
