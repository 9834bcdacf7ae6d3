"""`tensorlab check`: say of each pass whether it keeps a program's results, for our passes or a log of mlir-opt."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from tensorlab.checking import prove
from tensorlab.cli import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_trace_arguments(parser)
    parser.add_argument("--prove", action="store_true", help="prove it for every input, in place of trying some")
    parser.set_defaults(check=True)


def main(parser: argparse.ArgumentParser, words: Sequence[str]) -> int:
    from tensorlab.view.reports.traces import TraceView  # The other commands have no use for the views.
    from tensorlab.view.reports.verdicts import VerdictView

    options = common.read_arguments(parser, words)
    text, name = common.read_input(options)
    if not options.steps and not common.takes_log(text, options):
        parser.error("there is nothing to check. Give passes, or a log of mlir-opt --mlir-print-ir-after-all.")
    options.check = not options.prove
    trace = common.read_trace(text, name, options)
    if trace.failure or not options.prove:
        print(TraceView(trace).findings())
        return common.status_of(trace)
    verdict = prove(trace, entry=options.entry, floats=options.floats)
    print(VerdictView(verdict).text())
    return common.STATUSES[verdict.status]
