"""A map: a large program's layers, functions or loops as small boxes, each shaded by a number."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from tensorlab.ir import Op, counted
from tensorlab.ir.uses import is_private
from tensorlab.view import markup
from tensorlab.view.graph.diagram import Graph
from tensorlab.view.graph.groups import first_op
from tensorlab.view.graph.legend import legend_html
from tensorlab.view.graph.outline import Outline
from tensorlab.view.graph.picture import Cluster, Edge, Node, Picture
from tensorlab.view.palette import UNLABELLED
from tensorlab.view.reports.figures import figures
from tensorlab.view.text.listing import Listing

LARGE = 60
"""A program with more ops than this has a map."""

_HEIGHT = 720
_PER_ROW = 3


@dataclass(frozen=True)
class Measure:
    """The number for the ops of a box. It need not be a sum, which is all that labels could give."""

    of: Callable[[Sequence[Op]], float | None]
    spell: Callable[[float], str]
    caption: str


class Map:
    """No layers are stacked, since each has its own number. Arguments and types are left out, to fit a screen."""

    def __init__(self, listing: Listing) -> None:
        self.outline = Outline(listing, whole_up_to=0, stacks=False)
        self._expanded = self.outline.opening()

    def ops_of(self, node: Node) -> Sequence[Op]:
        return self.outline.groups[node.group].ops if node.group else [node.op] if node.op else []

    def picture(self, measure: Measure) -> Picture:
        picture = self.outline.picture(self._expanded)
        numbers = {node: measure.of(self.ops_of(node)) for node in picture.root.nodes() if not node.value}
        self._keep(picture.root, {node for node in numbers if numbers[node] is not None or not self._is_helper(node)})
        kept = {*picture.root.nodes(), *picture.shapes().values()}
        picture.edges = [edge for edge in picture.edges if edge.source in kept and edge.target in kept]
        for edge in picture.edges:
            edge.label, edge.status, edge.is_fresh = "", None, False
        picture.shade({node: number for node, number in numbers.items() if number}, measure.spell, measure.caption)
        for node, number in numbers.items():
            node.shade, node.lines, node.difference = node.shade or UNLABELLED, (), ""
            node.labels = [] if number is None else [measure.spell(number)]
            node.detail = counted(len(self.ops_of(node)), "op") if node.group else node.detail
        helpers = [each for each in picture.root.members if isinstance(each, Node) and self._is_helper(each)]
        for last in [node for node in picture.root.nodes() if node not in helpers][-1:]:  # Beside, they take room.
            picture.edges += [Edge(last, helper, kind="placement") for helper in helpers]
        picture.edges += _in_rows(picture.root, {edge.target for edge in picture.edges})
        picture.note = ""
        return picture

    def _is_helper(self, node: Node) -> bool:
        group = self.outline.groups.get(node.group)
        return group is not None and is_private(first_op(group))

    def _keep(self, frame: Cluster, nodes: set[Node]) -> None:
        for member in frame.members:
            if isinstance(member, Cluster):
                self._keep(member, nodes)
        frame.members = [
            each for each in frame.members if (each.members if isinstance(each, Cluster) else each in nodes)
        ]


def _in_rows(frame: Cluster, led_to: set[Node | Cluster]) -> Iterator[Edge]:
    """Parts that nothing leads to, as to functions, would all stand in one row, far wider than a screen."""
    parts = [each.nodes() if isinstance(each, Cluster) else [each] for each in frame.members if each not in led_to]
    parts = [nodes for nodes in parts if nodes[0] not in led_to]
    for above, below in zip(parts, parts[_PER_ROW:], strict=False):
        yield Edge(above[-1], below[0], kind="placement")
    for member in frame.members:
        if isinstance(member, Cluster):
            yield from _in_rows(member, led_to)


def map_html(graph: Graph, top: str, rest: str) -> str:
    """The map, and beside it if there is room: some words, the legend and the details."""
    left = markup.div("max-width:100%;margin:0 20px 8px 0", figures([graph], _HEIGHT)[0].html)
    right = markup.div("flex:1;min-width:340px", top, legend_html(graph.picture), markup.div("margin-top:12px", rest))
    return markup.div("display:flex;flex-wrap:wrap;align-items:flex-start;margin-bottom:6px", left, right)
