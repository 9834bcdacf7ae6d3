"""Writing a picture in Graphviz's language."""

from __future__ import annotations

import html
import math
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

from tensorlab.view.graph.legend import legend_rows
from tensorlab.view.graph.picture import Cluster, Edge, Node, Picture
from tensorlab.view.palette import BOX, CHANGES, DEPENDENCES, FAINT_INK, INK, KINDS, MUTED, ODD, SIGNS

_FONT = {"fontname": "Arial,Helvetica,sans-serif"}
_GRAPH = {"bgcolor": "transparent", "compound": "true", "newrank": "true", "nodesep": "0.2", "ranksep": "0.16"}
_NODE = {"shape": "box", "fontsize": "11", "fontcolor": INK, "height": "0.28", "width": "0.4", "margin": "0.11,0.05"}
_EDGE = {"color": MUTED, "fontcolor": MUTED, "fontsize": "9", "arrowsize": "0.55"}
_EDGE_KINDS: dict[str, dict[str, str]] = {
    "data": {},
    "branch": {"penwidth": "1.6", "color": KINDS["control"].line},
    "memory": {"style": "dashed", "color": KINDS["memory"].line, "penwidth": "1.3"},
    "placement": {"style": "invis"},
    "nesting": {"style": "dotted", "arrowhead": "none"},
    "gap": {"style": "dotted", "arrowhead": "none", "minlen": "2"},
    **{
        kind: {"color": paint.line, "fontcolor": paint.line, "fontsize": "10", "penwidth": "1.3"}
        for kind, paint in DEPENDENCES.items()
    },
}
_ODD_BORDER = {"color": ODD.line, "penwidth": "2"}
_TREE = {"rankdir": "LR", "ordering": "out", "nodesep": "0.07", "ranksep": "0.22"}
_HURRIED = {"nslimit": "1", "nslimit1": "1", "mclimit": "0.1", "splines": "line"}
_HURRY_ABOVE_EDGES = 500
_STRIP_WIDTH = 84
_NOTE_WIDTH = 50
_INLINE_WIDTH = 16
_CHAIN_SHARE = 0.75
_BARE = re.compile(r"<.*>|[a-z]\w*|[\d.]+", re.IGNORECASE)
_PLAIN_TABLE = 'border="0" cellspacing="0" cellpadding="0"'


def to_dot(picture: Picture, standalone: bool = False) -> str:
    """A standalone diagram has its legend and its note in it."""
    graph, edges = _FONT | _GRAPH | {"fontcolor": MUTED, "fontsize": "11", "pad": "0.05"}, _FONT | _EDGE
    if standalone:
        graph.update(label=_caption(picture), fontsize="9", pad="0.15")
    if is_column := bool(picture.edges) and _is_one_column(picture):
        graph.update(ranksep="0.23")
    if picture.is_tree:
        graph.update(_TREE)
        edges.update(arrowhead="none", tailport="e", headport="w")
    if len(picture.edges) > _HURRY_ABOVE_EDGES:
        graph.update(_HURRIED)
    numbers: dict[Node | Cluster, int] = {}
    lines = [_line("graph", graph), _line("node", _FONT | _NODE), _line("edge", edges)]
    lines += _members(picture.root, numbers)
    for left, right in _paired_arguments(picture):
        lines += _braced("", ["graph [rank=same]", f"n{numbers[left]} -> n{numbers[right]} [style=invis]"])
    main_line = _main_line(picture)
    for number, edge in enumerate(picture.edges):
        lines += _edge(edge, f"edge{number}", numbers, edge in main_line, is_column)
    return "\n".join(_braced("digraph program ", lines)) + "\n"


def _braced(head: str, lines: Iterable[str]) -> list[str]:
    return [head + "{", *(f"\t{line}" for line in lines), "}"]


def _line(subject: str, attributes: Mapping[str, str]) -> str:
    """A program's own text is only ever inside an HTML-like label, which `_text` has escaped."""
    spelled = (f"{key}={value}" if _BARE.fullmatch(value) else f'{key}="{value}"' for key, value in attributes.items())
    return f"{subject} [{' '.join(spelled)}]"


def _paired_arguments(picture: Picture) -> list[tuple[Node, Node]]:
    """Arguments that Graphviz would mirror. They share a frame and their one user, so ordering them costs nothing."""
    frames = [shape for shape in picture.shapes().values() if isinstance(shape, Cluster)]
    homes = {member: frame for frame in frames for member in frame.members}
    edges = [edge for edge in picture.edges if edge.kind == "data"]
    uses = Counter(edge.source for edge in edges)
    rows: dict[tuple[Node | Cluster, Cluster], list[Node]] = {}
    for edge in edges:
        if isinstance(source := edge.source, Node) and source.value and source in homes and uses[source] == 1:
            rows.setdefault((edge.target, homes[source]), []).append(source)
    return [pair for row in rows.values() for pair in pairwise(row)]


