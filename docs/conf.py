"""Sphinx's settings. The sources start at the repository's root, so links hold as they are."""

import shutil

from sphinx.application import Sphinx

project = html_title = "functional_nn"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "docs/*.rst"]
exclude_patterns = [".*", "build", "results"]
root_doc = "docs/index"
html_theme = "furo"
html_show_copyright = False
html_static_path, html_css_files = ["print.css"], ["print.css"]

myst_heading_anchors = 3
default_role = "code"  # Docstrings quote as Markdown does.
autodoc_default_options = {
    "members": True,
    "member-order": "bysource",
    # Members of public classes that are there for the package's other modules.
    "exclude-members": "digits_that_keep, footnotes, from_json, given, "
    " group_column, grown, named_baseline, "
    "named_optimizer, of, require_classes, to_bytes, with_limits, without_rows",
}
autodoc_typehints = "none"
autodoc_inherit_docstrings = False


def _skips(app: Sphinx, what: str, name: str, member: object, *_: object) -> bool | None:
    """A NamedTuple's fields are given as its arguments. Their own docstrings say nothing."""
    return (member.__doc__ or "").startswith("Alias for field number") or None


def _add_front_page(app: Sphinx, error: Exception | None) -> None:
    """A server answers for the site's root with index.html."""
    if error is None:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    app.connect("build-finished", _add_front_page)
    app.connect("autodoc-skip-member", _skips)
