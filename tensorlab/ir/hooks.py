"""What visitors and mutators share: choosing the hook for an op, and finding its scalars and ranges."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from tensorlab.ir.declaration import OpDecl
from tensorlab.ir.dialect import all_dialects, find_dialect
from tensorlab.ir.errors import Error, suggestion
from tensorlab.ir.nodes import Block, Module, Node, Op, Region
from tensorlab.ir.numbers import single_number
from tensorlab.ir.traits import TRAITS

_GENERAL_HOOKS = ("op", "unary", "binary", "value", "scalar", "range")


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
        for method in dir(owner):  # A misnamed hook would otherwise never be called, in silence.
            if method.startswith(("visit_", "mutate_")) and (meant := self._meant(method)) is not None:
                raise Error(f"{type(owner).__name__}.{method} would never be called.{meant}")

    def _meant(self, method: str) -> str | None:
        """A hint, if the method looks like a hook but is none."""
        name = method.partition("_")[2]
        if not method.startswith(self.prefix):
            is_both = hasattr(self.owner, "visit") and hasattr(self.owner, "mutate")
            return None if is_both else f" Did you mean '{self.prefix}{name}'?"
        if name in (*TRAITS, *_GENERAL_HOOKS) or find_dialect(name):
            return None
        dialects = [dialect for dialect in all_dialects() if name.startswith(f"{dialect.name}_")]
        known = [next(_hook_names(decl)) for dialect in dialects for decl in dialect.ops.values()]
        if dialects:
            return None if name in known else suggestion(name, known, self.prefix)
        owners = [dialect.name for dialect in all_dialects() if name in dialect.ops]
        return (
            f" Did you mean {' or '.join(repr(f'{self.prefix}{each}_{name}') for each in owners)}?" if owners else None
        )

    def __missing__(self, decl: OpDecl) -> Callable[[Op], Any]:
        self[decl] = next(filter(None, (getattr(self.owner, self.prefix + name, None) for name in _hook_names(decl))))
        return self[decl]


def scalars_of(op: Op) -> Iterator[tuple[str, Any]]:
    """The declared scalars of an op that hold one number, defaults included."""
    for name in op.decl.scalars:
        if (number := single_number(op.attr(name))) is not None:
            yield name, number


def ranges_of(op: Op) -> list[slice]:
    """They are one attribute that holds slices, or three: their starts, their stops and their steps."""
    if len(op.decl.ranges) == 1:
        return list(op[op.decl.ranges[0]])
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
