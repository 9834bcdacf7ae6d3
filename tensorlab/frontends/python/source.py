"""Finding a Python function's syntax tree, the places of its nodes, and the hints in its comments."""

from __future__ import annotations

import ast
import builtins
import dis
import inspect
import io
import linecache
import re
import tokenize
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import copy
from functools import lru_cache, partial
from types import CodeType, FunctionType
from typing import NamedTuple

from tensorlab.ir import Location, UnsupportedError, suggestion
from tensorlab.ir.locations import FileLocation, Source

_GIST = re.compile("BINARY_OP|COMPARE_OP|LOAD_(ATTR|CONST|FAST|GLOBAL|METHOD|SMALL)")
_MISSING = object()


class Hint(NamedTuple):
    """A comment such as `#! no_deps: t`."""

    key: str
    value: str
    location: Location


class _File(NamedTuple):
    source: Source
    functions: dict[tuple[str, int], ast.FunctionDef]
    """By name and first line, which is that of the first decorator."""
    hints: dict[int, list[Hint]]
    """By the line that they stand on or above."""
    compiled: dict[tuple[str, int], CodeType]


@lru_cache(maxsize=16)
def _read(path: str, text: str) -> _File:
    source, functions = Source(path, text), {}
    with warnings.catch_warnings(action="ignore"):  # Python has given them already.
        tree = ast.parse(text)
        codes = [compile(tree, path, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)]
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            functions[node.name, (node.decorator_list[0] if node.decorator_list else node).lineno] = node
    hints: dict[int, list[Hint]] = {}
    waiting: list[Hint] = []
    for token in tokenize.generate_tokens(io.StringIO(text).readline) if "#!" in text else ():
        row, column = token.start
        if token.type == tokenize.COMMENT and token.string.startswith("#!"):
            key, _, value = token.string[2:].partition(":")
            place = FileLocation(path, row, column + 1, source=source)
            is_alone = not token.line[:column].strip()
            (waiting if is_alone else hints.setdefault(row, [])).append(Hint(key.strip(), value.strip(), place))
        elif waiting and token.type == tokenize.NAME:
            hints[row], waiting = waiting, []
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    return _File(source, functions, hints, {(code.co_name, code.co_firstlineno): code for code in codes})


def _gist(code: CodeType) -> list[str]:
    """The names, numbers and operators of compiled code. Those do not depend on what was compiled along with it."""
    used = (each.argval for each in dis.get_instructions(code) if _GIST.match(each.opname))
    return [repr(each) for each in used if isinstance(each, str | int | float)]


def is_definition(function: FunctionType) -> bool:
    """Whether it is one of the kernels that stand for NumPy's functions."""
    return (function.__module__ or "").startswith(f"{__package__}.routines.definitions.")


class Function:
    """A Python function with its source."""

    def __init__(self, function: FunctionType) -> None:
        self.function, code = function, function.__code__
        self.name = code.co_name
        here = FileLocation(code.co_filename, code.co_firstlineno, 1)
        if self.name == "<lambda>":
            raise UnsupportedError("a lambda cannot be read. Define the function with def.", here)
        if code.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
            raise UnsupportedError(f"'{self.name}' is a generator or a coroutine, not a plain function.", here)
        linecache.checkcache(code.co_filename)
        if not (text := "".join(linecache.getlines(code.co_filename, function.__globals__))):
            raise UnsupportedError(f"the source of '{self.name}' is not at hand. Define it in a file or in a cell.")
        try:
            self._file = _read(code.co_filename, text)
            self.node = self._file.functions[self.name, code.co_firstlineno]
        except (SyntaxError, KeyError):
            raise self._stale() from None
        has_asserts = any(isinstance(node, ast.Assert) for node in ast.walk(self.node))  # pytest rewrites those.
        if not has_asserts and _gist(code) != _gist(self._file.compiled.get((self.name, code.co_firstlineno), code)):
            raise self._stale()
        self.locals = {*code.co_varnames, *code.co_cellvars}

    def nested(self, node: ast.FunctionDef, locals: Iterable[str]) -> Function:
        """A function inside this one, which has the same file and globals."""
        inner = copy(self)
        inner.node, inner.name, inner.locals = node, node.name, {*self.locals, *locals}
        return inner

    def _stale(self) -> UnsupportedError:
        path = self.function.__code__.co_filename
        return UnsupportedError(f"{path} has changed since '{self.name}' was defined. Import or define it again.")

    def place(self, node: ast.stmt | ast.expr | ast.arg) -> FileLocation:
        source = self._file.source
        column = len(source.line(node.lineno).encode()[: node.col_offset].decode())  # Python counts bytes.
        return FileLocation(source.name, node.lineno, column + 1, source=source)

    def hints(self, node: ast.stmt) -> list[Hint]:
        """Those of the first statement on a line."""
        is_first = not self._file.source.line(node.lineno)[: node.col_offset].strip()
        return self._file.hints.get(node.lineno, []) if is_first else []

    def lookup(self, name: str) -> Callable[[], object]:
        """Finds what a name that is not local stands for: in a closure, in the module, or among the built-ins."""
        function = self.function
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        if name in cells:
            find = partial(getattr, cells[name], "cell_contents")
        else:
            find = partial(function.__globals__.get, name, getattr(builtins, name, _MISSING))
        with suppress(ValueError):  # That of an empty cell.
            if find() is not _MISSING:
                return find
        hint = suggestion(name, [*self.locals, *cells, *map(str, function.__globals__), *vars(builtins)])
        raise UnsupportedError(f"the name '{name}' is not defined.{hint}")
