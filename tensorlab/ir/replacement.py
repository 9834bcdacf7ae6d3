"""Turning what a rule or a mutator's hook returned into the ops and values that take an op's place."""

from __future__ import annotations

from collections.abc import Sequence

from tensorlab.ir.errors import Error, counted
from tensorlab.ir.nodes import Op
from tensorlab.ir.substitution import substitute
from tensorlab.ir.uses import use_counts
from tensorlab.ir.values import Value

Outcome = Op | Value | Sequence[Value]
"""What takes an op's place: another op, or the values for its results."""


def replacement(op: Op, built: list[Op], outcome: Outcome) -> tuple[list[Op], Sequence[Value]]:
    """`built` are the ops that were added. The outcome comes from a user's code, so it is checked."""
    if isinstance(outcome, Op):
        built, outcome = (built if outcome in built else [*built, outcome]), outcome.results
    values: Sequence[Value] = (outcome,) if isinstance(outcome, Value) else outcome
    if not _are_values(values):
        raise Error(f"'{op.name}' must be replaced by an op or by values, not by {outcome!r}.", op.location)
    if len(values) != len(op.results):
        message = f"'{op.name}' has {counted(len(op.results), 'result')}, but was given {len(values)} in their place."
        raise Error(message, op.location)
    old = set(op.results)
    if not built and old.isdisjoint(values):
        return built, values
    if any(not old.isdisjoint(new.results) for new in built):
        return built, values
    if op.results and tuple(values) == op.results:
        return [op, *built], values
    if not old.isdisjoint(values) or not old.isdisjoint(use_counts(built)):
        # The replacement builds on the op. The op stays, with new results, since its old ones are being replaced.
        fresh = {result: Value(result.type) for result in op.results}
        built = [op.replace(results=fresh.values()), *(substitute(new, fresh) for new in built)]
        values = [fresh.get(value, value) for value in values]
    return _taking_over(op, built, values)


def _are_values(outcome: object) -> bool:
    return isinstance(outcome, list | tuple) and all(isinstance(value, Value) for value in outcome)


def _taking_over(op: Op, built: list[Op], values: Sequence[Value]) -> tuple[list[Op], Sequence[Value]]:
    """New ops take over the old result values where the types agree, so that names and users stay as they are."""
    fresh = {result for new in built for result in new.results}
    taken = {
        new: old
        for old, new in zip(op.results[::-1], values[::-1], strict=True)  # Of two with one value, the first wins.
        if new in fresh and new.type is old.type and (old.is_named or not new.is_named)
    }
    if not taken:
        return built, values
    ops = []
    for new in built:
        results = tuple(map(taken.get, new.results, new.results))
        ops.append(substitute(new if results == new.results else new.replace(results=results), taken))
    return ops, [taken.get(value, value) for value in values]
