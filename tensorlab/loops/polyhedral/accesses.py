"""Every read and write of a nest, with the loops and the conditions under which it happens."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from tensorlab.ir import UnsupportedError, effects_of, i1
from tensorlab.ir.effects import ANYTHING
from tensorlab.loops import Body, Buffer, Choice, Declare, Effect, Expr, If, Load, Loop, Statement, Store, While
from tensorlab.loops.statements import buffers_in

OUTPUT = Buffer("the output", i1, home="global")
"""What prints and unknown ops write, so that they keep their order."""

_CHECKS = ("cf.assert", "loop.assume")
_MAX_LOOPS = 32
"""Each loop around an access is a dimension for isl, and a level at which it is asked."""


class Guard(NamedTuple):
    condition: Expr
    holds: bool
    depth: int
    """How many loops are around the test."""


@dataclass(frozen=True)
class Site:
    path: tuple[Statement, ...] = ()
    """The statements around, from the outermost, and last the one that makes the access."""
    position: tuple[int, ...] = ()
    """Sorts in program order: the number of a statement, of one of its bodies, of a statement in that, and so on."""
    loops: tuple[Loop | While, ...] = ()
    guards: tuple[Guard, ...] = ()

    def given(self, condition: Expr, holds: bool = True) -> Site:
        return replace(self, guards=(*self.guards, Guard(condition, holds, len(self.loops))))


@dataclass(frozen=True, eq=False)
class Access:
    site: Site
    buffer: Buffer
    indices: tuple[Expr, ...] | None
    """`None` stands for all the elements."""
    writes: bool = False
    reduction: str | None = None

    @property
    def statement(self) -> Statement:
        return self.site.path[-1]

    def __repr__(self) -> str:
        return repr(self.buffer if self.indices is None else self.buffer[self.indices])


def accesses_of(body: Body, around: Site, depths: dict[Buffer, int]) -> Iterator[Access]:
    """In program order. Notes in `depths` how many loops are around the declaration of each local."""
    for number, statement in enumerate(body):
        site = replace(around, path=(*around.path, statement), position=(*around.position, number))
        if not isinstance(statement, While):
            yield from _loads(statement.expressions, site)
        match statement:
            case Declare(buffer):
                depths[buffer] = len(site.loops)
            case Store(buffer, indices, _, reduction):
                yield Access(site, buffer, indices, True, reduction)
            case Effect(op, args):
                yield from (Access(site, buffer, None) for buffer in buffers_in(args))
                touched = dict.fromkeys([*statement.results, *buffers_in(args)])
                yield from (Access(site, buffer, None, True) for buffer in touched if buffer in statement.writes)
                if op.name in _CHECKS and not args[0].reads:
                    around = around.given(args[0])
                elif op.name not in _CHECKS and (ANYTHING, None) in effects_of(op):
                    yield Access(site, OUTPUT, None, True)
        for side, inner in enumerate(statement.bodies):
            inside = replace(site, position=(*site.position, side))
            if isinstance(statement, If):
                inside = inside.given(statement.condition, side == 0)
            elif isinstance(statement, Loop | While):
                if len(site.loops) == _MAX_LOOPS:
                    message = f"dependences are found only for up to {_MAX_LOOPS} loops inside each other."
                    raise UnsupportedError(message, statement.location)
                inside = replace(inside, loops=(*site.loops, statement))
            yield from accesses_of(inner, inside, depths)
            if isinstance(statement, While) and side == 0:
                yield from _loads([statement.condition], replace(inside, position=(*inside.position, len(inner))))


def _loads(expressions: list[Expr], site: Site) -> Iterator[Access]:
    pending, seen = list(expressions), set()
    for expr in pending:
        if expr.reads and expr not in seen:
            seen.add(expr)
            if isinstance(expr, Load):
                yield Access(site, expr.buffer, expr.indices)
            if isinstance(expr, Choice):
                pending.append(expr.condition)
                yield from _loads([expr.then], site.given(expr.condition))
                yield from _loads([expr.otherwise], site.given(expr.condition, False))
            else:
                pending += expr.parts
