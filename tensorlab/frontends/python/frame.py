"""The state of reading one call of a function, which its expressions, statements and loops share."""

from __future__ import annotations

import ast
from collections.abc import Callable, Set
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import count

from tensorlab.frontends.python.code import Binding, Code, Draft, Names, Path
from tensorlab.frontends.python.liveness import live_names
from tensorlab.frontends.python.source import Function, is_definition
from tensorlab.frontends.python.values import Number
from tensorlab.frontends.python.variables import HIDDEN, Variables, flag_of
from tensorlab.ir import Location
from tensorlab.ir.locations import CallSiteLocation


@dataclass
class Iteration:
    """One reading of a loop's body."""

    test: Draft
    body: Draft
    condition: bool | Number | None = None
    """That of a `while` loop, which `test` computes."""
    ends: list[Path] = field(default_factory=list)
    breaks: list[Path] = field(default_factory=list)
    continues: list[Path] = field(default_factory=list)


class Frame:
    def __init__(self, code: Code, function: Function, call_site: Location | None) -> None:
        self.code, self.function, self.call_site = code, function, call_site
        self.variables = Variables(code)
        self.names: Names = {}
        self._numbers = count()
        self.liveness = live_names(function.node)
        self.returns: list[Path] = []
        self.iteration: Iteration | None = None
        """That of the innermost loop."""
        self.is_in_section = False
        self.widened: dict[tuple[ast.stmt, str], list[Binding]] = {}
        """The kinds that each loop was found to give to each variable, which saves finding them again."""

    def at(self, node: ast.stmt | ast.expr) -> AbstractContextManager[None]:
        place = self.function.place(node)
        if self.call_site and is_definition(self.function.function):  # Its ops are the user's call's.
            return self.code.at(self.call_site)
        return self.code.at(CallSiteLocation(place, self.call_site) if self.call_site else place)

    def hidden(self, name: str) -> str:
        return f"{HIDDEN}{name}#{next(self._numbers)}"

    def rebind(self, name: str, binding: Binding) -> None:
        self.names[name] = binding
        if flag_of(name) in self.names:
            self.names[flag_of(name)] = True

    def branch(self, read: Callable[[], bool]) -> tuple[Draft, list[Path]]:
        """Reads statements into a new block, and gives that with the path that reaches its end, if there is one."""
        names, self.names = self.names, dict(self.names)
        with self.code.inside(self.code.child()) as block:
            paths = [Path(block, self.names)] if read() else []
        self.names = names
        return block, paths

    def fork(self, condition: Number, then: Callable[[], bool], otherwise: Callable[[], bool], live: Set[str]) -> bool:
        """Reads the two arms of a branch, and tells whether what follows can run."""
        (first, first_ends), (second, second_ends) = self.branch(then), self.branch(otherwise)
        names = self.variables.join(first_ends + second_ends, live)
        self.code.nest("flow.if", [condition.value], first, second)
        return self.resume(names)

    def resume(self, names: Names | None) -> bool:
        self.names = self.variables.entered(names or {})
        return names is not None
