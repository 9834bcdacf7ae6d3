"""Steps that say how a loop's iterations run: on threads, in vector lanes, or written out one after another."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tensorlab.dialects.loop.dialect import PARALLEL, UNROLL, VECTORIZE
from tensorlab.ir import UNIT, ScheduleError
from tensorlab.loops import Body, If, Loop, Statement, declared_in, walk
from tensorlab.loops.polyhedral.dependences import Time
from tensorlab.loops.rewriting import Copier, with_bodies
from tensorlab.scheduling.draft import Draft, copied
from tensorlab.scheduling.legality import require_independent, require_order
from tensorlab.scheduling.ranges import with_constant_trip_count

MAX_COPIES = 4096
"""The most statements that writing out a loop may make."""


def parallelize(draft: Draft, loop: str, *, no_deps: Sequence[str] = (), reductions: bool = True) -> Draft:
    """Marks a loop `loop.parallel`, so that threads share its iterations. It may carry no dependence but reductions.

    The `native` backend has a thread for each processor. Each starts on its own contiguous share of the iterations, and
    then helps the others. Inside another parallel or vectorised loop, the loop runs in order.

    In a reduction, fixed blocks of iterations have partial results that are merged in order, so every run on one
    machine gives the same bits. An array that is very large, of unknown size, or also read by the loop is updated
    atomically instead, in any order.

    Args:
        no_deps: Arrays of which you promise that no two iterations touch one element, whatever the subscripts suggest.
            The promise lapses if the loop moves outwards, or if the array is cached inside it.
        reductions: If false, a loop that carries a reduction is refused too.
    """
    return _independent(draft, loop, PARALLEL, no_deps, reductions)


def vectorize(draft: Draft, loop: str, *, no_deps: Sequence[str] = (), reductions: bool = True) -> Draft:
    """Marks a loop `loop.vectorize`, so that its iterations run as the lanes of vector instructions.

    Its conditions and its options are those of `parallelize`. The loop need not be innermost. On the `native` backend,
    a branch becomes a mask, each element of a local becomes a vector, and each lane of a reduction has a partial
    result. The last few iterations run under a mask or in shorter vectors. The loop runs in order if an inner loop's
    bounds, or the test of a `while`, differ between lanes.
    """
    return _independent(draft, loop, VECTORIZE, no_deps, reductions)


def _independent(draft: Draft, label: str, mark: str, no_deps: Sequence[str], reductions: bool) -> Draft:
    loop = draft.loop(label)
    if no_deps:
        promised = map(draft.array, no_deps if isinstance(no_deps, list | tuple) else [no_deps])
        outside = [buffer for buffer in promised if buffer not in declared_in([loop])]
        if stray := next((buffer for buffer in outside if buffer not in loop.writes or not buffer.shape), None):
            raise ScheduleError(f"no_deps is for arrays that '{label}' writes, and '{stray}' is not one.")
        draft = draft.replaced(loop, [loop.replace(no_deps=tuple(dict.fromkeys([*loop.no_deps, *outside])))])
        loop = draft.loop(label)
    require_independent(draft, loop, reductions)
    return draft if mark in loop.marks else draft.replaced(loop, [loop.replace(marks={**loop.marks, mark: UNIT})])


def unroll(draft: Draft, loop: str, *, immediate: bool = False) -> Draft:
    """Marks a loop `loop.unroll`, so that the backend writes out its body once for each iteration.

    The loop's length must be constant. The inner loop of a `split` counts as constant even if its last tile is short:
    each copy then gets an `if`.

    Args:
        immediate: Writes out the copies now, so that later steps can work on them.
    """
    old = draft.loop(loop)
    fixed = with_constant_trip_count(old)
    if not immediate:
        return draft.replaced(old, [fixed.replace(marks={**fixed.marks, UNROLL: UNIT})], simplified=fixed is not old)
    return draft.replaced(old, _copies(fixed.body, _copiers(fixed)), simplified=True)


def blend(draft: Draft, loop: str) -> Draft:
    """Unrolls a loop, and keeps the copies of each statement together, also inside inner loops ("unroll and jam").

    The loop must meet the conditions of both `unroll` and `fission`.
    """
    old = draft.loop(loop)
    draft = draft.replaced(old, [with_constant_trip_count(old)])
    whole = draft.loop(loop)
    copiers = _copiers(whole)

    def is_shared(statement: Statement) -> bool:
        """Whether all the iterations go through it alike."""
        header = statement.expressions
        is_steady = all(whole.variable not in each.values and whole.writes.isdisjoint(each.reads) for each in header)
        return isinstance(statement, Loop | If) and is_steady

    def times(body: Body, around: Time) -> Iterator[tuple[Statement, Time]]:
        """The places among shared statements and the iterations of shared loops come first, and then the copy."""
        for place, statement in enumerate(body):
            yield statement, [*around, place, whole.var]
            for side, inner in enumerate(statement.bodies if is_shared(statement) else ()):
                yield from times(inner, [*around, place, statement.var if isinstance(statement, Loop) else side])

    def jammed(body: Body) -> Body:
        parts = [[with_bodies(_unpromised(s), jammed)] if is_shared(s) else _copies((s,), copiers) for s in body]
        return tuple(statement for part in parts for statement in part)

    new = dict(times(whole.body, []))
    require_order(draft, new, new, [whole])
    return draft.replaced(whole, jammed(whole.body), simplified=True)


def _unpromised(statement: Statement) -> Statement:
    return statement.replace(no_deps=()) if isinstance(statement, Loop) else statement


def _copiers(loop: Loop) -> list[Copier]:
    count = loop.trip_count or 0
    if count * len(list(walk(loop.body))) > MAX_COPIES:
        message = (
            f"the {count:,} iterations of '{loop.label}' would make over {MAX_COPIES:,} statements. Split it first."
        )
        raise ScheduleError(message, loop.location)
    return [Copier({loop.var: loop.start + loop.step * n}, fresh=True) for n in range(count)]


def _copies(body: Body, copiers: Sequence[Copier]) -> Body:
    """The first keeps the labels."""
    parts = [copied(body, copier) if at else copier.body(body) for at, copier in enumerate(copiers)]
    return tuple(statement for part in parts for statement in part)
