"""Every optimizer of optax's works as optax documents it, or is refused by name."""

import inspect
from functools import partial

import jax
import numpy as np
import optax
import pytest
from optax import contrib

import functional_nn as fnn
from tests.rules.support import quick_compiles  # noqa: F401
from tests.training.problems import NEURON, assert_trees_close, blobs

X, Y = blobs()
BATCH = fnn.Batch(X, Y, np.ones(23))
START = ({"w": np.full((1, 3), 0.5), "b": np.full(1, 0.5)},)
FULL = {"batch_size": None, "params": START}


def takes_a_rate(module):
    for name, make in inspect.getmembers(module, inspect.isfunction):
        first = next(iter(inspect.signature(make).parameters), "")
        if first.endswith("learning_rate") and not name.startswith("scale_by"):
            yield pytest.param(make, id=name)


def loss(params):
    return NEURON.value(params, BATCH)


def by_hand(optimizer, steps, **asked):
    params, update = START, jax.jit(partial(optimizer.update, **asked))
    state = optimizer.init(params)
    for _ in range(steps):
        updates, state = update(jax.grad(loss)(params), state, params)
        params = optax.apply_updates(params, updates)
    return params, state


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("make", [*takes_a_rate(optax), *takes_a_rate(contrib)])
def test_each_optimizer_descends_at_its_default_rate(make):
    if make is contrib.dpsgd:
        with pytest.raises(fnn.InputError, match="dpsgd"):
            fnn.fit(
                NEURON, (X, Y), optimizer=partial(make, l2_norm_clip=1, noise_multiplier=1, key=0)
            )
        return
    run = fnn.fit(NEURON, (X, Y), optimizer=make, epochs=60, **FULL)
    assert loss(run.params) < run.history["loss"][0]


@pytest.mark.parametrize(
    ("optimizer", "name"),
    [
        (lambda rate: optax.lookahead(optax.sgd(rate), 5, 0.5), "lookahead"),
        (optax.lookahead, "lookahead"),
        (optax.scale_by_adam, "scale_by_adam"),
        (contrib.reduce_on_plateau, "reduce_on_plateau"),
        (contrib.sam, "sam"),
        (
            lambda rate: optax.chain(optax.adam(rate), contrib.reduce_on_plateau()),
            "accumulation_size=3",
        ),
    ],
)
def test_what_cannot_work_is_refused_by_name(optimizer, name):
    with pytest.raises(fnn.InputError, match=name):
        fnn.fit(NEURON, (X, Y), optimizer=optimizer, batch_size=8)


@pytest.mark.slow
@pytest.mark.usefixtures("float64")
class TestAgainstOptaxByHand:
    def test_a_schedule_free_run_is_scored_and_returned_at_its_evaluation_point(self):
        how = {"optimizer": contrib.schedule_free_adamw, "learning_rate": 0.5, "validation": (X, Y)}
        run = fnn.fit(NEURON, (X, Y), epochs=9, **how, **FULL)
        params, state = by_hand(contrib.schedule_free_adamw(0.5), 9)
        wanted = contrib.schedule_free_eval_params(state, params)
        assert_trees_close((run.params, run.state.params), (wanted, params))
        assert run.history["validation_loss"][-1] == pytest.approx(loss(wanted))

    @pytest.mark.parametrize(
        ("opaque", "steps", "settled"), [(True, 5, 5), (False, 5, 4), (False, 4, 4)]
    )
    def test_sam_returns_the_weights_that_it_has_not_perturbed(self, opaque, steps, settled):
        ascent = optax.chain(contrib.normalize(), optax.sgd(0.05))
        sam = contrib.sam(optax.sgd(0.1), ascent, opaque_mode=opaque)
        wanted, _ = by_hand(sam, settled, grad_fn=lambda params, _: jax.grad(loss)(params))
        assert_trees_close(
            fnn.fit(NEURON, (X, Y), optimizer=sam, epochs=steps, **FULL).params, wanted
        )

    def test_sophia_gets_its_curvature(self):
        run = fnn.fit(NEURON, (X, Y), optimizer=contrib.sophia, epochs=12, **FULL)
        assert_trees_close(run.params, by_hand(contrib.sophia(0.01), 12, obj_fn=loss)[0])

    def test_a_plateau_is_judged_on_whole_epochs(self):
        plateau = contrib.reduce_on_plateau(patience=2, accumulation_size=3)
        run = fnn.fit(
            NEURON, (X, Y), optimizer=optax.chain(optax.sgd(0.0), plateau), batch_size=8,
            shuffle=False, epochs=5,
        )  # fmt: skip
        assert run.state.optimizer_state[1].scale == pytest.approx(0.1**2)

    def test_rprop_goes_on_at_the_rate_that_it_is_given(self, tmp_path):
        def resumed(rate):
            how = {"optimizer": optax.rprop, "learning_rate": rate, "batch_size": None}
            return fnn.fit(NEURON, (X, Y), epochs=1, state=tmp_path / "state", **how).params

        first = fnn.fit(NEURON, (X, Y), optimizer=optax.rprop, learning_rate=0.01, epochs=2, **FULL)
        first.state.save(tmp_path / "state")
        assert_trees_close(resumed(0.01), by_hand(optax.rprop(0.01), 3)[0])
        same, tripled = (optax.tree.sub(resumed(rate), first.params) for rate in (0.01, 0.03))
        assert_trees_close(tripled, optax.tree.scale(3, same))

    def test_an_optimizer_that_tests_its_rate_in_python_trains(self):
        def warmed(rate):
            return optax.adam(optax.warmup_cosine_decay_schedule(0.0, rate, 10, 100))

        run = fnn.fit(NEURON, (X, Y), optimizer=warmed, learning_rate=0.1, epochs=20, **FULL)
        runs = fnn.sweep(
            NEURON, (X, Y), optimizer=warmed, learning_rates=[1, 0.1], epochs=20, **FULL
        )
        wanted = by_hand(warmed(0.1), 20)[0]
        assert_trees_close((run.params, runs[1, 0].params), (wanted, wanted), 1e-9)

    def test_cosine_is_optaxs_over_the_steps_of_the_run(self):
        how = {"epochs": 20, "batch_size": 8, "params": START}
        run = fnn.fit(NEURON, (X, Y), learning_rate=0.3, schedule="cosine", **how)
        schedule = optax.warmup_cosine_decay_schedule(0.0, 0.3, 3, 60)
        assert_trees_close(
            run.params, fnn.fit(NEURON, (X, Y), learning_rate=schedule, **how).params, 1e-6
        )

    def test_a_resumed_schedule_ends_with_the_run(self):
        def pushes_the_bias(key, objective, params, batch):
            return ({"w": np.zeros((1, 3)), "b": -np.ones(1)},)

        def falling(rate, steps):
            return optax.linear_schedule(rate, 0, steps)

        how = {"rule": pushes_the_bias, "learning_rate": 1, "schedule": falling, "epochs": 2}
        first = fnn.fit(NEURON, (X, Y), **how)
        assert first.params[0]["b"] == pytest.approx(1 + 1 / 2)
        later = fnn.fit(NEURON, (X, Y), state=first.state, **how)
        assert later.params[0]["b"] - first.params[0]["b"] == pytest.approx(2 / 4 + 1 / 4)
