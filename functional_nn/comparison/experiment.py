"""A comparison from start to finish."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import wait
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..continual import Tasks
from ..data import Dataset
from ..errors import InputError
from ..parallel import devices
from ..parallel.program import Digests
from ..parallel.runner import Runner
from ..parallel.threads import pool
from ..storage import provenance
from ..trained.network import outputs_for
from ..training.augmentation import as_augmentation
from . import exact, finals, outside, prequential, protocol, remarks
from .architectures import is_network
from .candidates import MOST_WEIGHTS, Candidate, candidates_for, joint_baseline
from .catalogue import EXACT
from .checkpoints import Checkpoints
from .comparison import Comparison
from .description import notices_about, protocol_in_words
from .digests import digest_of_augmentation, digests_of_candidate
from .listing import is_exact, is_outside, methods_for, takes_steps
from .method import Method
from .metrics import BALANCED, UsersMetric, metric_for
from .options import Options
from .result import Basis
from .scores import MethodRuns, ScoredRun
from .search import choices_of, typical
from .setups import setup_for
from .statistics import Sampling

Progress = Callable[[str, float], None]  # Is told what is under way, and each share that is done.

_SEEDS_OF_ONE_TEST = 5
_BASELINE = replace(EXACT, name="exact baseline", _rule_name=EXACT.name)


class Experiment:
    """Making one checks everything and trains nothing."""

    def __init__(self, given: Dataset | Tasks, asked: Options) -> None:
        self._data = data = given.data if isinstance(given, Tasks) else given
        self._is_balanced = not asked.metric and remarks.rare_class(data) is not None
        known = np.arange(len(data.y) - data.test_rows)
        metric = (
            BALANCED if self._is_balanced else metric_for(asked.metric, data.y[known], data.classes)
        )
        asked = prequential.options_in_order(asked) if asked.split == prequential.KIND else asked
        self._is_saved, self._checkpoints = False, Checkpoints()
        methods = methods_for(asked, metric)
        self._splits, self._task, self._scorer = setup_for(given, metric, asked, methods)
        self._tasks, splits = given if isinstance(given, Tasks) else None, self._splits
        self._methods = {m.name: m for m in methods if self._is_possible(m, asked)}
        self._require_two_classes()
        self._extends_epochs = not (asked.epochs or asked.flops) and self._task.is_stationary
        rules = [m for m in self._methods.values() if takes_steps(m)]
        self._require_measurable(asked, rules)
        # The methods that take no steps, and so need no runner.
        self._solvers: dict[str, exact.Plane | outside.Reference] = {
            **{m.name: exact.Plane(m, self._task, asked.tune) for m in self._planes()},
            **{
                m.name: outside.Reference(m, self._task, asked.tune)
                for m in methods
                if is_outside(m)
            },
        }
        seeds = _SEEDS_OF_ONE_TEST if len(splits.folds) == 1 else int(asked.goal is not None)
        trained_on = max(len(fold.training) for fold in splits.folds)
        options = replace(
            asked.for_table(len(known), trained_on, is_network(asked.model, asked.hidden)),
            tune=[
                axis
                for axis in asked.tune
                if not any(s.takes(axis) for s in self._solvers.values())
            ],
            metric=metric.name,
            split=splits.kind,
            folds=splits.folds_a_repeat,
            repeats=splits.repeats,
            seeds=asked.seeds or seeds,
        )
        self.candidates = candidates_for(self._task, rules, options)
        budget = self.candidates[0].options.budget if rules else options.budget or 1
        self.options = replace(options, budget=budget)
        if self._tasks:
            self.candidates.append(joint_baseline(self.candidates[0]))

    def _is_possible(self, method: Method, asked: Options) -> bool:
        """Where rows come in an order, exact is left out of the default methods."""
        is_possible = self._task.is_stationary or takes_steps(method)
        if not is_possible and asked.rules is not None:
            raise InputError(
                f"{method.name} is solved on all rows at once, so it cannot learn them in order."
            )
        return is_possible

    def _require_measurable(self, asked: Options, rules: Sequence[Method]) -> None:
        metric, has_goal = self._task.metric, asked.goal is not None
        if (has_goal or asked.flops) and not (self._task.is_stationary and rules):
            raise InputError(
                "goal and flops are for rules that learn one table over and over. List such a "
                "rule, and leave out tasks and the prequential split."
            )
        if has_goal and metric is not metric.by_epoch:
            raise InputError(
                f"A goal is of accuracy, balanced accuracy or R², and not of {metric.words}."
            )
        if has_goal and asked.race:
            raise InputError("A race goes by early scores, so it cannot choose for a goal.")

    def _planes(self) -> list[Method]:
        """Those that are listed, or else the baseline, if a plane can be fitted to these rows."""
        weights = self._data.x.shape[1] * outputs_for(len(self._data.classes))
        listed = list(filter(is_exact, self._methods.values()))
        if listed and weights > MOST_WEIGHTS:
            raise InputError(
                f"The plane would have {weights:,} weights, and the limit is {MOST_WEIGHTS:,}. "
                "Use fewer columns or classes."
            )
        can_solve = weights <= MOST_WEIGHTS and self._task.is_stationary and not self._data.as_ids
        return listed or [_BASELINE] * can_solve

    def _require_two_classes(self) -> None:
        folds, y = self._splits.folds, self._task.y
        usable = sum(np.ptp(y[fold.test]) > 0 for fold in folds)
        if self._task.metric.needs_two_classes and usable < min(2, len(folds)):
            raise InputError(
                f"{self._task.metric.words} needs two classes among a fold's test rows, and these "
                "folds have one. Use fewer folds, or another metric."
            )

    @cached_property
    def shared_terms(self) -> dict[str, Any]:
        """What all results of one folder share."""
        settings = self.options.shared_terms
        splits = [split for fold in self._splits.folds for split in fold.splits]
        folds = provenance.digest(*(rows for split in splits for rows in split))
        arithmetic = {name: devices.described()[name] for name in ("dtype", "precision")}
        if augment := as_augmentation(self.options.augment):
            settings["what augment does"] = digest_of_augmentation(augment, self._data)
        if isinstance(self._task.metric, UsersMetric):
            settings["the metric's values"] = [f"{value:.9g}" for value in self._task.metric.probe]
        if self.options.split == "forward" and not self._task.classes:
            settings["deviation within a stretch"] = float(f"{self._scorer.deviation:.6g}")
        if self._tasks:
            settings["the tasks"] = self._tasks.digest()
        return {"data": self._data.digest(), **settings, "rows of each fold": folds, **arithmetic}

    @cached_property
    def digests(self) -> dict[str, Digests]:
        """Of each method. A user's own is known by what it computes, and not by its name."""
        found = {name: solver.digests for name, solver in self._solvers.items()}
        return found | {c.method.name: digests_of_candidate(c) for c in self.candidates}

    @property
    def _grids(self) -> dict[str, Any]:
        return {name: each.described(self.options.seeds) for name, each in self._solvers.items()}

    @cached_property
    def identity(self) -> str:
        """Equal for the same run."""
        tuned = [candidate.configs for candidate in self.candidates]
        methods = self.digests, tuned, self._grids
        return provenance.digest(self.shared_terms, self.options.to_json(), *methods)

    def earlier_entries(self, earlier: Comparison | None) -> list[MethodRuns]:
        """The methods of an earlier comparison under this protocol, by the names they now have."""
        if earlier is None or earlier.identity != provenance.digest(self.shared_terms):
            return []
        methods, found = self._methods, []
        listed = {(m.rule_name, m.named_optimizer.name): name for name, m in methods.items()}
        identities = {name: self.digests[name].training for name in methods}
        for entry in earlier.entries:
            # A name gains its optimizer's when there are several, so names alone cannot match.
            twins = entry.name, listed.get((entry.rule, entry.optimizer), "")
            if same := [name for name in twins if identities.get(name) == entry.identity]:
                found.append(replace(entry, name=same[0]))
                continue
            name = f"{entry.rule} + {entry.optimizer}" if entry.name in methods else entry.name
            if (entry.rule, entry.optimizer) in listed or name in methods:
                raise InputError(
                    f"The results folder holds another method named {entry.name!r}. Give yours "
                    "another name or --out, or replace it with --force (force=True in Python)."
                )
            found.append(replace(entry, name=name))
        return found

    def lists(self, name: str) -> bool:
        return name in self._methods

    def save_in(self, stem: Path | None) -> None:
        """Go on from the checkpoints whose paths start with `stem`. Other processes have none."""
        shared = self.shared_terms, provenance.versions(), provenance.source_digest()
        for name, digests in self.digests.items():
            own = digests, devices.described()["kind"], self._grids.get(name)
            path = stem and stem.with_name(f"{stem.name}-{provenance.digest(*shared, *own)[:24]}")
            # What a callback answers is in no digest, so its runs are never used again.
            self._checkpoints.open(name, None if digests.calls_back else path)
        self._is_saved = True

    def _solve(self, name: str) -> list[ScoredRun]:
        saved = [run for at, run in list(self._checkpoints.results.items()) if at[0] == name]
        if not saved:
            saved = self._solvers[name].runs(self._scorer, max(1, self.options.seeds))
            self._checkpoints.save({(name, str(number)): run for number, run in enumerate(saved)})
        return saved

    def _train(
        self, progress: Progress
    ) -> tuple[dict[str, list[ScoredRun]], protocol.ScoredRuns, Mapping[str, float]]:
        """The runs of the planes and of the candidates, and each method's seconds of compiling."""
        shares = _Shares(progress, sum(map(protocol.expected_work, self.candidates)))
        runner = Runner(self._scorer.summarise, True, self._checkpoints, shares.of_work)
        with pool(1) as submit:  # Planes are solved while the rules compile.
            solving = {name: submit(self._solve, name) for name in self._solvers}
            if self.options.cost == "seconds":  # A step is timed with the machine to itself.
                wait(solving.values())
            trained = protocol.evaluate(runner, self.candidates, self._extends_epochs)
            runs = {name: future.result() for name, future in solving.items()}
        progress("summarising", shares.left)
        return runs, trained, runner.compile_seconds()

    def run(
        self, progress: Progress, origin: dict[str, Any], earlier: Sequence[MethodRuns] = ()
    ) -> Comparison:
        """`origin` is the record of its command. `earlier` methods that are not listed stay."""
        (solved, trained, seconds), data = self._train(progress), self._data
        candidates = {candidate.method.name: candidate for candidate in trained}
        records = solved | {name: trained[candidates[name]] for name in candidates}
        factor = max((candidate.epochs_factor for candidate in trained), default=1)
        lengths = {
            name: factor * getattr(self.options, name) for name in ("epochs", "network_epochs")
        }
        used = Options(**self.options.to_json() | lengths)
        entries = {
            name: self._entry(method, records[name], seconds.get(name, 0.0), factor)
            for name, method in self._methods.items()
        }
        joint = [
            self._entry(c.method, trained[c], seconds[c.method.name]) for c in trained if c.is_joint
        ]
        for name, candidate in ((n, c) for n, c in candidates.items() if not c.is_joint):
            paths = candidate.weight_paths(records[name][-1].setting)
            costs = candidate.costs(typical(choices_of(entries[name].at("test"))))
            entries[name] = replace(entries[name], weight_paths=paths, costs=costs)
        if unlisted := [entry for entry in earlier if entry.name not in entries]:
            entries = {entry.name: entry for entry in earlier} | entries  # A tie keeps its order.
        has_baseline = _BASELINE.name in self._solvers and _BASELINE.name not in entries
        has_baseline &= all(entry.optimizer != EXACT.named_optimizer.name for entry in unlisted)
        summands = remarks.about_summands(data)
        is_trend = self.options.split == "forward" and data.giveaway == data.time_column
        scored = Comparison(
            entries=tuple(entries.values()),
            basis=self._basis(),
            settings=used,
            summary=data.summary(),
            protocol=protocol_in_words(
                self._splits, self._task.metric, list(trained), list(entries.values())
            ),
            notices=notices_about(self._splits, trained, unlisted),
            giveaway=None if summands or is_trend else data.giveaway,
            provenance=origin | {"device": devices.described()},
            identity=provenance.digest(self.shared_terms) if self._is_saved else "",
            remarks=(
                *(remarks.about_rare_class(data) if self._is_balanced else ()),
                self._splits.scope,
                *summands,
            ),
            exact_entry=self._entry(_BASELINE, solved[_BASELINE.name]) if has_baseline else None,
            joint_entry=next(iter(joint), None),
            data=data,
        )
        listed = [r.name for r in scored.results if self.lists(r.name) and r.score is not None]
        listed = [name for name in listed if not is_outside(self._methods[name])]
        kept = [name for name in listed if not records[name][-1].diverged]
        replays = {
            name: self._replay(name, records[name][-1], candidates.get(name), used.epochs)
            for name in kept
            if self._task.keeps_model
        }
        best, notices = scored.best_of_ours.name if scored.best_of_ours else "", scored.notices
        if (winner := scored.results[0].name) != best:
            instead = f"the model of {best} is the one to keep" if best else "no model is kept"
            notices += (f"{winner} could be saved only as a pickle, so {instead}.",)
        if best in listed and best not in kept:
            notices += (f"{best} diverged when trained on all rows, so no model is kept.",)
        model = replays[best].model if best in replays else None
        replays = replays if self._task.is_stationary else {}
        return replace(scored, notices=notices, model=model, replays=replays)

    def _entry(
        self, method: Method, runs: Sequence[ScoredRun], compile_seconds: float = 0, factor: int = 1
    ) -> MethodRuns:
        digests = self.digests[method.name] if self._is_saved else Digests("")
        return MethodRuns(
            name=method.name,
            rule=method.rule_name,
            optimizer=method.named_optimizer.name,
            update=method.equation,
            identity=digests.training,
            compile_seconds=compile_seconds,
            records=list(map(finals.without_weights, runs)),
            start=digests.start,
            budget=self.options.budget * takes_steps(method),
            versions=provenance.versions(),
            epochs_factor=factor if takes_steps(method) else 1,
        )

    def _replay(
        self, name: str, final: ScoredRun, candidate: Candidate | None, epochs: int
    ) -> finals.Replay:
        if candidate is None:
            trained = exact.network_of(final, self._task, epochs)
        else:
            trained = finals.network_of(final, candidate)
        return finals.replay_of(*trained, self._methods[name], self._task, self._data.encoding)

    def _basis(self) -> Basis:
        splits, task, scorer = self._splits, self._task, self._scorer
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
        units = scorer.baselines(), scorer.deviation, self._data.lines[scorer.wild].tolist()
        names = list(self._tasks.names) if self._tasks else []
        basis = Basis(task.metric.name, sampling, splits.repeats, *units, task.metric.unit, names)
        return replace(basis, goal_score=self.options.goal, cost=self.options.cost)


class _Shares:
    """Turns work into shares of the whole. More may be asked for than was `expected`."""

    def __init__(self, progress: Progress, expected: float) -> None:
        self._progress, self._ahead, self.left = progress, expected, 1.0

    def of_work(self, doing: str, work: float) -> None:
        self._ahead = max(self._ahead - work, 2 * work)
        share = self.left * work / (work + self._ahead or 1)
        self.left -= share
        self._progress(doing, share)
