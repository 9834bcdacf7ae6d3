"""The `tensorlab` command."""

from __future__ import annotations

import argparse
import gc
import os
import sys
from collections.abc import Sequence

from tensorlab.cli.common import report
from tensorlab.ir import Error
from tensorlab.ir.loading import load

COMMANDS = "check", "lab", "opt", "reduce", "run", "view"
"""Each is a module of this package, with `add_arguments` and `main`. Only the one that runs is imported.

The module's docstring is what `--help` prints.
"""


def parsers_of(names: Sequence[str]) -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """The parser of `tensorlab` with these commands, and that of each command."""
    parser = argparse.ArgumentParser(prog="tensorlab", description="A lab bench for tensor compilers.")
    commands = parser.add_subparsers(dest="subcommand", required=True, metavar="COMMAND")
    parsers = {}
    for name in names:
        command = load(f"{__name__}.{name}")
        text = (command.__doc__ or "").partition(": ")[2]
        summary, description = text.partition("\n")[0], text[:1].upper() + text[1:]
        parsers[name] = commands.add_parser(name, help=summary, description=description, allow_abbrev=False)
        command.add_arguments(parsers[name])
    return parser, parsers


def main(argv: Sequence[str] | None = None) -> int:
    """Gives the exit status: 0, 1 for an error in a program, or 2 for one in the command."""
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        named = [word for word in words[:1] if word in COMMANDS]
        parser, parsers = parsers_of(named or COMMANDS)
        name = parser.parse_args(named or words).subcommand
        if argv is None:  # What is imported stays, and searching it for garbage would take a tenth of a short job.
            gc.freeze()
        status: int = load(f"{__name__}.{name}").main(parsers[name], words[1:])
        sys.stdout.flush()
    except Error as error:
        report(error)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        report(Error(f"cannot write the output: {error.strerror}."))
        return 1
    return status
