"""The steps that compute an array's elements where they are read, and drop the array."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import dropwhile

from tensorlab.ir import ScheduleError
from tensorlab.loops import Buffer, Declare, Expr, If, Loop, Statement, Store, While, declared_in, walk
from tensorlab.loops.cleanup import cleaned, keeping_errors, shrink_buffers, sink_buffers, without_temporaries
from tensorlab.loops.cleanup.must_write import MustWrite
from tensorlab.loops.costs import size_in_bytes
from tensorlab.loops.dataflow import Block, Cursor
from tensorlab.loops.polyhedral import Access, Dependence
from tensorlab.loops.rewriting import expand, substitute, with_expressions
from tensorlab.loops.simplifying import simplify
from tensorlab.loops.statements import loops_in
from tensorlab.scheduling.checking import with_checked_nest, with_preconditions_checked
from tensorlab.scheduling.draft import Draft, label_of
from tensorlab.scheduling.legality import broken
from tensorlab.scheduling.steps.storage import private

_CACHED_BYTES = 128 << 10
_BUDGETS = 8, 48
"""The instructions that writing an element and reading it again cost as much as: in a near cache, and beyond it."""


def drop_temporaries(draft: Draft) -> Draft:
    """Removes the local arrays that it can, and shrinks the others to what one iteration uses. It is always legal.

    An array is inlined if it is read once, or if computing an element again costs less than storing it.
    """
    locals = declared_in(draft.nest.body)
    nest = cleaned(
        draft.nest,
        without_temporaries(locals, _budget),
        partial(sink_buffers, by_rows=True),
        keeping_errors(shrink_buffers),
    )
    return draft if nest.body == draft.nest.body else with_checked_nest(draft, nest)


def _budget(buffer: Buffer) -> int:
    return _BUDGETS[size_in_bytes(buffer) > _CACHED_BYTES]


def inline(draft: Draft, array: str) -> Draft:
    """Removes a local array, and computes each of its elements where that is read.

    One statement must assign the array, with subscripts that determine its iteration. What that statement reads must
    not change before the array is read.
    """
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
    cursors = {each.statement: each for each in Block(draft.nest.body).walk()}
    inlined, depths = draft, dict[str, int]()
    for read in reads:
        if read.indices is None or isinstance(read.statement, Declare | While | Loop):
            raise ScheduleError(f"'{array}' is used as a whole, or in a bound.", read.statement.location)
        value, depth = _definition(cursors[store], cursors[read.statement], read)
        _refuse(draft.model.dependences([read.statement], [store]), depth, read, "That element is not yet assigned.")
        label = label_of(read.statement)
        depths[label] = min(depth, depths.get(label, depth))
        user = inlined.statement(label)
        replaced = partial(substitute, replacements={buffer[read.indices]: value})
        inlined = inlined.replaced(user, [with_expressions(user, replaced)])
    for label, depth in depths.items():
        _require_unchanged_inputs(inlined, label_of(store), label, depth)

    def kept(statement: Statement) -> list[Statement]:
        if isinstance(statement, Loop):
            return [statement.replace(no_deps=())] if {buffer, *store.reads} & set(statement.no_deps) else [statement]
        return [] if isinstance(statement, Declare | Store) and statement.buffer is buffer else [statement]

    return inlined.with_body(simplify(expand(inlined.nest.body, kept)))


def _definition(assignment: Cursor, user: Cursor, read: Access) -> tuple[Expr, int]:
    """What the read gives, and how many loops are on the same iteration for it as for the assignment."""
    write, shared = _must_write(assignment, user)
    facts, store = user.facts(), write.store
    for guard in read.site.guards:  # Those of a choice too.
        facts = facts if guard.condition.reads else facts.given(guard.condition, guard.holds)
    blocks = [each.block for each in (*user.around, user)]
    is_beside = (*assignment.around, assignment)[shared].block in blocks
    iteration = write.iteration_for(store.buffer[read.indices or ()], lambda: facts)
    if not is_beside or write.inputs or iteration is None:
        raise ScheduleError(f"{read} may read an element that {store.label} does not assign.", read.statement.location)
    visible = {x.statement.buffer for block in blocks for x in block.cursors if isinstance(x.statement, Declare)}
    hidden = {each for each in store.value.reads if each.is_local and each not in visible}
    if hidden := hidden | (store.value.reads & declared_in(x.statement for x in assignment.around[shared:])):
        raise ScheduleError(f"'{store.buffer}' is computed from '{min(hidden, key=repr)}'. Inline that first.")
    depth = sum(isinstance(each.statement, Loop | While) for each in assignment.around[:shared])
    return substitute(store.value, iteration), depth


def _must_write(assignment: Cursor, user: Cursor) -> tuple[MustWrite, int]:
    """The assignment with the loops and guards that are its own, and how many more it shares with the user.

    A loop around both is its own too if a subscript counts it, since the user may read what another iteration wrote.
    """
    store, around = assignment.statement, [each.statement for each in assignment.around]
    assert isinstance(store, Store)
    counters = {x.variable for x in loops_in(around) if store.buffer not in declared_in(x.body)}
    terms = [at.linear.terms for at in store.indices if len(at.values & counters) == 1]
    counted = {x for x in loops_in(around) if x.variable in counters and any(abs(t.get(x.var, 0)) == 1 for t in terms)}
    own = list(dropwhile(lambda x: x in user.around and x.statement not in counted, assignment.around))
    loops = tuple(loops_in(each.statement for each in own))
    guards = [x.statement.condition for x in own if isinstance(x.statement, If) and not x.statement.otherwise]
    write = MustWrite(assignment, store, loops, tuple(guards))
    if len(loops) + len(guards) < len(own) or not write.writes_once:
        raise ScheduleError(f"the subscripts of {store.target} do not tell which iteration wrote it.", store.location)
    return write, len(around) - len(own)


def _within(dependences: Iterable[Dependence], depth: int) -> Sequence[Dependence]:
    """Those within one iteration of the outermost `depth` loops."""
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
