"""The protocol of a comparison, step by step as docs/statistics.md gives it.

Each step asks the runner for the runs of all candidates at once, and reads their scores. The runner
remembers finished runs, so a step may ask again for those of an earlier one.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from ..parallel.runner import Runner
from ..parallel.spec import Config, RunSpec
from .candidates import FEWEST_IN_RACE, Candidate
from .scores import ScoredRun, setting_key
from .search import RATE, choices_of, edge_of, preferences, typical

ScoredRuns = dict[Candidate, list[ScoredRun]]
# The configs to test, best first, by the fold and the number of its validation split.
Choices = dict[tuple[int, int], list[Config]]

# After each share of the epochs, the share of the configs that go on. Harsher races favour high
# rates, and docs/studies.md has what this one loses.
RACE_STAGES = {0.2: 0.5, 0.5: 0.25}
_MOST_EXTENSIONS = 3
EPOCHS_FACTOR, MOST_EPOCH_EXTENSIONS = 3, 2
_RISE = 0.005  # Of accuracy or R², from the third quarter of the epochs to the last.
_PILOT_FOLDS = 5  # These get a second seed, to show how much seeds matter.
# Seeds are added until their noise is this share of the test rows' own, in variance.
_TOLERATED_NOISE = 0.25
_NEGLIGIBLE_NOISE = 0.005**2
_MOST_TEST_RUNS, _SEED_LIMITS = 100, (4, 8)


def evaluate(
    runner: Runner[ScoredRun], candidates: Sequence[Candidate], extends_epochs: bool
) -> ScoredRuns:
    """The runs of each candidate, which may have more epochs by then. The last is its final one."""
    tuning, shorter = tune_and_extend(runner, candidates, extends_epochs)
    probes = probe(runner, tuning)
    choices = {c: choose(c, tuning[c]) for c in tuning}
    replaced = test_choices(runner, choices)
    tests = add_seeds(runner, choices)
    finals = train_final(runner, tests)
    stages = shorter, tuning, probes, replaced, tests, finals
    return {c: [run for stage in stages for run in stage.get(c, [])] for c in tuning}


def _train(runner: Runner[ScoredRun], specs: Mapping[Candidate, Sequence[RunSpec]]) -> ScoredRuns:
    runs = iter(runner.run([spec for own in specs.values() for spec in own]))
    return {c: [_with_cost(c, run) for run in islice(runs, len(own))] for c, own in specs.items()}


def _with_cost(candidate: Candidate, run: ScoredRun) -> ScoredRun:
    """Nothing trains between two calls of the runner, so a step can be timed here."""
    if run.steps_to_goal is None:
        return run
    return replace(run, cost_to_goal=candidate.cost_of(run.steps_to_goal, run.setting))


def tune(runner: Runner[ScoredRun], configs: Mapping[Candidate, Sequence[Config]]) -> ScoredRuns:
    """Train each config on each validation split. In a race, those that lag are stopped early."""
    runs: dict[Candidate, dict[tuple[int, int, str], ScoredRun]] = {c: {} for c in configs}
    entered = {c: c.tuning_specs(configs[c]) for c in configs}
    for progress in (*RACE_STAGES, 1.0):
        due = [c for c in configs if c.races or progress == 1]
        specs = {c: [spec._replace(progress=progress) for spec in entered[c]] for c in due}
        for c, stage in _train(runner, specs).items():
            for run in stage:  # A run's last stage stands for it, with the time of them all.
                before = runs[c].get(place := (run.split, run.seed, run.setting_key))
                runs[c][place] = (
                    replace(run, seconds=run.seconds + before.seconds) if before else run
                )
            if progress < 1:
                count = max(FEWEST_IN_RACE, math.ceil(RACE_STAGES[progress] * len(configs[c])))
                entered[c] = [
                    c.spec("tuning", *split, config)
                    for split, ranked in _rankings(c, stage).items()
                    for config in ranked[:count]
                ]
    return {c: list(runs[c].values()) for c in configs}


def _rankings(candidate: Candidate, runs: Sequence[ScoredRun]) -> Choices:
    by_split = defaultdict(list)
    for run in runs:
        by_split[run.split, run.seed].append(run)
    return {split: list(preferences(own, candidate.task.metric)) for split, own in by_split.items()}


def choose(candidate: Candidate, tuning: Sequence[ScoredRun]) -> Choices:
    """A split on which everything diverged is left with the lowest rate."""
    tried = [*candidate.configs, *(run.setting for run in tuning)]
    ranked, lowest = _rankings(candidate, tuning), min(tried, key=lambda config: config[RATE])
    return {split: ranked.get(split) or [lowest] for split in candidate.validation_splits}


def _usual(candidate: Candidate, tuning: Sequence[ScoredRun]) -> Config:
    """What the splits typically choose."""
    return typical([ranked[0] for ranked in choose(candidate, tuning).values()])


def extend_rates(runner: Runner[ScoredRun], tuning: ScoredRuns) -> ScoredRuns:
    """Where the usual choice is the lowest or highest rate, try more on that side."""
    growing = [c for c in tuning if c.space.is_open and tuning[c]]
    for _ in range(_MOST_EXTENSIONS):
        usual = {c: _usual(c, tuning[c]) for c in growing}
        edges = {c: edge_of(usual[c][RATE], (r.setting[RATE] for r in tuning[c])) for c in growing}
        growing = [c for c in growing if edges[c]]
        more = tune(runner, {c: c.space.beyond(usual[c], edges[c]) for c in growing})
        tuning = tuning | {c: tuning[c] + more[c] for c in growing}
    return tuning


def tune_and_extend(
    runner: Runner[ScoredRun], candidates: Sequence[Candidate], is_allowed: bool
) -> tuple[ScoredRuns, ScoredRuns]:
    """Tune, and while any validation score is still rising, tune all again with more epochs.

    It gives the last tuning, and the shorter runs that it replaced.
    """
    shorter: ScoredRuns = {c: [] for c in candidates}
    for extensions_left in range(MOST_EPOCH_EXTENSIONS * is_allowed, -1, -1):
        # A lone config needs no choosing, so it is validated only to see whether it still rises.
        configs = {c: c.configs if c.configs[1:] or is_allowed else [] for c in shorter}
        tuning = extend_rates(runner, tune(runner, configs))
        if not extensions_left or not any(is_rising(c, tuning[c]) for c in tuning):
            break
        shorter = {
            c.with_epochs_times(EPOCHS_FACTOR): shorter[c]
            + [replace(r, stage="replaced") for r in tuning[c]]
            for c in tuning
        }
    return tuning, shorter


def is_rising(candidate: Candidate, runs: Sequence[ScoredRun]) -> bool:
    """Whether the best config over the last quarter of the epochs beats the best over the third.

    A candidate that has reached the goal on every split needs no more epochs in any case.
    """
    by_split = defaultdict(list)
    for run in runs:
        if run.stage == "tuning" and run.progress == 1 and run.last_quarters:
            by_split[run.split, run.seed].append(run.last_quarters)
    reached = {(run.split, run.seed) for run in runs if run.stage == "tuning" and run.steps_to_goal}
    if not by_split.keys() - reached or "epochs" in candidate.space.axes:
        return False
    gains = np.diff([np.max(quarters, axis=0) for quarters in by_split.values()])[:, 0]
    error = gains.std(ddof=1) / math.sqrt(len(gains)) if len(gains) > 1 else _RISE / 2
    return bool(gains.mean() > _RISE + 2 * error)


def probe(runner: Runner[ScoredRun], tuning: ScoredRuns) -> ScoredRuns:
    """Try the usual choice with one setting changed, to see how much that setting matters.

    Where the grid was only sampled, a value may so far have met bad rates alone.
    """
    specs = {}
    for c in (c for c in tuning if len(c.space.axes) > 1 and len(c.configs) > 1):
        usual, tried = _usual(c, tuning[c]), {run.setting_key for run in tuning[c]}
        others = {name: values for name, values in c.space.named_axes.items() if name != RATE}
        configs = [{**usual, name: value} for name in others for value in others[name]]
        specs[c] = c.tuning_specs([k for k in configs if setting_key(k) not in tried])
    found = _train(runner, specs)
    return {c: [replace(run, stage="probe") for run in found[c]] for c in found}


def _test(
    runner: Runner[ScoredRun],
    choices: Mapping[Candidate, Choices],
    seeds: Mapping[Candidate, list[int]],
) -> ScoredRuns:
    """Test the choices. `seeds` says how many runs each fold gets.

    Where a fold has several validation splits, its seeds take turns at their choices, so that the
    luck of tuning shows in the spread of the seeds.
    """
    specs = {
        c: [
            c.spec(
                "test", fold, seed, choices[c][fold, seed % len(c.task.folds[fold].validation)][0]
            )
            for fold, count in enumerate(seeds[c])
            for seed in range(count)
        ]
        for c in seeds
    }
    return _train(runner, specs)


def _in_every_fold(candidate: Candidate, seeds: int) -> list[int]:
    return [max(1, seeds)] * len(candidate.task.folds)


def test_choices(runner: Runner[ScoredRun], choices: Mapping[Candidate, Choices]) -> ScoredRuns:
    """Test each fold's choice. One that diverges is removed, and the next best moves up.

    Divergence shows in the weights and the answers, so the test rows' targets have no say. It
    returns the runs that diverged; `add_seeds` gets the others from the runner, at no cost.
    """
    replaced: ScoredRuns = {c: [] for c in choices}
    while True:
        tests = _test(runner, choices, {c: _in_every_fold(c, c.seeds) for c in choices})
        diverged = [(c, run) for c in tests for run in tests[c] if run.diverged]
        failed = [(c, run) for c, run in diverged if choices[c].get((run.split, run.seed), [])[1:]]
        if not failed:
            return replaced
        for c, run in failed:
            del choices[c][run.split, run.seed][0]
            replaced[c].append(replace(run, stage="replaced", arrays={}))


def add_seeds(runner: Runner[ScoredRun], choices: Mapping[Candidate, Choices]) -> ScoredRuns:
    """The test runs, with as many seeds as were asked for or as each one's noise calls for."""
    tests = _test(runner, choices, {c: _in_every_fold(c, c.seeds) for c in choices})
    # Folds differ in their seeds too, so where they agree closely no more seeds are needed.
    unsure = [c for c in choices if not c.seeds and _seeds_needed(c, [tests[c]]) > 1]
    pilots = {c: [1 + (fold < _PILOT_FOLDS) for fold in range(len(c.task.folds))] for c in unsure}
    tests |= _test(runner, choices, pilots)
    needed = {
        c: _seeds_needed(c, [[r for r in tests[c] if r.split == k] for k in range(_PILOT_FOLDS)])
        for c in unsure
    }
    return tests | _test(
        runner, choices, {c: _in_every_fold(c, n) for c, n in needed.items() if n > 1}
    )


