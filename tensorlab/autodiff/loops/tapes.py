"""Tapes. One keeps part of a buffer as it was, and has a further dimension for each loop that makes new versions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tensorlab.loops import (
    Body,
    Buffer,
    Declare,
    Effect,
    Expr,
    Facts,
    Loop,
    Statement,
    Store,
    declared_in,
    walk,
)
from tensorlab.loops.arithmetic import constant, floordiv, is_speculatable
from tensorlab.loops.building import for_each
from tensorlab.loops.statements import counters_in, writes_of


@dataclass(frozen=True, eq=False, repr=False)
class Tape(Buffer):
    """Its name is that of the buffer, after `tape_`."""


class Part(NamedTuple):
    """Some elements of a buffer. `None` stands for a whole dimension."""

    buffer: Buffer
    indices: tuple[Expr | None, ...]

    @property
    def shape(self) -> list[Expr]:
        return [size for size, at in zip(self.buffer.shape, self.indices, strict=True) if at is None]

    def covers(self, other: Part) -> bool:
        pairs = zip(self.indices, other.indices, strict=False)
        return self.buffer is other.buffer and all(mine is None or mine is theirs for mine, theirs in pairs)

    def subscripts(self, counters: Sequence[Expr]) -> tuple[Expr, ...]:
        free = iter(counters)
        return tuple(next(free) if at is None else at for at in self.indices)


def whole(buffer: Buffer) -> Part:
    return Part(buffer, (None,) * len(buffer.shape))


def copy(source: Buffer, target: Buffer, reduction: str | None = None) -> Statement:
    return for_each(target.shape, lambda at: Store(target, at, source[at], reduction))


def zeros(buffer: Buffer) -> Statement:
    return for_each(buffer.shape, lambda at: Store(buffer, at, constant(0.0, buffer.element)))


def written_parts(body: Body, matters: Callable[[Store], bool], facts: Facts) -> list[Part]:
    """What the statements may change, in terms that mean the same before and after them."""
    changing, counters = writes_of(body), counters_in(body)
    local, sure = declared_in(body), set(_sure_statements(body))

    def fixed(store: Store, at: Expr, size: Expr) -> Expr | None:
        is_steady = at.reads.isdisjoint(changing) and at.values.isdisjoint(counters)
        if is_steady and (store in sure or (is_speculatable(at) and facts.is_within(at, size))):
            return at
        return None

    parts: list[Part] = []
    for each in walk(body):
        found = [whole(buffer) for buffer in each.writes - local] if isinstance(each, Effect) else []
        if isinstance(each, Store) and each.buffer not in local and matters(each):
            pairs = zip(each.indices, each.buffer.shape, strict=True)
            found = [Part(each.buffer, tuple(fixed(each, at, size) for at, size in pairs))]
        for part in found:
            if not any(other.covers(part) for other in parts):
                parts = [*(other for other in parts if not part.covers(other)), part]
    return parts


def _sure_statements(body: Body) -> Iterator[Statement]:
    for statement in body:
        yield statement
        if isinstance(statement, Loop) and statement.trip_count:
            yield from _sure_statements(statement.body)


class Saved(NamedTuple):
    part: Part
    tape: Tape
    version: tuple[Expr, ...]

    def save(self) -> Statement:
        buffer, subscripts = self.part.buffer, self.part.subscripts
        return for_each(self.part.shape, lambda at: Store(self.tape, (*self.version, *at), buffer[subscripts(at)]))

    def restore(self) -> Statement:
        buffer, subscripts = self.part.buffer, self.part.subscripts
        return for_each(self.part.shape, lambda at: Store(buffer, subscripts(at), self.tape[(*self.version, *at)]))


@dataclass(frozen=True)
class Recorder:
    """Makes the tapes for one statement, which are all declared just before it."""

    size: Callable[[Expr], Expr | None]
    declarations: list[Statement] = field(default_factory=list)
    versions: tuple[Expr, ...] = ()
    """How many there are at most, for each loop that has been entered."""
    version: tuple[Expr, ...] = ()

    def inside(self, loop: Loop, trip_count: Expr) -> Recorder:
        iteration = floordiv(loop.var - loop.start, loop.step)
        return replace(self, versions=(*self.versions, trip_count), version=(*self.version, iteration))

    def keep(self, parts: Iterable[Part]) -> list[Saved]:
        kept = []
        for part in parts:
            shape = (*self.versions, *(self.size(size) or size for size in part.shape))
            tape = Tape(f"tape_{part.buffer}", part.buffer.element, shape)
            self.declarations.append(Declare(tape))
            kept.append(Saved(part, tape, self.version))
        return kept
