"""Finding a small program, and the options, with which a step earns the same blame."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from tensorlab import ir, rewrite
from tensorlab.checking.bisection import Culprit, Inquiry
from tensorlab.checking.cells import Cell, is_short, pasted
from tensorlab.checking.options import Options
from tensorlab.checking.progress import Progress
from tensorlab.checking.reducing.cases import Case, start_of
from tensorlab.checking.reducing.cutting import try_cuts
from tensorlab.checking.reducing.failures import Miscompile
from tensorlab.checking.reducing.search import Search
from tensorlab.checking.verdict import Verdict
from tensorlab.ir import Module
from tensorlab.rewrite import Trace

_BUDGET, _WHOLE_RUNS = 2_000_000, 3
"""The search may cost this many steps, and besides as much as this many trials of the whole program."""


def reproducer_of(culprit: Culprit, record: Trace, progress: Progress) -> tuple[Cell, Culprit, Verdict]:
    """A cell that has been seen to give the blame, what is guilty in its program, and the verdict on that."""
    can_rerun = _can_rerun(culprit)
    for cell in _cells(culprit, progress) if can_rerun else ():
        if found := _blame_in(cell, culprit):  # Not in its text, whose ops no longer know the user's lines.
            program = pasted(cell.program)
            is_text = bool(program and _blame_in(replace(cell, program=program), culprit))
            return replace(cell, is_text=is_text), found, Inquiry(cell.options, progress).simplest(found.overall)
    if can_rerun:  # Only the errors of several steps together are too large.
        steps = tuple(step.transform for step in record.steps)
        return Cell(record.before, steps, culprit.options), culprit, culprit.verdict
    return _comparison(culprit), culprit, culprit.verdict


def _can_rerun(culprit: Culprit) -> bool:
    try:
        culprit.step.applied_to(culprit.step.before)
    except ir.UnsupportedError:  # It is known only from a log.
        return False
    return True


def _cells(culprit: Culprit, progress: Progress) -> Iterator[Cell]:
    """Generated inputs keep a cell short, but inputs that were given come first if they are short too."""
    steps = (culprit.step.transform,)
    if (small := _reduced(culprit, progress)) and small.verdict is not None:
        generated = _plain_options(culprit, small.entry)
        given = replace(generated, inputs=small.verdict.inputs)
        prefers_values = (culprit.options.inputs is not None or culprit.options.fixed) and is_short(given.inputs)
        for options in (given, generated) if prefers_values else (generated, given):
            yield Cell(small.module, steps, options)
    yield from (Cell(culprit.step.before, steps, options) for options in _whole_options(culprit))


def _reduced(culprit: Culprit, progress: Progress) -> Case | None:
    start = start_of(culprit.step.before, (culprit.step.transform,), culprit.overall)
    failure = replace(Miscompile.of(culprit.overall, culprit, culprit.options), scope=culprit.identity[1])
    search = Search(start, failure, progress, _BUDGET + _WHOLE_RUNS * failure.first.cost)
    try_cuts(search, culprit, "main")
    search.reduce()
    return None if search.best is start else search.best


def _plain_options(culprit: Culprit, entry: str | None) -> Options:
    return replace(culprit.options, entry=None if entry == "main" else entry, inputs=None, fixed=None)


def _whole_options(culprit: Culprit) -> Iterator[Options]:
    plain = _plain_options(culprit, culprit.overall.entry)
    yield replace(culprit.options, entry=plain.entry)
    yield replace(plain, inputs=culprit.overall.inputs)


def _blame_in(cell: Cell, culprit: Culprit) -> Culprit | None:
    """What running the cell finds, if that is the same blame."""
    try:
        _, found = Inquiry(cell.options, Progress()).findings(rewrite.trace(cell.program, culprit.step.transform))
    except ir.Error:  # Text lacks what the module remembers of Python, such as the pytrees of its arguments.
        return None
    return found if found and found.identity == culprit.identity else None


def _comparison(culprit: Culprit) -> Cell:
    """A check of the programs before and after the step."""
    a, b = culprit.verdict.before, culprit.verdict.after
    first, second = pasted(a), pasted(b)
    for options in _whole_options(culprit):
        if first and second and _differ(first, second, options):
            return Cell(a, b, options, is_text=True)
        if _differ(a, b, options):
            break
    return Cell(a, b, options)


def _differ(a: Module, b: Module, options: Options) -> bool:
    try:
        return Inquiry(options, Progress()).verdict(a, b).status == "differ"
    except ir.Error:  # As in `_blame_in`.
        return False
