import re
from functools import partial

import jax
import numpy as np
import optax
import pytest
from scipy import sparse

import functional_nn as fnn
from functional_nn.parallel import devices, program
from tests.training.problems import NEURON, REGRESSION, assert_trees_close, blobs

NETWORK = fnn.Objective(fnn.mlp(4, 3))
HOW = {"rule": fnn.rules.NodePerturbation(), "optimizer": optax.adam, "epochs": 3, "batch_size": 4}
GRID = {"learning_rates": [0.001, 0.01, 0.1], "seeds": [7, 1, 2]}


@pytest.fixture(scope="module")
def grid():
    with jax.enable_x64(True):
        return fnn.sweep(NETWORK, blobs(classes=3), **HOW, **GRID)


def test_each_cell_is_the_lone_fit(grid, float64):
    assert grid.params[0]["w"].shape == (3, 3, 4, 3)
    for cell in np.ndindex(3, 3):
        rate, seed = grid.learning_rates[cell[0]], grid.seeds[cell[1]]
        run = fnn.fit(NETWORK, blobs(classes=3), **HOW, learning_rate=rate, seed=seed)
        own = jax.tree.map(lambda leaf, cell=cell: leaf[cell], (grid.params, grid.history))
        assert_trees_close(own, (run.params, run.history), 1e-9)
        assert grid.to_frame().loc[(rate, seed, 3), "loss"] == own[1]["loss"][-1]


@pytest.fixture
def calls(monkeypatch):
    """For each call, its runs, its width and the bytes that it needs."""
    made, run = [], program.Program.run

    def noted(self, device, data, specs, paused):
        made.append((len(specs), self.layout.width, self.bytes_needed()))
        return run(self, device, data, specs, paused)

    monkeypatch.setattr(program.Program, "run", noted)
    return made


@pytest.fixture
def accelerator(monkeypatch):
    monkeypatch.setattr(devices, "is_cpu", lambda device: False)


