"""A benchmark's files: one page that links to each task's, and its tables."""

import csv
import io
import math
from functools import partial
from typing import Any

from .. import plots
from ..comparison.many_tasks import Benchmark, folder_of
from . import exports, page
from .cells import as_text_cell
from .outputs import files
from .page_table import PageTable, Row
from .pictures import pictures_of
from .tables import pair_row


def benchmark_files(benchmark: Benchmark, show_rows: bool = True) -> dict[str, bytes]:
    record, notices = benchmark.provenance, benchmark.notices
    if not show_rows:  # The notices start with those of the failures, which can quote a cell.
        failed = [f"{task} is left out: results.json says why." for task in benchmark.failures]
        notices = (*failed, *notices[len(failed) :])
    drawings: dict[str, Any] = {"critical-difference.png": plots.critical_difference}
    if benchmark.is_by_cost:
        drawings["performance-profiles.png"] = plots.performance_profiles
    pictures = pictures_of({name: partial(draw, benchmark) for name, draw in drawings.items()})
    folders = {task: folder_of(task) for task in benchmark.comparisons}
    content = {
        "benchmark": benchmark,
        "folders": folders,
        "pictures": pictures,
        "provenance": record,
    }
    texts = {
        "report.html": page.render(
            "benchmark.html", notices=notices, **content, **_tables(benchmark)
        ),
        "ranking.csv": _as_csv(benchmark),
        "ranking.md": exports.markdown_table(benchmark.rows()),
        "ranking.tex": _as_latex(benchmark),
    }
    return files(benchmark.to_json() | record, None, pictures, texts)


def _tables(benchmark: Benchmark) -> dict[str, PageTable]:
    headings, *tasks, ranks = benchmark.rows()
    scores = [Row(task, cells, link=f"{folder_of(task)}/report.html") for task, *cells in tasks]
    pairs = [pair_row(p, "against", [p.wins, p.ties, p.losses]) for p in benchmark.pairs]
    return {
        "scores": PageTable(headings, [*scores, Row(ranks[0], ranks[1:], "aside")]),
        "pairs": PageTable(["Pair", "Wins", "Ties", "Losses", "p", "Differ"], pairs),
    }


def _as_csv(benchmark: Benchmark) -> str:
    """Unrounded, and as `rank` takes it."""
    scores, file = benchmark.to_frame(), io.StringIO()
    writer = csv.writer(file)
    writer.writerow(["task", *map(as_text_cell, scores.columns)])
    for task, row in scores.iterrows():
        writer.writerow([as_text_cell(task), *("" if math.isnan(s) else s for s in row)])
    return file.getvalue()


def _as_latex(benchmark: Benchmark) -> str:
    methods, rows = list(benchmark.mean_ranks.index), []
    for task in benchmark.scores.index:
        comparison = benchmark.comparisons[task]
        by_name, basis = {result.name: result for result in comparison.results}, comparison.basis
        results, measure = [by_name[name] for name in methods], benchmark.measure(task)
        if benchmark.is_by_cost and basis.goal:
            cells = exports.latex_costs(results, basis.goal)
        else:
            cells = exports.latex_scores(results, basis.metric.key, basis)
            measure += " (%)" * basis.metric.is_share
        rows.append([exports.latex(task), exports.latex(measure), *cells])
    ranks = [exports.latex_score(f"{rank:.2f}") for rank in benchmark.mean_ranks]
    headings = [exports.latex(text) for text in ("Task", "Metric", *methods)]
    return exports.latex_table(headings, rows, ["mean rank", "", *ranks])
