"""Finding a small program, and the options, with which a step earns the same blame."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice

from tensorlab import ir, rewrite
from tensorlab.analysis.entries import find_entry
from tensorlab.checking.bisection import Culprit, Inquiry, identity_of
from tensorlab.checking.cells import Cell, is_short, pasted
from tensorlab.checking.cutting import Cutter, Reaching
from tensorlab.checking.options import Options
from tensorlab.checking.progress import Progress
from tensorlab.checking.verdict import Verdict
from tensorlab.ir import Module, Op
from tensorlab.rewrite import Trace

_QUICK_EFFORT = 0.1
_MAX_SUSPECTS = 8
_BUDGET, _WHOLE_RUNS = 3_000_000, 3
"""The search may cost this many steps, and besides as much as this many trials of the whole program."""
_COST_PER_OP = 300
"""Of cutting an op out, and of running the step on it."""

_Found = tuple[Cell, Culprit]


def reproducer_of(culprit: Culprit, record: Trace, progress: Progress) -> tuple[Cell, Culprit, Verdict]:
    """A cell that has been seen to give the blame, what is guilty in its program, and the verdict on that."""
    search = _Search(culprit, progress)
    for cell, found in search.parts():
        if (is_text := search.holds_as_text(cell)) or search.blame_in(cell):
            return replace(cell, is_text=is_text), found, Inquiry(cell.options, progress).simplest(found.overall)
    for cell in search.wholes():
        if whole := search.blame_in(cell):
            example = Inquiry(cell.options, progress).simplest(whole.overall)
            return replace(cell, is_text=search.holds_as_text(cell)), whole, example
    if search.can_rerun():  # Only the errors of several steps together are too large.
        steps = tuple(step.transform for step in record.steps)
        return Cell(record.before, steps, culprit.options), culprit, culprit.verdict
    return search.comparison(), culprit, culprit.verdict


class _Search:
    def __init__(self, culprit: Culprit, progress: Progress) -> None:
        assert culprit.overall.trial
        self.culprit, self.progress, self.trial = culprit, progress, culprit.overall.trial
        self.steps, self.cutter = (culprit.step.transform,), Cutter(culprit.before)
        self.options = replace(culprit.options, entry=None, inputs=None, fixed=None)
        self.room = _BUDGET + _WHOLE_RUNS * self.trial.cost

    # What to try.

    def starts(self) -> Iterator[list[Op]]:
        """The rewrite's own ops come first, since finding the other suspects takes runs of the whole program."""
        culprit = self.culprit
        if culprit.rewrite is not None:
            yield from self.cutter.surroundings(culprit.removed)
        for suspect in islice(dict.fromkeys(culprit.suspects), _MAX_SUSPECTS):
            yield from self.cutter.surroundings([suspect])
        if len((entry := find_entry(culprit.before, culprit.overall.entry)).regions[0].blocks) == 1:
            yield list(entry.body.ops[:-1])

    def parts(self) -> Iterator[_Found]:
        """Generated inputs keep a cell short, but inputs that were given come first if they are short too."""
        prefers_values = self.culprit.options.inputs is not None and is_short(self.trial.args)
        tried: set[tuple[Op, ...]] = {()}
        for ops in self.starts():
            if self.room <= 0:
                return
            if tuple(ops) in tried:
                continue
            tried.add(tuple(ops))
            reaching = cache(partial(self.reaching, ops))
            for values in (reaching, None) if prefers_values else (None, reaching):
                failing: list[_Found] = []
                attempt = partial(self.attempt, values, failing)
                if attempt(ops):
                    self.cutter.shrink(ops, attempt, lambda: self.room > 0)
                    yield failing[-1]

    def wholes(self) -> Iterator[Cell]:
        yield from (Cell(self.culprit.step.before, self.steps, options) for options in self.whole_options())

    def whole_options(self) -> Iterator[Options]:
        overall = self.culprit.overall
        entry = None if overall.entry == "main" else overall.entry
        yield replace(self.culprit.options, entry=entry)
        yield replace(self.options, entry=entry, inputs=overall.inputs)

    def can_rerun(self) -> bool:
        try:
            self.culprit.step.applied_to(self.culprit.step.before)
        except ir.UnsupportedError:  # It is known only from a log.
            return False
        return True

    def comparison(self) -> Cell:
        """A check of the programs before and after the step."""
        a, b = self.culprit.verdict.before, self.culprit.verdict.after
        first, second = pasted(a), pasted(b)
        for options in self.whole_options():
            if first and second and self.differ(first, second, options):
                return Cell(a, b, options, is_text=True)
            if self.differ(a, b, options):
                break
        return Cell(a, b, options)

    def reaching(self, ops: Sequence[Op]) -> Reaching | None:
        self.room -= self.trial.cost / 2
        experiment = self.culprit.experiment()
        return Reaching(experiment.first, self.trial.args, ops) if experiment else None

    # Trying it.

    def attempt(self, values: Callable[[], Reaching | None] | None, failing: list[_Found], ops: list[Op]) -> bool:
        """Whether the ops earn the blame, on generated inputs or on the `values` that reached them."""
        self.progress.report("Looking for a reproducer")
        self.room -= _COST_PER_OP * (10 + len(ir.all_ops(ops)))
        try:
            program, options = self.cutter.program_of(ops), self.options
            if not (record := self.traced(program)):
                return False
            if values:
                if not (reaching := values()) or not (calls := reaching.calls(ops)):
                    return False
                options = replace(options, inputs=calls)
            found = self.culprit_of(record, options, _QUICK_EFFORT)
        except ir.Error:  # Out of their context the ops may be invalid, or the pass may refuse them.
            return False
        if found:
            inputs = found.overall.inputs if values and found.overall.inputs else None
            failing.append((Cell(program, self.steps, replace(self.options, inputs=inputs)), found))
        return bool(found)

    def blame_in(self, cell: Cell) -> Culprit | None:
        """What running the cell finds, if that is the same blame."""
        try:
            record = self.traced(cell.program)
            return self.culprit_of(record, cell.options, effort=1) if record else None
        except ir.Error:  # Text lacks what the module remembers of Python, such as the pytrees of its arguments.
            return None

    def holds_as_text(self, cell: Cell) -> bool:
        program = pasted(cell.program)
        return bool(program and self.blame_in(replace(cell, program=program)))

    def differ(self, a: Module, b: Module, options: Options) -> bool:
        try:
            return Inquiry(options, Progress()).verdict(a, b).status == "differ"
        except ir.Error:  # As in `blame_in`.
            return False

    def traced(self, program: Module) -> Trace | None:
        """The step's run, if it makes the guilty change there. Otherwise the program need not run at all."""
        record, guilty = rewrite.trace(program, self.steps), self.culprit
        changes = map(identity_of, record.steps[0].rewrites)
        is_made = record.module is not program if guilty.rewrite is None else guilty.identity in changes
        return record if is_made else None

    def culprit_of(self, record: Trace, options: Options, effort: float) -> Culprit | None:
        inquiry = Inquiry(options, Progress(), effort)
        _, found = inquiry.findings(record)
        self.room -= inquiry.latest.judge.spent if inquiry.latest else 0
        return found if found and found.identity == self.culprit.identity else None
