"""Time functional_nn beside its peers: `python -m experiments.benchmarks [WORKLOAD ...]`."""

import argparse
import json
import os
import platform
import sys
from importlib.metadata import version
from pathlib import Path

from . import harness
from .harness import Workload

BESIDE_SCIKIT_LEARN, BESIDE_TORCH = ("ours", "scikit_learn"), ("ours", "torch_loop")
BESIDE_PROCESSES = "ours", "torch_processes"
COMMAND = ("ours", "ours_after_another", "scikit_learn", "grid_search_cv")
SMALL_NETWORKS = (*BESIDE_SCIKIT_LEARN, "torch_loop", "torch_vmap", "plain_jax")
ENTRY_POINTS = {
    ("reading", "pandas_reading", "predict"): (1000, 200_000),
    ("separate", "hard_margin_svc"): (1000, 10_000),
    ("report", "watch"): (1000, 200_000),
}

# "table", "reviews" and "fashion" stand for the options of those names.
WORKLOADS = {
    "command": Workload("command", COMMAND, ["table"]),
    "command_narrow": Workload("command", COMMAND),
    "command_words": Workload("command", BESIDE_SCIKIT_LEARN, ["reviews"]),
    "command_digits": Workload("digits_command", ("ours", "five_rules", "scikit_learn")),
    "three_rules": Workload(
        "three_rules", (*BESIDE_TORCH, "torch_processes"), ["fashion"], most_rounds=1
    ),
    "three_rules_cnn": Workload("deep_rules", BESIDE_PROCESSES, ["cnn", "fashion"], most_rounds=1),
    "three_rules_transformer": Workload(
        "deep_rules", BESIDE_PROCESSES, ["transformer"], most_rounds=1
    ),
    "one_network": Workload("one_network", ("one_fit", "ours"), ["fashion"]),
    **{
        f"{network}_batch_{size}": Workload(
            "convolutions", BESIDE_TORCH, ["fashion", network, size]
        )
        for network in ("lenet", "32-64")
        for size in ("32", "128")
    },
    **{
        f"{library}_{network}": Workload(
            "users_networks", ("ours", "python_loop"), ["fashion", library, network]
        )
        for library in ("flax", "equinox")
        for network in ("lenet", "32-64")
    },
    **{
        f"traced_{name}": Workload("traced_rules", ("in_flax", "our_layers"), [rule])
        for name, rule in (("feedback", "FeedbackAlignment"), ("coding", "PredictiveCoding"))
    },
    "own_loop": Workload("own_loop", ("ours", "plain_jax", "fit_on_the_stream")),
    "new_sizes": Workload("new_sizes", ("ours", "estimator", "plain_jax", "scikit_learn")),
    **{
        kind: Workload("recurrent", ("ours", "plain_jax", "local_rule"), [kind])
        for kind in ("recurrent", "spiking")
    },
    "online_20": Workload("online", BESIDE_SCIKIT_LEARN, ["20"]),
    "online_56": Workload("online", (*BESIDE_SCIKIT_LEARN, "plain_jax"), ["56"]),
    "online_200": Workload("online", BESIDE_SCIKIT_LEARN, ["200"]),
    "sparse": Workload("sparse", (*BESIDE_SCIKIT_LEARN, "ours_in_batches", "ten_times_the_rows")),
    "small_networks": Workload("small_networks", SMALL_NETWORKS),
    "large_run": Workload(
        "large_run", (*BESIDE_TORCH, "plain_jax", "matrix_products"), ["fashion"]
    ),
    **{
        f"{sides[0]}_{rows}": Workload("entry_points", sides, [str(rows)])
        for sides, sizes in ENTRY_POINTS.items()
        for rows in sizes
    },
    "growth": Workload("growth", ("base", "ten_times_the_rows", "ten_times_the_runs")),
    "million_rows": Workload("million_rows", ("ours",), most_rounds=1),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"of {', '.join(WORKLOADS)}; all by default")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--fashion", default="/usr/share/datasets/fashion-mnist", help="IDX folder")
    parser.add_argument("--table", default="german.csv", help="UCI's Statlog German credit data")
    parser.add_argument("--reviews", default="Restaurant_Reviews.tsv", help="texts and labels")
    parser.add_argument("--out", type=Path, default=Path("results/benchmarks"))
    asked = parser.parse_args()
    if unknown := set(asked.workloads) - set(WORKLOADS):
        parser.error(f"no workload {', '.join(unknown)}")

    packages = {name: version(name) for name in ("jax", "optax", "scikit-learn", "torch")}
    machine = {"cores": os.cpu_count(), "python": platform.python_version(), **packages}
    print(machine)
    paths = {"fashion": asked.fashion, "table": asked.table, "reviews": asked.reviews}
    asked.out.mkdir(parents=True, exist_ok=True)
    for name in asked.workloads or WORKLOADS:
        workload = WORKLOADS[name]
        if absent := [o for o in paths if o in workload.arguments and not Path(paths[o]).exists()]:
            print(
                f"\n{name} is skipped, for lack of its data. Pass --{absent[0]}.", file=sys.stderr
            )
            continue
        workload = workload._replace(arguments=[paths.get(a, a) for a in workload.arguments])
        found = harness.interleave(workload, asked.rounds)
        print(f"\n{name}\n{harness.table(found)}", flush=True)
        (asked.out / f"{name}.json").write_text(json.dumps(machine | found, indent=1))


main()
