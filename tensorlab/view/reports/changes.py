"""The views of a change: a diff of two modules, and a single rewrite."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from tensorlab.analysis.diff import Diff
from tensorlab.ir import Error, Module, all_ops, counted
from tensorlab.ir.implied import without_implied
from tensorlab.rewrite import Rewrite
from tensorlab.view import markup
from tensorlab.view.graph.dataflow import Dataflow
from tensorlab.view.graph.diagram import Graph, lay_out
from tensorlab.view.graph.drawing import excerpt
from tensorlab.view.graph.picture import Picture, side_by_side
from tensorlab.view.palette import CHANGES, SIGNS, Change
from tensorlab.view.reports.base import View, view_of
from tensorlab.view.reports.comparison import Comparison, Original, complete_names, facing, with_constants
from tensorlab.view.reports.constants import Constants
from tensorlab.view.reports.edit_maps import EditMap
from tensorlab.view.reports.edits import Edit
from tensorlab.view.reports.figures import side_by_side_html
from tensorlab.view.reports.texts import excerpt_html, excerpt_text
from tensorlab.view.text.listing import Listing, shortened

_OPS_ABOVE_TEXT = 18
_OPS_ALONE = 100
_TEXT_SIZE = 300_000
_HEIGHT = 600


@view_of.register(Diff)
class DiffView(View):
    def __init__(self, diff: Diff, original: Original | None = None) -> None:
        self.diff, self._original = diff, original

    @cached_property
    def comparison(self) -> Comparison:
        return Comparison(self.diff, self._original)

    @cached_property
    def _map(self) -> EditMap | None:
        return EditMap(self.comparison) if self.comparison.is_large else None

    @cached_property
    def graphs(self) -> list[Graph]:
        """Those of `sides`: before, after, and the map if there is one."""
        if not self.diff:
            return []
        if not self._map:
            return [*map(Graph, self.comparison.pictures(_OPS_ABOVE_TEXT))]
        return [*map(Graph, (*self.comparison.pictures_of(self._map.example, _OPS_ABOVE_TEXT), self._map.picture()))]

    def picture(self) -> Picture:
        return self._map.picture() if self._map else _joined(self.comparison.pictures(_OPS_ALONE))

    def text(self) -> str:
        if not self.diff:
            return "No change."
        summary = f"{counted(len(self.diff.removed), 'op')} removed, {len(self.diff.added):,} added"
        groups = [self._map.text()] if self._map else []
        return "\n".join([summary, *groups, excerpt_text(self.comparison.excerpt())])

    def html(self) -> str:
        if not self.diff:
            return markup.heading("No change", markup.muted("The programs differ at most in names and locations."))
        sizes = size_change(size_of(self.diff.before), size_of(self.diff.after))
        return markup.heading("Diff", markup.muted(sizes)) + self.sides()

    def sides(self, text_size: int = _TEXT_SIZE) -> str:
        """Before and after, as graphs and then as text. A large diff has a map, and graphs of only one edit."""
        captions = _captions(len(self.diff.removed), len(self.diff.added))
        if self._map:
            lay_out_together([self])
            *example, overview = self.graphs
            top = self._map.html(overview, side_by_side_html(example, _captions(0, 0), _HEIGHT))
            top += markup.halves(*captions, "text-align:center")
        else:
            top = side_by_side_html(self.graphs, captions, _HEIGHT)
        return top + excerpt_html(self.comparison.excerpt(), self.comparison.rows, text_size, _HEIGHT)


@view_of.register(Rewrite)
class RewriteView(View):
    """A rewrite knows its ops, but not the module around them."""

    def __init__(self, rewrite: Rewrite) -> None:
        self.rewrite = rewrite
        self.before = Listing(rewrite.removed[::-1])  # What fed the root comes before it.
        self.after = Listing(rewrite.added, complete_names(dict(self.before.names), rewrite.added, self.before))
        edit = Edit(all_ops(self.before.ops), all_ops(self.after.ops))
        self.constants = Constants([edit])
        self.rows = with_constants(facing(self.before.lines, self.after.lines), self.constants, self.after)

    def _pictures(self, most: int) -> tuple[Picture, Picture]:
        removed = Dataflow(self.before, self.before.heads, "removed")
        added = Dataflow(self.after, self.after.heads, "added")
        return self.constants.write_on(excerpt(removed, removed.ops[:most]), excerpt(added, added.ops[:most]))

    @cached_property
    def graphs(self) -> list[Graph]:
        return [*map(Graph, self._pictures(_OPS_ABOVE_TEXT))]

    def picture(self) -> Picture:
        return _joined(self._pictures(_OPS_ALONE))

    def text(self) -> str:
        return f"{self.rewrite.rule}\n{excerpt_text(self.rows)}"

    def html(self) -> str:
        return (
            markup.heading("Rewrite", markup.span(markup.MONOSPACE, shortened(self.rewrite.rule, 200))) + self.sides()
        )

    def sides(self, text_size: int = _TEXT_SIZE) -> str:
        captions = _captions(
            *(len(without_implied(all_ops(ops))) for ops in (self.rewrite.removed, self.rewrite.added))
        )
        graphs = side_by_side_html(self.graphs, captions, _HEIGHT)
        return graphs + excerpt_html(self.rows, self.rows, text_size, _HEIGHT)


def lay_out_together(views: Iterable[View]) -> None:
    """Only saves time. If Graphviz fails, each view tries again, and shows the error in place of its own pictures."""
    graphs = [graph for view in views if isinstance(view, DiffView | RewriteView) for graph in view.graphs]
    with suppress(Error):
        lay_out(graphs)


def size_of(module: Module) -> int:
    return len(without_implied(module.walk()))


def size_change(before: int, after: int) -> str:
    return f"{before:,} → {counted(after, 'op')}"


def _joined(pictures: tuple[Picture, Picture]) -> Picture:
    return side_by_side(dict(zip(("before", "after"), pictures, strict=True)))


def _captions(removed: int, added: int) -> tuple[str, str]:
    def caption(title: str, number: int, change: Change) -> str:
        tally = markup.span(f"color:{CHANGES[change].line}", f"{SIGNS[change]} {number:,} {change}")
        return markup.heading(title, tally if number else "")

    return caption("Before", removed, "removed"), caption("After", added, "added")
