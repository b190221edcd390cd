import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import functional_nn as fnn

pytestmark = pytest.mark.slow

SETTINGS = {"rules": "logistic", "repeats": 6, "epochs": 400}
# Long methods are saved fold by fold. This one is short, so the limit is lowered to meet it.
PROGRAM = """
import sys
sys.dont_write_bytecode = True  # which a full disk could cut short
from functional_nn import cli
from functional_nn.parallel import runner
runner._SECONDS_BETWEEN_SAVES = 0
cli.main()
"""


def launch(out, **how):
    options = [f"--{name}={value}" for name, value in SETTINGS.items()]
    arguments = [sys.executable, "-c", PROGRAM, "compare", "breast-cancer", "--json", "--out", out]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*arguments, *options], **pipes, **how)


def pieces(out):
    return {path: path.stat().st_mtime_ns for path in out.rglob("pieces/*.safetensors")}


def stop_after_a_new_piece(out, how):
    before = len(pieces(out))
    child = launch(out, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    while len(pieces(out)) == before and child.poll() is None:
        time.sleep(0.005)
    descriptors = Path(f"/proc/{child.pid}/fd")
    if descriptors.exists():
        assert not any(
            "socket" in str(path.resolve()) for path in descriptors.iterdir() if int(path.name) > 2
        )
    child.send_signal(how)
    return child.communicate(timeout=60)[1], child.returncode


@pytest.mark.filterwarnings("ignore:.*fork")
def test_ctrl_c_a_kill_and_a_full_disk_lose_nothing_and_change_no_number(tmp_path):
    said, code = stop_after_a_new_piece(tmp_path, signal.SIGINT)
    assert (code, "Traceback" in said, "goes on" in said) == (130, False, True)
    assert stop_after_a_new_piece(tmp_path, signal.SIGKILL)[1] == -signal.SIGKILL
    kept = pieces(tmp_path)
    assert 2 <= len(kept) < 30

    full = launch(
        tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))
    )
    said = full.communicate(timeout=120)[1]
    assert (full.returncode, "Traceback" in said, "Free some space" in said) == (1, False, True)
    assert pieces(tmp_path) == kept
    assert not (tmp_path / "results.json").exists()

    damaged = next(iter(kept))
    damaged.write_bytes(damaged.read_bytes()[:500])
    resumed = json.loads(launch(tmp_path).communicate(timeout=120)[0])["results"][0]
    assert [path for path in kept if pieces(tmp_path)[path] != kept[path]] == [damaged]
    straight = fnn.compare("breast-cancer", **SETTINGS).results[0].to_json()
    for key in straight.keys() - {"seconds", "seconds_a_run", "compile_seconds"}:
        assert resumed[key] == straight[key], key
    if sys.platform == "linux":
        assert any(Path(os.environ["XDG_CACHE_HOME"], "functional-nn", "jax").iterdir())
