"""The view of a piece of IR: its diagram beside its text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from tensorlab.analysis.memory_plan import MemoryPlan, planned_functions
from tensorlab.ir import Error, Module, Op, Value, counted
from tensorlab.ir.implied import without_implied
from tensorlab.syntax import to_text
from tensorlab.view import markup
from tensorlab.view.graph.calls import call_graph
from tensorlab.view.graph.dataflow import short_type
from tensorlab.view.graph.diagram import Graph
from tensorlab.view.graph.labels import Labels
from tensorlab.view.graph.legend import legend_html
from tensorlab.view.graph.outline import Outline
from tensorlab.view.graph.picture import Cluster, Node, Picture
from tensorlab.view.palette import kind_of
from tensorlab.view.reports.base import View, view_of
from tensorlab.view.reports.memory_plans import MemoryPlanView
from tensorlab.view.reports.texts import listing_html, listing_text
from tensorlab.view.text.listing import Line, Listing, Program, outermost, shortened

_OPS_BESIDE_TEXT = 48
_OPS_ALONE = 120
_MAPS = 3
_TEXT_SIZE = 300_000
_OPS_IN_HEIGHT = 16
_HEIGHT, _HEIGHT_OF_LARGE, _HEIGHT_ALONE = 620, 820, 1000
_KINDS = ("dataflow", "blocks", "calls")


@view_of.register(Program)
class ProgramView(View):
    """With `only`, which is `"graph"` or `"text"`, it shows that part alone, and more of it."""

    options = ("kind", "expand", "labels", "combine")

    def __init__(self, program: Program, only: str | None = None, labels: Labels | None = None) -> None:
        self.program, self.only, self.labels = program, only, labels
        self.listing = Listing(outermost(program))
        self.lines = self.listing.lines
        if not isinstance(program, Module | Op):
            self.lines = [Line(text, None) for text in to_text(program, brief=True).split("\n")]
        self.ops = [] if isinstance(program, Value) else without_implied(program.walk())

    def picture(
        self, kind: str = "dataflow", expand: str | Iterable[str] = (), labels: object = None, combine: str = "sum"
    ) -> Picture:
        if kind not in _KINDS:
            raise Error(f"a graph's kind is 'dataflow', 'blocks' or 'calls', not {kind!r}.")
        names = list(expand) if isinstance(expand, Iterable) and not isinstance(expand, str) else [expand]
        if not all(isinstance(name, str) for name in names):
            raise Error(f"expand takes the name of a function, a block or a scope, or several, not {expand!r}.")
        if kind == "calls" and names:
            raise Error("a call graph has nothing to expand.")
        if kind == "calls" and labels is None:
            return call_graph(self.listing.ops)
        if isinstance(self.program, Value) and labels is not None:
            raise Error("a value's graph takes no labels. Give them to the graph of its function.")
        outline = Outline(self.listing, _OPS_ALONE, self.labels if labels is None else Labels(labels, combine))
        if overlay := outline.overlay:
            # A part of a module may be given the labels of the whole.
            if isinstance(self.program, Module) or len(overlay.strangers) == len(overlay.labels.given):
                overlay.require_no_strangers()
            if kind == "calls":
                picture = call_graph(self.listing.ops)
                overlay.write_on(picture, outline.groups)
                return picture
        expanded = outline.control_flow() if kind == "blocks" else outline.opening()
        return self._picture(outline, expanded.union(*(outline.groups_named(str(name)) for name in names)))

    def _picture(self, outline: Outline, expanded: frozenset[str]) -> Picture:
        if isinstance(self.program, Value):
            name = shortened(self.lines[0].text.partition(":")[0], 40)
            return Picture(Cluster(members=[Node(name, "value", detail=short_type(self.program.type))]))
        return outline.picture(expanded)

    def text(self) -> str:
        return listing_text(self.lines)

    def html(self) -> str:
        planned = planned_functions([*self.listing.ops, *self.ops]) if not self.only else []
        return self._program() + "".join(MemoryPlanView(MemoryPlan(each)).html() for each in planned[:_MAPS])

    def _program(self) -> str:
        heading = markup.heading(self._title(), markup.muted(counted(len(self.ops), "op")) if self.ops else "")
        if self.only == "text":
            return heading + listing_html(self.lines, 2 * _TEXT_SIZE, _HEIGHT)
        outline = Outline(self.listing, _OPS_ALONE if self.only else _OPS_BESIDE_TEXT, self.labels)
        picture = self._picture(outline, outline.opening())
        legend = legend_html(picture, Counter(map(kind_of, self.ops))) + markup.note(_advice(outline, picture))
        if self.only == "graph":
            return heading + Graph(picture).html(_HEIGHT_ALONE) + legend
        height = _HEIGHT if len(outline.flow.ops) <= _OPS_IN_HEIGHT else _HEIGHT_OF_LARGE
        return (
            heading + markup.beside(Graph(picture).html(height), listing_html(self.lines, _TEXT_SIZE, height)) + legend
        )

    def _title(self) -> str:
        title = self.program.name if isinstance(self.program, Op) else type(self.program).__name__
        symbol = next((op.symbol for op in self.listing.ops), None)
        return shortened(f"{title} @{symbol}" if symbol else title, 100)


def _advice(outline: Outline, picture: Picture) -> str:
    boxes = [outline.groups[node.group] for node in picture.root.nodes() if node.group and not node.lines]
    scopes = [group for group in boxes if group.kind == "scope"]
    if not scopes:
        return ".widget() opens any box." if boxes else ""
    largest = max(scopes, key=lambda group: len(group.ops))
    return f".graph(expand={shortened(largest.title, 60)!r}) opens that box, and .widget() opens any."
