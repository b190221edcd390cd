"""`report.html`: one file, with its style, script and pictures inside."""

import base64
import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import jinja2
from markupsafe import Markup

from ..comparison.catalogue import NOTATION
from ..comparison.comparison import Comparison
from ..data import Dataset
from ..data.spelling import counted
from ..storage.provenance import is_of_benchmark
from ..trained.table_plane import MOST_TERMS_SHOWN, TableSeparation
from . import tables
from .pictures import Picture
from .player.fragment import of_comparison
from .scene import Scene
from .weights import weights
from .word_weights import weightiest_words

_HEADING = re.compile(r'<section id="([\w-]+)">\s*<h2>(.*?)</h2>', re.DOTALL)
_BEFORE_TERM = re.compile(r" (?=[+-] [\d.e+-]+ \* |>= \S+$)")


def _with_links(sections: Markup) -> Markup:
    """A link to each section goes before the first. Users' text is escaped, so it has no tags."""
    links = "".join(f'<a href="#{name}">{title}</a>' for name, title in _HEADING.findall(sections))
    return Markup(str(sections).replace("<section", f"<nav>{links}</nav>\n<section", 1))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
_TEMPLATES.globals["tables"] = tables
_TEMPLATES.filters |= {
    "as": format,
    "base64": lambda content: base64.b64encode(content).decode(),
    "counted": counted,
    "with_links": _with_links,
}


def comparison_page(
    comparison: Comparison, scene: Scene | None, pictures: Mapping[str, Picture], show_rows: bool
) -> str:
    best, summary = comparison.results[0], comparison.summary
    dense = scene if scene and scene.is_dense else None
    if summary["notices"] and not show_rows:
        left_out = "The notices about reading can quote rows, so they are in results.json alone."
        summary = summary | {"notices": [left_out]}
    classes = summary["classes"]
    return _about_table(
        "comparison.html",
        comparison.data,
        summary,
        comparison=comparison,
        best=best,
        is_task=is_of_benchmark(comparison.provenance),
        kept=comparison.best_of_ours,
        notation=NOTATION,
        pictures=pictures,
        player=of_comparison(comparison, show_rows) if comparison.replays else None,
        weights=dense and weights(dense, show_rows),
        words=dense and weightiest_words(dense),
        confusion=None
        if best.confusion is None or comparison.basis.tasks
        else tables.confusion(best.confusion, classes),
    )


def separation_page(
    separation: TableSeparation,
    scene: Scene,
    pictures: Mapping[str, Picture],
) -> str:
    return _about_table(
        "separation.html",
        separation.data,
        separation.data.summary(),
        record=separation.to_json(),
        separation=separation,
        terms=_BEFORE_TERM.split(separation.equation or ""),
        most_terms=MOST_TERMS_SHOWN,
        pictures=pictures,
        weights=weights(scene) if separation.equation else None,
        confusion=tables.confusion(separation.confusion, separation.data.classes),
    )


def _about_table(
    template: str, data: Dataset | None, summary: dict[str, Any], **content: Any
) -> str:
    about = {"data": data, "summary": summary, "name": PurePath(summary["source"]).name}
    return render(template, **about, **content)


def render(template: str, **content: Any) -> str:
    return _TEMPLATES.get_template(template).render(**content)
