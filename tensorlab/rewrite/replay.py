"""Running a pass again, and noticing when it does not do what it did.

A user's rule may read a variable that has changed since, so the second run is checked against the record of the first.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property

from tensorlab.ir import Error, Module, Op, Value, all_ops
from tensorlab.rewrite.log import Log, Rewrite


class ReplayError(Error):
    """A pass that ran again did not make the rewrites that were recorded."""


class Replay(Log):
    """A log that is full after the `expected` rewrites, or at the first that differs from them."""

    def __init__(self, before: Module, expected: Sequence[Rewrite]) -> None:
        super().__init__(limit=len(expected))
        self.matched = 0
        self._before, self._expected = before, expected
        self._counterparts: dict[Value, Value] = {}

    def record(
        self, rule: str, removed: Iterable[Op], added: Iterable[Op] = (), results: Sequence[Value] | None = None
    ) -> None:
        if self.is_full:
            return
        super().record(rule, removed, added, results)
        expected = self._expected[self.matched]
        # Only the driver runs users' code, and it gives the results. Other passes may build their ops on demand.
        if rule == expected.rule and (results is None or self._is_same(expected, [*removed], [*added], results)):
            self.matched += 1
        else:
            self.is_full = True

    def _is_same(self, expected: Rewrite, removed: list[Op], added: list[Op], results: Sequence[Value]) -> bool:
        """What is inside the removed ops was the outcome of earlier rewrites, so it is known to be the same."""
        old, new = [*expected.removed, *all_ops(expected.added)], [*removed, *all_ops(added)]
        return (
            (len(expected.removed), len(old)) == (len(removed), len(new))
            and all(map(self._is_same_op, old, new))
            and self._are_same_values(expected._results, results)
        )

    def _is_same_op(self, old: Op, new: Op) -> bool:
        return old is new or (
            (old.name, old.attrs, _layout(old)) == (new.name, new.attrs, _layout(new))
            and self._are_same_values(_values(old), _values(new))
        )

    def _are_same_values(self, old: Sequence[Value], new: Sequence[Value]) -> bool:
        return len(old) == len(new) and all(map(self._is_same_value, old, new))

    def _is_same_value(self, old: Value, new: Value) -> bool:
        """Each run makes new values of its own. They are paired where they first occur."""
        if old is new:
            return True
        is_new = old not in self._given and new not in self._given
        return is_new and old.type is new.type and self._counterparts.setdefault(old, new) is new

    @cached_property
    def _given(self) -> set[Value]:
        return {value for op in self._before.walk() for value in _values(op)}


def _values(op: Op) -> list[Value]:
    return [*op.operands, *op.results, *(arg for block in op.blocks for arg in block.args)]


def _layout(op: Op) -> list[list[int]]:
    return [[len(block.ops) for block in region.blocks] for region in op.regions]
