"""The whole `compare` command, start-up and report included, beside a scikit-learn script.

Without a table, one of 768 x 8 is made.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from .harness import Work

ONCE = ("ours", "ours_after_another", "scikit_learn", "grid_search_cv")

_scratch = cache(tempfile.TemporaryDirectory)


def _or_narrow(table: str) -> str:
    if table:
        return table
    random, path = np.random.default_rng(0), Path(_scratch().name, "narrow.csv")
    x = random.standard_normal((768, 8))
    y = x @ random.standard_normal(8) + 2 * random.standard_normal(768) > 0
    np.savetxt(path, np.column_stack([x, y]), fmt="%.4g", delimiter=",")
    return str(path)


def run(*arguments: str, cache: str) -> Any:
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": cache}
    environment["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    began, quiet = time.perf_counter(), {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-m", *arguments], env=environment, **quiet) as child:
        results = json.loads(child.stdout.readline())["results"]
        to_verdict = time.perf_counter() - began
    if child.returncode:
        raise SystemExit(f"{' '.join(arguments)} failed")
    best = max(result["accuracy"] for result in results)
    return lambda: {"verdict s": to_verdict, "accuracy": best}


def compare(table: str, *options: str, cache: str = "") -> Any:
    with tempfile.TemporaryDirectory() as out:
        command = "functional_nn", "compare", table, *options, "--json", "--out", f"{out}/results"
        return run(*command, cache=cache or f"{out}/cache")


def ours(table: str = "") -> Work:
    table = _or_narrow(table)
    return lambda: compare(table)


def ours_after_another(table: str = "") -> Work:
    table, cache = _or_narrow(table), f"{_scratch().name}/cache"
    compare("breast-cancer", cache=cache)
    return lambda: compare(table, cache=cache)


def _script(table: str, form: str) -> Work:
    table = _or_narrow(table)
    return lambda: run(f"{__package__}.scikit_learn_script", table, form, cache="")


def scikit_learn(table: str = "") -> Work:
    return _script(table, "by_hand")


def grid_search_cv(table: str = "") -> Work:
    return _script(table, "grid_search")
