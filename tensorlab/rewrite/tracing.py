"""Running a pipeline, and the record of what each of its steps did."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from os import PathLike
from time import perf_counter
from typing import Any, NamedTuple

from tensorlab import ir
from tensorlab.ir import Displayable, Error, Module, VerifyError, counted
from tensorlab.ir.drops import without_stale_drops
from tensorlab.ir.errors import from_user_code
from tensorlab.ir.host import host
from tensorlab.ir.limits import without_collection
from tensorlab.ir.verifier import verify_changes
from tensorlab.rewrite.confinement import pieces_of, steps_within
from tensorlab.rewrite.log import Log, Miss, Rewrite
from tensorlab.rewrite.misses import missing_dialect, nearest_misses
from tensorlab.rewrite.pipeline import Pass, Pipeline
from tensorlab.rewrite.provisional import Change, remembering, require_ops
from tensorlab.rewrite.replay import Replay, ReplayError


@dataclass(frozen=True, eq=False, repr=False)
class Step(Displayable):
    """One pass or rule of a pipeline. `after is before` if it changed nothing."""

    name: str
    """That of the pass or the rule."""
    before: Module
    """The module that the step was given."""
    after: Module
    """The module that it made."""
    rewrites: tuple[Rewrite, ...]
    """Its single changes, in order. A Python function, a command or a pass in a log records none."""
    seconds: float
    """How long it took."""
    verdict: Any = field(default=None, kw_only=True)
    """If the trace was checked: whether `after` computes what the last program that could run before it does."""
    error: Error | None = field(default=None, kw_only=True)
    """In a log: why the program before or after the pass is not known. Then `after is before`."""
    _pass: Pass = field(kw_only=True)
    _skipped: tuple[Miss, ...] = field(default=(), kw_only=True)
    _doubt: str = field(default="", kw_only=True)
    """In a log: what, if not the pass, may explain a difference."""

    @property
    def spelling(self) -> str:
        """The name with the pass's options, as in a pipeline."""
        return self._pass.spelling

    @property
    def transform(self) -> Pass:
        """The pass, with its options, as a step for another pipeline."""
        return self._pass

    @property
    def _rules(self) -> list[str]:
        """The rule of each rewrite. A schedule's step knows them without writing its IR."""
        return [rewrite.rule for rewrite in self.rewrites]

    @cached_property
    def misses(self) -> tuple[Miss, ...]:
        """The ops that a pass had to leave alone, or for rules of which none applied, the nearest matches first.

        A built-in pass also says here that the program has no op of its dialect. They are worked out when first asked
        for, which calls a rule's guard and function again.
        """
        is_built_in = bool(self._pass.doc) and self.name in host().passes
        if self.rewrites or self._skipped or self.after is not self.before or not (is_built_in or self._pass.rules):
            return self._skipped
        pieces = pieces_of(self.before, self._pass.within)
        if is_built_in:
            return missing_dialect(self.name, pieces)
        misses = [miss for piece in pieces for miss in nearest_misses(piece, self._pass.rules)]
        present = {miss.rule for miss in misses if miss.op}
        absent = {miss.rule: miss for miss in misses if miss.rule not in present}
        return tuple(sorted([*(miss for miss in misses if miss.op), *absent.values()], key=lambda miss: -miss.nearness))

    def applied_to(self, module: Module) -> Module:
        """What the same pass makes of another module."""
        return _run(self._pass, module, Log())

    def at(self, count: int) -> Module:
        """The program after this many of the step's rewrites, rebuilt by running the pass again.

        It is an error if the pass no longer makes the recorded rewrites, as when a rule reads a variable that has
        changed. A blame then points at the whole step.
        """
        if not isinstance(count, int) or not 0 <= count <= len(self.rewrites):
            raise Error(f"'{self.name}' made {counted(len(self.rewrites), 'rewrite')}, so there is no step {count!r}.")
        if count == 0:
            return self.before
        if count == len(self.rewrites):
            return self.after
        replay = Replay(self.before, self.rewrites[:count])
        try:
            # Not verified: a pass may break a rule of the IR with one rewrite, and mend it with the next.
            with without_collection():
                module = self._pass.run(self.before, replay)
        except Error as error:
            raise self._unrepeatable(replay, f"now fails ({error.message})") from error
        if replay.matched < count:
            raise self._unrepeatable(replay, "now does something else")
        return module

    def _unrepeatable(self, replay: Replay, outcome: str) -> Error:
        return ReplayError(
            f"cannot rebuild the program inside '{self.name}': at rewrite {replay.matched + 1:,} of "
            f"{len(self.rewrites):,}, it {outcome}. Has something changed that a rule reads? Trace the pipeline again."
        )

    def __repr__(self) -> str:
        return f"<Step {self.name}: {counted(len(self._rules), 'rewrite')}>"


