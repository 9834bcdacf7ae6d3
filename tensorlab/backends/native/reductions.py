"""What a loop reduces into, and how to give each lane or thread a partial result of its own."""

from __future__ import annotations

from collections.abc import Iterator

from tensorlab.backends.native import memory
from tensorlab.backends.native.checks import accesses
from tensorlab.backends.native.context import Context
from tensorlab.backends.native.values import evaluate, locate, store
from tensorlab.loops import Body, Buffer, Effect, Expr, Facts, Load, Loop, Statement, Store, declared_in, walk
from tensorlab.loops.arithmetic import all_of, compare, unwrapped
from tensorlab.loops.reductions import identity
from tensorlab.loops.rewriting import Copier, expand

Partials = dict[Buffer, Store]
"""Variables that stand in for an element, each with a reduction into that element."""

_MAX_PAIRS = 1024


def reductions_in(loop: Loop) -> dict[Buffer, str]:
    """The buffers from outside that the loop uses in no other way than by one kind of reduction."""
    kinds: dict[Buffer, set[str | None]] = {}
    for statement in walk(loop.body):
        if isinstance(statement, Store):
            kinds.setdefault(statement.buffer, set()).add(statement.reduction)
        elif isinstance(statement, Effect):
            kinds.update({buffer: {None} for buffer in statement.writes})
    others = loop.reads | declared_in(loop.body)
    return {buffer: kind for buffer, (kind, *more) in kinds.items() if kind and not more and buffer not in others}


def carries_a_value(loop: Loop) -> bool:
    """Whether an iteration may see a variable as the one before left it, so that a mark is not to be believed."""
    return any(not buffer.shape for buffer in loop.writes - declared_in(loop.body) - set(reductions_in(loop)))


def with_partials(c: Context, loop: Loop) -> tuple[Loop, Partials]:
    """The loop, reducing into a variable in place of each element that all its iterations share."""
    kinds = reductions_in(loop)
    certain = {access.element for access in accesses(loop) if access.is_certain}
    variables: dict[Expr, Buffer] = {}
    partials: Partials = {}

    def can_wait(update: Store) -> bool:
        """After the loop, the element is updated even if no iteration did so, so it must exist."""
        if update.buffer not in kinds or not all(map(loop.is_invariant, update.indices)):
            return False
        pairs = zip(update.indices, update.buffer.shape, strict=True)
        return update.target in certain or all(not i.reads and c.is_within(c.subscript(i), n) for i, n in pairs)

    def redirect(old: Statement) -> Body:
        if isinstance(old, Store) and can_wait(old):
            variable = variables.setdefault(old.target, Buffer("partial", old.buffer.element))
            partials[variable] = old
            return (old.replace(buffer=variable, indices=(), atomic=False),)
        return (old,)

    return loop.replace(body=expand(loop.body, redirect)), partials


def start_partials(c: Context, partials: Partials) -> None:
    for variable, update in partials.items():
        memory.declare(c, variable, update.location)
        neutral = evaluate(c, identity(str(update.reduction), variable.element))
        store(c, locate(c, variable, (), "writes", update.location), neutral)


def finish_partials(c: Context, partials: Partials) -> None:
    for variable, update in partials.items():
        target = locate(c, update.buffer, update.indices, "writes", update.location)
        memory.reduce(c, target, str(update.reduction), evaluate(c, variable[()]))


def _uses(body: Body, buffer: Buffer, loops: tuple[Loop, ...]) -> Iterator[tuple[Load, tuple[Loop, ...], bool]]:
    """Each element that is used, the loops around, and whether it is reduced into."""
    for statement in body:
        for part in statement.parts if buffer in statement.reads else ():
            if isinstance(part, Load) and part.buffer is buffer:
                yield part, loops, False
        if isinstance(statement, Store) and statement.buffer is buffer:
            yield statement.target, loops, bool(statement.reduction)
        for inner in statement.bodies:
            yield from _uses(inner, buffer, (*loops, statement) if isinstance(statement, Loop) else loops)


def may_collide(facts: Facts, loop: Loop, buffer: Buffer) -> bool:
    """Whether one iteration may reduce into an element that another uses.

    They do not if, given that an earlier and a later iteration have the same subscripts, the later is not the later.
    """
    later = Copier(fresh=True).statement(loop)
    assert isinstance(later, Loop)
    firsts, seconds = (list(dict.fromkeys(_uses(each.body, buffer, (each,)))) for each in (loop, later))
    pairs = [(a, b) for a in firsts for b in seconds if a[2] or b[2]]
    for (a, around_a, _), (b, around_b, _) in pairs[:_MAX_PAIRS]:
        both = facts.despite(loop.writes)
        for each in (*around_a, *around_b):
            both = both.inside(each)
        subscripts = [[_plain(both, index) for index in element.indices] for element in (a, b)]
        same = [
            compare("eq", i, j) for i, j in zip(*subscripts, strict=True) if loop.writes.isdisjoint(i.reads | j.reads)
        ]
        if not both.given(all_of(same)).proves(loop.var - later.var + loop.step - 1):
            return True
    return len(pairs) > _MAX_PAIRS


def _plain(facts: Facts, index: Expr) -> Expr:
    """A subscript without the counting back from the size, if it is not negative."""
    written = unwrapped(index)
    return written if written is index or facts.proves(written) else index
