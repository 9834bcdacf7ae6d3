"""A program's text, with the fact of each value beside the line that defines it."""

from __future__ import annotations

import re

from tensorlab.analysis.value_facts import Fact, ValueFacts
from tensorlab.ir import Op, Value, counted
from tensorlab.view import markup
from tensorlab.view.graph.labels import as_text
from tensorlab.view.graph.picture import Picture
from tensorlab.view.reports.base import View, view_of
from tensorlab.view.reports.programs import ProgramView
from tensorlab.view.reports.texts import listing_html, listing_text
from tensorlab.view.text.listing import Line, Listing, shortened

_TEXT_SIZE, _HEIGHT, _COLUMN, _FACT_WIDTH = 300_000, 620, 72, 60
_NAME = re.compile(r"%[\w$.-]+")


@view_of.register(ValueFacts)
class ValueFactsView(View):
    def __init__(self, facts: ValueFacts) -> None:
        self.facts, self.listing = facts, Listing([facts.module.op])
        self._unshown: dict[Op, list[Value]] = {}
        self.notes = [(line, self._note(line)) for line in self.listing.lines]
        widths = (len(line.text) for line, note in self.notes if note)
        self.column = max((width for width in widths if width <= _COLUMN), default=0)

    def picture(self) -> Picture:
        return ProgramView(self.facts.module).picture(labels=self.facts, combine="max")

    def text(self) -> str:
        return listing_text([self._beside(line, note) for line, note in self.notes])

    def html(self) -> str:
        heading = markup.heading("Facts", markup.muted(counted(len(self.facts), "value")))
        lines = [each for line, note in self.notes for each in self._in_sight(line, note)]
        return heading + listing_html(lines, _TEXT_SIZE, _HEIGHT, advice='facts["%name"] gives the fact of any value.')

    def _beside(self, line: Line, note: str) -> Line:
        return Line(f"{line.text:{self.column}}  // {note}", line.op) if note else line

    def _in_sight(self, line: Line, note: str) -> list[Line]:
        """The end of a long line is scrolled out of view, so its facts go below it."""
        if not note or len(line.text) <= _COLUMN:
            return [self._beside(line, note)]
        return [line, self._beside(Line("", line.op), note)]

    def _note(self, line: Line) -> str:
        """A value is defined on the first of its op's lines that names it. Two regions may use one name in turn."""
        if (op := line.op) is None:
            return ""
        names, written = self.listing.names, set(_NAME.findall(line.text))
        if op not in self._unshown:
            self._unshown[op] = [*op.results, *(arg for block in op.blocks for arg in block.args)]
        here: dict[str, Value] = {}
        for value in self._unshown[op]:
            if (name := names.get(value, "")).partition("#")[0] in written:
                here.setdefault(name, value)
        self._unshown[op] = [value for value in self._unshown[op] if here.get(names.get(value, "")) is not value]
        return ", ".join(
            f"{name}: {_spelled(self.facts[value])}" for name, value in here.items() if value in self.facts
        )


def _spelled(fact: Fact) -> str:
    return "?" if fact is None else shortened(as_text(fact), _FACT_WIDTH)