def _main_line(picture: Picture) -> set[Edge]:
    """The edges that run straight down a picture that is mostly a chain of collapsed groups. Shortcuts bend around."""
    nodes, edges = picture.root.nodes(), [edge for edge in picture.edges if edge.kind == "data"]
    neighbours = set(pairwise(nodes))
    line = {edge for edge in edges if (edge.source, edge.target) in neighbours}
    return line if any(node.mix for node in nodes) and len(line) >= _CHAIN_SHARE * len(edges) else set()


def _is_one_column(picture: Picture) -> bool:
    """Whether it is one chain of collapsed groups, with no other edge and no border where the labels will go.

    These labels are placed by hand: Graphviz would give each a row of its own, and make the picture a fifth taller.
    """
    joins = {(edge.source, edge.target) for edge in picture.edges}
    frames = [picture.root, *(shape for shape in picture.shapes().values() if isinstance(shape, Cluster))]
    return all(edge.kind == "data" for edge in picture.edges) and any(
        joins == set(pairwise(frame.members))
        and all(isinstance(each, Node) for each in frame.members)
        and any(node.mix for node in frame.nodes())
        for frame in frames
    )


def _caption(picture: Picture) -> str:
    rows = legend_rows(picture)
    notes = [picture.scale.caption if picture.scale else "", picture.note]
    lines = [line for note in notes for line in textwrap.wrap(note, _NOTE_WIDTH)]
    rows += [f'<td colspan="6" align="left">{_text(line)}</td>' for line in lines]
    table = "".join(f"<tr>{row}</tr>" for row in rows)
    return table and f'<<table border="0" cellspacing="3" cellpadding="0">{table}</table>>'


def _text(text: str) -> str:
    """Inside an HTML-like label. Graphviz expands `\\N` even there, and XML has no place for control characters."""
    printable = "".join(character if character.isprintable() else "\ufffd" for character in text)
    return html.escape(printable, quote=False).replace("\\", "\\\\").replace("]", "&#93;")


def _small(text: str) -> str:
    return f'<font point-size="9" color="{FAINT_INK}">{_text(text)}</font>'


def _members(cluster: Cluster, numbers: dict[Node | Cluster, int]) -> Iterator[str]:
    for member in cluster.members:
        numbers[member] = number = len(numbers)
        if isinstance(member, Node):
            attributes = _box_attributes(member) if member.mix else _node_attributes(member)
            yield _line(f"n{number}", attributes | {"id": member.id or f"n{number}"})
        else:
            own = _line("graph", _cluster_attributes(member) | {"id": member.id or f"cluster{number}"})
            yield from _braced(f"subgraph cluster{number} ", [own, *_members(member, numbers)])


def _cluster_attributes(cluster: Cluster) -> dict[str, str]:
    changed = cluster.change if cluster.change != "kept" else None
    title = f"{SIGNS[changed]} {cluster.title}" if changed and cluster.title else cluster.title
    odd = cluster.difference and f'<font color="{ODD.line}">differs: {_text(cluster.difference)}</font>'
    parts = [f"<b>{_text(title)}</b>" if title.strip() else "", _text(cluster.remark), _text(cluster.label)]
    lines = ["&#160;&#160;&#160;".join(filter(None, parts)), odd]
    label = "".join(f'{line}<br align="left"/>' for line in lines if line) if odd else lines[0]
    return {
        "label": label and f"<{label}>",
        "labeljust": "l",
        "fontsize": "11",
        "style": "rounded,filled",
        "fillcolor": f"{MUTED}10",
        "color": CHANGES[changed].line if changed else f"{MUTED}70",
    } | (_ODD_BORDER if odd else {})


def _node_attributes(node: Node) -> dict[str, str]:
    paint = node.shade or (CHANGES[node.change] if node.change else ODD if node.difference else KINDS[node.kind])
    sign = SIGNS[node.change or "kept"]
    label = _text(" ".join(filter(None, [sign, node.name and f"{node.name} =", node.title])))
    label += "".join(f"<br/>{_small(line)}" for line in (node.detail, node.remark) if line)
    label += node.difference and f"<br/><b>{_small(f'differs: {node.difference}')}</b>"
    label += "".join(f"<br/><b>{_text(line)}</b>" for line in node.labels)
    attributes = {"label": f"<{label}>", "fillcolor": paint.fill, "color": paint.line, "style": "rounded,filled"}
    if node.kind == "value":
        attributes |= {"fontsize": "10", "margin": "0.08,0.02", "height": "0.22"}
    if sign:
        attributes["penwidth"] = "1.6"
    if node.change == "removed":
        attributes["style"] += ",dashed"
    return attributes | (_ODD_BORDER if node.difference else {})


