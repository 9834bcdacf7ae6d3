"""Sphinx's settings. The sources are the repository's own files, so a link that works there works on the site."""

import sys
import tomllib
from pathlib import Path

_HERE = Path(__file__).parent
_PROJECT = tomllib.loads((_HERE.parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
sys.path[:0] = str(_HERE), str(_HERE.parents[1] / "tests")  # The tests list what is public, and which rules they prove.

project = html_title = _PROJECT["name"]
release = _PROJECT["version"]
repository = _PROJECT["urls"].get("Repository", "")

extensions = ["myst_nb", "pages", "reference"]
root_doc = "README"
include_patterns = [
    "README.md",
    "CHANGELOG.md",
    "benchmarks/README.md",
    "docs/*.md",
    "docs/reference/**",
    "notebooks/*",
]
exclude_patterns = [".*", "**/.*", "build", "extensions"]

myst_enable_extensions = ["attrs_inline", "deflist"]
myst_heading_anchors = 4
highlight_language = "text"
smartquotes = False  # It would turn the two dashes of a flag into one.
toc_object_entries_show_parents = "hide"

# The tests compare the saved outputs with fresh ones. A widget needs a kernel, so its still picture stands in.
nb_execution_mode = "off"
nb_merge_streams = True
nb_mime_priority_overrides = [("html", "application/vnd.jupyter.widget-view+json", None)]
suppress_warnings = ["mystnb.unknown_mime_type"]  # A widget's output also holds a note for our JupyterLab extension.

html_theme = "furo"
html_static_path = ["site.css"]
html_css_files = ["site.css"]
html_copy_source = html_show_copyright = html_use_index = False
