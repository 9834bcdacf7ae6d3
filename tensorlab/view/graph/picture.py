"""What a diagram contains: nodes, edges and nested clusters, with no word on how they are drawn."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from tensorlab.analysis.liveness import Status
from tensorlab.ir import Op, Value
from tensorlab.view.graph.shading import Scale
from tensorlab.view.palette import UNLABELLED, Change, Paint


@dataclass(eq=False)
class Node:
    """An op, a collapsed group, or a value that no op in the picture defines. All its strings are plain text."""

    title: str
    kind: str
    """One of `palette.KINDS`."""
    name: str = ""
    """The value that it defines, as the text calls it."""
    detail: str = ""
    change: Change | None = None
    """`None` outside a diff."""
    op: Op | None = None
    value: Value | None = None
    id: str = ""
    """Its id in the SVG."""
    group: str = ""
    """The id of the collapsed group that it stands for."""
    mix: Mapping[str, int] = field(default_factory=dict)
    """How many ops of each kind that group has."""
    is_stack: bool = False
    """Whether that group is many copies of what stands above it."""
    lines: Sequence[str] = ()
    """The ops of a collapsed block."""
    difference: str = ""
    """How that group differs from the layers beside it."""
    remark: str = ""
    """A second line of small print."""
    labels: Sequence[str] = ()
    """What `graph(labels=...)` writes on it, line by line."""
    shade: Paint | None = None
    """In a picture with a scale, the colour that it has in place of its kind's."""


@dataclass(eq=False)
class Cluster:
    """A frame around a function, a region, a block or a scope."""

    title: str = ""
    members: list[Node | Cluster] = field(default_factory=list)
    change: Change | None = None
    op: Op | None = None
    id: str = ""
    group: str = ""
    remark: str = ""
    difference: str = ""
    label: str = ""

    def nodes(self) -> list[Node]:
        """Those in nested clusters too, in program order."""
        return [node for each in self.members for node in (each.nodes() if isinstance(each, Cluster) else [each])]


@dataclass(eq=False)
class Edge:
    """An end that is a cluster lies on its border."""

    source: Node | Cluster
    target: Node | Cluster
    label: str = ""
    kind: Literal["data", "memory", "branch", "nesting", "gap", "placement"] | str = "data"
    """Or one of `palette.DEPENDENCES`."""
    change: Change | None = None
    status: Status | None = None
    """Of the use at its head, where the dialect has lifetimes."""
    is_fresh: bool = False
    """Whether its tail is the op that fills the value, which until then is not initialised."""


@dataclass(eq=False)
class Picture:
    root: Cluster = field(default_factory=Cluster)
    edges: list[Edge] = field(default_factory=list)
    note: str = ""
    """What was left out."""
    is_tree: bool = False
    """A tree grows from left to right, and keeps its children in order, so that it reads as its source does."""
    scale: Scale | None = None

    def shapes(self) -> dict[str, Node | Cluster | Edge]:
        """By their ids in the SVG."""
        found: dict[str, Node | Cluster | Edge] = {f"edge{number}": edge for number, edge in enumerate(self.edges)}
        waiting = list(self.root.members)
        for shape in waiting:
            found.update({shape.id: shape} if shape.id else {})
            waiting += shape.members if isinstance(shape, Cluster) else []
        return found

    def shade(self, numbers: Mapping[Node, float], spell: Callable[[float], str], caption: str) -> None:
        """Colours these nodes by their numbers, and the others grey. `spell` and `caption` are for the legend."""
        if numbers:
            self.scale = scale = Scale(numbers.values(), spell, caption)
            for node in self.root.nodes():
                node.shade = scale.paint(numbers[node]) if node in numbers else UNLABELLED

    def stack(self) -> None:
        """Joins parts that no edge connects, so that they stand below each other in program order."""
        nodes = self.root.nodes()
        parts = {node: [node] for node in nodes}
        for edge in self.edges:
            first, second = (
                parts[end.nodes()[0] if isinstance(end, Cluster) else end] for end in (edge.source, edge.target)
            )
            if first is not second:
                first += second
                parts.update(dict.fromkeys(second, first))
        ordered: dict[Node, list[Node]] = {}
        for node in nodes:
            if node.op:
                ordered.setdefault(parts[node][0], []).append(node)
        self.edges += [Edge(above[-1], below[0], kind="gap") for above, below in pairwise(ordered.values())]


def side_by_side(pictures: dict[str, Picture]) -> Picture:
    """One picture, with a titled box for each of these."""
    boxes: list[Node | Cluster] = [Cluster(title, picture.root.members) for title, picture in pictures.items()]
    edges = [edge for picture in pictures.values() for edge in picture.edges]
    notes = [f"{title}: {picture.note}" for title, picture in pictures.items() if picture.note]
    return Picture(Cluster(members=boxes), edges, " ".join(notes))
