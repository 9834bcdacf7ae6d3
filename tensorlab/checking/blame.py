"""`trace` with a check, and the blame that it gives if the program goes wrong."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tensorlab import rewrite
from tensorlab.checking.bisection import Culprit, Inquiry
from tensorlab.checking.cells import Cell
from tensorlab.checking.options import OPTIONS, Options, sized_by
from tensorlab.checking.progress import showing_progress
from tensorlab.checking.reproducers import reproducer_of
from tensorlab.checking.stepwise import Stepwise, named_steps
from tensorlab.checking.verdict import Verdict
from tensorlab.ir import Displayable, Error, Module, suggestion
from tensorlab.rewrite import Pipeline, Step, Trace


@dataclass(frozen=True, eq=False, repr=False)
class Blame(Displayable):
    """The first change after which a pipeline's program is wrong. `widget()` opens the stepper at that change."""

    step: Step
    """The step of the trace that is at fault."""
    rewrite: int | None
    """The faulty rewrite's position in `step.rewrites`. `None` for a step that does not record its rewrites."""
    rule: str
    """The name of the rule that made that rewrite."""
    scope: str
    """The name scope of the rewritten op, which gives its layer: `jit(gpt2)/h_3/mul`. Empty if it has none."""
    example: Verdict
    """On the reproducer, before and after the step."""
    trace: Trace
    """The pipeline's run, which the stepper needs."""
    _culprit: Culprit = field(kw_only=True)
    _cell: Cell = field(kw_only=True)

    @property
    def verdict(self) -> Verdict:
        """The check of the whole program, just before and just after the change."""
        return self._culprit.verdict

    @property
    def reproducer(self) -> Module:
        """A module of a few ops on which the step goes wrong, or the whole program if no part of it will do.

        It is found by the search of `tl.reduce`, with a limit on the effort.
        """
        return self._cell.program

    @property
    def cell(self) -> str:
        """Python that gives this blame again, on the reproducer, or `None` once the step is mended.

        It keeps the check's options and the ops' scopes. If generated inputs do not show the fault, it has the values
        that reached those ops. Pass names, rules in text, commands and small arrays are written out. Anything else is
        fetched by `tl.recall`.
        """
        return str(self._cell)

    def __repr__(self) -> str:
        return f"<Blame on {self.rule}{self.scope and ' in '}{self.scope}: {self.example.reason}>"


def trace(
    m: Module, pipeline: Pipeline, *, within: str | None = None, check: bool | Mapping[str, Any] = False
) -> Trace:
    """Like `apply`, but keeps the program before and after each step, and each single rewrite.

    Args:
        within: The name of the layers on which the pipeline acts, as for `apply`.
        check: With `True`, or a dict of `tl.check`'s options, `.verdict` compares the result with `m`. If they differ,
            the steps and then the faulty step's rewrites are bisected, running only the counterexample, and `.blame`
            holds what was found. If that check is inconclusive, each step is checked by itself. There is no blame for a
            fault that a later step undoes, or if the chosen `backend` gets `m` itself wrong.
    """
    options = check_options(check)
    record = rewrite.trace(sized_by(options and options.inputs, m), pipeline, within=within)
    return record if options is None else checked(record, options)


def check_options(check: object) -> Options | None:
    if isinstance(check, bool):
        return Options() if check else None
    if not isinstance(check, Mapping):
        raise Error(f"check is True, False or a dict of options such as {{'floats': 'strict'}}, not {check!r}.")
    for name in check:
        if name not in OPTIONS:
            raise Error(f"a check has no option {name!r}.{suggestion(str(name), OPTIONS)}")
    return Options(**check)


def checked(record: Trace, options: Options) -> Trace:
    """The trace with its verdicts, and its blame if there is any."""
    with showing_progress() as progress:
        record, verdict, culprit = _findings(record, Inquiry(options, progress))
        if not culprit:
            return replace(record, verdict=verdict)
        cell, reduced, example = reproducer_of(culprit, record, progress)
    blame = Blame(
        culprit.step, culprit.rewrite, culprit.rule, reduced.scope, example, record, _culprit=culprit, _cell=cell
    )
    return replace(record, verdict=verdict, blame=blame)


def _findings(record: Trace, inquiry: Inquiry) -> tuple[Trace, Verdict, Culprit | None]:
    found = Stepwise(record, inquiry.options, inquiry.progress)
    overall, verdicts, culprit = found.overall(), found.verdicts, None
    difference = next((each for each in found.differences if each.verdict is overall), None)
    verdict = inquiry.simplest(overall)
    if difference:
        step = record.steps[difference.last]
        verdicts[difference.last] = verdict if verdicts[difference.last] is overall else verdicts[difference.last]
        if difference.first < difference.last or step._doubt:
            doubt = step._doubt or f"One of {named_steps(range(difference.first, difference.last + 1))} is wrong."
            verdict = replace(verdict, reason=f"{verdict.reason} {doubt}")
        elif difference.part.path:
            culprit = Culprit(step, None, overall.before, overall.after, overall, inquiry.options)
        elif overall.trial:
            culprit = inquiry.culprit(step, overall)
    elif overall.status == "differ" and not found.is_foreign:
        _, culprit = inquiry.explained(record, overall)
    guilty = record.steps.index(culprit.step) if culprit else None
    if culprit and guilty is not None and verdicts[guilty].status != "differ":  # Small errors have added up.
        verdicts[guilty] = culprit.verdict
    steps = tuple(replace(step, verdict=own) for step, own in zip(record.steps, verdicts, strict=True))
    culprit = replace(culprit, step=steps[guilty]) if culprit and guilty is not None else None
    return replace(record, steps=steps), verdict, culprit
