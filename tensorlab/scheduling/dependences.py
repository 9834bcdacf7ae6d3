"""`dependences`: what a schedule must respect, under the names that it gives to loops and statements."""

from __future__ import annotations

from tensorlab.ir import Error, Module
from tensorlab.loops.polyhedral.report import DependenceReport
from tensorlab.scheduling.schedule import Schedule


def dependences(m: Module | Schedule, *, entry: str | None = None) -> DependenceReport:
    """Which accesses of a function must keep their order. It displays as a graph, an iteration space and a table.

    Args:
        m: A module, or a `Schedule`.
        entry: The module's function to look at. By default `main`, or the only public function.
    """
    if isinstance(m, Schedule) and entry is not None:
        raise Error("a schedule has chosen its function already, so entry= goes to Schedule.")
    return DependenceReport((m if isinstance(m, Schedule) else Schedule(m, entry=entry)).draft.nest)
