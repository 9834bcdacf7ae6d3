"""Reading the log of `mlir-opt --mlir-print-ir-after-all` as a trace."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple, NoReturn

from tensorlab import ir
from tensorlab.ir import Error, Module, Op, ParseError, UnsupportedError
from tensorlab.ir.locations import Source, TextLocation
from tensorlab.rewrite import Pass, Step, Trace
from tensorlab.syntax import Parser

_HEADER = re.compile(r"^// -----// IR Dump (Before|After) (.*?) //----- //[ \t]*$", re.MULTILINE)
_FLAG = re.compile(r"\(([\w-]+)\)|^\S+: ([\w-]+)")
# Aliases, then one op, which ends in the first column, then the aliases of its locations. Other output may follow.
_ONE_OP = re.compile(r"(?:\s*[#!].*\n)*\s*(?:.*\{[ \t]*\n(?:.*\n)*?\}.*|.*)(?:\n#loc.*)*")


class _Dump(NamedTuple):
    is_after: bool
    name: str
    op: Op
    """The whole module, or the one function that a nested pass ran on."""


def read_log(log: Source, start: Module | None) -> Trace:
    """Without `start` or a dump from before the first pass, the trace begins after that pass."""
    modules, names = [start] if start else [], []
    current = start
    for is_after, name, ops in _runs(log):
        try:
            current = _updated(current, ops)
        except ir.VerifyError as error:
            hint = " The log shows single functions: give the whole input as source=." if start is None else ""
            raise ir.VerifyError(error.message + hint, error.location) from None
        if is_after and modules:
            modules.append(modules[-1] if ir.structural_equal(current, modules[-1]) else current)
            names.append(name)
        modules = modules or [current]
    pairs = zip(names, modules, modules[1:], strict=False)
    steps = tuple(Step(name, a, b, (), 0.0, _pass=Pass(name, "", _cannot_run)) for name, a, b in pairs)
    return Trace(modules[0], modules[-1], steps)


def _cannot_run(*_: object) -> NoReturn:
    raise UnsupportedError("a pass that is known only from a log cannot be run again.")


def _dumps(log: Source) -> Iterator[_Dump]:
    headers = list(_HEADER.finditer(log.text))
    if not headers:
        hint = "mlir-opt writes them to standard error: add --mlir-print-ir-after-all and 2> log.txt."
        raise ParseError(f"this log has no IR dumps. {hint}", TextLocation(log, 0))
    for header, end in zip(headers, [*(each.start() for each in headers[1:]), len(log.text)], strict=True):
        if " Failed " in f"{header[2]} ":
            return  # What a failed pass leaves behind need not be a program.
        text = _ONE_OP.match(log.text, header.end(), end)
        assert text
        # Empty lines in place of all that came before keep the log's line numbers.
        lines = TextLocation(log, header.start()).line - 1
        module = Parser(Source(log.name, "\n" * lines + text[0])).module()
        is_whole = bool(re.search(r'^(module|"builtin\.module")', text[0], re.MULTILINE))
        if not is_whole and len(module.ops) != 1:
            raise ParseError("expected a module or a function after this line.", TextLocation(log, header.start()))
        flag = _FLAG.search(header[2])
        yield _Dump(
            header[1] == "After", flag[1] or flag[2] if flag else header[2], module.op if is_whole else module.ops[0]
        )


def _runs(log: Source) -> Iterator[tuple[bool, str, list[Op]]]:
    """The dumps of one pass on several functions in a row are one step."""
    run: list[_Dump] = []
    for dump in _dumps(log):
        is_new_function = dump.op.name != "builtin.module" and all(dump.op.symbol != each.op.symbol for each in run)
        if run and not (is_new_function and dump[:2] == run[0][:2]):
            yield run[0].is_after, run[0].name, [each.op for each in run]
            run = []
        run.append(dump)
    if not run:
        raise Error("the first pass in this log failed, so it holds no program.")
    yield run[0].is_after, run[0].name, [each.op for each in run]


def _updated(module: Module | None, ops: list[Op]) -> Module:
    if ops[0].name == "builtin.module":
        updated = Module(ops[0])
    else:
        module, new = module or ir.Builder().module(), {op.symbol: op for op in ops}
        updated = module.with_ops([*(new.pop(op.symbol, op) for op in module.ops), *new.values()])
    ir.verify(updated)
    return updated
