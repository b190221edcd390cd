import functools
import importlib
import re
import threading
import types
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
import optax
import pytest

import functional_nn as fnn
from functional_nn.training.compiling import partition
from tests.training.problems import NEURON, blobs


def test_another_rate_seed_setting_or_equal_model_does_not_recompile(caplog):
    traces = []

    def counted(scores, y):
        traces.append(1)
        return fnn.losses.logistic(scores, y)

    def activation(x):
        traces.append(1)
        return jax.nn.tanh(x)

    def train(number):
        objective = fnn.Objective(fnn.mlp(2, 1, activation=activation), counted)
        return fnn.fit(
            objective, blobs(seed=number), epochs=2, seed=number,
            rule=fnn.rules.KolenPollack(decay=number / 100), learning_rate=number / 10,
            optimizer=functools.partial(optax.sgd, momentum=0.9), weight_decay=number / 50,
        )  # fmt: skip

    first, traced = train(1), len(traces)
    with jax.log_compiles():
        second = train(2)
    assert 0 < traced == len(traces)
    assert "compil" not in caplog.text.lower()
    assert first.history["loss"][-1] != second.history["loss"][-1]


def test_specifications_that_only_look_equal_do_not_share_a_program():
    class Double(NamedTuple):
        size: int

    class Halve(NamedTuple):
        size: int

    @jax.tree_util.register_dataclass
    @dataclass(frozen=True)
    class One:
        size: float

    @jax.tree_util.register_dataclass
    @dataclass(frozen=True)
    class Other:
        size: float

    class Derived(fnn.rules.Backprop):
        def __init__(self, size):
            self.size, self.itself = size, self

    class SlottedLoss:
        __slots__ = ("size",)

        def __call__(self, scores, y):
            return self.size * scores

    losses = SlottedLoss(), SlottedLoss()
    losses[0].size, losses[1].size = 1, 2
    alike = [
        losses,
        (Derived(1.0), Derived(-1.0)),
        (fnn.Objective(Double(1)), fnn.Objective(Halve(1))),
        (One(1.0), Other(1.0)),
        (fnn.rules.Hebb(), fnn.rules.Perceptron()),
    ]
    for a, b in alike:
        assert partition(a).static == partition(a).static != partition(b).static


def test_a_rule_changed_in_place_is_not_served_its_old_program():
    class Scaled:
        scale = 1.0

        def grad(self, key, objective, params, state, batch):
            return optax.tree.scale(self.scale, jax.grad(objective.value)(params, batch)), state, {}

    rule, objective, batch = (
        Scaled(),
        fnn.Objective(fnn.linear(1)),
        fnn.Batch(*blobs(), np.ones(23)),
    )
    start = fnn.start(objective, batch, rule=rule)
    assert (fnn.step(objective, start, batch, rule=rule)[0].params[0]["b"] != 0).all()
    rule.scale = 0.0
    assert (fnn.step(objective, start, batch, rule=rule)[0].params[0]["b"] == 0).all()


SCALE = 1.0


def helper(grads):
    return optax.tree.scale(SCALE, grads)


def calls_helper(key, objective, params, batch):
    return helper(jax.grad(objective.value)(params, batch))


class Settings:
    scale = 1.0

    def rule(self, key, objective, params, batch):
        return optax.tree.scale(self.scale, jax.grad(objective.value)(params, batch))


def redefined_helper(patch):
    return calls_helper, lambda: patch.setitem(globals(), "helper", optax.tree.zeros_like)


def changed_global(patch):
    return calls_helper, lambda: patch.setitem(globals(), "SCALE", 0.0)


def changed_closure(patch):
    scale = 1.0

    def change():
        nonlocal scale
        scale = 0.0

    return lambda key, o, p, b: optax.tree.scale(scale, jax.grad(o.value)(p, b)), change


def array_changed_in_place(patch):
    held = {"scales": [np.ones(())]}

    def rule(key, objective, params, batch):
        return jax.tree.map(
            lambda g: held["scales"][0] * g, jax.grad(objective.value)(params, batch)
        )

    return rule, lambda: held["scales"][0].fill(0)


def changed_object(patch):
    settings = Settings()
    return settings.rule, lambda: setattr(settings, "scale", 0.0)


def changed_class(patch):
    return Settings().rule, lambda: patch.setattr(Settings, "scale", 0.0)


def changed_module(patch):
    module = types.ModuleType("helpers")
    module.scale = 1.0

    def rule(key, objective, params, batch):
        return optax.tree.scale(module.scale, jax.grad(objective.value)(params, batch))

    return rule, lambda: setattr(module, "scale", 0.0)


def by_fit(rule):
    return fnn.fit(NEURON, blobs(), rule=rule, epochs=1).params


def by_sweep(rule):
    return fnn.sweep(NEURON, blobs(), rule=rule, learning_rates=[0.1], epochs=1).params


