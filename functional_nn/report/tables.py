"""The page's tables of scores, of mistakes and of what was read."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..comparison.comparison import Comparison
from ..comparison.ranked_table import cost_rows
from ..trained.table_plane import TableSeparation
from .page_table import PageTable, Row

_MOST_CLASSES = 16  # In a confusion matrix. With more, the commonest mistakes are listed.
_MOST_MISTAKES = 20
_UPRIGHT_LETTERS = range(5, 31)  # Shorter names fit over a count, and longer ones stand too high.


def ranking(comparison: Comparison) -> PageTable:
    headings, *lines = comparison.rows()
    ranked = len(comparison.results)
    rows = [Row(name, cells, "aside" * (k >= ranked)) for k, (name, *cells) in enumerate(lines)]
    return PageTable(headings, rows)


def costs(comparison: Comparison) -> PageTable:
    headings, *lines = cost_rows(comparison.results)
    return PageTable(headings, _rows(lines))


def savings(comparison: Comparison) -> PageTable:
    def cells(pair: Any) -> list[str]:
        return [f"{pair.difference:.0%}", " to ".join(f"{end:.0%}" for end in pair.interval)]

    rows = [pair_row(pair, "against", cells(pair)) for pair in comparison.cost_pairs]
    return PageTable(["Pair", "Saves", "95% interval", "p", "Differ"], rows)


def task_matrix(comparison: Comparison, matrix: np.ndarray) -> PageTable:
    """A row for each moment and a column for each task, which are known by their numbers."""
    rows = [
        Row(
            f"after {number}",
            list(map(comparison.metric.shown, scores)),
            shares=np.nan_to_num(scores).clip(0.01, 1).tolist(),
        )
        for number, scores in enumerate(matrix, 1)
    ]
    return PageTable(["Score on task", *range(1, len(matrix) + 1)], rows, of_cell="task ")


def gaps_between(comparison: Comparison, pairs: Sequence[Any]) -> PageTable:
    def cells(pair: Any) -> list[str]:
        gap, *ends = (comparison.metric.gap(v, "+") for v in (pair.difference, *pair.interval))
        return [gap, " to ".join(ends)]

    rows = [pair_row(pair, "\N{MINUS SIGN}", cells(pair)) for pair in pairs]
    return PageTable(["Pair", "Gap", "95% interval", "p", "Differ"], rows)


def pair_row(pair: Any, word: str, cells: Sequence[object]) -> Row:
    test = "< 0.001" if pair.p < 0.001 else f"{pair.p:.3f}", "yes" if pair.distinct else "no"
    return Row(f"{pair.a} {word} {pair.b}", [*cells, *test], "distinct" * pair.distinct)


def confusion(counts: np.ndarray, classes: Sequence[object]) -> dict[str, PageTable]:
    """`counts` is (true, predicted). Gives the "matrix", or else the commonest "mistakes"."""
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1e-9)
    spelt = f"{{:,.{0 if (counts == counts.round()).all() else 1}f}}".format
    if len(counts) <= _MOST_CLASSES:
        rows = [
            Row(label, list(map(spelt, counts[truth])), shares=shares[truth].tolist())
            for truth, label in enumerate(classes)
        ]
        is_upright = len(classes) > 4 and max(len(str(c)) for c in classes) in _UPRIGHT_LETTERS
        headings, kind = ["True ↓ Answer →", *classes], "upright" * is_upright
        return {"matrix": PageTable(headings, rows, kind, "True class ", "answered ")}
    wrong = counts - np.diag(np.diag(counts))
    worst = np.argsort(-wrong, axis=None, kind="stable")[:_MOST_MISTAKES]
    rows = [
        Row(classes[pair[0]], [classes[pair[1]], spelt(counts[pair]), f"{shares[pair]:.0%}"])
        for pair in zip(*np.unravel_index(worst, wrong.shape), strict=True)
        if wrong[pair]
    ]
    return {"mistakes": PageTable(["True class", "Answer", "Rows", "Share of the class"], rows)}


def reading(summary: dict[str, Any]) -> dict[str, PageTable]:
    """By their titles."""
    counts = zip(summary["classes"], summary["class_counts"], strict=True)
    classes = [(label, f"{n:,}", f"{n / summary['rows']:.1%}") for label, n in counts]
    gaps = [(column, f"{n:,}") for column, n in summary["gaps"].items()]
    return {
        "Classes": PageTable(["Class", "Rows", "Share"], _rows(classes)),
        "Columns with gaps": PageTable(["Column", "Gaps"], _rows(gaps)),
        "Columns left out": PageTable(
            ["Column", "Reason"], _rows(summary["dropped"].items()), "words"
        ),
    }


def proof(separation: TableSeparation) -> PageTable:
    """The support rows, or those of the witness."""
    data, witness, rows = separation.data, separation.found.witness, separation.proof_rows
    named = [(data.lines[row], data.classes[data.y[row]]) for row in rows]
    if witness is None:
        return PageTable(["Line", "Class"], _rows(named), "words")
    weighted = [(*cells, f"{witness[row]:.6g}") for cells, row in zip(named, rows, strict=True)]
    return PageTable(["Line", "Class", "Weight"], _rows(weighted), "words")


def _rows(cells: Iterable[Sequence[object]]) -> list[Row]:
    return [Row(name, rest) for name, *rest in cells]
