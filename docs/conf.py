"""Sphinx's settings. The sources start at the repository's root, so links hold as they are."""

project = html_title = "functional_nn"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "docs/*.rst"]
exclude_patterns = [".*", "build", "results"]
root_doc = "docs/index"
html_theme = "furo"

myst_heading_anchors = 3
default_role = "code"  # Docstrings quote as Markdown does.
autodoc_default_options = {"members": True, "member-order": "bysource"}
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
