"""The examples of the manual, which the tests run and `docs/pictures/make.py` takes pictures of."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "benchmarks/README.md",
    *sorted((ROOT / "docs").glob("*.md")),
]

_EXAMPLE = re.compile(r"^```i?python\n(.*?)\n```\n(?:\s*!\[[^\n]*\]\(([^)]+)\))?", re.MULTILINE | re.DOTALL)


class Example(NamedTuple):
    source: str
    picture: Path | None
    """The picture that comes straight after it, which is of its output."""


def examples(page):
    found = _EXAMPLE.findall(page.read_text(encoding="utf-8"))
    return [Example(source, page.parent / picture if picture else None) for source, picture in found]
