"""Replacing a load by what was stored there, if that is a constant or is read only once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from tensorlab.loops import Body, Buffer, Expr, Facts, Load, Loop, Statement, Store, While, walk
from tensorlab.loops.arithmetic import known
from tensorlab.loops.cleanup.bodies import changed_by, descend, pinned, with_facts
from tensorlab.loops.cleanup.must_write import REMEMBERED, Filling, fillings
from tensorlab.loops.cleanup.steps import Steps
from tensorlab.loops.rewriting import substitute, transform, with_expressions

_MAX_DEPTH = 48
"""Of an expression, since trees are walked by recursion."""

Around = tuple[Loop | While, ...]
Known = list[tuple[Filling, int]]
"""What buffers are known to hold, each with the number of loops around the statement that filled it."""


def forward_stores(body: Body, steps: Steps) -> Body:
    """The stores stay, for `remove_unread` to find."""
    return _Forwarder(body, steps).body(body, Facts(), [], ())


class _Forwarder:
    def __init__(self, body: Body, steps: Steps) -> None:
        self.steps = steps
        reads: Counter[Buffer] = Counter(pinned(body))
        reads.update(reads)
        for statement in walk(body):
            parts = {part for expr in statement.expressions for part in expr.walk()}
            reads.update(part.buffer for part in parts if isinstance(part, Load))
            reads.update([statement.buffer] if isinstance(statement, Store) and statement.reduction else [])
        self.read_once = {each for each, count in reads.items() if count == 1 and each.is_local and not each.space}

    def body(self, body: Body, facts: Facts, held: Known, loops: Around) -> Body:
        statements = []
        for statement, here in with_facts(body, facts):
            statements.append(statement := self.statement(statement, here, held, loops))
            held = [*_despite(held, statement), *((each, len(loops)) for each in self.worth_keeping(statement))]
            held = held[-REMEMBERED:]
        return tuple(statements)

    def statement(self, statement: Statement, facts: Facts, held: Known, loops: Around) -> Statement:
        if held and not isinstance(statement, While):
            done: dict[Expr, Expr] = {}
            statement = with_expressions(
                statement, lambda expr: transform(expr, lambda part: self.part(part, facts, held, loops), done)
            )
        if isinstance(statement, Loop | While):
            held, loops = _despite(held, statement), (*loops, statement)
        return descend(statement, facts, lambda body, inside: self.body(body, inside, held, loops))

    def part(self, expr: Expr, facts: Facts, held: Known, loops: Around) -> Expr:
        if not isinstance(expr, Load):
            return expr
        for filling, depth in reversed(held):
            is_constant = known(value := filling.store.value) is not None
            if filling.store.buffer is expr.buffer and (is_constant or not _is_repeated(expr, loops[depth:])):
                trip = filling.trip_for(expr, facts)
                if trip is not None and self.steps.take("forward-constant" if is_constant else "forward-value"):
                    return substitute(value, trip)
        return expr

    def worth_keeping(self, statement: Statement) -> list[Filling]:
        """The fillings whose elements hold, after the statement, what their value would give if computed again."""
        changed = changed_by((statement,))
        writers = Counter(buffer for each in walk([statement]) if not each.bodies for buffer in each.writes)

        def suits(filling: Filling) -> bool:
            buffer, value = filling.store.buffer, filling.store.value
            is_movable = filling.writes_once and changed.isdisjoint(value.reads) and value.depth < _MAX_DEPTH
            return writers[buffer] == 1 and (known(value) is not None or (is_movable and buffer in self.read_once))

        return list(filter(suits, fillings(statement)))


def _is_repeated(load: Load, loops: Sequence[Loop | While]) -> bool:
    """Whether several trips of the loops read one element, so that its value would be computed more often."""
    terms = {term for index in load.indices for term in index.linear.terms}
    return not all(isinstance(loop, Loop) and loop.var in terms for loop in loops)


def _despite(held: Known, statement: Statement) -> Known:
    def survives(filling: Filling) -> bool:
        store, written = filling.store, statement.writes
        if not written.isdisjoint(filling.inputs | store.value.reads):
            return False
        if store.buffer in written and isinstance(statement, Store) and not filling.loops:
            return any((a - b).number for a, b in zip(store.indices, statement.indices, strict=True))
        return store.buffer not in written

    return [each for each in held if survives(each[0])]
