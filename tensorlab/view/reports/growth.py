"""Where the error between two models grows: the first one's layers, each with the error of what it hands on."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from tensorlab.ir import Op
from tensorlab.ir.uses import is_private, symbols_used
from tensorlab.view import markup
from tensorlab.view.graph.diagram import Graph
from tensorlab.view.graph.picture import Node, Picture
from tensorlab.view.reports.maps import Map, Measure, map_html
from tensorlab.view.reports.places import Places, some, spans
from tensorlab.view.text.listing import Listing

_MOST_LAYERS = 8
_CAPTION = "The relative error of each box's output"


class Growth:
    """The figures depend on the processor's rounding, so they are in the picture and not in the text."""

    def __init__(self, listing: Listing, errors: Mapping[Op, float], start: Op, callers: Sequence[Op]) -> None:
        """The programs part at `start`, which they reach through the calls `callers`, the outermost first."""
        self.errors, self.map, places = errors, Map(listing), Places(listing)
        self.place = " → ".join(places.text(op) for op in (*callers, start))
        self.picture: Picture = self.map.picture(Measure(self._error_of, _spelled, _CAPTION))
        nodes = [node for node in self.picture.root.nodes() if self._error_of(self.map.ops_of(node)) is not None]
        positions = {op: at for at, node in enumerate(nodes) for op in self.map.ops_of(node)}
        uses = self.map.outline.flow.uses
        while start in errors and start not in positions and start.results and (users := uses.users(start.results[0])):
            start = users[0]  # The broadcast of a constant has no box, and is written in that of its user.
        first = min((positions[op] for op in (start, *callers) if op in positions), default=0)
        self.before, self.after = (_titles(part) for part in (nodes[:first], nodes[first + 1 :]))
        for node in nodes[first : first + 1]:
            node.remark = "it starts here"

    def _error_of(self, ops: Sequence[Op]) -> float | None:
        """The worst of the values that leave these ops. If none does, as when they only store, the last."""
        if not ops or is_private(ops[0]):  # A helper's error is shown where it is called.
            return None
        uses, inside = self.map.outline.flow.uses, set(ops)
        measured = [op for op in ops if op in self.errors]
        leaving = [op for op in measured if any(not inside.issuperset(uses.users(value)) for value in op.results)]
        return max((self.errors[op] for op in leaving or measured[-1:]), default=None)

    def lines(self) -> list[str]:
        parts = {"before it": self.before, "starts in": self.place, "after it": self.after}
        return [f"{title}: {text}" for title, text in parts.items() if text]

    def html(self, beside: str) -> str:
        start = markup.heading("Where the error grows", markup.escape(f"It starts in {self.place}."))
        return map_html(Graph(self.picture), start, beside)


def _titles(nodes: Sequence[Node]) -> str:
    """Of groups, and of the functions that single ops call."""
    titles: list[str] = []
    for node in nodes:
        titles += [f"@{each.name}" for each in symbols_used(node.op)] if node.op and not node.group else [node.title]
    return some(spans(titles), _MOST_LAYERS)


def _spelled(error: float) -> str:
    return f"{error:.1e}" if 0 < error < math.inf else "not finite" if error else "0"
