"""Other compilers' pipelines: reading their logs, and running them as steps of ours."""

from __future__ import annotations

import os
import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from tensorlab.checking.blame import check_options, checked
from tensorlab.frontends.files import load
from tensorlab.frontends.logs import read_log
from tensorlab.ir import Error, Module, structural_equal
from tensorlab.rewrite import Log, Pass, Trace
from tensorlab.syntax import parse, read_text, source_of
from tensorlab.syntax.sources import decode

PathLike = str | os.PathLike[str]
_QUOTED_ERROR = 2000


def load_trace(
    path: PathLike, *, source: Module | PathLike | None = None, check: bool | Mapping[str, Any] = False
) -> Trace:
    """The log of `mlir-opt --mlir-print-ir-after-all`, as a trace.

    Such a log lacks the input, so the first pass is a step only if `source` gives it. `check` is as for `trace`.
    """
    options = check_options(check)
    start = source if source is None or isinstance(source, Module) else load(source)
    record = read_log(source_of(read_text(path), path), start)
    return record if options is None else checked(record, options)


def external_pass(command: Sequence[PathLike], *, timeout: float = 60, name: str | None = None) -> Pass:
    """A step for a pipeline that runs a command, such as `["mlir-opt", "--canonicalize"]`, with no shell.

    The command reads the module, in generic form, from standard input, and writes the new one to standard output.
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
    return Pass(name, f"Runs {shlex.join(words)}.", partial(_through, words, timeout, name), code=code)


def _through(words: list[str], timeout: float, name: str, module: Module, log: Log) -> Module:
    status, output, complaint = _run(words, module.text(generic=True).encode(), timeout)
    if status:
        how = f"was stopped by signal {-status}" if status < 0 else f"ended with status {status}"
        raise Error(f"'{name}' {how}:\n{complaint.decode(errors='replace')[:_QUOTED_ERROR]}".rstrip(":\n"))
    if not output.strip():
        raise Error(f"'{name}' wrote nothing. It must write the new module to standard output.")
    result = parse(decode(output, name), filename=f"the output of {name}")
    return module if structural_equal(result, module) else result


def _run(words: list[str], text: bytes, timeout: float) -> tuple[int, bytes, bytes]:
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)
    except (OSError, ValueError) as error:
        raise Error(f"cannot run {words[0]!r}: {getattr(error, 'strerror', None) or error}.") from None
    with process:
        try:
            output, complaint = process.communicate(text, timeout)
        except subprocess.TimeoutExpired:
            raise Error(f"{words[0]!r} was still running after {timeout} s. Give it longer with timeout=.") from None
        finally:
            if process.returncode is None:  # After a time-out or an interrupt, whatever it started goes too.
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()
    return process.returncode, output, complaint
