"""Assertions in place of the accesses that a step redirects or drops, so that a bad subscript is still an error."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from tensorlab.loops import Buffer, Effect, Statement, Store, declared_in
from tensorlab.loops.checks import Check, Claim, Claims, only_checks, preconditions, with_checks
from tensorlab.loops.polyhedral import Access
from tensorlab.loops.rewriting import expand
from tensorlab.scheduling.draft import Draft


def with_bounds_checked(draft: Draft, accesses: Sequence[Access], axes: Iterable[int] | None = None) -> Draft:
    """Asserts, unless it is proved, that these accesses are in bounds: along some axes, or else along all."""
    chosen, statements = None if axes is None else set(axes), {access.statement for access in accesses}
    wanted = set()
    for access in accesses:
        for axis, (subscript, size) in enumerate(zip(access.indices or (), access.buffer.shape, strict=False)):
            if chosen is None or axis in chosen:
                row = Buffer(None, access.buffer.element, (size,))
                wanted.add([*preconditions(Store(row, (subscript,), row[subscript]))][-1].condition)

    def claims(statement: Statement) -> Iterator[Claim]:
        return (each for each in preconditions(statement) if each.condition in wanted)

    return with_claims_checked(draft, statements, claims)


def with_claims_checked(draft: Draft, statements: set[Statement], claims: Claims = preconditions) -> Draft:
    """A check that needs nothing that the nest computes goes before it, out of the way of later steps."""
    body = with_checks(draft.nest.body, lambda each: claims(each) if each in statements else iter(()))
    if body == draft.nest.body:
        return draft
    # A branch around a check is a copy, which must not take the label of the branch that does the work.
    body = expand(body, lambda each: [each.replace(label=None) if only_checks(each) else each])
    changing = declared_in(body).union(*[each.writes for each in body])
    early = [each for each in body if only_checks(each) and changing.isdisjoint(each.reads)]
    rest = expand([each for each in body if each not in early], _settled)
    return replace(draft.with_body(rest), checks=(*draft.checks, *early))


def _settled(statement: Statement) -> list[Statement]:
    """A check that stays in the nest gets a label, so from then on only steps may move it."""
    if isinstance(statement, Check):
        return [Effect(statement.op, statement.args, location=statement.location)]
    return [statement]
