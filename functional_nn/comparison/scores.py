"""The long table of scores, a record for each run, and its stored form."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, Literal

import numpy as np

# A "probe" shows how much a setting matters, and is never chosen. A test run that diverged is
# "replaced" by one at the next best setting, and so is a tuning run by a longer one.
Stage = Literal["tuning", "probe", "test", "replaced", "final"]

_SORTED = json.JSONEncoder(sort_keys=True)


def setting_key(setting: Mapping[str, Any]) -> str:
    return _SORTED.encode(setting)


@dataclass(frozen=True, eq=False)
class ScoredRun:
    """One run. `scores` are on its held-out rows, by the metric's key."""

    stage: Stage
    split: int  # The number of its fold.
    seed: int  # In tuning, it is also the number of the fold's validation split.
    setting: dict[str, Any]  # Its config. These fields have the names of the stored columns.
    diverged: bool
    seconds: float
    scores: dict[str, float | None] = field(default_factory=dict)
    row_error: float = 0.0  # The standard error of the ranking's score, were the rows independent.
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    largest_loss: float = 0.0  # Of a tested row, where the ranking's metric is a mean of losses.
    progress: float = 1.0  # The share of its epochs that it had. It is less if it lost a race.
    last_quarters: Sequence[float] = ()  # In tuning, the curve's mean over its third and fourth.
    # Both are None where the run missed the goal, or had none.
    steps_to_goal: int | None = None
    cost_to_goal: float | None = None

    @cached_property
    def setting_key(self) -> str:
        return setting_key(self.setting)


@dataclass(frozen=True, eq=False)
class MethodRuns:
    """One method's part of the table."""

    name: str
    rule: str
    optimizer: str
    update: str  # The rule's equation, as text for the report.
    identity: str  # A digest of how it trains, where results are saved.
    compile_seconds: float
    records: list[ScoredRun]
    start: str  # A digest of its starting weights, for a user's own model.
    budget: int  # The settings that it was allowed; 0 for exact, which has its own.
    versions: dict[str, str]  # Of the packages that it ran under.
    epochs_factor: int = 1  # By which its default epochs were extended.
    is_augmented: bool = False
    weight_paths: Sequence[str] = ()  # Of the columns of its diagnostics.
    # At its usual setting: a test run's "steps", and a step's "flops_per_step" and "memory".
    costs: dict[str, Any] = field(default_factory=dict)

    def at(self, stage: Stage) -> list[ScoredRun]:
        return [record for record in self.records if record.stage == stage]


def _fields(instance: ScoredRun | MethodRuns) -> dict[str, Any]:
    return {name: getattr(instance, name) for name in instance.__dataclass_fields__}


def packed(records: Sequence[ScoredRun]) -> tuple[dict[str, np.ndarray], list[dict[str, Any]]]:
    """Arrays by name, and the rest for JSON."""
    arrays = {
        f"{number}.{name}": array
        for number, record in enumerate(records)
        for name, array in record.arrays.items()
    }
    return arrays, [_fields(record) | {"arrays": list(record.arrays)} for record in records]


def unpacked(arrays: Mapping[str, np.ndarray], listed: Sequence[dict[str, Any]]) -> list[ScoredRun]:
    return [
        replace(ScoredRun(**fields), arrays={n: arrays[f"{number}.{n}"] for n in fields["arrays"]})
        for number, fields in enumerate(listed)
    ]


def packed_entries(entries: Sequence[MethodRuns]) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    arrays, records = packed([record for entry in entries for record in entry.records])
    listed = [_fields(entry) | {"records": len(entry.records)} for entry in entries]
    return arrays, {"entries": listed, "records": records}


def unpacked_entries(
    arrays: Mapping[str, np.ndarray], stored: Mapping[str, Any]
) -> list[MethodRuns]:
    records = iter(unpacked(arrays, stored["records"]))
    return [
        MethodRuns(**fields | {"records": list(islice(records, fields["records"]))})
        for fields in stored["entries"]
    ]
