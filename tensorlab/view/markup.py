"""The pieces of HTML that views are made of.

Styles are inline, since an untrusted notebook loses `<style>`. Boxes are `div`s, which JupyterLab leaves unstyled.
A parameter called `text` is escaped; any other string is HTML already.
"""

from __future__ import annotations

import base64
import html
from collections.abc import Iterable

from tensorlab.view.palette import MUTED, RULE, WASH

MONOSPACE = "font-family:Menlo,Consolas,'DejaVu Sans Mono',monospace;font-size:11.5px;line-height:18px"
PANEL = f"border:1px solid {RULE};border-radius:6px;background-color:{WASH}"


def encodable(text: str) -> str:
    """Without lone surrogates, which a program's strings may hold and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def escape(text: str) -> str:
    """Dollars are set apart, or MathJax would take what lies between two of them for a formula."""
    return html.escape(encodable(text), quote=False).replace("$", "<span>$</span>")


def div(style: str, *children: str) -> str:
    return f'<div style="{style}">{"".join(children)}</div>'


def code(style: str, *children: str) -> str:
    """A box of monospaced text whose spaces count. Outside a `pre`, an export to HTML collapses those between tags."""
    plain = "margin:0;padding:0;border:0;background-color:transparent;white-space:pre"
    return f'<pre style="{plain};{MONOSPACE};{style}">{"".join(children)}</pre>'


def span(style: str, text: str) -> str:
    return f'<span style="{style}">{escape(text)}</span>'


def page(*children: str) -> str:
    style = "font-size:13px;line-height:20px;text-align:left;width:100%"
    return f'<div class="tensorlab mathjax_ignore tex2jax_ignore" style="{style}">{"".join(children)}</div>'


def heading(text: str, *remarks: str) -> str:
    rest = "".join(f'<span style="margin-left:14px">{remark}</span>' for remark in remarks if remark)
    return div("margin:4px 0 6px 0", span("font-weight:600", text), rest)


def muted(text: str) -> str:
    return span(f"color:{MUTED}", text)


def note(text: str) -> str:
    return text and div(f"color:{MUTED};font-size:12px;margin:3px 0", escape(text))


def scrolling(content: str, height: int, style: str = "") -> str:
    return div(f"max-height:{height}px;overflow:auto;{style}", content)


def halves(left: str, right: str, style: str = "") -> str:
    half = f"width:50%;min-width:0;box-sizing:border-box;{style}"
    return div("display:flex", div(half, left), div(half, right))


def beside(graph: str, listing: str) -> str:
    """The graph takes the width that it needs, up to about half."""
    left = div("max-width:52%;min-width:0;flex-shrink:0;margin-right:16px", graph)
    return div("display:flex;align-items:flex-start", left, div("flex:1;min-width:0", listing))


def image(description: str, svg: str) -> str:
    """An image, since an untrusted notebook loses inline SVG."""
    data = base64.b64encode(svg.encode(errors="replace")).decode()
    return f'<img alt="{description}" style="max-width:100%" src="data:image/svg+xml;base64,{data}">'


def table(rows: Iterable[Iterable[str]]) -> str:
    cell = "display:table-cell;vertical-align:middle;white-space:nowrap;padding-right:18px"
    return div("display:table", *(div("display:table-row", *(div(cell, each) for each in row)) for row in rows))


def details(summary: str, content: str) -> str:
    return f'<details><summary style="cursor:pointer">{summary}</summary>{content}</details>'
