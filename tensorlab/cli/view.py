"""`tensorlab view`: write what passes do to a program as one self-contained HTML file.

If a pass fails, the file holds the passes before it and the error, and the exit status is 1. A program that cannot be
read gives no file. Drawing a single rewrite runs its pass again, so use --rewrites 0 for a quick report of a large
program.
"""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from tensorlab.cli import common, traces
from tensorlab.view.reports import page


def add_arguments(parser: argparse.ArgumentParser) -> None:
    traces.add_trace_arguments(parser)
    add = parser.add_argument
    add("-o", dest="output", default="report.html", metavar="FILE", help="where to write; by default, report.html")
    add("--check", action="store_true", help="check each step too")
    add("--rewrites", type=int, default=100, metavar="N", help="how many single rewrites to draw; by default, 100")


def main(parser: argparse.ArgumentParser, words: Sequence[str]) -> int:
    options = common.read_arguments(parser, words)
    if options.rewrites < 0:
        parser.error("--rewrites takes 0 or more.")
    if common.overwrites_input(options) or (options.source and common.overwrites(options.output, options.source)):
        parser.error("the report would overwrite the program. Give -o another file.")
    text, name = common.read_input(options)
    trace = traces.read_trace(text, name, options)
    pipeline = ",".join(step.spelling for step in options.steps)
    written = None if traces.takes_log(text, options) else text or None
    page.save(trace, options.output, rewrites=options.rewrites, title=name, text=written, pipeline=pipeline)
    if trace.failure:
        common.report(trace.failure.error)
    return traces.status_of(trace)
