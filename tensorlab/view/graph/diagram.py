"""The diagram that `.graph()` returns."""

from __future__ import annotations

import base64
import os
import re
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
    """A diagram, which displays itself. Layout happens when it is first needed."""

    def __init__(self, picture: Picture) -> None:
        self.picture = picture

    @cached_property
    def source(self) -> str:
        """In Graphviz's DOT."""
        return to_dot(self.picture)

    @cached_property
    def svg(self) -> str:
        return to_svg(self.source)

    @property
    def size(self) -> tuple[float, float]:
        """Its width and height in pixels, before any shrinking."""
        width, height = (float(points) * _PIXELS_PER_POINT for points in _POINTS.findall(self.svg)[:2])
        return width, height

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a `.svg`, `.png` or `.dot` file, with the legend in it."""
        file, source = destination(path, "graph"), to_dot(self.picture, standalone=True)
        match file.suffix.lower():
            case ".dot":
                content = source.encode()
            case ".svg":
                content = to_svg(source).encode()
            case ".png":
                content = render(source, "png")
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
