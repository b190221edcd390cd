"""A method, made ready for one task."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np

from ..data.columns.ids import are_ids
from ..errors import InputError
from ..models import Model, Params
from ..objective import Objective
from ..precision import float_type
from ..sparse.matrices import is_sparse
from ..trained.network import outputs_for
from ..training import checks
from ..training.compiling import shapes
from ..training.examples import Examples, Split
from ..training.learner import Learner, draw
from ..training.loop import Job
from ..training.state import State
from . import racing
from .architectures import UNSUITED, architecture, build, is_network
from .listing import has_probabilities, loss_of
from .method import Method
from .metrics import LOG_LOSS, R2
from .search import Space
from .settings import Settings
from .task import Form, Task
from .tuning import Axis, require_takers, space_of

MOST_WEIGHTS = 50_000_000
_MOST_BUDGET = 32
# An epoch of a full-batch optimizer is one step.
_LEAST_FULL_BATCH_EPOCHS = 100


class Setup(NamedTuple):
    method: Method
    learner: Learner
    form: Form
    weights: int
    is_network: bool
    space: Space
    work: int  # of one run, in weights times rows trained on
    races: bool

    def params_like(self, learner: Learner) -> Params:
        """The shapes of the weights of `learner`, which is this one at some setting."""
        example = np.zeros((1, *self.form.shape), self.form.dtype)
        return shapes(_start_and_score, learner.objective.model, example)[0]

    def start(self, task: Task, learner: Learner) -> State:
        """The shapes of a state of `learner`, which is this one at some setting."""
        x = np.zeros((learner.batch_size or 2, *self.form.shape), self.form.dtype)
        y = np.zeros((len(x), 1), float_type()) if task.metric is R2 else np.zeros(len(x), np.int32)
        examples = Examples(x + task.x.max().astype(x.dtype) if self.form.as_ids else x, y)
        split = Split.whole(np.uint32(0), examples, None)
        return checks.starting_shapes(Job(learner), examples, None, split)


def setups_for(
    task: Task, methods: Sequence[Method], settings: Settings, tune: Sequence[Axis]
) -> list[Setup]:
    learners = [(method, _learner(method, task, settings)) for method in methods]
    require_takers(tune, learners)
    setups = []
    for method, learner in learners:
        form, weights = _form(method, learner.objective.model, task)
        if weights > MOST_WEIGHTS:
            raise InputError(
                f"The model would have {weights:,} weights, and the limit is {MOST_WEIGHTS:,}. "
                "Use narrower layers."
            )
        space = space_of(method, learner, tune, settings.learning_rates)
        has_hidden = is_network(method.model, settings.hidden)
        work = weights * len(task.folds[0].training) * learner.epochs
        pays = has_hidden and not task.is_sparse and racing.pays(learner, space, weights, work)
        has_field = min(space.size, settings.budget or space.size) > racing.FEWEST
        races = has_field and (pays if settings.race is None else settings.race)
        setups.append(Setup(method, learner, form, weights, has_hidden, space, work, races))
        if method.model is not None:
            try:
                setups[-1].start(task, learner)  # which refuses what would train wrongly in silence
            except InputError as error:
                raise InputError(f"The method {method.name} cannot run. {error}") from error
    return setups


def budget_for(setups: Sequence[Setup], settings: Settings) -> int:
    """How many settings each method may try: as many as the largest grid has, within a limit."""
    listed = max(len(settings.learning_rates or ()), _MOST_BUDGET)
    return settings.budget or min(listed, max((setup.space.size for setup in setups), default=1))


def _learner(method: Method, task: Task, settings: Settings) -> Learner:
    is_regression, optimizer = task.metric is R2, method.named_optimizer
    if task.metric is LOG_LOSS and not has_probabilities(method):
        raise InputError(
            f"{method.name} gives no probabilities, so it has no log loss. Use logistic or a "
            "network on cross-entropy, or rank by --metric roc-auc."
        )
    model = build(method.model, outputs_for(task.classes), settings.hidden, settings.activation)
    has_hidden = is_network(method.model, settings.hidden)
    epochs = settings.network_epochs if has_hidden else settings.epochs
    loss, full = loss_of(method, is_regression), optimizer.full_batch
    return Learner(
        Objective(model, loss, task="regression" if is_regression else "classification"),
        method.rule,
        optimizer.make,
        learning_rate=1.0,
        schedule=None if full else settings.schedule,
        weight_decay=settings.weight_decay,
        epochs=max(epochs, _LEAST_FULL_BATCH_EPOCHS) if full else epochs,
        batch_size=None if full else settings.batch_size,
    ).checked()


def _forms(method: Method, task: Task) -> Iterator[Form]:
    """A user's model gets the examples in their own shape if it can take them so."""
    flat, with_channel = (task.x.shape[1],), task.shape + (1,) * (len(task.shape) == 2)
    if method.model is None:
        yield Form(flat)
    elif isinstance(method.model, str):
        if len(with_channel) != 3:
            raise InputError(
                f"The model {method.model} takes images, and these examples have the shape "
                f"{task.shape}. Give it digits, an IDX folder, or arrays (rows, height, width)."
            )
        yield Form(architecture(method.model).shape(with_channel))
    else:
        possible = dict.fromkeys([task.shape, with_channel, flat])
        yield from map(Form, possible)
        if not is_sparse(task.x) and are_ids(task.x).all():
            yield from (Form(shape, as_ids=True) for shape in possible)


def _start_and_score(model: Model, x: jax.Array) -> tuple[object, jax.Array]:
    params = draw(model, np.uint32(0), x[0])  # type: ignore[arg-type]
    return params, Objective(model).scores(params, x)


def _form(method: Method, model: Model, task: Task) -> tuple[Form, int]:
    """The first form in which the model gives one answer an example, and its number of weights."""
    least, faults = outputs_for(task.classes), []
    for form in _forms(method, task):
        try:
            params, scores = shapes(_start_and_score, model, np.zeros((1, *form.shape), form.dtype))
        except UNSUITED as error:
            faults.append(f"it cannot take examples of shape {form.shape} ({error})")
            continue
        if scores.ndim == 2 and least <= scores.shape[1] <= (math.inf if task.classes else 1):
            return form, sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(params))
        faults.append(f"it gives scores of shape {scores.shape[1:]}, and these need ({least},)")
    raise InputError(
        f"The model of {method.name} does not suit the data: {faults[0]}. `data.load` shows which "
        "columns are left out or encoded."
    )
