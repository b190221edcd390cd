"""Running an experiment: it trains and solves, and gathers the runs into a `Comparison`."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import wait
from dataclasses import replace
from typing import Any

import numpy as np

from ..parallel import devices
from ..parallel.runner import Runner
from ..parallel.threads import pool
from ..storage import provenance
from . import exact, finals, protocol, remarks
from .catalogue import NEWTON
from .checkpoints import Checkpoints
from .comparison import Comparison
from .description import notices_about, protocol_in_words
from .digests import Digests
from .experiment import EXACT_BASELINE, Experiment
from .listing import has_probabilities, is_outside
from .method import Method
from .options import Options
from .result import Basis
from .scores import MethodRuns, ScoredRun
from .search import choices_of, typical
from .statistics import Sampling

Progress = Callable[[str, float], None]  # Is told what is under way, and each share that is done.
Solved = dict[str, list[ScoredRun]]  # By the solver's name.


def run_experiment(
    experiment: Experiment,
    progress: Progress,
    origin: dict[str, Any],
    saved: Checkpoints | None = None,
    earlier: Sequence[MethodRuns] = (),
) -> Comparison:
    """Train and solve every method, and gather the scores and the models to keep.

    `origin` records the command or call that asked for it. A results folder gives the `saved`
    runs, and the `earlier` methods, which are still ranked if they are not listed again.
    """
    solved, trained, seconds = _train(experiment, saved or Checkpoints(), progress)
    # Only a folder needs digests, and finding those of a user's method takes a trace.
    digests = experiment.digests if saved else {}
    entries = _entries(experiment, solved, trained, seconds, digests)

    listed = {name: entries[name] for name in experiment.methods}
    unlisted = [entry for entry in earlier if entry.name not in listed]
    # Beside earlier methods, the order stays as it was, since it breaks ties.
    ranked = {entry.name: entry for entry in earlier if unlisted} | listed
    has_plane = EXACT_BASELINE.name in ranked or any(e.optimizer == NEWTON.name for e in unlisted)
    data, splits, metric = experiment.data, experiment.splits, experiment.task.metric
    summands = remarks.about_summands(data)
    is_trend = splits.kind == "forward" and data.giveaway == data.time_column
    about_metric = remarks.about_rare_class(data) if experiment.is_balanced else []
    comparison = Comparison(
        entries=tuple(ranked.values()),
        basis=_basis(experiment),
        settings=_options_used(experiment.options, trained),
        summary=data.summary(),
        protocol=protocol_in_words(splits, metric, list(trained), list(ranked.values())),
        notices=notices_about(splits, trained, unlisted),
        giveaway=None if summands or is_trend else data.giveaway,
        provenance=origin | {"device": devices.described()},
        identity=provenance.digest(experiment.shared_terms) if saved else "",
        remarks=(*about_metric, splits.scope, *summands),
        exact_entry=None if has_plane else entries.get(EXACT_BASELINE.name),
        joint_entry=next((entries[c.method.name] for c in trained if c.is_joint), None),
        data=data,
    )
    return _with_models(comparison, experiment, solved, trained)


def _train(
    experiment: Experiment, checkpoints: Checkpoints, progress: Progress
) -> tuple[Solved, protocol.ScoredRuns, Mapping[str, float]]:
    """The runs of the solvers and of the candidates, and each method's seconds of compiling."""
    candidates, options, scorer = experiment.candidates, experiment.options, experiment.scorer

    def solve(name: str) -> list[ScoredRun]:
        runs = [run for at, run in list(checkpoints.results.items()) if at[0] == name]
        if not runs:
            runs = experiment.solvers[name].runs(scorer, max(1, options.seeds))
            checkpoints.save({(name, str(number)): run for number, run in enumerate(runs)})
        return runs

    shares = _Shares(progress, sum(map(protocol.expected_work, candidates)))
    runner = Runner(scorer.summarise, checkpoints, shares.of_work, outputs_only=True)
    with pool(1) as submit:  # The solvers work while the rules compile.
        solving = {name: submit(solve, name) for name in experiment.solvers}
        if options.cost == "seconds":  # A step is timed with the machine to itself.
            wait(solving.values())
        trained = protocol.evaluate(runner, candidates, experiment.extends_epochs)
        solved = {name: future.result() for name, future in solving.items()}
    progress("summarising", shares.left)
    return solved, trained, runner.compile_seconds()


