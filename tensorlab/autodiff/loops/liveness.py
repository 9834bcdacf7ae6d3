"""Dropping what is never read, and giving each local the least scope.

The sweeps save and recompute all that might be needed. This is what decides how much of it is.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tensorlab.loops import Body, Buffer, Declare, Effect, Expr, If, Loop, Scope, Statement, Store, declared_in, walk
from tensorlab.loops.arithmetic import negation
from tensorlab.loops.rewriting import with_bodies

Buffers = frozenset[Buffer]


def reads_of(body: Iterable[Statement]) -> Buffers:
    return frozenset().union(*[statement.reads for statement in body])


def writes_of(body: Iterable[Statement]) -> Buffers:
    return frozenset().union(*[statement.writes for statement in body])


def is_check(statement: Statement) -> bool:
    return isinstance(statement, Effect) and statement.op.name in ("cf.assert", "loop.assume")


def prune(body: Body, live: Buffers) -> tuple[Body, Buffers]:
    """The statements that give the live buffers their final contents, and the buffers that are live before them.

    A check stays as long as it guards a statement that does.
    """
    kept: list[Statement] = []
    needed, mentioned = set(live), set(live)
    for statement in reversed(body):
        if isinstance(statement, Declare):
            if statement.buffer not in mentioned:
                continue
            needed.discard(statement.buffer)
        elif not (kept and is_check(statement)) and needed.isdisjoint(statement.writes):
            continue
        if isinstance(statement, If | Loop | Scope):
            pruned, before = _pruned_inside(statement, frozenset(needed))
            needed = set(before)
        else:
            pruned = (statement,)
            if isinstance(statement, Store) and not statement.indices and not statement.reduction:
                needed.discard(statement.buffer)
            needed |= statement.reads
        kept += reversed(pruned)
        mentioned |= reads_of(pruned) | writes_of(pruned)
    return tuple(reversed(kept)), frozenset(needed)


def _pruned_inside(statement: If | Loop | Scope, live: Buffers) -> tuple[Body, Buffers]:
    own = frozenset().union(*[expr.reads for expr in statement.expressions])
    if isinstance(statement, Scope):
        return prune(statement.body, live)
    if isinstance(statement, If):
        (then, first), (otherwise, second) = prune(statement.then, live), prune(statement.otherwise, live)
        if not then and not otherwise:
            return (), live
        if not then:
            return (If(negation(statement.condition), otherwise, location=statement.location),), first | second | own
        return (statement.replace(then=then, otherwise=otherwise),), first | second | own
    body, before = prune(statement.body, after := live)
    while not (before - after).isdisjoint(statement.writes):  # The next trip reads it.
        body, before = prune(statement.body, after := after | before)
    if not body:
        return (), live
    no_deps = tuple(buffer for buffer in statement.no_deps if buffer in writes_of(body))
    loop = statement.replace(body=body, no_deps=no_deps)
    return (loop,), (after | before | own) - frozenset(_overwritten(loop))


def _overwritten(loop: Loop) -> Iterator[Buffer]:
    """The arrays of which a nest sets every element, with no regard to what was there."""

    def visit(each: Loop, sizes: dict[Expr, Expr]) -> Iterator[Store]:
        if each.start.number == 0 and each.step.number == 1:
            sizes = sizes | {each.var: each.stop}
            for inner in each.body:
                if isinstance(inner, Loop):
                    yield from visit(inner, sizes)
                elif isinstance(inner, Store) and inner.indices == tuple(sizes) and not inner.reduction:
                    yield from [inner] if inner.buffer.shape == tuple(sizes.values()) else []

    for store in visit(loop, {}):
        others = [each for each in walk(loop.body) if isinstance(each, Store) and each.buffer is store.buffer]
        if store.buffer not in loop.reads and all(each.indices == store.indices for each in others):
            yield store.buffer


def sink(body: Body, escaping: Buffers = frozenset()) -> Body:
    """Declares each local just before its first use, or inside the only loop or branch that uses it.

    So a scratch array that each trip fills anew no longer ties the trips together.
    """
    users: dict[Buffer, list[Statement]] = {}
    for statement in body:
        for buffer in statement.reads | statement.writes:
            users.setdefault(buffer, []).append(statement)
    ahead: dict[Statement, list[Statement]] = {statement: [] for statement in body}
    within: dict[Statement, list[Declare]] = {statement: [] for statement in body}
    moved = set()
    for statement in body:
        if isinstance(statement, Declare) and not statement.reads and statement.buffer in users:
            first, *others = users[statement.buffer]
            if isinstance(first, Declare):
                continue
            moved.add(statement)
            if not others and statement.buffer not in escaping and _is_private(statement.buffer, first):
                within[first].append(statement)
            else:
                ahead[first].append(statement)
    return tuple(
        each
        for statement in body
        if statement not in moved
        for each in (*ahead[statement], _sunk_inside(statement, within[statement]))
    )


def _is_private(buffer: Buffer, statement: Statement) -> bool:
    if not isinstance(statement, If | Loop) or any(buffer in expr.reads for expr in statement.expressions):
        return False
    if isinstance(statement, If):
        return sum(buffer in reads_of(side) | writes_of(side) for side in statement.bodies) == 1
    others = statement.writes - declared_in(statement.body) - {buffer}
    return buffer not in statement.no_deps and buffer not in prune(statement.body, others)[1]


def _sunk_inside(statement: Statement, declarations: list[Declare]) -> Statement:
    def change(body: Body) -> Body:
        used = reads_of(body) | writes_of(body)
        return sink((*(each for each in declarations if each.buffer in used), *body))

    return with_bodies(statement, change) if isinstance(statement, If | Loop) else statement
