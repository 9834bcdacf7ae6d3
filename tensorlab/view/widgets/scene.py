"""One picture of an outline, and where in it each op is to be found."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property

from tensorlab.ir import Op, Value
from tensorlab.view.graph.diagram import Graph
from tensorlab.view.graph.outline import Outline
from tensorlab.view.graph.picture import Cluster, Edge, Node
from tensorlab.view.palette import KINDS
from tensorlab.view.text.listing import shortened
from tensorlab.view.widgets.inspection import range_of
from tensorlab.view.widgets.values import Summary


class Scene:
    """A *part* is the id, in the SVG, of a node, a frame or an edge."""

    def __init__(self, outline: Outline, expanded: frozenset[str], values: Mapping[Value, Summary]) -> None:
        self.outline, self.picture = outline, outline.picture(expanded)
        self.shapes = self.picture.shapes()
        self.nodes = self.picture.root.nodes()
        self.expanded = frozenset(part for part in expanded if isinstance(self.shapes.get(part), Cluster))
        """The groups for which there was room."""
        for node in self.nodes:
            value = node.op.results[0] if node.op and len(node.op.results) == 1 else node.value
            if value and value in values and not node.group:
                node.detail = "  ·  ".join(filter(None, [shortened(node.detail, 24), _remark(values[value])]))

    @cached_property
    def svg(self) -> str:
        return Graph(self.picture).svg

    def part_of(self, thing: Op | Value, op: Op) -> str | None:
        """The thing's own node, or else the box that hides `op`, which is the thing or the op that has it."""
        if (part := self.outline.id_of(thing)) in self.shapes:
            return part
        boxes = (part for part in self.outline.groups_around(op) if isinstance(self.shapes.get(part), Node))
        return next(boxes, None)

    def parts_with(self, things: Iterable[Op | Value]) -> list[str]:
        """The nodes of these ops and arguments, and the boxes that hide any of the ops."""
        wanted, groups = set(things), self.outline.groups
        return [n.id for n in self.nodes if not wanted.isdisjoint(groups[n.group].ops if n.group else [n.op, n.value])]

    def edges_at(self, part: str | None) -> list[str]:
        edges = ((id, shape) for id, shape in self.shapes.items() if isinstance(shape, Edge))
        return [id for id, edge in edges if part in (edge.source.id, edge.target.id)]

    def path_to(self, op: Op) -> list[dict[str, str]]:
        """The open frames around an op, outermost first."""
        around = self.outline.groups_around(op) & self.expanded
        groups = (group for part, group in self.outline.groups.items() if part in around)
        return [{"part": group.id, "text": shortened(group.title, 24)} for group in groups]

    def legend(self) -> list[dict[str, str]]:
        """Shades take the place of the kinds' colours."""
        if scale := self.picture.scale:
            return [{"kind": text, **paint._asdict()} for text, paint in scale.steps()]
        kinds = {kind for node in self.nodes for kind in (node.mix or [node.kind])} - {"value"}
        return [{"kind": kind, **paint._asdict()} for kind, paint in KINDS.items() if kind in kinds]


def _remark(summary: Summary) -> str:
    """The one thing most worth knowing about a value."""
    if summary.nans:
        return f"{summary.nans:,} NaN"
    return f"{summary.infinities:,} inf" if summary.infinities else f"[{range_of(summary)}]" if summary.finite else ""