@pytest.mark.slow
def test_an_accelerator_gets_the_same_grid_in_one_call(grid, float64, accelerator, calls):
    found = fnn.sweep(NETWORK, blobs(classes=3), **HOW, **GRID)
    assert [call[:2] for call in calls] == [(9, 9)]
    assert_trees_close((found.params, found.history), (grid.params, grid.history), 1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("is_cpu", [True, False])
def test_a_grid_too_large_for_memory_shrinks_its_calls(monkeypatch, calls, is_cpu):
    x, y = blobs(2000)
    how = {"learning_rates": np.geomspace(0.01, 0.1, 8), "seeds": [0, 1], "batch_size": None}
    objective, budget = fnn.Objective(fnn.mlp(64, 1)), 6 << 20
    monkeypatch.setattr(devices, "is_cpu", lambda device: is_cpu)
    monkeypatch.setattr(devices, "cores", lambda: 2)
    whole = fnn.sweep(objective, (x, y), epochs=2, **how)
    assert calls.pop()[2] > budget
    calls.clear()
    monkeypatch.setattr(devices, "memory_budget", lambda device: budget)
    in_parts = fnn.sweep(objective, (x, y), epochs=2, **how)
    assert max(needed for *_, needed in calls) * (1 + is_cpu) <= budget
    assert_trees_close(in_parts.params, whole.params, 1e-5)


def test_a_program_that_the_compiler_refuses_is_narrowed(grid, float64, accelerator, monkeypatch):
    def refusing(self, lowered, options):
        if self.layout.width > 3:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Ran out of memory in hbm")
        return lowered.compile()

    monkeypatch.setattr(program.Program, "_compile", refusing)
    found = fnn.sweep(NETWORK, blobs(classes=3), **HOW, **GRID)
    assert_trees_close(found.params, grid.params, 1e-9)


@pytest.mark.slow
def test_an_accelerator_gives_a_cpus_comparison_and_pads_little(float64, calls, monkeypatch):
    how = {"rules": "perceptron,logistic", "repeats": 2, "seeds": 1, "epochs": 5}
    wanted = fnn.compare("wine", **how)
    calls.clear()
    monkeypatch.setattr(devices, "is_cpu", lambda device: False)
    found = fnn.compare("wine", **how)
    np.testing.assert_allclose(found.scores["score"], wanted.scores["score"], atol=1e-9)
    runs, slots, _ = np.sum(calls, axis=0)
    assert slots < 2 * runs


@pytest.mark.parametrize("is_sparse", [False, True])
def test_an_accelerators_steps_keep_their_loops_and_branches(accelerator, monkeypatch, is_sparse):
    """A mapped loop bound or condition would make each step select among whole sets of weights."""
    texts, compile = [], program.Program._compile
    monkeypatch.setattr(
        program.Program,
        "_compile",
        lambda s, low, how: texts.append(low.as_text()) or compile(s, low, how),
    )
    x = np.random.default_rng(0).random((200, 5003)) < np.where(np.arange(200), 0.002, 0.9)[:, None]
    data = sparse.csr_array(x * 1.0) if is_sparse else x * 1.0, np.arange(200) % 2
    fnn.sweep(NEURON, data, learning_rates=[0.1, 1], seeds=range(3), epochs=1, batch_size=8)
    (text,) = (text for text in texts if "jit_advance" in text)
    assert not re.search(r"stablehlo.select.*x1x5003xf32>", text)
    assert ("stablehlo.case" in text) == is_sparse


def test_an_overflowing_run_is_marked_and_harms_no_other():
    x, y = blobs()
    how = {"seeds": range(4), "epochs": 20, "batch_size": 4}
    mixed = fnn.sweep(REGRESSION, (x, y), learning_rates=[0.01, 1e6], **how)
    calm = fnn.sweep(REGRESSION, (x, y), learning_rates=[0.01, 0.02], **how)
    assert mixed.diverged.tolist() == [[False] * 4, [True] * 4]
    assert "4 diverged" in repr(mixed)
    np.testing.assert_array_equal(mixed.params[0]["w"][0], calm.params[0]["w"][0])


def assert_cells_are_lone_fits(runs, fit_of):
    axes = [runs.learning_rates, *runs.grid.values(), runs.seeds]
    assert runs.diverged.shape == tuple(map(len, axes))
    for cell in np.ndindex(runs.diverged.shape):
        run, found = fit_of(*(axis[at] for axis, at in zip(axes, cell, strict=True))), runs[cell]
        assert_trees_close((found.params, found.state), (run.params, run.state), 1e-9)
        assert_trees_close({name: found.history[name] for name in run.history}, run.history, 1e-9)
        np.testing.assert_array_equal(found.predict(blobs()[0]), run.predict(blobs()[0]))


@pytest.fixture
def programs(monkeypatch):
    made, make = [], program.Program.__init__

    def counted(self, *arguments):
        make(self, *arguments)
        made.append(self)

    monkeypatch.setattr(program.Program, "__init__", counted)
    return made


@pytest.mark.slow
def test_float_settings_of_any_part_share_one_program(float64, programs):
    data, short = blobs(classes=3), {"epochs": 2, "batch_size": 8}
    grid = {"rule.nudge": [0.1, 1], "optimizer.b1": np.array([0, 0.9]), "weight_decay": [0, 0.1]}
    runs = fnn.sweep(
        NETWORK, data, rule=fnn.rules.PredictiveCoding(), optimizer=optax.adam, grid=grid,
        learning_rates=[0.01, 0.1], seeds=[3], **short,
    )  # fmt: skip

    def lone(rate, nudge, b1, decay, seed):
        return fnn.fit(
            NETWORK, data, rule=fnn.rules.PredictiveCoding(nudge=nudge), learning_rate=rate,
            optimizer=partial(optax.adam, b1=b1), weight_decay=decay, seed=seed, **short,
        )  # fmt: skip

    assert len(programs) == 1
    assert_cells_are_lone_fits(runs, lone)
    frame = runs.to_frame().reset_index()
    assert list(frame) == ["learning_rate", *grid, "seed", "epoch", "loss"]
    assert frame.iloc[-1].tolist() == [0.1, 1, 0.9, 0.1, 3, 2, runs.history["loss"].flat[-1]]


@pytest.mark.slow
def test_settings_of_models_losses_schedules_and_plain_objects_are_mapped(float64, programs):
    class Scaled:
        scale = 1.0

        def grad(self, key, objective, params, state, batch):
            return optax.tree.scale(self.scale, jax.grad(objective.value)(params, batch)), state, {}

    def powered(scores, y, power=1.0):
        return fnn.losses.cross_entropy(scores, y) ** power

    def network(rate=0.5, power=1.0):
        layers = [fnn.models.Dense(4), fnn.models.Dropout(rate), fnn.models.Dense(3)]
        return fnn.Objective(fnn.Sequential(layers), partial(powered, power=power))

    def lone(rate, dropped, power, scale, warmup, seed):
        rule = Scaled()
        rule.scale = scale
        how = {"schedule": partial(fnn.cosine, warmup=warmup), "learning_rate": rate, "epochs": 8}
        return fnn.fit(network(dropped, power), blobs(classes=3), rule=rule, **how)

    grid = {"model.layers.1.rate": [0.1, 0.4], "loss.power": [2], "rule.scale": [3]}
    runs = fnn.sweep(
        network(), blobs(classes=3), rule=Scaled(), learning_rates=[0.02], schedule="cosine",
        epochs=8, grid=grid | {"schedule.warmup": [0.5]},
    )  # fmt: skip
    assert len(programs) == 1
    assert_cells_are_lone_fits(runs, lone)


@pytest.mark.slow
def test_settings_that_change_shapes_run_one_after_another(float64, programs):
    grid = {"model": [fnn.linear(3), fnn.mlp(2, 3)], "epochs": [1, 3]}
    runs = fnn.sweep(NETWORK, blobs(classes=3), learning_rates=[0.1, 0.3], seeds=[0, 1], grid=grid)

    def lone(rate, model, epochs, seed):
        how = {"learning_rate": rate, "epochs": epochs, "seed": seed}
        return fnn.fit(fnn.Objective(model), blobs(classes=3), **how)

    assert len(programs) == 4
    assert_cells_are_lone_fits(runs, lone)
    assert len(runs.to_frame()) == 2 * 2 * (1 + 3) * 2


def test_whole_rules_and_their_counts_can_be_an_axis(float64):
    grid = {"rule": [fnn.rules.Backprop(), fnn.rules.Perceptron()]}
    runs = fnn.sweep(NEURON, blobs(), learning_rates=[0.1], epochs=2, grid=grid)
    assert np.isnan(runs.history["updates"][0, :, 0, 0]).tolist() == [True, False]
    assert_cells_are_lone_fits(
        runs,
        lambda rate, rule, _: fnn.fit(NEURON, blobs(), rule=rule, learning_rate=rate, epochs=2),
    )


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"rule.nuge": [0.1]}, "Did you mean 'rule.nudge'"),
        ({"optimiser.b1": [0.1]}, "Did you mean 'optimizer.b1'"),
        ({"weightdecay": [0.1]}, "Did you mean 'weight_decay'"),
        ({"nudge": [0.1]}, "Did you mean 'rule.nudge'"),
        ({"b1": [0.1]}, "Did you mean 'optimizer.b1'"),
        ({"rule.nudge": [0.1, -1]}, "nudge must be above 0"),
        ({"weight_decay": [0, np.nan]}, "weight_decay must be finite"),
        ({"rule.nudge": 0.1}, "at least one value"),
        ({"batch_size": [4, 0]}, "batch_size must be"),
        ({"learning_rate": [0.1]}, "as learning_rates"),
        ({"model": [fnn.mlp(2, 2)]}, "label 2 is outside"),
        ([0.1], "maps names to values"),
    ],
)
def test_a_bad_grid_is_named(grid, message):
    how = {"rule": fnn.rules.PredictiveCoding(), "optimizer": optax.adam, "learning_rates": [0.1]}
    with pytest.raises(fnn.InputError, match=message):
        fnn.sweep(NETWORK, blobs(classes=3), grid=grid, **how)


