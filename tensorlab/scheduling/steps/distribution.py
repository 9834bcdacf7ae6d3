"""Steps that move statements past each other: cutting a loop in two, joining two loops, and changing a body's order."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import combinations, pairwise

from tensorlab.dialects.loop.dialect import LABEL
from tensorlab.ir import ScheduleError
from tensorlab.loops import (
    Body,
    Buffer,
    Declare,
    Expr,
    Facts,
    If,
    Loop,
    Statement,
    View,
    declared_in,
    heading,
    redirected,
    walk,
)
from tensorlab.loops.arithmetic import compare, floordiv, is_speculatable, negation
from tensorlab.loops.bounds import extreme
from tensorlab.loops.building import nested
from tensorlab.loops.expressions import wrapped
from tensorlab.loops.rewriting import Copier, with_bodies
from tensorlab.loops.statements import loops_in
from tensorlab.loops.views import reshaped
from tensorlab.scheduling.checking import with_bounds_checked
from tensorlab.scheduling.draft import Draft, derived, label_of, unshadowed
from tensorlab.scheduling.legality import require_order
from tensorlab.scheduling.ranges import ZERO, from_zero, hazards, natural, parts_of, window
from tensorlab.scheduling.steps.storage import require_by_element, uses


def fission(draft: Draft, loop: str, *, before: str | None = None, after: str | None = None) -> Draft:
    """Cuts a loop in two, before or after a statement or a loop inside it. The second part of `i` is `i#2`.

    No iteration of the first part may depend on an earlier iteration of the second. A local that both parts use gains a
    dimension.
    """
    anchor, is_after = _anchor(draft, before, after)
    around = draft.around(anchor)
    if draft.loop(loop) not in around:
        raise ScheduleError(f"'{anchor.label}' is not inside '{loop}'.", anchor.location)
    label, depth = label_of(anchor), around.index(draft.loop(loop))
    draft = _with_ragged_checked(draft, around[depth])
    cut = _cut_through(_without_else(draft, label, depth), label, is_after, depth)
    if not cut.new_loops(draft):
        raise ScheduleError(f"'{loop}' has nothing {'after' if is_after else 'before'} '{anchor.label}'.")
    return cut


def _anchor(draft: Draft, before: str | None, after: str | None) -> tuple[Statement, bool]:
    if (before is None) == (after is None):
        raise ScheduleError("give either before= or after=, with the label of a statement or a loop.")
    return draft.statement(after if before is None else before), before is None


def _without_else(draft: Draft, label: str, depth: int) -> Draft:
    """Makes two guards of each if/else around a statement, but for the outermost `depth`. Its side keeps the label."""
    for level in reversed(range(depth, len(draft.paths[label]) - 1)):
        branch, child = draft.paths[label][level : level + 2]
        if isinstance(branch, If) and branch.otherwise:
            _require_steady(branch)
            sides = (branch.condition, branch.then), (negation(branch.condition), branch.otherwise)
            guards = [If(test, body, location=branch.location) for test, body in sides if body]
            draft = draft.replaced(branch, [x.replace(label=branch.label) if child in x.then else x for x in guards])
    return draft


def _cut_through(draft: Draft, label: str, is_after: bool, depth: int) -> Draft:
    """Cuts all that is around a statement, but for the outermost `depth`. The first part of each keeps its label."""
    for level in reversed(range(depth, len(draft.paths[label]) - 1)):
        draft = _cut(draft, label, level, is_after, keeps_second=False)
    return draft


def _cut(draft: Draft, label: str, level: int, is_after: bool, keeps_second: bool) -> Draft:
    """Cuts the statement at this level of a label's path in two, before or after the next one on that path."""
    old, child = draft.paths[label][level : level + 2]
    if not isinstance(old, Loop | If):
        raise ScheduleError(f"'{heading(old)}' is in the way: only a for and an if can be cut.", old.location)
    body = draft.siblings(child)
    at = body.index(child) + is_after
    if not _acts(body[at:]) or not _acts(body[:at]):
        return draft
    later = uses(body[at:])
    crossing = [each for each in body[:at] if isinstance(each, Declare) and each.buffer in later]
    sunk = [each for each in crossing if each.buffer not in uses(body[:at]) and not each.reads]
    shared = [each for each in crossing if each not in sunk]
    first = [each for each in body[:at] if each not in crossing]
    joined = with_bodies(old, lambda inner: inner and (*first, *sunk, *body[at:]))
    draft = draft.replaced(old, _hoisted(draft, joined, shared))
    whole = draft.statement(old.label)
    bodies = whole.bodies[0][: len(first)], whole.bodies[0][len(first) :]
    other: Statement
    if isinstance(whole, Loop):
        require_order(draft, dict.fromkeys(bodies[1], (1,)), dict.fromkeys(bodies[0], (0,)), [whole])
        other = (new := derived(whole, "")).replace(body=Copier({whole.var: new.var}).body(bodies[not keeps_second]))
    else:
        _require_steady(whole)
        other = whole.replace(then=bodies[not keeps_second], label=None)
    kept = with_bodies(whole, lambda inner: inner and bodies[keeps_second])
    return draft.replaced(whole, [other, kept] if keeps_second else [kept, other])


