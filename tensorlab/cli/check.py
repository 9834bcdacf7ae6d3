"""`tensorlab check`: say of each pass whether it keeps a program's results, for our passes or a log of mlir-opt.

The exit status is 0 if the check agrees or the proof succeeds, 1 if the results differ or a pass failed, and 3 if it is
inconclusive.
"""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from tensorlab.checking import prove
from tensorlab.cli import common, traces
from tensorlab.view.reports.traces import TraceView
from tensorlab.view.reports.verdicts import VerdictView


def add_arguments(parser: argparse.ArgumentParser) -> None:
    traces.add_trace_arguments(parser)
    parser.add_argument("--prove", action="store_true", help="prove it for every input, in place of trying some")
    parser.set_defaults(check=True)


def main(parser: argparse.ArgumentParser, words: Sequence[str]) -> int:
    options = common.read_arguments(parser, words)
    text, name = common.read_input(options)
    if not options.steps and not traces.takes_log(text, options):
        parser.error("there is nothing to check. Give passes, or a log of mlir-opt --mlir-print-ir-after-all.")
    options.check = not options.prove
    trace = traces.read_trace(text, name, options)
    if trace.failure or not options.prove:
        print(TraceView(trace).findings())
        return traces.status_of(trace)
    verdict = prove(trace, entry=options.entry, floats=options.floats)
    print(VerdictView(verdict).text())
    return traces.STATUSES[verdict.status]
