"""Finding the pass, and then the single rewrite, that made a program wrong."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

from tensorlab.analysis.diff import diff
from tensorlab.checking.equivalence import entries_to_check, verdict_on, without_trials
from tensorlab.checking.experiment import Experiment
from tensorlab.checking.observation import SignatureError
from tensorlab.checking.options import Options
from tensorlab.checking.progress import Progress
from tensorlab.checking.shrinking import is_worth_shrinking
from tensorlab.checking.verdict import Verdict
from tensorlab.ir import Module, Op
from tensorlab.rewrite import Rewrite, Step, Trace
from tensorlab.rewrite.replay import ReplayError


@dataclass(frozen=True, eq=False)
class Culprit:
    """The change from `before` to `after`, which first makes the program fail on the counterexample of `overall`."""

    step: Step
    rewrite: int | None
    before: Module
    after: Module
    overall: Verdict
    options: Options

    @property
    def rule(self) -> str:
        return self.step.name if self.rewrite is None else self.step.rewrites[self.rewrite].rule

    @property
    def identity(self) -> tuple[str, str | None]:
        """What it shares with the same fault in another program."""
        return (self.rule, None) if self.rewrite is None else identity_of(self.step.rewrites[self.rewrite])

    @property
    def scope(self) -> str:
        if (scope := self.identity[1]) is not None:
            return scope
        return self.suspects[0].location.scope if self.suspects else ""

    @cached_property
    def verdict(self) -> Verdict:
        """It takes more runs of the whole program, so it waits until it is asked for."""
        inquiry = Inquiry(self.options, Progress())
        verdict = inquiry.again(self.overall, self.before, self.after, shrinks=True)
        if verdict.status == "differ":
            return verdict
        # Small errors added up, and this change took them over the tolerance.
        return inquiry.again(self.overall, self.overall.before, self.after, shrinks=True)

    @cached_property
    def removed(self) -> list[Op]:
        return list(diff(self.before, self.after).removed)

    @cached_property
    def suspects(self) -> list[Op]:
        """The op where the programs part, then those that were removed, users first. Ops with regions are large."""
        assert self.overall.trial
        experiment = self.experiment()
        parting = experiment.judge.parting(self.overall.trial) if experiment else None
        found = [parting.counterpart] if parting and parting.counterpart else []
        return sorted([*found, *reversed(self.removed)], key=lambda op: bool(op.regions))

    def experiment(self) -> Experiment | None:
        """One that takes the counterexample, unless a pass has changed the signature."""
        options = replace(self.options, entry=self.overall.entry, inputs=None, fixed=None)
        try:
            experiment = Experiment(self.before, self.after, options)
        except SignatureError:
            return None
        return experiment if self.overall.trial and len(experiment.types) == len(self.overall.trial.args) else None


def identity_of(rewrite: Rewrite) -> tuple[str, str | None]:
    """Its rule and its op's scope. A whole function's scope does not say where the change is."""
    op = next(iter((*rewrite.removed, *rewrite.added)), None)
    return rewrite.rule, op.location.scope if op and "symbol" not in op.decl.traits else None


class Inquiry:
    """Checks with the same options. Each takes over what the last one learnt about the same first program."""

    def __init__(self, options: Options, progress: Progress, effort: float = 1) -> None:
        self.options, self.progress, self.effort = options, progress, effort
        self.latest: Experiment | None = None

    def findings(self, record: Trace) -> tuple[Verdict, Culprit | None]:
        return self.explained(record, self.verdict(record.before, record.module))

    def explained(self, record: Trace, verdict: Verdict) -> tuple[Verdict, Culprit | None]:
        """Given the verdict on the whole pipeline."""
        changes = [step for step in record.steps if step.after is not step.before]
        if verdict.status == "differ":
            # No step is to blame for a backend that gets the first program wrong too.
            if verdict.trial and verdict.backend != "reference" and self.is_wrong(record.before, verdict):
                return verdict, None
            if not verdict.trial or not changes:  # Without a trial, a function is gone.
                return verdict, None
            guilty = changes[_first(len(changes), lambda at: self.is_wrong(changes[at].after, verdict))]
            return verdict, self.culprit(guilty, verdict)
        # The first or the last program may not run at all, while those of a step between them do.
        for step in changes if verdict.status == "inconclusive" and len(changes) > 1 else ():
            if (own := self.verdict(step.before, step.after)).status == "differ" and own.trial:
                return own, self.culprit(step, own)
        return verdict, None

    def culprit(self, step: Step, overall: Verdict) -> Culprit:
        """The whole step, if it has no rewrites, or does not make the same ones when it runs again."""
        if step.rewrites:
            with suppress(ReplayError):
                position = _first(len(step.rewrites), lambda at: self.is_wrong(step.at(at + 1), overall))
                return Culprit(step, position, step.at(position), step.at(position + 1), overall, self.options)
        return Culprit(step, None, step.before, step.after, overall, self.options)

    def verdict(self, a: Module, b: Module) -> Verdict:
        """With the first counterexample found: a shrunk one is degenerate, and may hide the earliest fault."""
        entries = entries_to_check(a, self.options)
        for entry in entries:  # This raises if the options are wrong, or nothing can run.
            self.latest = Experiment(a, a, replace(self.options, entry=entry))
        experiment = partial(Experiment, a, b, effort=self.effort, shrinks=False, progress=self.progress)
        try:
            if len(entries) > 1:
                return verdict_on(a, b, self.options, lambda options: experiment(options).run())
            self.latest = experiment(self.options, earlier=self.latest)
            return self.latest.run()
        except SignatureError as error:  # A pass may change a signature on purpose.
            return without_trials(error, a, b)

    def simplest(self, verdict: Verdict) -> Verdict:
        trial = verdict.trial if verdict.status == "differ" else None
        if self.options.inputs is not None or not trial or not is_worth_shrinking(trial):
            return verdict
        return replace(self.again(verdict, verdict.before, verdict.after, shrinks=True), trials=verdict.trials)

    def again(self, verdict: Verdict, a: Module, b: Module, shrinks: bool = False) -> Verdict:
        """The verdict on two other programs, on the same counterexample."""
        assert verdict.trial
        self.progress.report("Looking for the rewrite that is to blame")
        options = replace(self.options, entry=verdict.entry)
        earlier = self.latest if self.latest and self.latest.first.signature.name == verdict.entry else None
        try:
            self.latest = Experiment(a, b, options, effort=self.effort, shrinks=shrinks, earlier=earlier)
        except SignatureError as error:  # A step in the middle has another signature.
            return without_trials(error, a, b)
        return self.latest.repeat(verdict.trial)

    def is_wrong(self, module: Module, overall: Verdict) -> bool:
        return self.again(overall, overall.before, module).status == "differ"


def _first(count: int, is_wrong: Callable[[int], bool]) -> int:
    """By bisection, a position that is wrong while the one before it is right. The last is known to be wrong."""
    return bisect_left(range(count - 1), True, key=is_wrong)
