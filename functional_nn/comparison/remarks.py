"""What a verdict has to say about the table itself, whichever method won."""

import numpy as np

from ..data import Dataset
from ..data.columns.features import dense_part
from ..data.options import remedy
from ..data.sampling import evenly
from ..errors import in_words

_RARE = 0.1
_SUMMED_ROWS, _SPARE_ROWS, _MOST_SUMMANDS = 1000, 20, 4
_UNEXPLAINED = 1e-4  # Of the target's variance, which rounding can leave.


def rare_class(data: Dataset) -> int | None:
    """The one of two classes that has under a tenth of the training rows."""
    if len(data.classes) != 2:
        return None
    counts = np.bincount(data.training_part().y, minlength=2)
    return int(counts.argmin()) if counts.min() < _RARE * counts.sum() else None


def about_rare_class(data: Dataset) -> list[str]:
    if (rare := rare_class(data)) is None:
        return []
    return [
        f"Only {np.mean(data.training_part().y == rare):.1%} of the rows are "
        f"{data.classes[rare]!r}, so methods are trained and ranked by balanced accuracy. For "
        f"plain accuracy, pass {remedy('metric', 'accuracy')}."
    ]


def about_summands(data: Dataset) -> list[str]:
    if data.classes or not (names := _summands(data.training_part())):
        return []
    return [
        f"The target is a weighted sum of {in_words(list(map(repr, names)))}. If they are not "
        f"known before the answer, leave them out: {remedy('drop', ','.join(names))}."
    ]


def _summands(data: Dataset) -> list[str]:
    """The two to four columns of numbers that add up to the target, in any units."""
    rows = evenly(len(data.y), _SUMMED_ROWS)
    x, encoding = dense_part(data.x[rows], data.encoding)
    numbers = np.flatnonzero(encoding.numeric)
    if len(rows) < len(numbers) + _SPARE_ROWS or len(numbers) < 2:
        return []
    both = np.nan_to_num(np.column_stack([x[:, numbers], data.y[rows]]))  # A blank adds nothing.
    both = (both - both.mean(axis=0)) / np.where(both.std(axis=0), both.std(axis=0), 1)
    x, y = both[:, :-1], both[:, -1]
    weightiest = np.argsort(-np.abs(np.linalg.lstsq(x, y)[0]))
    for count in range(1, _MOST_SUMMANDS + 1):
        chosen = np.sort(weightiest[:count])
        if np.var(y - x[:, chosen] @ np.linalg.lstsq(x[:, chosen], y)[0]) <= _UNEXPLAINED:
            return [encoding.features[k] for k in numbers[chosen]] if count > 1 else []
    return []


def wild_targets(data: Dataset) -> np.ndarray:
    """The rows whose targets lie far from the others, if they hold most of the variance."""
    amount, y = data.encoding.amount, data.y
    if amount is None or amount.limits is None:
        return np.zeros(0, int)
    is_wild = (y < amount.limits[0]) | (y > amount.limits[1])
    return np.flatnonzero(is_wild & (2 * y[~is_wild].var() < y.var()))
