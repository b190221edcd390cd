import pickle
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import optax
import pytest
import safetensors.numpy

import functional_nn as fnn
from tests.models import masked
from tests.training.problems import NEURON, assert_trees_close, blobs

FIXTURES = Path(__file__).parents[1] / "fixtures"


def train(state=None, epochs=1, hidden=4):
    return fnn.fit(
        fnn.Objective(fnn.mlp(hidden, 1)), blobs(), rule=fnn.rules.FeedbackAlignment(),
        optimizer=optax.adam, epochs=epochs, batch_size=4, seed=3, state=state,
    )  # fmt: skip


def save_until_killed(path):
    run = train()
    for _ in range(5000):
        run = train(run.state)
        run.state.save(path)


@pytest.mark.slow
def test_a_killed_run_goes_on_to_the_same_weights(tmp_path):
    path = tmp_path / "state.safetensors"
    code = f"from tests.training.test_state import *; save_until_killed({str(path)!r})"
    child = subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parents[2])
    while not path.exists() and child.poll() is None:
        time.sleep(0.05)
    child.kill()
    assert child.wait() != 0
    resumed = train(path)
    assert_trees_close(resumed.state, train(epochs=int(resumed.state.epoch)).state, 1e-6)

    with pytest.raises(fnn.InputError, match=r"float32\[4\] at .* needs float32\[5\]"):
        train(path, hidden=5)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(fnn.InputError, match="cut off"):
        train(path)


def test_a_state_with_changed_bytes_is_refused(tmp_path):
    path = tmp_path / "state.safetensors"
    path.write_bytes((FIXTURES / "state-v2.safetensors").read_bytes()[:-20] + bytes(20))
    with pytest.raises(fnn.InputError, match="checksum"):
        train(path)


@pytest.mark.parametrize("version", [1, 2])
def test_a_state_of_every_version_still_resumes(version):
    resumed = train(FIXTURES / f"state-v{version}.safetensors")
    assert_trees_close(resumed.state, train(train().state).state, 1e-5)


def test_a_state_that_holds_a_random_key_resumes(tmp_path):
    how = {"optimizer": optax.noisy_sgd(0.1, key=0), "batch_size": 4}
    fnn.fit(NEURON, blobs(), epochs=2, **how).state.save(tmp_path / "state")
    resumed = fnn.fit(NEURON, blobs(), epochs=2, state=tmp_path / "state", **how)
    assert_trees_close(resumed.params, fnn.fit(NEURON, blobs(), epochs=4, **how).params, 1e-6)


@pytest.mark.parametrize(
    "given",
    [{"rule": fnn.rules.Perceptron()}, {"optimizer": optax.sign_sgd}, {"learning_rate": 0.5}],
    ids=lambda given: next(iter(given)),
)
def test_a_state_never_goes_on_under_defaults_that_it_was_not_made_with(given, tmp_path):
    batch, message = fnn.Batch(*blobs(), np.ones(23)), f"made with {next(iter(given))}="
    state = fnn.start(NEURON, batch, **given)
    state.save(tmp_path / "state")
    for step in (fnn.step, jax.jit(fnn.step)):
        with pytest.raises(fnn.InputError, match=message):
            step(NEURON, state, batch)
    for source in (state, tmp_path / "state"):
        with pytest.raises(fnn.InputError, match=message):
            fnn.fit(NEURON, blobs(), state=source)


@pytest.mark.parametrize(
    "given", [{"rule": fnn.rules.AveragedPerceptron()}, {"optimizer": optax.adam}]
)
def test_a_step_refuses_a_state_that_was_made_for_something_else(given):
    batch = fnn.Batch(*blobs(), np.ones(23))
    with pytest.raises(fnn.InputError, match="made for another"):
        fnn.step(NEURON, fnn.start(NEURON, batch), batch, **given)


def stored_runs():
    """Runs whose states differ from version 1, of which 0.1.0 saved two epochs each."""
    from flax import linen

    network = fnn.Objective(fnn.mlp(3, 3, 1))
    layers = [linen.Dense(3), linen.BatchNorm(use_running_average=True), linen.Dense(1)]
    return {
        "kolen-pollack": (network, {"rule": fnn.rules.KolenPollack(0.01), "optimizer": optax.adam}),
        "target-propagation": (network, {"rule": fnn.rules.SimplifiedTargetPropagation()}),
        "rprop": (network, {"optimizer": optax.rprop}),
        "linen": (fnn.Objective(linen.Sequential(layers)), {"optimizer": optax.adam}),
    }


@pytest.mark.parametrize("name", ["kolen-pollack", "target-propagation", "rprop"])
def test_version_1_states_go_on_as_they_would_have(name):
    objective, how = stored_runs()[name]
    how |= {"learning_rate": 0.03, "batch_size": 8}
    resumed = fnn.fit(
        objective, blobs(), epochs=2, state=FIXTURES / f"state-v1-{name}.safetensors", **how
    )
    assert_trees_close(resumed.params, fnn.fit(objective, blobs(), epochs=4, **how).params, 1e-5)


def test_a_version_1_state_keeps_the_statistics_that_its_optimizer_had_trained():
    objective, how = stored_runs()["linen"]
    path = FIXTURES / "state-v1-linen.safetensors"
    run = fnn.fit(objective, blobs(), epochs=1, state=path, **how)
    stored = safetensors.numpy.load_file(path)[".params['batch_stats']['layers_1']['mean']"]
    np.testing.assert_array_equal(run.params["batch_stats"]["layers_1"]["mean"], stored)


@pytest.mark.parametrize("activation", [jax.nn.relu, jax.numpy.tanh, lambda a: a**3])
def test_a_run_survives_pickling(activation):
    run, x = fnn.fit(fnn.Objective(fnn.mlp(2, 1, activation=activation)), blobs()), blobs()[0]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(run)).scores(x), run.scores(x))


@pytest.mark.parametrize("name", masked.STORED)
def test_version_2_states_go_on_from_all_that_they_hold(name, tmp_path):
    (model, how), path = masked.STORED[name], FIXTURES / f"state-v2-{name}.safetensors"
    objective, data = fnn.Objective(model), (masked.X, masked.Y)
    how = how | {"learning_rate": 0.0}
    run = fnn.fit(objective, data, epochs=1, state=path, **how)
    stored = np.load(FIXTURES / "scores-of-v2-states.npz")
    np.testing.assert_allclose(run.scores(masked.X), stored[name], atol=1e-5)
    for position, b in dict(run.state.rule_state).items():
        np.testing.assert_array_equal(
            b, safetensors.numpy.load_file(path)[f".rule_state[{position}]"]
        )
    run.state.save(tmp_path / "state")
    assert fnn.fit(objective, data, epochs=1, state=tmp_path / "state", **how).state.epoch == 4
