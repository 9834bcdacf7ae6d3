"""Joins nests that walk the same rows, so that a row is used while it is in the cache and its temporaries shrink."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from tensorlab.ir import ScheduleError
from tensorlab.loops import Buffer, Declare, Effect, Expr, Loop, Statement, walk
from tensorlab.loops.statements import elements_in, loops_in
from tensorlab.scheduling.auto.estimates import VECTOR_GAIN, is_innermost, is_scheduled, suits_threads, work
from tensorlab.scheduling.draft import Draft, label_of
from tensorlab.scheduling.legality import carried_dependence
from tensorlab.scheduling.plans import Plan
from tensorlab.scheduling.steps import distribution

_REACH = 8
"""How many statements may lie between two loops that are joined."""
_MAX_STATEMENTS = 48
"""Of a joined loop. Each step looks at all of them, so this keeps the heuristic linear."""


def fuse(plan: Plan) -> Plan:
    """From the outside inwards: joining two loops makes neighbours of the loops inside them."""
    for label in plan.draft.loops:
        while label in plan.draft.loops and (fused := _with_partner(plan, plan.draft.loop(label))):
            plan = fused
    return plan


def join_neighbours(plan: Plan, label: str, depth: int, levels: int) -> Plan:
    """Fuses the outer levels of the perfect nest around a store with the nearest element-wise nests on its array."""
    for side in -1, 1:
        *around, store = plan.draft.paths[label]
        nest = loops_in(around)[-depth:][:levels]
        beside = [each for each in plan.draft.siblings(nest[0]) if not isinstance(each, Declare)][::side]
        beyond = beside[beside.index(nest[0]) + 1 :][: _REACH + 1]
        at = next((at for at, each in enumerate(beyond) if not store.writes.isdisjoint(each.touches)), None)
        other = [] if at is None else _perfect_nest(beyond[at])
        if len(other) != levels or any(each.marks for each in other):
            continue
        if any(carried_dependence(plan.draft, each, reductions=False) for each in other):
            continue
        with suppress(ScheduleError):
            first, second = (nest[0], other[0])[::side]
            joined = _side_by_side(plan, first, beyond[:at][::side], second)
            for pair in zip(nest, other, strict=True):
                first, second = (joined.draft.loop(each.label) for each in pair[::side])
                if not _walk_together(first, second):
                    raise ScheduleError("the nests walk different elements.")
                joined = joined.then(distribution.fuse, label_of(first), label_of(second))
            plan = joined
    return plan


def _perfect_nest(statement: Statement) -> list[Loop]:
    """The loops, if they hold nothing but one run of stores."""
    if not isinstance(statement, Loop):
        return []
    if not any(each.bodies or isinstance(each, Effect) for each in statement.body):
        return [statement]
    inner = _perfect_nest(statement.body[0]) if len(statement.body) == 1 else []
    return inner and [statement, *inner]


def _with_partner(plan: Plan, first: Loop) -> Plan | None:
    draft, body = plan.draft, plan.draft.siblings(first)
    after = [each for each in body[body.index(first) + 1 :][: 4 * _REACH] if not isinstance(each, Declare)]
    for at, second in enumerate(after[: _REACH + 1]):
        if (
            isinstance(second, Loop)
            and _belong_together(first, second, after[at + 1 :])
            and _can_join(draft, first, second)
        ):
            with suppress(ScheduleError):
                fused = _side_by_side(plan, first, after[:at], second)
                fused = fused.then(distribution.fuse, label_of(first), label_of(second))
                was_threaded = any(suits_threads(draft, each) for each in (first, second))
                if not was_threaded or suits_threads(fused.draft, fused.draft.loop(first.label)):
                    return fused
    return None


def _belong_together(first: Loop, second: Loop, later: Sequence[Statement]) -> bool:
    """Whether they walk an array together, or the second prepares one for a nest that the first may join next."""
    if _walk_together(first, second):
        return True
    user = next((each for each in later if not second.writes.isdisjoint(each.touches)), None)
    return isinstance(user, Loop) and _walk_together(second, user) and _walk_together(first, user)


def _walk_together(first: Loop, second: Loop) -> bool:
    if not _have_one_length(first, second):
        return False
    mine, theirs = _rows(first), _rows(second)
    return any(mine[each] & theirs[each] for each in first.touches & second.touches)


def _have_one_length(first: Loop, second: Loop) -> bool:
    return first.stop - first.start is second.stop - second.start and first.step is second.step


def _can_join(draft: Draft, first: Loop, second: Loop) -> bool:
    """Whether both have independent iterations, and each of the second's needs only its own of the first's."""
    if any(x.marks or is_scheduled(x) for x in (first, second)) or len([*walk([first, second])]) > _MAX_STATEMENTS:
        return False
    flat, deep = sorted((first, second), key=is_innermost, reverse=True)
    if is_innermost(flat) != is_innermost(deep) and VECTOR_GAIN * work(draft, flat) > 2 * work(draft, deep):
        return False  # The flat one would lose its vectors.
    mine, theirs = _rows(first), _rows(second)
    shared = first.writes & second.touches | second.writes & first.reads
    are_aligned = all(mine[each] & theirs[each] for each in shared)
    return are_aligned and not any(carried_dependence(draft, each) for each in (first, second))


@lru_cache(maxsize=256)
def _rows(loop: Loop) -> dict[Buffer, set[tuple[int, Expr]]]:
    """For each array, the axes along which all accesses are at the number of the iteration, plus one offset."""
    rows: dict[Buffer, set[tuple[int, Expr]]] = {}
    for element in elements_in(loop.body):
        offsets = enumerate(at - loop.var + loop.start for at in element.indices)
        own = {(axis, offset) for axis, offset in offsets if loop.is_invariant(offset)}
        rows[element.buffer] = rows.get(element.buffer, own) & own
    return defaultdict(set, rows)


def _side_by_side(plan: Plan, first: Loop, between: Sequence[Statement], second: Loop) -> Plan:
    """What lies between goes after the second loop if it needs the first, and otherwise before the first."""
    late = list(_needing(first, between))
    if any(_conflict(each, second) for each in late):
        raise ScheduleError("a statement must stay between the loops.")
    if not any(_conflict(each, second) for each in between):
        return plan.then(distribution.move_to, label_of(second), after=label_of(first)) if between else plan
    for each in between:
        plan = plan if each in late else plan.then(distribution.move_to, label_of(each), before=label_of(first))
    return plan.then(distribution.move_to, label_of(second), after=label_of(first)) if late else plan


def _needing(first: Statement, later: Sequence[Statement]) -> Iterator[Statement]:
    chain = [first]
    for statement in later:
        if any(_conflict(each, statement) for each in chain):
            chain.append(statement)
            yield statement


def _conflict(earlier: Statement, later: Statement) -> bool:
    """An assertion guards all that follows it."""
    if any(isinstance(each, Effect) for each in (earlier, later)):
        return True
    return not (earlier.writes.isdisjoint(later.touches) and later.writes.isdisjoint(earlier.reads))
