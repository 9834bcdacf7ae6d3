"""Reading the log of `mlir-opt --mlir-print-ir-after-all` as a trace.

`dumps` cuts the text up, `placing` finds the op that each dump shows, `history` the pass that changed it, and
`grouping` makes one step of a pass that ran on many functions.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, NoReturn

from tensorlab import ir
from tensorlab.frontends.logs.dumps import Contents, contents_of, is_log
from tensorlab.frontends.logs.grouping import groups_of
from tensorlab.frontends.logs.history import GIVE_SOURCE, History
from tensorlab.frontends.logs.outline import ROOT, Outline, is_same
from tensorlab.ir import Error, Module, Op, UnsupportedError
from tensorlab.ir.limits import without_collection
from tensorlab.ir.locations import Source
from tensorlab.rewrite import Failure, Pass, Step, Trace

_DIAGNOSTIC = re.compile(r"^.*\berror: .*|^.*\bAssertion .* failed.*|^LLVM ERROR: .*", re.MULTILINE)
_CRASH = re.compile(r"^(?:PLEASE submit a bug report|Stack dump:|LLVM ERROR: )", re.MULTILINE)
_AFTER_A_GAP = "The fault may be in an earlier step, whose result is not known."
_TWO_FUNCTIONS = f"The dumps may be of two functions that have one name. {GIVE_SOURCE}"


class _Version(NamedTuple):
    name: str
    """Of the pass that made it."""
    module: Module | Error
    doubt: str = ""


def read_log(log: Source, source: Module | None) -> Trace:
    """Without `source` or a dump from before the first pass, the trace begins after that pass."""
    with without_collection():
        contents = contents_of(log)
        history = History(contents, source.op if source else None)
        failure = _failure(contents)
        versions = list(_versions(history, source, contents.dumps[0].name))
    if not (failure or any(dump.is_after for dump in contents.dumps)):
        for name, run in {run.dump.name: run for run in history.running.values()}.items():
            message = "the log does not show what this pass made. Print it with --mlir-print-ir-after-all."
            versions.append(_Version(name, UnsupportedError(message, run.dump.location)))
    modules = [each.module for each in versions if isinstance(each.module, Module)]
    if not modules and failure:
        raise Error(f"the first pass in this log failed, so it holds no program. {failure.error.message}")
    if not modules or not (failure or any(isinstance(dump.op, Op) for dump in contents.dumps)):
        raise next(each.module for each in versions if isinstance(each.module, Error))
    return _trace_of(versions, modules[0], failure)


def _versions(history: History, source: Module | None, first_pass: str) -> Iterator[_Version]:
    """The program at the start, and after each step up to one that failed."""
    outline = Outline(history.placer.frame)
    first = [change for change in history.changes if change.name is None]
    groups = [first, *groups_of([change for change in history.changes if change.name is not None])]
    if not (history.start or first):  # Only a failed pass was printed. What it left may still be a program.
        groups[0] = [change._replace(has_failed=False) for change in history.changes[:1]]
    latest, is_pieced = source, history.start is None
    for group in groups:
        if any(change.has_failed for change in group):
            return
        # Where the first pass comes again, the pipeline may have gone on to another module.
        is_again = group is not groups[0] and group[0].name == first_pass and not history.placer.is_complete
        for change in group:
            outline.put(change.place, change.op)
            is_pieced &= change.place != ROOT
        module = _verified(outline.get(ROOT), latest, is_pieced)
        latest = module if isinstance(module, Module) else latest
        yield _Version(group[0].name or "" if group else "", module, _TWO_FUNCTIONS * is_again)


def _verified(op: Op | Error, latest: Module | None, is_pieced: bool) -> Module | Error:
    if isinstance(op, Error):
        return op
    if latest and is_same(latest.op, op):
        return latest
    try:
        ir.verify(module := latest.with_op(op) if latest else Module(op))
    except ir.VerifyError as error:
        return ir.VerifyError(f"{error.message} {GIVE_SOURCE}", error.location) if is_pieced else error
    return module


def _failure(contents: Contents) -> Failure | None:
    """The first error in the log is the cause."""
    said = found[0].strip() if (found := _DIAGNOSTIC.search(contents.messages)) else ""
    if failed := next((dump for dump in reversed(contents.dumps) if dump.has_failed), None):
        return Failure(failed.name, Error(f"'{failed.name}' failed{said and ': '}{said or '.'}", failed.location))
    if not _CRASH.search(contents.messages):
        return None
    last = contents.dumps[-1]
    name, what = ("the next pass",) * 2 if last.is_after else (last.name, f"'{last.name}'")
    hint = " To learn which, print the log with --mlir-print-ir-before-all." * last.is_after
    return Failure(name, Error(f"{what} crashed{said and ': '}{said or '.'}{hint}"))


def _trace_of(versions: Sequence[_Version], first: Module, failure: Failure | None) -> Trace:
    """A step whose result is not known leaves the program as it was, and has the reason."""
    steps, before, has_begun = [], first, isinstance(versions[0].module, Module)
    for previous, (name, module, doubt) in pairwise(versions):
        after, error = (before, module) if isinstance(module, Error) else (module, None)
        if not error and isinstance(previous.module, Error):
            error, doubt, has_begun = None if has_begun else previous.module, _AFTER_A_GAP, True
        steps.append(Step(name, before, after, (), 0.0, error=error, _pass=Pass(name, "", logged), _doubt=doubt))
        before = after
    return Trace(first, before, tuple(steps), failure=failure)


def logged(*_: object) -> NoReturn:
    """What a pass of a log runs."""
    raise UnsupportedError("a pass that is known only from a log cannot be run again.")
