"""The ranked table as CSV, Markdown and LaTeX, in each of which a name stays text."""

import csv
import io
import re
from collections.abc import Sequence

from ..comparison import ranked_table
from ..comparison.comparison import Comparison
from ..comparison.goals import Goal
from ..comparison.result import Basis, Result
from .cells import as_text_cell

_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~$@:]|(?<=www)\.", re.IGNORECASE)
_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "{}$&#_%"}
    | {char: f"{{{char}}}" for char in "[]*"}  # The \\ of the row above would take them as its own.
    | {
        "\\": r"\textbackslash{}",
        "²": r"\textsuperscript{2}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",  # The default text font has no straight quotation mark.
    }
)


def as_csv(comparison: Comparison) -> str:
    """The unrounded numbers of `to_frame`, without the second that pandas takes to load."""
    records = [
        {name: as_text_cell(value) for name, value in result.record().items()}
        for result in comparison.results
    ]
    basis = comparison.basis
    baseline = {"method": basis.metric.baseline_name, **ranked_table.baseline_scores(basis)}
    file = io.StringIO()
    writer = csv.DictWriter(file, list(dict.fromkeys(name for row in records for name in row)))
    writer.writeheader()
    writer.writerows([*records, baseline])
    return file.getvalue()


def markdown_table(cells: Sequence[Sequence[str]], notes: Sequence[str] = ()) -> str:
    headings, *rows = [list(map(_markdown, row)) for row in cells]
    alignment = [":--", *["--:"] * (len(headings) - 1)]
    table = "\n".join(f"| {' | '.join(row)} |" for row in (headings, alignment, *rows))
    return "\n\n".join([table, *map(_markdown, notes)]) + "\n"


def as_markdown(comparison: Comparison) -> str:
    return markdown_table(comparison.rows(), comparison.footnotes)


def as_latex(comparison: Comparison) -> str:
    """A paper's table: scores with their intervals, and no timings."""
    basis, results = comparison.basis, comparison.results
    named, scores = ranked_table.headings(basis), ranked_table.baseline_scores(basis)
    # An answer that never changes forgets nothing, and gains nothing.
    baselines = [ranked_table.shown(key, scores.get(key, 0), basis) for key in named]
    headings = [
        h + " (%)" * b.endswith("%") for h, b in zip(named.values(), baselines, strict=True)
    ]
    columns = [latex_scores(results, key, basis) for key in named]
    if basis.goal:
        headings.insert(0, ranked_table.headings_to_goal(basis)[0])
        columns.insert(0, latex_costs(results, basis.goal))
    return latex_table(
        list(map(latex, ["Method", *headings])),
        list(zip([latex(result.name) for result in results], *columns, strict=True)),
        [basis.metric.baseline_name, *[""] * bool(basis.goal), *map(latex_score, baselines)],
    )


def latex_scores(results: Sequence[Result], key: str, basis: Basis) -> list[str]:
    """Each score ± half its 95% interval, with the best in bold."""
    estimates = [result.estimates[key] for result in results]
    means = [mean for mean, *_ in estimates if mean is not None]
    lower_is_better = "rmse", *(metric.key for metric in basis.reported if metric.sign < 0)
    best = (min if key in lower_is_better else max)(means, default=0.0)

    def cell(mean: float | None, interval: tuple[float, float] | None) -> str:
        if mean is None or interval is None:
            return "diverged"
        shown, of_best = (ranked_table.shown(key, score, basis) for score in (mean, best))
        return latex_score(shown, (interval[1] - interval[0]) / 2, is_best=shown == of_best)

    return [cell(mean, interval) for mean, interval, _ in estimates]


def latex_costs(results: Sequence[Result], goal: Goal) -> list[str]:
    """Each median cost with its 95% interval, and the least in bold."""
    least = min((result.cost_to_goal for result in results if result.cost_to_goal), default=0)

    def cell(result: Result) -> str:
        median, interval, _ = ranked_table.cells_to_goal(result, goal)
        median = rf"\textbf{{{median}}}" if result.cost_to_goal == least else median
        return f"{median} ({interval})" if result.cost_to_goal else median

    return list(map(cell, results))


def latex_score(shown: str, half_width: float | None = None, is_best: bool = False) -> str:
    """`shown` is a score as text tables have it, and the half-width gets as many decimals."""
    number = shown.removesuffix("%")
    score = rf"\mathbf{{{number}}}" if is_best else number
    if half_width is None:
        return f"${score}$"
    decimals = len(number.partition(".")[2])
    return rf"${score} \pm {half_width * (1 if number == shown else 100):.{decimals}f}$"


def latex_table(headings: Sequence[str], rows: Sequence[Sequence[str]], last: Sequence[str]) -> str:
    """A `tabular` that needs no package, from cells that are LaTeX already."""
    top, *body, bottom = [" & ".join(row) + r" \\" for row in (headings, *rows, last)]
    rule, columns = r"\hline", "l" + "r" * (len(headings) - 1)
    lines = rf"\begin{{tabular}}{{{columns}}}", rule, top, rule, *body, rule, bottom, rule
    return "\n".join([*lines, r"\end{tabular}"]) + "\n"


def _one_line(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def _markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", _one_line(text))


def latex(text: str) -> str:
    # TeX joins two hyphens into a dash, and two commas into a quotation mark.
    return re.sub(r"([-,])(?=\1)", r"\1{}", _one_line(text).translate(_LATEX))
