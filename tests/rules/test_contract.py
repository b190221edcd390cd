"""What every rule promises."""

import re
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial

import chex
import jax
import numpy as np
import optax
import pytest

import functional_nn as fnn
from functional_nn.models import Dense, LastStep, Recurrent
from functional_nn.rules.wrapper import Wrapper
from tests.rules.support import (
    ONE_LAYER,
    RULES,
    THROUGH_TIME,
    assert_close,
    blobs,
    random_like,
)

pytestmark = pytest.mark.slow

OPTIMIZERS = {
    "sgd": optax.sgd(0.1),
    "momentum": optax.sgd(0.01, momentum=0.9),
    "adam": optax.adam(0.03),
    "adamw": optax.adamw(0.03),
    "rmsprop": optax.rmsprop(0.02),
    "adagrad": optax.adagrad(0.1),
    "lion": optax.lion(0.01),
}
ADAM = list(OPTIMIZERS).index("adam")


def numbered_optimizer(number):
    """The optimizer that the "learning rate" numbers, so that all share one compiled step."""
    return optax.flatten(optax.chain(*[alone(name, number) for name in OPTIMIZERS]))


def alone(name, number):
    """An optimizer that passes the update on unchanged unless it has this number."""

    def update(grads, state, params):
        updates, state = OPTIMIZERS[name].update(grads, state, params)
        return optax.tree.where(number == list(OPTIMIZERS).index(name), updates, grads), state

    return optax.GradientTransformation(OPTIMIZERS[name].init, update)


@partial(jax.jit, static_argnums=0)
def step_of(optimizer, objective, rule, state, batch, rate):
    """Under `jit`, the checks of `fnn.step` run once for a rule and not at each call."""
    return fnn.step(objective, state, batch, rule=rule, optimizer=optimizer, learning_rate=rate)


@dataclass(frozen=True)
class Subject:
    rule: object
    objective: fnn.Objective

    def start(self, optimizer=numbered_optimizer):
        batch = blobs()
        shapes = jax.eval_shape(self.objective.model.init, jax.random.key(0), batch.x[0])
        params = random_like(shapes)
        return fnn.start(self.objective, batch, rule=self.rule, optimizer=optimizer, params=params)

    @cached_property
    def started(self):
        """In float64. Not compiled, since the rules share most single operations."""
        with jax.enable_x64(True), jax.disable_jit():
            return self.start()

    def step(self, state, batch, rate=ADAM, optimizer=numbered_optimizer):
        return step_of(optimizer, self.objective, self.rule, state, batch, float(rate))


IN_TWO_STEPS = fnn.Sequential([lambda x: x.reshape(2, 2), Recurrent(4, 0.8), LastStep(), Dense(3)])
MODELS = dict.fromkeys(ONE_LAYER, fnn.linear(3)) | dict.fromkeys(THROUGH_TIME, IN_TWO_STEPS)
MODELS["local-loss"] = fnn.mlp(4, 4, 3)  # the least that has a trained head
SUBJECTS = {n: Subject(r, fnn.Objective(MODELS.get(n, fnn.mlp(4, 3)))) for n, r in RULES.items()}


@pytest.fixture(params=RULES)
def subject(request):
    return SUBJECTS[request.param]


CLASSES = [n for n in fnn.rules.__all__ if n != "Rule" and hasattr(getattr(fnn.rules, n), "grad")]
# Those that wrap a rule meet the contract in tests/continual.
CLASSES = [name for name in CLASSES if not issubclass(getattr(fnn.rules, name), Wrapper)]


def test_the_table_covers_every_exported_rule():
    assert {type(rule).__name__ for rule in RULES.values()} == set(CLASSES)


def test_it_passes_the_public_check(subject):
    assert fnn.check_rule(subject.rule, subject.objective.model) is None


def test_jit_never_takes_one_rule_for_another():
    seen = jax.jit(lambda rule: np.int32(CLASSES.index(type(rule).__name__)))
    assert len({int(seen(rule)) for rule in RULES.values()}) == len(CLASSES)


def test_the_values_to_tune_are_allowed_and_include_the_default(subject):
    assert len(subject.rule.tunable) <= 2
    for name, values in subject.rule.tunable.items():
        assert len(values) in (3, 4)
        assert subject.rule in [replace(subject.rule, **{name: value}) for value in values]


def test_it_refuses_regression_just_if_it_declares_that_it_needs_classes(subject):
    batch = blobs()._replace(y=blobs().x[:, :3])
    objective = replace(subject.objective, loss=fnn.losses.squared_error)

    def step():
        state = fnn.start(objective, batch, rule=subject.rule)
        return fnn.step(objective, state, batch, rule=subject.rule)

    refused = pytest.raises(fnn.InputError, match="labels")
    with refused if subject.rule.needs_classes else nullcontext():
        jax.eval_shape(step)


def assert_keeps_shapes_and_dtypes(state, after, info, dtype):
    chex.assert_trees_all_equal_shapes_and_dtypes(after, state)
    found = {leaf.dtype.name for leaf in jax.tree.leaves((after, info)) if leaf.dtype.kind == "f"}
    assert found == {dtype}
    assert all(count.shape == () for count in info.values())


def test_a_step_keeps_shapes_and_float64(subject, float64):
    state = subject.started
    assert_keeps_shapes_and_dtypes(state, *subject.step(state, blobs()), "float64")


@pytest.mark.parametrize("subject", ["averaged-perceptron", "target-propagation"], indirect=True)
def test_fit_resumes_a_rule_whose_state_changes(subject, float64):
    straight, resumed = subject.started, subject.start(optax.adam)
    settings = {"rule": subject.rule, "optimizer": optax.adam, "learning_rate": 0.03, "epochs": 2}
    for _ in range(4):
        straight, _ = subject.step(straight, blobs())
    for _ in range(2):
        resumed = fnn.fit(subject.objective, blobs()[:2], state=resumed, **settings).state
    assert_close((resumed.params, resumed.rule_state), (straight.params, straight.rule_state), 1e-9)


def test_a_batch_that_is_all_padding_changes_nothing(subject, float64):
    state, _ = subject.step(subject.started, blobs())
    after, _ = subject.step(state, blobs()._replace(weight=np.zeros(12)))
    chex.assert_trees_all_equal(after, state)


def test_it_learns_with_every_optimizer(subject, float64):
    batch, start, losses = blobs(spread=0.3), subject.started, set()
    _, before = subject.step(start, batch)
    for number, name in enumerate(OPTIMIZERS):
        state = start
        for _ in range(100):
            state, info = subject.step(state, batch, number)
        assert info["loss"] < 0.8 * before["loss"], name
        losses.add(float(info["loss"]))
    assert len(losses) == len(OPTIMIZERS)


def test_a_step_keeps_float32_and_lowers_for_accelerators_in_full_precision(subject):
    step = jax.jit(partial(subject.step, rate=0.01, optimizer=optax.adam))
    state = jax.eval_shape(partial(subject.start, optax.adam))
    exported = jax.export.export(step, platforms=["cuda", "tpu"])(state, blobs())
    after, info = exported.out_tree.unflatten(exported.out_avals)
    assert_keeps_shapes_and_dtypes(state, after, info, "float32")
    text = exported.mlir_module()
    products = re.findall(r"stablehlo\.dot_general.*", text)
    assert products
    assert all("precision = [HIGHEST, HIGHEST]" in product for product in products)
    assert not re.search(r"custom_call @\w*callback|stablehlo\.(send|recv|infeed|outfeed)", text)
