"""The view of what is registered: a table of ops or of passes."""

from __future__ import annotations

import re
from itertools import groupby
from typing import Any

from tensorlab.rewrite import Catalog
from tensorlab.view import markup
from tensorlab.view.palette import RULE
from tensorlab.view.reports.base import View, view_of


@view_of.register(Catalog)
class CatalogView(View):
    def __init__(self, catalog: Catalog[Any]) -> None:
        self.title = catalog.title
        self.summaries = {name: " ".join(entry.doc.partition("\n\n")[0].split()) for name, entry in catalog.items()}

    def text(self) -> str:
        width = max(map(len, self.summaries), default=0)
        return "\n".join(f"{name:{width}}  {summary}".rstrip() for name, summary in self.summaries.items())

    def html(self) -> str:
        """Names with a prefix, as ops have their dialect, are folded away under it."""
        html = markup.heading(f"{len(self.summaries):,} {self.title}")
        for prefix, group in groupby(self.summaries, lambda name: name.partition(".")[0] if "." in name else ""):
            rows = list(map(self._row, group))
            summary = f"{markup.span(markup.MONOSPACE, prefix)} {markup.muted(str(len(rows)))}"
            html += markup.details(summary, "".join(rows)) if prefix else "".join(rows)
        return html

    def _row(self, name: str) -> str:
        return markup.div(
            f"display:flex;align-items:baseline;padding:2px 0;border-top:1px solid {RULE}",
            markup.div(f"{markup.MONOSPACE};width:260px;flex-shrink:0", markup.escape(name)),
            markup.div("flex:1", _with_code(self.summaries[name])),
        )


def _with_code(text: str) -> str:
    """A docstring has code between backticks."""
    pieces = enumerate(re.split("`([^`]+)`", text))
    return "".join(markup.span(markup.MONOSPACE, piece) if at % 2 else markup.escape(piece) for at, piece in pieces)