def _acts(body: Body) -> bool:
    return any(not isinstance(statement, Declare) for statement in body)


def _require_steady(branch: Statement) -> None:
    if changed := branch.expressions[0].reads & branch.writes:
        message = f"'{heading(branch)}' is in the way: its body changes '{min(changed, key=repr)}'."
        raise ScheduleError(message, branch.location)


def _hoisted(draft: Draft, parent: Statement, locals: Sequence[Declare]) -> Body:
    """A loop or a guard, after the declarations of locals that were inside it. Each iteration gets its own slice."""
    declarations = []
    for declaration in locals:
        old = new = declaration.buffer
        limits = [extreme(window(ZERO, size)[1], loops_in([parent]), 1) for size in old.shape]
        sizes = [size for size in limits if size and is_speculatable(size) and parent.writes.isdisjoint(size.reads)]
        if len(sizes) < len(limits) or old.element.scalar is not old.element:
            raise ScheduleError(f"the local '{old}' cannot be declared outside '{heading(parent)}'.", parent.location)
        if isinstance(parent, Loop):
            start, length = window(parent.start, parent.stop)
            iteration, facts = floordiv(parent.var - start, parent.step), draft.facts(parent)
            new = reshaped(old, [natural(size, facts) for size in (parts_of(length, parent.step), *sizes)])
            require_by_element(parent.body, old)
            own = View(new, old.shape, partial(_in_slice, iteration))
            parent = parent.replace(body=redirected(parent.body, {old: own}))
        declarations.append(declaration.replace(buffer=new, freed=new.home == "heap" and bool(new.shape)))
    return (*declarations, parent)


def _with_ragged_checked(draft: Draft, outer: Statement) -> Draft:
    """A local whose size varies gets its greatest size if it leaves a loop, and then lets a bad subscript pass."""
    loops = loops_in(walk([outer := draft.statement(outer.label)]))

    def is_ragged(buffer: Buffer) -> bool:
        return any(
            x.variable in size.values or window(ZERO, size)[1] is not size for size in buffer.shape for x in loops
        )

    if not (ragged := set(filter(is_ragged, declared_in([outer])))):
        return draft
    return with_bounds_checked(draft, [each for each in draft.model.inside([outer]) if each.buffer in ragged])


def _in_slice(iteration: Expr, indices: Sequence[Expr]) -> list[Expr]:
    return [iteration, *indices]


def perfect_nest(draft: Draft, labels: Sequence[str]) -> tuple[Draft, list[Loop]]:
    """Clears the way between some nested loops. Gives them, and any loops between them, from the outermost.

    Statements between the loops get loops of their own, and a guard between them moves inside.
    """
    loops = sorted(map(draft.loop, labels), key=lambda loop: len(draft.around(loop)))
    for outer, inner in pairwise(loops):
        if outer not in draft.around(inner):
            why = "is named twice" if outer is inner else f"and '{inner.label}' are not one inside the other"
            raise ScheduleError(f"'{outer.label}' {why}.", inner.location)
    last, depth = label_of(loops[-1]), len(draft.around(loops[0]))
    draft = _without_else(_with_ragged_checked(draft, loops[0]), last, depth)
    for level in reversed(range(depth, len(draft.around(loops[-1])))):
        draft = _alone(draft, last, level)
    path, body = draft.paths[last][depth:], draft.loops[last].body
    for at, guard in reversed(list(enumerate(path))):
        if isinstance(guard, If):
            _require_steady(guard)
            if not all(is_speculatable(bound) for loop in loops_in(path[at:]) for bound in loop.expressions):
                raise ScheduleError(f"'{heading(guard)}' is in the way: it guards a bound.", guard.location)
            body = (guard.replace(then=body),)
    body = nested(loops_in(path), body)
    for test in reversed(_preconditions(loops_in(path), draft.facts(path[0]))):
        body = (If(test, body, location=path[0].location),)
    draft = draft.replaced(path[0], body)
    return draft, loops_in(draft.paths[last][depth:])


