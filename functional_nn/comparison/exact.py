"""The method `exact`: the best plane, solved on the folds on which the rules are trained."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from ..data import Scaling
from ..data.sampling import sample_rows
from ..data.scaling import scale_rows
from ..errors import InputError, is_amount, unknown
from ..geometry.newton import PlaneProblem
from ..models import linear
from ..sparse.matrices import Matrix, as_csr
from ..storage import provenance
from ..trained.network import Network
from ..training.frames import Trajectory
from .catalogue import EXACT
from .digests import Digests
from .method import Method
from .options import listed
from .scores import ScoredRun
from .scoring import Scorer
from .search import PENALTY, TIE, choices_of, typical
from .task import Task
from .tuning import ALL, Axis, axes_in

_ROUGHLY, _CLOSELY = 1e-2, 1e-4  # Of the loss, that a further step may still promise.
_OVERFITS = 1.1  # Times the least held-out loss so far.
_WIDE, _MOSTLY_ZERO = 300, 0.05
_MANY_CELLS = 1 << 22


class _Trial(NamedTuple):
    record: ScoredRun
    merit: float  # The held-out score, signed so that higher is better.
    loss: float  # On the held-out rows; it breaks ties.
    plane: np.ndarray


class Plane:
    """`exact`, ready for one task. `shared` are the comparison's axes to tune."""

    digests = Digests(provenance.digest(EXACT.name))

    def __init__(self, method: Method, task: Task, shared: Sequence[Axis]) -> None:
        self.method, self._task = method, task
        asked = [*filter(self.takes, shared), *axes_in(method.tune)]
        for axis in asked:
            if axis.setting not in (PENALTY, ALL):
                raise unknown("setting of exact", axis.setting, [PENALTY])
        given = [listed(axis.values) for axis in asked if axis.setting == PENALTY]
        penalties = given[-1] if given else method.named_optimizer.rates
        if not penalties or not all(is_amount(penalty) and penalty > 0 for penalty in penalties):
            raise InputError(f"Penalties must be finite numbers above 0, not {penalties!r}.")
        self._penalties = tuple(sorted(set(map(float, penalties))))

    def takes(self, axis: Axis) -> bool:
        return axis.method == self.method.name if axis.method else axis.setting == PENALTY

    def described(self, seeds: int) -> Any:
        """What decides its runs, beside its digests. Seeds do not."""
        return self._penalties

    def runs(self, scorer: Scorer, seeds: int) -> list[ScoredRun]:
        """Each fold's trials and test, and last the plane of all known rows."""
        # The rules train meanwhile, and BLAS threads that spin would take their cores.
        with threadpool_limits(1, "blas"):
            return _solved(self._task, scorer, self._penalties)


def _solved(task: Task, scorer: Scorer, penalties: Sequence[float]) -> list[ScoredRun]:
    records = []
    for fold, (training, test, _) in enumerate(task.folds):
        trials = list(_tune(task, scorer, fold, penalties)) if len(penalties) > 1 else []
        chosen, began = _best(trials) if trials else None, time.perf_counter()
        setting = chosen.record.setting if chosen else {PENALTY: penalties[0]}
        scaling = task.input_scaling(fold, None)
        problem = _problem(task, training, scaling, task.target_scaling(fold, None))
        plane = problem.solve(setting[PENALTY], chosen and chosen.plane, _CLOSELY)
        answers = scorer.in_units(_scores(plane, _design_matrix(task, test, scaling)), fold, None)
        scores, seconds = scorer.test(answers, None, fold), time.perf_counter() - began
        records += [trial.record for trial in trials]
        records.append(ScoredRun("test", fold, 0, setting, False, seconds, *scores))
    setting = typical(choices_of([record for record in records if record.stage == "test"]))
    if not task.tests_whole_runs:
        problem = _problem(task, task.known, task.inputs.whole, task.targets.whole)
        plane = problem.solve(setting[PENALTY], plane, _CLOSELY)
    return [*records, ScoredRun("final", 0, 0, setting, False, 0, arrays={"plane": plane})]


