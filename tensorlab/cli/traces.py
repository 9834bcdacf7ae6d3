"""What `check` and `view` share: the trace of passes on a program, or the one in a log of mlir-opt."""

from __future__ import annotations

import argparse

from tensorlab.checking.blame import checked
from tensorlab.checking.options import Options
from tensorlab.cli.common import add_program_arguments, read_program
from tensorlab.frontends.files import load
from tensorlab.frontends.logs import is_log, read_log
from tensorlab.ir import Error
from tensorlab.rewrite import Trace, steps_within
from tensorlab.rewrite.tracing import trace_until_failure
from tensorlab.syntax import source_of

STATUSES = {"agree": 0, "proved": 0, "differ": 1, "inconclusive": 3}
"""With which a command exits."""


def add_trace_arguments(parser: argparse.ArgumentParser) -> None:
    add_program_arguments(parser)
    add = parser.add_argument
    add("--source", metavar="FILE", help="if the file is a log of mlir-opt: the program that it was given")
    add("--entry", metavar="NAME", help="the function to check")
    add("--floats", choices=["close", "strict"], default="close", help="'strict' also checks infinities and NaN")


def takes_log(text: str, options: argparse.Namespace) -> bool:
    """With passes to apply it is a program, which may have been cut out of a log with its header."""
    return bool(options.source) or (not options.steps and is_log(text))


def read_trace(text: str, name: str, options: argparse.Namespace) -> Trace:
    """Of a log, or of the passes on a program, up to one that fails."""
    if options.source and options.steps:
        raise Error("--source goes with a log, which has its own passes. Leave out one or the other.")
    if takes_log(text, options):
        trace = read_log(source_of(text, name), load(options.source) if options.source else None)
    else:
        module = read_program(text, name, options)
        trace = trace_until_failure(module, steps_within(module, options.steps, options.within))
    return checked(trace, Options(entry=options.entry, floats=options.floats)) if options.check else trace


def status_of(trace: Trace) -> int:
    return 1 if trace.failure else 0 if trace.verdict is None else STATUSES[trace.verdict.status]