def _preconditions(band: Sequence[Loop], facts: Facts) -> list[Expr]:
    """A bound such as `m // n` may leave the loops around it only under the guard that they have iterations."""
    tests, variables = [], {loop.variable for loop in band}
    for at, loop in enumerate(band):
        inside, computed = (hazards(x for each in part for x in each.expressions) for part in (band, band[: at + 1]))
        free = [each for each in inside - computed if loop.variable not in each.values]
        if free and not facts.proves(loop.stop - loop.start - 1):
            if (loop.start.values | loop.stop.values) & variables:
                message = (
                    f"a bound computes {min(free, key=repr)}, which might fail where '{loop.label}' has no iterations."
                )
                raise ScheduleError(message, loop.location)
            tests.append(compare("slt", loop.start, loop.stop))
        facts = facts.inside(loop)
    return tests


def _alone(draft: Draft, label: str, level: int) -> Draft:
    """Leaves the statement at this level of a label's path with nothing in it but the next."""
    for is_after in True, False:
        draft = _cut(draft, label, level, is_after, keeps_second=not is_after)
    parent, child = draft.paths[label][level : level + 2]
    locals = [each for each in parent.bodies[0] if isinstance(each, Declare) and each.buffer in uses([child])]
    return draft.replaced(parent, _hoisted(draft, with_bodies(parent, lambda body: body and (child,)), locals))


def with_locals_outside(draft: Draft, loop: Loop) -> Draft:
    """With what the loop's body declares just before the loop, so that all its iterations share one of each."""
    locals = [each for each in loop.body if isinstance(each, Declare)]
    for each in locals:
        if not all(loop.is_invariant(size) and is_speculatable(size) for size in each.buffer.shape):
            raise ScheduleError(f"the local '{each.buffer}' cannot be declared outside '{loop.label}'.", loop.location)
    rest = tuple(each for each in loop.body if each not in locals)
    return draft.replaced(loop, [*locals, loop.replace(body=rest)]) if locals else draft


def neighbours(draft: Draft, first: str, second: str) -> tuple[Loop, Body, Loop]:
    """Two loops whose bounds could be computed before both, and the declarations that are all that is between them."""
    a, b = draft.loop(first), draft.loop(second)
    body = draft.siblings(a)
    if a in draft.around(b):
        raise ScheduleError(f"'{second}' is inside '{first}', and not after it. merge joins such loops.", b.location)
    if b not in body[body.index(a) + 1 :] or _acts(between := body[body.index(a) + 1 : body.index(b)]):
        raise ScheduleError(f"'{second}' does not come right after '{first}'. move_to can put it there.", b.location)
    needed = frozenset().union(*[expr.reads for each in (a, b, *between) for expr in each.expressions])
    if changed := needed & (a.writes | b.writes):
        raise ScheduleError(f"the loops change '{min(changed, key=repr)}', which their bounds need.", b.location)
    return a, between, b


