"""The parts of a program that are checked one by one when another compiler has changed it.

Such a module often holds several kernels, and modules of its own. Each public function that no other one calls is cut
out with all that it uses, so that a step costs nothing for the functions that it leaves alone.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tensorlab.analysis.entries import public_functions
from tensorlab.ir import Error, Module, Op, UnsupportedError, structural_equal
from tensorlab.ir.uses import is_private, symbols_reached

Path = tuple[str | int, ...]
"""The way down to a module: each one's name, or its position among those that have none."""


class Part(NamedTuple):
    path: Path
    entry: str | None


class Parts:
    """Of one version of the program."""

    def __init__(self, module: Module) -> None:
        self.modules = dict(_modules(module, ()))
        self._symbols = {path: each.symbols for path, each in self.modules.items()}
        self._order = {op: at for each in self.modules.values() for at, op in enumerate(each.ops)}

    def __iter__(self) -> Iterator[Part]:
        """A `main` stands for the functions that it calls."""
        for path, module in self.modules.items():
            symbols = self._symbols[path]
            names = [name for name in public_functions(module) if symbols[name].blocks]
            if (main := symbols.get("main")) and "function" in main.decl.traits and main.blocks:
                called = {op.symbol for op in symbols_reached([main], symbols.get)}
                names = ["main", *(name for name in names if name not in called and name != "main")]
            yield from (Part(path, name) for name in names)

    def function(self, part: Part) -> Op | None:
        return self._symbols.get(part.path, {}).get(str(part.entry))

    def program(self, part: Part) -> Module:
        """Empty if the function is gone."""
        if not (function := self.function(part)):
            return self.modules[()].with_ops([])
        used = {function, *symbols_reached([function], self._symbols[part.path].get)}
        return self.modules[part.path].with_ops(sorted(used, key=self._order.__getitem__))

    def has_hidden(self, part: Part, first: Parts) -> bool:
        """Whether the function has become private, and so need only suit its callers."""
        now, then = self.function(part), first.function(part)
        return bool(now and then and is_private(now) and not is_private(then))

    def unrunnable_change(self, before: Parts) -> Error | None:
        """If code has changed that no part can reach, as in a `gpu.module`. A transform script is not such code."""
        for path, symbols in self._symbols.items():
            for name, op in symbols.items():
                is_code = "unknown" in op.decl.traits and op.blocks and not op.name.startswith("transform.")
                if is_code and (old := before.function(Part(path, name))) and not structural_equal(old, op):
                    return UnsupportedError(f"@{name} is a '{op.name}', which cannot run.", op.location)
        return None


def _modules(module: Module, path: Path) -> Iterator[tuple[Path, Module]]:
    yield path, module
    inner = [op for op in module.ops if op.decl is module.op.decl]
    unnamed = {op: at for at, op in enumerate(op for op in inner if op.symbol is None)}
    for op in inner:
        yield from _modules(Module(op), (*path, unnamed[op] if op.symbol is None else op.symbol))
