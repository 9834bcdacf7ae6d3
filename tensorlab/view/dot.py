"""Writing a picture in Graphviz's language."""

from __future__ import annotations

import html

from graphviz import Digraph

from tensorlab.view.palette import CHANGES, FAINT_INK, INK, KINDS, MUTED, SIGNS
from tensorlab.view.picture import Cluster, Edge, Node, Picture

_FONT = {"fontname": "Arial,Helvetica,sans-serif"}
_GRAPH = {"bgcolor": "transparent", "compound": "true", "newrank": "true", "nodesep": "0.2", "ranksep": "0.16"}
_NODE = {"shape": "box", "fontsize": "11", "fontcolor": INK, "height": "0.28", "width": "0.4", "margin": "0.11,0.05"}
_EDGE = {"color": MUTED, "fontcolor": MUTED, "fontsize": "9", "arrowsize": "0.55"}
_EDGE_KINDS = {
    "data": {},
    "branch": {"penwidth": "2", "color": KINDS["control"].line},
    "nesting": {"style": "dotted", "arrowhead": "none"},
    "gap": {"style": "dotted", "arrowhead": "none", "minlen": "2"},
}
_TREE = {"rankdir": "LR", "ordering": "out", "nodesep": "0.07", "ranksep": "0.22"}
_HURRIED = {"nslimit": "1", "nslimit1": "1", "mclimit": "0.1", "splines": "line"}
_HURRY_ABOVE_EDGES = 700


def to_dot(picture: Picture) -> str:
    graph = Digraph(
        "program",
        graph_attr=_FONT | _GRAPH | {"fontcolor": MUTED, "fontsize": "11", "pad": "0.05"},
        node_attr=_FONT | _NODE,
        edge_attr=_FONT | _EDGE,
    )
    if picture.is_tree:
        graph.graph_attr.update(_TREE)
        graph.edge_attr.update(arrowhead="none", tailport="e", headport="w")
    if len(picture.edges) > _HURRY_ABOVE_EDGES:
        graph.graph_attr.update(_HURRIED)
    numbers: dict[Node | Cluster, int] = {}
    _write_members(graph, picture.root, numbers)
    for edge in picture.edges:
        _write_edge(graph, edge, numbers)
    return str(graph.source)


def _text(text: str) -> str:
    """Inside an HTML-like label. Graphviz expands `\\N` even there, and XML has no place for control characters."""
    printable = "".join(character if character.isprintable() else "\ufffd" for character in text)
    return html.escape(printable, quote=False).replace("\\", "\\\\").replace("]", "&#93;")


def _write_members(graph: Digraph, cluster: Cluster, numbers: dict[Node | Cluster, int]) -> None:
    for member in cluster.members:
        numbers[member] = number = len(numbers)
        if isinstance(member, Node):
            graph.node(f"n{number}", **_node_attributes(member))
        else:
            inner = Digraph(f"cluster{number}", graph_attr=_cluster_attributes(member))
            _write_members(inner, member, numbers)
            graph.subgraph(inner)


def _cluster_attributes(cluster: Cluster) -> dict[str, str]:
    changed = cluster.change if cluster.change != "kept" else None
    title = f"{SIGNS[changed]} {cluster.title}" if changed and cluster.title else cluster.title
    return {
        "label": f"<<b>{_text(title)}</b>>" if title.strip() else "",
        "labeljust": "l",
        "style": "rounded,filled",
        "fillcolor": f"{MUTED}10",
        "color": CHANGES[changed].line if changed else f"{MUTED}70",
    }


def _node_attributes(node: Node) -> dict[str, str]:
    paint = CHANGES[node.change] if node.change else KINDS[node.kind]
    sign = SIGNS[node.change or "kept"]
    label = _text(" ".join(filter(None, [sign, node.name and f"{node.name} =", node.title])))
    if node.detail:
        label += f'<br/><font point-size="9" color="{FAINT_INK}">{_text(node.detail)}</font>'
    attributes = {"label": f"<{label}>", "fillcolor": paint.fill, "color": paint.line, "style": "rounded,filled"}
    if node.kind == "value":
        attributes |= {"fontsize": "10", "margin": "0.08,0.02", "height": "0.22"}
    if sign:
        attributes["penwidth"] = "1.6"
    if node.change == "removed":
        attributes["style"] += ",dashed"
    return attributes


def _write_edge(graph: Digraph, edge: Edge, numbers: dict[Node | Cluster, int]) -> None:
    """Graphviz joins only nodes. It clips an edge from a cluster's last node, or to its first, at the border."""
    attributes = dict(_EDGE_KINDS[edge.kind])
    source, target = edge.source, edge.target
    if isinstance(source, Cluster):
        for inner in source.members[:-1]:  # What uses the result stands below all the regions, not just the last.
            if isinstance(inner, Cluster) and isinstance(target, Node) and isinstance(source.members[-1], Cluster):
                graph.edge(f"n{numbers[inner.nodes()[-1]]}", f"n{numbers[target]}", style="invis", weight="0")
        attributes["ltail"], source = f"cluster{numbers[source]}", source.nodes()[-1]
    if isinstance(target, Cluster):
        attributes["lhead"], target = f"cluster{numbers[target]}", target.nodes()[0]
        attributes["minlen"] = "2"
    if edge.kind == "branch" and numbers[target] <= numbers[source]:
        attributes["constraint"] = "false"  # A loop's way back must not pull its header down.
    if edge.change in ("removed", "added"):
        attributes["color"] = CHANGES[edge.change].line
    if edge.label:
        attributes["label"] = f"<&#160;{_text(edge.label)}&#160;>"
    graph.edge(f"n{numbers[source]}", f"n{numbers[target]}", **attributes)