class Failure(NamedTuple):
    """The pass that came after the last step of a trace, and failed."""

    name: str
    error: Error


@dataclass(frozen=True, eq=False, repr=False)
class Trace(Displayable):
    """The record of a pipeline's run.

    It displays a line for each pass, with its count of ops and its time, and then the program before and after.
    Consecutive passes that did nothing share a line. Each pass's own diff is folded below.
    """

    before: Module
    """The module that the pipeline was given."""
    module: Module
    """The result."""
    steps: tuple[Step, ...]
    """One for each pass or rule, in order."""
    verdict: Any = None
    """If the trace was checked: whether `module` computes what `before` does."""
    blame: Any = None
    """If the check found a difference: the step and the rewrite that went wrong. Otherwise `None`."""
    failure: Failure | None = None
    """In a log: the pass that failed or crashed, and its error. Otherwise `None`."""

    def save(self, path: str | PathLike[str], rewrites: int = 100) -> None:
        """Writes a report: one HTML file that opens without a kernel or a network.

        It holds the stepper, the input, the pipeline, and the versions of tensorlab, JAX, NumPy and Python. Each pass
        gets a picture, and so do the first `rewrites` single rewrites. The page says how many it left out. In a
        large program, all but the first few are drawn without the ops around them. Large constants of the input read
        `dense<...>`, so attach `trace.before.text()` too if a bug depends on them.

        A pass that fails leaves no trace to save. The command `tensorlab view` writes a report even then.
        """
        host().save_report(self, path, rewrites)

    def __repr__(self) -> str:
        return f"<Trace of {', '.join(step.name for step in self.steps) or 'no steps'}>"


def apply(m: Module, pipeline: Pipeline, *, within: str | None = None) -> Module:
    """The module after a pipeline, verified. If nothing changed, it is `m` itself.

    Args:
        pipeline: Names of passes, as in `"cse,specialize-shapes{shapes=2x3}"`. MLIR's nesting, as in `func.func(cse)`,
            is accepted, but every pass acts on all functions. Or a list of names, rules, conversions, mutators and
            functions from module to module, each of which is a step of its own.
        within: The name of the layers on which to act, such as `"h.1"`. By default, the whole program.
    """
    require_module(m)
    for step in steps_within(m, pipeline, within):
        m = _run(step, m, Log())
    return m


def trace(m: Module, pipeline: Pipeline, *, within: str | None = None) -> Trace:
    """Like `apply`, but keeps the program before and after each step, and each single rewrite."""
    require_module(m)
    before, steps = m, []
    for step in steps_within(m, pipeline, within):
        log, start = Log(keep=True), perf_counter()
        after = _run(step, before, log)
        seconds, skipped = perf_counter() - start, tuple(Miss(step.name, *each) for each in log.skipped.items())
        steps.append(Step(step.name, before, after, tuple(log.rewrites), seconds, _pass=step, _skipped=skipped))
        before = after
    return Trace(m, before, tuple(steps))


def trace_until_failure(module: Module, steps: Iterable[Pass]) -> Trace:
    done: list[Step] = []
    after, failure = module, None
    for step in steps:
        try:
            done += trace(after, step).steps
        except Error as error:
            failure = Failure(step.spelling, error)
            break
        after = done[-1].after
    return Trace(module, after, tuple(done), failure=failure)


def require_module(m: object) -> None:
    if not isinstance(m, Module):
        hints = {str: " Parse it first, with tl.parse.", Trace: " A trace's result is its .module."}
        hint = "".join(text for kind, text in hints.items() if isinstance(m, kind))
        raise Error(f"expected a module, not {type(m).__name__}.{hint}")


def _verified(module: Module) -> Module:
    """Merging two values can leave a drop above a use. That is rare, so it is looked for only if something is wrong."""
    try:
        verify_changes(module)
    except VerifyError:
        module = module.with_op(without_stale_drops(module.op))
        verify_changes(module)
    return module


def _run(step: Pass, before: Module, log: Log) -> Module:
    require_ops(before)
    with without_collection():
        try:
            after = step.run(before, log)
        except Error:
            raise
        except Exception as error:
            ir.verify(before)
            raise from_user_code(f"the pass '{step.name}'", error) from error
        if after.op is before.op:
            return before
        try:
            after = _verified(after)
        except Exception as error:
            ir.verify(before)  # A pass is not to blame for what it was given.
            fault = error if isinstance(error, Error) else Error(f"it holds something that is not IR ({error}).")
            cause = error.__cause__ if error is fault else error
            raise VerifyError(f"'{step.name}' made an invalid program: {fault.message}", fault.location) from cause
    after = after if after.metadata or not before.metadata else before.with_op(after.op)
    return remembering(before, after, Change(step.spelling, partial(apply, pipeline=step), step.name in host().passes))
