"""Pictures that are always seen whole. What matters in one may be anywhere, so it shrinks and never scrolls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tensorlab.ir import Error
from tensorlab.view import markup
from tensorlab.view.graph.diagram import Graph, lay_out

_LEGIBLE = 0.72


class Figure(NamedTuple):
    html: str
    least_width: float
    """In pixels. In less room it is hard to read."""


def figures(graphs: Sequence[Graph], height: int) -> list[Figure]:
    """At one scale, and no taller than `height` if they are still legible then."""
    try:
        lay_out(graphs)
    except Error as error:
        return [Figure(markup.note(f"No picture: {error}"), 0)] * len(graphs)
    sizes = [graph.size for graph in graphs]
    scale = min(1, max(_LEGIBLE, height / max(tall for _, tall in sizes)))
    found = []
    for graph, (width, _) in zip(graphs, sizes, strict=True):
        image = markup.image("A dataflow graph", graph.svg)
        box = markup.div(f"width:{width * scale:.0f}px;max-width:100%;margin:0 auto", image)
        note = graph.picture.note or ("" if graph.picture.root.members else "Nothing to draw.")
        found.append(Figure(box + markup.note(note), width * _LEGIBLE))
    return found


def side_by_side_html(graphs: Sequence[Graph], captions: Sequence[str], height: int) -> str:
    """In equal columns, or one below the other where those would be too narrow."""
    drawn = figures(graphs, height)
    least = max(figure.least_width for figure in drawn)
    style = f"flex-grow:1;width:{least:.0f}px;min-width:0;padding:0 6px 8px 6px;text-align:center"
    columns = (markup.div(style, caption, figure.html) for caption, figure in zip(captions, drawn, strict=True))
    return markup.div("display:flex;flex-wrap:wrap", *columns)
