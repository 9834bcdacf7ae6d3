"""The step that computes an array's elements where they are read, and drops the array."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tensorlab.ir import ScheduleError
from tensorlab.loops import Declare, Expr, If, Load, Loop, Statement, Store, While, as_expr, declared_in, walk
from tensorlab.loops.arithmetic import compare, mod
from tensorlab.loops.polyhedral import Access, Dependence
from tensorlab.loops.rewriting import expand, substitute, transform, with_expressions
from tensorlab.loops.simplifying import simplify
from tensorlab.scheduling.checking import with_preconditions_checked
from tensorlab.scheduling.draft import Draft, label_of
from tensorlab.scheduling.legality import broken
from tensorlab.scheduling.ranges import ONE, is_within, loops_in
from tensorlab.scheduling.steps.storage import private


def inline(draft: Draft, array: str) -> Draft:
    """Replaces each read of a local by the expression that its one assignment stores, and removes the local."""
    buffer = private(draft, array)
    # Each read is shown to be of an element that is assigned, so it is in bounds if the assignment is.
    draft = with_preconditions_checked(
        draft, {x for x in walk(draft.nest.body) if isinstance(x, Store) and x.buffer is buffer}
    )
    accesses = [access for access in draft.model.accesses if access.buffer is buffer]
    writes, reads = ([access for access in accesses if access.writes == side] for side in (True, False))
    store = writes[0].statement if len(writes) == 1 else None
    if not isinstance(store, Store) or store.reduction or buffer in store.reads:
        raise ScheduleError(f"'{array}' must be written by one plain assignment that does not read it.")
    inlined, depths = draft, dict[str, int]()
    for read in reads:
        if read.indices is None or isinstance(read.statement, Declare | While | Loop):
            raise ScheduleError(f"'{array}' is used as a whole, or in a bound.", read.statement.location)
        value, depth = _definition(draft, store, read)
        _refuse(draft.model.dependences([read.statement], [store]), depth, read, "That element is not yet assigned.")
        label = label_of(read.statement)
        depths[label] = min(depth, depths.get(label, depth))
        user = inlined.statement(label)
        inlined = inlined.replaced(user, [_reading(user, buffer[read.indices], value)])
    for label, depth in depths.items():
        _require_unchanged_inputs(inlined, label_of(store), label, depth)

    def kept(statement: Statement) -> list[Statement]:
        if isinstance(statement, Loop):
            return [statement.replace(no_deps=())] if {buffer, *store.reads} & set(statement.no_deps) else [statement]
        return [] if isinstance(statement, Declare | Store) and statement.buffer is buffer else [statement]

    return inlined.with_body(simplify(expand(inlined.nest.body, kept)))


def _reading(user: Statement, element: Load, value: Expr) -> Statement:
    return with_expressions(user, lambda expr: transform(expr, lambda part: part, {element: value}))


def _definition(draft: Draft, store: Store, read: Access) -> tuple[Expr, int]:
    """What the read gives, and how many loops are on the same trip for it as for the assignment."""
    around, pairs = draft.around(store), list(zip(store.indices, read.indices or (), strict=True))
    scope = next(n for n in range(len(around), -1, -1) if n == 0 or store.buffer in declared_in(around[n - 1 : n]))
    loops, point = loops_in(around[scope:]), dict[Expr, Expr]()
    for stored, wanted in pairs:
        free = [loop for loop in loops if loop.variable in stored.values]
        scale = stored.linear.terms.get(free[0].var, 0) if len(free) == 1 else 0
        if abs(scale) == 1 and free[0].variable not in (rest := stored - free[0].var * scale).values:
            point.setdefault(free[0].var, (wanted - rest) * scale)
    same = next((n for n, each in enumerate(around) if isinstance(each, Loop) and each.var in point), len(around))
    shared = next((n for n, each in enumerate(around[:same]) if each not in read.site.path), same)
    conditions = [compare("eq", substitute(stored, point), wanted) for stored, wanted in pairs]
    for each in around[shared:]:
        if isinstance(each, Loop) and each.var in point:
            conditions.append(substitute(is_within(each.var, each.start, each.stop), point))
            if each.step is not ONE:
                conditions.append(substitute(compare("eq", mod(each.var - each.start, each.step), as_expr(0)), point))
        elif isinstance(each, If) and not each.otherwise:
            conditions.append(substitute(each.condition, point))
        else:
            raise ScheduleError(f"the subscripts of {store.target} do not tell which trip of '{each.label}' wrote it.")
    facts = draft.facts(read.statement)
    for guard in read.site.guards:
        facts = facts if guard.condition.reads else facts.given(guard.condition, guard.holds)
    is_beside = all(draft.siblings(a) is draft.siblings(b) for a, b in _forks(draft, store, read, shared))
    if not is_beside or not all(not each.reads and facts.decides(each) for each in conditions):
        raise ScheduleError(f"{read} may read an element that {store.label} does not assign.", read.statement.location)
    visible = {each.buffer for x in read.site.path for each in draft.siblings(x) if isinstance(each, Declare)}
    hidden = {each for each in store.value.reads if each.is_local and each not in visible}
    if hidden := hidden | (store.value.reads & declared_in(around[shared:])):
        raise ScheduleError(f"'{store.buffer}' is computed from '{min(hidden, key=repr)}'. Inline that first.")
    return substitute(store.value, point), sum(isinstance(each, Loop | While) for each in around[:shared])


def _forks(draft: Draft, store: Store, read: Access, shared: int) -> Iterable[tuple[Statement, Statement]]:
    """The statements on the way to the assignment and to the read, down to where the two ways may part."""
    return zip(draft.paths[label_of(store)][: shared + 1], read.site.path, strict=False)


def _within(dependences: Iterable[Dependence], depth: int) -> Sequence[Dependence]:
    """Those within one trip of the outermost `depth` loops."""
    return [each for each in dependences if each.carrier not in each.source.site.loops[:depth]]


def _refuse(dependences: Iterable[Dependence], depth: int, source: Access, why: str) -> None:
    for each in _within(dependences, depth):
        if each.source is source:
            raise broken(each, why)


def _require_unchanged_inputs(draft: Draft, store: str, user: str, depth: int) -> None:
    """Refuses if one write both follows the assignment's read of an input, and precedes the user's."""
    seen = {each.source for each in _within(draft.model.dependences(None, [draft.statement(user)]), depth)}
    for each in _within(draft.model.dependences([draft.statement(store)]), depth):
        if not each.source.writes and each.target in seen:
            raise broken(each, f"{user} would read it after that.")
