"""Whether a smaller case goes wrong in the same way as the first: with a wrong result, or with an error in a pass."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice

import numpy as np

from tensorlab import ir, rewrite
from tensorlab.checking.arrays import is_inexact
from tensorlab.checking.bisection import Culprit, Inquiry, identity_of
from tensorlab.checking.experiment import Experiment
from tensorlab.checking.external import LaunchError, Tool
from tensorlab.checking.inputs import Generator
from tensorlab.checking.observation import QUICK_STEPS, Arguments, Meter, Subject
from tensorlab.checking.options import Options
from tensorlab.checking.progress import Progress
from tensorlab.checking.reducing.cases import Case
from tensorlab.checking.reducing.fingerprints import fingerprint_of
from tensorlab.checking.trials import Trial
from tensorlab.checking.verdict import Verdict
from tensorlab.ir import Error, Module
from tensorlab.rewrite import Pass, Trace

Calls = Callable[[], Sequence[Arguments]]
"""Arguments to try in place of a case's own. Finding them takes a run, so that waits until they are needed."""

_COST_PER_OP, _COST_OF_A_TOOL = 300, 100_000
_QUICK_EFFORT = 0.1
_MOST_VARIATIONS, _COST_OF_VARIATIONS = 6, 10_000
_FEW_DRAWS, _SPARE_STEPS = 16, 200
_CLEAR = 4
"""A difference of this many times the tolerance is not bad luck in rounding."""


@dataclass(frozen=True, kw_only=True)
class Failure(ABC):
    step: str | None
    """The name of the step that goes wrong, unless any will do."""
    meter: Meter = field(default_factory=Meter)

    def shown_by(self, case: Case, calls: Calls | None = None) -> Case | None:
        """The case with its evidence, if it has this failure."""
        self.meter.spent += _COST_PER_OP * (10 + len(case.ops))
        try:
            ir.verify(case.module)
            return self._shown_by(case, calls)
        except LaunchError:
            raise
        except Error:  # The candidate is invalid, or a pass or the check refuses it.
            return None

    @abstractmethod
    def _shown_by(self, case: Case, calls: Calls | None) -> Case | None: ...

    def _charge_for_tools(self, case: Case) -> None:
        self.meter.spent += _COST_OF_A_TOOL * _count_of_tools(case)


def _count_of_tools(case: Case) -> int:
    return sum(isinstance(step.run, Tool) for step in case.steps)


@dataclass(frozen=True, kw_only=True)
class Crash(Failure):
    """A step raises an error or gives invalid IR; or a tool ends with an error, with a signal or not at all."""

    fingerprint: Hashable
    must_be_defined: bool = False
    """Whether the program must run without undefined behaviour, on some input."""

    def _shown_by(self, case: Case, calls: Calls | None) -> Case | None:
        if self.must_be_defined and not all(_is_defined(case.module, str(root.symbol)) for root in case.roots):
            return None
        self._charge_for_tools(case)
        _, step, error = run_until_error(case)
        is_same = step and error and self.step in (None, step.name) and fingerprint_of(error) == self.fingerprint
        return replace(case, error=error) if is_same else None


def run_until_error(case: Case) -> tuple[Trace, Pass | None, Error | None]:
    """The trace of the steps that work; and the step that fails, if one does."""
    record = Trace(case.module, case.module, ())
    for step in case.steps:
        try:
            more = rewrite.trace(record.module, step)
        except LaunchError:
            raise
        except Error as error:
            return record, step, error
        record = Trace(case.module, more.module, record.steps + more.steps)
    return record, None, None


def _is_defined(module: Module, entry: str) -> bool:
    subject = Subject(module, entry)
    generator = Generator(subject.inputs, [subject])
    draws = chain((draw.args for draw in generator.opening()), iter(generator.ordinary, None))
    return any(subject.observe(args, QUICK_STEPS).ending != "undefined" for args in islice(draws, _FEW_DRAWS))


