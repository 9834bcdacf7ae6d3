"""What visitors and mutators share: choosing the hook for an op, and finding its scalars and ranges."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from tensorlab.ir.declaration import OpDecl
from tensorlab.ir.dialect import all_dialects
from tensorlab.ir.errors import Error, suggestion
from tensorlab.ir.nodes import Block, Module, Node, Op, Region
from tensorlab.ir.numbers import single_number
from tensorlab.ir.traits import TRAITS


def _hook_names(decl: OpDecl) -> Iterator[str]:
    """What a hook for this op may be called, from the most specific: the op, its families, its dialect."""
    yield decl.name.replace(".", "_")
    for trait in filter(decl.traits.__contains__, TRAITS):
        if trait == "elementwise" and len(decl.operands) in (1, 2):
            yield "unary" if len(decl.operands) == 1 else "binary"
        yield trait
    yield decl.name.partition(".")[0]
    yield "op"


class Hooks(dict[OpDecl, Callable[[Op], Any]]):
    """The most specific hook that an object has for each kind of op."""

    def __init__(self, owner: object, prefix: str) -> None:
        self.owner, self.prefix = owner, prefix
        names = [name.removeprefix(prefix) for name in dir(owner) if name.startswith(prefix)]
        for name in names:  # A misspelt hook would otherwise never be called, in silence.
            if "_" in name and name not in TRAITS:
                self._check_spelling(name)

    def _check_spelling(self, name: str) -> None:
        dialects = [dialect for dialect in all_dialects() if name.startswith(f"{dialect.name}_")]
        known = [next(_hook_names(decl)) for dialect in dialects for decl in dialect.ops.values()]
        if dialects and name not in known:
            hint = suggestion(name, known, self.prefix)
            raise Error(f"{type(self.owner).__name__}.{self.prefix}{name} is a hook for no op.{hint}")

    def __missing__(self, decl: OpDecl) -> Callable[[Op], Any]:
        self[decl] = next(filter(None, (getattr(self.owner, self.prefix + name, None) for name in _hook_names(decl))))
        return self[decl]


def scalars_of(op: Op) -> Iterator[tuple[str, Any]]:
    """The declared scalars of an op that hold one number, defaults included."""
    for name in op.decl.scalars:
        if (number := single_number(op.attr(name))) is not None:
            yield name, number


def ranges_of(op: Op) -> list[slice]:
    return [slice(*bounds) for bounds in zip(*(op[name] for name in op.decl.ranges), strict=True)]


def as_region(node: Node) -> Region:
    match node:
        case Module():
            return node.op.regions[0]
        case Op():
            return Region((Block((node,)),))
        case Block():
            return Region((node,))
        case Region():
            return node
    raise Error(f"expected a module, an op, a region or a block, not {type(node).__name__}.")
