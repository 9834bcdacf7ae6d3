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
    """The log of `mlir-opt --mlir-print-ir-after-all`, as a trace.

    Such a log lacks the input, so the first pass is a step only if `source` gives it. `check` is as for `trace`.
    """
    options = check_options(check)
    start = source if source is None or isinstance(source, Module) else load(source)
    record = read_log(source_of(read_text(path), path), start)
    return record if options is None else checked(record, options)
