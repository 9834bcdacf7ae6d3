"""Steps that give a statement a local copy of the data that it works on."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from tensorlab.ir import ScheduleError, Value, index
from tensorlab.ir.names import unused_names
from tensorlab.loops import (
    Body,
    Buffer,
    Declare,
    Expr,
    Facts,
    If,
    Load,
    Loop,
    Statement,
    Store,
    View,
    declared_in,
    redirected,
    walk,
)
from tensorlab.loops.arithmetic import all_of, choice, compare, constant, is_speculatable, maximum, minimum
from tensorlab.loops.bounds import extreme
from tensorlab.loops.building import nested
from tensorlab.loops.polyhedral import Access
from tensorlab.loops.reductions import identity
from tensorlab.loops.rewriting import Copier, substitute
from tensorlab.loops.simplifying import simplify_expr
from tensorlab.loops.statements import loops_in
from tensorlab.scheduling.checking import with_bounds_checked
from tensorlab.scheduling.draft import Draft, label_of
from tensorlab.scheduling.ranges import ONE, ZERO, is_within, natural, sums_in, window
from tensorlab.scheduling.steps.storage import require_by_element


def cache(draft: Draft, statement: str, array: str) -> Draft:
    """Has a statement or a loop work on `a_cache`, a local copy of the rectangular part of `a` that it touches.

    The copy is made before the statement, by the loops `a_fill0`, `a_fill1` and so on. If the statement writes to it,
    the loops `a_flush0`, `a_flush1` and so on copy it back afterwards.
    """
    return _boxed(draft, *_accesses(draft, statement, array), None)


def cache_reduction(draft: Draft, statement: str, array: str) -> Draft:
    """Has a statement or a loop reduce into a local `a_cache`, which is then reduced into `a` once.

    The statement must use `a` for nothing but that reduction.
    """
    user, accesses = _accesses(draft, statement, array)
    kind = accesses[0].reduction
    if other := next((each for each in accesses if not kind or each.reduction != kind), None):
        how = "updated in another way" if other.reduction else "assigned" if other.writes else "read"
        message = f"'{statement}' must only reduce into '{array}', in one way, but {other} is {how}."
        raise ScheduleError(message, other.statement.location)
    return _accumulated(draft, user, accesses[0]) or _boxed(draft, user, accesses, kind)


def _accesses(draft: Draft, label: str, array: str) -> tuple[Statement, list[Access]]:
    user, buffer = draft.statement(label), draft.array(array)
    accesses = [access for access in draft.model.inside([user]) if access.buffer is buffer]
    if not accesses or buffer in declared_in([user]):
        why = "declares" if accesses else "does not use"
        raise ScheduleError(f"'{label}' {why} '{array}'.", user.location)
    return user, accesses


def _inside(user: Statement, access: Access) -> list[Loop]:
    """The loops from a statement down to an access."""
    return loops_in(access.site.path[access.site.path.index(user) : -1])


def _reach(user: Statement, loops: Sequence[Loop], low: Expr, high: Expr) -> tuple[Expr, Expr] | None:
    """A start and a stop that can be computed before the statement, for indices from `low` to `high` in its loops."""
    start, last = extreme(low, loops, -1), extreme(high, loops, 1)
    if start and last and all(is_speculatable(x) and user.writes.isdisjoint(x.reads) for x in (start, last)):
        return start, last + 1
    return None


def _is_guarded(user: Statement, access: Access) -> bool:
    """Whether a condition inside the statement decides if the access happens. It may then reach far out of bounds."""
    around = access.site.path[: access.site.path.index(user)]
    return len(access.site.guards) > sum(isinstance(each, If) for each in around)


def _span(user: Statement, access: Access, axis: int, facts: Facts) -> tuple[Expr, Expr] | None:
    """The start and the stop of what an access may touch along an axis, if they can be computed without overflow."""
    if not access.indices:
        return None
    reach = _reach(user, _inside(user, access), access.indices[axis], access.indices[axis])
    if reach and _is_guarded(user, access) and not all(facts.fits(part) for end in reach for part in sums_in(end)):
        return None
    return reach


def _local(draft: Draft, user: Statement, like: Buffer, suffix: str, sizes: Sequence[Expr]) -> Buffer:
    taken, name = {repr(buffer) for buffer in draft.arrays.values()}, f"{like}_{suffix}"
    name = next(unused_names(name, taken, 2)) if name in taken else name
    return Buffer(name, like.element, tuple(natural(size, draft.facts(user)) for size in sizes))


def _sweep(name: str, ranges: Sequence[tuple[Expr, Expr]], like: Statement) -> tuple[list[Loop], tuple[Expr, ...]]:
    """Empty loops over some ranges, and their variables."""
    loops = [Loop(Value(index, f"{name}{n}"), *pair, (), location=like.location) for n, pair in enumerate(ranges)]
    return loops, tuple(loop.var for loop in loops)


def _filled(local: Buffer, source: Buffer, value: Expr, like: Statement) -> Body:
    loops, at = _sweep(f"{source}_fill", [(ZERO, size) for size in local.shape], like)
    return nested(loops, [Store(local, at, value, location=like.location)])


def _installed(draft: Draft, user: Statement, array: Buffer, local: Buffer, new: Sequence[Statement]) -> Draft:
    """A promise about the array lapses if it is written, since a copy may write more than the statement did."""
    require_by_element([user], array)
    declaration = Declare(local, freed=bool(local.shape), location=user.location)
    for loop in loops_in(draft.around(user)) if array in user.writes else ():
        kept = tuple(each for each in loop.no_deps if each is not array)
        draft = draft.replaced(draft.loop(loop.label), [draft.loop(loop.label).replace(no_deps=kept)])
    return draft.replaced(draft.statement(user.label), [declaration, *new], simplified=True)


def _boxed(draft: Draft, user: Statement, accesses: Sequence[Access], kind: str | None) -> Draft:
    array, facts = accesses[0].buffer, draft.facts(user)
    origin, sizes, ranges = [], [], []
    for axis, size in enumerate(array.shape):
        starts, stops = zip(*[_span(user, each, axis, facts) or (ZERO, size) for each in accesses], strict=True)
        start, stop = simplify_expr(minimum(*starts), facts), simplify_expr(maximum(*stops), facts)
        if window(start, stop)[1].number is None and any(_is_guarded(user, each) for each in accesses):
            start, stop = simplify_expr(maximum(start, 0), facts), simplify_expr(minimum(stop, size), facts)
        first, length = window(start, stop)
        origin.append(first)
        sizes.append(length)
        ranges.append((maximum(start, 0) - first, minimum(stop, size) - first))
    local = _local(draft, user, array, "cache", sizes)
    # Along an axis that is copied whole, the copy has the array's own bounds.
    partial = [axis for axis, size in enumerate(array.shape) if (origin[axis], local.shape[axis]) != (ZERO, size)]
    draft = with_bounds_checked(draft, accesses, partial)
    user = draft.statement(user.label)

    def copy(verb: str) -> Body:
        loops, at = _sweep(f"{array}_{verb}", ranges, user)
        element = array[[first + offset for first, offset in zip(origin, at, strict=True)]]
        target, source, update = (local[at], element, None) if verb == "fill" else (element, local[at], kind)
        return nested(loops, [Store(target.buffer, target.indices, source, update, location=user.location)])

    box = View(local, array.shape, lambda at: [i - first for i, first in zip(at, origin, strict=True)])
    work = redirected([user], {array: box})
    fill = _filled(local, array, identity(kind, array.element), user) if kind else copy("fill")
    return _installed(draft, user, array, local, [*fill, *work, *(copy("flush") if array in user.writes else ())])


def _accumulated(draft: Draft, user: Statement, access: Access) -> Draft | None:
    """For a perfect nest around one update: an accumulator for each point of the loops that move the element.

    Unlike a box, that is exact for a triangle or a stride, and so leaves room for `pad`.
    """
    loops, update = _inside(user, access), access.statement
    if list(walk([user])) != [*loops, update] or not isinstance(update, Store) or not update.reduction:
        return None
    moving = [loop for loop in loops if loop.variable in update.target.values]
    summed = [loop for loop in loops if loop not in moving]
    everything, hidden = ({loop.variable for loop in group} for group in (loops, summed))
    is_separable = not any(b.values & (hidden if x in moving else everything) for x in loops for b in x.expressions)
    windows = _windows(user, loops, moving)
    if not is_separable or windows is None or not all(map(is_speculatable, (b for x in loops for b in x.expressions))):
        return None
    local = _local(draft, user, update.buffer, "cache", [size for _, size in windows])
    slot = local[[loop.var - first for loop, (first, _) in zip(moving, windows, strict=True)]]
    flush, at = _sweep(f"{update.buffer}_flush", [(loop.start, loop.stop) for loop in moving], user)
    renamed: dict[Expr, Expr] = {loop.var: new for loop, new in zip(moving, at, strict=True)}
    flush = [loop.replace(start=substitute(loop.start, renamed), stop=substitute(loop.stop, renamed)) for loop in flush]
    indices = tuple(substitute(each, renamed) for each in update.indices)
    last = update.replace(indices=indices, value=substitute(slot, renamed), label=None)
    has_run = all_of(compare("slt", loop.start, loop.stop) for loop in summed)
    fill = _filled(local, update.buffer, identity(update.reduction, local.element), user)
    work = redirected([user], {update.buffer: View(local, update.buffer.shape, lambda _: slot.indices)})
    return _installed(draft, user, update.buffer, local, [*fill, *work, If(has_run, nested(flush, [last]))])


def _windows(user: Statement, loops: Sequence[Loop], chosen: Sequence[Loop]) -> list[tuple[Expr, Expr]] | None:
    """For each chosen loop, the first value and the length of a range that holds all the values of its variable."""
    reaches = [_reach(user, loops[: loops.index(loop)], loop.start, loop.stop - 1) for loop in chosen]
    windows = [window(*reach) for reach in reaches if reach]
    return windows if len(windows) == len(chosen) and all(loop.step is ONE for loop in chosen) else None


def pack(draft: Draft, statement: str, array: str, *, along: str) -> Draft:
    """Copies what a loop reads of `a` to `a_packed` beforehand, in the order in which the loop reads it.

    The copy has a dimension for each loop that the read depends on, and zeros where a tile sticks out of the array. The
    loop must not write `a`, and its subscripts must not depend on data.

    Args:
        along: An inner loop. The reads that depend on it are packed, so that it walks along a row of the copy.
    """
    user, accesses = _accesses(draft, statement, array)
    buffer, row = accesses[0].buffer, draft.loop(along)
    if buffer in user.writes:
        raise ScheduleError(f"'{statement}' writes '{array}', so it needs cache, and not pack.", user.location)
    elements = {x: buffer[x.indices] for x in accesses if x.indices and row in _inside(user, x)}
    reads = [x for x, element in elements.items() if row.variable in element.values]
    if not reads:
        raise ScheduleError(f"no read of '{array}' inside '{statement}' moves with '{along}'.", user.location)
    element, loops = elements[reads[0]], _inside(user, reads[0])
    moving = [*(loop for loop in loops if loop.variable in element.values and loop is not row), row]
    windows = _windows(user, loops, moving)
    if windows is None or not all(is_speculatable(i) and user.writes.isdisjoint(i.reads) for i in element.indices):
        raise ScheduleError(f"which elements {element} reads is not known before '{statement}'.", user.location)
    local = _local(draft, user, buffer, "packed", [size for _, size in windows])
    same = [x for x in reads if elements[x] is element]
    draft = with_bounds_checked(draft, same)
    user = draft.statement(user.label)
    sweep, at = _sweep(f"{buffer}_pack", [(ZERO, size) for size in local.shape], user)
    source = substitute(element, {x.var: first + i for x, (first, _), i in zip(moving, windows, at, strict=True)})
    assert isinstance(source, Load)
    fill = nested(sweep, [Store(local, at, guarded(source, reduce(Facts.inside, sweep, draft.facts(user))))])
    slot = local[[loop.var - first for loop, (first, _) in zip(moving, windows, strict=True)]]
    work = Copier({element: slot}).body([user])
    packed = _installed(draft, user, buffer, local, [*fill, *work])
    return packed if same == reads else pack(packed, label_of(user), array, along=along)


def guarded(element: Load, facts: Facts) -> Expr:
    """The element, or zero where it is out of bounds."""
    tests = [is_within(at, 0, size) for at, size in zip(element.indices, element.buffer.shape, strict=True)]
    return simplify_expr(choice(all_of(tests), element, constant(0, element.type)), facts)
