"""What a picture's colours and lines mean: as HTML under a view, and as a label inside a saved file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from html import escape
from typing import NamedTuple

from tensorlab.view import markup
from tensorlab.view.graph.picture import Picture
from tensorlab.view.palette import CHANGES, DEPENDENCES, KINDS, MUTED, SIGNS, Paint

_PER_ROW = 3
_LINES = {"memory": ("memory order", "dashed", KINDS["memory"]), "branch": ("branch", "solid", KINDS["control"])}
_LINES |= {kind: (kind, "solid", paint) for kind, paint in DEPENDENCES.items()}
_MARKS = {"not initialised": "○", "read-only": "▽", "last use": "▼"}


class _Entry(NamedTuple):
    name: str
    paint: Paint
    line: str = ""
    """The style of an edge, or nothing for the colour of a node."""


def _entries(picture: Picture) -> list[_Entry]:
    nodes = [node for node in picture.root.nodes() if not node.lines]
    kinds = Counter(kind for node in nodes if not (node.change or node.shade) for kind in node.mix or [node.kind])
    changes, edges = {node.change for node in nodes}, {edge.kind for edge in picture.edges}
    return [
        *(_Entry(*step) for step in (picture.scale.steps() if picture.scale else ())),
        *(_Entry(kind, paint) for kind, paint in KINDS.items() if kind in kinds and kind != "value"),
        *(_Entry(f"{SIGNS[each]} {each}".strip(), paint) for each, paint in CHANGES.items() if each in changes),
        *(_Entry(name, paint, line) for kind, (name, line, paint) in _LINES.items() if kind in edges),
    ]


def _statuses(picture: Picture) -> list[str]:
    """What the ends of the edges say about lifetimes."""
    found = {edge.status for edge in picture.edges} | {"not initialised" for edge in picture.edges if edge.is_fresh}
    return [f"{mark} {status}" for status, mark in _MARKS.items() if status in found]


def legend_html(picture: Picture, counts: Mapping[str, int] | None = None) -> str:
    """`counts` says how many ops of each kind there are, drawn or not."""
    entries = []
    for name, paint, line in _entries(picture):
        swatch = f"width:10px;height:10px;border-radius:3px;background-color:{paint.fill};border:1px solid {paint.line}"
        if line:
            swatch = f"width:18px;height:3px;border-top:2px {line} {paint.line}"
        count = f" {markup.muted(f'{counts[name]:,}')}" if counts and name in counts else ""
        entry = f'<span style="display:inline-block;{swatch}"></span> {markup.escape(name)}{count}'
        entries.append(f'<span style="margin-right:14px;white-space:nowrap">{entry}</span> ')
    entries += [markup.span("margin-right:14px;white-space:nowrap", status) for status in _statuses(picture)]
    entries += [markup.muted(picture.scale.caption)] if picture.scale else []
    return markup.div("font-size:12px;margin-top:6px", *entries) if entries else ""


def legend_rows(picture: Picture) -> list[str]:
    """The rows of a table in Graphviz's HTML."""
    cells = []
    for name, paint, line in _entries(picture):
        swatch = f'<td bgcolor="{paint.fill}" color="{paint.line}" border="1" fixedsize="true" width="11" height="11">'
        if line:
            swatch = f'<td><font color="{paint.line}"><b>{"- -" if line == "dashed" else "&#8212;"}</b></font>'
        cells.append(f'{swatch}</td><td align="left"><font color="{MUTED}">{escape(name)}&#160;&#160;</font></td>')
    cells += [f'<td colspan="2" align="left"><font color="{MUTED}">{each}</font></td>' for each in _statuses(picture)]
    return ["".join(cells[start : start + _PER_ROW]) for start in range(0, len(cells), _PER_ROW)]
