"""The view of a Toy program's syntax tree: the tree beside the source."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from tensorlab.frontends.toy import ast
from tensorlab.ir import counted
from tensorlab.view import markup
from tensorlab.view.graph.diagram import Graph
from tensorlab.view.graph.picture import Edge, Node, Picture
from tensorlab.view.reports.base import View, view_of
from tensorlab.view.reports.texts import listing_html, listing_text
from tensorlab.view.text.highlight import ToyLexer
from tensorlab.view.text.listing import Line, shortened

_MOST_NODES = 150
_MOST_ELEMENTS = 8
_TEXT_SIZE = 300_000
_HEIGHT = 700


class _Shown(NamedTuple):
    title: str
    kind: str
    """The colour of the op that the node becomes."""
    children: Sequence[ast.Node | None] = ()


def _shown(node: ast.Node) -> _Shown:
    match node:
        case ast.Program():
            return _Shown("program", "other", node.definitions)
        case ast.Struct():
            return _Shown(f"struct {node.name}", "other", node.members)
        case ast.Function():
            parameters = (f"{each.struct.text} {each.name}" if each.struct else each.name for each in node.parameters)
            return _Shown(f"def {node.name}({', '.join(parameters)})", "control", node.body)
        case ast.Declaration():
            shape = f"<{', '.join(map(str, node.shape))}>" if node.shape else ""
            return _Shown(f"{node.struct.text if node.struct else 'var'} {node.name}{shape}", "other", [node.value])
        case ast.Return():
            return _Shown("return", "control", [node.value])
        case ast.Call():
            kind = {"transpose": "layout", "print": "other"}.get(node.callee, "control")
            return _Shown(f"{node.callee}()", kind, node.arguments)
        case ast.Binary():
            return _Shown(node.operator, "elementwise", [node.left, node.right])
        case ast.Access():
            return _Shown(f".{node.member}", "layout", [node.struct])
        case ast.StructLiteral():
            return _Shown("{…}", "constant", node.members)
        case ast.Literal() if node.value.size > _MOST_ELEMENTS:
            return _Shown(f"[…]<{', '.join(map(str, node.value.shape))}>", "constant")
        case ast.Literal():
            numbers = np.vectorize(lambda x: repr(float(x)).removesuffix(".0"), [object])(node.value)
            return _Shown(str(np.asarray(numbers).tolist()).replace("'", ""), "constant")
    assert isinstance(node, ast.Name)
    return _Shown(node.text, "value")


def _walk(root: ast.Node) -> Iterator[tuple[int, _Shown]]:
    """Each node with its depth, parents first. A long sum is too deep for recursion."""
    pending = [(0, root)]
    while pending:
        depth, node = pending.pop()
        yield depth, (shown := _shown(node))
        pending += [(depth + 1, child) for child in reversed(shown.children) if child]


@view_of.register(ast.Node)
class SyntaxTreeView(View):
    def __init__(self, root: ast.Node) -> None:
        self.root, self.nodes = root, list(_walk(root))

    def picture(self) -> Picture:
        picture, path = Picture(is_tree=True), list[Node]()
        for depth, shown in islice(self.nodes, _MOST_NODES):
            path[depth:] = [node := Node(shortened(shown.title, 40), shown.kind)]
            picture.root.members.append(node)
            picture.edges += [Edge(path[-2], node)] if depth else []
        if len(self.nodes) > _MOST_NODES:
            picture.note = f"The first {_MOST_NODES} of {len(self.nodes):,} nodes."
        return picture

    def text(self) -> str:
        return listing_text([Line("  " * min(depth, 60) + shown.title, None) for depth, shown in self.nodes])

    def html(self) -> str:
        heading = markup.heading("Syntax tree", markup.muted(counted(len(self.nodes), "node")))
        graph = Graph(self.picture()).html(_HEIGHT)
        if not isinstance(self.root, ast.Program):
            return heading + graph
        lines = [Line(text, None) for text in self.root.source.text.strip("\n").split("\n")]
        return heading + markup.beside(graph, listing_html(lines, _TEXT_SIZE, _HEIGHT, ToyLexer()))
