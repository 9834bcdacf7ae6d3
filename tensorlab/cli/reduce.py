"""`tensorlab reduce`: shrink a program on which passes go wrong, and print a bug report.

Each --command runs after the passes, from standard input to standard output, and there may be several. The output file
cannot be the input. After Ctrl-C it prints the smallest program so far, and exits with 130.
"""

from __future__ import annotations

import argparse
import shlex
import sys
from collections.abc import Sequence

from tensorlab.checking import external_pass, reduce
from tensorlab.cli import common
from tensorlab.rewrite import steps_within
from tensorlab.syntax.saving import destination, write

_INTERRUPTED = 130


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_program_arguments(parser)
    add = parser.add_argument
    add("--command", action="append", default=[], help="a tool to run after the passes, such as 'mlir-opt --cse'")
    add("--timeout", type=float, default=60, metavar="SECONDS", help="how long a command may take; by default 60")
    add("--entry", help="the function to check; by default main, or else every public one")
    add("--floats", default="close", choices=["close", "strict"], help="whether infinities, NaN and -0 must be kept")
    add("-o", dest="output", default="-", metavar="FILE", help="where to write; by default, standard output")


def main(parser: argparse.ArgumentParser, words: Sequence[str]) -> int:
    options = common.read_arguments(parser, words)
    try:
        tools = [external_pass(shlex.split(command), timeout=options.timeout) for command in options.command]
    except ValueError as error:
        parser.error(f"cannot read the command: {str(error).lower()}.")
    if not options.steps and not tools:
        parser.error("say what goes wrong: give passes, or a tool with --command.")
    if common.overwrites_input(options):
        parser.error("the report would replace the whole program. Give -o another file.")
    path = None if options.output == "-" else destination(options.output, "report")
    module = common.read_program(*common.read_input(options), options)
    small = reduce(
        module,
        steps_within(module, [*options.steps, *tools], options.within),
        entry=options.entry,
        floats=options.floats,
    )
    if path:
        write(path, small.report.encode())
    else:
        sys.stdout.write(small.report)
    return 0 if small.is_complete else _INTERRUPTED
