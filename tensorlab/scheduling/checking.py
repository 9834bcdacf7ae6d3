"""Assertions in place of the accesses that a step redirects or drops, so that a bad subscript is still an error."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from tensorlab.loops import Effect, Expr, Nest, Statement
from tensorlab.loops.checks import Check, Requirement, is_in_bounds, only_checks, preconditions, with_checks
from tensorlab.loops.cleanup.bodies import changed_by
from tensorlab.loops.polyhedral import Access
from tensorlab.loops.rewriting import expand
from tensorlab.scheduling.draft import Draft


def with_bounds_checked(draft: Draft, accesses: Sequence[Access], axes: Iterable[int] | None = None) -> Draft:
    """Asserts, unless it is proved, that these accesses are in bounds: along some axes, or else along all."""
    chosen = None if axes is None else set(axes)
    wanted = {
        is_in_bounds(subscript, size)
        for access in accesses
        for axis, (subscript, size) in enumerate(zip(access.indices or (), access.buffer.shape, strict=False))
        if chosen is None or axis in chosen
    }
    return with_preconditions_checked(draft, {access.statement for access in accesses}, wanted)


def with_preconditions_checked(draft: Draft, statements: set[Statement], only: set[Expr] | None = None) -> Draft:
    def requirements(statement: Statement) -> list[Requirement]:
        own = preconditions(statement) if statement in statements else ()
        return [each for each in own if only is None or each.condition in only]

    body = with_checks(draft.nest.body, requirements)
    return draft if body == draft.nest.body else with_checked_nest(draft, replace(draft.nest, body=body))


def with_checked_nest(draft: Draft, nest: Nest) -> Draft:
    """A check that needs nothing that the nest computes goes before it, out of the way of later steps."""
    # A branch around a check is a copy, which must not take the label of the branch that does the work.
    body = expand(nest.body, lambda each: [each.replace(label=None) if only_checks(each) else each])
    changing = changed_by(body)
    early = [each for each in body if only_checks(each) and changing.isdisjoint(each.reads)]
    rest = expand([each for each in body if each not in early], _settled)
    return replace(draft.with_nest(replace(nest, body=rest)), checks=(*draft.checks, *early))


def _settled(statement: Statement) -> list[Statement]:
    """A check that stays in the nest gets a label, so from then on only steps may move it."""
    if isinstance(statement, Check):
        return [Effect(statement.op, statement.args, location=statement.location)]
    return [statement]
