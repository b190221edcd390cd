"""One run's batches, spread over several devices. Their number is fixed when JAX starts."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import jax, numpy as np, optax, functional_nn as fnn
from jax.sharding import AxisType, NamedSharding, PartitionSpec
from functional_nn.models import BatchNorm, Dense, Dropout
from tests.training.problems import assert_trees_close, blobs

x, y = blobs(100, classes=3)
layers = [Dense(8), BatchNorm(), jax.nn.relu, Dropout(0.1), Dense(3)]
objective = fnn.Objective(fnn.Sequential(layers))
how = {"optimizer": optax.sgd, "epochs": 3, "validation": (x, y), "rule": fnn.rules.Backprop()}
how["augment"] = lambda key, x: x + 0.1 * jax.random.normal(key, x.shape)
texts, compile = [], jax.stages.Lowered.compile

def noted(*arguments):
    texts.append((compiled := compile(*arguments)).as_text())
    return compiled

jax.stages.Lowered.compile = noted

def same(run, size=32):
    lone = alone[size]
    assert_trees_close((run.params, run.history), (lone.params, lone.history), 1e-9)
    assert np.array_equal(run.predict(x), lone.predict(x))

mesh = jax.make_mesh((4,), ("data",))
run = fnn.fit(objective, (jax.device_put(x, NamedSharding(mesh, PartitionSpec("data"))), y), **how)
alone = {size: fnn.fit(objective, (x, y), batch_size=size, **how) for size in (32, 7)}
same(run)
(step,) = (text for text in texts if "jit_advance" in text and "all-reduce" in text)
assert "f64[8,3]" in step and "f64[32,3]" not in step  # Each device has a quarter of the batch.
grid = {"learning_rates": [0.01], "seeds": range(5), **how}
spread = fnn.sweep(objective, (x, y), **grid)
same(spread[0, 0])
for kind in (AxisType.Explicit, AxisType.Auto):
    with jax.set_mesh(jax.make_mesh((2, 2), ("a", "b"), (kind, kind))):
        same(fnn.fit(objective, (x, y), batch_size=7, **how), 7)
        streamed = fnn.fit(objective, [(x, y)], **how)
        assert_trees_close(fnn.sweep(objective, (x, y), **grid).params, spread.params)
assert_trees_close(streamed.params, fnn.fit(objective, [(x, y)], **how).params, 1e-9)
"""


@pytest.mark.slow
def test_a_run_on_four_devices_is_the_lone_run():
    switches = {"JAX_NUM_CPU_DEVICES": "4", "JAX_ENABLE_X64": "1", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", PROGRAM], env=os.environ | switches, check=True)
