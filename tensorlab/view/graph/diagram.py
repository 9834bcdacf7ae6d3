"""The diagram that `.graph()` returns."""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Iterable
from functools import cached_property

from tensorlab.ir import Error, counted
from tensorlab.syntax.saving import destination, write
from tensorlab.view import markup
from tensorlab.view.graph.dot import to_dot
from tensorlab.view.graph.layout import render, to_svg
from tensorlab.view.graph.legend import legend_html
from tensorlab.view.graph.picture import Picture

_POINTS = re.compile(r'="([\d.]+)pt"')
_PIXELS_PER_POINT = 1.15
_SCROLLING_SCALE = 0.88
_SMALLEST_SCALE = 0.68  # Below this, scrolling is better than shrinking.


class Graph:
    """A diagram, which displays itself.

    - A box is an op, coloured by its kind, or an argument if it is white. Its small print has its attributes, its
      constant operands, and all its operands where their order matters. `%A[%i, %j]` is an access to memory.
    - An arrow is a value. `f32[4,8]` is a tensor, `&f32[4,8]` a memref, and `f32[*]` is unranked. `+2` means that two
      more values go the same way. Constants, weights and their broadcasts have no boxes unless they changed. A memref
      has an arrow only to its first use, and an induction variable has none.
    - A dashed green arrow orders two accesses in one block that may touch the same memory, if one of them writes and no
      other arrows order them already. A yellow arrow is a branch.
    - A frame is a function, a region, a block or a layer. The results of a loop leave from its frame.
    - A dotted line joins an op to its regions, or one change to the next in a cropped diff.
    - In a diff, removed ops are red and dashed, added ops are green, and the others are grey.
    - A box with a bold name is a closed group. Its strip shows the kinds of its ops, and it counts its parameters: the
      arguments that are named after a scope that uses them, or else all but the last of more than 12.
    - A stacked box is more of what stands above it, or of the layer that it mentions.

    A large program is grouped by function, region and block, and then by name scope. In a row of more than 20 boxes,
    the loose ops between two scopes become one box, and what repeats is stacked. What is still too long is cut where
    the fewest values cross. The largest groups are then opened for as long as the picture fits.

    Layers are neighbouring scopes such as `Dense_0` and `Dense_1`, or a chain of calls. They start closed in a program
    of more than 32 ops. If more than half of a row compute the same, each of the others has a violet outline, and says
    how it differs. That compares ops, connections, types, attributes, scalar constants and called functions, but not
    weights. Other shapes alone are marked only if over 70% of the layers agree. What changes in nearly every layer, as
    an unrolled loop's index does, is only noted on the stack.

    Layout happens when it is first needed, in a subprocess that an interrupt stops. It uses Graphviz's `dot` if that is
    on the `PATH`, and otherwise pygraphviz.
    """

    def __init__(self, picture: Picture) -> None:
        self.picture = picture

    @cached_property
    def source(self) -> str:
        """The diagram in Graphviz's DOT language."""
        return to_dot(self.picture)

    @cached_property
    def svg(self) -> str:
        """The picture, as the text of an SVG file."""
        return to_svg(self.source)[0]

    @property
    def size(self) -> tuple[float, float]:
        """Its width and height in pixels, before any shrinking."""
        width, height = (float(points) * _PIXELS_PER_POINT for points in _POINTS.findall(self.svg)[:2])
        return width, height

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a `.svg`, `.png` or `.dot` file, with a transparent background and the legend in it."""
        file, source = destination(path, "graph"), to_dot(self.picture, standalone=True)
        match file.suffix.lower():
            case ".dot":
                content = source.encode()
            case ".svg":
                content = to_svg(source)[0].encode()
            case ".png":
                content = render([source], "png")
            case _:
                raise Error(f"a graph is saved as .svg, .png or .dot, and {str(file)!r} is none of these.")
        write(file, content)

    def __repr__(self) -> str:
        nodes, edges = len(self.picture.root.nodes()), sum(edge.kind != "placement" for edge in self.picture.edges)
        return f"<Graph of {counted(nodes, 'node')} and {counted(edges, 'edge')}> {self.picture.note}".strip()

    def html(self, height: int) -> str:
        """In a box that scrolls beyond `height`. An image, since an untrusted notebook loses inline SVG."""
        try:
            width, tall = self.size
        except Error as error:
            return markup.note(f"No picture: {error}")
        fitting = (height - 2) / tall
        scale = min(1, fitting) if fitting >= _SMALLEST_SCALE else _SCROLLING_SCALE
        style = f"display:block;margin:0 auto;width:{width * scale:.0f}px"
        style += f";max-width:100%;min-width:{width * _SMALLEST_SCALE:.0f}px"
        data = base64.b64encode(self.svg.encode()).decode()
        subject = "A syntax tree" if self.picture.is_tree else "A dataflow graph"
        image = f'<img alt="{subject}" style="{style}" src="data:image/svg+xml;base64,{data}">'
        note = self.picture.note or ("" if self.picture.root.members else "Nothing to draw.")
        return markup.scrolling(image, height) + markup.note(note)

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": markup.page(self.html(height=1000), legend_html(self.picture))}


def lay_out(graphs: Iterable[Graph]) -> None:
    """Gives each graph its `svg` now, which is much quicker than asking one at a time."""
    if waiting := [graph for graph in graphs if "svg" not in vars(graph)]:
        for graph, svg in zip(waiting, to_svg(*(graph.source for graph in waiting)), strict=True):
            graph.svg = svg
