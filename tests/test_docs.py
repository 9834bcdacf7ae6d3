"""The examples in the manual run as the cells of a notebook do, in order, page by page."""

import re

import pytest
from support.manual import PAGES, ROOT, examples


def marked(page):
    sources = "\n".join(example.source for example in examples(page))
    needs_extra = re.search(r"^import (onnx|torch)", sources, re.MULTILINE)
    return pytest.param(page, marks=[pytest.mark.tool] if needs_extra else [])


@pytest.mark.parametrize("page", [marked(page) for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, shell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for example in examples(page):
        shell.run_cell(example.source, store_history=True).raise_error()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)[^)]*\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_each_picture_is_of_an_example():
    """So `make pictures` can take it again. The README's first is of the tour."""
    shown = {example.picture for page in PAGES for example in examples(page) if example.picture}
    assert {*(ROOT / "docs/pictures").glob("*.png")} == shown | {ROOT / "docs/pictures/cell.png"}
