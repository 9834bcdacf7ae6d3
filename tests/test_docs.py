"""The Python examples in the manual run, in order, page by page."""

import linecache
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def marked(page):
    needs_extra = re.search(r"^import (onnx|torch)", "".join(examples(page)), re.MULTILINE)
    return pytest.param(page, marks=[pytest.mark.tool] if needs_extra else [])


@pytest.mark.parametrize("page", [marked(page) for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for number, example in enumerate(examples(page)):
        path = f"<{page.name}, example {number + 1}>"  # Kept as a notebook keeps a cell, for `from_python` to read.
        linecache.cache[path] = (len(example), None, example.splitlines(keepends=True), path)
        exec(compile(example, path, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)[^)]*\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
