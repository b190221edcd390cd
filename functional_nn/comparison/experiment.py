"""A comparison from start to finish."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from ..data import Dataset
from ..errors import InputError
from ..parallel import devices
from ..parallel.grid import scaled
from ..parallel.threads import pool
from ..storage import provenance
from .architectures import is_network, models_in_words
from .comparison import Comparison
from .design import design_for
from .finals import Replay, replay_of, without_frames
from .listing import is_built_in
from .metrics import R2, ROC_AUC, metric_for
from .pieces import Pieces
from .plan import Plan
from .result import Basis
from .rounds import Evaluated, cost_ahead, evaluate
from .schemes import choose_scheme
from .scores import Entry
from .scoring import Scorer
from .search import is_plain
from .setups import budget_for, setups_for
from .statistics import Sampling
from .task import Task
from .teams import teams_of
from .trainer import Trainer
from .verdict import in_words

Progress = Callable[[str, float], None]  # what is under way, and the share that it has just done

_SEEDS_OF_ONE_TEST = 5


class Experiment:
    """Making one checks everything and trains nothing."""

    def __init__(self, data: Dataset, plan: Plan) -> None:
        asked, known = plan.settings, np.arange(len(data.y) - data.test_rows)
        metric = metric_for(asked.metric, data.task == "regression")
        methods = plan.methods(metric)
        self._data, self._saved_as = data, dict[str, str]()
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
        setups = setups_for(self._task, methods, settings, plan.tune)
        self.settings = replace(settings, budget=budget_for(setups, settings))
        self._scorer = Scorer(self._task, design.tested, design.parts)
        self._setups = {setup.method.name: setup for setup in setups}
        teams = teams_of(setups, self._task, self.settings)
        self._trainers = [Trainer(team, self._task, self._scorer, self.settings) for team in teams]
        self._trainer_of = {name: t for t in self._trainers for name in t.team.setups}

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
        return {"data": self._data.digest(), **settings, "rows of each fold": folds, **arithmetic}

    @cached_property
    def identities(self) -> dict[str, str]:
        """Of each method. A user's own is known by what it computes, and not by its name."""
        found = {}
        for name, setup in self._setups.items():
            method, values = setup.method, setup.space.axes.values()
            if is_built_in(method) and all(is_plain(value) for axis in values for value in axis):
                known = [method.rule_name, method.named_optimizer.name, method.model]
                found[name] = provenance.digest(known)
            else:
                found[name] = provenance.digest(self._trainer_of[name].programs.fingerprints(name))
        return found

    @cached_property
    def identity(self) -> str:
        """Equal for the same run."""
        tuned = [
            list(map(setup.space.described, self._trainer_of[name].team.cells[name]))
            for name, setup in self._setups.items()
        ]
        return provenance.digest(self.protocol, asdict(self.settings), self.identities, tuned)

    def unlisted(self, earlier: Comparison | None) -> list[Entry]:
        """The methods of an earlier comparison under this protocol that this one does not list."""
        if earlier is None or earlier.identity != provenance.digest(self.protocol):
            return []
        methods = {name: setup.method for name, setup in self._setups.items()}
        listed = {(m.rule_name, m.named_optimizer.name): name for name, m in methods.items()}
        found = []
        for entry in earlier.entries:
            # A name gains its optimizer's when there are several, so names alone cannot match.
            twin = listed.get((entry.rule, entry.optimizer), entry.name)
            if entry.identity in (self.identities.get(twin), self.identities.get(entry.name)):
                continue
            name = f"{entry.rule} + {entry.optimizer}" if entry.name in methods else entry.name
            if (entry.rule, entry.optimizer) in listed or name in methods:
                raise InputError(
                    f"The results folder holds another method named {entry.name!r}. Give yours "
                    "another name or --out, or replace it with --force (force=True in Python)."
                )
            found.append(replace(entry, name=name))
        return found

    def save_in(self, folder: Path | None) -> None:
        """Go on from the runs in this folder of pieces. Only the first process has one."""
        shared = self.protocol, provenance.versions()
        for name, trainer in self._trainer_of.items():
            trainer.pieces[name] = Pieces(folder, provenance.digest(*shared, self.identities[name]))
            trainer.pieces[name].load()
        self._saved_as = self.identities

    def _compile(self, progress: Progress) -> None:
        """All before any is trained, so that each is timed by itself. Saved runs may spare it."""
        with pool(devices.cores()) as submit:
            compiling: list[Future[None]] = []
            for trainer in self._trainers:
                if not all(pieces.records for pieces in trainer.pieces.values()):
                    progress(f"compiling {trainer.team.name}", 0)
                    compiling += map(submit, trainer.programs.traced())
            for future in compiling:
                future.result()

    def _train(self, progress: Progress) -> dict[str, Evaluated]:
        costs = [cost_ahead(trainer) * (1 + trainer.team.lead.work) for trainer in self._trainers]
        evaluated: dict[str, Evaluated] = {}
        for trainer, cost in zip(self._trainers, costs, strict=True):
            advance = partial(progress, f"training {trainer.team.name}")
            advance(0)
            evaluated |= evaluate(trainer, scaled(advance, cost / sum(costs)))
        return evaluated

    def run(self, progress: Progress, command: str, unlisted: Sequence[Entry] = ()) -> Comparison:
        self._compile(progress)
        evaluated, data = self._train(progress), self._data
        scored = Comparison(
            entries=(*unlisted, *(self._entry(name, evaluated[name]) for name in self._setups)),
            basis=self._basis(),
            settings=self.settings,
            summary=data.summary(),
            protocol=self._in_words(),
            notices=self._notices(unlisted),
            giveaway=data.giveaway if len(data.encoding.columns) > 1 else None,
            provenance=provenance.record(command) | {"device": devices.described()},
            identity=provenance.digest(self.protocol) if self._saved_as else "",
            data=data,
        )
        listed = [r.name for r in scored.results if r.name in evaluated and r.score is not None]
        kept = [name for name in listed if not evaluated[name].records[-1].diverged]
        replays = {name: self._replay(evaluated[name]) for name in kept}
        best, notices = scored.results[0].name, scored.notices
        if best in listed and best not in kept:
            notices += (f"{best} diverged when trained on all rows, so no model is kept.",)
        model = replays[best].model if best in replays else None
        return replace(scored, notices=notices, model=model, replays=replays)

    def _entry(self, name: str, evaluated: Evaluated) -> Entry:
        trainer, method = self._trainer_of[name], self._setups[name].method
        about = method.rule_name, method.named_optimizer.name, method.equation
        *records, final = evaluated.records
        seconds = trainer.programs.seconds / len(trainer.team.setups)
        records.append(without_frames(final))
        return Entry(name, *about, self._saved_as.get(name, ""), seconds, records)

    def _replay(self, evaluated: Evaluated) -> Replay:
        team, name = self._trainer_of[evaluated.final.method].team, evaluated.final.method
        how = team.setups[name], evaluated.final.learner(team), self._task
        return replay_of(evaluated.records[-1], *how, self._data.encoding)

    def _basis(self) -> Basis:
        design, task = self._design, self._task
        trained, tested = (sum(len(fold[side]) for fold in design.folds) for side in (0, 1))
        y = self._data.y[design.tested]
        sampling = Sampling(
            overlap=tested / trained if design.parts is None else None,
            freedom=design.freedom,
            rows=len(y),
            units=float(design.units),
            class_counts=[] if task.metric is R2 else np.bincount(y, None, task.classes).tolist(),
            widening=float(design.widening),
        )
        scorer = self._scorer
        return Basis(
            task.metric.name, sampling, design.repeats, scorer.baselines(), scorer.deviation
        )

    def _in_words(self) -> str:
        settings = self.settings
        models = [setup.method.model for setup in self._setups.values()]
        model = models_in_words(models, settings.hidden, settings.activation)
        epochs, sizes = (
            " or ".join(map(str, self._values_of(name))) for name in ("epochs", "batch_size")
        )
        tries = f", a budget of {settings.budget} settings" * (settings.budget > 1)
        tries += " in a race" * any(setup.races for setup in self._setups.values())
        return (
            f"{self._design.words} {model}, {epochs} epoch{'s' * (epochs != '1')} in batches of "
            f"{sizes}{tries}, ranked by {self._task.metric.words}."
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
        seeds = [self.settings.seeds, *(len(entry.at("test")) for entry in unlisted)]
        if design.parts is not None and 1 in seeds:
            found.append("With one seed, the intervals leave out how much training varies.")
        if unlisted:
            names = in_words([entry.name for entry in unlisted])
            found.append(f"Also ranked, from earlier runs in this folder: {names}.")
        return tuple(found)
