"""The view of a piece of IR: its diagram beside its text."""

from __future__ import annotations

from collections import Counter

from tensorlab.ir import Module, Op, Value, counted
from tensorlab.syntax import to_text
from tensorlab.view import markup
from tensorlab.view.dataflow import short_type
from tensorlab.view.graph import Graph
from tensorlab.view.listing import Line, Listing, Program, outermost, shortened
from tensorlab.view.outline import Outline
from tensorlab.view.palette import KINDS, kind_of
from tensorlab.view.picture import Cluster, Node, Picture
from tensorlab.view.texts import listing_html, listing_text

_OPS_BESIDE_TEXT = 48
_OPS_ALONE = 120
_TEXT_SIZE = 300_000
_HEIGHT = 620


class ProgramView:
    """With `only`, which is `"graph"` or `"text"`, it shows that part alone, and more of it."""

    def __init__(self, program: Program, only: str | None = None) -> None:
        self.program, self.only = program, only
        self.listing = Listing(outermost(program))
        self.lines = self.listing.lines
        if not isinstance(program, Module | Op):
            self.lines = [Line(text, None) for text in to_text(program, brief=True).split("\n")]
        self.ops = [] if isinstance(program, Value) else list(program.walk())

    def picture(self, most: int = _OPS_ALONE) -> Picture:
        if isinstance(self.program, Value):
            name = shortened(self.lines[0].text.partition(":")[0], 40)
            return Picture(Cluster(members=[Node(name, "value", detail=short_type(self.program.type))]))
        outline = Outline(self.listing, most)
        return outline.picture(outline.opening())

    def text(self) -> str:
        return listing_text(self.lines)

    def html(self) -> str:
        heading = markup.heading(self._title(), markup.muted(counted(len(self.ops), "op")) if self.ops else "")
        if self.only == "text":
            return heading + listing_html(self.lines, 2 * _TEXT_SIZE, _HEIGHT)
        if self.only == "graph":
            return heading + Graph(self.picture()).html(900) + self._legend()
        graph = Graph(self.picture(_OPS_BESIDE_TEXT)).html(_HEIGHT)
        return heading + markup.beside(graph, listing_html(self.lines, _TEXT_SIZE, _HEIGHT)) + self._legend()

    def _title(self) -> str:
        title = self.program.name if isinstance(self.program, Op) else type(self.program).__name__
        symbol = next((op.symbol for op in self.listing.ops), None)
        return shortened(f"{title} @{symbol}" if symbol else title, 100)

    def _legend(self) -> str:
        """What the colours mean, and how many ops of each kind there are, drawn or not."""
        counts = Counter(map(kind_of, self.ops))
        entries = [
            f'<span style="margin-right:14px;white-space:nowrap"><span style="display:inline-block;width:10px;'
            f'height:10px;border-radius:3px;background-color:{paint.fill};border:1px solid {paint.line}"></span> '
            f"{kind} {markup.muted(f'{counts[kind]:,}')}</span> "
            for kind, paint in KINDS.items()
            if counts[kind]
        ]
        return markup.div("font-size:12px;margin-top:6px", *entries)