def _tune(task: Task, scorer: Scorer, fold: int, penalties: Sequence[float]) -> Iterator[_Trial]:
    """From the largest penalty down, each from the last one's plane, until they overfit."""
    number = len(task.folds[fold].validation) - 1
    (training, held_out), scaling = task.rows(fold, number), task.input_scaling(fold, number)
    # A penalty is set against the sum of the rows' losses, so a sample's choice holds for all rows.
    training = training[sample_rows(len(training))]
    problem = _problem(task, training, scaling, task.target_scaling(fold, number))
    x = _design_matrix(task, held_out, scaling)
    plane, best, least = None, -np.inf, np.inf
    for penalty in sorted(penalties, reverse=True):
        began = time.perf_counter()
        plane = problem.solve(penalty, plane, _ROUGHLY)
        answers = scorer.in_units(_scores(plane, x), fold, number)
        scores = scorer.validation(answers, None, fold, number)
        seconds = time.perf_counter() - began
        merit = task.metric.sign * (scores.scores[task.metric.key] or 0)
        loss = scorer.loss(answers, fold, number)
        record = ScoredRun("tuning", fold, number, {PENALTY: penalty}, False, seconds, *scores)
        yield _Trial(record, merit, loss, plane)
        if loss > _OVERFITS * least and merit <= best:
            return
        best, least = max(best, merit), min(least, loss)


def _best(trials: Sequence[_Trial]) -> _Trial:
    best = max(trials, key=lambda trial: trial.merit)
    tied = [t for t in trials if t.merit >= best.merit - TIE * best.record.row_error - 1e-12]
    return min(tied, key=lambda trial: trial.loss)


def _problem(task: Task, rows: np.ndarray, inputs: Scaling, targets: Scaling) -> PlaneProblem:
    x, y = _design_matrix(task, rows, inputs), task.y[rows]
    if not task.is_sparse and x.shape[1] > _WIDE and np.count_nonzero(x) < _MOSTLY_ZERO * x.size:
        from scipy.sparse import csr_array

        x = as_csr(csr_array(x))
    weight = task.weights_of(rows)
    weight = weight * task.class_weights(rows)[y] if task.metric.balances_training else weight
    y = targets.apply(y[:, None])[:, 0] if not task.classes else y
    return PlaneProblem(x, y, task.classes, weight)


def _design_matrix(task: Task, rows: np.ndarray, scaling: Scaling) -> Matrix:
    """The scaled rows, with a last column of ones for the bias."""
    if task.is_sparse:
        from scipy.sparse import hstack

        return hstack([scaling.apply(task.x[rows]), np.ones((len(rows), 1))], "csr")
    # A large table's products are bound by memory, and have rows enough to average rounding.
    is_large = len(rows) * task.x.shape[1] > _MANY_CELLS
    x = np.empty((len(rows), task.x.shape[1] + 1), np.float32 if is_large else np.float64)
    scale_rows(scaling, task.x, rows, out=x[:, :-1])
    x[:, -1] = 1
    return x


def _scores(plane: np.ndarray, x: Matrix) -> np.ndarray:
    return x @ plane.T.astype(x.dtype)


def network_of(final: ScoredRun, task: Task, epochs: int = 1) -> tuple[Network, Trajectory]:
    """A solved plane does not move, so it has the same frame before and after the `epochs`."""
    plane = final.arrays["plane"]
    layer: dict[str, Any] = {"w": plane[:, :-1].copy(), "b": plane[:, -1].copy()}
    frames = {name: np.stack([weights] * 2) for name, weights in layer.items()}
    network = Network(linear(len(plane)), (layer,), task.inputs.whole, (task.x.shape[1],))
    return network, Trajectory(np.array([0, epochs]), 1, (frames,), None, np.full(2, -1))
