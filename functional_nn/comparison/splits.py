"""A comparison's folds, with what they can and cannot estimate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..data import Dataset
from ..data.spelling import counted, quoted
from ..errors import InputError
from .options import Options
from .splitters import Blocks, Fold, units_by_class
from .strategies import Strategy, choose_strategy

_FEW_GROUPS, _MANY_UNITS = 10, 200
_MOST_GAIN = 0.05
_MOST_PARTS, _MOST_BLOCKS = 100, 10
_OTHER_SPLITS = "To split otherwise, pass --groups COL, or --split shuffled, blocks or forward."


class Splits(NamedTuple):
    kind: str
    folds: list[Fold]
    repeats: int
    tested: np.ndarray  # The rows that some fold tests.
    units: float  # The independent ones among the tested rows.
    degrees_of_freedom: float  # The most that their scores can have.
    parts: np.ndarray | None  # Parts of a lone fold's test rows stand in for more folds.
    words: str
    scope: str
    notices: tuple[str, ...]

    @property
    def widening(self) -> float:
        """With few units, each sways the models of all folds more than Nadeau and Bengio allow.

        The form is from simulation. Folds in time have few degrees of freedom instead.
        """
        is_dealt = self.parts is None and self.kind not in ("blocks", "forward")
        return max(1, (_MANY_UNITS / self.units) ** 0.25) if is_dealt else 1

    def gain(self, features: int) -> float:
        """The share of its loss that a plane sheds when it learns from the tested rows too.

        Beside the noise, it loses a share of about features / rows. A penalty keeps that small.
        """
        training, test, _ = self.folds[0]
        if self.kind not in ("shuffled", "groups") or self.parts is not None:
            return 0.0
        return min(_MOST_GAIN, features / len(training) * len(test) / (len(training) + len(test)))

    @property
    def folds_per_repeat(self) -> int:
        return len(self.folds) // self.repeats


def splits_for(data: Dataset, strategy: Strategy, asked: Options) -> Splits:
    random, splitter = np.random.default_rng(asked.seed), strategy.splitter
    rows, test = np.split(np.arange(len(data.y)), [len(data.y) - data.test_rows])
    repeats = asked.repeats_for(len(rows))
    if data.test_rows:
        kind, folds, repeats = "test", [splitter.fold(rows, test, random, validations=repeats)], 1
        words = f"A fixed test set of {len(test):,} rows. Any tuning is within the training "
        words += f"rows, on folds {strategy.reason}. {_OTHER_SPLITS}"
        scope = "The score is for rows like those of the test set."
    else:
        if strategy.kind in ("forward", "custom") or len(np.unique(splitter.unit)) <= asked.folds:
            repeats = 1  # A repeat would cut in the same places.
        by_repeat = [splitter.split(rows, asked.folds, random, k / repeats) for k in range(repeats)]
        by_repeat = [row_splits for row_splits in by_repeat if len(row_splits) == len(by_repeat[0])]
        kind, repeats = strategy.kind, len(by_repeat)
        folds = [splitter.fold(*pair, random) for row_splits in by_repeat for pair in row_splits]
        if not folds:
            raise _too_few(data, strategy)
        words = f"{repeats} x {len(by_repeat[0])} folds {strategy.reason}. {_OTHER_SPLITS}"
        scope = strategy.scope
    tested = np.unique(np.concatenate([fold.test for fold in folds[: len(folds) // repeats]]))
    splits = Splits(kind, folds, repeats, tested, 0, 0, None, words, scope, ())
    # Beside a test set, the split that was asked for only holds out rows to choose settings on.
    usual = choose_strategy(data, None) if data.test_rows and asked.split else strategy
    strategy = strategy if usual.kind == "shuffled" else usual
    units = strategy.units_in(tested)
    # Repeats only move the blocks' edges, which adds half again (Meketon and Schmeiser, 1984).
    by_blocks = (splits.folds_per_repeat - 1) * min(repeats, 1.5) if kind == "blocks" else units
    return splits._replace(
        units=units,
        degrees_of_freedom=float(min(units - 1, by_blocks)),
        parts=_parts(strategy, folds[0].test, random) if len(folds) == 1 else None,
        notices=tuple(_notices(data, strategy, splits, asked.folds)),
    )


def _parts(strategy: Strategy, test: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Independent parts of the test rows, numbered from 0."""
    splitter = strategy.splitter
    if isinstance(splitter, Blocks):
        part = splitter.parts(test, _MOST_BLOCKS, random)
    else:
        # One group says nothing of others, but its rows are still a sample.
        unit = splitter.unit[test] if np.ptp(splitter.unit[test]) else test
        part = random.permutation(int(unit.max()) + 1)[unit]
        part = np.unique(part, return_inverse=True)[1] % _MOST_PARTS
    return np.unique(part, return_inverse=True)[1]


def _too_few(data: Dataset, strategy: Strategy) -> InputError:
    if strategy.kind == "groups":
        lack = "there is one group" if data.task == "regression" else "too few groups share a class"
        return InputError(
            f"The score on new groups cannot be estimated: {lack}, so none can be held out. Add "
            "groups. The score on new rows of these same groups can be, with --split shuffled."
        )
    if data.task == "regression":
        return InputError(
            f"Too few distinct rows to hold any out, of these {len(data.y)}. Add rows."
        )
    if strategy.kind == "forward":
        return InputError(
            "No stretch of these rows has two classes before it to learn from. If they are sorted "
            "by class, sort them by time, or use --split blocks."
        )
    return InputError(
        f"Too few rows to hold any out: of these {len(data.y)}, two classes need at least 2 "
        "distinct rows each. Add rows, or use `functional-nn separate`, which holds none out."
    )


def _notices(data: Dataset, strategy: Strategy, splits: Splits, wanted: int) -> list[str]:
    found, folds, splitter = [], splits.folds_per_repeat, strategy.splitter
    by_groups, is_dealt = strategy.kind == "groups", splits.kind not in ("test", "custom")
    if is_dealt and folds < wanted:
        found.append(f"These {'groups' if by_groups else 'rows'} allow only {folds} folds.")
    groups = len(np.unique(splitter.unit[splits.tested]))
    if by_groups and groups < _FEW_GROUPS:
        found.append(
            f"With {counted(groups, 'tested group')}, the score on new groups is known "
            "only roughly, and only large gaps can show. More rows of the same groups will not "
            "help. The score on new rows of these groups can be estimated, with --split shuffled."
        )
    if data.groups is not None and strategy.kind not in ("groups", "custom"):
        found.append("Rows of one group are on both sides, so the scores are not for new groups.")
    if not is_dealt or data.task == "regression":
        return found

    def classes(where: np.ndarray) -> Sequence[str]:
        return [str(data.classes[k]) for k in np.flatnonzero(where)]

    counts = units_by_class(data.y, splitter.unit)
    if by_groups and (lone := classes(counts == 1)):
        found.append(
            f"Only one group has {quoted(lone)}, so how well that is recognised in new groups "
            "cannot be estimated: those rows are tested unlearned, and count as wrong. The other "
            "classes' scores hold, and are in the confusion matrix."
        )
    if rare := classes((counts < folds) & (counts > by_groups)):
        few = "groups" if by_groups else "rows"
        found.append(f"Classes with fewer {few} than folds miss some folds: {quoted(rare)}.")
    return found
