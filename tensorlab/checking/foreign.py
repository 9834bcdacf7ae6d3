"""Reading the log of another compiler's pipeline."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from tensorlab.checking.blame import check_options, checked
from tensorlab.frontends.files import load
from tensorlab.frontends.logs import read_log
from tensorlab.ir import Module
from tensorlab.rewrite import Trace
from tensorlab.syntax import read_text, source_of

PathLike = str | os.PathLike[str]


def load_trace(
    path: PathLike, *, source: Module | PathLike | None = None, check: bool | Mapping[str, Any] = False
) -> Trace:
    """Reads the log of `mlir-opt --mlir-print-ir-after-all` as a trace, with a step for each pass.

    The log may be in custom or generic form, with or without `--mlir-print-debuginfo` and
    `--mlir-print-ir-module-scope`. Its lines may start with a prefix or a time, as those of `lit` or a build server do.

    - A pass that ran on each function, on any number of threads, is one step.
    - With `--mlir-print-ir-after-change`, only the passes that changed something are steps.
    - With `--mlir-print-ir-before-all`, the log has the input. If it lacks the dumps after the passes, the last result
      is known only if standard output went to the log too, and with module scope each function has a step of its own.
    - If a pass failed or crashed, the trace ends before it, and `.failure` has the error.
    - If a dump is cut short or invalid, `step.error` says where. Later dumps are still read.
    - Functions of one name in several modules are told apart by their locations and types. If that fails, the step's
      error asks for `--mlir-print-ir-module-scope`.

    Args:
        source: The program that `mlir-opt` was given, as a file or a module. If neither this nor the log has it, the
            trace begins after the first pass.
        check: With `True`, or a dict of `tl.check`'s options, each step is compared with the last program that could be
            run. Every public function is checked, in nested modules too, except those that `main` calls. `.blame` holds
            the first step that differs, unless the fault may lie in one that could not be checked. If the first or the
            last steps could not be checked, `.verdict` is inconclusive, and says which steps agree.
    """
    options = check_options(check)
    start = source if source is None or isinstance(source, Module) else load(source)
    record = read_log(source_of(read_text(path), path), start)
    return record if options is None else checked(record, options)
