"""`fit` on any iterable of batches."""

import itertools
import tracemalloc

import jax
import numpy as np
import optax
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import functional_nn as fnn
from functional_nn.training.history import History
from tests.training.problems import NEURON, assert_trees_close, blobs

X, Y = blobs()
NETWORK = fnn.Objective(fnn.Sequential([fnn.mlp(4, 4), fnn.models.Dropout(0.2), fnn.linear()]))


def batches(size, *arrays):
    arrays = arrays or (X, Y)
    return [tuple(a[first : first + size] for a in arrays) for first in range(0, len(X), size)]


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 5, 8, 12, 23])
def test_a_list_of_batches_is_fit_on_the_same_rows_in_that_order(size, float64):
    how = {"optimizer": optax.adam, "schedule": "cosine", "validation": (X, Y), "seed": 3}
    wanted = fnn.fit(NETWORK, (X, Y), epochs=3, batch_size=size, shuffle=False, **how)
    found = fnn.fit(NETWORK, batches(size), epochs=3, **how)
    assert_trees_close((found.state, found.history), (wanted.state, wanted.history))


@pytest.mark.slow
@settings(max_examples=10)
@given(st.integers(1, 30))
def test_a_generator_gives_so_many_steps_and_no_more(steps):
    how = {"rule": fnn.rules.AveragedPerceptron(), "steps": steps}
    given_out = []
    endless = (given_out.append(1) or batch for batch in itertools.cycle(batches(5)))
    found = fnn.fit(NEURON, endless, steps_per_epoch=5, **how)
    wanted = fnn.fit(NEURON, (X, Y), batch_size=5, shuffle=False, **how)
    assert len(given_out) == found.state.step == steps
    assert_trees_close((found.params, found.history), (wanted.params, wanted.history), 1e-5)


@pytest.mark.slow
def test_batches_of_any_sizes_and_weights_in_one_reused_buffer_are_a_loop_of_steps(float64):
    edges, weight = [0, 2, 3, 9, 10, 16, 23], (np.arange(23) % 3) * 1.0
    parts = [(X[a:b], Y[a:b], weight[a:b]) for a, b in itertools.pairwise(edges)]

    def reusing(buffer):
        for x, *others in parts:
            buffer[: len(x)] = x
            yield buffer[: len(x)], *others

    state = fnn.start(NEURON, fnn.Batch(X, Y, weight), optimizer=optax.adam)
    for part in parts:
        state, _ = fnn.step(NEURON, state, fnn.Batch(*part), optimizer=optax.adam)
    run = fnn.fit(NEURON, reusing(X.copy()), optimizer=optax.adam)
    assert run.state.step == state.step == 5
    assert_trees_close(run.params, state.params)


def test_a_stream_goes_on_from_a_state_and_says_when_it_runs_out(float64):
    first = fnn.fit(NETWORK, iter(batches(5)[:2]))
    with pytest.warns(UserWarning, match="ran out after 3 of 9 steps"):
        second = fnn.fit(NETWORK, iter(batches(5)[2:]), steps=9, state=first.state)
    assert_trees_close(second.params, fnn.fit(NETWORK, iter(batches(5))).params)


def test_memory_does_not_grow_with_the_stream():
    x, y = np.ones((64, 4096), np.float32), np.arange(64) % 2
    fnn.fit(NEURON, itertools.repeat((x, y)), steps=20)
    tracemalloc.start()
    fnn.fit(NEURON, itertools.repeat((x, y)), steps=600)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 600 * x.nbytes / 5


def test_the_next_batches_are_fetched_before_a_chunks_results_are_awaited(monkeypatch):
    fetched, seen, add = [], [], History.add
    monkeypatch.setattr(History, "add", lambda *a: seen.append(len(fetched)) or add(*a))
    fnn.fit(NEURON, (fetched.append(1) or (X, Y) for _ in range(30)), steps_per_epoch=10)
    assert seen[0] >= 20


def test_rows_in_tuples_are_arrays_and_batches_in_lists_are_a_stream():
    four = fnn.Objective(fnn.linear(3), fnn.losses.squared_error)
    for rows in (X, X[:2]):
        assert fnn.fit(four, (tuple(rows), tuple(rows)), epochs=1).state.step == 1
    assert fnn.fit(four, [(X, X), (X, X)], epochs=1).state.step == 2
    assert fnn.fit(NEURON, [[X, Y], [X, Y]], epochs=1).state.step == 2


def test_an_epoch_that_weighs_nothing_is_no_divergence():
    weighted = [(X, Y, np.full(23, weight)) for weight in (1.0, 0.0)]
    assert not fnn.fit(NEURON, weighted, steps=2, steps_per_epoch=1).diverged


def test_grain(float64):
    grain = pytest.importorskip("grain")
    rows = grain.MapDataset.source(list(zip(X, Y, strict=True)))
    found = fnn.fit(NEURON, rows.batch(5).repeat(), steps=10)
    wanted = fnn.fit(NEURON, (X, Y), epochs=2, batch_size=5, shuffle=False)
    assert_trees_close(found.params, wanted.params)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([(X, Y), (X, Y + 1)], {}, "In batches 1 to 2: .*label 2"),
        ([(X, Y), (X * np.nan, Y)], {}, "NaN"),
        ([(X, Y), (X[:, :2], Y)], {}, r"shape \(2,\)"),
        ([(X, Y), (X, Y[1:])], {}, "one length"),
        (iter([([[1, 2], [3]], [0, 1])]), {}, "one shape"),
        (iter([{"image": X}]), {}, "not a dict"),
        (iter([]), {}, "no batches"),
        (iter([(X, Y)]), {"epochs": 2}, "no length"),
        (iter([(X, Y)]), {"schedule": "cosine"}, "Give steps"),
        (batches(5), {"optimizer": optax.lbfgs}, "full batch"),
        ((X, Y), {"steps": 3, "epochs": 2}, "not both"),
        ((X, Y), {"steps": 0}, "steps must be"),
        ((X, Y), {"steps_per_epoch": 2}, "iterable"),
    ],
)
def test_what_cannot_be_trained_on_is_named(data, options, message):
    with pytest.raises(fnn.InputError, match=message):
        fnn.fit(NEURON, data, **options)


def test_a_stream_is_refused_where_it_would_be_needed_twice_or_traced():
    with pytest.raises(fnn.InputError, match="Under jit"):
        jax.grad(lambda rate: fnn.fit(NEURON, batches(5), learning_rate=rate).params)(0.1)
    with pytest.raises(fnn.InputError, match="give it arrays"):
        fnn.sweep(NEURON, batches(5), learning_rates=[0.1])
    with pytest.raises(fnn.InputError, match="stream"):
        fnn.watch(fnn.fit(NEURON, batches(5), epochs=1), (X, Y))
