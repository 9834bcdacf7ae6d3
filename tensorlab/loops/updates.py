"""Which ops in SSA form only reduce: into an element of memory, or into a value that a loop carries."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from tensorlab.ir import (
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
from tensorlab.loops.expressions import Buffer, Expr, Var, Whole
from tensorlab.loops.reading import memref_argument
from tensorlab.loops.reading_values import Values
from tensorlab.loops.reductions import reduction_kind
from tensorlab.loops.sharing import LOADS, is_expression

_STORES = ("affine.store", "memref.store")
_LOOPS = ("affine.for", "scf.for", "scf.while")
_BRANCHES = ("affine.if", "scf.if", "scf.index_switch")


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
            for block in (block for region in parent.regions for block in region.blocks):
                for at, op in enumerate(block.ops):
                    self._parents[op] = parent
                    if op.name == "loop.reduce":
                        self.of[op] = Update(op["kind"], op, op)
                    elif op.name in LOADS and (update := self._update(op, block.ops, at)):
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
                if op.name not in _STORES or not is_closed or not derived.isdisjoint(op.operands[1:]):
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
        return reduction_kind(element, values.env[steps[-1].result])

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
            numbers = [at for at, type in enumerate(types) if isinstance(type, FloatType | IntegerType | IndexType)]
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
                slots = [at - len(user.operands) for at, each in enumerate(user.operands) if each is version]
                if parent is loop:
                    if slots != [slot]:
                        return False
                    continue
                if parent.name in _LOOPS + _BRANCHES:
                    if len(slots) > 1 or not (flow := _flow(parent, slots[0])):
                        return False
                    handed += flow[0]
                    following = flow[1]
                elif parent.regions or "call" in user.decl.traits:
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


def _flow(op: Op, slot: int) -> tuple[list[Value], list[Value]] | None:
    """The values that a loop or a branch puts in a slot, and those that it takes out, if it has that slot."""
    blocks = [region.entry for region in op.regions]
    sources = [block.terminator.operands for block in blocks if block.ops] + [op.operands] * (op.name in _LOOPS)
    targets = [op.results] + [block.args for block in blocks] * (op.name in _LOOPS)
    if min(map(len, sources + targets)) < -slot:
        return None
    return [each[slot] for each in sources], [each[slot] for each in targets]
