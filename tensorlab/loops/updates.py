"""Which ops in SSA form only reduce: into an element of memory, or into a value that a loop carries."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from tensorlab.ir import (
    ComplexType,
    FloatType,
    IndexType,
    IntegerType,
    MemRefType,
    Module,
    Op,
    Uses,
    Value,
    effects_of,
    free_values,
    types_of,
    use_counts,
)
from tensorlab.ir.effects import is_call
from tensorlab.ir.memory_access import element_access
from tensorlab.ir.region_flow import carries_of, region_flow
from tensorlab.loops.expressions import Buffer, Expr, Var, Whole
from tensorlab.loops.reading import memref_argument
from tensorlab.loops.reading.values import Values, is_expression
from tensorlab.loops.reductions import as_reduction

_NUMBERS = (ComplexType, FloatType, IntegerType, IndexType)


class Update(NamedTuple):
    """A load, and a store of what it gave combined with something. It is a reduction if they meet one element."""

    kind: str
    load: Op
    store: Op
    """For a `loop.reduce`, both are that op."""


class Updates:
    """Those of one module."""

    def __init__(self, module: Module) -> None:
        self._uses = Uses(module)
        self._parents: dict[Op, Op] = {}
        self._overwritten: dict[Op, list[int]] = {}
        self.of: dict[Op, Update] = {}
        """For each load and each store that is part of one."""
        for parent in module.walk():
            for block in parent.blocks:
                for at, op in enumerate(block.ops):
                    self._parents[op] = parent
                    if element_access(op) == "update":
                        self.of[op] = Update(op["kind"], op, op)
                    elif element_access(op) == "load" and (update := self._update(op, block.ops, at)):
                        self.of[op] = self.of[update.store] = update

    def _update(self, load: Op, ops: Sequence[Op], at: int) -> Update | None:
        """What was loaded must go into one store and nowhere else, before the memref changes."""
        derived, steps = {load.result}, []
        for op in islice(ops, at + 1, None):
            if derived.isdisjoint(free_values(op)):
                if any(effect != "read" and memref in (None, load["memref"]) for effect, memref in effects_of(op)):
                    return None
            elif is_expression(op):
                derived.add(op.result)
                steps.append(op)
            else:
                counts = use_counts([*steps, op])
                is_closed = all(counts[value] == len(self._uses.users(value)) for value in derived)
                if element_access(op) != "store" or not is_closed or not derived.isdisjoint(op.operands[1:]):
                    return None
                kind = self._kind(load.result, steps)
                return Update(kind, load, op) if kind else None
        return None

    def _kind(self, old: Value, steps: Sequence[Op]) -> str | None:
        """The kind of reduction by which these expressions lead from a value to the last one's result."""
        if not steps or any(isinstance(each.type, MemRefType) for op in steps for each in _results_in(op)):
            return None
        values, element = Values(), Buffer(None, old.type)[()]
        values.env[old] = element
        for op in steps:
            values.env.update({each: self._leaf(each) for each in free_values(op) if each not in values.env})
            values.env[op.result] = values.expression(op)
        reduction = as_reduction(element, values.env[steps[-1].result])
        return reduction[0] if reduction else None

    def _leaf(self, value: Value) -> Expr:
        if isinstance(value.type, MemRefType) and value.type.is_ranked:
            return Whole(memref_argument(value))
        maker = self._uses.definition(value)
        return Values().expression(maker) if maker and maker.name == "arith.constant" else Var(value)

    def overwritten(self, loop: Op) -> list[int]:
        """The positions of the numbers that a `for` loop carries and does something other than reduce into.

        Tensors are left out, since each iteration may have a part of its own.
        """
        if loop not in self._overwritten:
            types = types_of(loop.results)
            numbers = [at for at, type in enumerate(types) if isinstance(type, _NUMBERS)]
            self._overwritten[loop] = [at for at in numbers if not self._only_reduces(loop, at - len(types))]
        return self._overwritten[loop]

    def _only_reduces(self, loop: Op, slot: int) -> bool:
        """Follows a carried value through its updates, and through the loops and branches that hand it on.

        A slot counts from the end, since bounds, counters and conditions come first.
        """
        versions, kinds = [loop.body.args[slot]], set[str | None]()
        handed, seen = [loop.body.terminator.operands[slot]], set(versions)
        for version in versions:
            for user in self._uses.users(version):
                parent = self._parents[user] if "terminator" in user.decl.traits else user
                if parent is loop:
                    if user.operands.count(version) > 1 or user.operands[slot] is not version:
                        return False
                    continue
                if _hands_on(parent):
                    carries = [
                        carry
                        for carry in carries_of(parent)
                        if any(feed.op is user and feed.value is version for feed in carry.feeds)
                    ]
                    if not carries or user.operands.count(version) > 1:
                        return False
                    handed += [feed.value for feed in carries[0].feeds]
                    following = [*carries[0].names]
                elif parent.regions or is_call(user):
                    return True  # It may reduce in there, and an alarm must be certain.
                elif user.name == "arith.cmpf":
                    choices = self._uses.users(user.result)
                    kinds.update(self._kind(version, [user, each] * is_expression(each)) for each in choices)
                    following = [result for each in choices for result in each.results]
                elif user.name == "arith.select" and version is not user.operands[0]:
                    test = self._uses.definition(user.operands[0])
                    if not (test and version in test.operands):
                        handed += user.operands[1:]
                    following = [user.result]
                else:
                    kinds.add(self._kind(version, [user] * is_expression(user)))
                    following = [*user.results]
                versions += [each for each in following if each not in seen]
                seen.update(following)
        return len(kinds) <= 1 and None not in kinds and seen.issuperset(handed)


def _results_in(op: Op) -> Iterator[Value]:
    return (result for each in (op, *op.walk()) for result in each.results)


def _hands_on(op: Op) -> bool:
    """Whether it is a loop or a branch with carries, and without early exits."""
    flow = region_flow(op)
    return bool(flow.handovers(op)) and not (flow.catches or flow.passes)
