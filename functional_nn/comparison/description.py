"""What a comparison did, in words: the line above its table, and the notices below."""

from collections.abc import Sequence

from ..errors import in_words
from .architectures import models_in_words
from .candidates import Candidate
from .goals import Goal, in_thousands
from .metrics import Metric
from .protocol import EPOCHS_FACTOR, MOST_EPOCH_EXTENSIONS, ScoredRuns, is_rising
from .scores import MethodRuns
from .splits import Splits


def protocol_in_words(
    splits: Splits, metric: Metric, candidates: Sequence[Candidate], entries: Sequence[MethodRuns]
) -> str:
    if not candidates:
        return f"{splits.words} Ranked by {metric.words}."

    def values_of(name: str) -> str:
        """Over all methods and their grids. A batch of None is all the rows."""
        values = [value for candidate in candidates for value in candidate.values_of(name)]
        counts = {value or len(splits.folds[0].training) for value in values}
        return " or ".join(map(str, sorted(counts)))

    options = candidates[0].options
    factor = candidates[0].epochs_factor
    epochs = values_of("epochs")
    model = models_in_words(
        [c.method.model for c in candidates], options.hidden, options.activation
    )
    length = f"{epochs} epoch{'s' * (epochs != '1')}"
    if options.flops:
        length = f"as many epochs as fit in {in_thousands(options.flops)} FLOPs"
    length += " a task" * any(candidate.is_joint for candidate in candidates)
    length += f" ({factor} times the usual, as scores were still rising)" * (factor > 1)
    budgets = sorted({entry.budget for entry in entries} - {0})
    more = f", a budget of {' or '.join(map(str, budgets))} settings" * (budgets[-1] > 1)
    more += " in a race" * any(candidate.races for candidate in candidates)
    augmented = [c.method.name for c in candidates if c.learner.augment is not None]
    if augmented:
        more += ", augmented" + f" for {in_words(augmented)}" * (len(augmented) < len(candidates))
    more += ", inputs as given" * (not options.standardise)
    batches = f"in batches of {values_of('batch_size')}"
    ranking = metric.words
    if options.goal is not None:
        goal = Goal(options.goal, options.cost)
        ranking = f"the {goal.unit} to reach the {ranking} of {goal.target(metric)}"
    return f"{splits.words} {model}, {length} {batches}{more}, ranked by {ranking}."


def notices_about(
    splits: Splits, trained: ScoredRuns, unlisted: Sequence[MethodRuns]
) -> tuple[str, ...]:
    """`unlisted` methods are from earlier runs in the folder."""
    found = list(splits.notices)
    is_tuned = any(len(candidate.configs) > 1 for candidate in trained)
    if is_tuned and any(fold.validates_on_training for fold in splits.folds):
        found.append(
            "Too little is left to hold more out for choosing settings, so they are "
            "chosen by the score on each fold's training rows."
        )
    longest = [c for c in trained if c.epochs_factor == EPOCHS_FACTOR**MOST_EPOCH_EXTENSIONS]
    if rising := [c.method.name for c in longest if is_rising(c, trained[c])]:
        found.append(
            f"At the most epochs that are tried by default, {in_words(rising)} still improved. To "
            "train for longer, pass --epochs (epochs= in Python)."
        )
    seeds = [candidate.seeds for candidate in trained]
    seeds += [len(entry.at("test")) for entry in unlisted if entry.budget]
    if splits.parts is not None and 1 in seeds:
        found.append("With one seed, the intervals leave out how much training varies.")
    if unlisted:
        names = in_words([entry.name for entry in unlisted])
        found.append(f"Also ranked, from earlier runs in this folder: {names}.")
    return tuple(found)
