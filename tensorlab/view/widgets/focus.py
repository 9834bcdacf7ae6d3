"""A recording, seen from one call of a function or one iteration of a loop."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping
from numbers import Integral

from tensorlab.ir import Block, Error, Value, counted
from tensorlab.ir.effects import function_run_by
from tensorlab.view.widgets.recording import Recording, values_in
from tensorlab.view.widgets.values import Summary
from tensorlab.view.widgets.visits import Visit


class Focus:
    """The chosen visit stands for its block, as do those that led to it. Any other block shows all of its runs."""

    def __init__(self, recording: Recording, visit: Visit | None = None) -> None:
        self.recording = recording
        self._chosen: dict[Block, Visit] = {}
        for each in visit.lineage() if visit else ():
            if len(recording.visits[each.block]) > 1:
                self._chosen.setdefault(each.block, each)
        self.summaries: Mapping[Value, Summary] = recording.summaries
        self.problem: Error | None = None
        """Why the values of the visit cannot be shown."""
        if self._chosen:
            try:
                found = recording.summaries_in(self._chosen.values())
            except Error as error:
                self._chosen, self.problem = {}, Error(error.message)
                return
            # What a failure kept the visit from computing must not be filled in from other visits.
            own = {value for each in self._chosen.values() for value in values_in(each)}
            self.summaries = ChainMap(found, {key: each for key, each in self.summaries.items() if key not in own})

    def visits(self, block: Block | None) -> list[Visit]:
        return self.recording.visits.get(block, []) if block else []

    def visit_of(self, block: Block | None) -> Visit | None:
        """The chosen visit of a block, or its only one."""
        visits = self.visits(block)
        return visits[0] if len(visits) == 1 else self._chosen.get(visits[0].block) if visits else None

    def visit_with(self, value: Value) -> Visit | None:
        """The innermost chosen visit that defines or uses a value."""
        return next((each for each in self._chosen.values() if value in values_in(each)), None)

    def numbered(self, block: Block | None, call: object) -> Visit:
        visits = self.visits(block)
        if not visits:
            raise Error("this did not run, or ran inside an op that JAX computes whole.")
        if isinstance(call, bool) or not isinstance(call, Integral) or not -len(visits) <= int(call) < len(visits):
            raise Error(
                f"this ran {counted(len(visits), 'time')}, so call is a number from 0 to {len(visits) - 1},"
                f" and not {call!r:.40}."
            )
        return visits[int(call)]

    def name_of(self, block: Block | None, visit: Visit | None) -> str:
        """`call 2 of 3`, or without a visit `all 3 calls`. Nothing for a block that ran once."""
        if len(visits := self.visits(block)) < 2:
            return ""
        op, noun = visits[0].op, "run"
        if op and function_run_by(op) and not visits[0].block.label:
            noun = "call"
        elif op and "loop" in op.decl.traits and visits[-1].iteration == visits[-1].number:
            noun = "iteration"
        return f"{noun} {visit.number + 1:,} of {len(visits):,}" if visit else f"all {counted(len(visits), noun)}"
