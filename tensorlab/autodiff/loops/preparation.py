"""Puts statements in the few forms that the sweeps know."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from tensorlab.autodiff.loops import custom
from tensorlab.autodiff.loops.tapes import copy
from tensorlab.dialects._reductions import KINDS
from tensorlab.ir import FloatType, IndexType, IntegerType, MemRefType, UnsupportedError, effects_of, has_only, index
from tensorlab.ir.effects import ANYTHING
from tensorlab.loops import (
    Body,
    Buffer,
    Declare,
    Effect,
    Expr,
    If,
    Loop,
    Nest,
    Scope,
    Statement,
    Store,
    While,
    declared_in,
    walk,
)
from tensorlab.loops.arithmetic import apply
from tensorlab.loops.cleanup import cleaned, sink_buffers
from tensorlab.loops.reductions import beats, value_after
from tensorlab.loops.rewriting import expand, splice
from tensorlab.loops.statements import buffers_in
from tensorlab.passes.meanings import require_traceable


def with_own_locals(nest: Nest) -> Nest:
    """A scratch array that each iteration fills anew becomes the iteration's own, and then needs no tape."""
    return cleaned(nest, partial(sink_buffers, only_filled=True))


def plain(body: Body) -> Body:
    """Without copies, prints, schedules and scopes, and with no statement that changes its own subscript or test."""
    return expand(body, _plain)


def _plain(statement: Statement) -> Body:
    for part in statement.parts:
        if not isinstance(part.type, FloatType | IntegerType | IndexType | MemRefType):
            raise UnsupportedError(f"tl.grad cannot differentiate loops over {part.type}.", statement.location)
    match statement:
        case Declare():
            return (statement.replace(freed=False),)
        case Loop():
            return (statement.replace(marks={}),)
        case Scope(_, _, body) if not custom.is_range(statement) and not custom.is_backward(statement):
            return body
        case Effect(op, args) if op.name == "memref.copy" and not custom.is_marker(statement):
            source, target = buffers_in(args)
            return (copy(source, target).replace(location=statement.location),)
        case Effect() if custom.is_scalar_marker(statement):
            pass
        case Effect(op, _, ()) if has_only(op, "free") or op.name == "loop.eval" or op.name.endswith(".print"):
            return ()
        case Effect(op) if (ANYTHING, None) in effects_of(op) and statement.writes:
            message = f"tl.grad cannot differentiate a function that uses '{op.name}', whose effects it does not know."
            raise UnsupportedError(message, statement.location)
        case If(condition) if not condition.reads.isdisjoint(statement.writes):
            before, taken = held("taken", condition)
            return (*before, statement.replace(condition=taken))
        case Store(buffer, indices) if any(buffer in at.reads for at in indices):
            pairs = [held("at", at) for at in indices]
            before = tuple(each for statements, _ in pairs for each in statements)
            return (*before, statement.replace(indices=tuple(at for _, at in pairs), atomic=False))
        case Store():
            return (statement.replace(atomic=False),)
    return (statement,)


def held(name: str, expr: Expr) -> tuple[Body, Expr]:
    """Statements that put the value in a new variable, and a load of that."""
    variable = Buffer(name, expr.type)
    return (Declare(variable), Store(variable, (), expr)), variable[()]


@dataclass(frozen=True, eq=False)
class Extremum:
    """A loop's `max` or `min` into one element. Only one iteration gets gradient, so its index replaces a tape."""

    store: Store
    leader: Buffer
    """The iteration with the best value so far, or else one before the loop's start."""
    winner: Buffer
    """What `leader` was at the end, for the backward pass."""


def without_nonlinear_reductions(body: Body, active: frozenset[Buffer]) -> tuple[Body, list[Extremum]]:
    """Each reduction into an active buffer then is a sum or an `Extremum`. The others become assignments."""
    extrema: dict[Store, Extremum] = {}

    def enter(loop: Statement) -> Body:
        if not isinstance(loop, Loop):
            return (loop,)
        before: list[Statement] = []
        inside = loop.body
        for store in _extreme_stores(loop, loop.body):
            if store.buffer in active:
                leader, winner = Buffer("leader", index), Buffer("winner", index)
                leads = beats(store.reduction or "", store.target, store.value)
                note = Store(leader, (), apply("arith.select", leads, loop.var, leader[()]), location=store.location)
                inside = splice(inside, store, [note, store])
                before += [Declare(leader), Store(leader, (), loop.start - 1, location=store.location)]
                extrema[store] = Extremum(store, leader, winner)
        return (*before, loop.replace(body=inside))

    def spell_out(store: Statement) -> Body:
        if not isinstance(store, Store) or store.buffer not in active or store in extrema:
            return (store,)
        if store.reduction in (None, "add"):
            return (store,)
        return (store.replace(value=value_after(store), reduction=None),)

    return expand(expand(body, enter), spell_out), list(extrema.values())


def _extreme_stores(loop: Loop, body: Body) -> Iterator[Store]:
    for statement in body:
        if isinstance(statement, If):
            yield from _extreme_stores(loop, statement.then + statement.otherwise)
        elif isinstance(statement, Store) and statement.reduction and KINDS[statement.reduction].order:
            buffer = statement.buffer
            writers = [each for each in walk(loop.body) if buffer in each.writes and not each.bodies]
            is_one_element = all(map(loop.is_invariant, statement.indices))
            if is_one_element and len(writers) == 1 and buffer not in loop.reads | declared_in(loop.body):
                yield statement


def refuse_opaque(statement: Effect | While, active: frozenset[Buffer]) -> None:
    """These are run again, but never run backwards."""
    if statement.writes.isdisjoint(active):
        return
    if isinstance(statement, While):
        why = "a 'while' loop, since its tape would have no known size. Write a 'for' loop with a bound and a 'break'"
        raise UnsupportedError(f"tl.grad cannot differentiate {why}.", statement.location)
    require_traceable(statement.op)
    raise UnsupportedError(f"'{statement.op.name}' has no derivative.", statement.location)
