import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import functional_nn as fnn
from functional_nn.parallel import devices
from tests.parallel.grid_process import COMPARISON, sweeps

pytestmark = pytest.mark.slow


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


DIRECT = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}


def test_two_processes_of_unequal_devices_give_the_one_process_results(tmp_path, float64):
    address = free_address()
    switches = {"JAX_ENABLE_X64": "1", "JAX_PLATFORMS": "cpu"}
    children = [
        subprocess.Popen(
            [
                *(sys.executable, "-m", "tests.parallel.grid_process", tmp_path / f"{n}.npz"),
                *("compare", "wine", "--json", "--out", tmp_path / f"out{n}"),
                *("--coordinator", address, "--processes", "2", "--process-id", str(n)),
            ],
            cwd=Path(__file__).parents[2],
            env=DIRECT | switches | {"JAX_NUM_CPU_DEVICES": str(2 + n)},
            stdout=subprocess.PIPE,
        )
        for n in range(2)
    ]
    try:
        alone, grids = fnn.compare("wine", **COMPARISON), sweeps()
        printed = [child.communicate(timeout=120)[0] for child in children]
    finally:
        for child in children:
            child.kill()
    assert [child.returncode for child in children] == [0, 0]
    assert printed[1] == b""
    assert not (tmp_path / "out1").exists()
    shared = json.loads(printed[0])
    assert (shared["device"]["processes"], shared["device"]["count"]) == (2, 2)
    for key in ("fold_accuracy", "fold_rates", "error_by_epoch", "score_by_rate"):
        np.testing.assert_allclose(shared["results"][0][key], getattr(alone.results[0], key))
    kept = fnn.load(tmp_path / "out0").params[0]["w"]
    np.testing.assert_allclose(kept, alone.model.params[0]["w"], rtol=1e-10)
    for n in range(2):
        for found, wanted in zip(np.load(tmp_path / f"{n}.npz").values(), grids, strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-10)


@pytest.mark.parametrize(("asked", "lowered"), [(None, "HIGHEST"), ("tensorfloat32", "HIGH")])
def test_products_are_true_float32_unless_asked(asked, lowered):
    objective = fnn.Objective(fnn.linear(2))
    params = ({"w": np.ones((2, 3)), "b": np.ones(2)},)
    with devices.using("cpu", asked):
        text = jax.jit(objective.scores).lower(params, np.ones((4, 3))).as_text()
    assert f"precision = [{lowered}, {lowered}]" in text


def test_sigterm_stops_a_process_that_has_joined_others():
    code = (
        "import time; from functional_nn.parallel.processes import join; "
        f"join({free_address()!r}, 1, 0); print(flush=True); time.sleep(60)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code], env=DIRECT, stdout=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        time.sleep(0.2)
        child.terminate()
        assert child.wait(timeout=20) == -signal.SIGTERM


@pytest.mark.parametrize(
    ("platform", "capability", "asked", "recorded"),
    [
        ("cpu", None, "bfloat16", "float32"),
        ("gpu", "9.0", None, "float32"),
        ("gpu", "9.0", "bfloat16", "tensorfloat32"),
        ("gpu", "10.0", "tensorfloat32", "tensorfloat32"),
        ("gpu", "7.0", "bfloat16", "float32"),
        ("tpu", None, "bfloat16", "bfloat16"),
        ("tpu", None, "tensorfloat32", "three passes of bfloat16"),
    ],
)
def test_the_record_has_the_precision_that_jax_documents(
    monkeypatch, platform, capability, asked, recorded
):
    device = SimpleNamespace(platform=platform, device_kind="", compute_capability=capability)
    monkeypatch.setattr(devices, "local_devices", lambda: [device])
    with devices.using(None, asked):
        assert devices.described()["precision"] == recorded


def test_predicting_and_the_report_need_no_cpu_back_end(monkeypatch, tmp_path):
    present, default_device = jax.local_devices, jax.default_device

    def without_cpu(*arguments, backend=None):
        if backend == "cpu":
            raise RuntimeError("Unknown backend cpu")
        return present(*arguments, backend=backend)

    class NoNames:
        value = None

        def __call__(self, device):
            assert not isinstance(device, str)
            return default_device(device)

    monkeypatch.setattr(jax, "local_devices", without_cpu)
    monkeypatch.setattr(jax, "default_device", NoNames())
    how = {"hidden": 4, "learning_rates": [0.03], "repeats": 1, "epochs": 20, "diagnostics": False}
    model = fnn.compare("iris", out=tmp_path, **how).model
    iris = fnn.data.load("iris")
    assert np.mean(model.predict("iris") == np.array(iris.classes)[iris.y]) > 0.9
