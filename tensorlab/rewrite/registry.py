"""The passes that have names, and the tables of what is registered."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Generic, TypeVar, cast

from tensorlab.ir import Displayable, Module, OpDecl, all_op_decls, suggestion
from tensorlab.ir.host import host
from tensorlab.rewrite.rules import Rule

T = TypeVar("T")


@dataclass(frozen=True, repr=False)
class Pass:
    """`run(module, log, **options)` gives the new module."""

    name: str
    doc: str
    run: Callable[..., Module]
    options: str = ""
    rules: tuple[Rule, ...] = ()
    """Those that it applies, if it was given as rules."""
    function: Callable[..., object] | None = None
    """What it calls, if it was given as a function or a mutator."""
    code: str = ""
    """A Python expression for it, where there is one."""

    @property
    def spelling(self) -> str:
        """As in a pipeline: `name{key=value}`."""
        return f"{self.name}{{{self.options}}}" if self.options else self.name

    def __repr__(self) -> str:
        return f"<Pass {self.name}>"


@cache
def _built_in(name: str) -> Pass:
    function = cast(Callable[..., Module], host().load_pass(name))
    return Pass(name, inspect.getdoc(function) or "", function, code=repr(name))


def find_pass(name: str) -> Pass | None:
    return _built_in(name) if name in host().passes else None


class Catalog(Displayable, Mapping[str, T], Generic[T]):
    """A mapping by name, which displays as a table."""

    def __init__(self, title: str, entries: Mapping[str, T]) -> None:
        self.title, self._entries = title, dict(sorted(entries.items()))

    def __getitem__(self, name: str) -> T:
        if name not in self._entries:
            raise KeyError(f"{name} is not among the {self.title}.{suggestion(str(name), self._entries)}")
        return self._entries[name]

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return f"<{len(self)} {self.title}>"


def passes() -> Catalog[Pass]:
    """The built-in passes, by name."""
    return Catalog("passes", {name: _built_in(name) for name in host().passes})


def ops() -> Catalog[OpDecl]:
    """The declarations of all ops, those of your own dialects included, by name."""
    return Catalog("ops", all_op_decls())
