"""The `tensorlab` command."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence

from tensorlab.cli import check, lab, opt, reduce, run, view
from tensorlab.cli.common import report
from tensorlab.ir import Error

_COMMANDS = {"check": check, "lab": lab, "opt": opt, "reduce": reduce, "run": run, "view": view}


def main(argv: Sequence[str] | None = None) -> int:
    """Gives the exit status: 0, 1 for an error in a program, or 2 for one in the command."""
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="tensorlab", description="A lab bench for tensor compilers.")
    commands = parser.add_subparsers(dest="subcommand", required=True, metavar="COMMAND")
    parsers = {}
    for name, command in _COMMANDS.items():
        summary = (command.__doc__ or "").partition(": ")[2].partition("\n")[0]
        parsers[name] = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.add_arguments(parsers[name])
    name = parser.parse_args(words[:1] if words[:1] and words[0] in _COMMANDS else words).subcommand
    try:
        status: int = _COMMANDS[name].main(parsers[name], words[1:])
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
