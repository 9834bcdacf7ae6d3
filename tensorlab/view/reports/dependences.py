"""The view of a function's dependences: a table, a graph of its statements, and an iteration space."""

from __future__ import annotations

from collections import defaultdict
from itertools import pairwise

from tensorlab.ir import counted
from tensorlab.loops import Body, If, Loop, Statement, heading
from tensorlab.loops.polyhedral import Dependence
from tensorlab.loops.polyhedral.report import DependenceReport
from tensorlab.view import markup
from tensorlab.view.graph.diagram import Graph
from tensorlab.view.graph.picture import Cluster, Edge, Node, Picture
from tensorlab.view.palette import DEPENDENCES
from tensorlab.view.reports.base import View, view_of
from tensorlab.view.reports.iteration_spaces import IterationSpaceView
from tensorlab.view.reports.places import some
from tensorlab.view.text.listing import shortened

_MOST_ROWS, _MOST_EDGES, _MOST_NAMES, _WIDEST = 40, 120, 13, 52
_COLUMNS = ("kind", "from", "to", "carried by", "distance")


@view_of.register(DependenceReport)
class DependencesView(View):
    def __init__(self, report: DependenceReport) -> None:
        self.report = report
        self.involved = {access.statement for each in report for access in (each.source, each.target)}

    def picture(self) -> Picture:
        """An edge for each pair of statements and each kind. What a statement has on itself is written under it."""
        nodes: dict[Statement, Node] = {}
        root = Cluster(members=self._members(self.report.body, nodes))
        groups: dict[tuple[Statement, Statement, str], list[Dependence]] = defaultdict(list)
        for each in self.report:
            groups[each.source.statement, each.target.statement, _kind(each)].append(each)
        edges = []
        for (source, target, kind), group in groups.items():
            carriers = some((str(each.carrier.label) for each in group if each.carrier), _MOST_NAMES)
            label = some((str(each.buffer) for each in group), _MOST_NAMES) + (carriers and f" by {carriers}")
            if source is target:
                nodes[source].detail = f"{nodes[source].detail}  ↻ {kind}: {label}".strip()
            else:
                edges.append(Edge(nodes[source], nodes[target], shortened(label, _WIDEST), kind))
        note = f"{counted(len(edges) - _MOST_EDGES, 'edge')} not drawn." if edges[_MOST_EDGES:] else ""
        order = [Edge(above, below, kind="placement") for above, below in pairwise(nodes.values())]
        return Picture(root, edges[:_MOST_EDGES] + order, note)

    def _members(self, body: Body, nodes: dict[Statement, Node]) -> list[Node | Cluster]:
        """A loop or a branch is a frame, and also a node if its bounds or its condition take part in a dependence."""
        members: list[Node | Cluster] = []
        for statement in body:
            title = shortened(heading(statement), _WIDEST)
            if statement in self.involved:
                members.append(nodes.setdefault(statement, Node(f"{statement.label}: {title}", "value")))
            for side, inner in enumerate(statement.bodies):
                if inside := self._members(inner, nodes):
                    members.append(Cluster("else" if side and isinstance(statement, If) else title, inside))
        return members

    def _cells(self, each: Dependence) -> list[str]:
        ends = [f"{end.statement.label} {shortened(str(end), _WIDEST)}" for end in (each.source, each.target)]
        return [_kind(each), *ends, str(each.carrier.label) if each.carrier else "", _distance(each)]

    def _summary(self) -> str:
        report = self.report
        held = {each.carrier for each in report if not each.commutes}
        summed = {each.carrier for each in report} - held
        groups = {
            "Loops that must run in order": [label for label, loop in report.loops.items() if loop in held],
            "Loops that carry only reductions": [label for label, loop in report.loops.items() if loop in summed],
            "Loops that carry nothing": [label for label, loop in report.loops.items() if loop not in held | summed],
        }
        return " ".join(f"{title}: {some(labels, _MOST_NAMES)}." for title, labels in groups.items() if labels)

    def _rest(self) -> str:
        return f"And {len(self.report) - _MOST_ROWS} more." if len(self.report) > _MOST_ROWS else ""

    def text(self) -> str:
        lines = [f"@{self.report.name} has {counted(len(self.report), 'dependence')}. {self._summary()}"]
        for kind, source, target, carrier, distance in map(self._cells, self.report[:_MOST_ROWS]):
            lines.append(f"{kind}: {source} -> {target}" + (carrier and f", carried by {carrier} at {distance}"))
        return "\n".join(line.strip() for line in [*lines, self._rest()] if line)

    def html(self) -> str:
        report = self.report
        title = markup.heading(f"Dependences of @{report.name}", markup.muted(self._summary()))
        if not report:
            return title + markup.note("There are none.")
        rows = [
            [markup.span(f"color:{DEPENDENCES[kind].line}", kind), *map(markup.escape, cells)]
            for kind, *cells in map(self._cells, report[:_MOST_ROWS])
        ]
        pictures = [Graph(self.picture()).html(height=600)] if len(self.involved) > 1 else []
        if any(isinstance(each.carrier, Loop) for each in report):
            pictures.append(IterationSpaceView(report.space()).figure())
        boxes = [markup.div("margin:0 24px 8px 0;max-width:100%", each) for each in pictures]
        table = markup.table([list(map(markup.muted, _COLUMNS)), *rows])
        caption = "A distance counts iterations of the loops around both ends: + is some positive number, and * any."
        return (
            title
            + markup.div("display:flex;flex-wrap:wrap;align-items:flex-start", *boxes)
            + markup.scrolling(table, 260)
            + markup.note(f"{self._rest()} {caption}".strip())
        )


def _kind(dependence: Dependence) -> str:
    return "reduction" if dependence.commutes else dependence.kind


def _distance(dependence: Dependence) -> str:
    if dependence.carrier is None:
        return ""
    steps = []
    for loop in dependence.source.site.common_loops(dependence.target.site):
        distance = dependence.distance(loop) if isinstance(loop, Loop) else None
        steps.append(str(distance) if distance is not None else "+" if loop is dependence.carrier else "*")
    return f"({', '.join(steps)})"
