"""Running another compiler as a step of a pipeline."""

from __future__ import annotations

import os
import shlex
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tensorlab.ir import Error, Module, structural_equal
from tensorlab.rewrite import Log, Pass
from tensorlab.syntax import parse
from tensorlab.syntax.sources import decode

_QUOTED_ERROR = 2000


class LaunchError(Error):
    """The command did not start, which says nothing about the program."""


class ToolError(Error):
    """The command failed on the program."""

    status: int | None = None
    """Negative for a signal, and `None` if it ran out of time."""
    complaint = ""
    """All that it wrote to standard error."""


def external_pass(command: Sequence[str | os.PathLike[str]], *, timeout: float = 60, name: str | None = None) -> Pass:
    """A step for a pipeline that runs a command, such as `["mlir-opt", "--canonicalize"]`, with no shell.

    The command reads the module, in generic form, from standard input, and writes the new one to standard output.

    The step can be traced, blamed and reduced like any other. When `tl.reduce` finds that it changes a result, the
    report has a function `@driver`, which returns the number that goes wrong, and the commands that run it with
    `mlir-runner`.

    Args:
        timeout: The seconds that one run may take. A reduction waits this long for each attempt that hangs.
        name: What a trace calls the step.
    """
    is_list = isinstance(command, list | tuple) and all(isinstance(word, str | os.PathLike) for word in command)
    if not is_list or not command:
        raise Error(f"a command is a list of words, such as ['mlir-opt', '--cse'], not {command!r}.")
    if not isinstance(timeout, int | float) or not 0 < timeout <= 86_400:
        raise Error(f"timeout is a positive number of seconds, of at most a day, not {timeout!r}.")
    words = [os.fspath(word) for word in command]
    keywords = f", timeout={float(timeout)!r}" * (timeout != 60) + f", name={str(name)!r}" * bool(name)
    code = f"tl.external_pass({words!r}{keywords})"
    name = name or shlex.join([Path(words[0]).name, *words[1:]])
    return Pass(name, f"Runs {shlex.join(words)}.", Tool(tuple(words), timeout, name), code=code)


@dataclass(frozen=True)
class Tool:
    """What an external pass runs."""

    words: tuple[str, ...]
    timeout: float
    name: str

    def __call__(self, module: Module, log: Log) -> Module:
        status, output, written = _run(self.words, module.text(generic=True).encode(), self.timeout)
        if status:
            how = f"was stopped by signal {-status}" if status < 0 else f"ended with status {status}"
            complaint = written.decode(errors="replace")
            error = ToolError(f"'{self.name}' {how}:\n{complaint[:_QUOTED_ERROR]}".rstrip(":\n"))
            error.status, error.complaint = status, complaint
            raise error
        if not output.strip():
            raise Error(f"'{self.name}' wrote nothing. It must write the new module to standard output.")
        result = parse(decode(output, self.name), filename=f"the output of {self.name}")
        return module if structural_equal(result, module) else result


def _run(words: Sequence[str], text: bytes, timeout: float) -> tuple[int, bytes, bytes]:
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)
    except (OSError, ValueError) as error:
        raise LaunchError(f"cannot run {words[0]!r}: {getattr(error, 'strerror', None) or error}.") from None
    with process:
        try:
            output, complaint = process.communicate(text, timeout)
        except subprocess.TimeoutExpired:
            raise ToolError(
                f"{words[0]!r} was still running after {timeout} s. Give it longer with timeout=."
            ) from None
        finally:
            if process.returncode is None:  # After a time-out or an interrupt, whatever it started goes too.
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()
    return process.returncode, output, complaint