def _seeds_needed(candidate: Candidate, samples: Sequence[Sequence[ScoredRun]]) -> int:
    """How many would make the variance within these samples of runs tolerable."""
    key = candidate.task.metric.key
    scores = [[s for run in runs if (s := run.scores[key]) is not None] for runs in samples]
    noise = [np.var(sample, ddof=1) for sample in scores if len(sample) > 1]
    row_noise = np.median([run.row_error for runs in samples for run in runs]) ** 2
    tolerated = max(
        _TOLERATED_NOISE * float(row_noise), _NEGLIGIBLE_NOISE * candidate.task.metric.unit**2
    )
    most = int(np.clip(_MOST_TEST_RUNS // len(candidate.task.folds), *_SEED_LIMITS))
    return min(most, math.ceil(sum(noise) / max(1, len(noise)) / tolerated))


def train_final(runner: Runner[ScoredRun], tests: ScoredRuns) -> ScoredRuns:
    """Train on all known rows at the usual choice, or if that diverges at another seed or rate."""
    attempts, finals = {c: _final_specs(c, tests[c]) for c in tests}, ScoredRuns()
    while attempts:
        finals |= _train(runner, {c: specs[:1] for c, specs in attempts.items()})
        attempts = {
            c: specs[1:] for c, specs in attempts.items() if specs[1:] and finals[c][0].diverged
        }
    return {c: [replace(finals[c][0], stage="final")] for c in finals}


def _final_specs(candidate: Candidate, tests: Sequence[ScoredRun]) -> list[RunSpec]:
    sound, usual = [run for run in tests if not run.diverged], typical(choices_of(tests))
    if candidate.task.tests_whole_runs:
        kept = _representative(sound, usual, candidate.task.metric.key) if sound else tests[0]
        attempts = [(kept.setting, kept.seed)]
    else:
        slowest = min(choices_of(tests), key=lambda setting: setting[RATE])
        attempts = [(usual, 0), (usual, 1), (slowest, 2)][: None if sound else 1]
    return [candidate.spec("final", 0, seed, s) for s, seed in attempts]


def _representative(runs: Sequence[ScoredRun], usual: Config, metric: str) -> ScoredRun:
    """The first whose score is about the mean of all, since that mean is what is reported."""
    scores = np.array([run.scores[metric] or 0 for run in runs])
    strays = np.maximum(abs(scores - scores.mean()), np.median([run.row_error for run in runs]))
    return runs[np.lexsort(([run.setting != usual for run in runs], strays))[0]]


def expected_work(candidate: Candidate) -> float:
    """In weights times rows trained on, without wider grids or more seeds."""
    ends, going_on = [0, *RACE_STAGES, 1], [1, *RACE_STAGES.values()]
    raced = float(np.diff(ends) @ going_on) if candidate.races else 1
    tuning = (
        len(candidate.validation_splits) * len(candidate.configs) * (len(candidate.configs) > 1)
    )
    tests = sum(_in_every_fold(candidate, candidate.seeds)) + (not candidate.task.tests_whole_runs)
    return candidate.work * (0.8 * raced * tuning + tests)
