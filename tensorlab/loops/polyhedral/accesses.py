"""Every read and write of a nest, with the loops and the conditions under which it happens."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tensorlab.ir import UnsupportedError, effects_of, i1
from tensorlab.ir.effects import ANYTHING
from tensorlab.loops import Body, Buffer, Choice, Declare, Effect, Expr, If, Load, Loop, Statement, Store, While
from tensorlab.loops.statements import buffers_in

OUTPUT = Buffer("the output", i1, home="global")
"""What prints and unknown ops write, so that they keep their order."""

_MAX_LOOPS = 32
"""Each loop around an access is a dimension for isl, and a level at which it is asked."""


class Guard(NamedTuple):
    condition: Expr
    holds: bool
    depth: int
    """How many loops are around the test."""


class Site(NamedTuple):
    """A place in a nest."""

    path: tuple[Statement, ...] = ()
    """The statements around, from the outermost, and last the one that makes the access."""
    position: tuple[int, ...] = ()
    """Sorts in program order: the number of a statement, of one of its bodies, of a statement in that, and so on."""
    loops: tuple[Loop | While, ...] = ()
    guards: tuple[Guard, ...] = ()

    def given(self, condition: Expr, holds: bool = True) -> Site:
        return self._replace(guards=(*self.guards, Guard(condition, holds, len(self.loops))))

    @property
    def name(self) -> str:
        """What isl calls the statement."""
        return "_".join(["S", *map(str, self.position)])

    @property
    def steps(self) -> list[Loop | While | Guard]:
        """The loops and the guards on the way here, from the outermost."""
        steps: list[Loop | While | Guard] = [*self.loops]
        for guard in reversed(self.guards):
            steps.insert(guard.depth, guard)
        return steps

    def common_loops(self, other: Site) -> list[Loop | While]:
        return [mine for mine, theirs in zip(self.loops, other.loops, strict=False) if mine is theirs]

    def comes_before(self, other: Site) -> bool:
        """Within one iteration of their common loops. Neither side of a branch comes before the other."""
        fork = next((at for at, (x, y) in enumerate(zip(self.position, other.position, strict=False)) if x != y), 0)
        return self.position < other.position and not (fork % 2 and isinstance(self.path[fork // 2], If))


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


def is_ordered(first: Access, second: Access) -> bool:
    """Whether their order matters if they conflict, which it does unless both are reductions of one kind."""
    return first.reduction is None or first.reduction != second.reduction


def is_flow(first: Access, second: Access) -> bool:
    return first.writes and not second.writes


def accesses_of(
    body: Body, around: Site, depths: dict[Buffer, int], wanted: Callable[[Statement], bool] | None = None
) -> Iterator[Access]:
    """In program order. Notes in `depths` how many loops are around the declaration of each local.

    Statements that are not `wanted` are passed over, but for those that bear on what follows them.
    """
    for number, statement in enumerate(body):
        if wanted and not wanted(statement) and not isinstance(statement, Effect):
            if isinstance(statement, Declare):
                depths[statement.buffer] = len(around.loops)
            continue
        site = around._replace(path=(*around.path, statement), position=(*around.position, number))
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
                if statement.guarantee and not statement.guarantee.reads:
                    around = around.given(statement.guarantee)
                elif not statement.guarantee and (ANYTHING, None) in effects_of(op):
                    yield Access(site, OUTPUT, None, True)
        for side, inner in enumerate(statement.bodies):
            inside = site._replace(position=(*site.position, side))
            if isinstance(statement, If):
                inside = inside.given(statement.condition, side == 0)
            elif isinstance(statement, Loop | While):
                if len(site.loops) == _MAX_LOOPS:
                    message = f"dependences are found only for up to {_MAX_LOOPS} loops inside each other."
                    raise UnsupportedError(message, statement.location)
                inside = inside._replace(loops=(*site.loops, statement))
            yield from accesses_of(inner, inside, depths, wanted)
            if isinstance(statement, While) and side == 0:
                yield from _loads([statement.condition], inside._replace(position=(*inside.position, len(inner))))


def _loads(expressions: Iterable[Expr], site: Site) -> Iterator[Access]:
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