@dataclass(frozen=True, kw_only=True)
class Miscompile(Failure):
    """The result changes. `check` sets aside the inputs on which the program is undefined, and allows for rounding."""

    options: Options
    first: Trial
    """On the program that was given."""
    rule: str | None = None
    scope: str | None = None
    """Those of the guilty rewrite, as far as they must stay the same."""
    must_be_found: bool = False
    """Whether a check must find the difference by itself, without being given the inputs."""

    @staticmethod
    def of(verdict: Verdict, culprit: Culprit | None, options: Options) -> Miscompile:
        assert verdict.trial
        rule = culprit.rule if culprit and culprit.rewrite is not None else None
        return Miscompile(step=culprit.step.name if culprit else None, options=options, first=verdict.trial, rule=rule)

    @property
    def has_given_inputs(self) -> bool:
        """Then no others are made up, since the passes may be right to assume something about them."""
        return self.options.inputs is not None or self.options.fixed is not None

    def options_for(self, case: Case) -> Options:
        return replace(self.options, entry=case.entry, inputs=None, fixed=None)

    def _shown_by(self, case: Case, calls: Calls | None) -> Case | None:
        if not calls and self._is_hopeless(case):
            return None
        self._charge_for_tools(case)
        record = rewrite.trace(case.module, case.steps)
        if not self._may_be_wrong(record):
            return None
        experiment = Experiment(case.module, record.module, self.options_for(case), effort=_QUICK_EFFORT, shrinks=False)
        verdict = experiment.judged(filter(self._counts, self._trials(experiment, case, calls)))
        self.meter.spent += experiment.judge.spent
        if verdict.status != "differ" or not verdict.trial or not self.is_like(verdict.trial):
            return None
        if not self._has_same_culprit(record, verdict, case):
            return None
        if self.must_be_found and not self._is_found(record):
            return None
        return case.with_evidence(
            verdict, baseline.run.steps if (baseline := experiment.judge.baseline) else case.length
        )

    def _is_hopeless(self, case: Case) -> bool:
        """Deleting an op can make a loop endless. And a run finds undefined behaviour sooner than a tool starts."""
        if case.args is None or case.is_long or not (case.has_loops or _count_of_tools(case)):
            return False
        subject = Subject(case.module, case.entry, meter=self.meter)
        ending = subject.observe(case.args, min(QUICK_STEPS, 2 * case.length + _SPARE_STEPS)).ending
        return ending != "finished" if _count_of_tools(case) else ending == "unfinished"

    def _may_be_wrong(self, record: Trace) -> bool:
        if self.rule is None:
            return record.module is not record.before or self.options.backend != "reference"
        return any(self._is_guilty(identity_of(each)) for step in record.steps for each in step.rewrites)

    def _is_guilty(self, identity: tuple[str, str | None]) -> bool:
        return self.rule in (None, identity[0]) and self.scope in (None, identity[1])

    def _trials(self, experiment: Experiment, case: Case, calls: Calls | None) -> Iterator[Trial]:
        """The input that is known to fail comes first. An edit may have spoilt it, so a few like it follow."""
        judge, edgy = experiment.judge, (case.trial or self.first).edgy
        if calls:
            yield from experiment.on(calls(), edgy)
        elif case.args is None:
            yield from experiment.generated()
        else:
            judge.steps, experiment.is_given = case.budget, True
            yield (known := judge(args := case.args[: len(experiment.types)], edgy))
            count = min(_MOST_VARIATIONS, int(_COST_OF_VARIATIONS / max(known.cost, 1)))
            if count and args and not self.has_given_inputs:
                generator = Generator(experiment.types, [judge.a, judge.b], self.options.is_strict, self.options.seed)
                yield from (judge(generator.varied(args, edgy), edgy) for _ in range(count))

    def _counts(self, trial: Trial) -> bool:
        return trial.outcome != "differ" or self.is_like(trial)

    def is_like(self, trial: Trial) -> bool:
        """A wrong number must not turn into a fault or an overflow, nor dwindle to what rounding might explain."""
        first, mismatch = self.first, trial.mismatch
        if first.fault or trial.fault:
            return bool(first.fault and trial.fault and fingerprint_of(first.fault) == fingerprint_of(trial.fault))
        assert mismatch and first.mismatch
        if (mismatch.index is None) != (first.mismatch.index is None):
            return False
        return _is_finite(trial) >= _is_finite(first) and _margin(trial) >= min(_margin(first), _CLEAR)

    def _has_same_culprit(self, record: Trace, verdict: Verdict, case: Case) -> bool:
        changes = [step for step in record.steps if step.after is not step.before]
        if self.step is None and self.rule is None:
            return True
        if len(changes) == 1 and all(self._is_guilty(identity_of(each)) for each in changes[0].rewrites):
            return self.step in (None, changes[0].name)
        inquiry = Inquiry(self.options_for(case), Progress())
        _, culprit = inquiry.explained(record, verdict)
        self.meter.spent += inquiry.latest.judge.spent if inquiry.latest else 0
        return culprit is not None and self.step in (None, culprit.step.name) and self._is_guilty(culprit.identity)

    def _is_found(self, record: Trace) -> bool:
        return Inquiry(self.options, Progress()).verdict(record.before, record.module).status == "differ"


def _is_finite(trial: Trial) -> bool:
    found = trial.mismatch
    outputs = (found.expected, found.got) if found and found.index is not None else ()
    return all(np.isfinite(each).all() for each in outputs if is_inexact(each))


def _margin(trial: Trial) -> float:
    return trial.error / trial.tolerance if trial.tolerance else np.inf
