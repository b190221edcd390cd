"""All that a comparison will do, checked and settled before anything is trained."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..continual import Tasks
from ..data import Dataset
from ..errors import InputError
from ..parallel import devices
from ..storage import provenance
from ..trained.network import outputs_for
from ..training.augmentation import as_augmentation
from . import prequential, remarks
from .architectures import is_network
from .candidates import MOST_WEIGHTS, candidates_for, joint_baseline
from .catalogue import EXACT
from .digests import Digests, digest_of_augmentation, digests_of_candidate
from .exact import Plane
from .listing import is_exact, is_outside, methods_for, takes_steps
from .method import Method
from .metrics import BALANCED, UsersMetric, metric_for
from .options import Options
from .outside import Reference
from .setups import setup_for

EXACT_BASELINE = replace(EXACT, name="exact baseline", _rule_name=EXACT.name)
_SEEDS_OF_ONE_TEST = 5


class Experiment:
    """The folds, the task and the methods. Making one trains nothing.

    A method that takes steps becomes one of the `candidates`, which the runner trains. The solved
    plane and scikit-learn's estimators are `solvers`, which make their own runs.
    """

    def __init__(self, given: Dataset | Tasks, asked: Options) -> None:
        self.tasks = given if isinstance(given, Tasks) else None
        self.data = data = given.data if isinstance(given, Tasks) else given
        self.is_balanced = not asked.metric and remarks.rare_class(data) is not None
        targets = data.y[: len(data.y) - data.test_rows]
        metric = BALANCED if self.is_balanced else metric_for(asked.metric, targets, data.classes)
        if asked.split == prequential.KIND:
            asked = prequential.options_in_order(asked)

        methods = methods_for(asked, metric)
        self.splits, self.task, self.scorer = setup_for(given, metric, asked, methods)
        self.methods = {m.name: m for m in methods if self._is_possible(m, asked)}
        rules = list(filter(takes_steps, self.methods.values()))
        self._require_two_classes()
        self._require_measurable(asked, rules)

        self.solvers: dict[str, Plane | Reference] = {}
        for method in (*self._planes(), *filter(is_outside, methods)):
            solver = Plane if is_exact(method) else Reference
            self.solvers[method.name] = solver(method, self.task, asked.tune)
        options = self._with_defaults(asked)
        self.candidates = candidates_for(self.task, rules, options)
        budget = self.candidates[0].options.budget if rules else options.budget or 1
        self.options = replace(options, budget=budget)
        if self.tasks:
            self.candidates.append(joint_baseline(self.candidates[0]))
        self.extends_epochs = not (asked.epochs or asked.flops) and self.task.is_stationary

    def _with_defaults(self, asked: Options) -> Options:
        """What the table and its folds decide. The rules tune only what no solver has taken."""
        splits, solvers = self.splits, self.solvers.values()
        rows = len(self.data.y) - self.data.test_rows
        trained_on = max(len(fold.training) for fold in splits.folds)
        seeds = _SEEDS_OF_ONE_TEST if len(splits.folds) == 1 else int(asked.goal is not None)
        return replace(
            asked.for_table(rows, trained_on, is_network(asked.model, asked.hidden)),
            tune=[axis for axis in asked.tune if not any(each.takes(axis) for each in solvers)],
            metric=self.task.metric.name,
            split=splits.kind,
            folds=splits.folds_per_repeat,
            repeats=splits.repeats,
            seeds=asked.seeds or seeds,
        )

    def _is_possible(self, method: Method, asked: Options) -> bool:
        """Where rows come in an order, exact is left out of the default methods."""
        is_possible = self.task.is_stationary or takes_steps(method)
        if not is_possible and asked.rules is not None:
            raise InputError(
                f"{method.name} is solved on all rows at once, so it cannot learn them in order."
            )
        return is_possible

    def _require_measurable(self, asked: Options, rules: Sequence[Method]) -> None:
        metric, has_goal = self.task.metric, asked.goal is not None
        if (has_goal or asked.flops) and not (self.task.is_stationary and rules):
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
        weights = self.data.x.shape[1] * outputs_for(len(self.data.classes))
        listed = list(filter(is_exact, self.methods.values()))
        if listed and weights > MOST_WEIGHTS:
            raise InputError(
                f"The plane would have {weights:,} weights, and the limit is {MOST_WEIGHTS:,}. "
                "Use fewer columns or classes."
            )
        can_solve = weights <= MOST_WEIGHTS and self.task.is_stationary and not self.data.as_ids
        return listed or [EXACT_BASELINE] * can_solve

    def _require_two_classes(self) -> None:
        folds, y = self.splits.folds, self.task.y
        usable = sum(np.ptp(y[fold.test]) > 0 for fold in folds)
        if self.task.metric.needs_two_classes and usable < min(2, len(folds)):
            raise InputError(
                f"{self.task.metric.words} needs two classes among a fold's test rows, and these "
                "folds have one. Use fewer folds, or another metric."
            )

    @cached_property
    def shared_terms(self) -> dict[str, Any]:
        """What all results of one folder share."""
        settings = self.options.shared_terms
        splits = [split for fold in self.splits.folds for split in fold.splits]
        folds = provenance.digest(*(rows for split in splits for rows in split))
        arithmetic = {name: devices.described()[name] for name in ("dtype", "precision")}
        if augment := as_augmentation(self.options.augment):
            settings["what augment does"] = digest_of_augmentation(augment, self.data)
        if isinstance(self.task.metric, UsersMetric):
            settings["the metric's values"] = [f"{value:.9g}" for value in self.task.metric.probe]
        if self.options.split == "forward" and not self.task.classes:
            settings["deviation within a stretch"] = float(f"{self.scorer.deviation:.6g}")
        if self.tasks:
            settings["the tasks"] = self.tasks.digest()
        return {"data": self.data.digest(), **settings, "rows of each fold": folds, **arithmetic}

    @cached_property
    def digests(self) -> dict[str, Digests]:
        """Of each method. A user's own is known by what it computes, and not by its name."""
        found = {name: solver.digests for name, solver in self.solvers.items()}
        return found | {c.method.name: digests_of_candidate(c) for c in self.candidates}

    @property
    def grids(self) -> dict[str, Any]:
        """What each solver tries."""
        return {name: each.described(self.options.seeds) for name, each in self.solvers.items()}

    @cached_property
    def identity(self) -> str:
        """Equal for the same run."""
        tuned = [candidate.configs for candidate in self.candidates]
        methods = self.digests, tuned, self.grids
        return provenance.digest(self.shared_terms, self.options.to_json(), *methods)
