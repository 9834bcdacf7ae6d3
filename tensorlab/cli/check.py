"""`tensorlab check`: say of each pass whether it keeps a program's results, for our passes or a log of mlir-opt."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from tensorlab.cli import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_trace_arguments(parser)
    parser.set_defaults(check=True)


def main(parser: argparse.ArgumentParser, words: Sequence[str]) -> int:
    from tensorlab.view.reports.traces import TraceView  # The other commands have no use for the views.

    options = common.read_arguments(parser, words)
    text, name = common.read_input(options)
    if not options.steps and not common.takes_log(text, options):
        parser.error("there is nothing to check. Give passes, or a log of mlir-opt --mlir-print-ir-after-all.")
    trace = common.read_trace(text, name, options)
    print(TraceView(trace).findings())
    return common.status_of(trace)
