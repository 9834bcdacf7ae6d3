"""The top of a large diff: a map of where the edits are, and a list of what they are."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from tensorlab.ir import Op, counted
from tensorlab.view import markup
from tensorlab.view.graph.diagram import Graph
from tensorlab.view.graph.picture import Picture
from tensorlab.view.palette import MUTED, RULE
from tensorlab.view.reports.comparison import Comparison
from tensorlab.view.reports.edits import Edit, alike
from tensorlab.view.reports.maps import Measure, map_html
from tensorlab.view.reports.places import path_text, some, spans

_MOST_GROUPS = 12
_MOST_PLACES = 6


class _Group(NamedTuple):
    title: str
    places: str


class EditMap:
    """The map is of the program before, which is the one that its reader knows."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        groups = list(alike(comparison.edits).items())
        self.groups = [
            _Group(f"{len(edits):,} \N{MULTIPLICATION SIGN} {title}", self._places(edits))
            for title, edits in groups[:_MOST_GROUPS]
        ]
        self.example = groups[0][1][0]
        rest = groups[_MOST_GROUPS:]
        others = counted(sum(len(edits) for _, edits in rest), "more edit")
        self.more = f"{others}, of {counted(len(rest), 'other kind')}." if rest else ""

    def text(self) -> str:
        lines = [*(f"{title}, in {places}" for title, places in self.groups), *filter(None, [self.more])]
        return "\n  ".join([f"{counted(len(self.comparison.edits), 'edit')}:", *lines])

    def html(self, graph: Graph, example: str) -> str:
        """Around the graph of `self.picture()`, and the graphs of `self.example`."""
        rows = [
            markup.div(
                f"padding:4px 0;border-top:1px solid {RULE};overflow-wrap:anywhere",
                markup.div(f"{markup.MONOSPACE};font-weight:700", markup.escape(title)),
                markup.div(f"color:{MUTED};font-size:12px", markup.escape(f"in {places}")),
            )
            for title, places in self.groups
        ]
        heading = markup.heading(counted(len(self.comparison.edits), "edit"))
        place = self.comparison.places_of(self.example).text(self.example.root)
        caption = markup.heading("The first edit", markup.muted(f"{self.example.title}, in {place}"))
        return map_html(graph, heading + "".join(rows) + markup.note(self.more), caption + example)

    def picture(self) -> Picture:
        def count(ops: Sequence[Op]) -> int | None:
            return len({edit for op in ops for edit in self._edits_at.get(op, ())}) or None

        caption = "An edit in a function also counts where that is called." * self._reaches_calls
        measure = Measure(count, lambda number: counted(int(number), "edit"), caption)
        return self.comparison.original.map.picture(measure)

    def _places(self, edits: list[Edit]) -> str:
        """Layers, or the parts of functions. Those of a function's callers, if all the edits are in one."""
        sides = [(self.comparison.places_of(edit), edit.root) for edit in edits]
        paths = dict.fromkeys(places.of(op) for places, op in sides)
        places, op = sides[0]
        if len(paths) == 1:
            return places.heading(op)
        for depth in 2, 1:
            names = spans(path_text(path[:depth]) for path in paths)
            if len(names) <= _MOST_PLACES:
                break
        return some(names, _MOST_PLACES)

    @cached_property
    def _reaches_calls(self) -> bool:
        places = self.comparison.old_places
        return any(map(places.users, self._edits_inside))

    @cached_property
    def _own_edits(self) -> dict[Op, set[Edit]]:
        """An edit is where it removes ops. One that only adds is at the op that stood there: the next, if possible."""
        found = defaultdict[Op, set[Edit]](set)
        comparison, edits = self.comparison, self.comparison.edits
        for edit in edits:
            for op in [op for op in edit.removed if "constant" not in op.decl.traits] or edit.removed:
                found[op].add(edit)
        additions = {edit.root: edit for edit in edits if not edit.removed and edit.root.symbol is None}
        below = None
        for row in reversed(comparison.rows):
            below = row.old.op if row.old else below
            if below and row.new and row.new.op and (addition := additions.pop(row.new.op, None)):
                found[below].add(addition)
        return found

    @cached_property
    def _edits_inside(self) -> dict[Op | None, set[Edit]]:
        """For each function. One that is removed has lost its calls, and those are edits already."""
        comparison, found = self.comparison, defaultdict[Op | None, set[Edit]](set)
        remaining = {op.symbol for op in comparison.after.ops[0].walk()}
        for op, edits in self._own_edits.items():
            if (symbol := comparison.old_places.symbol_around(op)) and symbol.symbol in remaining:
                found[symbol] |= edits
        return found

    @cached_property
    def _edits_at(self) -> dict[Op, set[Edit]]:
        """With those in the functions that an op calls, however indirectly."""
        places = self.comparison.old_places
        found = defaultdict[Op, set[Edit]](set, {op: set(edits) for op, edits in self._own_edits.items()})
        inside = defaultdict[Op | None, set[Edit]](set, {op: set(edits) for op, edits in self._edits_inside.items()})
        waiting = dict.fromkeys(inside)
        while waiting:
            del waiting[symbol := next(iter(waiting))]
            for user in places.users(symbol):
                found[user] |= inside[symbol]
                if not inside[caller := places.symbol_around(user)] >= inside[symbol]:
                    inside[caller] |= inside[symbol]
                    waiting[caller] = None
        return found