def _box_attributes(box: Node) -> dict[str, str]:
    """A collapsed group: its name and size above a strip that shows the kinds of its ops, or above a block's text."""
    size = "" if box.lines else f"&#160;&#160;{_small(box.detail)}"
    is_inline = box.shade and sum(map(len, box.labels)) <= _INLINE_WIDTH  # Rows are what a model has too many of.
    size += "".join(f"&#160;&#160;&#160;<b>{_text(label)}</b>" for label in box.labels if is_inline)
    title = f'<tr><td align="{"left" if box.lines else "center"}"><b>{_text(box.title) or " "}</b>{size}</td></tr>'
    lines = "".join(f'{_text(line)}<br align="left"/>' for line in box.lines)
    text = lines and f'<tr><td align="left"><font point-size="9.5" color="{FAINT_INK}">{lines}</font></td></tr>'
    rows = [_small(box.remark)] if box.remark else []
    rows += map(_text, [f"differs: {box.difference}"] * bool(box.difference) + ([] if is_inline else [*box.labels]))
    labels = "".join(f"<tr><td>{row}</td></tr>" for row in rows)
    strip = "" if box.shade else _strip(box.mix)
    paint = box.shade or (ODD if box.difference else BOX)
    return {
        "label": f"<<table {_PLAIN_TABLE}>{title}{labels}{text or strip}</table>>",
        "style": "filled" if box.is_stack else "rounded,filled",
        "shape": "box3d" if box.is_stack else "box",
        "fillcolor": paint.fill,
        "color": paint.line,
        "margin": "0.14,0.1" if box.is_stack else "0.11,0.045",
    } | (_ODD_BORDER if box.difference else {})


def _strip(mix: Mapping[str, int]) -> str:
    total = sum(mix.values())
    widths = {KINDS[kind].line: max(2, round(_STRIP_WIDTH * mix[kind] / total)) for kind in KINDS if kind in mix}
    cells = "".join(f'<td bgcolor="{colour}" width="{width}" height="3"></td>' for colour, width in widths.items())
    size = f'fixedsize="true" width="{sum(widths.values())}" height="3"'
    return f"<tr><td><table {_PLAIN_TABLE} {size}><tr>{cells}</tr></table></td></tr>"


def _beside_head(label: str) -> dict[str, str]:
    """Graphviz wants the label's centre in polar coordinates, in tens of points."""
    right, up = 7 + 2.3 * len(label), 8.5
    return {
        "labelangle": f"{-math.degrees(math.atan2(right, up)):.1f}",
        "labeldistance": f"{math.hypot(right, up) / 10:.2f}",
    }


def _edge(edge: Edge, id: str, numbers: dict[Node | Cluster, int], is_straight: bool, is_column: bool) -> Iterator[str]:
    """Graphviz joins only nodes. It clips an edge from a cluster's last node, or to its first, at the border."""
    attributes = _EDGE_KINDS[edge.kind] | {"id": id}
    source, target = edge.source, edge.target
    if isinstance(source, Cluster):
        for inner in source.members[:-1]:  # What uses the result stands below all the regions, not just the last.
            if isinstance(inner, Cluster) and isinstance(target, Node) and isinstance(source.members[-1], Cluster):
                hidden = {"id": f"{id}-order", "style": "invis", "weight": "0"}
                yield _line(f"n{numbers[inner.nodes()[-1]]} -> n{numbers[target]}", hidden)
        attributes["ltail"], source = f"cluster{numbers[source]}", source.nodes()[-1]
    if isinstance(target, Cluster):
        attributes["lhead"], target = f"cluster{numbers[target]}", target.nodes()[0]
        attributes["minlen"] = "2"
    if is_straight:
        attributes["weight"] = "8"
    if edge.kind == "memory":
        attributes["minlen"] = "2"
    if edge.kind in ("branch", *DEPENDENCES) and numbers[target] <= numbers[source]:
        attributes["constraint"] = "false"  # A loop's back edge must not pull its header down.
    if edge.status == "read-only":
        attributes |= {"arrowhead": "onormal", "arrowsize": "0.75"}
    if edge.is_fresh:
        attributes |= {"dir": "both", "arrowtail": "odot"}
    if edge.change in ("removed", "added"):
        attributes["color"] = CHANGES[edge.change].line
    if edge.kind == "branch" and edge.label in ("true", "false"):  # More than two labels would overlap there.
        attributes |= {"taillabel": f"<&#160;{_text(edge.label)}&#160;>", "minlen": "2"}
    elif edge.label:
        attributes["headlabel" if is_column else "label"] = f"<&#160;{_text(edge.label)}&#160;>"
        attributes |= _beside_head(edge.label) if is_column else {}
    yield _line(f"n{numbers[source]} -> n{numbers[target]}", attributes)
