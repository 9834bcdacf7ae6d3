"""Keeping the views readable when a notebook is exported to HTML with "Sanitize".

nbconvert's sanitiser drops every style, and prints an `img` or a `details` as text. It does show an output that is
nothing but an image. So each view is cut into outputs at its pictures, and its styles become classes.
"""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator
from html import escape
from itertools import groupby
from typing import Any

from bs4 import BeautifulSoup, Tag
from bs4.element import PageElement
from nbconvert.preprocessors import Preprocessor
from nbformat import NotebookNode
from nbformat.v4 import new_output

_OURS = '<div class="tensorlab '
_SURVIVING = {"div", "span", "pre", "code", "table", "tr", "td", "b", "strong", "i", "em", "a", "ul", "ol", "li"}
_PICTURE = re.compile(r"data:(image/(?:svg\+xml|png));base64,((?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/=]{3}=)?)")

# Anyone can write a notebook that looks like ours. These styles cannot run, fetch, or be placed over the page.
_HARMLESS = re.compile(
    r"(?:color|background-color|display|gap|opacity|box-sizing|white-space|vertical-align|line-height|user-select"
    r"|(?:min-|max-)?(?:width|height)|(?:font|text|border|margin|padding|flex|align|justify|overflow)[a-z-]*)"
    r":(?:[\w #%.,]|(?<=[a-z])-|'[\w ]+'|rgba?\([\d .,]+\))+",
    re.ASCII,
)


class Views(Preprocessor):
    """Changes only tensorlab's outputs, and only in a sanitised export."""

    _has_follower = False

    def preprocess(self, nb: NotebookNode, resources: dict[str, Any]) -> tuple[NotebookNode, dict[str, Any]]:
        if resources.get("should_sanitize_html"):
            classes: dict[str, str] = {}
            for cell in nb.cells:
                if "outputs" in cell:
                    cell.outputs = [part for output in cell.outputs for part in _parts(output, classes)]
            # The id makes a class outweigh the template's own rules, as an inline style would.
            rules = "\n".join(f".{name}:not(#tensorlab) {{ {style} }}" for style, name in classes.items())
            resources["tensorlab_css"] = rules
            # The template's own steps come after this one, and one of them starts the list of style sheets afresh.
            if self.parent and not self._has_follower:
                self.parent.register_preprocessor(_add_style_sheet, enabled=True)
                self._has_follower = True
        return nb, resources


def _add_style_sheet(nb: NotebookNode, resources: dict[str, Any]) -> tuple[NotebookNode, dict[str, Any]]:
    resources.setdefault("inlining", {}).setdefault("css", []).append(resources.pop("tensorlab_css", ""))
    return nb, resources


def _parts(output: NotebookNode, classes: dict[str, str]) -> Iterator[NotebookNode]:
    """`classes` collects a name for each style."""
    html = output.get("data", {}).get("text/html", "")
    page = BeautifulSoup(html, "html.parser").div if html.startswith(_OURS) else None
    if page is None:
        yield output
        return
    for tag in page, *page.find_all(True):
        _simplify(tag, classes)
    opening = f'<div class="{" ".join(page.get_attribute_list("class"))}">'
    for is_picture, pieces in groupby(_pieces(page), _is_picture):
        if is_picture:
            yield from (_output(_image(piece)) for piece in pieces if isinstance(piece, Tag))
        else:
            text = "".join(str(piece) if isinstance(piece, Tag) else escape(piece.text) for piece in pieces)
            yield _output({"text/html": f"{opening}{text}</div>"})


def _simplify(tag: Tag, classes: dict[str, str]) -> None:
    if tag.name not in _SURVIVING and not _is_picture(tag):
        tag.name = "div"
    if style := ";".join(filter(_HARMLESS.fullmatch, str(tag.attrs.pop("style", "")).split(";"))):
        tag["class"] = " ".join([*tag.get_attribute_list("class"), classes.setdefault(style, f"tl-{len(classes)}")])


def _pieces(box: Tag) -> Iterator[PageElement]:
    """The pictures, and the largest parts that hold none."""
    for child in box.children:
        if isinstance(child, Tag) and child.img:
            yield from _pieces(child)
        else:
            yield child


def _is_picture(piece: PageElement) -> bool:
    return isinstance(piece, Tag) and piece.name == "img" and bool(_PICTURE.fullmatch(str(piece.get("src"))))


def _image(picture: Tag) -> dict[str, str]:
    """A notebook stores SVG as text, and PNG in base64."""
    kind, data = str(picture["src"]).removeprefix("data:").split(";base64,")
    return {kind: data if kind == "image/png" else base64.b64decode(data).decode(errors="replace")}


def _output(data: dict[str, str]) -> NotebookNode:
    output: NotebookNode = new_output("display_data", data)  # type: ignore[no-untyped-call]
    return output
