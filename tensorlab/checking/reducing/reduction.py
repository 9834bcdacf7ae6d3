"""`reduce`, and the program that it gives."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from tensorlab import ir, rewrite
from tensorlab.checking.bisection import Culprit, Inquiry
from tensorlab.checking.experiment import Experiment
from tensorlab.checking.options import Options, sized_by
from tensorlab.checking.progress import Progress, showing_progress
from tensorlab.checking.reducing import narrowing
from tensorlab.checking.reducing.cases import Case, start_of
from tensorlab.checking.reducing.cutting import try_cuts
from tensorlab.checking.reducing.failures import Crash, Miscompile, run_until_error
from tensorlab.checking.reducing.fingerprints import fingerprint_of
from tensorlab.checking.reducing.reports import outputs_of, report_on
from tensorlab.checking.reducing.search import Search
from tensorlab.checking.shrinking import shrunk
from tensorlab.checking.verdict import Verdict
from tensorlab.ir import Error, Module
from tensorlab.ir.machine import Array
from tensorlab.rewrite import Pass, Pipeline


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Reduction(Module):
    """A small program on which a pipeline goes wrong. It is a module like any other, which also has the evidence."""

    pipeline: list[Pass]
    """The steps that are needed to show the fault."""
    verdict: Verdict | None
    """If the result changes, the check of this program before and after those steps."""
    error: Error | None
    """If a step fails, its error."""
    expected: Mapping[str, Array]
    """What the program gives on `inputs`, under names such as `result 0`, `argument 1` and `print 0`."""
    got: Mapping[str, Array]
    """What it gives after the steps, under the same names."""
    is_complete: bool
    """False if the search was interrupted."""
    original_size: int = field(repr=False)
    options: Options = field(repr=False)

    @property
    def inputs(self) -> tuple[Any, ...] | None:
        """The arguments that show the fault, as `tl.run` takes them. An error in a step needs none."""
        return self.verdict.inputs if self.verdict is not None else None

    @property
    def report(self) -> str:
        """One file of MLIR, with the command, the inputs and both results in comments."""
        evidence = self.verdict if self.verdict is not None else self.error
        assert evidence is not None
        return report_on(self, self.pipeline, evidence, self.expected, self.got, self.options)

    def __reduce__(self) -> tuple[object, ...]:
        return _unpickled, (Module(self.op, self.metadata), vars(self))


def _unpickled(module: Module, evidence: dict[str, Any]) -> Reduction:
    return Reduction(module.op, module.metadata, **evidence)


def reduce(
    m: Module,
    pipeline: Pipeline,
    *,
    entry: str | None = None,
    inputs: Any = None,
    fixed: Any = None,
    backend: str = "reference",
    floats: str = "close",
    rtol: float | None = None,
    atol: float | None = None,
    seed: int = 0,
) -> Reduction:
    """The smallest program found on which the pipeline still changes the result, or still fails in the same way.

    The result is a module, which also has the `.inputs` that show the fault, and a `.report` to send. The options are
    those of `check`. It is an error if nothing goes wrong on `m`. A long search shows a progress bar, and an interrupt
    gives the best so far.

    The search deletes functions, ops, results, arguments and attributes. It replaces ops by their operands or by
    constants, inlines calls, flattens loops and branches, and shrinks sizes and bounds. Then it drops steps, rules, and
    the passes of a command such as `mlir-opt`, and simplifies the inputs.

    An edit need not preserve what the program computes. It is kept if the fault stays the same:

    - A wrong result must come from the same step and rule, in a program without undefined behaviour, and must still be
      more than rounding.
    - An exception in a pass must be raised by the same line.
    - A command that fails, crashes or hangs must end in the same way, with the same first diagnostic apart from names
      and numbers, or else the same top of its stack. Each attempt that hangs takes the command's whole `timeout`, so
      give a short one.
    """
    rewrite.require_module(m)
    ir.verify(m := sized_by(inputs, m))
    options = Options(
        entry=entry, inputs=inputs, fixed=fixed, backend=backend, floats=floats, rtol=rtol, atol=atol, seed=seed
    )
    original = Case(Module(m.op, m.metadata), tuple(rewrite.steps_of(pipeline)))
    with showing_progress(in_terminal=True) as progress:
        search, work = _prepared(original, options, progress)
        is_complete = False
        with suppress(KeyboardInterrupt):
            work()
            is_complete = True
    best = search.best
    expected, got = outputs_of(best.verdict) if best.verdict is not None else ({}, {})
    return Reduction(
        best.module.op,
        best.module.metadata,
        pipeline=list(best.steps),
        verdict=best.verdict,
        error=best.error,
        expected=expected,
        got=got,
        is_complete=is_complete,
        original_size=len(original.ops),
        options=replace(options, inputs=None, fixed=None),
    )


def _prepared(original: Case, options: Options, progress: Progress) -> tuple[Search, Callable[[], None]]:
    """Finds out what goes wrong."""
    progress.report("Running the pipeline")
    record, step, error = run_until_error(original)
    if step and error:
        crash = Crash(step=step.name, fingerprint=fingerprint_of(error))
        search = Search(replace(original, error=error), crash, progress)
        return search, partial(_reduce_crash, search, crash, Case(record.module, (step,), error=error))
    inquiry = Inquiry(options, progress)
    verdict, culprit = inquiry.findings(record)
    if verdict.status != "differ":
        doubt = "it cannot be told whether the result changes: " * (verdict.status == "inconclusive")
        raise Error(f"there is nothing to reduce. No step fails, and {doubt}{verdict.reason}")
    if not verdict.trial:
        raise Error(f"there is no result to compare: {verdict.reason} Name another function with entry=.")
    # Where the first or the last program cannot run, the verdict is on one step between them.
    is_whole = verdict.before is record.before and verdict.after is record.module
    start = start_of(verdict.before, (culprit.step.transform,) if culprit and not is_whole else original.steps, verdict)
    fixed = inquiry.latest.fixed if inquiry.latest else {}
    start = replace(start, fixed=frozenset(value for at, value in enumerate(start.parameters) if at in fixed))
    miscompile = Miscompile.of(verdict, culprit, options)
    search = Search(start, miscompile, progress)
    return search, partial(_reduce_miscompile, search, miscompile, culprit)


# The search works on the guilty step alone, with the inputs that are known to fail. That is quick, but less than the
# caller asked for, so the result is then held to the rest.


def _reduce_crash(search: Search, crash: Crash, alone: Case) -> None:
    steps = search.best.steps
    search.attempt(alone)
    search.reduce()
    search.insist(crash, steps)
    search.insist(replace(crash, must_be_defined=True), steps)
    _narrow(search)
    _renumber(search)


def _reduce_miscompile(search: Search, miscompile: Miscompile, culprit: Culprit | None) -> None:
    start = search.best
    if culprit and not try_cuts(search, culprit, str(start.entry)) and len(start.steps) > 1:
        search.attempt(start_of(culprit.step.before, (culprit.step.transform,), culprit.overall))
    search.reduce()
    search.insist(miscompile, start.steps)
    if not miscompile.has_given_inputs:
        search.insist(replace(miscompile, must_be_found=True), start.steps)
    _narrow(search)
    _simplify_inputs(search, miscompile)
    _renumber(search)


def _narrow(search: Search) -> None:
    search.apply(narrowing.STEPS)
    search.failure = replace(search.failure, step=None)  # A step's name may list its parts.
    search.apply(narrowing.PARTS)


def _simplify_inputs(search: Search, miscompile: Miscompile) -> None:
    case, verdict = search.best, search.best.verdict
    assert verdict is not None and verdict.trial
    search.progress.report("Looking for simpler inputs")
    judge = Experiment(verdict.before, verdict.after, miscompile.options_for(case)).judge
    judge.steps = case.budget
    simplest = shrunk(verdict.trial, judge, {at for at, value in enumerate(case.parameters) if value in case.fixed})
    search.attempt(case, lambda: [simplest.args])


def _renumber(search: Search) -> None:
    case = search.best
    search.attempt(
        replace(case, module=_Unnamer().mutate(case.module)), lambda: [case.trial.args] if case.trial else []
    )


class _Unnamer(ir.Mutator):
    """Names that a printer made up, such as `%arg5`, are out of order by now."""

    def mutate_value(self, value: ir.Value) -> ir.Value:
        return ir.Value(value.type) if re.fullmatch(r"arg\d+", value.name or "") else value
