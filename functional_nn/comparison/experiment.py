"""A comparison from start to finish."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from ..data import Dataset
from ..errors import InputError, in_words
from ..parallel import devices
from ..parallel.grid import scaled
from ..parallel.program import Fingerprint
from ..parallel.threads import pool
from ..storage import provenance
from ..trained.network import outputs_for
from . import exact, finals, remarks
from .architectures import is_network, models_in_words
from .catalogue import EXACT
from .comparison import Comparison
from .design import design_for
from .listing import is_built_in, is_exact
from .method import Method
from .metrics import BALANCED, R2, ROC_AUC, metric_for
from .pieces import Pieces
from .plan import Plan
from .result import Basis
from .rounds import Evaluated, cost_ahead, evaluate
from .schemes import choose_scheme
from .scores import Entry, Record
from .scoring import Scorer
from .search import is_plain
from .setups import MOST_WEIGHTS, budget_for, setups_for
from .statistics import Sampling
from .task import Task
from .teams import teams_of
from .trainer import Trainer
from .tuning import is_for_exact, penalties_of

Progress = Callable[[str, float], None]  # what is under way, and the share that it has just done

_SEEDS_OF_ONE_TEST = 5
_BASELINE = replace(EXACT, name="exact baseline", _rule_name=EXACT.name)


class Experiment:
    """Making one checks everything and trains nothing."""

    def __init__(self, data: Dataset, plan: Plan) -> None:
        asked, known = plan.settings, np.arange(len(data.y) - data.test_rows)
        self._is_balanced = not asked.metric and remarks.rare_class(data) is not None
        metric = BALANCED if self._is_balanced else metric_for(asked.metric, not data.classes)
        self._methods = {method.name: method for method in plan.methods(metric)}
        self._data, self._is_saved = data, False
        self._design = design = design_for(data, choose_scheme(data, plan.split), asked)
        settings = replace(
            asked.for_table(
                len(known),
                trained_on=max(len(fold.training) for fold in design.folds),
                is_network=is_network(plan.model, asked.hidden),
            ),
            metric=metric.name,
            split=design.kind,
            folds=design.folds_a_repeat,
            repeats=design.repeats,
            seeds=asked.seeds or (_SEEDS_OF_ONE_TEST if len(design.folds) == 1 else 0),
        )
        self._task = Task(
            *(data.x, data.y, len(data.classes), metric, design.folds),
            known=known,
            numeric=data.encoding.numeric,
            shape=data.shape,
            seed=settings.seed,
        )
        self._require_curves()
        planes, rules = self._planes(), [m for m in self._methods.values() if not is_exact(m)]
        self._penalties = {plane.name: penalties_of(plane, plan.tune) for plane in planes}
        tune = [axis for axis in plan.tune if not any(is_for_exact(axis, p) for p in planes)]
        setups = setups_for(self._task, rules, settings, tune)
        self.settings = replace(settings, budget=budget_for(setups, settings))
        self._wild = np.intersect1d(remarks.wild_targets(data), design.tested)
        is_ahead = design.kind == "forward"
        self._scorer = Scorer(self._task, design.tested, design.parts, self._wild, is_ahead)
        self._setups = {setup.method.name: setup for setup in setups}
        teams = teams_of(setups, self._task, self.settings)
        self._trainers = [Trainer(team, self._task, self._scorer, self.settings) for team in teams]
        self._trainer_of = {name: t for t in self._trainers for name in t.team.setups}
        self._pieces = {name: Pieces() for name in self._penalties}

    def _planes(self) -> list[Method]:
        """Those that are listed, or else the baseline, if a plane can be fitted to these rows."""
        weights = self._data.x.shape[1] * outputs_for(len(self._data.classes))
        listed = list(filter(is_exact, self._methods.values()))
        if listed and weights > MOST_WEIGHTS:
            raise InputError(
                f"The plane would have {weights:,} weights, and the limit is {MOST_WEIGHTS:,}. "
                "Use fewer columns or classes."
            )
        return listed or [_BASELINE] * (weights <= MOST_WEIGHTS and not self._data.as_ids)

    def _require_curves(self) -> None:
        folds, y = self._design.folds, self._data.y
        usable = sum(np.ptp(y[fold.test]) > 0 for fold in folds)
        if self._task.metric is ROC_AUC and usable < min(2, len(folds)):
            raise InputError(
                "ROC AUC needs two classes among a fold's test rows, and these folds have one. "
                "Use fewer folds, or another metric."
            )

    @cached_property
    def protocol(self) -> dict[str, Any]:
        """What all results of one folder share."""
        settings = self.settings.protocol
        cuts = [cut for fold in self._design.folds for cut in fold.cuts]
        folds = provenance.digest(*(rows for cut in cuts for rows in cut))
        arithmetic = {name: devices.described()[name] for name in ("dtype", "precision")}
        if self.settings.split == "forward" and self._task.metric is R2:
            settings["deviation within a stretch"] = float(f"{self._scorer.deviation:.6g}")
        return {"data": self._data.digest(), **settings, "rows of each fold": folds, **arithmetic}

    @cached_property
    def fingerprints(self) -> dict[str, Fingerprint]:
        """Of each method. A user's own is known by what it computes, and not by its name."""
        found = {name: Fingerprint(provenance.digest(EXACT.name)) for name in self._penalties}
        for name, setup in self._setups.items():
            method, values = setup.method, setup.space.axes.values()
            if is_built_in(method) and all(is_plain(value) for axis in values for value in axis):
                known = [method.rule_name, method.named_optimizer.name, method.model]
                found[name] = Fingerprint(provenance.digest(known))
            else:
                found[name] = self._trainer_of[name].programs.fingerprint(name)
        return found

    @cached_property
    def identity(self) -> str:
        """Equal for the same run."""
        tuned = [
            list(map(setup.space.described, self._trainer_of[name].team.cells[name]))
            for name, setup in self._setups.items()
        ]
        methods = self.fingerprints, tuned, self._penalties
        return provenance.digest(self.protocol, asdict(self.settings), *methods)

    def earlier_entries(self, earlier: Comparison | None) -> list[Entry]:
        """The methods of an earlier comparison under this protocol, by the names they now have."""
        if earlier is None or earlier.identity != provenance.digest(self.protocol):
            return []
        methods, found = self._methods, []
        listed = {(m.rule_name, m.named_optimizer.name): name for name, m in methods.items()}
        identities = {name: self.fingerprints[name].training for name in methods}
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
        """Go on from the runs in the files that start so. Only the first process has them."""
        shared = self.protocol, provenance.versions(), provenance.source_digest()
        for name, fingerprint in self.fingerprints.items():
            own = fingerprint, devices.described()["kind"], self._penalties.get(name)
            # What a callback answers is in no fingerprint, so its runs are never used again.
            pieces = Pieces(
                None if fingerprint.calls_back else stem, provenance.digest(*shared, *own)
            )
            pieces.load()
            (self._trainer_of[name].pieces if name in self._setups else self._pieces)[name] = pieces
        self._is_saved = True

    def _compile_and_solve(self, progress: Progress) -> dict[str, list[Record]]:
        """All is compiled before any is trained, so that each is timed by itself."""
        with pool(devices.cores()) as submit:
            compiling: list[Future[None]] = []
            for trainer in self._trainers:
                if not all(pieces.records for pieces in trainer.pieces.values()):
                    progress(f"compiling {trainer.team.name}", 0)
                    compiling += map(submit, trainer.programs.traced())
            for name, pieces in self._pieces.items():
                if not pieces.records:
                    progress(f"solving {name}", 0)
                    pieces.save(exact.solved(self._task, self._scorer, self._penalties[name]))
            for future in compiling:
                future.result()
        return {name: list(pieces.records.values()) for name, pieces in self._pieces.items()}

    def _train(self, progress: Progress) -> dict[str, Evaluated]:
        costs = [cost_ahead(trainer) * (1 + trainer.team.lead.work) for trainer in self._trainers]
        evaluated: dict[str, Evaluated] = {}
        for trainer, cost in zip(self._trainers, costs, strict=True):
            advance = partial(progress, f"training {trainer.team.name}")
            advance(0)
            evaluated |= evaluate(trainer, scaled(advance, cost / sum(costs)))
        return evaluated

    def run(
        self, progress: Progress, origin: dict[str, Any], earlier: Sequence[Entry] = ()
    ) -> Comparison:
        """`origin` is the record of its command. `earlier` methods that are not listed stay."""
        records = self._compile_and_solve(progress)
        evaluated, data = self._train(progress), self._data
        records |= {name: found.records for name, found in evaluated.items()}
        entries = {
            name: self._entry(method, records[name]) for name, method in self._methods.items()
        }
        if unlisted := [entry for entry in earlier if entry.name not in entries]:
            entries = {entry.name: entry for entry in earlier} | entries  # A tie keeps its order.
        has_baseline = _BASELINE.name in self._pieces and _BASELINE.name not in entries
        has_baseline &= all(entry.optimizer != EXACT.named_optimizer.name for entry in unlisted)
        summands = remarks.about_summands(data)
        is_trend = self.settings.split == "forward" and data.giveaway == data.time_column
        scored = Comparison(
            entries=tuple(entries.values()),
            basis=self._basis(),
            settings=self.settings,
            summary=data.summary(),
            protocol=self._in_words(list(entries.values())),
            notices=self._notices(unlisted),
            giveaway=None if summands or is_trend else data.giveaway,
            provenance=origin | {"device": devices.described()},
            identity=provenance.digest(self.protocol) if self._is_saved else "",
            remarks=(
                *(remarks.about_rare_class(data) if self._is_balanced else ()),
                self._design.scope,
                *summands,
            ),
            exact_entry=self._entry(_BASELINE, records[_BASELINE.name]) if has_baseline else None,
            data=data,
        )
        listed = [r.name for r in scored.results if self.lists(r.name) and r.score is not None]
        kept = [name for name in listed if not records[name][-1].diverged]
        replays = {name: self._replay(name, records[name][-1], evaluated) for name in kept}
        best, notices = scored.results[0].name, scored.notices
        if best in listed and best not in kept:
            notices += (f"{best} diverged when trained on all rows, so no model is kept.",)
        model = replays[best].model if best in replays else None
        return replace(scored, notices=notices, model=model, replays=replays)

    def _entry(self, method: Method, records: Sequence[Record]) -> Entry:
        trainer = self._trainer_of.get(method.name)
        fingerprint = self.fingerprints[method.name] if self._is_saved else Fingerprint("")
        return Entry(
            name=method.name,
            rule=method.rule_name,
            optimizer=method.named_optimizer.name,
            update=method.equation,
            identity=fingerprint.training,
            compile_seconds=trainer.programs.seconds / len(trainer.team.setups) if trainer else 0.0,
            records=[*records[:-1], finals.without_weights(records[-1])],
            start=fingerprint.start,
            budget=self.settings.budget if trainer else 0,
            versions=provenance.versions(),
        )

    def _replay(self, name: str, final: Record, evaluated: dict[str, Evaluated]) -> finals.Replay:
        if name in evaluated:
            team = self._trainer_of[name].team
            learner = evaluated[name].final.learner(team)
            trained = finals.network_of(final, team.setups[name], learner, self._task)
        else:
            trained = exact.network_of(final, self._task, self.settings.epochs)
        return finals.replay_of(*trained, self._methods[name], self._task, self._data.encoding)

    def _basis(self) -> Basis:
        design, task, scorer = self._design, self._task, self._scorer
        trained, tested = (sum(len(fold[side]) for fold in design.folds) for side in (0, 1))
        y = self._data.y[design.tested]
        sampling = Sampling(
            overlap=tested / trained if design.parts is None else None,
            freedom=design.freedom,
            rows=len(y),
            units=float(design.units),
            class_counts=[] if task.metric is R2 else np.bincount(y, None, task.classes).tolist(),
            widening=float(design.widening),
            split=design.kind,
            gain=design.gain(task.x.shape[1]),
        )
        units = scorer.baselines(), scorer.deviation, self._data.lines[self._wild].tolist()
        return Basis(task.metric.name, sampling, design.repeats, *units)

    def _in_words(self, entries: Sequence[Entry]) -> str:
        settings, ranked_by = self.settings, f"ranked by {self._task.metric.words}"
        if not self._setups:
            return f"{self._design.words} A solved plane, {ranked_by}."
        models = [setup.method.model for setup in self._setups.values()]
        model = models_in_words(models, settings.hidden, settings.activation)
        epochs, sizes = (
            " or ".join(map(str, self._values_of(name))) for name in ("epochs", "batch_size")
        )
        budgets = sorted({entry.budget for entry in entries} - {0})
        tries = f", a budget of {' or '.join(map(str, budgets))} settings" * (budgets[-1] > 1)
        tries += " in a race" * any(setup.races for setup in self._setups.values())
        return (
            f"{self._design.words} {model}, {epochs} epoch{'s' * (epochs != '1')} in batches of "
            f"{sizes}{tries}, {ranked_by}."
        )

    def _values_of(self, name: str) -> list[int]:
        """Of a count, over all methods and their grids. A batch of None is all the rows."""
        setups = self._setups.values()
        values = [v for s in setups for v in s.space.axes.get(name, [getattr(s.learner, name)])]
        return sorted({value or len(self._design.folds[0].training) for value in values})

    def _notices(self, unlisted: Sequence[Entry]) -> tuple[str, ...]:
        found, design = list(self._design.notices), self._design
        if self.settings.budget > 1 and any(fold.validates_on_training for fold in design.folds):
            found.append(
                "Too little is left to hold more out for choosing settings, so they are "
                "chosen by the score on each fold's training rows."
            )
        seeds = [self.settings.seeds] * bool(self._setups)
        seeds += [len(entry.at("test")) for entry in unlisted if entry.budget]
        if design.parts is not None and 1 in seeds:
            found.append("With one seed, the intervals leave out how much training varies.")
        if unlisted:
            names = in_words([entry.name for entry in unlisted])
            found.append(f"Also ranked, from earlier runs in this folder: {names}.")
        return tuple(found)
