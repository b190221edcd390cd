import jax
import numpy as np
import pytest
from scipy import sparse

import functional_nn as fnn
from functional_nn.sklearn import RuleClassifier
from functional_nn.training.augmentation import as_augmentation
from tests.training.problems import NEURON, assert_trees_close, blobs

X, Y = blobs()
IMAGE = np.arange(200.0).reshape(10, 20)


def noisy(key, x, size=0.5):
    return x + size * jax.random.normal(key, x.shape)


def test_a_fixed_change_is_training_on_changed_rows_and_validation_is_left_alone(float64):
    how = {
        "rule": fnn.rules.WeightPerturbation(),
        "validation": (X, Y),
        "batch_size": 5,
        "epochs": 3,
    }
    found = fnn.fit(NEURON, (X, Y), augment=lambda key, x: 2 * x[::-1], **how)
    wanted = fnn.fit(NEURON, (2 * X[:, ::-1], Y), **how)
    assert_trees_close((found.params, found.history), (wanted.params, wanted.history))


def test_each_row_has_its_own_key_at_each_step():
    class Recording(fnn.rules.Rule):
        def grad(self, key, objective, params, state, batch):
            return params, state, {"x": batch.x}

    how = {"rule": Recording(), "batch_size": None, "epochs": 50, "augment": noisy}
    seen = fnn.fit(NEURON, (0 * X, Y), **how).history["x"]
    assert len(np.unique(seen)) > 0.999 * seen.size
    assert seen.std() == pytest.approx(0.5, rel=0.05)


@pytest.mark.slow
def test_a_sweep_and_a_resumed_run_draw_what_fit_draws(float64):
    how = {"batch_size": 5, "seed": 2, "augment": noisy, "learning_rate": 0.1}
    whole, half = (fnn.fit(NEURON, (X, Y), epochs=epochs, **how) for epochs in (4, 2))
    assert_trees_close(
        fnn.fit(NEURON, (X, Y), epochs=2, state=half.state, **how).params, whole.params
    )
    runs = fnn.sweep(
        NEURON, (X, Y), learning_rates=[0.1], seeds=[2], epochs=4, batch_size=5, augment=noisy,
        grid={"augment.size": [0.5, 0]},
    )  # fmt: skip
    assert_trees_close(runs[0, 0, 0].params, whole.params)
    plain = fnn.fit(NEURON, (X, Y), epochs=4, **how | {"augment": None})
    assert_trees_close(runs[0, 1, 0].params, plain.params)


def drawn(names, image=IMAGE):
    keys = jax.random.split(jax.random.key(0), 600)
    found = jax.vmap(as_augmentation(names), (0, None))(keys, image.astype(np.float32))
    return {np.asarray(each, float).tobytes() for each in found}


@pytest.mark.slow
def test_the_named_ones_give_every_flip_and_shift_and_nothing_else():
    assert drawn("flip") == {IMAGE.tobytes(), IMAGE[:, ::-1].tobytes()}
    assert drawn("Flip_Vertical", IMAGE[..., None]) == {IMAGE.tobytes(), IMAGE[::-1].tobytes()}
    padded = np.pad(IMAGE, [(1, 1), (2, 2)], "edge")
    shifts = [padded[down : down + 10, right : right + 20] for down, right in np.ndindex(3, 5)]
    assert drawn("shift") == {image.tobytes() for image in shifts}
    assert len(drawn("flip, shift")) == 30


def test_compare_augments_images_in_their_own_shape_and_units():
    """Only a flip shows that the bright corner may be on the right, as it is in the test rows."""
    random, y = np.random.default_rng(0), np.arange(200) % 2
    images = 100 + random.normal(size=(200, 3, 4))
    images[:, :, 1] += 50
    images[:100, 0, 0] += 9 * y[:100]
    images[100:, 0, 0] += 9 * y[100:]
    train, test = (images[:100], y[:100]), (images[100:, :, ::-1], y[100:])
    methods = [fnn.Method("flipped", rule="logistic"), fnn.Method("plain", augment="none")]
    how = {"epochs": 300, "seeds": 1, "learning_rates": [1.0]}
    found = fnn.compare(train, test=test, rules=methods, augment="flip", **how)
    assert found.results[0].name == "flipped"
    assert found.results[0].score > 0.95 > 0.7 > found.results[1].score
    assert "augmented for flipped" in found.protocol


def test_a_folder_tells_two_functions_of_one_name_apart(tmp_path):
    def run(size, rules="hinge"):
        how = {"repeats": 1, "folds": 2, "epochs": 2, "learning_rates": [0.1], "out": tmp_path}
        return fnn.compare("iris", rules=rules, augment=lambda k, x: noisy(k, x, size), **how)

    assert run(1).results[0].score == run(1).results[0].score
    with pytest.raises(fnn.InputError, match="other data or settings"):
        run(2, "logistic")


def test_compare_leaves_columns_in_their_places_and_gaps_for_the_function_to_fill():
    x = np.column_stack(
        [np.ones(200), np.where(np.arange(200) % 2, np.nan, X[np.arange(200) % 23, 0])]
    )

    def filled(key, x):
        assert x.shape == (2,)
        return jax.numpy.nan_to_num(x, nan=9)

    how = {"rules": "logistic", "repeats": 1, "epochs": 20, "learning_rates": [1.0]}
    model = fnn.compare((x, np.isnan(x[:, 1])), augment=filled, **how).model
    assert model.predict([[1, 9], [1, 0]]).tolist() == [True, False]


def test_an_estimator_takes_images():
    images, y = np.zeros((40, 2, 2)), np.arange(40) % 2
    images[:, 0, 0] = y + np.linspace(0, 0.1, 40)
    fitted = RuleClassifier(augment="flip", learning_rate=1.0).fit(images, y)
    assert fitted.score(images[:, :, ::-1], y) == 1


@pytest.mark.parametrize(
    ("x", "augment", "message"),
    [
        (X, "flip", "takes images"),
        (X, "flop", "Did you mean 'flip'"),
        (X, lambda x: x, r"augment\(key, x\)"),
        (X, lambda key, x: np.sort(np.asarray(x)), "jax.numpy"),
        (X, 3, "names or a function"),
        (X, lambda key, x: x[1:], "keep an example's shape"),
        (sparse.csr_array(X), noisy, "dense"),
    ],
)
def test_what_cannot_be_augmented_is_named(x, augment, message):
    with pytest.raises(fnn.InputError, match=message):
        fnn.fit(NEURON, (x, Y), augment=augment)
