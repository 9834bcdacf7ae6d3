"""`tensorlab view`: write what passes do to a program as one self-contained HTML file."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from tensorlab.cli import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_program_arguments(parser)
    add = parser.add_argument
    add("-o", dest="output", default="report.html", metavar="FILE", help="where to write; by default, report.html")
    add("--rewrites", type=int, default=100, metavar="N", help="how many single rewrites to draw; by default, 100")


def main(parser: argparse.ArgumentParser, words: Sequence[str]) -> int:
    # The other commands have no use for Graphviz and the widgets.
    from tensorlab.view.reports import page
    from tensorlab.view.widgets.timeline import trace_until_failure

    options = common.read_arguments(parser, words)
    if options.rewrites < 0:
        parser.error("--rewrites takes 0 or more.")
    if common.overwrites_input(options):
        parser.error("the report would overwrite the program. Give -o another file.")
    steps, (text, name) = options.steps, common.read_input(options)
    trace, failure = trace_until_failure(common.read_program(text, name, options), steps)
    pipeline = ",".join(step.spelling for step in steps)
    page.save(
        trace, options.output, rewrites=options.rewrites, failure=failure, title=name, text=text, pipeline=pipeline
    )
    if failure:
        common.report(failure.error)
    return int(failure is not None)
