"""Each side runs in a new process, so that its first call is cold and its memory is its own.

A side is a function that gets ready, imports included, and returns the work to time. The work
returns a function that gives its accuracy, which is not timed. The sides that a module lists in
`ONCE` start processes of their own, so a second call would be no warmer.
"""

import contextlib
import importlib
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import psutil

Work = Callable[[], Callable[[], dict[str, float]]]

_WARM_CALLS = 5
_ENOUGH_SECONDS = 4


class Workload(NamedTuple):
    module: str
    sides: Sequence[str]  # its functions, each of which is given the arguments
    arguments: Sequence[str] = ()
    most_rounds: int = sys.maxsize


def _time_here(name: str, side: str, *arguments: str) -> dict[str, Any]:
    module = importlib.import_module(f"{__package__}.{name}")
    work: Work = getattr(module, side)(*arguments)
    seconds: list[float] = []
    while len(seconds) < (1 if side in getattr(module, "ONCE", ()) else 1 + _WARM_CALLS):
        began = time.perf_counter()
        outcome = work()
        seconds.append(time.perf_counter() - began)
        if sum(seconds[1:]) > _ENOUGH_SECONDS:
            break
    warm = {"warm s": statistics.median(seconds[1:])} if seconds[1:] else {}
    return {"first s": seconds[0], **warm, **outcome()}


def _time_apart(workload: Workload, side: str) -> dict[str, float]:
    arguments = workload.module, side, *workload.arguments
    command = [sys.executable, "-m", f"{__package__}.harness", *arguments]
    child, peak = psutil.Popen(command, stdout=subprocess.PIPE), 0
    while child.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            family = [child, *child.children(recursive=True)]
            peak = max(peak, sum(process.memory_info().rss for process in family))
        time.sleep(0.25)
    if child.returncode:
        raise SystemExit(f"{workload.module}: {side} failed")
    return json.loads(child.stdout.readline()) | {"peak MB": peak / 1e6}


def interleave(workload: Workload, rounds: int) -> dict[str, Any]:
    """Medians over rounds in which the sides take turns, so that noise falls on all alike."""
    sides, rounds = workload.sides, min(rounds, workload.most_rounds)
    taken = [{side: _time_apart(workload, side) for side in sides} for _ in range(rounds)]
    return {
        side: {name: statistics.median(own[side][name] for own in taken) for name in taken[0][side]}
        for side in sides
    }


def table(found: dict[str, dict[str, float]]) -> str:
    """Times are followed by their ratio to the first side's: its warm one, but for first calls."""
    first = next(iter(found.values()))
    fastest = "warm s" if "warm s" in first else "first s"

    def cell(own: dict[str, float], name: str, value: float) -> str:
        unit = first["first s" if name == "first s" and "warm s" in own else fastest]
        ratio = f" ({value / unit:.2f}x)" if name.endswith(" s") else ""
        return f"{name} {value:.4g}{ratio}".ljust(24 if ratio else 16)

    return "\n".join(
        f"  {side:19}" + " ".join(cell(own, *item) for item in own.items())
        for side, own in found.items()
    )


if __name__ == "__main__":
    print(json.dumps(_time_here(*sys.argv[1:])), flush=True)