def _entries(
    experiment: Experiment,
    solved: Solved,
    trained: protocol.ScoredRuns,
    compile_seconds: Mapping[str, float],
    digests: Mapping[str, Digests],
) -> dict[str, MethodRuns]:
    """Each method's part of the table of scores, the baselines' too."""

    def entry_of(method: Method, runs: Sequence[ScoredRun]) -> MethodRuns:
        own = digests.get(method.name, Digests(""))
        return MethodRuns(
            name=method.name,
            rule=method.rule_name,
            optimizer=method.named_optimizer.name,
            update=method.equation,
            identity=own.training,
            compile_seconds=compile_seconds.get(method.name, 0.0),
            records=list(map(finals.without_weights, runs)),
            start=own.start,
            budget=0,
            versions=provenance.versions(),
        )

    entries = {name: entry_of(experiment.solvers[name].method, solved[name]) for name in solved}
    for candidate, runs in trained.items():
        entry = replace(entry_of(candidate.method, runs), budget=experiment.options.budget)
        if not candidate.is_joint:
            entry = replace(
                entry,
                epochs_factor=candidate.epochs_factor,
                is_augmented=candidate.learner.augment is not None,
                weight_paths=candidate.weight_paths(runs[-1].setting),
                costs=candidate.costs(typical(choices_of(entry.at("test")))),
            )
        entries[entry.name] = entry
    return entries


def _options_used(options: Options, trained: protocol.ScoredRuns) -> Options:
    """As a file keeps them, and with the epochs that they were extended to."""
    factor = max((candidate.epochs_factor for candidate in trained), default=1)
    return replace(
        Options(**options.to_json()),
        epochs=factor * options.epochs,
        network_epochs=factor * options.network_epochs,
    )


def _basis(experiment: Experiment) -> Basis:
    splits, task, scorer = experiment.splits, experiment.task, experiment.scorer
    trained, tested = (sum(len(fold[side]) for fold in splits.folds) for side in (0, 1))
    y = task.y[splits.tested]
    sampling = Sampling(
        overlap=tested / trained if splits.parts is None else None,
        degrees_of_freedom=splits.degrees_of_freedom,
        rows=len(y),
        units=float(splits.units),
        class_counts=np.bincount(y, None, task.classes).tolist() if task.classes else [],
        widening=float(splits.widening),
        split=splits.kind,
        gain=splits.gain(task.x.shape[1]),
    )
    return Basis(
        metric_name=task.metric.name,
        sampling=sampling,
        repeats=splits.repeats,
        baselines=scorer.baselines(),
        deviation=scorer.deviation,
        wild_lines=experiment.data.lines[scorer.wild].tolist(),
        metric_unit=task.metric.unit,
        tasks=list(experiment.tasks.names) if experiment.tasks else [],
        goal_score=experiment.options.goal,
        cost=experiment.options.cost,
    )


def _with_models(
    comparison: Comparison, experiment: Experiment, solved: Solved, trained: protocol.ScoredRuns
) -> Comparison:
    """With the model of each listed method whose run on all rows did not diverge, best first."""
    task, methods = experiment.task, experiment.methods
    candidates = {candidate.method.name: candidate for candidate in trained}
    best = comparison.best_of_ours.name if comparison.best_of_ours else ""
    notices, replays = list(comparison.notices), {}
    if (winner := comparison.results[0].name) != best:
        instead = f"the model of {best} is the one to keep" if best else "no model is kept"
        notices.append(f"{winner} could be saved only as a pickle, so {instead}.")
    for name in (result.name for result in comparison.results if result.score is not None):
        if name not in methods or is_outside(methods[name]):
            continue
        candidate = candidates.get(name)
        final = (trained[candidate] if candidate else solved[name])[-1]
        if final.diverged and name == best:
            notices.append(f"{best} diverged when trained on all rows, so no model is kept.")
        if final.diverged or not task.keeps_model:
            continue
        if candidate:
            network, frames = finals.network_of(final, candidate)
        else:
            network, frames = exact.network_of(final, task, comparison.settings.epochs)
        targets = None if task.classes else task.targets.whole
        has_odds = has_probabilities(methods[name])
        model = finals.model_of(network, name, has_odds, experiment.data.encoding, targets)
        replays[name] = finals.Replay(model, frames)
    return replace(
        comparison,
        notices=tuple(notices),
        model=replays[best].model if best in replays else None,
        replays=replays if task.is_stationary else {},
    )


class _Shares:
    """Turns work into shares of the whole. More may be asked for than was `expected`."""

    def __init__(self, progress: Progress, expected: float) -> None:
        self._progress, self._ahead, self.left = progress, expected, 1.0

    def of_work(self, doing: str, work: float) -> None:
        self._ahead = max(self._ahead - work, 2 * work)
        share = self.left * work / (work + self._ahead or 1)
        self.left -= share
        self._progress(doing, share)
