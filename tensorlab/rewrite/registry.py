"""The passes that have names, and the tables of what is registered."""

from __future__ import annotations

import inspect
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Generic, TypeVar

from tensorlab.ir import Displayable, Module, OpDecl, all_op_decls, suggestion
from tensorlab.ir.loading import importing, uninterrupted
from tensorlab.rewrite.rules import Rule

T = TypeVar("T")
PassFunction = TypeVar("PassFunction", bound=Callable[..., Module])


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


_passes: dict[str, Pass] = {}


def register(name: str) -> Callable[[PassFunction], PassFunction]:
    """Names a function in `tensorlab.transforms` as a pass. Its docstring documents the pass."""

    def decorate(function: PassFunction) -> PassFunction:
        _passes[name] = Pass(name, inspect.getdoc(function) or "", function, code=repr(name))
        return function

    return decorate


@cache
def _transform_modules() -> tuple[str, ...]:
    package = import_module("tensorlab.transforms")
    return tuple(module.name for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."))


def find_pass(name: str) -> Pass | None:
    """Imports transforms until one registers this name, starting with those whose own names are most like it."""
    words = set(name.split("-"))

    def likeness(module: str) -> float:
        own = set(module.rpartition(".")[2].split("_"))
        return len(words & own) / len(words | own)

    with importing:  # A pass registers before its module is whole.
        for module in sorted(_transform_modules(), key=likeness, reverse=True):
            if name in _passes:
                break
            with uninterrupted():
                import_module(module)
        return _passes.get(name)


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
    for module in _transform_modules():
        with uninterrupted():
            import_module(module)
    return Catalog("passes", _passes)


def ops() -> Catalog[OpDecl]:
    """The declarations of all ops, those of your own dialects included, by name."""
    return Catalog("ops", all_op_decls())
