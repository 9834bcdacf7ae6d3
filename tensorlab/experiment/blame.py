"""Finding the pass, and then the single rewrite, that made a program wrong."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from tensorlab import rewrite
from tensorlab.analysis.diff import diff
from tensorlab.backends.signature import find_entry
from tensorlab.experiment.equivalence import OPTIONS, Experiment, entries_to_check, verdict_on
from tensorlab.experiment.observation import SignatureError
from tensorlab.experiment.progress import Progress, showing_progress
from tensorlab.experiment.reduction import reduced
from tensorlab.experiment.shrinking import is_worth_shrinking
from tensorlab.experiment.verdict import Verdict
from tensorlab.ir import Displayable, Error, Module, Op, suggestion
from tensorlab.rewrite import Pipeline, Step, Trace

_REDUCING_EFFORT = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class Blame(Displayable):
    """The first change after which a pipeline's program is wrong."""

    step: Step
    rewrite: int | None
    """The guilty rewrite's position in `step.rewrites`. `None` for a step that does not record its rewrites."""
    rule: str
    verdict: Verdict
    """On the whole program, just before and just after the change."""
    reproducer: Module
    """A few ops on which the step goes wrong."""
    example: Verdict
    """On the reproducer, before and after the step."""
    trace: Trace
    """The pipeline's run, which the stepper needs."""

    def __repr__(self) -> str:
        return f"<Blame on {self.rule}: {self.example.reason}>"


def trace(m: Module, pipeline: Pipeline, *, check: bool | Mapping[str, Any] = False) -> Trace:
    """Like `apply`, but keeps the program before and after each step, and each single rewrite.

    With `check=True`, or a dict of `tl.check`'s options, `.verdict` compares the result with `m`.
    If they differ, `.blame` holds the guilty step and rule, and a reproducer.
    """
    options = check_options(check)
    record = rewrite.trace(m, pipeline)
    return record if options is None else checked(record, options)


def check_options(check: object) -> dict[str, Any] | None:
    if not isinstance(check, bool | Mapping):
        raise Error(f"check is True, False or a dict of options such as {{'floats': 'strict'}}, not {check!r}.")
    for name in check if isinstance(check, Mapping) else ():
        if name not in OPTIONS:
            raise Error(f"a check has no option {name!r}.{suggestion(str(name), OPTIONS)}")
    return dict(check) if isinstance(check, Mapping) else {} if check else None


def checked(record: Trace, options: Mapping[str, Any]) -> Trace:
    """The trace with its verdict, and its blame if there is any."""
    with showing_progress() as progress:
        return _checked(record, _Inquiry(record, dict(options), progress))


def _checked(record: Trace, inquiry: _Inquiry) -> Trace:
    verdict = inquiry.verdict(record.before, record.module)
    changes = [step for step in record.steps if step.after is not step.before]
    if verdict.status == "differ" and not verdict.trial:  # A function is gone.
        return replace(record, verdict=verdict)
    if verdict.status == "differ":
        guilty = changes[_first(len(changes), lambda at: inquiry.is_wrong(changes[at].after, verdict))]
        blame = inquiry.blame(guilty, verdict)
        return replace(record, verdict=inquiry.simplest(verdict), blame=blame)
    # The first or the last program may not run at all, while those of a step between them do.
    for step in changes if verdict.status == "inconclusive" and len(changes) > 1 else ():
        if (own := inquiry.verdict(step.before, step.after)).status == "differ":
            return replace(record, verdict=inquiry.simplest(own), blame=inquiry.blame(step, own))
    return replace(record, verdict=verdict)


def _first(count: int, is_wrong: Callable[[int], bool]) -> int:
    """By bisection, a position that is wrong while the one before it is right. The last is known to be wrong."""
    return bisect_left(range(count - 1), True, key=is_wrong)


class _Inquiry:
    def __init__(self, record: Trace, options: dict[str, Any], progress: Progress) -> None:
        self.record, self.inputs, self.options = record, options.pop("inputs", None), options
        self.progress = progress
        self.latest: Experiment | None = None

    def verdict(self, a: Module, b: Module) -> Verdict:
        """With the first counterexample found: a shrunk one is degenerate, and may hide the earliest fault."""
        for entry in entries_to_check(a, self.options.get("entry"), self.inputs, self.options.get("fixed")):
            Experiment(a, a, **self.options | {"entry": entry})  # Raises if the options are wrong, or nothing can run.
        try:
            return verdict_on(a, b, inputs=self.inputs, shrinks=False, progress=self.progress, **self.options)
        except SignatureError as error:  # A pass may change a signature on purpose.
            return Verdict("inconclusive", error.message, a, b)

    def simplest(self, verdict: Verdict) -> Verdict:
        assert verdict.trial
        if self.inputs is not None or not is_worth_shrinking(verdict.trial):
            return verdict
        return replace(self.again(verdict, verdict.before, verdict.after, shrinks=True), trials=verdict.trials)

    def again(self, verdict: Verdict, a: Module, b: Module, shrinks: bool = False) -> Verdict:
        """The verdict on two other programs, on the same counterexample."""
        assert verdict.trial
        self.progress.report("Looking for the rewrite that is to blame")
        options = self.options | {"entry": verdict.entry, "shrinks": shrinks and self.inputs is None}
        try:
            self.latest = Experiment(a, b, **options, earlier=self.latest)
        except SignatureError as error:  # A step in the middle has another signature.
            return Verdict("inconclusive", error.message, a, b)
        return self.latest.repeat(verdict.trial)

    def is_wrong(self, module: Module, overall: Verdict) -> bool:
        return self.again(overall, overall.before, module).status == "differ"

    def blame(self, step: Step, overall: Verdict) -> Blame:
        position, before, after = None, step.before, step.after
        if step.rewrites:
            position = _first(len(step.rewrites), lambda at: self.is_wrong(step.at(at + 1), overall))
            before, after = step.at(position), step.at(position + 1)
        verdict = self.again(overall, before, after, shrinks=True)
        if verdict.status != "differ":  # Small errors added up, and this change took them over the tolerance.
            verdict = self.again(overall, overall.before, after, shrinks=True)
        rule = step.name if position is None else step.rewrites[position].rule
        reproducer = reduced(
            before,
            find_entry(before, overall.entry),
            _suspects(verdict, before, after),
            self.failure_of(step),
        )
        example = verdict if reproducer is before else self.attempt(step, reproducer, shrinks=True)
        return Blame(step, position, rule, verdict, reproducer, example, self.record)

    def failure_of(self, step: Step) -> Callable[[Module], bool]:
        return lambda module: self.attempt(step, module, shrinks=False).status == "differ"

    def attempt(self, step: Step, module: Module, shrinks: bool) -> Verdict:
        after = step.applied_to(module)
        if after is module:
            return Verdict("agree", "the step changes nothing.", module, after)
        options: dict[str, Any] = self.options | {"entry": None, "fixed": None}
        return Experiment(module, after, **options, effort=_REDUCING_EFFORT, shrinks=shrinks).run()


def _suspects(verdict: Verdict, before: Module, after: Module) -> list[Op]:
    """The op where the programs part, then those that were removed, users first. Ops with regions are large."""
    parting = verdict.parting
    ops = [*([parting.counterpart] if parting and parting.counterpart else []), *reversed(diff(before, after).removed)]
    return sorted(ops, key=lambda op: bool(op.regions))