def test_a_partial_is_tabled_by_its_function_and_arguments():
    grid = {"optimizer": [optax.sgd, partial(optax.sgd, momentum=0.9)]}
    frame = fnn.sweep(NEURON, blobs(), learning_rates=[0.1], epochs=1, grid=grid).to_frame()
    assert frame.reset_index()["optimizer"].tolist() == ["sgd", "sgd(momentum=0.9)"]


def test_every_run_goes_on_from_a_state_as_fit_does(float64, tmp_path):
    data = blobs(classes=3)
    first = fnn.fit(NETWORK, data, seed=5, **HOW)
    first.state.save(tmp_path / "state")
    grid = {"learning_rates": [0.001, 0.1], "grid": {"optimizer.b1": [0.5]}}
    runs = fnn.sweep(NETWORK, data, state=tmp_path / "state", **grid, **HOW)

    def lone(rate, b1, seed):
        how = HOW | {"optimizer": partial(optax.adam, b1=b1), "learning_rate": rate}
        return fnn.fit(NETWORK, data, state=first.state, **how)

    assert_cells_are_lone_fits(runs, lone)
    assert runs.to_frame().index.unique("epoch").tolist() == [4, 5, 6]
    seeds = fnn.sweep(NETWORK, data, state=first.state, seeds=[5, 6], **grid, **HOW)
    assert_trees_close(seeds[0, 0, 0].params, runs[0, 0, 0].params)
    assert seeds[0, 0, 1].history["loss"][0] != runs[0, 0, 0].history["loss"][0]
    with pytest.raises(fnn.InputError, match="made with rule="):
        fnn.sweep(NETWORK, data, state=first.state, learning_rates=[0.1])