def fuse(draft: Draft, first: str, second: str) -> Draft:
    """Joins two neighbouring loops of the same length. The result has the label of the first, and no marks.

    No iteration of the second loop may depend on a later iteration of the first. If one does, `align` may help.
    """
    a, between, b = neighbours(draft, first, second)
    body, facts = draft.siblings(a), draft.facts(a)
    x, y = (a, b) if a.step is b.step and a.step.number == 1 else (from_zero(a), from_zero(b))
    excess = (x.stop - x.start) - (y.stop - y.start)
    # Of two loops whose lengths differ by 2**64, one has too many iterations to finish, or neither has any.
    if wrapped(excess).number != 0 and not (facts.proves(excess) and facts.proves(-excess)):
        message = f"'{first}' has {x.stop - x.start} iterations, and '{second}' has {y.stop - y.start}."
        raise ScheduleError(message, b.location)
    if x is not a or y is not b:
        return fuse(draft.replaced(a, [x]).replaced(b, [y]), first, second)
    require_order(draft, {a: [a.var - a.start]}, {b: [b.var - b.start]}, [None])
    moved = Copier({b.var: a.var - a.start + b.start}).body(unshadowed(b.body, frozenset([a.variable.name])))
    marks = {name: attr for name, attr in a.marks.items() if name == LABEL}
    fused = a.replace(body=(*a.body, *moved), marks=marks, no_deps=())
    return draft.with_siblings(a, (*body[: body.index(a)], *between, fused, *body[body.index(b) + 1 :]))


def swap(draft: Draft, first: str, second: str) -> Draft:
    """Exchanges two statements or loops of one body. There must be no dependence between any that change order."""
    a, b = draft.statement(first), draft.statement(second)
    if a is b or b not in draft.siblings(a):
        raise ScheduleError(f"'{first}' and '{second}' are not two statements of one body.", b.location)
    return _rearranged(draft, a, [{a: b, b: a}.get(each, each) for each in draft.siblings(a)])


def move_to(draft: Draft, statement: str, *, before: str | None = None, after: str | None = None) -> Draft:
    """Moves a statement or a loop before or after another. There must be no dependence between any that change order.

    A loop that is around only one of the two is cut, as by `fission`.
    """
    anchor, is_after = _anchor(draft, before, after)
    moved = draft.statement(statement)
    label, paths = label_of(moved), [draft.paths[label_of(each)] for each in (moved, anchor)]
    if moved in paths[1]:
        raise ScheduleError(f"'{label}' cannot move to a place inside itself.", moved.location)
    if anchor in paths[0]:
        depth, is_later = len(paths[1]) - 1, is_after
    else:
        depth = next(level for level, (x, y) in enumerate(zip(*paths, strict=False)) if x is not y)
        body = draft.siblings(paths[0][depth])
        if paths[1][depth] not in body:
            raise ScheduleError(f"'{label}' and '{anchor.label}' are on different sides of a branch.", moved.location)
        is_later = body.index(paths[1][depth]) > body.index(paths[0][depth])
    draft = _with_ragged_checked(_with_ragged_checked(draft, paths[0][depth]), paths[1][depth])
    draft = _without_else(_without_else(draft, label, depth), label_of(anchor), depth)
    for level in reversed(range(depth + 1, len(paths[0]))):
        child = draft.paths[label][level]
        others = [each for each in draft.siblings(child) if each is not child]
        draft = _rearranged(draft, child, [*others, child] if is_later else [child, *others])
        draft = _cut(draft, label, level - 1, is_after=not is_later, keeps_second=not is_later)
    draft = _cut_through(draft, label_of(anchor), is_after, depth)
    moved, anchor = draft.paths[label][depth], draft.paths[label_of(anchor)][depth]
    if moved is anchor:
        return draft
    order = [each for each in draft.siblings(moved) if each is not moved]
    order.insert(order.index(anchor) + is_after, moved)
    return _rearranged(draft, moved, order)


def _rearranged(draft: Draft, member: Statement, wanted: Sequence[Statement]) -> Draft:
    """With the body of `member` in another order. Declarations move up to stay ahead of their users."""
    body = draft.siblings(member)
    if not (changed := [at for at, (old, new) in enumerate(zip(body, wanted, strict=True)) if old is not new]):
        return draft
    span = slice(changed[0], changed[-1] + 1)
    declarations = {each.buffer: each for each in wanted[span] if isinstance(each, Declare)}
    order: dict[Statement, int] = {}

    def place(statement: Statement) -> None:
        used = uses([statement])
        for buffer, declaration in declarations.items():
            if buffer in used and declaration not in order:
                place(declaration)
        order.setdefault(statement, len(order))

    for statement in wanted[span]:
        place(statement)
    for earlier, later in combinations(body[span], 2):
        if order[earlier] > order[later]:
            require_order(draft, {earlier: [order[earlier]]}, {later: [order[later]]}, [None])
    return draft.with_siblings(member, [*body[: span.start], *order, *body[span.stop :]])
