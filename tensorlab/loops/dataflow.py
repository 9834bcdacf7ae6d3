"""Statements as a flow for the solver in `analysis.dataflow`.

Each statement is one step, a `Cursor`. For a statement with bodies that step stands for its own expressions only.
A `Head` comes before each iteration of a loop, and an `End` follows the bodies.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence, Set
from copy import copy
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from itertools import accumulate
from operator import or_
from typing import TypeVar

from tensorlab.analysis.dataflow import END, START, Flow, OneOf, Repeat, Step, backward, forward
from tensorlab.loops.expressions import Buffer, Expr, Load, Whole
from tensorlab.loops.facts import Facts
from tensorlab.loops.statements import Body, If, Loop, Scope, Statement, Store

T = TypeVar("T", bound=Hashable)


@dataclass(eq=False)
class Head:
    cursor: Cursor


@dataclass(eq=False)
class End:
    cursor: Cursor


class Cursor:
    """A statement and where it stands, since one object may stand in several places."""

    guards: tuple[tuple[Expr, bool], ...] = ()

    def __init__(self, statement: Statement, block: Block, position: int) -> None:
        self.statement, self.block, self.position = statement, block, position
        self.around, self.depth = block.around, len(block.around)
        self.blocks = [Block(body, (*self.around, self), side) for side, body in enumerate(statement.bodies)]

    def facts(self) -> Facts:
        """What holds where its own expressions are computed."""
        facts = self.block.facts[self.position].at(self.statement)
        return reduce(lambda facts, guard: facts.given(*guard), self.guards, facts)

    def given(self, condition: Expr, holds: bool) -> Cursor:
        """The same place, within one side of a choice."""
        inside = copy(self)
        inside.guards = (*self.guards, (condition, holds))
        return inside

    @property
    def operands(self) -> list[Load | Whole]:
        """What its own expressions read."""
        return [each for expr in self.statement.expressions for each in accesses(expr)]

    @property
    def reads(self) -> set[Load | Whole]:
        """A reduction reads its target too."""
        store = self.statement
        return {*self.operands, *([store.target] if isinstance(store, Store) and store.reduction else [])}

    @property
    def is_in_scope(self) -> bool:
        """A scope such as `loop.matmul` stands for the nest inside it, so a clean-up leaves that as it is."""
        return any(isinstance(each.statement, Scope) for each in self.around)

    @property
    def flow(self) -> Flow:
        if not self.blocks:
            return self
        bodies, head, end = [block.flow for block in self.blocks], Head(self), End(self)
        if isinstance(self.statement, Loop):
            return [self, Repeat(head, bodies[0]), end]
        if isinstance(self.statement, If):
            return [self, OneOf(bodies), end]
        nothing: Flow = []
        # Taking each body to be optional keeps an analysis from carrying what it knows of its locals beyond it.
        first, *rest = (OneOf([body, nothing]) for body in bodies)
        return [Repeat(head, [first, self, *rest]), end] if rest else [self, first, end]


class Block:
    """A body as cursors. It is body number `side` of the last of the statements `around` it."""

    def __init__(self, body: Body, around: tuple[Cursor, ...] = (), side: int = 0) -> None:
        self.around, self.side = around, side
        self.cursors = [Cursor(statement, self, position) for position, statement in enumerate(body)]

    @cached_property
    def flow(self) -> Flow:
        return [cursor.flow for cursor in self.cursors]

    @cached_property
    def facts(self) -> list[Facts]:
        """Before each statement. Most analyses ask for few of them, and they are costly."""
        first = self.around[-1].facts().in_bodies(self.around[-1].statement)[self.side] if self.around else Facts()
        return list(accumulate((cursor.statement for cursor in self.cursors), Facts.after, initial=first))

    def walk(self) -> Iterator[Cursor]:
        for cursor in self.cursors:
            yield cursor
            for block in cursor.blocks:
                yield from block.walk()


@lru_cache(maxsize=4096)
def accesses(expr: Expr) -> tuple[Load | Whole, ...]:
    return tuple([part for part in expr.walk() if isinstance(part, Load | Whole)])


def rebuilt(cursors: Sequence[Cursor], change: Callable[[Cursor, Statement], Iterable[Statement]]) -> Body:
    """Replaces each statement by those that `change` gives for it, from the innermost outwards."""
    done: list[Statement] = []
    for cursor in cursors:
        bodies = {cursor.statement.BODIES[block.side]: rebuilt(block.cursors, change) for block in cursor.blocks}
        done += change(cursor, cursor.statement.replace(**bodies) if bodies else cursor.statement)
    return tuple(done)


class Bits(dict[T, int]):
    """Gives each key a bit. The solver keeps a state for every step, so a set of keys is best an integer."""

    def __missing__(self, key: T) -> int:
        self[key] = bit = 1 << len(self)
        return bit

    def of(self, keys: Iterable[T]) -> int:
        return reduce(or_, map(self.__getitem__, keys), 0)


Implication = tuple[Set[Buffer], Set[Buffer]]
"""If any of the first buffers has some property before a statement, all of the second have it afterwards."""


def spread(
    block: Block, seeds: Iterable[Buffer], implication: Callable[[Cursor], Implication], *, backwards: bool = False
) -> frozenset[Buffer]:
    """The buffers that ever get a property which passes from one to another, and which none loses."""
    bits: Bits[Buffer] = Bits()
    masks: dict[Step, list[int]] = {cursor: [bits.of(each) for each in implication(cursor)] for cursor in block.walk()}

    def transfer(step: Step, state: int) -> int:
        causes, effects = masks.get(step, (0, 0))
        return state | effects if state & causes else state

    solution = (backward if backwards else forward)(block.flow, bits.of(seeds), transfer, or_)
    reached = solution.before[START] | solution.after[END]
    return frozenset(buffer for buffer, bit in bits.items() if reached & bit)
