"""The step that runs a short tile to its full length, so that its trip count is constant."""

from __future__ import annotations

from tensorlab.ir import ScheduleError
from tensorlab.loops import Body, Buffer, Expr, Facts, If, Load, Loop, Statement, Store, heading
from tensorlab.loops.arithmetic import is_speculatable, maximum, minimum
from tensorlab.loops.rewriting import substitute, transform
from tensorlab.loops.statements import loops_in
from tensorlab.scheduling.checking import with_bounds_checked
from tensorlab.scheduling.draft import Draft, copied
from tensorlab.scheduling.legality import broken
from tensorlab.scheduling.ranges import full_range, is_within, unit_stepped
from tensorlab.scheduling.steps.caching import guarded
from tensorlab.scheduling.steps.storage import returned_by


def pad(draft: Draft, loop: str) -> Draft:
    """Runs the inner loop of a `split` to its full length in the last tile too, so that its length is constant.

    Its tile can then stay in registers. The extra iterations may write only elements that nothing reads, of local
    arrays such as `cache_reduction` makes.
    """
    old = draft.loop(loop)
    if old.trip_count is not None:
        return draft
    draft = with_bounds_checked(draft, [each for each in draft.model.inside(old.body) if not each.writes])
    old = draft.loop(loop)
    short = unit_stepped(old)
    full = full_range(short)
    if returned := full.writes & returned_by(draft):
        raise ScheduleError(f"the extra iterations would write '{min(returned, key=repr)}', which is returned.")
    for outer in loops_in(draft.around(old)):
        if promised := full.writes.intersection(outer.no_deps):
            raise ScheduleError(
                f"the extra iterations may write '{min(promised, key=repr)}' for another '{outer.label}'."
            )
    padded = full.replace(body=_harmless(full.body, draft.facts(old).inside(full)))

    # The extra iterations are looked at apart, as the other side of a branch.
    branch = If(is_within(short.var, short.start, short.stop), short.body, copied(padded.body))
    trial = draft.replaced(old, [full.replace(body=(branch,), no_deps=())])
    extra = trial.loop(loop).body[0].bodies[1]
    users = {access.statement for access in trial.model.touching(full.writes)}
    for each in trial.model.dependences(extra, users):
        is_seen = each.target.reduction or not each.target.writes
        if each.source.writes and is_seen and set(extra).isdisjoint(each.target.site.path):
            raise broken(each, "The first is an extra iteration.")
    return draft.replaced(old, [padded.replace(no_deps=())])


def _harmless(body: Body, facts: Facts) -> Body:
    """The statements, changed so that they can run on any iteration: each read stays within its array."""

    def is_inside(element: Load) -> bool:
        return all(map(facts.is_within, element.indices, element.buffer.shape))

    def clamped(expr: Expr) -> Expr:
        if not isinstance(expr, Load) or is_inside(expr):
            return expr
        if not all(facts.proves(size - 1) for size in expr.buffer.shape):
            return guarded(expr, facts)
        pairs = zip(expr.indices, expr.buffer.shape, strict=True)
        capped = [at if facts.proves(size - 1 - at) else minimum(at, size - 1) for at, size in pairs]
        inside = [new if facts.proves(at) else maximum(new, 0) for at, new in zip(expr.indices, capped, strict=True)]
        return expr.buffer[inside]

    def visit(statement: Statement) -> Statement:
        if isinstance(statement, Loop) and all(map(_is_safe_index, statement.expressions)):
            return statement.replace(body=_harmless(statement.body, facts.inside(statement)), no_deps=())
        if not isinstance(statement, Store) or not _cannot_fail(statement.value):
            raise ScheduleError(f"'{heading(statement)}' might fail on an extra iteration.", statement.location)
        if not statement.buffer.is_local or not is_inside(statement.target):
            message = f"on the extra iterations, {statement.target} is not sure to be in a local."
            raise ScheduleError(f"{message} Use cache_reduction first.", statement.location)
        return statement.replace(value=transform(statement.value, clamped))

    return tuple(map(visit, body))


def _is_safe_index(expr: Expr) -> bool:
    return not expr.reads and is_speculatable(expr)


def _cannot_fail(value: Expr) -> bool:
    """Apart from its reads being out of bounds."""
    reads = [part for part in value.walk() if isinstance(part, Load)]
    is_direct = all(_is_safe_index(at) for read in reads for at in read.indices)
    return is_direct and is_speculatable(substitute(value, {x: Buffer(None, x.type)[()] for x in reads}))