def by_step(rule):
    batch = fnn.Batch(*blobs(), np.ones(23))
    return fnn.step(NEURON, fnn.start(NEURON, batch, rule=rule), batch, rule=rule)[0].params


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "train"),
    [
        (redefined_helper, by_fit),
        (redefined_helper, by_sweep),
        (changed_global, by_step),
        (changed_closure, by_step),
        (array_changed_in_place, by_step),
        (changed_object, by_step),
        (changed_class, by_step),
        (changed_module, by_step),
    ],
)
def test_what_runs_is_what_the_code_says_now(case, train, monkeypatch, caplog):
    rule, stop_learning = case(monkeypatch)
    assert train(rule)[0]["b"].all()
    with jax.log_compiles():
        train(rule)
    assert "compil" not in caplog.text.lower()
    stop_learning()
    assert not train(rule)[0]["b"].any()


def test_equal_lambdas_and_ready_made_optimizers_share_a_program_and_others_do_not(caplog):
    def train(rate):
        objective = fnn.Objective(fnn.mlp(2, 1, activation=lambda a: 2 * a))
        return fnn.fit(objective, blobs(), optimizer=optax.adam(rate), epochs=1).params[2]["b"]

    first = train(0.1)
    with jax.log_compiles():
        assert train(0.1) == first
    assert "compil" not in caplog.text.lower()
    assert train(0.2) == pytest.approx(2 * first, rel=1e-4)


def test_code_that_reaches_what_cannot_be_copied_still_runs():
    lock, later = threading.Lock(), None

    def rule(key, objective, params, batch):
        with lock:
            return jax.grad(objective.value)(params, batch) if key is not None else later  # noqa: F821

    del later  # an empty cell
    assert by_step(rule)[0]["b"].all()


def scaled_body(grads, _=None):
    return optax.tree.scale(SCALE, grads), None


def scaled_in_loop(number, grads):
    return optax.tree.scale(SCALE, grads)


jitted_helper = jax.jit(helper)
TRANSFORMED = {
    "scan": lambda grads: jax.lax.scan(scaled_body, grads, length=2)[0],
    "fori_loop": lambda grads: jax.lax.fori_loop(0, 2, scaled_in_loop, grads),
    "cond": lambda grads: jax.lax.cond(grads[0]["b"].sum() < 9, helper, helper, grads),
    "checkpoint": lambda grads: jax.checkpoint(helper)(grads),
    "jit": lambda grads: jitted_helper(grads),
}


@pytest.mark.slow
@pytest.mark.parametrize("train", [by_fit, by_sweep])
@pytest.mark.parametrize("name", TRANSFORMED)
def test_a_body_that_jax_caches_by_identity_also_runs_as_it_reads_now(name, train, monkeypatch):
    transformed = TRANSFORMED[name]

    def rule(key, objective, params, batch):
        return transformed(jax.grad(objective.value)(params, batch))

    assert train(rule)[0]["b"].all()
    monkeypatch.setitem(globals(), "SCALE", 0.0)
    assert not train(rule)[0]["b"].any()


def test_a_package_in_another_environments_folder_is_not_searched(tmp_path, monkeypatch, caplog):
    """As under `uv run --with`, where JAX lies outside this interpreter's own site-packages."""
    (folder := tmp_path / "layer" / "site-packages").mkdir(parents=True)
    (folder / "layered.py").write_text("calls = []\ndef same(grads):\n    return calls and grads\n")
    monkeypatch.syspath_prepend(folder)
    layered = importlib.import_module("layered")

    def rule(key, objective, params, batch):
        return layered.same(jax.grad(objective.value)(params, batch))

    layered.calls.append(1)
    by_fit(rule)
    layered.calls.append(2)
    with jax.log_compiles():
        by_fit(rule)
    assert "compil" not in caplog.text.lower()


@pytest.mark.slow
def test_rules_on_one_model_compile_only_their_own_start_and_steps(caplog):
    def train(rule):
        objective = fnn.Objective(fnn.mlp(5, 7, 1))
        fnn.fit(objective, blobs(), rule=rule, validation=blobs(), epochs=2)

    train(fnn.rules.Backprop())
    with jax.log_compiles():
        train(fnn.rules.DirectFeedback())
    found = re.findall(r"Compiling jit\((\w+)\)", caplog.text)
    assert sorted(found) == ["advance", "init_state"]


def test_a_step_takes_each_new_rate_and_decay_and_still_checks_them():
    batch = fnn.Batch(*blobs(), np.ones(23, "f"))
    state = fnn.start(NEURON, batch)
    w, slope = state.params[0]["w"], jax.grad(NEURON.value)(state.params, batch)[0]["w"]
    for rate, decay in [(0.5, 0), (0.25, 0), (1, 0.5), (np.float32(2), 0.25), (0.5, 0)]:
        after = fnn.step(NEURON, state, batch, learning_rate=rate, weight_decay=decay)[0]
        np.testing.assert_allclose(after.params[0]["w"], w - rate * (slope + decay * w), 1e-4)
    with pytest.raises(fnn.InputError, match="none negative"):
        fnn.step(NEURON, state, batch, learning_rate=-0.5)
