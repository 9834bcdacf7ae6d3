"""A Sphinx extension that writes docs/reference from docstrings, and from the tables that the source has."""

import shutil

from reference import commands, importers, ir, python

PAGES = {
    "python": python.names_page,
    "commands": commands.page,
    "importers": importers.page,
    "ops": ir.ops_page,
    "passes": ir.passes_page,
    "rules": ir.rules_page,
    "declarations": ir.declarations_page,
    "objects": python.objects_page,  # Last, since its examples declare a dialect, which the other pages would list.
}


def write_pages(app):
    folder = app.srcdir / "docs/reference"
    shutil.rmtree(folder, ignore_errors=True)
    for name, text in [*ir.dialect_pages(), *((name, page()) for name, page in PAGES.items())]:
        path = folder / f"{name}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n", encoding="utf-8")


def setup(app):
    app.connect("builder-inited", write_pages)
