"""What an evaluation asks to have trained, and the order that this makes for a grid."""

from typing import NamedTuple

from ..parallel.program import Cell, Order
from ..training.learner import Learner
from ..training.overrides import with_settings
from ..training.spans import Span
from . import racing
from .scores import Stage
from .task import Task
from .teams import Team


class Request(NamedTuple):
    method: str
    stage: Stage
    fold: int
    seed: int  # in tuning, also the number of the fold's cut
    cell: Cell
    progress: float = 1.0  # the share of its epochs to train

    @property
    def tuning(self) -> int | None:
        return self.seed if self.stage == "tuning" else None

    @property
    def split(self) -> tuple[Stage, int, int]:
        return self.stage, self.fold, self.seed

    def is_whole(self, task: Task) -> bool:
        """Whether it is the run on all known rows, which a test run may be too."""
        return self.stage == "final" or (self.split == ("test", 0, 0) and task.tests_whole_runs)

    def learner(self, team: Team) -> Learner:
        """The method's own, at this setting."""
        return with_settings(team.setups[self.method].learner, self.cell).checked()

    def order(self, team: Team, task: Task) -> Order:
        usual, is_whole = team.setups[self.method].learner, self.is_whole(task)
        if is_whole:
            split = task.whole_split(team.form, self.seed)
        else:
            split = task.split(team.form, self.fold, self.tuning, self.seed)
        epochs, size = (self.cell.get(n, getattr(usual, n)) for n in ("epochs", "batch_size"))
        span = Span.whole(epochs, int(split.training.rows), size, observes=is_whole)
        last = racing.epochs_by(self.progress, epochs) * span.steps_an_epoch
        return Order(split, team.cell(self.method, self.cell), span._replace(last=last))
